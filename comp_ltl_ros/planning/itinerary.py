"""A list of visits as one small automaton, which a search can follow in the place of the jobs' conjuncts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from comp_ltl_ros.logic.automaton import Automaton, Edge, Machine
from comp_ltl_ros.logic.formula import conjunction
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.errands import Visit
from comp_ltl_ros.planning.jobs import Job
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


def in_order(
    parts: Sequence[Obligation], visits: Sequence[Visit], order: Sequence[int], allowed: Flags, lap: int
) -> Obligation:
    """Return the obligation to make some visits in order, and the last `lap` of them round and round.

    State i waits for visit i, which is atom i. Until then it refuses the visits that row i does not allow.
    """
    formula, count = conjunction([part.automaton.formula for part in parts]), len(order)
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
