"""Steadies a noisy pose, and makes up for the time that commands take to act."""

import math
from collections import deque

from comp_ltl_ros.world.dynamics import STOPPED_SPEED, Command, State, step
from comp_ltl_ros.world.robot import Robot

DRIFT = 0.001  # metres of error that one step of dead reckoning adds; a tenth of it at rest
NOISE_MEMORY = 50  # poses over which the noise is averaged
JUMP = 0.15  # metres; a pose this far from the expected one is a correction, not noise
OUTLIER = 6  # standard deviations of the noise, which a correction must exceed too
LONGEST_GAP = 0.5  # seconds over which dead reckoning is trusted

MAX_LAG = 6  # control steps
EVIDENCE_KEPT = 0.98  # of the errors of each supposed lag, from one step to the next


class PoseFilter:
    """A Kalman filter on the position that learns how noisy it is. An exact pose passes unchanged."""

    def __init__(self) -> None:
        self._estimate: State | None = None
        self._sensed = State(0.0, 0.0)
        self._time = -math.inf
        self._noise = 0.0  # variances, for each axis
        self._variance = math.inf
        self._samples = 0

    @property
    def error(self) -> float:
        """The standard deviation of the estimate, in metres."""
        return math.sqrt(min(self._variance, self._noise))

    @property
    def exact(self) -> bool:
        """Whether the poses so far have shown no noise."""
        return self._noise < DRIFT**2

    def update(self, time: float, sensed: State) -> State:
        """Return the best estimate of the state, given its latest measurement."""
        last, before, dt = self._estimate, self._sensed, time - self._time
        self._estimate, self._sensed, self._time = sensed, sensed, time
        if last is None or not 0 <= dt <= LONGEST_GAP:
            self._variance = math.inf
            return sensed
        moved = complex(last.vx + sensed.vx, last.vy + sensed.vy) * dt / 2
        expected = complex(last.x, last.y) + moved
        surprise = complex(sensed.x, sensed.y) - expected
        if abs(surprise) > max(JUMP, OUTLIER * math.sqrt(self._noise)):
            self._variance = math.inf
            return sensed
        jitter = complex(sensed.x - before.x, sensed.y - before.y) - moved  # holds the noise of two poses
        self._samples = min(self._samples + 1, NOISE_MEMORY)
        self._noise += (abs(jitter) ** 2 / 4 - self._noise) / self._samples
        if self.exact:
            self._variance = self._noise
            return sensed
        drift = DRIFT if sensed.speed > STOPPED_SPEED else DRIFT / 10
        prior = (self._noise if math.isinf(self._variance) else self._variance) + drift**2
        gain = prior / (prior + self._noise)
        self._variance = (1 - gain) * prior
        position = expected + gain * surprise
        self._estimate = sensed._replace(x=position.real, y=position.imag)
        return self._estimate

    def corrected(self, state: State) -> State:
        """Take the noise out of the latest measurement, or out of a state that was reckoned from it."""
        estimate, sensed = self._estimate or self._sensed, self._sensed
        return state._replace(x=state.x + (estimate.x - sensed.x), y=state.y + (estimate.y - sensed.y))


class Predictor:
    """Finds by how many control steps the robot lags its commands, from how its velocity answers them."""

    def __init__(self, robot: Robot, period: float) -> None:
        self._robot = robot
        self._period = period
        self._sent: deque[Command] = deque([(0.0, 0.0)] * (MAX_LAG + 1), maxlen=MAX_LAG + 1)  # newest first
        self._errors = [0.0] * (MAX_LAG + 1)
        self._last: State | None = None
        self.lag = 0

    def predict(self, state: State) -> State:
        """Return the state in which the next command will find the robot. Call it once a control step."""
        if self._last is not None:
            for lag, command in enumerate(self._sent):
                expected = step(self._robot, self._last, command, self._period)
                self._errors[lag] = EVIDENCE_KEPT * self._errors[lag] + self._mismatch(expected, state)
            self.lag = self._errors.index(min(self._errors))
        self._last = state
        for lag in reversed(range(self.lag)):
            state = step(self._robot, state, self._sent[lag], self._period)
        return state

    def record(self, command: Command) -> None:
        """Note the command just sent."""
        self._sent.appendleft(command)

    def _mismatch(self, expected: State, state: State) -> float:
        linear = math.hypot(expected.vx - state.vx, expected.vy - state.vy) / self._robot.max_acceleration
        turning = self._robot.drive != "force"
        angular = turning * (expected.turn_rate - state.turn_rate) / self._robot.max_turn_acceleration
        return float(linear**2 + angular**2)
