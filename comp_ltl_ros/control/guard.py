"""The guard: lets a command through only if the robot could still brake to rest safely after it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.control.controller import CREEPING, is_creeping
from comp_ltl_ros.control.corridor import Corridor
from comp_ltl_ros.control.edges import PORTAL, WALL, edge_gaps
from comp_ltl_ros.control.terrain import SOLID, TOLERANCE, most_of
from comp_ltl_ros.control.traffic import NO_MARKS, SAMPLE_SPACING, Marks
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, Command, State, brake, clip, step
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Area, Floats

WEAKEST_BRAKES = 0.8  # the share of the robot's accelerations that the guard counts on
BUFFER = 0.015  # metres kept from everything, for what the model does not know
BODY_BUFFER = 0.005  # metres between the body and a border
LATENESS = 0.03  # seconds by which the next command may be late
BRAKING_STEP = 0.08  # seconds
GRAZE = 0.008  # metres; a path that comes this near to the portal must go through it
RUNAWAY = 2.0  # top speeds; a robot reported as faster is being pushed, or its odometry is wrong
NO_RETURNS = np.zeros((0, 2))
_ROUNDING = 1e-9


class Hazards(NamedTuple):
    """What the guard must allow for beyond the map."""

    returns: Floats = NO_RETURNS  # the laser's (k, 2) points
    uncertainty: float = 0.0  # the standard deviation of the robot's position
    speed_error: float = 0.0  # m/s by which its speed may stray from the one commanded
    marks: Marks = NO_MARKS
    keeps_body_out: bool = False  # whether borders that the path leaves room from are kept by the whole body

    def within(self, reach: float, state: State) -> "Hazards":
        """Return the same without what is out of the robot's reach."""
        if not len(self.returns):
            return self
        return self._replace(returns=self.returns[np.hypot(*(self.returns - state[:2]).T) < reach])


class Guard:
    """Checks braking paths against solids, laser returns, the site's traffic rules and a corridor's cells.

    It knows nothing of the controller but the `limits` that it drives within, which default to the robot's.
    """

    def __init__(self, robot: Robot, period: float, limits: Robot | None = None) -> None:
        self._robot, self._limits, self._hold = robot, limits or robot, period + LATENESS
        self._weakest = replace(
            robot,
            max_acceleration=WEAKEST_BRAKES * robot.max_acceleration,
            max_turn_acceleration=WEAKEST_BRAKES * robot.max_turn_acceleration,
        )

    def filter(
        self, state: State, commands: Iterator[Command], corridor: Corridor, hazards: Hazards
    ) -> tuple[Command, bool]:
        """Return a safe command, and whether the controller's best one was refused.

        The best is tried with more and more braking in it, then the others, and at last the robot brakes.
        """
        if (best := next(commands, None)) is None:
            return brake(self._robot, state), False
        if self.allows(state, best, corridor, hazards):
            return best, False
        fallbacks = chain(self._slowed(state, best), commands)
        safe = (command for command in fallbacks if self.allows(state, command, corridor, hazards))
        return next(safe, brake(self._robot, state)), True

    def allows(self, state: State, command: Command, corridor: Corridor, hazards: Hazards) -> bool:
        """Say whether the robot could obey a command for one period, and then brake to rest safely."""
        terrain, returns = corridor.terrain, hazards.returns
        if not (math.isfinite(sum(command)) and state.speed < RUNAWAY * self._robot.max_speed):
            return False
        buffer = BUFFER + 2.5 * hazards.uncertainty + terrain.extra_margin
        buffer = min(buffer, 0.85 * most_of(terrain.margin))
        from_borders = min(buffer, 0.85 * (terrain.depth - terrain.pose_error)) + terrain.pose_error
        obeyed = step(self._robot, state, command, self._hold)
        states = [state, *braking_states(self._robot, obeyed, self._weakest)]
        if terrain.traffic and not terrain.traffic.allows(states, hazards.marks):
            return False
        corners = [complex(passed.x, passed.y) for passed in states]
        along = np.array([0.0, *accumulate(abs(end - start) for start, end in pairwise(corners))])
        body = terrain.radius + BODY_BUFFER if hazards.keeps_body_out else 0.0
        reach = along[-1] + max(buffer, from_borders, body)
        near = terrain.near(state.x, state.y, reach)
        free = shapely.contains_xy(terrain.free, state.x, state.y)
        if free and not len(near) and not len(returns):
            return True
        samples = int(along[-1] / SAMPLE_SPACING) + 1
        path = np.interp(np.arange(samples + 1) * (along[-1] / samples), along, corners)
        if len(returns):
            to_returns = np.abs(path[:, None] - returns @ [1, 1j]).min(axis=1) - terrain.radius
            if not _keeps(to_returns, min(buffer, BUFFER + terrain.extra_margin)):
                return False
        gaps, roles = np.abs(edge_gaps(terrain.edges.take(near, axis=1), path)), corridor.roles[near]
        if body and not _keeps(gaps.min(axis=1, initial=math.inf, where=corridor.spacious[near]), body):
            return False
        if free and gaps.min(initial=math.inf) >= max(buffer, from_borders, SAMPLE_SPACING):
            return True
        solid = terrain.between[near] == SOLID
        to_walls = gaps.min(axis=1, initial=math.inf if free else reach, where=solid)
        to_walls[~shapely.intersects_xy(terrain.free, path.real, path.imag)] *= -1
        to_borders = gaps.min(axis=1, initial=math.inf, where=(roles == WALL) & ~solid)
        to_portal = gaps.min(axis=1, initial=math.inf, where=roles == PORTAL)
        # The first strip's near border is no portal, but the path must not graze it either.
        if corridor.last_stage > 1:
            to_strip = gaps.min(axis=1, initial=math.inf, where=roles != WALL)
            if _grazes(to_strip[: _count_inside(corridor.areas[0], path)]):
                return False
        if terrain.pose_error:
            keeps_clear = _keeps(to_walls, buffer) and _keeps(to_borders, from_borders)
        else:
            keeps_clear = _keeps(np.minimum(to_walls, to_borders), buffer)
        return keeps_clear and _enters_in_order(corridor, path, to_portal, from_borders)

    def _slowed(self, state: State, command: Command) -> Iterator[Command]:
        """Yield a command with more and more braking in it."""
        limits, creeping = self._limits, is_creeping(self._limits, state)
        if limits.drive != "differential":
            x, y = brake(self._robot, state)
            for share in () if creeping else (0.3, 0.65):
                yield command[0] + share * (x - command[0]), command[1] + share * (y - command[1])
        elif not creeping:
            yield clip(command[0], state.speed), command[1]
            yield 0.0, command[1]
        elif abs(command[1]) > CREEPING * limits.max_turn_rate:  # turning on the spot gets it somewhere
            yield 0.0, command[1]


