"""Observations, compiled. Points and vectors are complex numbers, seen from the robot."""

import cmath
import math

import numpy as np

from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.edges import PORTAL, WALL, compiled, length, nearest_point, squared_length
from comp_ltl_ros.control.guard import WEAKEST_BRAKES
from comp_ltl_ros.skills.observation import (
    DIFFERENTIAL,
    DRAG_HELP,
    FAR,
    FEATURES,
    FORCE,
    LONGEST_VECTOR,
    LOOK_AHEAD,
    LOOK_SCALES,
    RANGE,
    RAY_ANGLES,
    RAYS,
    REACTION,
    THRUST,
    VECTORS,
    Observation,
    Situation,
)
from comp_ltl_ros.world.rays import TINY
from comp_ltl_ros.world.shapes import Floats

_RAY_TURNS = np.exp(1j * RAY_ANGLES)


def observe(now: Situation) -> Observation:
    features, measures = _observe(*now)
    return Observation(features, *measures)


@compiled
def _observe(  # type: ignore[no-untyped-def]
    drive, mass_offset, limits, state, samples, nearest, goal, entered, rests, exact, depth, edges, roles
):
    features, measures = (
        np.empty((len(nearest), FEATURES), np.float32),
        np.empty((5, len(nearest)), state.dtype),
    )
    vectors, rays, inverse = np.empty(VECTORS, np.complex128), np.empty((2, RAYS + 1)), np.empty(RAYS + 1)
    path = vectors[3:]
    for n in range(len(nearest)):
        here, velocity = complex(state[0, n], state[1, n]), complex(state[3, n], state[4, n])
        for k in range(len(LOOK_AHEAD)):
            ahead = nearest[n] + LOOK_AHEAD[k]
            ahead = min(ahead, goal[n]) if k == 0 or k == len(LOOK_AHEAD) - 1 else ahead
            path[k] = complex(samples[0, ahead], samples[1, ahead]) - here
        left = length(path[0]) + SPACING * max(goal[n] - nearest[n] - LOOK_AHEAD[0], 0)
        off_path, miss = length(path[1]), _cross(velocity, path[-1])
        heading = cmath.phase(path[0]) if drive == FORCE else state[2, n]
        if drive == THRUST and (path[0] * cmath.rect(1.0, -heading)).real < 0:  # either end can be the front
            heading += math.pi

        # The rays, and one more towards where braking would end.
        frame, (stop_angle, stop_distance) = (
            cmath.rect(1.0, heading),
            _stopping(drive, limits[:, n], state[:, n]),
        )
        for k in range(RAYS + 1):
            ray = frame * _RAY_TURNS[k] if k < RAYS else cmath.rect(1.0, stop_angle)
            rays[0, k], rays[1, k], inverse[k] = ray.real, ray.imag, 0
        stop = stop_distance * complex(rays[0, RAYS], rays[1, RAYS])
        to_wall, to_portal, braking = _scan(edges[n % len(edges)], roles[n], here, stop, rays, inverse)
        clearance, portal_gap, side = length(to_wall), length(to_portal), 1.0 - 2.0 * entered[n]
        braking = min(braking, clearance, 1 / (inverse[RAYS] + 1 / FAR) - stop_distance)

        for k in range(RAYS):
            features[n, k] = max(2 * inverse[k] / (inverse[k] + 5) - 2 / (1 + 5 * RANGE), 0)
        vectors[0] = velocity
        vectors[1] = to_wall * (math.exp(-5 * clearance) / (clearance + 1e-6))
        vectors[2] = to_portal * (math.exp(-3 * portal_gap) * side / (portal_gap + 1e-6))
        path *= LOOK_SCALES
        for k, vector in enumerate(vectors):
            turned = vector * frame.conjugate() * (LONGEST_VECTOR / max(length(vector), LONGEST_VECTOR))
            features[n, RAYS + k], features[n, RAYS + VECTORS + k] = turned.real, turned.imag
        near_goal = exact[n] * math.exp(-1.5 * left)
        too_shallow = portal_gap * side + depth[n]
        inward = max((velocity * to_portal.conjugate()).real * side / (portal_gap + 1e-6), 0.0)
        slide = inward**2 / (2 * limits[0, n] * (1 + DRAG_HELP * inward * (drive != DIFFERENTIAL)))
        scalars = (
            2 * math.exp(-15 * clearance),
            2 * math.exp(-15 * max(braking, 0)),
            min(max(5 * braking, -2.0), 0.0),
            stop_distance,
            math.exp(-20 * portal_gap) * side,
            math.tanh(30 * too_shallow) - 1,  # how nearly the leg is done
            1.0 * entered[n],
            near_goal,
            near_goal * min(max(20 * miss, -2.0), 2.0),  # on which side the robot is about to pass the goal
            rests[n] * math.exp(-left),
            2 * math.exp(-2 * left),
            1.0 * state[5, n] / limits[1, n],
            math.log(limits[0, n] / 1.5) / 2,
            math.log(limits[1, n] / 2.0) / 2,
            math.log(limits[2, n] / 4.0) / 2,
            exact[n] * (math.tanh(10 * (too_shallow - slide)) - 1),  # how nearly full braking would do it
            25 * mass_offset * math.cos(heading - state[2, n]),
        )
        for k, scalar in enumerate(scalars):
            features[n, RAYS + 2 * VECTORS + k] = scalar
        for k, measure in enumerate((1.0 * heading, left, off_path, portal_gap, braking)):
            measures[k, n] = measure
    return features, measures


