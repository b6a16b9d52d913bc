"""Jobs: what a conjunct asks of a list of visits, as the smallest deterministic automaton that says so.

Spellings with one meaning give the same table. Its paths are the job's visits in the orders that are allowed.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from comp_ltl_ros.logic.automaton import Machine, Moves, accepting, moves_after, moves_on
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.world.shapes import Flags, Indices

MOST_STATES = 62  # of a table, so that a set of them fits in one integer
FAILED = -1  # in the place of a state from which the job can no longer be done

_MOST_EXPLORED = 400  # states of a table before equal ones are merged

Key = TypeVar("Key", bound=Hashable)
Atoms = tuple[int, ...]  # a word, as the bit masks of a machine's atoms
Columns = tuple[Atoms | None, ...]  # None stands for a word that cannot be written


@dataclass(frozen=True, eq=False)
class Table:
    """It begins in state 0. Visits that it cannot tell apart share a column."""

    moves: Indices  # by state and column
    done: Flags  # by state: whether the visits may end there

    def __len__(self) -> int:
        return len(self.done)

    @property
    def hopeless(self) -> bool:
        return not self.done.any()

    @cached_property
    def helps(self) -> Flags:
        """By state and column: whether the move opens a way to finish that was not there before."""
        return ~self._no_better[self.moves, np.arange(len(self))[:, None]]

    @cached_property
    def harms(self) -> Flags:
        """By state and column: whether the move closes a way to finish."""
        return ~self._no_better[np.arange(len(self))[:, None], self.moves]

    @cached_property
    def _no_better(self) -> Flags:
        """For two states or FAILED, whether all that finishes from the first does from the second."""
        moves, done = (
            np.vstack([self.moves, np.full_like(self.moves[0], FAILED)]),
            np.append(self.done, False),
        )
        pairs, before = ~done[:, None] | done, -1
        while before != (before := int(pairs.sum())):
            pairs &= pairs[moves[:, None], moves].all(axis=2)
        return pairs


class Job(NamedTuple):
    table: Table
    columns: Indices  # for each visit
    parts: tuple[Obligation, ...] = ()  # the conjuncts that it stands for

    @property
    def moves(self) -> Indices:
        """By state and visit."""
        return self.table.moves[:, self.columns]

    @property
    def helped_by(self) -> Flags:
        return np.asarray(self.table.helps.any(axis=0))[self.columns]

    @property
    def harmed_by(self) -> Flags:
        return np.asarray(self.table.harms.any(axis=0))[self.columns]


def no_job(visits: int) -> Job:
    """Return the job that any visits do."""
    return Job(Table(np.zeros((1, 1), np.int64), np.ones(1, bool)), np.zeros(visits, np.int64))


@functools.lru_cache(maxsize=1000)
def to_finish(
    machine: Machine,
    states: frozenset[int],
    columns: Columns,
    between: Atoms,
    ending: frozenset[int] | None = None,
) -> Table | None:
    """Return the table of the visits that take a machine to where the robot may stay, or else to `ending`.

    The robot writes `between` before and after each visit.
    """

    def after(states: frozenset[int], word: Atoms) -> frozenset[int]:
        for atoms in word:
            moves = machine.react(atoms).moves
            states = frozenset(target for state in states for target, _ in moves[state])
        return states

    def arrive(states: frozenset[int], word: Atoms) -> tuple[frozenset[int], bool]:
        there = after(states, word)
        onward = after(there, between)
        if ending is not None:
            return onward, bool(onward & ending)
        return onward, bool(word and there & machine.react(word[-1]).stays)

    def step(key: tuple[frozenset[int], bool], column: int) -> tuple[frozenset[int], bool] | None:
        word = columns[column]
        return None if word is None else arrive(key[0], word)

    return explore(arrive(states, between), step, lambda key: key[1], len(columns))


@functools.lru_cache(maxsize=1000)
def to_repeat(machine: Machine, origins: frozenset[int], columns: Columns, between: Atoms) -> Table | None:
    """Return the table of the laps that a machine accepts, repeated for ever, from one of some states."""
    known: dict[Hashable, Moves] = {}

    def key_of(moves: Moves) -> Hashable:
        known[key := tuple(frozenset(row.items()) for row in moves)] = moves
        return key

    def step(key: Hashable, column: int) -> Hashable | None:
        if (word := columns[column]) is None:
            return None
        return key_of(functools.reduce(moves_after, map(machine.react, word + between), known[key]))

    start = key_of(moves_on(machine.states, map(machine.react, between)))
    return explore(
        start, step, lambda key: bool(origins & accepting(known[key], machine.marks)), len(columns)
    )


def both(one: Job, other: Job) -> Job | None:
    """Return the job of doing two, unless they conflict or it is too large."""
    width = other.table.moves.shape[1]
    pairs, columns = np.unique(one.columns * width + other.columns, return_inverse=True)
    table = _product(one.table, other.table, tuple(divmod(pair, width) for pair in pairs.tolist()))
    return Job(table, columns, one.parts + other.parts) if table and not table.hopeless else None


@functools.lru_cache(maxsize=1000)
def _product(one: Table, other: Table, columns: tuple[tuple[int, int], ...]) -> Table | None:
    def step(key: tuple[int, int], column: int) -> tuple[int, int] | None:
        after = one.moves.item(key[0], columns[column][0]), other.moves.item(key[1], columns[column][1])
        return None if FAILED in after else after

    return explore((0, 0), step, lambda key: bool(one.done[key[0]] and other.done[key[1]]), len(columns))


def explore(
    start: Key, step: Callable[[Key, int], Key | None], is_done: Callable[[Key], bool], columns: int
) -> Table | None:
    """Return the smallest table of what follows from a start, unless that is too large."""
    keys, numbers, rows = [start], {start: 0}, []
    for key in keys:
        row = []
        for column in range(columns):
            if (after := step(key, column)) is not None and after not in numbers:
                numbers[after] = len(keys)
                keys.append(after)
            row.append(FAILED if after is None else numbers[after])
        rows.append(row)
        if len(keys) > _MOST_EXPLORED:
            return None
    return _smallest([*rows, [FAILED] * columns], [*map(is_done, keys), False])


def _smallest(rows: Sequence[Sequence[int]], done: Sequence[bool]) -> Table | None:
    """Merge the states that nothing tells apart (Moore's method). The last one is FAILED."""
    block, count = list(map(int, done)), 0
    while count != (count := len(set(block))):
        numbers: dict[tuple[int, ...], int] = {}
        signs = [(own, *[block[target] for target in row]) for own, row in zip(block, rows, strict=True)]
        block = [numbers.setdefault(sign, len(numbers)) for sign in signs]
    if block[0] == block[FAILED]:
        return Table(np.array([rows[FAILED]]), np.zeros(1, bool))
    if count - 1 > MOST_STATES:
        return None
    live = [number for number in range(count) if number != block[FAILED]]
    state_of = {number: state for state, number in enumerate(live)}
    members = [block.index(number) for number in live]
    moves = [[state_of.get(block[target], FAILED) for target in rows[member]] for member in members]
    return Table(np.array(moves, np.int64), np.array([done[member] for member in members]))
