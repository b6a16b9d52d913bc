"""The last centimetres to a region's stop, and the turn to its yaw."""

import cmath
import math

from comp_ltl_ros.control.guard import resting_point
from comp_ltl_ros.control.pursuit import Settings, drive_command, force_for
from comp_ltl_ros.control.traffic import Marks, Traffic
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.work import STOP_ANGLE, STOP_DISTANCE, Stop

DOCKING_DISTANCE = 0.2  # metres from the stop at which the robot leaves its path, and heads straight for it
AIM, KEEP = 0.35, 0.8  # shares of the tolerances: to get within the first, and to stay within the second
SHIFT = 0.4  # and the share by which it may aim beside the stop
GAIN = 3.5  # per second, on the distance and on the angle that are left
BRAKING = 0.6  # the share of the robot's accelerations that it counts on
TURN_ON_SPOT = 0.6  # radians of heading error
BACK_UP = 0.1  # metres; a stop that is nearer than this behind the robot is reached in reverse


class Docking:
    """Drives to a stop and then turns on the spot. Call `is_done` once in every control step."""

    def __init__(self, limits: Robot, stop: Stop) -> None:
        self._limits, self._stop = limits, complex(stop.x, stop.y)
        self._point = self._stop  # which it aims at
        self._yaw = None if limits.drive == "force" else stop.yaw
        self._is_there = self._is_facing = False

    def keep_to(self, traffic: Traffic, marks: Marks) -> None:
        """Aim beside a stop that lies too far back in a one-way region, as far as the tolerance allows."""
        shift = traffic.not_behind(self._stop, marks) - self._stop
        self._point = self._stop + cmath.rect(min(abs(shift), SHIFT * STOP_DISTANCE), cmath.phase(shift))

    def is_done(self, state: State) -> bool:
        """Say whether braking now leaves the robot at the stop."""
        here = complex(state.x, state.y)
        miss = abs(here - self._point)
        if miss < DOCKING_DISTANCE and state.speed <= self._limits.max_speed:
            miss = max(miss, abs(resting_point(self._limits, state) - self._point))
        keep = KEEP * STOP_DISTANCE - abs(self._point - self._stop)
        self._is_there = miss < max(keep * self._is_there, AIM * STOP_DISTANCE)
        overrun = state.turn_rate * abs(state.turn_rate) / (2 * self._limits.max_turn_acceleration)
        error = 0.0 if self._yaw is None else abs(self._turn_left(state) - overrun)
        self._is_facing = self._is_there and error < STOP_ANGLE * (KEEP if self._is_facing else AIM)
        return self._is_facing

    def command(self, state: State) -> Command:
        limits, offset = self._limits, self._point - complex(state.x, state.y)
        if self._is_there:
            return drive_command(limits, state, 0.0, self._turn_rate(self._turn_left(state)), Settings())
        speed = _closing_speed(abs(offset), limits.max_acceleration, limits.max_speed)
        if limits.drive == "force":
            return force_for(limits, state, cmath.rect(speed, cmath.phase(offset)), Settings())
        error = cmath.phase(offset * cmath.rect(1, -state.yaw))
        if abs(offset) < BACK_UP and abs(error) > math.pi / 2:
            speed, error = -speed, math.remainder(error + math.pi, math.tau)
        speed *= max(1 - (error / TURN_ON_SPOT) ** 2, 0.0)
        to_hold_bearing = abs(speed) * math.sin(error) / max(abs(offset), STOP_DISTANCE)
        return drive_command(limits, state, speed, self._turn_rate(error) + to_hold_bearing, Settings())

    def _turn_left(self, state: State) -> float:
        return 0.0 if self._yaw is None else math.remainder(self._yaw - state.yaw, math.tau)

    def _turn_rate(self, angle: float) -> float:
        limits = self._limits
        return math.copysign(
            _closing_speed(abs(angle), limits.max_turn_acceleration, limits.max_turn_rate), angle
        )


def _closing_speed(left: float, acceleration: float, top: float) -> float:
    return min(GAIN * left, math.sqrt(2 * BRAKING * acceleration * left), top)
