"""What a robot reports of its state, with the errors of real localisation and odometry."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from comp_ltl_ros.world.dynamics import State

DRIFT_TIME = 10.0  # seconds: the time constant of the drift, and the mean time between two corrections
JUMP_FADES_IN = 3.0  # seconds: the time constant with which the localiser works off what a jump added
SPEED_NOISE = 0.4  # m/s, and rad/s, for an odometry error of 1


@dataclass(frozen=True)
class Disturbance:
    """How the simulated robot differs from its model."""

    pose_noise: float = 0.0  # standard deviation of each sensed coordinate, in metres and radians
    delay: float = 0.0  # seconds before a command takes effect
    dynamics_error: float = 0.0  # each acceleration limit is off by this fraction, up or down at random
    pose_drift: float = 0.0  # standard deviation on each axis of an error that wanders slowly
    pose_jump: float = 0.0  # the most by which a correction moves the reported position at once
    odometry_error: float = 0.0  # the fraction by which reported speeds are too high; it also adds noise
    report_covariance: bool = False  # whether the robot says how large its noise and drift are

    @property
    def blurs_pose(self) -> bool:
        return bool(self.pose_noise or self.pose_drift or self.pose_jump or self.odometry_error)


UNDISTURBED = Disturbance()


class Sensors:
    """`reported_deviation` is the standard deviation on each axis that goes with each sensed position."""

    def __init__(self, disturbance: Disturbance, seed: int | Sequence[int] | np.random.Generator = 0) -> None:
        self._disturbance, self._random = disturbance, np.random.default_rng(seed)
        self._time: float | None = None
        self._drift = self._jumped = 0j
        deviation = math.hypot(disturbance.pose_noise, disturbance.pose_drift)
        self.reported_deviation = deviation if disturbance.report_covariance else 0.0

    def sense(self, time: float, true: State) -> State:
        """Return the state as it is reported at that time."""
        wrong, random = self._disturbance, self._random
        seconds = math.inf if self._time is None else max(time - self._time, 0.0)
        self._time, x, y, yaw, vx, vy, turn_rate = time, *true
        if wrong.pose_drift or wrong.pose_jump:
            error = self._slow_error(seconds)
            x, y = x + error.real, y + error.imag
        if wrong.pose_noise:
            dx, dy, turn = random.normal(0, wrong.pose_noise, 3).tolist()
            x, y, yaw = x + dx, y + dy, yaw + turn
        if wrong.odometry_error:
            noise = random.normal(0, wrong.odometry_error * SPEED_NOISE, 3)
            vx, vy, turn_rate = ((1 + wrong.odometry_error) * np.array([vx, vy, turn_rate]) + noise).tolist()
        return State(x, y, yaw, vx, vy, turn_rate)

    def _slow_error(self, seconds: float) -> complex:
        """Let the drift wander. Now and then a correction jumps towards the truth, or past it."""
        wrong, random, kept = self._disturbance, self._random, math.exp(-seconds / DRIFT_TIME)
        self._drift = kept * self._drift + complex(
            *random.normal(0, wrong.pose_drift * math.sqrt(1 - kept**2), 2)
        )
        self._jumped *= math.exp(-seconds / JUMP_FADES_IN)
        if wrong.pose_jump and math.isfinite(seconds) and random.random() > kept:
            towards_truth = cmath.phase(-self._drift - self._jumped) + random.uniform(-1, 1) * math.pi / 2
            self._jumped += cmath.rect(random.uniform(0, wrong.pose_jump), towards_truth)
        return self._drift + self._jumped
