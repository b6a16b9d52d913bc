"""How long a plan's legs take to drive: a profile of speeds along the route, and the time lost at each rest.

The constants were fitted to drives of the shipped skills.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit

from comp_ltl_ros.planning.plan import Leg
from comp_ltl_ros.world.dynamics import STOPPED_TIME
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.segments import SegmentGrid, ends, gap, sides_within
from comp_ltl_ros.world.shapes import Floats

SPACING = 0.05  # metres between the samples of a route
CHORD = 5  # samples before and after a point, over which its bend is measured
SLOWEST = 0.5  # of top speed, where a route has no room from walls


class Pace(NamedTuple):
    cruise: float  # the share of the speed allowed that the robot holds
    acceleration: float  # and that of its acceleration
    cornering: float  # how much longer a metre takes in a bend of one radian
    docking: float  # seconds that a stop adds to a rest
    turning: float  # the time of a turn on the spot, over that at the top turn rate


PACES = {
    "force": Pace(0.91, 0.62, 0.27, 0.15, 0.0),
    "differential": Pace(1.0, 1.0, 0.91, 0.31, 1.62),
}


def driving_seconds(roadmap: Roadmap, legs: Sequence[Leg], *, ends_at_rest: bool = True) -> list[float]:
    """Return the seconds of each leg, from rest before the first, without dwells and actions."""
    with_dwell = [region.area for region in roadmap.arena.regions if region.dwell]
    pace = PACES["force" if roadmap.robot.drive == "force" else "differential"]
    seconds, first, heading = list[float](), 0, None
    for index, leg in enumerate(legs, 1):
        inside = (shapely.contains_xy(area, leg.route[[0, -1]]) for area in with_dwell)
        rests = leg.rests or any(now and not before for before, now in inside)
        if rests or index == len(legs):
            own, heading = _drive(roadmap, pace, legs[first:index], heading, rests=rests or ends_at_rest)
            seconds, first = seconds + own, index
    return seconds


def _drive(
    roadmap: Roadmap, pace: Pace, legs: Sequence[Leg], heading: float | None, *, rests: bool
) -> tuple[list[float], float | None]:
    """Return the seconds of legs that are driven in one go, and the heading after them if that is known."""
    robot, stop = roadmap.robot, legs[-1].stop
    corners = np.vstack([leg.route for leg in legs]) @ [1, 1j]
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(corners)))])
    seconds = np.zeros(len(legs))
    if along[-1] > SPACING / 2:
        metres = np.linspace(0, along[-1], int(along[-1] / SPACING) + 3)
        path = np.interp(metres, along, corners)
        speeds = _speeds(roadmap, pace, path, metres, rests=rests)
        times = np.concatenate([[0], np.cumsum(2 * metres[1] / (speeds[1:] + speeds[:-1]))])
        leg_ends = along[np.cumsum([len(leg.route) for leg in legs]) - 1]
        seconds += np.diff(np.interp(leg_ends, metres, times), prepend=0)
        seconds[0] += _turn(robot, pace, heading, cmath.phase(path[min(CHORD, len(path) - 1)] - path[0]))
        heading = cmath.phase(path[-1] - path[max(-1 - CHORD, -len(path))])
    elif stop is None:
        return seconds.tolist(), heading
    if rests:
        seconds[-1] += STOPPED_TIME + pace.docking * (stop is not None)
    if stop is not None and stop.yaw is not None:
        seconds[-1], heading = seconds[-1] + _turn(robot, pace, heading, stop.yaw), stop.yaw
    return seconds.tolist(), heading


def _speeds(roadmap: Roadmap, pace: Pace, path: np.ndarray, metres: Floats, *, rests: bool) -> Floats:
    """Return the speed at each sample: within the limits, slower in bends and narrows, and reachable."""
    robot, points = roadmap.robot, path[:, None].view(float)
    samples = np.arange(len(path))
    before, after = (
        path - path[(samples - CHORD).clip(0)],
        path[(samples + CHORD).clip(max=samples[-1])] - path,
    )
    shares = 1 / (1 + pace.cornering * np.angle(after * before.conj() + 1e-12) ** 2)
    if room := roadmap.room.walls:
        spare = _wall_gaps(roadmap.fences.walls, points, room) / room
        shares = np.minimum(shares, SLOWEST + (1 - SLOWEST) * spare)
    speeds = robot.max_speed * shares
    if roadmap.zones:
        steps, least = np.abs(np.diff(path)) + 1e-9, roadmap.zones.along(points).seconds
        allowed = steps / (least + 1e-9 / robot.max_speed)
        speeds = np.minimum(speeds, np.minimum(np.r_[allowed, np.inf], np.r_[np.inf, allowed]))
    squared, gained = (pace.cruise * speeds) ** 2, 2 * pace.acceleration * robot.max_acceleration * metres
    squared[0], squared[-1] = 0, 0 if rests else squared[-1]
    squared = np.minimum.accumulate(squared - gained) + gained
    return np.sqrt((np.minimum.accumulate((squared + gained)[::-1])[::-1] - gained).clip(0))


def _turn(robot: Robot, pace: Pace, heading: float | None, wanted: float) -> float:
    """Return the seconds of a turn on the spot. From an unknown heading it is a quarter turn on average."""
    angle = math.pi / 2 if heading is None else abs(math.remainder(wanted - heading, math.tau))
    return pace.turning * angle / robot.max_turn_rate


@njit(cache=True, nogil=True, error_model="numpy")
def _wall_gaps(walls: SegmentGrid, points: Floats, most: float) -> Floats:
    gaps = np.full(len(points), most)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1]
        for side in sides_within(walls, point, most):
            a, b = ends(walls.segments, side)
            gaps[index] = min(gaps[index], gap(point, a, b))
    return gaps