@compiled
def _scan(
    edges: Floats, roles: np.ndarray, here: complex, stop: complex, rays: Floats, inverse: Floats
) -> tuple[complex, complex, float]:
    """Return the nearest wall, the portal, and the walls' distance from the line to `stop`.

    Raise `inverse` to 1 / distance of the first wall on each ray, as `Segments.inverse_ranges` does.
    """
    to_wall, to_portal, passing = complex(FAR), complex(FAR), FAR**2
    for k, role in enumerate(roles):
        start, along = complex(edges[0, k], edges[1, k]) - here, complex(edges[2, k], edges[3, k])
        near, end = nearest_point(start, along), start + along
        if role == PORTAL and squared_length(near) < squared_length(to_portal):
            to_portal = near
        if role != WALL:
            continue
        to_wall = near if squared_length(near) < squared_length(to_wall) else to_wall
        ends = min(squared_length(nearest_point(-start, stop)), squared_length(nearest_point(-end, stop)))
        passing = min(passing, ends, squared_length(nearest_point(start - stop, along)))
        scale = _cross(start, along) / (_cross(start, along) ** 2 + TINY)
        for ray in range(len(inverse)):
            a = (rays[0, ray] * end.imag - rays[1, ray] * end.real) * scale
            b = (rays[1, ray] * start.real - rays[0, ray] * start.imag) * scale
            inverse[ray] = max(inverse[ray], (a + b) * (min(a, b) >= 0))
    return to_wall, to_portal, math.sqrt(passing)


@compiled
def _stopping(drive: int, limits: Floats, state: Floats) -> tuple[float, float]:
    """Return roughly in which direction and how far away braking would end."""
    velocity = complex(1.0 * state[3], state[4])
    speed = length(velocity)
    distance = speed**2 / (2 * WEAKEST_BRAKES * limits[0])
    if drive == DIFFERENTIAL:
        turn = 0.6 * state[5] * (REACTION + abs(state[5]) / (2 * limits[2]))
        return cmath.phase(velocity) + turn, REACTION * speed + distance
    distance = REACTION * speed + distance / (1 + DRAG_HELP * speed)
    if drive == THRUST:  # it must turn before it can brake a sideways slide
        distance += 0.3 * abs(_cross(cmath.rect(1.0, 1.0 * state[2]), velocity)) / limits[1]
    return cmath.phase(velocity), distance


@compiled
def _cross(one: complex, other: complex) -> float:
    return one.real * other.imag - one.imag * other.real
