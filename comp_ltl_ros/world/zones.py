"""Where the site limits how a robot drives: speed limits, costs and one-way regions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit

from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.segments import XY, ends
from comp_ltl_ros.world.shapes import Area, Floats, Indices, outline_segments, polygons

ACROSS = 0.002  # the share of its length that a move may lose against a one-way region, by rounding


def speed_limits(arena: Arena, robot: Robot) -> list[tuple[Area, float]]:
    """Return the areas in which a robot may not use its top speed, each with its limit in m/s.

    Where they overlap, the lowest limit holds.
    """
    limits = [(region.area, region.max_speed) for region in arena.regions if region.max_speed is not None]
    limits += [(area, share * robot.max_speed) for area, share in arena.speed_mask]
    return [(area, limit) for area, limit in limits if limit < robot.max_speed]


def one_ways(arena: Arena) -> list[tuple[Area, float]]:
    """Return the areas in which no travel may go against a yaw, each with that yaw."""
    return [(region.area, region.one_way) for region in arena.regions if region.one_way is not None]


class Weights(NamedTuple):
    """Of some straight moves."""

    cost: Floats  # metres, each times its region's cost, and times how much longer a speed limit makes it
    seconds: Floats  # at the highest speed allowed
    backwards: Floats  # the metres lost along the yaw of a one-way region


class Zones(NamedTuple):
    """Polygons that weigh on one robot's moves. Only the one-way ones overlap others."""

    sides: Floats
    first: Indices  # where each zone's sides start; one more for the end
    boxes: Floats
    slowness: Floats  # the top speed over the limit
    cost: Floats
    heading: Floats  # a unit vector for a one-way zone, and else zero
    top_speed: float

    def __bool__(self) -> bool:
        return len(self.boxes) > 0

    def weigh(self, origins: Floats, targets: Floats) -> Weights:
        if not self:
            lengths = np.hypot(*(targets - origins).T)
            return Weights(lengths, lengths / self.top_speed, np.zeros(len(lengths)))
        return Weights(*_weigh_all(self, np.hstack([origins, targets])))

    def along(self, route: Floats) -> Weights:
        return self.weigh(route[:-1], route[1:])

    def is_one_way_at(self, point: Floats) -> bool:
        return bool(
            self.weigh(np.tile(point, (4, 1)), point + 1e-3 * np.r_[np.eye(2), -np.eye(2)]).backwards.any()
        )


def build_zones(
    slow: Sequence[tuple[Area, float]] = (),
    costly: Sequence[tuple[Area, float]] = (),
    lanes: Sequence[tuple[Area, float]] = (),
    top_speed: float = 1.0,
) -> Zones:
    """Index areas with a speed limit, a cost and a one-way yaw."""
    faces, slowness, cost = _overlay([(area, top_speed / limit) for area, limit in slow], costly)
    one_way = [(piece, yaw) for area, yaw in lanes for piece in polygons(area)]
    areas, yaws = [*faces, *(piece for piece, _ in one_way)], np.array([yaw for _, yaw in one_way])
    sides, owner, _ = outline_segments(areas)
    heading = np.vstack([np.zeros((len(faces), 2)), np.column_stack([np.cos(yaws), np.sin(yaws)])])
    slowness, cost = (np.r_[factor, np.ones(len(one_way))] for factor in (slowness, cost))
    first, boxes = np.searchsorted(owner, np.arange(len(areas) + 1)), shapely.bounds(np.array(areas, object))
    return Zones(sides, first, boxes, slowness, cost, heading, float(top_speed))


def zones_for(arena: Arena, robot: Robot) -> Zones:
    costly = [(region.area, region.cost) for region in arena.regions if region.cost != 1]
    return build_zones(speed_limits(arena, robot), costly, one_ways(arena), robot.max_speed)


@njit(cache=True, error_model="numpy", _nrt=False)
def weigh_move(zones: Zones, a: XY, b: XY) -> tuple[float, float, float]:
    """Return the `Weights` of one move."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    length, dearer, slower, backwards = math.hypot(dx, dy), 0.0, 0.0, 0.0
    for zone in range(len(zones.boxes)):
        if max(a[0], b[0]) < zones.boxes[zone, 0] or min(a[0], b[0]) > zones.boxes[zone, 2]:
            continue
        if max(a[1], b[1]) < zones.boxes[zone, 1] or min(a[1], b[1]) > zones.boxes[zone, 3]:
            continue
        share = 0.0  # of the move that lies within: each exit of its line adds, and each entry takes away
        for side in range(zones.first[zone], zones.first[zone + 1]):
            p, q = ends(zones.sides, side)
            left_p, left_q = dx * (p[1] - a[1]) - dy * (p[0] - a[0]), dx * (q[1] - a[1]) - dy * (q[0] - a[0])
            if (left_p > 0) != (left_q > 0):
                at = ((p[0] - a[0]) * (q[1] - p[1]) - (p[1] - a[1]) * (q[0] - p[0])) / (left_q - left_p)
                share += math.copysign(min(max(at, 0.0), 1.0), left_q - left_p)
        dearer += share * (zones.slowness[zone] * zones.cost[zone] - 1)
        slower += share * (zones.slowness[zone] - 1)
        backwards = max(backwards, -share * (dx * zones.heading[zone, 0] + dy * zones.heading[zone, 1]))
    return length * (1 + dearer), length * (1 + slower) / zones.top_speed, backwards


@njit(cache=True, nogil=True)
def _weigh_all(zones: Zones, moves: Floats) -> Floats:
    weights = np.empty((3, len(moves)))
    for move in range(len(moves)):
        a, b = ends(moves, move)
        weights[0, move], weights[1, move], weights[2, move] = weigh_move(zones, a, b)
    return weights


def _overlay(*layers: Sequence[tuple[Area, float]]) -> tuple[np.ndarray, ...]:
    """Cut areas into pieces that do not overlap. Return those, and each layer's highest factor in each."""
    areas = [area for layer in layers for area, _ in layer]
    if not areas:
        return np.zeros(0, object), *(np.zeros(0) for _ in layers)
    borders = shapely.union_all(shapely.boundary(areas))
    faces = np.array(polygons(shapely.get_parts(shapely.polygonize(shapely.get_parts(borders)))), object)
    inner_points, factors = (
        shapely.STRtree(shapely.point_on_surface(faces)),
        np.ones((len(layers), len(faces))),
    )
    for row, layer in zip(factors, layers, strict=True):
        for area, factor in sorted(layer, key=lambda zone: zone[1]):
            row[inner_points.query(area, "intersects")] = factor
    weighted = (factors != 1).any(axis=0)
    return faces[weighted], *factors[:, weighted]


NO_ZONES = build_zones()
