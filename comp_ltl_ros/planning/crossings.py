"""Automata that read crossings of thin strips, where the letter of each strip may be read or missed.

A crossing writes one of several words, and the planner cannot choose which. So a conjunct's automaton is
turned into one that accepts only if the conjunct holds whichever words are written.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from comp_ltl_ros.logic.automaton import Moves, Reaction, moves_on
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.world.cells import Letter

_MOST_STATES = 500  # of an automaton that follows every reading; past that, a more cautious one serves
_MOST_COMPARED = 32  # states of an automaton, for it to be worth finding which are further on than others

Word = tuple[Letter, ...]


class Kind(NamedTuple):
    """What entering a place writes: one of some words, after which `letter` is true."""

    words: frozenset[Word]
    letter: Letter

    def seen_through(self, names: frozenset[str]) -> "Kind":
        """Return the kind with only these names in its letters."""
        words = frozenset(tuple(letter & names for letter in word) for word in self.words)
        return Kind(words, self.letter & names)


class Reader(NamedTuple):
    """An automaton as the product takes it."""

    initial: frozenset[int]
    marks: int
    reactions: list[Reaction]  # to each kind


class _Branch(NamedTuple):
    """One way that the strips so far may have been read."""

    states: frozenset[int]  # those that the conjunct's automaton may be in
    met: int  # the marks that this branch has met, and some other has not yet


def crossing_words(letters: Sequence[Letter]) -> frozenset[Word]:
    """Return every word that a move from the first letter to the last may write, without repeats."""
    first, *strips, last = letters
    words: set[Word] = {(first,)}
    for strip in strips:
        words |= {(*word, strip) for word in words if word[-1] != strip}
    return frozenset(word[1:] if word[-1] == last else (*word[1:], last) for word in words)


def flipped(words: frozenset[Word], events: Letter) -> frozenset[Word]:
    """Return the words with some events changed in every letter."""
    return frozenset(tuple(letter ^ events for letter in word) for word in words)


def reader_for(part: Obligation, kinds: Sequence[Kind]) -> Reader:
    """Return the automaton that accepts a run if the conjunct holds however its strips are read."""
    automaton = part.automaton
    seen = [kind.seen_through(automaton.names) for kind in kinds]
    distinct = list(dict.fromkeys(seen))
    states = automaton.machine.states
    outcomes = [[moves_on(states, map(automaton.react, word)) for word in kind.words] for kind in distinct]
    stays = [automaton.react(kind.letter).stays for kind in distinct]
    common = [_common_moves(options) for options in outcomes]
    reader = None
    # If one reading is the worst in every state, the moves that all readings share lose no plan.
    if not all(moves in options for moves, options in zip(common, outcomes, strict=True)):
        reader = _follow_every_reading(part, outcomes, stays)
    if reader is None:
        rows = (tuple(tuple(row.items()) for row in moves) for moves in common)
        reader = Reader(part.states, automaton.machine.marks, list(map(Reaction, rows, stays)))
    reactions = dict(zip(distinct, reader.reactions, strict=True))
    return reader._replace(reactions=[reactions[kind] for kind in seen])


def keeps_writing(kinds: Sequence[Kind]) -> Reader:
    """Return an automaton that rejects a lap which may write no letter, and so amounts to staying."""
    moves = [(((0, int(() not in kind.words)),),) for kind in kinds]
    return Reader(frozenset([0]), 1, [Reaction(move, frozenset([0])) for move in moves])


def _common_moves(options: Sequence[Moves]) -> Moves:
    common = options[0]
    for moves in options[1:]:
        pairs = zip(common, moves, strict=True)
        common = tuple(
            {t: marks & other[t] for t, marks in row.items() if t in other} for row, other in pairs
        )
    return common


def _follow_every_reading(
    part: Obligation, outcomes: list[list[Moves]], stays: list[frozenset[int]]
) -> Reader | None:
    """Return an automaton whose states are sets of branches, unless it is too large.

    It meets a mark when every branch has met it, as in Miyano and Hayashi's construction.
    """
    as_good = _simulation([moves for options in outcomes for moves in options], stays)

    def implies(one: _Branch, other: _Branch) -> bool:
        covered = all(any((s, t) in as_good for t in other.states) for s in one.states)
        return covered and one.met & other.met == one.met

    keys = [frozenset([_Branch(part.states, 0)])]
    numbers, rows = {keys[0]: 0}, [list[tuple[tuple[int, int], ...]]() for _ in outcomes]
    for key in keys:
        for row, options in zip(rows, outcomes, strict=True):
            choices = {frozenset[_Branch]()}
            for branch, moves in itertools.product(key, options):
                onward = _onward(branch, moves)
                choices = {_essential([*choice, new], implies) for choice in choices for new in onward}
                if len(keys) + len(choices) > _MOST_STATES:
                    return None
            targets: dict[int, int] = {}
            for choice in choices:
                marks = _shared_marks(choice)
                after = frozenset(_Branch(states, met & ~marks) for states, met in choice)
                if (number := numbers.setdefault(after, len(keys))) == len(keys):
                    keys.append(after)
                targets[number] = targets.get(number, 0) | marks
            row.append(tuple(targets.items()))
    reactions = [
        Reaction(tuple(row), frozenset(n for key, n in numbers.items() if all(b.states & stay for b in key)))
        for row, stay in zip(rows, stays, strict=True)
    ]
    return Reader(frozenset([0]), part.automaton.machine.marks, reactions)


def _onward(branch: _Branch, moves: Moves) -> list[_Branch]:
    """Return how a branch may go on: in all its next states, or in those that earn some marks."""
    steps = [step for state in branch.states for step in moves[state].items()]
    earned: dict[frozenset[int], int] = {}
    for wanted in {0, *(marks for _, marks in steps)}:
        states = frozenset(target for target, marks in steps if marks & wanted == wanted)
        earned[states] = earned.get(states, 0) | wanted
    return [_Branch(states, branch.met | marks) for states, marks in earned.items() if states]


def _shared_marks(branches: Iterable[_Branch]) -> int:
    marks = -1
    for branch in branches:
        marks &= branch.met
    return marks


def _essential(
    branches: Sequence[_Branch], implies: Callable[[_Branch, _Branch], bool]
) -> frozenset[_Branch]:
    """Drop each branch that is sure to be accepted if another one is."""
    kept: list[_Branch] = []
    for branch in branches:
        if not any(implies(other, branch) for other in kept):
            kept = [*(other for other in kept if not implies(branch, other)), branch]
    return frozenset(kept)


def _simulation(tables: Sequence[Moves], stays: Sequence[frozenset[int]]) -> set[tuple[int, int]]:
    """Return the pairs of states of which the second can match every move and mark of the first."""
    states = range(len(tables[0]))
    if len(states) > _MOST_COMPARED:
        return {(state, state) for state in states}
    pairs = {(s, t) for s in states for t in states if all(t in stay for stay in stays if s in stay)}
    before = -1
    while len(pairs) != before:
        before = len(pairs)
        pairs = {
            (one, other)
            for one, other in pairs
            if all(
                any((target, t) in pairs and marks & m == marks for t, m in moves[other].items())
                for moves in tables
                for target, marks in moves[one].items()
            )
        }
    return pairs
