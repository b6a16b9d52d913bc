"""Decides when a leg is done, and when the robot has left its corridor."""

import math
from enum import Enum, auto

import numpy as np
import shapely

from comp_ltl_ros.control.corridor import Corridor
from comp_ltl_ros.control.edges import PORTAL
from comp_ltl_ros.control.guard import BUFFER, resting_point
from comp_ltl_ros.control.progress import MAX_DEVIATION
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import Robot

RESTING_SPEED = 0.25  # of top speed; below it the brakes take over from the controller at the last goal
NEAR_GOAL = 0.15  # metres from the end of an approach within which the brakes or the next leg may take over
GOAL_TOLERANCE = 0.025  # metres between that end and where braking would end, on top of the position's error
NEAR_PORTAL = 0.8  # metres from the goal
SLIP = 0.005  # metres of retreat from a portal, on top of the position's error
_SHARES = np.linspace(0, 1, 16)


class Arrival(Enum):
    UNDER_WAY = auto()
    DONE = auto()
    OFF_COURSE = auto()  # in a cell that the leg was not to enter, or slipping out of its target


class ArrivalChecker:
    """Watches one attempt at one leg. Call `check` once in every control step."""

    def __init__(self, limits: Robot) -> None:
        self._limits = limits
        self._position: complex | None = None
        self._depth, self._deepest = math.inf, -math.inf  # past the portal, so negative before it
        self._slipping = False

    def check(
        self, corridor: Corridor, state: State, cell: int, distance_left: float, uncertainty: float
    ) -> Arrival:
        here, before = complex(state.x, state.y), self._position
        self._position = here
        stage, near_portal = corridor.stage(cell, state.x, state.y), distance_left <= NEAR_PORTAL
        in_target = stage == corridor.last_stage
        if corridor.last_stage == 0:
            near_goal = in_target and distance_left < NEAR_GOAL
            arrived = near_goal and (not corridor.rests or self._stops_at_goal(corridor, state, uncertainty))
        elif corridor.rests and state.speed >= RESTING_SPEED * self._limits.max_speed:
            arrived = False
        else:
            start = here if corridor.rests or before is None else before
            arrived = (near_portal or in_target) and _gets_deep(corridor, start, here)
        if arrived:
            return Arrival.DONE
        if stage is None:
            passed_through = cell in (corridor.following or ()) and distance_left < MAX_DEVIATION
            return Arrival.DONE if passed_through else Arrival.OFF_COURSE
        if corridor.turns_back and near_portal and self._slips_out(corridor, state, in_target, uncertainty):
            return Arrival.OFF_COURSE
        return Arrival.UNDER_WAY

    def _stops_at_goal(self, corridor: Corridor, state: State, uncertainty: float) -> bool:
        if state.speed > self._limits.max_speed:  # being pushed
            return False
        miss = resting_point(self._limits, state) - complex(*corridor.samples[:, corridor.goal])
        return abs(miss) < GOAL_TOLERANCE + uncertainty

    def _slips_out(self, corridor: Corridor, state: State, in_target: bool, uncertainty: float) -> bool:
        """Say whether a visit is ending before it got deep enough to be sure of.

        Going in again could break the formula, and so could going on. Only the word can tell which is safe.
        """
        portal = corridor.edges(PORTAL, state.x, state.y, NEAR_PORTAL).seen_from(state.x, state.y)
        gap = float(np.hypot(*portal.nearest_points()).min(initial=math.inf))
        before, self._depth = self._depth, gap if in_target else -gap
        if self._depth > max(before, -2 * uncertainty):
            self._deepest = max(self._deepest, self._depth)
        retreat = 0.0 if self._slipping else SLIP + uncertainty  # only getting as deep again ends a slip
        self._slipping = self._depth < min(self._deepest - retreat, BUFFER)
        return self._slipping


def _gets_deep(corridor: Corridor, start: complex, end: complex) -> bool:
    """Say whether a move gets far enough into the target, if only between two control steps."""
    move = start + (end - start) * _SHARES
    move = move[shapely.contains_xy(corridor.areas[-1], move.real, move.imag)]
    if not len(move):
        return False
    portal = corridor.entered_border(end.real, end.imag, abs(end - start) + corridor.depth)
    gaps = np.hypot(*portal.seen_from(move.real[:, None], move.imag[:, None]).nearest_points())
    return bool(gaps.min(axis=1, initial=math.inf).max() >= corridor.depth)
