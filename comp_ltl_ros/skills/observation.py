"""What a skill observes and what its actions mean. Training (torch) and driving (numpy) share this code.

Time is scaled so that the robot's top speed is 1. Every array has one row for each robot or goal.
"""

import math
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.world.dynamics import Command, Limits, Number, State
from comp_ltl_ros.world.rays import Segments

WALL, DOOR, NEXT_DOOR = range(3)  # what an edge is to a course

SPACING = 0.02  # metres between the stations of a way
LOOK_AHEAD = (8, 3, 15, 25, 40, 60, 85)  # stations; the first is the one that progress is measured to
PREVIEW = max(LOOK_AHEAD)
RAYS = 19
RANGE = 1.3  # metres
EDGES = 32  # the nearest edges are all that a skill sees
FAR = 100.0
FEATURES = RAYS + 2 * (len(LOOK_AHEAD) + 4) + 12

REACTION = 0.1  # how long a command may act before braking starts
WEAKEST_BRAKES = 0.8  # of the model's
RESTING_SPEED = 0.25  # under which a skill hands its last goal over to the brakes


class Situation(NamedTuple):
    """A robot on a course."""

    state: State
    station: Number  # the nearest one, as an index into a table of stations
    goal: Number  # the station at which the leg ends
    entered: Number  # whether the robot is through the door
    rests: Number  # whether it must come to rest there
    edges: Segments  # seen from the robot
    roles: Number


class Observation(NamedTuple):
    """The networks' input, and the measures of it that rewards and the follower need."""

    features: Number
    heading: Number  # of the frame in which features and actions are given
    distance_left: Number
    clearance: Number  # from the walls
    braking_clearance: Number  # along the way to a stop; negative by as much as it would overshoot a wall


