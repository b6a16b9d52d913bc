"""Estimates where the robot is from its reported pose, its odometry and its laser."""

import cmath
import math
from functools import cached_property

import numpy as np

from comp_ltl_ros.control.scan_matching import ScanMatcher
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.shapes import Area, Floats

EXACT = 0.001  # metres; a pose with less noise than this, and no declared error, is exact
NOISE_MEMORY = 50  # poses over which the noise is averaged
LEAST_NOISE = 0.003  # metres
NOISE_LEFT = 0.25  # the share of the noise that gets through to the estimate
LONGEST_GAP = 0.5  # seconds over which dead reckoning is trusted
SLIP = 0.006  # metres of error that dead reckoning adds in a second, growing with the root of the time
SLIP_PER_METRE = 0.015  # and the same for a metre driven
SCALE_ERROR = 0.05  # standard deviation of the odometry's scale, until it has been learned
LEAST_BIAS = 0.015  # metres: an inexact pose is never taken to be free of slow errors
BIAS_TIME = 8.0  # seconds in which a slow error is taken to change
OUTLIER = 4.5  # standard deviations; a pose that is further from the expected one has jumped
RELOCATION = 0.3  # metres; a longer jump is a move of the robot, unless the pose's error explains it
YAW_GAIN = 0.3
MATCH_PERIOD = 0.09  # seconds between two scans that are matched