def braking_states(robot: Robot, state: State, actual: Robot) -> list[State]:
    """Return the states passed while braking to rest, by a robot that may have other limits than modelled."""
    states = [state]
    while state.speed > STOPPED_SPEED:
        states.append(state := step(actual, state, brake(robot, state), BRAKING_STEP))
    return states


def resting_point(robot: Robot, state: State) -> complex:
    """Return where a robot comes to rest if it brakes now."""
    last = braking_states(robot, state, robot)[-1]
    return complex(last.x, last.y)


def _enters_in_order(corridor: Corridor, path: np.ndarray, to_portal: Floats, buffer: float) -> bool:
    """Say whether a braking path goes from the source well into the target, and from there only onward."""
    inside = shapely.contains_xy(corridor.areas[-1], path.real, path.imag)
    entry = int(inside.argmax()) if inside.any() else len(path)
    start = 1 if corridor.last_stage < 2 else 0  # the robot itself matters only if it may be on a strip
    if not _stays_in(corridor.areas[:-1], path[start:entry]) or _grazes(to_portal[:entry]):
        return False

    # Within the buffer it may only get deeper. On a visit it may turn round once it is deep enough.
    leaving = len(path) if inside[entry:].all() else entry + int(inside[entry:].argmin())
    depth = to_portal[entry:leaving].clip(TOLERANCE)  # the portal is drawn no finer
    deep = depth >= corridor.depth
    arriving = depth[: deep.argmax() + 1] if corridor.turns_back and deep.any() else depth
    if (arriving < np.minimum(np.maximum.accumulate(arriving), buffer) - _ROUNDING).any():
        return False
    if leaving == len(path):
        return True
    onward = [
        corridor.terrain.cells.areas[cell] for cell in (corridor.cells[-1], *(corridor.following or ()))
    ]
    return depth.max() >= (corridor.depth if corridor.must_get_deep else buffer) and _stays_in(
        onward, path[leaving:]
    )


def _stays_in(areas: Iterable[Area], path: np.ndarray) -> bool:
    """Say whether a path is in none but these areas, and never returns to an earlier one."""
    for area in areas:
        path = path[_count_inside(area, path) :]
    return not len(path)


def _count_inside(area: Area, path: np.ndarray) -> int:
    """Return how many of a path's points lie in an area before the first that does not."""
    inside = shapely.intersects_xy(area, path.real, path.imag)
    return len(path) if inside.all() else int(inside.argmin())


def _grazes(gaps: Floats) -> bool:
    """Say whether a path brushes past a border, so that it may clip a corner between two samples."""
    if not len(gaps):
        return False
    nearest = np.minimum.accumulate(gaps)
    return bool(((nearest < min(GRAZE, gaps[0])) & (gaps > nearest + TOLERANCE / 2)).any())


def _keeps(clearances: Floats, buffer: float) -> bool:
    """Say whether a path keeps the buffer. A robot that is already within it may move, but no nearer."""
    return bool(clearances.min() >= min(buffer, clearances[0]) - _ROUNDING)