class Observer:
    """Builds observations with numpy or torch. `convert` brings a numpy array to the device in use."""

    def __init__(self, xp: ModuleType = np, convert: Callable[[np.ndarray], Number] = np.asarray) -> None:
        self._xp = xp
        spread = np.linspace(-1, 1, RAYS + 2)[1:-1]
        self._ray_angles = convert((math.pi * spread * (0.55 + 0.5 * spread**2)).astype(np.float32))
        self._look_ahead = convert(np.array([*LOOK_AHEAD, PREVIEW]))
        self._own_leg = convert(np.array([True] + [False] * (len(LOOK_AHEAD) - 1) + [True]))
        self._scales = convert((1 / (SPACING * np.array([*LOOK_AHEAD, 20]) + 0.03)).astype(np.float32))
        self._window = convert(np.arange(-10, 22))

    def track(self, stations: Number, state: State, station: Number, first: Number, goal: Number) -> Number:
        """Return the nearest of the leg's stations around the one that was nearest before."""
        xp = self._xp
        near = xp.maximum(xp.minimum(station[:, None] + self._window, goal[:, None]), first[:, None])
        gaps = (stations[0][near] - state.x[:, None]) ** 2 + (stations[1][near] - state.y[:, None]) ** 2
        return xp.maximum(xp.minimum(station + self._window[gaps.argmin(-1)], goal), first)

    def observe(self, robot: Limits, stations: Number, now: Situation) -> Observation:
        """Observe robots whose limits are arrays like the rest."""
        xp, state = self._xp, now.state
        ahead = now.station[:, None] + self._look_ahead
        ahead = xp.where(self._own_leg, xp.minimum(ahead, now.goal[:, None]), ahead)
        way_x, way_y = stations[0][ahead] - state.x[:, None], stations[1][ahead] - state.y[:, None]
        distance_left = xp.hypot(way_x[:, 0], way_y[:, 0]) + SPACING * (now.goal - ahead[:, 0])
        heading = xp.arctan2(way_y[:, 0], way_x[:, 0]) if robot.drive == "force" else state.yaw

        near_x, near_y = now.edges.nearest_points()
        gaps, solid = xp.hypot(near_x, near_y), now.roles == WALL
        clearance, wall_x, wall_y = self._nearest(near_x, near_y, gaps + FAR * ~solid)
        door_gap, door_x, door_y = self._nearest(near_x, near_y, gaps + FAR * (now.roles != DOOR))

        walls = now.edges._replace(x=now.edges.x + FAR * ~solid)
        stop_angle, stop_distance = self._stopping(robot, state)
        angles = xp.concatenate([heading[:, None] + self._ray_angles, stop_angle[:, None]], -1)
        cos, sin = xp.cos(angles), xp.sin(angles)
        inverse = walls.inverse_ranges(cos, sin, xp)
        braking = self._braking_clearance(walls, cos[:, -1:], sin[:, -1:], stop_distance, inverse[:, -1])
        braking = xp.minimum(braking, clearance)

        side = 1.0 - 2.0 * now.entered
        wall_weight, door_weight = xp.exp(-5 * clearance), xp.exp(-3 * door_gap) * side
        x = xp.stack([state.vx, wall_x * wall_weight, door_x * door_weight], -1)
        y = xp.stack([state.vy, wall_y * wall_weight, door_y * door_weight], -1)
        x = xp.concatenate([x, way_x * self._scales], -1)
        y = xp.concatenate([y, way_y * self._scales], -1)
        shrink = 1.5 / xp.hypot(x, y).clip(1.5, None)  # a robot far off its way stays within what was learned
        cos, sin = xp.cos(heading)[:, None] * shrink, xp.sin(heading)[:, None] * shrink
        scalars = [
            2 * xp.exp(-15 * clearance),
            2 * xp.exp(-15 * braking.clip(0, None)),
            (5 * braking).clip(-2, 0),
            stop_distance,
            xp.exp(-20 * door_gap) * side,
            1.0 * now.entered,
            now.rests * xp.exp(-distance_left),
            2 * xp.exp(-2 * distance_left),
            state.turn_rate / robot.max_turn_rate,
            xp.log(robot.max_acceleration / 1.5) / 2,
            xp.log(robot.max_turn_rate / 2) / 2,
            xp.log(robot.max_turn_acceleration / 4) / 2,
        ]
        closeness = (2 * inverse[:, :-1] / (inverse[:, :-1] + 5) - 2 / (1 + 5 * RANGE)).clip(0, None)
        features = xp.concatenate(
            [closeness, x * cos + y * sin, y * cos - x * sin, xp.stack(scalars, -1)], -1
        )
        return Observation(features, heading, distance_left, clearance, braking)

    def _nearest(self, x: Number, y: Number, gaps: Number) -> tuple[Number, Number, Number]:
        """Return the least of the gaps and the direction in which it lies."""
        gap = self._xp.amin(gaps, -1)
        chosen = gaps == gap[:, None]
        scale = 1 / (chosen.sum(-1) * gap + 1e-6)
        return gap, (x * chosen).sum(-1) * scale, (y * chosen).sum(-1) * scale

    def _stopping(self, robot: Limits, state: State) -> tuple[Number, Number]:
        """Return roughly in which direction and how far away braking would end."""
        speed = self._xp.hypot(state.vx, state.vy)
        distance = speed**2 / (2 * WEAKEST_BRAKES * robot.max_acceleration)
        if robot.drive == "force":
            return self._xp.arctan2(state.vy, state.vx), REACTION * speed + distance / (1 + 0.55 * speed)
        turning = REACTION + abs(state.turn_rate) / (2 * robot.max_turn_acceleration)
        return state.yaw + 0.6 * state.turn_rate * turning, REACTION * speed + distance

    def _braking_clearance(
        self, walls: Segments, cos: Number, sin: Number, distance: Number, inverse_range: Number
    ) -> Number:
        xp = self._xp
        path = Segments(0.0, 0.0, cos * distance[:, None], sin * distance[:, None])
        corners = xp.minimum(
            xp.hypot(*path.seen_from(walls.x, walls.y).nearest_points()),
            xp.hypot(*path.seen_from(walls.x + walls.dx, walls.y + walls.dy).nearest_points()),
        )
        end = xp.hypot(*walls.seen_from(path.dx, path.dy).nearest_points())
        return xp.minimum(xp.amin(xp.minimum(corners, end), -1), 1 / (inverse_range + 1 / FAR) - distance)


def command_of(robot: Limits, first: Number, second: Number, heading: Number, xp: ModuleType) -> Command:
    """Return the command that an action stands for. Both limits lie a little inside the action's range."""
    if robot.drive == "force":
        cos, sin = (
            1.1 * robot.max_acceleration * xp.cos(heading),
            1.1 * robot.max_acceleration * xp.sin(heading),
        )
        return first * cos - second * sin, first * sin + second * cos
    # Never backwards, where a robot's laser may not look.
    return robot.max_speed * (0.5 + 0.6 * first).clip(0, 1), 1.1 * robot.max_turn_rate * second
