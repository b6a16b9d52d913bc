"""The learned controller: runs the TD3 networks on the corridors to a few goals at once."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from comp_ltl_ros.control.controller import Scene, is_creeping
from comp_ltl_ros.control.edges import WALL, edge_gaps
from comp_ltl_ros.control.terrain import SOLID, Terrain
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.skills.observation import DRIVES, EDGES, RANGE, STANDSTILL, Situation, command_of
from comp_ltl_ros.skills.observe_cpu import observe
from comp_ltl_ros.skills.scaling import scaling_for
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.rays import Segments, outline_edges
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats, Indices

NEAREST_SHOWN = 0.005  # metres; no edge is moved nearer to the robot than this
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_OTHER_ACTIONS = (
    np.concatenate([_TURNS, _TURNS / 2, STANDSTILL + np.array([1j, -1j])])
    .view(float)
    .reshape(-1, 2)
    .astype(np.float32)
)


class SkillController:
    """A `Controller` whose commands are the actor's, and whose values are the critics'."""

    def __init__(self, skills: Skills, robot: Robot) -> None:
        self._skills, self._scaling = skills, scaling_for(robot)
        speed, scaled = self._scaling.speed, self._scaling.scaled
        self.limits = replace(robot, max_speed=speed, max_turn_rate=speed * scaled.max_turn_rate)

    def set_corridors(self, tracker: PathTracker) -> None:
        corridors, scaled = tracker.corridors, self._scaling.scaled
        self._tracker, self._terrain = tracker, corridors[0].terrain
        self._roles = np.array([corridor.roles for corridor in corridors])
        self._endings = (
            np.array([corridor.rests for corridor in corridors]),
            np.array([corridor.exact for corridor in corridors]),
            np.array([corridor.depth - self._terrain.extra_margin for corridor in corridors]),
        )
        limits = [[scaled.max_acceleration], [scaled.max_turn_rate], [scaled.max_turn_acceleration]]
        self._robot = (
            DRIVES.index(scaled.drive),
            scaled.mass_offset,
            np.repeat(limits, len(corridors), axis=1),
        )

    def observe(self, scene: Scene) -> None:
        """Run the actor for all goals in one batch."""
        tracker, state = self._tracker, scene.state
        rows = np.array(self._scaling.scaled_state(state), float)[:, None].repeat(len(scene.entered), axis=1)
        paths = tracker.samples, tracker.nearest, tracker.goal, np.array(scene.entered)
        self._state = state
        self._seen = observe(Situation(*self._robot, rows, *paths, *self._endings, *self._edges(scene)))
        self._actions = self._skills.act(self._seen.features)

    def values(self) -> Floats:
        """Return minus the metres to drive, less those that the critics expect to lose on the way."""
        return self._skills.value(self._seen.features, self._actions) - self._seen.distance_left

    def commands(self, index: int, nudge: Floats | None) -> Iterator[Command]:
        yield self._command(index, self._actions[index] if nudge is None else nudge)
        # Braking changes nothing at a crawl, so the actor would ask for a refused command for ever.
        if is_creeping(self.limits, self._state):
            features = self._seen.features[[index] * len(_OTHER_ACTIONS)]
            for action in _OTHER_ACTIONS[np.argsort(-self._skills.value(features, _OTHER_ACTIONS))]:
                yield self._command(index, action)

    def _command(self, index: int, action: np.ndarray) -> Command:
        first, second = action.tolist()
        heading, state = self._seen.heading[index], self._state
        scaled = command_of(self._scaling.scaled, first, second, heading, state.yaw, math)
        return self._scaling.real_command(scaled, state)

    def _edges(self, scene: Scene) -> tuple[Floats, np.ndarray]:
        """Return the nearest edges, and their role in each corridor.

        The actor keeps more clearance than it learned to if it is shown the walls that much nearer.
        """
        terrain, state = self._terrain, scene.state
        near = terrain.near(state.x, state.y, RANGE + terrain.extra_margin)
        if not shapely.contains_xy(terrain.free, state.x, state.y):
            near = _facing(terrain, near, state)
        table, roles = terrain.edges.take(near, axis=1), self._roles.take(near, axis=1)
        if scene.obstacles is not None:
            table = np.ascontiguousarray(np.hstack([table, outline_edges(scene.obstacles)]))
            roles = np.pad(roles, ((0, 0), (0, table.shape[1] - len(near))), constant_values=WALL)
        here = complex(state.x, state.y)
        if table.shape[1] > EDGES:
            nearest = np.abs(edge_gaps(table, np.array([here]))[0]).argsort()[:EDGES]
            table, roles = table.take(nearest, axis=1), roles.take(nearest, axis=1)
        if scene.extra_clearance or terrain.extra_margin:
            widths = terrain.extra_margin + scene.extra_clearance * (roles == WALL).all(axis=0)
            table = _thickened(table, here, widths)
        return table[None], roles


def _facing(terrain: Terrain, near: Indices, state: State) -> Indices:
    """Drop the solid edges that a robot overlapping a wall has behind it, so that it can drive out."""
    edges = Segments(*terrain.edges[:, near]).seen_from(state.x, state.y)
    return near[(terrain.between[near] != SOLID) | (edges.x * edges.dy > edges.y * edges.dx)]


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
