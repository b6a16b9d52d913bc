"""Visits to regions that have a dwell time, and whether the robot rested there for long enough."""

from typing import NamedTuple

import numpy as np

from judge.arena import Arena, Region
from judge.trace import Trace

DWELL_TOLERANCE = 0.1  # seconds; a trace shows rest only to the nearest row at either end


class Visit(NamedTuple):
    """One unbroken stay in a region."""

    region: Region
    entry: float
    exit: float  # the last time inside, which is the end of the trace if the robot never left
    seconds_at_rest: float

    @property
    def served(self) -> bool:
        return self.seconds_at_rest > 0 and self.seconds_at_rest >= self.region.dwell - DWELL_TOLERANCE


def dwell_visits(arena: Arena, trace: Trace, *, include_start: bool = False) -> list[Visit]:
    """Return the stays in regions with a dwell, in order of entry.

    A stay that the trace starts in is left out unless `include_start` is set.
    """
    regions = [region for region in arena.regions if region.dwell > 0]
    if not regions:
        return []
    samples = trace.resampled()
    rested_so_far = np.concatenate([[0], np.cumsum(np.diff(samples.times) * samples.at_rest)])
    visits = []
    for region in regions:
        crossings = np.flatnonzero(np.diff(region.contains(samples.points), prepend=False, append=False))
        for first, last in zip(crossings[::2], crossings[1::2] - 1, strict=True):
            if first > 0 or include_start:
                rested = float(rested_so_far[last] - rested_so_far[first])
                visits.append(Visit(region, float(samples.times[first]), float(samples.times[last]), rested))
    return sorted(visits, key=lambda visit: visit.entry)


def unserved_visits(arena: Arena, trace: Trace, *, include_start: bool = False) -> list[Visit]:
    """Return the stays in which the robot was at rest for less than the region's dwell."""
    return [visit for visit in dwell_visits(arena, trace, include_start=include_start) if not visit.served]
