"""Runs the trained networks for one robot, on the courses to a few goals at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
import torch

from comp_ltl_ros.skills.course import Course
from comp_ltl_ros.skills.observation import (
    EDGES,
    FAR,
    RANGE,
    WALL,
    Observation,
    Observer,
    Situation,
    command_of,
)
from comp_ltl_ros.skills.scaling import Scaling
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.skills.terrain import SOLID, Terrain
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats, Indices

_OBSERVER = Observer()
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_OTHER_ACTIONS = np.concatenate([_TURNS, _TURNS / 2]).view(float).reshape(-1, 2).astype(np.float32)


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
        self._roles = np.array([course.roles for course in courses])
        scaled, ones = scaling.scaled, np.ones(len(courses))
        limits = np.outer([scaled.max_acceleration, scaled.max_turn_rate, scaled.max_turn_acceleration], ones)
        self._robot, self._ones = Robot(scaled.drive, scaled.radius, 1.0, *limits), ones

    def options(self, state: State, cell: int, returns: Floats) -> Options:
        """Evaluate all goals in one batch. `returns` are the laser's points near the robot."""
        rows = State(*np.outer(self._scaling.scaled_state(state), self._ones))
        self._station = _OBSERVER.track(self._stations, rows, self._station, self._first, self._goal)
        edges, roles = self._surroundings(state, returns)
        now = Situation(rows, self._station, self._goal, self._targets == cell, self._rests, edges, roles)
        seen = _OBSERVER.observe(self._robot, self._stations, now)
        with torch.inference_mode():
            features = self._tensor(seen.features)
            actions = self._skills.actor.forward(features)[0].tanh_()
            correction = self._value(features, actions)
        return Options(seen, actions.cpu().numpy(), correction - seen.distance_left)

    def command(self, options: Options, goal: int, state: State, action: np.ndarray | None = None) -> Command:
        """Return the command for the actor's action towards a goal, or for another action."""
        first, second = options.actions[goal] if action is None else action
        scaled = command_of(self._scaling.scaled, first, second, options.seen.heading[goal], np)
        return self._scaling.real_command(scaled, state)

    def other_actions(self, options: Options, goal: int) -> np.ndarray:
        """Return a spread of actions, with those that the critics value most first."""
        with torch.inference_mode():
            features = self._tensor(options.seen.features[goal]).expand(len(_OTHER_ACTIONS), -1)
            return _OTHER_ACTIONS[np.argsort(-self._value(features, self._tensor(_OTHER_ACTIONS)))]

    def nearest_station(self, goal: int) -> Floats:
        return self._stations[:, self._station[goal]]

    def _value(self, features: torch.Tensor, actions: torch.Tensor) -> np.ndarray:
        return self._skills.critics.forward(torch.cat([features, actions], 1)).amin(0)[:, 0].cpu().numpy()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._skills.actor.parameters.device)

    def _surroundings(self, state: State, returns: Floats) -> tuple[Segments, np.ndarray]:
        """Return the nearest edges, seen from the robot, and their role in each course."""
        terrain = self._terrain
        near = terrain.near(state.x, state.y, RANGE + terrain.extra_margin)
        if not shapely.contains_xy(terrain.free, state.x, state.y):
            near = self._facing(near, state)
        nowhere = [[state.x + FAR], [state.y], [0.0], [1.0]]  # so that there is always an edge
        extra = np.hstack([nowhere, terrain.unmapped_edges(returns)])
        table = np.hstack([terrain.edges[:, near], extra])
        roles = np.full((len(self.courses), table.shape[1]), WALL, np.int8)
        roles[:, : len(near)] = self._roles[:, near]
        table[:2] -= [[state.x], [state.y]]
        if terrain.extra_margin or table.shape[1] > EDGES:
            offsets = np.array(Segments(*table).nearest_points())
            gaps = np.hypot(*offsets)
            # A wider margin than in training is kept by showing everything nearer than it is.
            table[:2] -= offsets * ((gaps - 0.01).clip(0, terrain.extra_margin) / (gaps + 1e-9))
            nearest = np.argsort(gaps)[:EDGES]
            table, roles = table[:, nearest], roles[:, nearest]
        return Segments(*table[:, None]), roles

    def _facing(self, near: Indices, state: State) -> Indices:
        """Drop the solid edges that a robot overlapping a wall has behind it, so that it can drive out."""
        edges = Segments(*self._terrain.edges[:, near]).seen_from(state.x, state.y)
        return near[(self._terrain.between[near] != SOLID) | (edges.x * edges.dy > edges.y * edges.dx)]
