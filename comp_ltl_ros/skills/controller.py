"""The learned controller: runs the TD3 networks on the corridors to a few goals at once."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from comp_ltl_ros.control.controller import Scene, is_creeping
from comp_ltl_ros.control.edges import OPEN, PORTAL, WALL, compiled, edge_gaps, length, nearest_point
from comp_ltl_ros.control.terrain import DEPTH_TOLERANCE, SOLID, Terrain
from comp_ltl_ros.control.tracker import PathTracker
from comp_ltl_ros.skills.observation import DRIVES, EDGES, RANGE, STANDSTILL, Situation, command_of
from comp_ltl_ros.skills.observe_cpu import observe
from comp_ltl_ros.skills.scaling import scaling_for
from comp_ltl_ros.skills.skill import Skills
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.rays import Segments, outline_edges
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Floats, Indices

NEAREST_SHOWN = 0.005  # metres; no edge is moved nearer to the robot than this
LEARNED_DEPTH = DEFAULT_MARGIN - DEPTH_TOLERANCE  # past a portal, at which training ended a leg
SHOWN_PORTAL = 0.4  # metres: the length of a portal that is shown elsewhere than it is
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
        self._widths = corridors[0].widths if len(corridors) == 1 else self._terrain.widths
        self._widest = float(self._widths.max(initial=0))
        depths = np.array([corridor.depth for corridor in corridors])
        self._beyond = (depths - LEARNED_DEPTH).clip(0) * (depths > LEARNED_DEPTH + 1e-6)
        self._endings = (
            np.array([corridor.rests for corridor in corridors]),
            np.array([corridor.exact for corridor in corridors]),
            depths - self._beyond,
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
        edges, roles, entered = self._edges(scene)
        paths = tracker.samples, tracker.nearest, tracker.goal, entered
        self._state = state
        self._seen = observe(Situation(*self._robot, rows, *paths, *self._endings, edges[None], roles))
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

    def _edges(self, scene: Scene) -> tuple[Floats, np.ndarray, np.ndarray]:
        """Return the nearest edges, their role in each corridor, and whether its portal is passed.

        The actor keeps more clearance than it learned to if it is shown the walls that much nearer.
        """
        terrain, state, entered = self._terrain, scene.state, np.array(scene.entered)
        near = terrain.near(state.x, state.y, RANGE + self._widest)
        if not shapely.contains_xy(terrain.free, state.x, state.y):
            near = _facing(terrain, near, state)
        table, roles = terrain.edges.take(near, axis=1), self._roles.take(near, axis=1)
        widths, here = self._widths[near], complex(state.x, state.y)
        if scene.obstacles is not None:
            table = np.ascontiguousarray(np.hstack([table, outline_edges(scene.obstacles)]))
            added = 0, table.shape[1] - len(near)
            roles = np.pad(roles, ((0, 0), added), constant_values=WALL)
            widths = np.pad(widths, added, constant_values=terrain.extra_margin)
        if table.shape[1] > EDGES:
            nearest = (np.abs(edge_gaps(table, np.array([here]))[0]) - widths).argsort()[:EDGES]
            table, roles, widths = table.take(nearest, axis=1), roles.take(nearest, axis=1), widths[nearest]
        if scene.extra_clearance or self._widest:
            table = _thickened(table, here, (widths + scene.extra_clearance) * (roles == WALL).all(axis=0))
        if self._beyond.any():
            return _with_deeper_portals(table, roles, here, entered, self._beyond)
        return table, roles, entered


def _with_deeper_portals(
    edges: Floats, roles: np.ndarray, here: complex, entered: np.ndarray, metres: Floats
) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Move each corridor's portal some metres into its target, so that the actor drives that much deeper."""
    count, gaps = len(roles), edge_gaps(edges, np.array([here]))[0]
    shown, new_roles = np.zeros((4, count)), np.full((count, count), OPEN, roles.dtype)
    for index, own in enumerate(roles):
        if len(portal := gaps[own == PORTAL]):
            gap, side = portal[np.abs(portal).argmin()], -1 if entered[index] else 1
            inwards, ahead = side * gap / (abs(gap) + 1e-9), side * abs(gap) + metres[index]
            along = 1j * inwards * SHOWN_PORTAL
            start = here + inwards * ahead - along / 2
            shown[:, index] = start.real, start.imag, along.real, along.imag
            new_roles[index, index], entered[index] = PORTAL, ahead < 0
    return np.hstack([edges, shown]), np.hstack([np.where(roles == PORTAL, OPEN, roles), new_roles]), entered


def _facing(terrain: Terrain, near: Indices, state: State) -> Indices:
    """Drop the solid edges that a robot overlapping a wall has behind it, so that it can drive out."""
    edges = Segments(*terrain.edges[:, near]).seen_from(state.x, state.y)
    return near[(terrain.between[near] != SOLID) | (edges.x * edges.dy > edges.y * edges.dx)]


@compiled
def _thickened(edges: Floats, here: complex, widths: Floats) -> Floats:
    """Return edges that look from a point as the given ones would if they were grown by those widths."""
    grown = edges.copy()
    for k in np.flatnonzero(widths):
        start, along = complex(edges[0, k], edges[1, k]) - here, complex(edges[2, k], edges[3, k])
        end, gap = start + along, length(nearest_point(start, along))
        width, span = min(max(gap - NEAREST_SHOWN, 0.0), widths[k]), cmath.phase(end * start.conjugate())
        most = max(0.99 * math.pi - abs(span), 0.0) / 2
        spread = [min(math.asin(min(max(width / (length(tip) + 1e-9), 0), 1)), most) for tip in (start, end)]
        start *= cmath.rect(1.0, -math.copysign(spread[0], span))
        end *= cmath.rect(1.0, math.copysign(spread[1], span))
        scale = (gap - width) / (length(nearest_point(start, end - start)) + 1e-9)
        start, along = here + scale * start, scale * (end - start)
        grown[0, k], grown[1, k], grown[2, k], grown[3, k] = start.real, start.imag, along.real, along.imag
    return grown
