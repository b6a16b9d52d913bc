"""Missions of many errands, whose product is too large to search: reduce, order, route and check."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning import exact_order
from comp_ltl_ros.planning.checking import entering, satisfies
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.errands import Errands, Reduction
from comp_ltl_ros.planning.itinerary import in_order, may_pass
from comp_ltl_ros.planning.ordering import good_order
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.sites import Sites, Stage, arrivals, distances_between, grouped, route
from comp_ltl_ros.world.shapes import Flags, Indices

_FEW_STATES = 64  # the search of such a product is quicker than an ordering
_PROVABLE_STATES, _PROVABLE_LAP_STATES = 1000, 256  # and that of these is still worth its time
_FEW_VISITS = 4  # a plan so short is found soon, however large the product
_MOST_ENTRIES = 600  # for an exact order
_EXACT_EFFORT = 1.2e9  # bounds entries x nodes x jobs squared for it
_JOINS_TRIED = 3  # the nearest entries of a lap, before its own beginning


class Tour(NamedTuple):
    """An order of visits. If no run came of it, the search may find one that meets `ordered`."""

    run: Run | None  # it has been checked
    ordered: list[Obligation]
    left_out: list[Obligation]  # the conjuncts that the order does not heed
    worth_searching: bool  # whether a search of the whole product may well prove a plan best
    endless: bool  # whether it is certain that no plan stops


class _Order(NamedTuple):
    errands: Errands
    visits: list[int]
    nodes: list[Indices]  # of each visit's site
    proven: bool

    def turned(self, first: int) -> "_Order":
        visits, nodes = self.visits, self.nodes
        return self._replace(visits=visits[first:] + visits[:first], nodes=nodes[first:] + nodes[:first])


def tours(problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint) -> Iterator[Tour]:
    """Yield the tours to try, the most promising first. A small mission has none."""
    if math.prod(map(_size, obligations)) <= _FEW_STATES:
        return
    maker = _Maker(problem, obligations, checkpoint)
    ways = [(False, False), (False, True), (True, False), (True, True)]
    tried = set()
    for closed, cautious in ways if maker.reduction.may_end else [*ways[2:], ways[1]]:
        errands = (maker.reduction.to_repeat if closed else maker.reduction.to_finish)(cautious=cautious)
        if not closed and errands.size <= _FEW_STATES:
            return
        if (closed, len(errands.left_out)) not in tried:
            tried.add((closed, len(errands.left_out)))
            if tour := maker.patrol(errands, cautious) if closed else maker.finite(errands):
                yield tour


def _size(part: Obligation) -> int:
    """Return about how many times larger a conjunct makes the search."""
    machine = part.automaton.machine
    every = (1 << machine.marks) - 1
    settled = {edge.source for edge in machine.edges if edge[1:] == (edge.source, every, 0, 0)}
    if settled & part.states:
        return 1
    recurs = not settled and any(edge.marks != every for edge in machine.edges)
    return machine.states << machine.marks * recurs


class _Maker:
    def __init__(self, problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint) -> None:
        self._problem, self._obligations, self._checkpoint = problem, obligations, checkpoint
        self.reduction = Reduction(problem, obligations)

    def finite(self, errands: Errands) -> Tour | None:
        order = self._order(errands, closed=False)
        if not order or not order.visits:
            return None
        run, stages = None, self._owed_stops(errands) + self._stages(order)
        if self._problem.budget is None and (found := route(self._problem, None, stages, self._checkpoint)):
            run = self._checked(Run(np.array(found[0]), found[2], optimal=order.proven))
        small = errands.size <= _PROVABLE_STATES or len(order.visits) <= _FEW_VISITS
        return self._tour(run, order, None, small)

    def patrol(self, errands: Errands, cautious: bool) -> Tour | None:
        lap = self._order(errands, closed=True)
        if not lap or not lap.visits:
            return None
        if len(errands.shared.table) == 1:  # or else the lap has to begin with the counts as they are now
            costs = arrivals(self._problem, None, np.ones(len(errands.passable), bool)).costs
            lap = lap.turned(int(np.argmin([costs[nodes].min() for nodes in lap.nodes])))
        way = self._order(self.reduction.to_reach(lap.visits, cautious=cautious), closed=False)
        if not way:
            return None
        cycle = self._cycle(lap) if self._problem.budget is None else None
        run = cycle and self._joined(way, *cycle, proven=lap.proven and not way.errands.jobs)
        small = errands.size <= _PROVABLE_LAP_STATES and way.errands.size <= _PROVABLE_STATES
        return self._tour(run, way, lap, small)

    def _order(self, errands: Errands, closed: bool) -> _Order | None:
        if all(job.table.done[0] for job in (*errands.jobs, errands.shared)):
            return _Order(errands, [], [], proven=False)
        problem, reduction, jobs = self._problem, self.reduction, len(errands.jobs)
        made = reduction.visit_at[problem.graph.place[reduction.entries]]
        kept = np.append(errands.wanted.any(axis=0) | errands.supplies[-1], False)[made]
        kept &= errands.passable[problem.graph.place[reduction.entries]]
        nodes, made = reduction.entries[kept], made[kept]
        if not len(nodes):
            return None
        proven = (
            0 < jobs <= exact_order.MOST_JOBS
            and len(nodes) <= min(_MOST_ENTRIES, _EXACT_EFFORT / jobs**2 / len(problem.graph.place))
            and exact_order.is_small(errands.wanted[:, made], closed)
            and reduction.is_exact(errands, closed=closed)
        )
        sites = Sites(list(nodes[:, None]), made) if proven else grouped(problem.graph, nodes, made)
        distances = distances_between(problem, sites, errands.passable, closed, self._checkpoint)
        chosen: Indices | None
        if proven:
            chosen = exact_order.exact_order(distances, errands.wanted[:, made], closed)
        else:
            chosen = good_order(errands, sites.visits, distances, closed, self._checkpoint)
        if chosen is None:
            return None
        return _Order(errands, sites.visits[chosen].tolist(), [sites.nodes[site] for site in chosen], proven)

    def _passable(self, order: _Order) -> Flags:
        """Return the places that may be passed before each visit, and after the last."""
        errands, reduction = order.errands, self.reduction
        allowed = may_pass([*errands.jobs, errands.shared], order.visits, len(reduction.visits))
        return reduction.places_allowed(allowed) & errands.passable

    def _stages(self, order: _Order) -> list[Stage]:
        entries, stages = self.reduction.entries, []
        places = self._problem.graph.place[entries]
        made = self.reduction.visit_at[places]
        for visit, nodes, passable in zip(order.visits, order.nodes, self._passable(order), strict=False):
            place = self._problem.graph.place[nodes[0]]
            passable = passable | (self.reduction.passing == self.reduction.passing[place, 0]).all(axis=1)
            passable[place] = True
            stages.append(Stage(entries[made == visit], entries[places == place], passable))
        return stages

    def _owed_stops(self, errands: Errands) -> list[Stage]:
        """Return the stages for the stops that the robot has to make before it leaves where it is."""
        work, graph, stages = self._problem.work, self._problem.graph, []
        for number in sorted(work.owed) if work else ():
            assert work is not None
            places = [place for place, halt in work.halts.items() if halt == (None, number)]
            nodes = np.flatnonzero(np.isin(graph.place, places))
            inside = [place for place, regions in work.inside.items() if number in regions]
            stages.append(Stage(nodes, nodes, np.isin(np.arange(len(errands.passable)), inside)))
        return stages

    def _cycle(self, lap: _Order) -> tuple[Indices, float] | None:
        """Return a closed path from the entry of a lap's first visit, and its cost.

        It is held by one entry while the others are chosen, and then by an opposite one.
        """
        stages, count = self._stages(lap), len(lap.visits)
        held, node = 0, int(lap.nodes[0][0])
        for following in (count // 2, 0, count // 2, 0, 0):
            home = stages[held]._replace(targets=np.array([node]), needed=np.array([node]))
            found = route(self._problem, node, [*stages[held + 1 :], *stages[:held], home], self._checkpoint)
            if found is None:
                return None
            path, ends, cost = found
            if lap.proven or following == held == 0:
                break
            held, node = following, path[ends[(following - held - 1) % count]]
        return np.array(path), cost

    def _joined(self, way: _Order, cycle: Indices, cycle_cost: float, proven: bool) -> Run | None:
        """Return the run that makes some visits and then joins a cycle, as near as it may."""
        graph, stages = self._problem.graph, self._owed_stops(way.errands) + self._stages(way)
        entered = entering(self._problem, cycle)
        passable = self._passable(way)[-1].copy()
        passable[graph.place[cycle[0]]] = True
        for attempt in range(_JOINS_TRIED + 1):
            joins = entered if attempt < _JOINS_TRIED else np.array([len(cycle) - 1])
            last = Stage(cycle[joins], cycle[joins], passable)
            if not len(joins) or not (found := route(self._problem, None, [*stages, last], self._checkpoint)):
                continue
            join = joins[cycle[joins] == found[0][-1]][0]
            lap = np.r_[cycle[join:], cycle[1 : join + 1]]
            if run := self._checked(Run(np.array(found[0]), found[2], lap, cycle_cost, proven)):
                return run
            entered = entered[entered != join]
        return None

    def _checked(self, run: Run) -> Run | None:
        return run if satisfies(self._problem, self._obligations, run) else None

    def _tour(self, run: Run | None, way: _Order, lap: _Order | None, small: bool) -> Tour:
        """`way` is the order of a plan that stops, or of the way to a lap."""
        orders = [way] if lap is None else [way, lap]
        left_out = list(dict.fromkeys(part for order in orders for part in order.errands.left_out))
        searching, endless = small and not (run and run.optimal), not self.reduction.may_end
        if run:
            return Tour(run, [], left_out, searching, endless)
        kept = {*left_out, *(part for order in orders for part in order.errands.shared.parts)}
        parts = (part for order in orders for job in order.errands.jobs for part in job.parts)
        replaced = [part for part in dict.fromkeys(parts) if part not in kept]
        visits, allowed, served = [], [], []
        for order in orders:  # the search finds the supplies itself
            wanted = order.errands.wanted.sum(axis=0) > 0
            served = [visit for visit in order.visits if wanted[visit]]
            visits += served
            allowed.append(may_pass(order.errands.jobs, served, len(wanted)))
        if lap is not None:
            allowed = [own[:-1] for own in allowed]
        ordered = [part for part in self._obligations if part not in replaced]
        if not served:
            return Tour(None, list(self._obligations), left_out, searching, endless)
        itinerary = in_order(
            replaced, self.reduction.visits, visits, np.vstack(allowed), len(served) * bool(lap)
        )
        return Tour(None, [*ordered, itinerary], left_out, searching, endless)
