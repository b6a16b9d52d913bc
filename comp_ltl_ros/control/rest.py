"""Tells when a braking robot is at rest, even if its reported speed never reaches zero."""

import math

from comp_ltl_ros.world.dynamics import STOPPED_SPEED, STOPPED_TIME, Command, State, brake
from comp_ltl_ros.world.robot import Robot

SMOOTHING_TIME = 0.2  # seconds over which the velocity is averaged
STOPPED_TURN_RATE = 0.04  # rad/s
CRAWL = 0.05  # m/s; an average below this may be only noise or bias
BRAKES_OFF_AFTER = 0.5  # seconds at a crawl. Braking against noise would keep a force drive moving.
RESTS_AFTER = 1.5  # seconds at a crawl, with no command to move


class Brakes:
    """Call `note` in every control step, and `command` in those in which the robot is to stop."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._velocity = robot, 0j
        self._time = self._braked = -math.inf
        self._still_since = self._crawling_since = math.inf

    @property
    def is_still(self) -> bool:
        """Whether the robot does not move just now."""
        return self._still_since <= self._time or self._crawled(BRAKES_OFF_AFTER)

    @property
    def at_rest(self) -> bool:
        return self._time - self._still_since >= STOPPED_TIME or self._crawled(RESTS_AFTER)

    def note(self, time: float, sensed: State) -> None:
        share = -math.expm1(-abs(time - self._time) / SMOOTHING_TIME)
        self._velocity += share * (complex(sensed.vx, sensed.vy) - self._velocity)
        crawls = self._braked == self._time and abs(self._velocity) < CRAWL
        self._crawling_since = min(self._crawling_since, time) if crawls else math.inf
        is_still = sensed.speed < STOPPED_SPEED and abs(sensed.turn_rate) < STOPPED_TURN_RATE
        self._still_since = min(self._still_since, time) if is_still else math.inf
        self._time = time

    def command(self, state: State) -> Command:
        self._braked = self._time
        return (0.0, 0.0) if self._crawled(BRAKES_OFF_AFTER) else brake(self._robot, state)

    def _crawled(self, seconds: float) -> bool:
        return self._time - self._crawling_since >= seconds
