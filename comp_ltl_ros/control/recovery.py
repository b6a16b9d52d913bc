"""What is tried on a robot that does not get on, before its leg is given up."""

import math

import numpy as np

from comp_ltl_ros.control.controller import is_creeping
from comp_ltl_ros.control.guard import BUFFER
from comp_ltl_ros.control.progress import ProgressChecker
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats

RECOVERY_AFTER = 0.35  # of the progress timeout
NUDGES = 5  # random actions in the length of one timeout
NUDGE_SHARE = 0.35  # of the time from one of them to the next; the controller has the rest
EXTRA_CLEARANCE_TIME = 1.0  # seconds, at a top speed of 1 m/s


class Recovery:
    """Advises the controller during one attempt at one leg. The guard still checks whatever comes of it."""

    def __init__(self, limits: Robot, progress: ProgressChecker, random: np.random.Generator) -> None:
        self._limits, self._progress = limits, progress
        self._nudges = random.uniform((-1, -1), (0.2, 1), (NUDGES, 2))  # mostly slow or backwards
        self._extra_clearance_until = -math.inf

    def is_stuck(self, time: float) -> bool:
        return self._progress.stuck_for(time) > RECOVERY_AFTER

    def note_refusal(self, time: float, state: State) -> None:
        """Take in that the guard refused the controller's best command."""
        if is_creeping(self._limits, state):
            self._extra_clearance_until = time + EXTRA_CLEARANCE_TIME / self._limits.max_speed

    def extra_clearance(self, time: float, uncertainty: float) -> float:
        """Return how much nearer than they are the controller should take the walls to be."""
        if time < self._extra_clearance_until:  # it keeps running into the guard's buffer
            return BUFFER + uncertainty
        # A stuck controller may be avoiding a passable gap, so show it the walls farther away.
        return -BUFFER if self.is_stuck(time) else 0.0

    def nudge(self, time: float) -> Floats | None:
        """Return a random action now and then while the robot is stuck, to break a cycle of commands."""
        overdue = self._progress.stuck_for(time) - RECOVERY_AFTER
        count, share = divmod(NUDGES * overdue, 1)
        return self._nudges[int(count) % NUDGES] if overdue > 0 and share < NUDGE_SHARE else None
