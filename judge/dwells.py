"""Visits to regions that have a dwell time or a stop, and whether the robot rested there as it had to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge.arena import Arena, Region
from judge.trace import Trace

DWELL_TOLERANCE = 0.1  # seconds; a trace shows rest only to the nearest row at either end
STOP_METRES, STOP_RADIANS = 0.05, 0.1


class Visit(NamedTuple):
    """One unbroken stay in a region."""

    region: Region
    entry: float
    exit: float  # the last time inside, which is the end of the trace if the robot never left
    seconds_at_rest: float  # at the region's stop, if it has one

    @property
    def served(self) -> bool:
        return self.seconds_at_rest > 0 and self.seconds_at_rest >= self.region.dwell - DWELL_TOLERANCE


def at_stop(region: Region, trace: Trace) -> NDArray[np.bool_]:
    """Say for each row whether the reported pose is at the region's stop. It always is if there is none."""
    if not region.stop:
        return np.ones(len(trace.times), bool)
    reported = trace.points if trace.reported is None else trace.reported
    there = np.linalg.norm(reported - region.stop[:2], axis=1) <= STOP_METRES
    if len(region.stop) == 3 and trace.yaws is not None:
        there &= np.cos(trace.yaws - region.stop[2]) >= np.cos(STOP_RADIANS)
    return there


def dwell_visits(arena: Arena, trace: Trace, *, include_start: bool = False) -> list[Visit]:
    """Return the stays in regions with a dwell or a stop, in order of entry.

    A stay that the trace starts in is left out unless `include_start` is set.
    """
    regions = [region for region in arena.regions if region.dwell > 0 or region.stop]
    if not regions:
        return []
    samples = trace.resampled()
    visits = []
    for region in regions:
        there = at_stop(region, samples)
        resting = samples.at_rest & there[:-1] & there[1:]
        rested_so_far = np.concatenate([[0], np.cumsum(np.diff(samples.times) * resting)])
        crossings = np.flatnonzero(np.diff(region.contains(samples.points), prepend=False, append=False))
        for first, last in zip(crossings[::2], crossings[1::2] - 1, strict=True):
            if first > 0 or include_start:
                rested = float(rested_so_far[last] - rested_so_far[first])
                visits.append(Visit(region, float(samples.times[first]), float(samples.times[last]), rested))
    return sorted(visits, key=lambda visit: visit.entry)


def unserved_visits(arena: Arena, trace: Trace, *, include_start: bool = False) -> list[Visit]:
    """Return the stays in which the robot missed the region's stop, or rested for less than its dwell."""
    return [visit for visit in dwell_visits(arena, trace, include_start=include_start) if not visit.served]