class PoseFilter:
    """A Kalman filter over the position, the reported position's slow error, and the odometry's scale.

    It learns how noisy the pose is, and an exact pose passes unchanged. `pose_error` is the most that the
    reported position is said to be off. With a `floor`, the laser can correct the estimate.
    """

    def __init__(self, pose_error: float = 0.0, floor: Area | None = None) -> None:
        self.pose_error = self._declared_error = pose_error
        self._floor = floor
        self.estimate = self._sensed = State(0.0, 0.0)
        self._time = self._matched = -math.inf
        self._noise = self._offset = (
            0.0  # mean squares on each axis: of the jitter, and of pose less estimate
        )
        self._samples = 0
        self._mean = np.array(
            [0, 0, 0, 0, 1.0]
        )  # x, y, their slow errors, and true speed over reported speed
        self._covariance: Floats | None = None  # None while the estimate is just the reported pose

    @property
    def exact(self) -> bool:
        return self._noise < EXACT**2 and not self.pose_error

    @property
    def error(self) -> float:
        """The standard deviation of the estimate along its worse axis, in metres."""
        if self._covariance is None:
            return math.sqrt(self._noise)
        (xx, xy), (_, yy) = self._covariance[:2, :2].tolist()
        return math.sqrt((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy))

    @property
    def wavering(self) -> float:
        """The part of `error` that changes from pose to pose, and so could pass for a move."""
        return self.error if self.exact else min(self.error, NOISE_LEFT * math.sqrt(self._noise))

    def update(self, time: float, sensed: State, reported_error: float = 0.0) -> State:
        """Return the best estimate of the state, given its latest measurement and how far off that may be."""
        self.pose_error = max(self._declared_error, reported_error)
        last, before, dt = self.estimate, self._sensed, time - self._time
        self.estimate, self._sensed, self._time = sensed, sensed, time
        moved = complex(before.vx + sensed.vx, before.vy + sensed.vy) * min(dt, LONGEST_GAP) / 2
        jitter = abs(complex(sensed.x - before.x, sensed.y - before.y) - moved)  # the noise of two poses
        stood = dt < math.inf and max(before.speed, sensed.speed) * dt < RELOCATION / 10
        if not (0 <= dt <= LONGEST_GAP or (dt > 0 and stood)) or jitter > self._longest_jump:
            self._covariance = None
        elif dt <= LONGEST_GAP:
            self._samples = min(self._samples + 1, NOISE_MEMORY)
            jitter = min(jitter, max(2 * OUTLIER * math.sqrt(self._noise), 4 * LEAST_BIAS))  # not a jump's
            self._noise += (jitter**2 / 4 - self._noise) / self._samples
        if self.exact:
            self._covariance = None
            return sensed
        if self._covariance is None:
            self._begin(sensed)
            return sensed
        self._covariance = self._weigh(sensed, self._reckon(moved, dt, self._covariance))
        x, y, _, _, scale = self._mean.tolist()
        if (offset := math.hypot(sensed.x - x, sensed.y - y)) > self._longest_jump:
            self._begin(sensed)
            return sensed
        self._offset += (offset**2 / 2 - self._offset) * min(dt / BIAS_TIME, 1)
        turned = last.yaw + scale * (before.turn_rate + sensed.turn_rate) * min(dt, LONGEST_GAP) / 2
        yaw = sensed.yaw + (1 - YAW_GAIN) * math.remainder(turned - sensed.yaw, math.tau) * (
            dt <= LONGEST_GAP
        )
        self.estimate = State(x, y, yaw, scale * sensed.vx, scale * sensed.vy, sensed.turn_rate)
        return self.estimate

    def match(self, returns: Floats) -> Floats:
        """Correct the estimate by the (k, 2) points of a new scan, placed by it. Return them corrected."""
        if self._covariance is None or self._floor is None or 0 <= self._time - self._matched < MATCH_PERIOD:
            return returns
        self._matched, position, known = self._time, complex(*self._mean[:2]), self._covariance[:2, :2]
        if (match := self._matcher.match(position, known, returns)) is None:
            return returns
        gain = self._covariance[:, :2] @ np.linalg.inv(known)
        self._mean += gain @ [match.shift.real, match.shift.imag]
        self._covariance = self._covariance - gain @ (known - match.covariance) @ gain.T
        x, y = self._mean[:2].tolist()
        self.estimate = self.estimate._replace(x=x, y=y, yaw=self.estimate.yaw + match.turn)
        aligned = complex(x, y) + (returns @ [1, 1j] - position) * cmath.rect(1, match.turn)
        return np.column_stack([aligned.real, aligned.imag])

    def use(self, floor: Area) -> None:
        """Match scans to other walls from now on."""
        if floor is not self._floor:
            self._floor = floor
            vars(self).pop("_matcher", None)

    def warm_up(self) -> None:
        """Index the walls now if the pose is known to be inexact, so that no scan waits for that."""
        if self._floor is not None and not self.exact:
            _ = self._matcher

    def corrected(self, state: State) -> State:
        """Take the error out of the latest measurement, or out of a state that was reckoned from it."""
        if self.estimate is self._sensed:
            return state
        return State(
            *(own + best - raw for own, best, raw in zip(state, self.estimate, self._sensed, strict=True))
        )

    @cached_property
    def _matcher(self) -> ScanMatcher:
        return ScanMatcher(self._floor)

    @property
    def _longest_jump(self) -> float:
        return max(RELOCATION, 2 * self.pose_error) + OUTLIER * math.sqrt(self._noise)

    @property
    def _bias(self) -> float:
        """The variance of the slow error: as declared, or as the estimate's distance from the pose shows."""
        return max((self.pose_error / 3) ** 2, self._offset - self._noise, self._noise, LEAST_BIAS**2)

    def _begin(self, sensed: State) -> None:
        self._mean[:4], bias = (sensed.x, sensed.y, 0, 0), self._bias
        self._covariance = np.zeros((5, 5))
        self._covariance[:4, :4] = np.kron([[2 * bias, -bias], [-bias, bias]], np.eye(2))
        self._covariance[4, 4] = SCALE_ERROR**2

    def _reckon(self, moved: complex, dt: float, covariance: Floats) -> Floats:
        """Move the mean on by the odometry, and return its new covariance."""
        kept, change = math.exp(-dt / BIAS_TIME), np.eye(5)
        change[0, 4], change[1, 4], change[2, 2], change[3, 3] = moved.real, moved.imag, kept, kept
        slip, wander = SLIP**2 * dt + SLIP_PER_METRE**2 * abs(moved), self._bias * (1 - kept**2)
        self._mean = change @ self._mean
        return change @ covariance @ change.T + np.diag([slip, slip, wander, wander, 1e-6 * dt])

    def _weigh(self, sensed: State, covariance: Floats) -> Floats:
        """Take in the reported position, which is the true one plus the slow error and noise."""
        noise = max(self._noise, LEAST_NOISE**2)
        surprise = sensed[:2] - self._mean[:2] - self._mean[2:4]
        spread = (covariance[:2, :2] + 2 * covariance[:2, 2:4] + covariance[2:4, 2:4]).trace() / 2 + noise
        if (size := surprise @ surprise) > OUTLIER**2 * spread:  # mostly the error has jumped, not the robot
            covariance[range(4), range(4)] += size * np.array([0.02, 0.02, 1, 1])
        shared = covariance[:, :2] + covariance[:, 2:4]
        gain = shared @ np.linalg.inv(shared[:2] + shared[2:4] + noise * np.eye(2))
        self._mean += gain @ surprise
        covariance -= gain @ shared.T
        return (covariance + covariance.T) / 2
