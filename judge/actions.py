"""Whether each action was done where, when and how it may be, and what it did to the counters and battery."""

import itertools

import numpy as np

from judge.arena import Arena
from judge.dwells import DWELL_TOLERANCE, at_stop
from judge.ltl import Word, holds_at_rest
from judge.trace import Trace
from judge.word import counts_of

RESERVE = 0.1  # of a full battery
STOPPED_TURN_RATE = 0.05  # rad/s

NOT_ALLOWED = "an action was done where its `at` or `needs` did not hold"
OUT_OF_RANGE = "an action took a counter out of its range"
WRONG_COUNT = "a counter's column does not follow from the actions"
NOT_AT_REST = "the robot was not at rest for the whole of an action"
ACTION_OFF_STOP = "an action was not done at its region's stop"
LOW_BATTERY = "the battery fell below a tenth"


def action_faults(arena: Arena, trace: Trace, word: Word) -> list[str]:
    counts, times = counts_of(arena, trace), [time for time, _ in trace.actions]
    before = [one for one, following in itertools.pairwise(word) if not following.isdisjoint(arena.actions)]
    expected = counts[np.searchsorted(times, trace.times, side="right")]
    found = {
        OUT_OF_RANGE: np.any((counts < 0) | (counts > [counter.max for counter in arena.counters])),
        WRONG_COUNT: trace.counts is not None and np.any(trace.counts != expected),
    }
    faults = {fault for fault, present in found.items() if present}
    for (end, name), letter, last_end in zip(trace.actions, before, [trace.times[0], *times], strict=False):
        action = arena.actions[name]
        start = end - max(action.seconds - DWELL_TOLERANCE, 0)
        first = min(np.searchsorted(trace.times, start, side="right"), np.searchsorted(trace.times, end)) - 1
        during = trace.at(np.unique([*trace.times[max(first, 0) :].clip(max=end), end]))
        if not holds_at_rest(action.condition, [letter]):
            faults.add(NOT_ALLOWED)
        if start < last_end or not _stands_still(during):
            faults.add(NOT_AT_REST)
        if not at_a_stop(arena, during):
            faults.add(ACTION_OFF_STOP)
    return sorted(faults)


def at_a_stop(arena: Arena, trace: Trace) -> bool:
    """Say whether a trace keeps to the stop of a region that it ends in, if any of them has one."""
    regions = [region for region in arena.regions if region.stop and region.contains(trace.points[-1:])[0]]
    return not regions or any(at_stop(region, trace).all() for region in regions)


def battery_levels(arena: Arena, trace: Trace, full_range: float, start: float) -> list[float]:
    """Return the fraction that is left before each recharge, and at the end."""
    recharges = [trace.metres_at(time) for time, name in trace.actions if arena.actions[name].recharge]
    used = np.diff([0, *recharges, trace.along[-1]]) / full_range
    return ([start, *[1] * len(recharges)] - used).tolist()


def battery_faults(arena: Arena, trace: Trace, full_range: float, start: float) -> list[str]:
    """A robot that starts below the reserve may use what it has to reach a charger."""
    first, *later = battery_levels(arena, trace, full_range, start)
    low = first < (RESERVE if start >= RESERVE else 0) or any(level < RESERVE for level in later)
    return [LOW_BATTERY] * low


def _stands_still(trace: Trace) -> bool:
    turned = np.zeros(len(trace.steps)) if trace.yaws is None else np.abs(np.diff(trace.yaws))
    return bool(np.all(trace.at_rest & (turned <= STOPPED_TURN_RATE * np.diff(trace.times))))
