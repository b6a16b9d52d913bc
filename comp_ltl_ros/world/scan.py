"""One sweep of a laser that sits at the robot's centre, and which of its returns the map lacks."""

from dataclasses import dataclass

import numpy as np
import shapely

from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Area, Floats

MAPPED_WITHIN = 0.08  # metres; a return this near to a known solid is that solid


@dataclass(frozen=True, eq=False)
class Scan:
    """Ranges as in sensor_msgs/LaserScan, at angles from the robot's heading. Infinity means no return."""

    angle_min: float
    angle_increment: float
    ranges: Floats

    def returns(self, pose: State) -> Floats:
        """Return the (k, 2) points hit, in the arena's frame, given the pose at which the scan was taken."""
        beams = np.flatnonzero(np.isfinite(self.ranges) & (self.ranges > 0))
        angles = pose.yaw + self.angle_min + self.angle_increment * beams
        ranges = self.ranges[beams]
        return np.column_stack([pose.x + ranges * np.cos(angles), pose.y + ranges * np.sin(angles)])


def unmapped(floor: Area, returns: Floats, error: float = 0.0) -> Floats:
    """Return those of the (k, 2) returns that no known solid explains, even if they are some metres off."""
    on_floor = returns[shapely.contains_xy(floor, *returns.T)]
    return on_floor[~shapely.dwithin(floor.boundary, shapely.points(on_floor), max(MAPPED_WITHIN, error))]
