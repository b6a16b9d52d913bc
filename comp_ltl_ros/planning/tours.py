"""Missions that visit many places in any order, whose automata would have 2^n states.

The order is found as a tour. The visits then become one small automaton that keeps to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.automaton import Automaton, Edge, Machine
from comp_ltl_ros.logic.formula import Formula, conjunction
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.ordering import best_order
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.world.graph import spread
from comp_ltl_ros.world.shapes import Flags

_FEW_ALONE = 6  # visits that the plain search does faster, when there is nothing else to do
_FEW_AMONG_OTHERS = 7  # and that it still does exactly among other obligations
_MOST_ENTRIES = 600
_EFFORT = 1.2e9  # bounds entries x nodes x conditions squared: a short tour, which can be proven, gets more


class Tour(NamedTuple):
    obligations: list[Obligation]  # meeting these meets the original ones
    equivalent: bool  # whether these can be met whenever the original ones can
    proven: bool  # whether the order is the best one


def order_visits(problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint) -> Tour | None:
    """Put the conjuncts of the forms F p and GF p in order, if there are many."""
    once, again, always, others = [], [], [], []
    for part in obligations:
        operators, condition = form_of(part)
        if operators == "F" and part.states == {part.automaton.machine.start}:
            once.append((part, condition))
        elif operators == "GF":
            again.append((part, condition))
        elif operators == "G":
            always.append((part, condition))
        elif not _is_done(part):
            others.append((part, condition))
    pure = not others and not (once and again)
    if max(len(once), len(again)) <= (_FEW_ALONE if pure else _FEW_AMONG_OTHERS):
        return None

    allowed = conjunction([condition for _, condition in always])
    passable = np.array([allowed.holds_in(letter) for letter in problem.letters])
    for place, words in problem.crossings.items():
        passable[place] &= all(allowed.holds_in(letter) for letter in frozenset().union(*words))
    ordered, proven = [part for part, _ in always + others], pure
    for visits, closed in ((once, False), (again, True)):
        if visits:
            found = _order(problem, [condition for _, condition in visits], passable, closed, checkpoint)
            if found is None:
                return Tour([*(part for part, _ in always), _never()], equivalent=True, proven=True)
            ordered.append(_in_order(found[0], closed))
            proven &= found[1]
    return Tour(ordered, not others, proven)


def form_of(part: Obligation) -> tuple[str, Formula]:
    """Return the F and G operators around a Boolean formula, and that formula; "?" for any other form."""
    operators, formula = "", part.automaton.formula
    while formula.op in ("F", "G"):
        operators, formula = operators + formula.op, formula.args[0]
    return operators if formula.is_boolean else "?", formula


def _is_done(part: Obligation) -> bool:
    """Say whether the obligation is met whatever follows."""
    machine = part.automaton.machine
    return any(Edge(state, state, (1 << machine.marks) - 1, 0, 0) in machine.edges for state in part.states)


def _order(
    problem: Problem, conditions: list[Formula], passable: Flags, closed: bool, checkpoint: Checkpoint
) -> tuple[list[Formula], bool] | None:
    """Return the conditions in order and whether it is proven best, or None if one is out of reach."""
    graph = problem.graph
    from_start = problem.spread(passable)[0]
    meets = _truth_table(conditions, problem) & passable[:, None]
    entries = np.unique(
        np.concatenate([graph.entries, *(start.nodes for start in problem.starts if start.writes_letter)])
    )
    entries = entries[meets[graph.place[entries]].any(axis=1) & np.isfinite(from_start[entries])]
    here = [graph.place[start.nodes[0]] for start in problem.starts if not start.writes_letter]
    if not meets[[*graph.place[entries], *here]].any(axis=0).all():
        return None
    if not meets[graph.place[entries]].any(axis=0).all():  # the robot cannot leave its place
        return conditions, True

    most = min(_MOST_ENTRIES, int(_EFFORT / min(len(conditions), 20) ** 2 / len(graph.place)))
    whole = len(entries) <= most
    if not whole:
        entries = _sample(entries, meets[graph.place[entries]], most)
    distances = np.empty((len(entries), len(entries)))
    for row in range(len(entries)):
        checkpoint()
        distances[row] = spread(graph, entries[row : row + 1], np.zeros(1), passable)[0][entries]
    order, exact = best_order(distances, None if closed else from_start[entries], meets[graph.place[entries]])
    return [conditions[index] for index in order], exact and whole


def _truth_table(conditions: list[Formula], problem: Problem) -> Flags:
    names = conjunction(conditions).names
    rows = {
        kind: [c.holds_in(kind) for c in conditions]
        for kind in {letter & names for letter in problem.letters}
    }
    return np.array([rows[letter & names] for letter in problem.letters])


def _sample(entries: np.ndarray, meets: Flags, most: int) -> np.ndarray:
    """Keep evenly spread entries for each condition."""
    share = max(most // meets.shape[1], 2)
    picks = [
        own[np.linspace(0, len(own), share, endpoint=False).astype(int)]
        for own in map(np.flatnonzero, meets.T)
    ]
    return np.asarray(entries[np.unique(picks)])


def _in_order(conditions: list[Formula], closed: bool) -> Obligation:
    """Return the obligation to meet the conditions in this order, once or round and round.

    State i waits for condition i. One letter may meet several in a row.
    """
    count = len(conditions)
    edges = [] if closed else [Edge(count, count, 1, 0, 0)]
    for state in range(count):
        needed = 0
        edges.append(Edge(state, state, 0, 0, 0))
        for last in range(state, state + count if closed else count):
            needed |= 1 << last % count
            target = (last + 1) % count if closed else last + 1
            edges.append(Edge(state, target, int(closed and last + 1 >= count), needed, 0))
    machine = Machine(count + (not closed), 0, 1, tuple(edges))
    states = frozenset(range(count) if closed else [0])
    return Obligation(Automaton(conjunction(conditions), tuple(conditions), machine), states)


def _never() -> Obligation:
    return Obligation(Automaton(Formula("false"), (), Machine(1, 0, 0, ())), frozenset([0]))
