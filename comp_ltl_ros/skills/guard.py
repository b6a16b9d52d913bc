"""The guard: lets a command through only if the robot could still brake to rest safely after it."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import shapely

from comp_ltl_ros.skills.course import Course
from comp_ltl_ros.skills.observation import DOOR, WALL, WEAKEST_BRAKES
from comp_ltl_ros.skills.observe_cpu import edge_gaps
from comp_ltl_ros.skills.terrain import TOLERANCE, Terrain
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, Command, State, brake, step
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats

BUFFER = 0.015  # metres kept from everything, for what the model does not know
LATENESS = 0.03  # seconds by which the next command may be late
BRAKING_STEP = 0.08  # seconds
GRAZE = 0.008  # metres from the door
RUNAWAY = 2.0  # top speeds; a robot reported as faster is being pushed, or its odometry is wrong
SAMPLE_SPACING = 0.01
_ROUNDING = 1e-9


class Guard:
    """Checks braking paths against solids, laser returns and the order in which a course enters cells."""

    def __init__(self, terrain: Terrain, robot: Robot, period: float) -> None:
        self._terrain, self._robot, self._hold = terrain, robot, period + LATENESS
        self._weakest = replace(
            robot,
            max_acceleration=WEAKEST_BRAKES * robot.max_acceleration,
            max_turn_acceleration=WEAKEST_BRAKES * robot.max_turn_acceleration,
        )

    def allows(
        self, state: State, command: Command, course: Course, returns: Floats, uncertainty: float = 0.0
    ) -> bool:
        """Say whether a command is safe. `uncertainty` is the standard deviation of the position."""
        terrain = self._terrain
        if not (math.isfinite(sum(command)) and state.speed < RUNAWAY * self._robot.max_speed):
            return False
        buffer = min(BUFFER + 2.5 * uncertainty + terrain.extra_margin, 0.85 * terrain.depth)
        corners = self._braking_path(state, command)
        along = np.array([0.0, *accumulate(abs(end - start) for start, end in pairwise(corners))])
        reach = along[-1] + buffer
        near = terrain.near(state.x, state.y, reach)
        free = shapely.contains_xy(terrain.free, state.x, state.y)
        if free and not len(near) and not len(returns):
            return True
        samples = int(along[-1] / SAMPLE_SPACING) + 1
        path = np.interp(np.arange(samples + 1) * (along[-1] / samples), along, corners)
        if len(returns):
            to_returns = np.abs(path[:, None] - returns @ [1, 1j]).min(axis=1) - terrain.radius
            if not _keeps(to_returns, min(buffer, BUFFER)):
                return False
        gaps, roles = np.abs(edge_gaps(terrain.edges.take(near, axis=1), path)), course.roles[near]
        if free and gaps.min(initial=math.inf) >= max(buffer, SAMPLE_SPACING):
            return True
        to_walls = gaps.min(axis=1, initial=math.inf if free else reach, where=roles == WALL)
        to_walls[~shapely.intersects_xy(terrain.free, path.real, path.imag)] *= -1
        to_door = gaps.min(axis=1, initial=math.inf, where=roles == DOOR)
        return _keeps(to_walls, buffer) and self._enters_in_order(course, path, to_door, buffer)

    def _braking_path(self, state: State, command: Command) -> list[complex]:
        """Return, as complex numbers, the points passed by obeying the command and then braking."""
        points = [complex(state.x, state.y)]
        state = step(self._robot, state, command, self._hold)
        points.append(complex(state.x, state.y))
        while state.speed > STOPPED_SPEED:
            state = step(self._weakest, state, brake(self._robot, state), BRAKING_STEP)
            points.append(complex(state.x, state.y))
        return points

    def _enters_in_order(self, course: Course, path: np.ndarray, to_door: Floats, buffer: float) -> bool:
        """Say whether a path goes from the source well into the target, and from there only onward."""
        areas, x, y = self._terrain.cells.areas, path.real, path.imag
        inside = shapely.contains_xy(areas[course.target], x, y)
        entry = int(inside.argmax()) if inside.any() else len(x)
        if not shapely.intersects_xy(areas[course.source], x[1:entry], y[1:entry]).all():
            return False
        nearest = np.minimum.accumulate(to_door[:entry])
        if ((nearest < min(GRAZE, to_door[0])) & (to_door[:entry] > nearest + TOLERANCE / 2)).any():
            return False  # it brushes past, and may clip a corner between two samples
        leaving = len(x) if inside[entry:].all() else entry + int(inside[entry:].argmin())
        depth = to_door[entry:leaving].clip(TOLERANCE)  # the door is drawn no finer
        deep = depth >= course.depth
        arriving = depth[: deep.argmax() + 1] if course.turns_back and deep.any() else depth
        if (arriving < np.minimum(np.maximum.accumulate(arriving), buffer) - _ROUNDING).any():
            return False
        return leaving == len(x) or bool(
            course.following is not None
            and depth.max() >= (course.depth if course.turns_back else buffer)
            and shapely.intersects_xy(areas[course.following], x[leaving:], y[leaving:]).all()
        )


def _keeps(clearances: Floats, buffer: float) -> bool:
    """A robot that is already within the buffer may move, but no nearer."""
    return bool(clearances.min() >= min(buffer, clearances[0]) - _ROUNDING)
