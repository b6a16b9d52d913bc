"""The product search: the cheapest run of a transition system that meets some obligations."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.planning.astar import AStar, Seed
from comp_ltl_ros.planning.checking import satisfies
from comp_ltl_ros.planning.cycles import cheapest_cycle
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.tours import Tour, tours
from comp_ltl_ros.planning.work_product import product_for
from comp_ltl_ros.world.shapes import Flags

_FIRST_EFFORT = 4_000_000  # pairs of a node and a state before the search turns into a beam search
_STATE_COST = 1500  # making an automaton state takes as long as visiting this many nodes


def best_run(problem: Problem, monitor: Monitor, checkpoint: Checkpoint) -> Run | None:
    """Return the best run that takes the monitor's word on to satisfy its formula, if any does."""
    runs = [run for option in monitor.alternatives if (run := meet(problem, option, checkpoint))]
    if not runs:
        return None
    best = min(runs, key=lambda run: run.rank)
    if (lead := problem.leads.get(int(best.prefix[0]))) is not None:
        best = replace(best, prefix=np.r_[lead, best.prefix])
    return replace(best, optimal=all(run.optimal for run in runs))


def finish_lap(run: Run, problem: Problem, patrol: Monitor | None, checkpoint: Checkpoint) -> Run:
    """Replace an endless run by one whose prefix also meets what `patrol` owes, if the search finds one."""
    if run.cycle is not None and patrol is not None:
        with contextlib.suppress(LimitError):
            return best_run(problem, patrol, checkpoint) or run
    return run


def meet(problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint) -> Run | None:
    """Return the best run that meets all the obligations, or None if there is none."""
    if not problem.starts or not all(part.states for part in obligations):
        return None
    for tour in tours(problem, obligations, checkpoint):
        if (
            not tour.run
            and tour.left_out
            and _conflict_among(problem, tour.left_out, obligations, checkpoint)
        ):
            return None
        if not (run := tour.run or _follow(problem, tour, obligations, checkpoint)):
            continue
        might_stop = run.cycle is not None and not tour.endless and product_for(obligations, problem).may_end
        if not might_stop and not tour.worth_searching:
            return run
        with contextlib.suppress(LimitError):
            return _widening(problem, obligations, checkpoint, run, endless=tour.endless)
        return run
    return _widening(problem, obligations, checkpoint, None, endless=False)


def _follow(
    problem: Problem, tour: Tour, obligations: Sequence[Obligation], checkpoint: Checkpoint
) -> Run | None:
    """Return the best run that keeps to a tour's order, if that meets the obligations."""
    run = Search(*tour.ordered, checkpoint).run() if tour.ordered else None
    return replace(run, optimal=False) if run and satisfies(problem, obligations, run) else None


def _widening(
    problem: Problem,
    obligations: Sequence[Obligation],
    checkpoint: Checkpoint,
    known: Run | None,
    *,
    endless: bool,
) -> Run | None:
    """Search the whole product with more and more effort. `endless` says that no run can stop."""
    effort = _FIRST_EFFORT
    while True:
        search = Search(problem, obligations, checkpoint, effort)
        run = search.run()
        if search.complete:
            return run
        best = min(filter(None, (run, known)), key=lambda run: run.rank, default=None)
        if best and (best.cycle is None or endless or search.cannot_end):
            return best
        if effort == _FIRST_EFFORT and not best and small_conflict(problem, obligations, checkpoint):
            return None
        effort *= 3


