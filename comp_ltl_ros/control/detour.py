"""Bends a corridor's path around obstacles that only the laser sees."""

import numpy as np
import shapely

from comp_ltl_ros.control.corridor import PREVIEW, SPACING, Corridor
from comp_ltl_ros.control.edges import WALL
from comp_ltl_ros.control.traffic import NO_MARKS
from comp_ltl_ros.world.rays import edge_lines
from comp_ltl_ros.world.shapes import Area, Floats, path_length

DETOUR_CLEARANCE = 1.6  # margins; more than a path must keep, so that noise does not bend it anew
MIN_CLEARANCE = 0.7  # margins that a path must keep from an obstacle
REJOIN = 25  # samples past the obstacle at which a detour meets the path again


def path_round(corridor: Corridor, nearest: int, point: Floats, obstacles: Area) -> Floats | None:
    """Return a new path from the point, if the path ahead is obstructed and there is room beside it.

    `obstacles` are grown by the robot's radius already. One too big to pass like this needs a new plan.
    """
    terrain = corridor.terrain
    path, clear = corridor.samples[:, nearest : corridor.goal + 1].T, MIN_CLEARANCE * terrain.margin
    obstructed = np.flatnonzero(shapely.dwithin(obstacles, shapely.points(path[:PREVIEW]), clear))
    if not len(obstructed) or obstructed[-1] == len(path) - 1:
        return None
    pieces = shapely.get_parts(obstacles.buffer(DETOUR_CLEARANCE * terrain.margin, quad_segs=2))
    hull = pieces[shapely.distance(pieces, shapely.points(path[obstructed[0]])).argmin()].convex_hull
    past = np.flatnonzero(shapely.intersects_xy(hull, *path[: 2 * PREVIEW].T)).max(initial=0)
    last = int(shapely.contains_xy(corridor.areas[0], *path.T).cumsum().argmax())
    for rejoin in (min(past + REJOIN, last), min(past + 1, last)):
        for side in sorted(_sides(hull, point, path[rejoin]), key=path_length):
            if _is_clear(corridor, side, obstacles, clear):
                return np.vstack([side, path[rejoin + 1 :]])
    return None


def _sides(hull: Area, start: Floats, end: Floats) -> list[Floats]:
    """Return the two taut paths between two points around a convex area."""
    ring = shapely.get_coordinates(
        shapely.multipoints([start, end, *shapely.get_coordinates(hull)]).convex_hull
    )
    ring = shapely.get_coordinates(shapely.linestrings(ring).segmentize(0.1))[:-1]
    ring = np.roll(ring, -np.hypot(*(ring - start).T).argmin(), axis=0)
    far = np.hypot(*(ring - end).T).argmin()
    return [np.vstack([start, arc, end]) for arc in (ring[1:far], ring[:far:-1])]


def _is_clear(corridor: Corridor, side: Floats, obstacles: Area, clear: float) -> bool:
    """Say whether a path keeps its distance from everything, or at least what its start has."""
    terrain, line, start = corridor.terrain, shapely.linestrings(side), shapely.points(side[0])
    near = terrain.near(side[0, 0], side[0, 1], line.length + clear)
    things = [obstacles, *edge_lines(terrain.edges[:, near[corridor.roles[near] == WALL]])]
    wanted = np.minimum(shapely.distance(things, start), clear).clip(1e-6) - 1e-9
    stays_in_cell = corridor.areas[0].covers(line)
    if terrain.traffic.goes_back(shapely.get_coordinates(line.segmentize(SPACING)) @ [1, 1j], NO_MARKS):
        return False
    return bool(stays_in_cell and (shapely.distance(things, line) >= wanted).all())
