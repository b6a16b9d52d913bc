"""The room that a planned path keeps, which the robot should keep too, and slowing down where it must."""

import math

import numpy as np
import shapely

from comp_ltl_ros.control.edges import edge_gaps
from comp_ltl_ros.control.terrain import SOLID, Terrain
from comp_ltl_ros.world.dynamics import Command, State, clip, drag, shorten, sideways_speed
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

BODY_SPARE = 0.01  # metres between the body and the border, at which the robot is wholly in a region
LEAST_TOLERANCE, TOLERANCE = 0.015, 0.07  # metres by which a visit may fall short of its planned depth
STRAYING = 0.5  # metres that a robot may stray from its path, and still be kept clear of what is there
LEEWAY = 0.05  # metres of its room from walls that the robot may use for steering
EVERY = 3  # samples of a path between those at which its room is measured
JUST_STARTED = 15  # samples from the start, where a path may be near the border that it has just crossed
NARROW = 0.25  # of the room wanted; a path that lacks more than this is in a narrow
SLOWEST = 0.5  # of top speed, where a path has no room beyond its margins
NARROW_LENGTH = 0.1  # metres before and after a narrow, over which the robot is slow
SPEED_TIME = 0.15  # seconds in which a force drive is brought to the speed allowed
UNDER_LIMIT = 0.97  # the share of a speed limit that the robot drives at
LIMIT_LEAD = 0.15  # seconds before a speed limit at which the robot is to be down to it
NO_NARROWS = np.zeros((0, 2))


def depth_at_end(terrain: Terrain, path: Floats) -> float:
    """Return how deep a leg must get: with the whole body if its path does, and at least by the margins."""
    if not terrain.room.borders:
        return terrain.depth
    end, most = shapely.points(path[-1]), terrain.border_margin + terrain.room.borders
    near = terrain.beside(end, most)
    planned = float(terrain.gaps(near[terrain.between[near] != SOLID], end).min(initial=most))
    body = terrain.radius + terrain.pose_error + BODY_SPARE
    wholly = min(body, planned - LEAST_TOLERANCE) if planned >= body else 0.0
    return max(planned - TOLERANCE, wholly, terrain.depth)


def room_along(terrain: Terrain, samples: Floats, crossed: Indices) -> tuple[Floats, Floats, Flags]:
    """Return a corridor's `widths`, `narrows` and `spacious`. The borders that are `crossed` need no room."""
    spacious = np.zeros(len(terrain.widths), bool)
    if not any(terrain.room):
        return terrain.widths, NO_NARROWS, spacious
    points, widths = samples[:, ::EVERY], terrain.widths.copy()
    near = terrain.beside(shapely.linestrings(points.T), terrain.border_margin + max(terrain.room) + STRAYING)
    near = near[~np.isin(terrain.between[near], crossed)]
    solid = terrain.between[near] == SOLID
    room = np.where(solid, *terrain.room)
    gaps = np.abs(edge_gaps(terrain.edges.take(near, axis=1), [1, 1j] @ points))
    spacious[near] = ~solid & (gaps[JUST_STARTED // EVERY :].min(axis=0) > terrain.radius + 3 * BODY_SPARE)
    spare = gaps - DEFAULT_MARGIN - widths[near]
    widths[near] += (spare.min(axis=0).clip(max=room) - LEEWAY * solid).clip(0)
    lacking = ((room - spare.clip(0)) / np.maximum(room, 1e-9)).max(axis=1, initial=0)
    lacking[: JUST_STARTED // EVERY] = 0
    narrow = np.flatnonzero(lacking > NARROW)
    return widths, np.column_stack([EVERY * narrow, lacking[narrow]]), spacious


def speed_allowed(limits: Robot, metres_to_narrows: Floats, lacking: Floats) -> float:
    """Return the speed from which half braking slows the robot enough for each narrow ahead."""
    within = limits.max_speed * (1 - (1 - SLOWEST) * lacking)
    squared = within**2 + limits.max_acceleration * (np.abs(metres_to_narrows) - NARROW_LENGTH).clip(0)
    return math.sqrt(squared.min(initial=math.inf, where=metres_to_narrows > -NARROW_LENGTH))


def speed_within_limits(
    limits: Robot, speed: float, metres_ahead: Floats, speed_limits: Floats, speed_error: float
) -> float:
    """Return the speed from which half braking meets each of the speed limits ahead in good time."""
    within = np.maximum(UNDER_LIMIT * speed_limits - 2 * speed_error, speed_limits / 2)
    metres = (metres_ahead - speed * LIMIT_LEAD).clip(0)
    return math.sqrt((within**2 + limits.max_acceleration * metres).min())


def slowed(limits: Robot, state: State, command: Command, speed: float) -> Command:
    """Return a command that steers as the given one does, but keeps to a speed."""
    if speed >= limits.max_speed:
        return command
    if limits.drive == "differential":
        share = speed / max(math.hypot(command[0], sideways_speed(limits, command)), speed)
        return command[0] * share, command[1], *(value * share for value in command[2:])
    most = clip(drag(limits) * state.speed + (speed - state.speed) / SPEED_TIME, limits.max_acceleration)
    forward = complex(state.vx, state.vy) / (state.speed + 1e-9)
    if limits.drive == "thrust":
        along = (forward * complex(math.cos(state.yaw), -math.sin(state.yaw))).real
        return (most * along if command[0] * along > most else command[0]), command[1]
    force = complex(command[0], command[1])
    force -= forward * max((force * forward.conjugate()).real - most, 0.0)
    # A force across the way adds speed too.
    force = complex(*shorten(force.real, force.imag, limits.max_acceleration))
    later = state.speed * forward * (1 - drag(limits) * SPEED_TIME) + force * SPEED_TIME
    force -= later * max(1 - speed / (abs(later) + 1e-9), 0.0) / SPEED_TIME
    return force.real, force.imag
