"""Places the returns of a laser that takes its beams one after another, on a robot that moves meanwhile."""

import numpy as np
import shapely
from scipy.spatial import KDTree
from sensor_msgs.msg import LaserScan

from comp_ltl_ros.nodes.messages import seconds
from comp_ltl_ros.world.shapes import Area, Floats

WALL_SPACING = 0.04  # metres between the points that stand for the map's walls
MAX_MISFIT = 0.3  # metres; a return farther from the walls is not on the map at all
SAMPLES = 60  # beams of each scan on which the timings are compared
MEMORY = 0.98  # the share of a timing's misfit that is kept from one scan to the next
# Whether the last range was taken first, and whether the stamp is the sweep's end. LaserScan prescribes the
# first pair, and the drivers of the TurtleBots' lasers use the last.
TIMINGS = ((False, False), (True, False), (False, True), (True, True))


def duration(scan: LaserScan) -> float:
    """Return the seconds from the first range to the last. They are negative if the last was taken first."""
    return float(scan.time_increment * max(len(scan.ranges) - 1, 0))


class Sweeps:
    """Drivers differ in when they take each beam, so this uses the timing whose returns best fit the map."""

    def __init__(self, floor: Area) -> None:
        self._walls = KDTree(shapely.get_coordinates(shapely.segmentize(floor.boundary, WALL_SPACING)))
        self._misfits = np.zeros(len(TIMINGS))

    def returns(self, scan: LaserScan, mount: Floats, track: Floats) -> Floats:
        """Return the (k, 2) points hit.

        `mount` is the 4 by 4 matrix of the laser on the robot. Each row of `track` is a time and a State.
        """
        ranges = np.nan_to_num(
            np.array(scan.ranges, float), nan=0, posinf=0, neginf=scan.range_min
        )  # REP 117
        beams = np.flatnonzero((ranges > 0) & (ranges >= scan.range_min) & (ranges < scan.range_max))
        angles = scan.angle_min + scan.angle_increment * beams
        x, y = mount[:2, :2] @ (ranges[beams] * [np.cos(angles), np.sin(angles)]) + mount[:2, 3:]
        start, sweep, offsets = seconds(scan.header.stamp), duration(scan), scan.time_increment * beams
        options = [
            _on_floor(x + 1j * y, start + (sweep - offsets if backwards else offsets) - sweep * at_end, track)
            for backwards, at_end in (TIMINGS if sweep else TIMINGS[:1])
        ]
        if not sweep or not len(beams):
            return options[0]
        samples = np.array(options)[:, :: 1 + len(beams) // SAMPLES]
        distances, _ = self._walls.query(samples, distance_upper_bound=MAX_MISFIT)
        self._misfits = MEMORY * self._misfits + np.minimum(distances, MAX_MISFIT).mean(axis=1)
        return options[int(self._misfits.argmin())]


def _on_floor(points: np.ndarray, times: Floats, track: Floats) -> Floats:
    """Move complex points from the robot's frame at their times into the arena's."""
    stamps, x, y, yaw, vx, vy, turn_rate = track.T
    beyond = times - times.clip(stamps[0], stamps[-1])
    position = np.interp(times, stamps, x + 1j * y) + beyond * np.interp(times, stamps, vx + 1j * vy)
    heading = np.interp(times, stamps, np.unwrap(yaw)) + beyond * np.interp(times, stamps, turn_rate)
    placed = position + points * np.exp(1j * heading)
    return np.column_stack([placed.real, placed.imag])
