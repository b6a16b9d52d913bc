"""The conjuncts' automata run in step. Joint states are made only when the search asks for them."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.automaton import Reaction
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.crossings import Kind, Reader, keeps_writing, reader_for
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Indices

MAX_BRANCHES = 4096

Key = TypeVar("Key", bound=Hashable)


class Walkable(Protocol):
    """An automaton as the search sees it. Letters that it cannot tell apart are one `kind`."""

    kind_of: Indices  # for each place

    def targets(self, state: int) -> list[list[int]]:
        """Return the states that follow on each kind of letter."""

    def goals(self, state: int) -> list[bool]:
        """Return on which kinds of letter the search may end."""

    def level(self, state: int) -> int:
        """Return a number shared by states that have come equally far."""

    def due(self, state: int) -> float:
        """Return the seconds by which the robot must be out of this state."""


class Numbering(Generic[Key]):
    """Gives each new key the next number."""

    def __init__(self) -> None:
        self.keys: list[Key] = []
        self._numbers: dict[Key, int] = {}

    def __call__(self, key: Key) -> int:
        number = self._numbers.setdefault(key, len(self.keys))
        if number == len(self.keys):
            self.keys.append(key)
        return number


class Product:
    """The intersection of some obligations. Its goal is a letter on which the robot may stay for ever."""

    anchor_mark = 0  # if there is one, the mark at which every lap must begin

    def __init__(self, obligations: Sequence[Obligation], problem: Problem) -> None:
        self.kind_of, readers = _readers(obligations, problem)
        self._reactions = [
            [reader.reactions[kind] for reader in readers] for kind in range(self.kind_of.max() + 1)
        ]
        self._begin(readers)

    def _begin(self, readers: Sequence[Reader], rest_of_key: tuple[int, ...] = ()) -> None:
        sizes = [reader.marks for reader in readers]
        self._first_mark = [0, *itertools.accumulate(sizes)]
        self.marks = self._first_mark.pop()
        self._steps_left = [_steps_to_stay(reader.reactions) for reader in readers]
        self.levels = 1 + sum(max(steps) for steps in self._steps_left)
        self.states: Numbering[tuple[int, ...]] = Numbering()
        self._moves: dict[int, list[list[tuple[int, int]]]] = {}
        check_branches(math.prod(len(reader.initial) for reader in readers))
        keys = itertools.product(*(sorted(reader.initial) for reader in readers))
        self.initial = [self.states(key + rest_of_key) for key in keys]

    @property
    def may_end(self) -> bool:
        """False if no letter could be the last one, so that only a cycle will do."""
        return any(all(reaction.stays for reaction in reactions) for reactions in self._reactions)

    def moves(self, state: int) -> list[list[tuple[int, int]]]:
        """Return for each kind of letter the pairs of next state and marks met."""
        if state not in self._moves:
            self._moves[state] = [self._move(self.states.keys[state], kind) for kind in self._reactions]
        return self._moves[state]

    def targets(self, state: int) -> list[list[int]]:
        return [[target for target, _ in moves] for moves in self.moves(state)]

    def goals(self, state: int) -> list[bool]:
        key = self.states.keys[state]
        return [
            all(s in reaction.stays for s, reaction in zip(key, kind, strict=True))
            for kind in self._reactions
        ]

    def level(self, state: int) -> int:
        return sum(steps[s] for s, steps in zip(self.states.keys[state], self._steps_left, strict=False))

    def due(self, state: int) -> float:
        return math.inf

    def _move(self, key: tuple[int, ...], reactions: list[Reaction]) -> list[tuple[int, int]]:
        choices = [reaction.moves[state] for state, reaction in zip(key, reactions, strict=True)]
        check_branches(math.prod(map(len, choices)))
        return [
            (
                self.states(tuple([target for target, _ in choice])),
                sum([marks << first for (_, marks), first in zip(choice, self._first_mark, strict=True)]),
            )
            for choice in itertools.product(*choices)
        ]


def _readers(obligations: Sequence[Obligation], problem: Problem) -> tuple[Indices, list[Reader]]:
    """Return each place's kind, and each obligation's automaton over those kinds."""
    names = frozenset().union(*(part.automaton.names for part in obligations))
    letters: Numbering[Letter] = Numbering()
    kind_of = np.array([letters(letter & names) for letter in problem.letters], np.int64)
    if not problem.crossings:
        return kind_of, [
            Reader(states, automaton.machine.marks, [automaton.react(letter) for letter in letters.keys])
            for automaton, states in obligations
        ]
    kinds: Numbering[Kind] = Numbering()
    for letter in letters.keys:
        kinds(Kind(frozenset([(letter,)]), letter))
    for place, words in problem.crossings.items():
        kind_of[place] = kinds(Kind(words, problem.letters[place]).seen_through(names))
    readers = [reader_for(part, kinds.keys) for part in obligations]
    if not any(reader.marks for reader in readers):  # a mark is only ever met by writing a letter
        readers.append(keeps_writing(kinds.keys))
    return kind_of, readers


def check_branches(count: int) -> None:
    if count > MAX_BRANCHES:
        raise LimitError(f"the formula leaves more than the limit of {MAX_BRANCHES} choices open at one step")


def _steps_to_stay(reactions: Sequence[Reaction]) -> list[int]:
    """Return for each state of an automaton how many letters it is from one where the robot may stay."""
    reactions = list({id(reaction): reaction for reaction in reactions}.values())
    steps = [0] * len(reactions[0].moves)
    frontier = {state for reaction in reactions for state in range(len(steps)) if _settles(reaction, state)}
    rest = set(range(len(steps))) - frontier
    for count in itertools.count(1):
        frontier = {s for s in rest if any(t in frontier for r in reactions for t, _ in r.moves[s])}
        if not frontier:
            return steps
        rest -= frontier
        for state in frontier:
            steps[state] = count
    raise AssertionError


def _settles(reaction: Reaction, state: int) -> bool:
    """Say whether the letter could have led to this state and may now repeat for ever."""
    return state in reaction.stays and any(target == state for target, _ in reaction.moves[state])
