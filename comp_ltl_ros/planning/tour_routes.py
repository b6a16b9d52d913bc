"""The run that drives an order of visits by the shortest ways, with no search of the product."""

from collections.abc import Sequence

import numpy as np

from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.checking import entering, satisfies
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.errands import Order, Reduction
from comp_ltl_ros.planning.itinerary import may_pass
from comp_ltl_ros.planning.problem import Run
from comp_ltl_ros.planning.sites import Stage, route
from comp_ltl_ros.world.shapes import Flags, Indices

_JOINS_TRIED = 3  # the nearest entries of a lap, before its own beginning


class Router:
    """It returns only runs that meet the obligations."""

    def __init__(
        self, reduction: Reduction, obligations: Sequence[Obligation], checkpoint: Checkpoint
    ) -> None:
        self._problem, self._reduction = reduction.problem, reduction
        self._obligations, self._checkpoint = obligations, checkpoint

    def run(self, way: Order, lap: Order | None) -> Run | None:
        """Return the run that makes some visits, and then stops or goes round a lap."""
        if lap is not None:
            cycle = self._cycle(lap)
            return cycle and self._joined(way, *cycle, proven=lap.proven and not way.errands.jobs)
        found = route(self._problem, None, self._owed_stops() + self._stages(way), self._checkpoint)
        return found and self._checked(Run(np.array(found[0]), found[2], optimal=way.proven))

    def _checked(self, run: Run) -> Run | None:
        return run if satisfies(self._problem, self._obligations, run) else None

    def _passable(self, order: Order) -> Flags:
        """Return the places that may be passed before each visit, and after the last."""
        errands, reduction = order.errands, self._reduction
        allowed = may_pass([*errands.jobs, errands.shared], order.visits, len(reduction.visits))
        return reduction.places_allowed(allowed) & errands.passable

    def _stages(self, order: Order) -> list[Stage]:
        entries, stages = self._reduction.entries, []
        places = self._problem.graph.place[entries]
        made = self._reduction.visit_at[places]
        for visit, nodes, passable in zip(order.visits, order.nodes, self._passable(order), strict=False):
            place = self._problem.graph.place[nodes[0]]
            passable = passable | (self._reduction.passing == self._reduction.passing[place, 0]).all(axis=1)
            passable[place] = True
            stages.append(Stage(entries[made == visit], entries[places == place], passable))
        return stages

    def _owed_stops(self) -> list[Stage]:
        """Return the stages for the stops that the robot has to make before it leaves where it is."""
        work, graph, stages = self._problem.work, self._problem.graph, []
        for number in sorted(work.owed) if work else ():
            assert work is not None
            places = [place for place, halt in work.halts.items() if halt == (None, number)]
            nodes = np.flatnonzero(np.isin(graph.place, places))
            inside = [place for place, regions in work.inside.items() if number in regions]
            stages.append(Stage(nodes, nodes, np.isin(np.arange(len(self._problem.letters)), inside)))
        return stages

    def _cycle(self, lap: Order) -> tuple[Indices, float] | None:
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

    def _joined(self, way: Order, cycle: Indices, cycle_cost: float, proven: bool) -> Run | None:
        """Return the run that makes some visits and then joins a cycle, as near as it may."""
        graph, stages = self._problem.graph, self._owed_stops() + self._stages(way)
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