class Search:
    """One search of the product, with bounded effort. It is exact if `complete` is true afterwards."""

    def __init__(
        self,
        problem: Problem,
        obligations: Sequence[Obligation],
        checkpoint: Checkpoint,
        effort: int = _FIRST_EFFORT,
    ) -> None:
        self._problem, self._checkpoint = problem, checkpoint
        self._product = product_for(obligations, problem)
        self._most_states = max(
            effort // (len(problem.graph.place) + _STATE_COST), effort // _FIRST_EFFORT * 256
        )
        width = max(self._most_states // self._product.levels, 8)
        self._forward = AStar(problem, self._product, self._product.initial, width, checkpoint)
        self.complete = False

    @property
    def cannot_end(self) -> bool:
        """After finding no finite run: whether it is certain that there is none."""
        return self._forward.complete or not self._product.may_end

    def reached_nodes(self) -> Flags:
        """After finding no run: the nodes that the robot can get to with no obligation broken yet."""
        return np.asarray(np.isfinite(self._forward.costs).any(axis=0))

    def run(self) -> Run | None:
        graph, forward = self._problem.graph, self._forward
        path = forward.search(self._seeds(), np.ones(len(graph.place), bool))
        self.complete = forward.complete
        if path is not None:
            return Run(path.nodes, path.cost, optimal=self.complete)
        cycle, proven = cheapest_cycle(
            self._problem, self._product, forward, self._most_states, self._checkpoint
        )
        self.complete &= proven
        if cycle is None:
            return None

        exits = np.flatnonzero(np.diff(graph.place[cycle.nodes])).tolist()
        if self._product.anchor_mark:  # only just before it recharges is any charge enough for the lap
            exits = exits[-1:]
        join = min(exits, key=lambda step: forward.costs_in(int(cycle.states[step]))[cycle.nodes[step]])
        prefix = forward.path_to(cycle.nodes[join], cycle.states[join])
        lap = np.concatenate([cycle.nodes[join + 1 :], cycle.nodes[1 : join + 2]])
        return Run(np.append(prefix.nodes, lap[0]), prefix.cost, lap, cycle.cost, self.complete)

    def _seeds(self) -> Iterator[Seed]:
        product, budget = self._product, self._problem.budget
        for nodes, costs, writes_letter, crossing, uses in self._problem.starts:
            kind = product.kind_of[self._problem.graph.place[nodes[0]] if crossing is None else crossing]
            standing = None
            if budget is not None and uses is not None:
                standing = np.column_stack([uses[:, 0], budget.charge - uses[:, 1]])
                fits = (standing[:, 0] <= product.due(product.initial[0])) & (standing[:, 1] >= 0)
                nodes, costs, standing = nodes[fits], costs[fits], standing[fits]
            for state in product.initial:
                for seed in product.targets(state)[kind] if writes_letter else [state]:
                    yield Seed(nodes, costs, seed, standing)


def small_conflict(
    problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint
) -> list[Obligation] | None:
    """Return a part of the obligations that cannot be met, if a likely one fails.

    This proves most large missions impossible without searching their whole product.
    """
    for subset in _likely_conflicts([part for part in obligations if _form(part) != "G"]):
        if conflict := _conflict_among(problem, subset, obligations, checkpoint):
            return conflict
    return None


def _conflict_among(
    problem: Problem, parts: list[Obligation], obligations: Sequence[Obligation], checkpoint: Checkpoint
) -> list[Obligation] | None:
    """Return some parts with the obligations' invariants, if a short search shows that they cannot be met."""
    subset = list(dict.fromkeys([*(part for part in obligations if _form(part) == "G"), *parts]))
    search = Search(problem, subset, checkpoint, _FIRST_EFFORT // 8)
    return subset if search.run() is None and search.complete else None


def _form(part: Obligation) -> str:
    """Return the F and G operators around a Boolean formula, or "?" for a conjunct of any other form."""
    operators, formula = "", part.automaton.formula
    while formula.op in ("F", "G"):
        operators, formula = operators + formula.op, formula.args[0]
    return operators if formula.is_boolean else "?"


def _likely_conflicts(parts: list[Obligation]) -> Iterator[list[Obligation]]:
    """Yield each part, each with those that share a name, and all but the plain visits with each visit."""
    yield from ([part] for part in parts)
    for part in parts:
        related = [other for other in parts if other.automaton.names & part.automaton.names]
        if 1 < len(related) < len(parts):
            yield related
    rules = [part for part in parts if _form(part) not in ("F", "GF")]
    names = frozenset().union(*(part.automaton.names for part in rules))
    tangled = [part for part in parts if part in rules or part.automaton.names & names]
    yield from ([*tangled, part] for part in parts if part not in tangled)
    yield from map(list, itertools.combinations(rules, 2))
