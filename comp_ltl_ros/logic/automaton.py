"""Generalised Büchi automata that read letters."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from comp_ltl_ros.logic.formula import Formula, negation, proposition
from comp_ltl_ros.logic.translator import translate

_MOST_KEPT = 1000

Moves = tuple[dict[int, int], ...]  # for each state, the marks met on the way to each next state


class Edge(NamedTuple):
    """`marks` is a bit mask of acceptance sets. `true` and `false` are masks of the atoms it asks for."""

    source: int
    target: int
    marks: int
    true: int
    false: int


class Reaction(NamedTuple):
    """What an automaton does on one letter."""

    moves: tuple[tuple[tuple[int, int], ...], ...]  # for each state, pairs of target and marks
    stays: frozenset[int]  # the states that accept this letter repeated for ever


@dataclass(frozen=True, eq=False)
class Machine:
    """An automaton over numbered atoms. A run is accepted if it meets every mark infinitely often."""

    states: int
    start: int
    marks: int
    edges: tuple[Edge, ...]
    _reactions: dict[int, Reaction] = field(default_factory=dict)

    def react(self, atoms: int) -> Reaction:
        """Return the reaction to a letter in which the atoms of this bit mask hold."""
        if (reaction := self._reactions.get(atoms)) is None:
            moves: list[dict[int, int]] = [{} for _ in range(self.states)]
            for source, target, marks, true, false in self.edges:
                if atoms & (true | false) == true:
                    # Parallel edges can be taken in turn, so together they earn all their marks.
                    moves[source][target] = moves[source].get(target, 0) | marks
            reaction = Reaction(tuple(tuple(row.items()) for row in moves), accepting(moves, self.marks))
            self._reactions[atoms] = reaction
        return reaction

    def states_accepting(self, cycle: Iterable[int]) -> frozenset[int]:
        return accepting(moves_on(self.states, map(self.react, cycle)), self.marks)


@dataclass(frozen=True, eq=False)
class Automaton:
    """A machine whose atoms stand for Boolean parts of a formula."""

    formula: Formula
    atoms: tuple[Formula, ...]
    machine: Machine

    @cached_property
    def names(self) -> frozenset[str]:
        return self.formula.names

    def atoms_in(self, letter: Collection[str]) -> int:
        """Return the bit mask of the atoms that hold in a letter."""
        return sum(atom.holds_in(letter) << index for index, atom in enumerate(self.atoms))

    def react(self, letter: Collection[str]) -> Reaction:
        return self.machine.react(self.atoms_in(letter))

    def states_accepting(self, cycle: Sequence[Collection[str]]) -> frozenset[int]:
        """Return the states that accept these letters repeated for ever."""
        return self.machine.states_accepting(map(self.atoms_in, cycle))


def moves_on(states: int, word: Iterable[Reaction]) -> Moves:
    """Return where the reactions to a word's letters lead from each state."""
    moves: Moves = tuple({state: 0} for state in range(states))
    for reaction in word:
        moves = moves_after(moves, reaction)
    return moves


def moves_after(moves: Moves, reaction: Reaction) -> Moves:
    after: Moves = tuple({} for _ in moves)
    for row, so_far in zip(after, moves, strict=True):
        for state, met in so_far.items():
            for target, marks in reaction.moves[state]:
                row[target] = row.get(target, 0) | met | marks
    return after


_machines: dict[str, Machine] = {}


def build_automaton(formula: Formula, checkpoint: Callable[[], None], exact: bool = False) -> Automaton:
    """Translate a formula.

    Each largest Boolean part is one atom, so `F a` and `F(b & c)` share a machine and Spot never sees
    a user's name. With `exact`, each name is an atom, and the machine has edges only if the formula
    is satisfiable.
    """
    atoms: dict[Formula, int] = {}

    def template(part: Formula) -> Formula:
        if part.op == "!":
            return negation(template(part.args[0]))
        if part.op == "name" or (part.args and not exact and part.is_boolean):
            return proposition(f"p{atoms.setdefault(part, len(atoms))}")
        return Formula(part.op, tuple([template(arg) for arg in part.args]))

    text = str(template(formula))
    if (machine := _machines.get(text)) is None:
        found = translate(text, checkpoint)
        machine = Machine(
            found["states"], found["start"], found["marks"], tuple(Edge(*e) for e in found["edges"])
        )
        if len(_machines) >= _MOST_KEPT:
            _machines.clear()
        _machines[text] = machine
    return Automaton(formula, tuple(atoms), machine)


def accepting(moves: Sequence[dict[int, int]], marks: int) -> frozenset[int]:
    """Return the states from which some endless run meets every mark for ever (Emerson and Lei)."""
    sources: list[list[int]] = [[] for _ in moves]
    for source, row in enumerate(moves):
        for target in row:
            sources[target].append(source)
    alive, before = set(range(len(moves))), -1
    while len(alive) != before:
        before = len(alive)
        for wanted in [1 << mark for mark in range(marks)] or [0]:
            frontier = [
                s for s in alive if any(t in alive and m & wanted == wanted for t, m in moves[s].items())
            ]
            reaching = set(frontier)
            while frontier:
                new = alive.intersection(sources[frontier.pop()]) - reaching
                reaching |= new
                frontier += new
            alive = reaching
    return frozenset(alive)
