"""Laps of a patrol, read from the word.

A lap is a stretch of the word that would satisfy the formula if it were repeated for ever. For a conjunct,
that is a loop of its automaton that meets every acceptance mark.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from comp_ltl_ros.logic.automaton import Automaton, Edge, Machine
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.monitor import Monitor, Obligation

_EVENTUALLY = Machine(2, 0, 1, (Edge(0, 0, 0, 0, 1), Edge(0, 1, 0, 1, 0), Edge(1, 1, 1, 0, 0)))


class Passage(NamedTuple):
    """An automaton was in `origin` earlier in this lap, is in `state` now, and met `marks` in between."""

    origin: int
    state: int
    marks: int


def extended(passages: frozenset[Passage], part: Obligation, letter: frozenset[str]) -> frozenset[Passage]:
    """Return the passages of this lap after one more letter, which `part` has not read yet."""
    moves, met = part.automaton.react(letter).moves, dict[tuple[int, int], int]()
    for origin, state, marks in (*passages, *((state, state, 0) for state in part.states)):
        for target, new_marks in moves[state]:
            met[origin, target] = met.get((origin, target), 0) | marks | new_marks
    return frozenset(Passage(*ends, marks) for ends, marks in met.items())


def has_lapped(passages: frozenset[Passage], part: Obligation, letter: frozenset[str]) -> bool:
    """Say whether a conjunct that has just read `letter` wants nothing more of this lap."""
    every_mark = (1 << part.automaton.machine.marks) - 1
    return part.met_by_staying(letter) or any(Passage(s, s, every_mark) in passages for s in part.states)


def with_lap(monitor: Monitor, owes: Callable[[Obligation], bool] | None = None) -> Monitor:
    """Return the monitor with the added duty to serve once more each conjunct that the lap `owes`.

    The formula implies those duties, so no plan is lost. But a plan must meet them on its way to the cycle,
    instead of joining that at the nearest point. By default the lap owes what staying does not meet.
    """
    letter = monitor.letter or frozenset()
    owes = owes or (lambda part: not part.met_by_staying(letter))
    alternatives = tuple(
        (*option, *(_once_more(part) for part in option if _recurs(part.automaton) and owes(part)))
        for option in monitor.alternatives
    )
    return replace(monitor, alternatives=alternatives)


def _recurs(automaton: Automaton) -> bool:
    def has_always(formula: Formula) -> bool:
        return formula.op in ("G", "W", "R", "!", "->", "<->") or any(map(has_always, formula.args))

    return automaton.machine.marks > 0 and has_always(automaton.formula)


def _once_more(part: Obligation) -> Obligation:
    """Return the obligation to meet each of a conjunct's marks one more time."""
    formula, machine = part.automaton.formula, part.automaton.machine
    if formula.op == "G" and formula.args[0].op == "F" and formula.args[0].args[0].is_boolean:
        visit = formula.args[0]  # spelt as a plain visit, so that the planner can put many in order
        return Obligation(Automaton(visit, visit.args, _EVENTUALLY), frozenset([0]))

    # One copy of the machine waits for each mark in turn. After the last, anything may follow.
    done = machine.states * machine.marks
    edges = [Edge(done, done, 1, 0, 0)]
    for awaited in range(machine.marks):
        for source, target, marks, true, false in machine.edges:
            missing = next((m for m in range(awaited, machine.marks) if not marks >> m & 1), None)
            after = done if missing is None else missing * machine.states + target
            edges.append(Edge(awaited * machine.states + source, after, 0, true, false))
    return Obligation(replace(part.automaton, machine=Machine(done + 1, 0, 1, tuple(edges))), part.states)
