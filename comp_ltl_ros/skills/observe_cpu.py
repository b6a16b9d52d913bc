"""Observations, compiled. Points and vectors are complex numbers, seen from the robot."""

import cmath
import math

import numpy as np
from numba import njit

from comp_ltl_ros.skills.observation import (
    DIFFERENTIAL,
    DOOR,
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
    SPACING,
    THRUST,
    VECTORS,
    WALL,
    WEAKEST_BRAKES,
    WINDOW,
    Observation,
    Situation,
)
from comp_ltl_ros.world.rays import TINY
from comp_ltl_ros.world.shapes import Floats, Indices

compiled = njit(cache=True, nogil=True, error_model="numpy")
_RAY_TURNS = np.exp(1j * RAY_ANGLES)


def observe(now: Situation) -> Observation:
    features, measures = _observe(*now)
    return Observation(features, *measures)


@compiled
def track(stations: Floats, state: Floats, station: Indices, first: Indices, goal: Indices) -> Indices:
    """Return the nearest of each leg's stations around the one that was nearest before."""
    nearest = station.copy()
    for n in range(len(station)):
        least = math.inf
        for near in range(max(station[n] + WINDOW[0], first[n]), min(station[n] + WINDOW[1], goal[n] + 1)):
            gap = (stations[0, near] - state[0, n]) ** 2 + (stations[1, near] - state[1, n]) ** 2
            if gap < least:
                least, nearest[n] = gap, near
    return nearest


@compiled
def edge_gaps(edges: Floats, points: np.ndarray) -> np.ndarray:
    """Return the vector from each point to the nearest point of each of the (4, k) edges."""
    gaps = np.empty((len(points), edges.shape[1]), np.complex128)
    for n, point in enumerate(points):
        for k in range(edges.shape[1]):
            gaps[n, k] = _nearest(
                complex(edges[0, k], edges[1, k]) - point, complex(edges[2, k], edges[3, k])
            )
    return gaps


