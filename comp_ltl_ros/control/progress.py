"""Notices a robot that gets no nearer to its goal, or has lost its path."""

import math

from comp_ltl_ros.control.corridor import Corridor
from comp_ltl_ros.control.edges import WALL
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import Robot

MIN_PROGRESS = 0.02  # metres
PROGRESS_TIMEOUT = 3.0  # seconds without that, on top of the time to turn round and drive a metre
ON_PATH = 0.1  # metres from the path; farther off, no wall may stand between the robot and the path
MAX_DEVIATION = 1.5  # metres from the path


class ProgressChecker:
    """Watches one attempt at one leg, from the time that it began."""

    def __init__(self, limits: Robot, time: float) -> None:
        turning = 0.0 if limits.drive == "force" else math.pi / limits.max_turn_rate
        self._timeout = PROGRESS_TIMEOUT + turning + 1 / limits.max_speed
        self._least_left, self._progress_time = math.inf, time

    def update(self, time: float, distance_left: float) -> None:
        if distance_left < self._least_left - MIN_PROGRESS:
            self._least_left, self._progress_time = distance_left, time

    def stuck_for(self, time: float) -> float:
        """Return the time since the last progress, as a share of the timeout."""
        return (time - self._progress_time) / self._timeout

    def timed_out(self, time: float) -> bool:
        return time - self._progress_time > self._timeout


def has_lost_path(corridor: Corridor, nearest: int, state: State) -> bool:
    """Say whether the robot is far from the nearest sample of its path, or cut off from it by a wall."""
    x, y = corridor.samples[:, nearest] - state[:2]
    deviation = math.hypot(x, y)
    if not ON_PATH < deviation <= MAX_DEVIATION:
        return deviation > MAX_DEVIATION
    walls = corridor.edges(WALL, state.x, state.y, deviation)
    return bool(walls.seen_from(state.x, state.y).crossed_by(x, y).any())
