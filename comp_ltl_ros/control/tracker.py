"""Where the robot is along the paths of one or more corridors."""

import math
from collections.abc import Sequence

import numpy as np

from comp_ltl_ros.control.corridor import SPACING, Corridor
from comp_ltl_ros.control.edges import compiled
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Floats, Indices

SEARCH_WINDOW = (-10, 22)  # samples around the nearest one in which the next nearest is sought
LEAD = 8  # the distance left is measured by way of the sample this far ahead of the nearest


class PathTracker:
    """The samples of all corridors lie end to end, and `first`, `goal` and `nearest` index into them."""

    def __init__(self, corridors: Sequence[Corridor]) -> None:
        self.corridors = corridors
        self.samples = np.hstack([corridor.samples for corridor in corridors])
        self.first = np.cumsum([0, *(corridor.samples.shape[1] for corridor in corridors[:-1])])
        self.goal = self.first + [corridor.goal for corridor in corridors]
        self.nearest = self.first

    def update(self, state: State) -> None:
        positions = np.array([[state.x], [state.y]], float).repeat(len(self.corridors), axis=1)
        self.nearest = track(self.samples, positions, self.nearest, self.first, self.goal)

    def sample(self, index: int) -> int:
        """Return which of one corridor's own samples is nearest to the robot."""
        return int(self.nearest[index] - self.first[index])

    def distance_left(self, index: int, state: State) -> float:
        """Return the metres from the robot to the goal of one corridor."""
        goal = int(self.goal[index])
        ahead = min(int(self.nearest[index]) + LEAD, goal)
        x, y = self.samples[:, ahead].tolist()
        return math.sqrt((x - state.x) ** 2 + (y - state.y) ** 2) + SPACING * (goal - ahead)


@compiled
def track(samples: Floats, positions: Floats, before: Indices, first: Indices, goal: Indices) -> Indices:
    """Return the nearest of each path's samples, around the one that was nearest before."""
    nearest = before.copy()
    for n in range(len(before)):
        least = math.inf
        low, high = before[n] + SEARCH_WINDOW[0], before[n] + SEARCH_WINDOW[1]
        for near in range(max(low, first[n]), min(high, goal[n] + 1)):
            gap = (samples[0, near] - positions[0, n]) ** 2 + (samples[1, near] - positions[1, n]) ** 2
            if gap < least:
                least, nearest[n] = gap, near
    return nearest
