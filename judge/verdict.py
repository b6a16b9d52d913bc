"""Every check of a run, and the faults that it can have."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judge.actions import action_faults, at_a_stop, battery_faults
from judge.arena import Arena, read_arena
from judge.dwells import STOP_METRES, unserved_visits
from judge.laps import count_laps, equal_laps, recurring_goals
from judge.ltl import Word, can_still_hold, holds, holds_at_rest, joined, names_in
from judge.rules import Closing, keeps, rule_faults, site_rules
from judge.trace import Trace, read_trace
from judge.traffic import traffic_faults
from judge.word import Letter, read_word

CONTACT_TOLERANCE = 0.01  # metres
SPEED_TOLERANCE = 1.15  # times the top speed

UNSATISFIED = "the word does not satisfy the formula"
SKIPPED_DWELL = "the mission rests on a visit that missed its stop or was shorter than its dwell"
ENDED_OFF_STOP = "the robot did not end at its region's stop"
LATE = "a deadline was missed"
WISH_NOT_MET = "a wish was neither met nor given up"
WISH_MET = "a wish that was met is said to be given up"
CONTACT = "the robot touched an obstacle"
TOO_FAST = "the robot passed its top speed"
STILL_MOVING = "the robot had not stopped"


class Verdict(NamedTuple):
    faults: list[str]  # empty for a right run
    word: list[Letter]
    length: float  # metres driven


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a run is held to, beside the arena and the formula. Times are the trace's."""

    within: Sequence[tuple[float, str]] = ()  # each deadline and its formula
    wishes: Sequence[str] = ()
    given_up: Collection[str] = ()  # the wishes that the run says it did not meet
    closings: Sequence[Closing] = ()
    range: float | None = None  # metres on a full battery
    battery: float = 1.0  # the fraction at the start
    counts: Mapping[str, int] = field(default_factory=dict)  # counters that do not begin at their `start`
    heading: bool = True  # False for a ball, which cannot face the yaw of a stop
    succeeded: bool = True  # if not, the run need only have broken nothing


def judge(
    arena_path: str | Path,
    formula: str,
    trace_path: str | Path,
    radius: float = 0.2,
    speed: float = 1.0,
    patrol: bool = False,
    *,
    laps: int | None = None,
    terms: Terms | None = None,
) -> Verdict:
    """Judge the run in a trace file.

    By default the robot must stop where staying satisfies the formula. With `laps`, the word must have
    exactly that many laps and the formula must still be satisfiable. With `patrol` alone, the word must end
    in two equal laps that satisfy the formula if repeated, which suits only runs that no event disturbed.
    """
    terms = terms or Terms()
    arena, trace = read_run(arena_path, trace_path, terms)
    formula = joined([formula, *(part for _, part in terms.within)]) if terms.within else formula
    closed = {closing.name for closing in terms.closings if not closing.shape}
    if unknown := (names_in(joined([formula, *terms.wishes])) | closed) - arena.propositions:
        raise ValueError(f"not in the arena: {sorted(unknown)}; quote names that begin with F, G or X")
    goals = [] if laps is None else recurring_goals(joined([formula, *arena.rules]))
    if laps is not None and not goals:
        raise ValueError(f"laps cannot be counted for {formula}: it has no conjunct of the form GF p")
    word, served_word = words_of(arena, trace)
    finite = terms.succeeded and laps is None and not patrol
    if not terms.succeeded:
        faults = [] if can_still_hold(formula, word) else [UNSATISFIED]
    elif laps is None:
        faults = _ending_faults(formula, word, served_word, patrol)
    else:
        faults = _lap_faults(formula, goals, word, served_word, laps)
    if terms.succeeded:
        faults += _deadline_faults(arena, trace, terms) + _wish_faults(terms, word, served_word, laps, finite)
    if finite:
        faults += _final_stop_faults(arena, trace, word, served_word)
    faults += rule_faults(arena, formula, trace, terms.closings, radius, at_rest=finite)
    faults += action_faults(arena, trace, word) + traffic_faults(arena, trace, speed)
    if terms.range is not None:
        faults += battery_faults(arena, trace, terms.range, terms.battery)
    faults += _motion_faults(arena, trace, radius, speed)
    return Verdict(list(dict.fromkeys(faults)), word, float(trace.steps.sum()))


def read_run(arena_path: str | Path, trace_path: str | Path, terms: Terms) -> tuple[Arena, Trace]:
    arena = read_arena(arena_path)
    counters = tuple(one._replace(start=terms.counts.get(one.name, one.start)) for one in arena.counters)
    heading = terms.heading and any(len(region.stop) == 3 for region in arena.regions)
    names = [counter.name for counter in counters]
    trace = read_trace(trace_path, arena.events, names, list(arena.actions), heading=heading)
    return replace(arena, counters=counters), trace


def words_of(arena: Arena, trace: Trace) -> tuple[list[Letter], list[Letter]]:
    """Return the word, and the word without the visits whose dwell or stop was not served."""
    word = read_word(arena, trace)
    unserved = unserved_visits(arena, trace, include_start=True)
    return word, read_word(arena, trace, erased=unserved) if unserved else word


def _deadline_faults(arena: Arena, trace: Trace, terms: Terms) -> list[str]:
    def met(deadline: float, formula: str) -> bool:
        words = words_of(arena, trace.until(deadline))
        return all(any(holds_at_rest(formula, word[: end + 1]) for end in range(len(word))) for word in words)

    return [LATE for deadline in terms.within if not met(*deadline)]


def _wish_faults(terms: Terms, word: Word, served_word: Word, laps: int | None, finite: bool) -> list[str]:
    def met(wish: str, letters: Word) -> bool:
        if finite:
            return holds_at_rest(wish, letters)
        # A patrol's last lap may end before the wish's turn.
        goals = recurring_goals(wish)
        return can_still_hold(wish, letters) and (not goals or count_laps(letters, goals) >= (laps or 2) - 1)

    faults = []
    for wish in terms.wishes:
        is_met = met(wish, word) and met(wish, served_word)
        if wish not in terms.given_up and not is_met:
            faults.append(WISH_NOT_MET)
        elif wish in terms.given_up and is_met and finite:
            faults.append(WISH_MET)
    return faults


def _final_stop_faults(arena: Arena, trace: Trace, word: Word, served_word: Word) -> list[str]:
    """A robot that had nothing to do may stay where it is. A rule can rest on a visit, as a formula can."""
    rules = site_rules(arena)
    found = {
        ENDED_OFF_STOP: trace.along[-1] > STOP_METRES and not at_a_stop(arena, trace.at(trace.times[-1:])),
        SKIPPED_DWELL: any(keeps(r, word, at_rest=True) > keeps(r, served_word, at_rest=True) for r in rules),
    }
    return [fault for fault, present in found.items() if present]


def _ending_faults(formula: str, word: Word, served_word: Word, patrol: bool) -> list[str]:
    def satisfies(letters: Word) -> bool:
        if not patrol:
            return holds_at_rest(formula, letters)
        return any(holds(formula, *lasso) for lasso in equal_laps(letters)) and can_still_hold(
            formula, letters
        )

    if not satisfies(word):
        return [UNSATISFIED]
    return [] if served_word is word or satisfies(served_word) else [SKIPPED_DWELL]


def _lap_faults(formula: str, goals: list[str], word: Word, served_word: Word, laps: int) -> list[str]:
    if not can_still_hold(formula, word):
        return [UNSATISFIED]
    # Only served visits count, so driving through a dwell region adds no lap.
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
