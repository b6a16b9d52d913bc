"""Where the robot went while the labeler was down."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.mission.labeler import BORDER_NOISE
from comp_ltl_ros.world.cells import Cells
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State
from comp_ltl_ros.world.robot import Robot

TRAIL_LENGTH = 2_000  # poses
LONGEST_STEP = 0.2  # seconds between two poses over which the robot is taken to drive straight
UNSEEN_DRIVING = 0.4  # seconds for which the robot may drive on when its nodes have died
SWERVE = 0.03  # of the length of a braking path, by which it may bulge to either side


class TimedState(NamedTuple):
    time: float
    state: State


class Trail:
    """The latest poses, but of a stay in one place only the first and the last."""

    def __init__(self) -> None:
        self.poses: deque[TimedState] = deque(maxlen=TRAIL_LENGTH)

    def add(self, pose: TimedState) -> None:
        poses = self.poses
        if poses and pose.time <= poses[-1].time:  # the clock has jumped back
            poses.clear()
        if len(poses) > 1 and stays(poses[-2].state, poses[-1].state) and stays(poses[-2].state, pose.state):
            poses.pop()
        poses.append(pose)


def stays(before: State, after: State) -> bool:
    resting = max(before.speed, after.speed) < STOPPED_SPEED
    return bool(resting and math.dist(before[:2], after[:2]) < BORDER_NOISE / 2)


def is_certain(cells: Cells, robot: Robot, before: TimedState, after: TimedState) -> bool:
    """Say whether the straight line between two poses has the letters that the robot wrote between them.

    Over a long gap that needs the robot to have done no more than brake, and every path on which it could
    have done so to cross the same cells.
    """
    (then, start), (now, end) = before, after
    if now <= then + LONGEST_STEP:
        return now >= then
    first, last = np.array(start[:2]), np.array(end[:2])
    distance, braking = math.dist(first, last), robot.max_acceleration
    if distance <= BORDER_NOISE and start.speed**2 / (2 * braking) <= BORDER_NOISE / 2:
        return True
    top_speed = min(start.speed + braking * UNSEEN_DRIVING / 2, robot.max_speed)
    if distance > top_speed * UNSEEN_DRIVING + top_speed**2 / (2 * braking):
        return False

    # The path leaves along the last velocity, so it lies between the straight line and a corner on that ray.
    ahead = max(start.speed**2 / (2 * braking), distance / 2)
    corner = first + ahead * np.array([start.vx, start.vy]) / max(start.speed, STOPPED_SPEED)
    middle, bulge = (first + last) / 2, SWERVE * np.array([last[1] - first[1], first[0] - last[0]])
    turns, straight = (corner, middle + bulge, middle - bulge), cells.crossed(first, last)
    swept = shapely.convex_hull(shapely.multipoints([first, last, *turns]))
    return set(np.flatnonzero(shapely.intersects(cells.areas, swept))) <= set(straight) and all(
        cells.crossed(first, turn) + cells.crossed(turn, last)[1:] == straight for turn in turns
    )
