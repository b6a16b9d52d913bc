"""Makes up for the time that commands take to act."""

import math
from collections import deque

from comp_ltl_ros.world.dynamics import Command, State, step
from comp_ltl_ros.world.robot import Robot

MAX_LAG = 6  # control steps
EVIDENCE_KEPT = 0.98  # of the errors of each supposed lag, from one step to the next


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

    @property
    def speed_error(self) -> float:
        """The m/s by which the speed has lately strayed from the model's. Wheels keep to their command."""
        if self._robot.drive == "differential":
            return 0.0
        return self._robot.max_acceleration * math.sqrt((1 - EVIDENCE_KEPT) * self._errors[self.lag])

    def record(self, command: Command) -> None:
        """Note the command just sent."""
        self._sent.appendleft(command)

    def _mismatch(self, expected: State, state: State) -> float:
        linear = math.hypot(expected.vx - state.vx, expected.vy - state.vy) / self._robot.max_acceleration
        turning = self._robot.drive != "force"
        angular = turning * (expected.turn_rate - state.turn_rate) / self._robot.max_turn_acceleration
        return float(linear**2 + angular**2)
