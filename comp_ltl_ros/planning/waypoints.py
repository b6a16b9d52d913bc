"""Nodes in the middle of places: the regions' stops, and the corners of zones that have no borders."""

import itertools
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.segments import first_exit
from comp_ltl_ros.world.shapes import Floats, Indices, path_length
from comp_ltl_ros.world.taut import FIXED, KEPT, Route
from comp_ltl_ros.world.ways import footholds, place_at
from comp_ltl_ros.world.work import Stop

STOP_SHIFT = 0.02  # metres by which a stop may lie within the margins
_CORNER_ROOM = 0.1  # metres between a slow zone and a route that goes round it
_MOST_CORNERS = 200


class Waypoints(NamedTuple):
    """These nodes are numbered after the roadmap's."""

    nodes: Route
    of_stop: dict[int, int]  # the node of each region's stop, unless the robot has no room there
    pairs: Indices  # rows of two nodes that are in sight of each other


def find_waypoints(roadmap: Roadmap) -> Waypoints:
    first, points, of_stop = len(roadmap.nodes.place), list[Floats](), dict[int, int]()
    places = []
    for number, region in enumerate(roadmap.arena.regions):
        if region.stop and (found := room_at(roadmap, region.stop)):
            of_stop[number] = first + len(points)
            points.append(found[0])
            places.append(found[1])
    for corner in _zone_corners(roadmap):
        if (place := place_at(roadmap, corner)) >= 0:
            points.append(corner)
            places.append(place)

    pairs = [
        (first + index, node)
        for index, (point, place) in enumerate(zip(points, places, strict=True))
        for node in sighted(roadmap, point, place).tolist()
    ]
    pairs += [
        (first + one, first + other)
        for one, other in itertools.combinations(range(len(points)), 2)
        if places[one] == places[other] and in_sight(roadmap, points[one], points[other])
    ]
    cells = np.array([roadmap.places[place].cell for place in places], np.int64)
    sides = np.where(np.arange(len(points)) < len(of_stop), FIXED, KEPT)
    nodes = Route(
        np.reshape(points, (-1, 2)), np.array(places, np.int64), cells, sides, np.zeros(len(points))
    )
    return Waypoints(nodes, of_stop, np.array(pairs, np.int64).reshape(-1, 2))


def room_at(roadmap: Roadmap, stop: Stop) -> tuple[Floats, int] | None:
    """Return where the robot stands for a stop, and in which place, if it can keep its margins there."""
    for foothold in footholds(roadmap, (stop.x, stop.y)):
        points = foothold.route.points
        if not foothold.crosses and (len(points) == 1 or path_length(points) <= STOP_SHIFT):
            return points[-1], foothold.place
    return None


def in_sight(roadmap: Roadmap, one: Floats, other: Floats) -> bool:
    """Say whether the straight move between two points of a place stays in it."""
    return bool(first_exit(roadmap.fences.places, (one[0], one[1]), (other[0], other[1]))[1] < 0)


def sighted(roadmap: Roadmap, point: Floats, place: int) -> Indices:
    return np.unique(roadmap.sighted(point, place)[0])


def _zone_corners(roadmap: Roadmap) -> Floats:
    """Return points just outside the speed mask's areas. No cell ends there, so the roadmap has none."""
    areas = np.array([area for area, _ in roadmap.arena.speed_mask], object)
    tolerance = _CORNER_ROOM
    while True:
        outlines = shapely.simplify(shapely.buffer(areas, tolerance, join_style="mitre"), tolerance)
        if len(corners := np.unique(shapely.get_coordinates(outlines), axis=0)) <= _MOST_CORNERS:
            return corners
        tolerance *= 2
        areas = np.array([shapely.union_all(areas)])