@compiled
def _observe(  # type: ignore[no-untyped-def]
    drive, mass_offset, limits, state, stations, station, goal, entered, rests, exact, depth, edges, roles
):
    features, measures = (
        np.empty((len(station), FEATURES), np.float32),
        np.empty((5, len(station)), state.dtype),
    )
    vectors, rays, inverse = np.empty(VECTORS, np.complex128), np.empty((2, RAYS + 1)), np.empty(RAYS + 1)
    way = vectors[3:]
    for n in range(len(station)):
        here, velocity = complex(state[0, n], state[1, n]), complex(state[3, n], state[4, n])
        for k in range(len(LOOK_AHEAD)):
            ahead = station[n] + LOOK_AHEAD[k]
            ahead = min(ahead, goal[n]) if k == 0 or k == len(LOOK_AHEAD) - 1 else ahead
            way[k] = complex(stations[0, ahead], stations[1, ahead]) - here
        left = _length(way[0]) + SPACING * max(goal[n] - station[n] - LOOK_AHEAD[0], 0)
        off_way, miss = _length(way[1]), _cross(velocity, way[-1])
        heading = cmath.phase(way[0]) if drive == FORCE else state[2, n]
        if drive == THRUST and (way[0] * cmath.rect(1.0, -heading)).real < 0:  # either end can be the front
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
        to_wall, to_door, braking = _scan(edges[n % len(edges)], roles[n], here, stop, rays, inverse)
        clearance, door_gap, side = _length(to_wall), _length(to_door), 1.0 - 2.0 * entered[n]
        braking = min(braking, clearance, 1 / (inverse[RAYS] + 1 / FAR) - stop_distance)

        for k in range(RAYS):
            features[n, k] = max(2 * inverse[k] / (inverse[k] + 5) - 2 / (1 + 5 * RANGE), 0)
        vectors[0] = velocity
        vectors[1] = to_wall * (math.exp(-5 * clearance) / (clearance + 1e-6))
        vectors[2] = to_door * (math.exp(-3 * door_gap) * side / (door_gap + 1e-6))
        way *= LOOK_SCALES
        for k, vector in enumerate(vectors):
            turned = vector * frame.conjugate() * (LONGEST_VECTOR / max(_length(vector), LONGEST_VECTOR))
            features[n, RAYS + k], features[n, RAYS + VECTORS + k] = turned.real, turned.imag
        near_goal = exact[n] * math.exp(-1.5 * left)
        too_shallow = door_gap * side + depth[n]
        inward = max((velocity * to_door.conjugate()).real * side / (door_gap + 1e-6), 0.0)
        slide = inward**2 / (2 * limits[0, n] * (1 + DRAG_HELP * inward * (drive != DIFFERENTIAL)))
        scalars = (
            2 * math.exp(-15 * clearance),
            2 * math.exp(-15 * max(braking, 0)),
            min(max(5 * braking, -2.0), 0.0),
            stop_distance,
            math.exp(-20 * door_gap) * side,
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
        for k, measure in enumerate((1.0 * heading, left, off_way, door_gap, braking)):
            measures[k, n] = measure
    return features, measures


@compiled
def _scan(
    edges: Floats, roles: np.ndarray, here: complex, stop: complex, rays: Floats, inverse: Floats
) -> tuple[complex, complex, float]:
    """Return the nearest wall, the door, and the walls' distance from the way to `stop`.

    Raise `inverse` to 1 / distance of the first wall on each ray, as `Segments.inverse_ranges` does.
    """
    to_wall, to_door, passing = complex(FAR), complex(FAR), FAR**2
    for k, role in enumerate(roles):
        start, along = complex(edges[0, k], edges[1, k]) - here, complex(edges[2, k], edges[3, k])
        near, end = _nearest(start, along), start + along
        if role == DOOR and _square(near) < _square(to_door):
            to_door = near
        if role != WALL:
            continue
        to_wall = near if _square(near) < _square(to_wall) else to_wall
        ends = min(_square(_nearest(-start, stop)), _square(_nearest(-end, stop)))
        passing = min(passing, ends, _square(_nearest(start - stop, along)))
        scale = _cross(start, along) / (_cross(start, along) ** 2 + TINY)
        for ray in range(len(inverse)):
            a = (rays[0, ray] * end.imag - rays[1, ray] * end.real) * scale
            b = (rays[1, ray] * start.real - rays[0, ray] * start.imag) * scale
            inverse[ray] = max(inverse[ray], (a + b) * (min(a, b) >= 0))
    return to_wall, to_door, math.sqrt(passing)


@compiled
def _stopping(drive: int, limits: Floats, state: Floats) -> tuple[float, float]:
    """Return roughly in which direction and how far away braking would end."""
    velocity = complex(1.0 * state[3], state[4])
    speed = _length(velocity)
    distance = speed**2 / (2 * WEAKEST_BRAKES * limits[0])
    if drive == DIFFERENTIAL:
        turn = 0.6 * state[5] * (REACTION + abs(state[5]) / (2 * limits[2]))
        return cmath.phase(velocity) + turn, REACTION * speed + distance
    distance = REACTION * speed + distance / (1 + DRAG_HELP * speed)
    if drive == THRUST:  # it must turn before it can brake a sideways slide
        distance += 0.3 * abs(_cross(cmath.rect(1.0, 1.0 * state[2]), velocity)) / limits[1]
    return cmath.phase(velocity), distance


@compiled
def _nearest(start: complex, along: complex) -> complex:
    """Return a segment's nearest point to the origin."""
    share = -(start.real * along.real + start.imag * along.imag) / (_square(along) + TINY)
    share = min(max(share, 0.0), 1.0)
    return complex(start.real + share * along.real, start.imag + share * along.imag)


@compiled
def _cross(one: complex, other: complex) -> float:
    return one.real * other.imag - one.imag * other.real


@compiled
def _square(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@compiled
def _length(vector: complex) -> float:
    return math.sqrt(_square(vector))
