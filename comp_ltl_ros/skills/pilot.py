"""Runs the trained networks for one robot, on the courses to a few goals at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.skills.course import Course
from comp_ltl_ros.skills.observation import (
    DRIVES,
    EDGES,
    RANGE,
    STANDSTILL,
    WALL,
    Observation,
    Situation,
    command_of,
)
from comp_ltl_ros.skills.observe_cpu import edge_gaps, observe, track
from comp_ltl_ros.skills.scaling import Scaling
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.skills.terrain import SOLID, Terrain
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.rays import Segments, outline_edges
from comp_ltl_ros.world.shapes import Area, Floats, Indices

NEAREST_SHOWN = 0.005  # metres
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_OTHER_ACTIONS = (
    np.concatenate([_TURNS, _TURNS / 2, STANDSTILL + np.array([1j, -1j])])
    .view(float)
    .reshape(-1, 2)
    .astype(np.float32)
)


class Options(NamedTuple):
    """For each goal, what the actor would do and what getting there is worth."""

    seen: Observation
    actions: np.ndarray
    reach: Floats  # minus the metres to drive, less those that the critics expect to lose on the way


class Pilot:
    """Follows the robot along each of the courses."""

    def __init__(self, terrain: Terrain, skills: Skills, scaling: Scaling, courses: Sequence[Course]) -> None:
        self.courses = courses
        self._terrain, self._skills, self._scaling = terrain, skills, scaling
        self._stations = np.hstack([course.stations for course in courses])
        self._first = np.cumsum([0, *(course.stations.shape[1] for course in courses[:-1])])
        self._goal = self._first + [course.goal for course in courses]
        self._station = self._first
        self._targets = np.array([course.target for course in courses])
        self._rests = np.array([course.following is None for course in courses])
        self._exact = np.array([course.exact for course in courses])
        self._depth = np.array([course.depth - terrain.extra_margin for course in courses])
        self._roles = np.array([course.roles for course in courses])
        scaled = scaling.scaled
        limits = [[scaled.max_acceleration], [scaled.max_turn_rate], [scaled.max_turn_acceleration]]
        self._robot = DRIVES.index(scaled.drive), scaled.mass_offset, np.repeat(limits, len(courses), axis=1)

    def options(self, state: State, cell: int, obstacles: Area | None = None, berth: float = 0.0) -> Options:
        """Evaluate all goals in one batch. `obstacles` are unmapped ones, grown by the robot's radius.

        The skills keep `berth` metres more clearance than they learned to, by seeing walls that much nearer.
        """
        rows = np.array(self._scaling.scaled_state(state), float)[:, None].repeat(len(self.courses), axis=1)
        self._station = track(self._stations, rows, self._station, self._first, self._goal)
        ways = self._stations, self._station, self._goal
        ends = self._targets == cell, self._rests, self._exact, self._depth
        seen = observe(
            Situation(*self._robot, rows, *ways, *ends, *self._surroundings(state, obstacles, berth))
        )
        actions = self._skills.act(seen.features)
        return Options(seen, actions, self._skills.value(seen.features, actions) - seen.distance_left)

    def command(self, options: Options, goal: int, state: State, action: np.ndarray) -> Command:
        """Return the command for an action towards a goal."""
        first, second = action.tolist()
        scaled = command_of(self._scaling.scaled, first, second, options.seen.heading[goal], state.yaw, math)
        return self._scaling.real_command(scaled, state)

    def other_actions(self, options: Options, goal: int) -> np.ndarray:
        """Return a spread of actions, with those that the critics value most first."""
        features = options.seen.features[[goal] * len(_OTHER_ACTIONS)]
        return _OTHER_ACTIONS[np.argsort(-self._skills.value(features, _OTHER_ACTIONS))]

    def station(self, goal: int) -> int:
        """Return the station of a course that is nearest to the robot."""
        return int(self._station[goal] - self._first[goal])

    def _surroundings(self, state: State, obstacles: Area | None, berth: float) -> tuple[Floats, np.ndarray]:
        """Return the nearest edges, and their role in each course."""
        terrain = self._terrain
        near = terrain.near(state.x, state.y, RANGE + terrain.extra_margin)
        if not shapely.contains_xy(terrain.free, state.x, state.y):
            near = self._facing(near, state)
        table, roles = terrain.edges.take(near, axis=1), self._roles.take(near, axis=1)
        if obstacles is not None:
            table = np.ascontiguousarray(np.hstack([table, outline_edges(obstacles)]))
            roles = np.pad(roles, ((0, 0), (0, table.shape[1] - len(near))), constant_values=WALL)
        here = complex(state.x, state.y)
        if table.shape[1] > EDGES:
            nearest = np.abs(edge_gaps(table, np.array([here]))[0]).argsort()[:EDGES]
            table, roles = table.take(nearest, axis=1), roles.take(nearest, axis=1)
        if berth or terrain.extra_margin:
            table = _thickened(table, here, terrain.extra_margin + berth * (roles == WALL).all(axis=0))
        return table[None], roles

    def _facing(self, near: Indices, state: State) -> Indices:
        """Drop the solid edges that a robot overlapping a wall has behind it, so that it can drive out."""
        edges = Segments(*self._terrain.edges[:, near]).seen_from(state.x, state.y)
        return near[(self._terrain.between[near] != SOLID) | (edges.x * edges.dy > edges.y * edges.dx)]


def _thickened(edges: Floats, here: complex, widths: Floats) -> Floats:
    """Return edges that look from a point as the given ones would if they were grown by those widths."""
    gaps = np.abs(edge_gaps(edges, np.array([here]))[0])
    widths = np.minimum((gaps - NEAREST_SHOWN).clip(0), widths)
    start = edges[0] + 1j * edges[1] - here
    ends = np.array([start, start + edges[2] + 1j * edges[3]])
    span = np.angle(ends[1] * start.conj())
    spread = np.arcsin((widths / (np.abs(ends) + 1e-9)).clip(0, 1))
    spread = np.minimum(spread, (0.99 * math.pi - np.abs(span)).clip(0) / 2)
    ends *= np.exp(1j * np.copysign(spread, span) * [[-1], [1]])
    ends *= (gaps - widths) / (np.abs(edge_gaps(_columns(*ends), np.zeros(1, complex))[0]) + 1e-9)
    return _columns(*(ends + here))


def _columns(start: np.ndarray, end: np.ndarray) -> Floats:
    return np.array([start.real, start.imag, (end - start).real, (end - start).imag])
