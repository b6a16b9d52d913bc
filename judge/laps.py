"""The laps of a patrol, read from its word."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from judge.ltl import Word, conjuncts, holds, parse


def recurring_goals(formula: str) -> list[str]:
    """Return p for each conjunct `GF p` of the formula. `G(F p & F q)` counts as `GF p & GF q`."""
    always = [part for whole in conjuncts(parse(formula)) if whole.kindstr() == "G" for part in whole]
    goals = [part[0] for whole in always for part in conjuncts(whole) if part.kindstr() == "F"]
    if temporal := [goal for goal in goals if not goal.is_boolean()]:
        raise ValueError(f"laps can be counted only for Boolean goals, not for {temporal[0]}")
    return [str(goal) for goal in goals]


def count_laps(word: Word, wanted: Iterable[str]) -> int:
    """Count the laps in a word. `wanted` are the Boolean formulas that the patrol wants again and again."""
    return len(lap_ends(word, wanted))


def lap_ends(word: Word, wanted: Iterable[str]) -> list[int]:
    """Return the index of each letter that completes a lap.

    A lap is complete when every goal has happened once more since the last lap. A goal happens when it
    becomes true, or is true in the start letter. So an event that changes while the robot stands in a goal
    is no new visit. A goal that has held without a break since the last lap need not happen again, but at
    least one other must.
    """
    goals = set(wanted)
    ends: list[int] = []
    happened: set[str] = set()
    unbroken: set[str] = set()
    for index, letter in enumerate(word):
        true_now = {goal for goal in goals if _is_true(goal, frozenset(letter))}
        unbroken &= true_now
        happened |= true_now - unbroken
        if happened and happened | unbroken == goals:
            ends.append(index)
            happened, unbroken = set(), true_now
    return ends


def equal_laps(word: Word) -> Iterator[tuple[Word, Word]]:
    """Yield each (prefix, cycle) for which the word ends with the cycle twice, or nearly so."""
    for end in range(len(word), max(len(word) - 3, 0), -1):  # stopping may add a letter or two
        for size in range(2, end // 2 + 1):
            if word[end - size : end] == word[end - 2 * size : end - size]:
                yield word[:end], word[end - size : end]


@lru_cache(maxsize=65536)
def _is_true(goal: str, letter: frozenset[str]) -> bool:
    return holds(goal, [], [letter])
