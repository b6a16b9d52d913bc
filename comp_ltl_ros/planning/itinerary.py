"""A list of visits as one small automaton, which a search can follow in the place of the jobs' conjuncts."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from comp_ltl_ros.logic.automaton import Automaton, Edge, Machine
from comp_ltl_ros.logic.formula import Formula, conjunction, proposition
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.errands import Order, Reduction, Visit
from comp_ltl_ros.planning.jobs import Job
from comp_ltl_ros.planning.problem import Problem, Work
from comp_ltl_ros.planning.work_product import stops_wanted, useful_actions
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Flags


@dataclass(frozen=True, eq=False)
class _Itinerary(Automaton):
    """Its atoms are looked up by letter."""

    masks: Mapping[Letter, int]

    def atoms_in(self, letter: Collection[str]) -> int:
        return self.masks.get(self.names.intersection(letter), 0)


def may_pass(jobs: Sequence[Job], order: Sequence[int], visits: int) -> Flags:
    """Return before each visit of a list, and after the last, the visits that no job minds being made too."""
    allowed = np.ones((len(order) + 1, visits), bool)
    for table, columns, _ in jobs:
        if not table.harms.any():
            continue
        states, good = [0], [np.append(table.done, False)]
        for forward, backward in zip(columns[list(order)], columns[list(order)][::-1], strict=True):
            states.append(table.moves[states[-1], forward])
            good.append(np.append(good[-1][table.moves[:, backward]], False))
        allowed &= np.take_along_axis(np.array(good[::-1]), table.moves[states], axis=1)[:, columns]
    return allowed


def following(
    reduction: Reduction, obligations: Sequence[Obligation], way: Order, lap: Order | None
) -> tuple[Problem, list[Obligation]] | None:
    """Return what to search for a run that keeps to an order, and then to a lap's if there is one.

    The search stays free to do the actions that the other conjuncts and the battery may need.
    """
    problem, orders = reduction.problem, [way, lap] if lap else [way]
    kept = {part for order in orders for part in (*order.errands.left_out, *order.errands.shared.parts)}
    in_jobs = {part for order in orders for job in order.errands.jobs for part in job.parts}
    replaced = [part for part in obligations if part in in_jobs - kept]
    others = [part for part in obligations if part not in in_jobs - kept]
    formulas = [part.automaton.formula for part in others]
    free = useful_actions(problem.work.arena, formulas, recharging=True) if problem.work else frozenset()
    if not reduction.keeps_counters:
        free |= {action for _, action in reduction.visits if action and action.changes}
    fixed = np.array([visit.action is not None and visit.action not in free for visit in reduction.visits])

    steps, allowed, last = [], [], []
    for errands, visits, *_ in orders:
        last = [visit for visit in visits if fixed[visit] or errands.wanted[:, visit].any()]
        steps += last
        allowed.append(may_pass(errands.jobs, last, len(fixed))[: len(last) + (not lap)] & ~fixed)
    if not last:
        return None
    actions = {visit.action.name for visit in itertools.compress(reduction.visits, fixed) if visit.action}
    formula = conjunction(
        [*(part.automaton.formula for part in replaced), *map(proposition, sorted(actions))]
    )
    itinerary = _in_order(formula, reduction.visits, steps, np.vstack(allowed), len(last) if lap else 0)
    if work := problem.work:
        needed = _stops_needed(work, others, [problem.graph.place[nodes[0]] for nodes in way.nodes[-1:]])
        unused = (
            place
            for place, (action, stop) in work.halts.items()
            if reduction.visit_at[place] not in steps and not (action in free if action else stop in needed)
        )
        problem = replace(problem, work=replace(work, shut=frozenset(unused)))
    return problem, [*others, itinerary]


def _stops_needed(work: Work, parts: Sequence[Obligation], ends: Sequence[int]) -> frozenset[int]:
    """Return the regions whose stops may be needed: by conjuncts, for a dwell, or to end in some places."""
    regions = frozenset[int]().union(*work.inside.values())
    return work.owed.union(
        (number for number in regions if work.arena.regions[number].dwell),
        *(stops_wanted(work.arena, part, regions) for part in parts),
        *(work.inside.get(place, ()) for place in ends),
    )


def _in_order(
    formula: Formula, visits: Sequence[Visit], order: Sequence[int], allowed: Flags, lap: int
) -> Obligation:
    """Return the obligation to make some visits in order, and the last `lap` of them round and round.

    State i waits for visit i, which is atom i. Until then it refuses the visits that row i does not allow.
    """
    count = len(order)
    names, masks = formula.names, dict[Letter, int]()
    steps = np.array(order)
    for number, visit in enumerate(visits):
        refused = ~allowed[:, number] & (visit.action is None or visit.action.name in names)
        bits = np.packbits(np.r_[steps == number, refused], bitorder="little").tobytes()
        letter = visit.word[0] & names
        masks[letter] = masks.get(letter, 0) | int.from_bytes(bits, "little")
    edges = [
        Edge(state, state, int(state == count), 0, 1 << count + state) for state in range(count + (not lap))
    ]
    edges += [Edge(state, state + 1, 0, 1 << state, 0) for state in range(count - 1)]
    edges.append(Edge(count - 1, count - lap, 1, 1 << count - 1, 0))
    machine = Machine(count + (not lap), 0, 1, tuple(edges))
    return Obligation(_Itinerary(formula, (), machine, masks), frozenset([0]))
