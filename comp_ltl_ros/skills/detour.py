"""Bends a course's way around obstacles that only the laser sees."""

import numpy as np
import shapely

from comp_ltl_ros.skills.course import Course
from comp_ltl_ros.skills.observation import PREVIEW, WALL
from comp_ltl_ros.skills.terrain import Terrain
from comp_ltl_ros.world.rays import edge_lines
from comp_ltl_ros.world.shapes import Area, Floats, path_length

BERTH = 1.6  # margins between an obstacle and a way bent round it, so that noise does not bend it anew
CLEAR = 0.7  # margins that a way must keep
REJOIN = 25  # stations past the obstacle


def way_round(
    terrain: Terrain, course: Course, station: int, point: Floats, obstacles: Area
) -> Floats | None:
    """Return a new route from the point, if the way ahead is obstructed and there is room beside it.

    `obstacles` are grown by the robot's radius already. What is too big to pass like this is the planner's.
    """
    way, clear = course.stations[:, station : course.goal + 1].T, CLEAR * terrain.margin
    obstructed = np.flatnonzero(shapely.dwithin(obstacles, shapely.points(way[:PREVIEW]), clear))
    if not len(obstructed) or obstructed[-1] == len(way) - 1:
        return None
    pieces = shapely.get_parts(obstacles.buffer(BERTH * terrain.margin, quad_segs=2))
    hull = pieces[shapely.distance(pieces, shapely.points(way[obstructed[0]])).argmin()].convex_hull
    past = np.flatnonzero(shapely.intersects_xy(hull, *way[: 2 * PREVIEW].T)).max(initial=0)
    last = int(shapely.contains_xy(terrain.cells.areas[course.source], *way.T).cumsum().argmax())
    for rejoin in (min(past + REJOIN, last), min(past + 1, last)):
        for side in sorted(_sides(hull, point, way[rejoin]), key=path_length):
            if _is_clear(terrain, course, side, obstacles, clear):
                return np.vstack([side, way[rejoin + 1 :]])
    return None


def _sides(hull: Area, start: Floats, end: Floats) -> list[Floats]:
    """Return the two taut ways between two points around a convex area."""
    ring = shapely.get_coordinates(
        shapely.multipoints([start, end, *shapely.get_coordinates(hull)]).convex_hull
    )
    ring = shapely.get_coordinates(shapely.linestrings(ring).segmentize(0.1))[:-1]
    ring = np.roll(ring, -np.hypot(*(ring - start).T).argmin(), axis=0)
    far = np.hypot(*(ring - end).T).argmin()
    return [np.vstack([start, arc, end]) for arc in (ring[1:far], ring[:far:-1])]


def _is_clear(terrain: Terrain, course: Course, side: Floats, obstacles: Area, clear: float) -> bool:
    """Say whether a way keeps its distance from everything, or at least what its start has."""
    line, start = shapely.linestrings(side), shapely.points(side[0])
    near = terrain.near(side[0, 0], side[0, 1], line.length + clear)
    things = [obstacles, *edge_lines(terrain.edges[:, near[course.roles[near] == WALL]])]
    wanted = np.minimum(shapely.distance(things, start), clear).clip(1e-6) - 1e-9
    return bool((shapely.distance(things, line) >= wanted).all()) and terrain.cells.areas[
        course.source
    ].covers(line)
