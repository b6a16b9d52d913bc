"""Every check of a run, and the faults that it can have."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from judge.arena import Arena, read_arena
from judge.dwells import unserved_visits
from judge.laps import count_laps, equal_laps, recurring_goals
from judge.ltl import Word, can_still_hold, holds, names_in
from judge.trace import Trace, read_trace
from judge.word import Letter, read_word

CONTACT_TOLERANCE = 0.01  # metres
SPEED_TOLERANCE = 1.15  # times the top speed

UNSATISFIED = "the word does not satisfy the formula"
SKIPPED_DWELL = "the mission rests on a visit that was shorter than its dwell"
CONTACT = "the robot touched an obstacle"
TOO_FAST = "the robot passed its top speed"
STILL_MOVING = "the robot had not stopped"


class Verdict(NamedTuple):
    faults: list[str]  # empty for a right run
    word: list[Letter]
    length: float  # metres driven


def judge(
    arena_path: str | Path,
    formula: str,
    trace_path: str | Path,
    radius: float = 0.2,
    speed: float = 1.0,
    patrol: bool = False,
    *,
    laps: int | None = None,
) -> Verdict:
    """Judge the run in a trace file.

    By default the robot must stop where staying satisfies the formula. With `laps`, the word must have
    exactly that many laps and the formula must still be satisfiable. With `patrol` alone, the word must end
    in two equal laps that satisfy the formula if repeated, which suits only runs that no event disturbed.
    """
    arena = read_arena(arena_path)
    if unknown := names_in(formula) - arena.propositions:
        raise ValueError(f"not in the arena: {sorted(unknown)}; quote names that begin with F, G or X")
    if laps is not None and not recurring_goals(formula):
        raise ValueError(f"laps cannot be counted for {formula}: it has no conjunct of the form GF p")
    trace = read_trace(trace_path, arena.events)
    word = read_word(arena, trace)
    unserved = unserved_visits(arena, trace, include_start=True)
    served_word = read_word(arena, trace, erased=unserved) if unserved else word
    if laps is None:
        faults = _ending_faults(formula, word, served_word, patrol)
    else:
        faults = _lap_faults(formula, word, served_word, laps)
    return Verdict(faults + _motion_faults(arena, trace, radius, speed), word, float(trace.steps.sum()))


def _ending_faults(formula: str, word: Word, served_word: Word, patrol: bool) -> list[str]:
    def satisfies(letters: Word) -> bool:
        if not patrol:
            return holds(formula, letters[:-1], letters[-1:])
        return any(holds(formula, *lasso) for lasso in equal_laps(letters)) and can_still_hold(
            formula, letters
        )

    if not satisfies(word):
        return [UNSATISFIED]
    return [] if served_word is word or satisfies(served_word) else [SKIPPED_DWELL]


def _lap_faults(formula: str, word: Word, served_word: Word, laps: int) -> list[str]:
    if not can_still_hold(formula, word):
        return [UNSATISFIED]
    # Only served visits count, so driving through a dwell region adds no lap.
    goals = recurring_goals(formula)
    driven, served = count_laps(word, goals), count_laps(served_word, goals)
    if served < laps <= driven or not can_still_hold(formula, served_word):
        return [SKIPPED_DWELL]
    return [] if served == laps else [f"the lap count is {served}, not {laps}"]


def _motion_faults(arena: Arena, trace: Trace, radius: float, speed: float) -> list[str]:
    found = {
        CONTACT: arena.comes_within(trace, max(radius - CONTACT_TOLERANCE, 0)),
        TOO_FAST: np.any(trace.steps > SPEED_TOLERANCE * speed * np.diff(trace.times) + 1e-3),
        STILL_MOVING: not trace.at_rest[-1:].all(),
    }
    return [fault for fault, present in found.items() if present]
