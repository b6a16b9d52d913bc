"""Speed limits and one-way regions."""

import numpy as np
from numpy.typing import NDArray

from judge.arena import Arena
from judge.trace import Trace

LIMIT_TOLERANCE = 0.005  # m/s
BACKWARD_TOLERANCE = 0.05  # metres that a robot may slip back in a one-way region, as it settles at a stop

OVER_LIMIT = "the robot passed a speed limit"
WRONG_WAY = "the robot drove against a one-way region"


def speed_limits(arena: Arena, points: NDArray[np.float64], top_speed: float) -> NDArray[np.float64]:
    """Return the limit at each point in m/s, which is infinite where there is none."""
    limits = np.full(len(points), np.inf)
    for region in arena.regions:
        if np.isfinite(region.max_speed):
            limits = np.where(region.contains(points), limits.clip(max=region.max_speed), limits)
    if arena.speed_mask:
        # Nav2 reads both a cell of 0 and a limit of 0% as no limit.
        percent = 100 - arena.speed_mask.read().values(points)
        limits = np.where(percent % 100 > 0, np.minimum(limits, top_speed * percent / 100), limits)
    return limits


def traffic_faults(arena: Arena, trace: Trace, top_speed: float) -> list[str]:
    samples = trace.resampled()
    limits = speed_limits(arena, samples.points, top_speed)
    allowed = (np.maximum(limits[:-1], limits[1:]) + LIMIT_TOLERANCE) * np.diff(samples.times)
    found = {
        OVER_LIMIT: np.any(samples.steps > allowed + 1e-9),
        WRONG_WAY: metres_against(arena, samples) > BACKWARD_TOLERANCE,
    }
    return [fault for fault, present in found.items() if present]


def metres_against(arena: Arena, samples: Trace) -> float:
    """Return the farthest that the robot fell back along a one-way region during one stay in it."""
    worst = 0.0
    for region in arena.regions:
        if region.one_way is not None:
            ahead = samples.points @ [np.cos(region.one_way), np.sin(region.one_way)]
            crossings = np.flatnonzero(np.diff(region.contains(samples.points), prepend=False, append=False))
            for stay in np.split(ahead, crossings)[1::2]:
                worst = max(worst, float(np.max(np.maximum.accumulate(stay) - stay)))
    return worst
