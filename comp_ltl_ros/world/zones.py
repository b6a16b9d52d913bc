"""Where the site limits how a robot drives: speed limits, costs and one-way regions."""

from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.shapes import Area, Flags, Floats, polygons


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


class Zones:
    """Weighs straight moves for one robot."""

    def __init__(self, arena: Arena, robot: Robot) -> None:
        self._top_speed = robot.max_speed
        slow = [(area, robot.max_speed / limit) for area, limit in speed_limits(arena, robot)]
        costly = [(region.area, region.cost) for region in arena.regions if region.cost != 1]
        self._areas, self._slowness, self._cost = _overlay(slow, costly)
        self._tree = shapely.STRtree(self._areas)
        lanes = one_ways(arena)
        self._lanes = shapely.STRtree([area for area, _ in lanes])
        self._headings = np.array([(np.cos(yaw), np.sin(yaw)) for _, yaw in lanes])

    def __bool__(self) -> bool:
        return len(self._areas) + len(self._headings) > 0

    def is_one_way_at(self, point: Floats) -> bool:
        return len(self._headings) > 0 and len(self._lanes.query(shapely.points(point), "intersects")) > 0

    def near(self, points: Floats, reach: float) -> Flags:
        """Say of each point whether any zone is within reach."""
        found = np.zeros(len(points), bool)
        for tree in (self._tree, self._lanes):
            found[tree.query(shapely.points(points), "dwithin", reach)[0]] = True
        return found

    def weigh(self, origins: Floats, targets: Floats) -> Weights:
        lengths = np.hypot(*(targets - origins).T)
        if not len(self._areas):
            return Weights(lengths, lengths / self._top_speed)
        move, zone, metres = _metres_within(self._tree, origins, targets)
        slower = np.bincount(move, metres * (self._slowness[zone] - 1), len(lengths))
        dearer = np.bincount(move, metres * (self._slowness[zone] * self._cost[zone] - 1), len(lengths))
        return Weights(lengths + dearer, (lengths + slower) / self._top_speed)

    def backwards(self, origins: Floats, targets: Floats) -> Floats:
        """Return the metres that each move loses along the yaw of a one-way region."""
        lost = np.zeros(len(origins))
        if len(self._headings):
            move, lane, metres = _metres_within(self._lanes, origins, targets)
            steps = (targets - origins)[move]
            along = np.sum(steps * self._headings[lane], axis=1) / np.maximum(np.hypot(*steps.T), 1e-12)
            np.maximum.at(lost, move, -along * metres)
        return lost


def _metres_within(tree: shapely.STRtree, origins: Floats, targets: Floats) -> tuple[np.ndarray, ...]:
    """Return the pairs of a move and an area that it meets, and how many metres of it lie in that area."""
    lines = shapely.linestrings(np.stack([origins, targets], axis=1))
    area, move = shapely.STRtree(lines).query(tree.geometries, "intersects")
    metres = shapely.length(lines[move])
    shapely.prepare(tree.geometries)
    partly = ~shapely.contains_properly(tree.geometries[area], lines[move])
    metres[partly] = shapely.length(shapely.intersection(lines[move[partly]], tree.geometries[area[partly]]))
    return move, area, metres


def _overlay(*layers: list[tuple[Area, float]]) -> tuple[np.ndarray, ...]:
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
