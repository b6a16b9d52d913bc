"""Nodes beyond the roadmap's: at stops, round a speed mask, and at one-way borders."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.planning.lanes import Corner, lane_crossings
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.segments import build_grid, first_exit
from comp_ltl_ros.world.shapes import Floats, Indices, path_length
from comp_ltl_ros.world.sight import SAME_POINT, sight_lines
from comp_ltl_ros.world.taut import FIXED, KEPT, Route
from comp_ltl_ros.world.ways import footholds, place_at
from comp_ltl_ros.world.work import Stop

STOP_SHIFT = 0.02  # metres by which a stop may lie within the margins
_BESIDE_MASK, _APART = 0.01, 0.3  # metres from a speed mask's outline to the nodes there, and between those
_MOST_ROUND_MASK = 1000


class Waypoints(NamedTuple):
    """These nodes are numbered after the roadmap's."""

    nodes: Route
    of_stop: dict[int, int]  # the node of each region's stop, unless the robot has no room there
    pairs: Indices  # rows of two nodes that a straight move joins


def find_waypoints(roadmap: Roadmap) -> Waypoints:
    first, corners, of_stop = len(roadmap.nodes.place), list[Corner](), dict[int, int]()
    for number, region in enumerate(roadmap.arena.regions):
        if region.stop and (found := room_at(roadmap, region.stop)):
            of_stop[number] = first + len(corners)
            corners.append(Corner(*found, FIXED, 0.0))
    corners += [
        Corner(p, place, KEPT, 0.0) for p in _round_mask(roadmap) if (place := place_at(roadmap, p)) >= 0
    ]
    pairs = list[tuple[int, int]]()
    for node, chain in lane_crossings(roadmap):
        pairs += itertools.pairwise([node, *range(first + len(corners), first + len(corners) + len(chain))])
        corners += chain

    nodes = roadmap.nodes.pick(slice(0))
    if corners:
        points, places, sides, shares = map(np.array, zip(*corners, strict=True))
        nodes = Route(
            points, places, np.array([roadmap.places[place].cell for place in places]), sides, shares
        )
        grid = build_grid(np.tile(points, 2))
        seen = sight_lines(roadmap.fences.places, grid, places, points, places)
        pairs += zip(
            (first + np.nonzero(seen >= 0)[0]).tolist(), (first + seen[seen >= 0]).tolist(), strict=True
        )
        pairs += [
            (a, b)
            for a, b in itertools.combinations(of_stop.values(), 2)
            if _same_spot(corners[a - first], corners[b - first])
        ]
        pairs += [
            (number, node)
            for number, corner in enumerate(corners, first)
            for node in roadmap.sighted(corner.point, corner.place)[0].tolist()
        ]
    return Waypoints(nodes, of_stop, np.unique(np.sort(np.array(pairs, np.int64).reshape(-1, 2)), axis=0))


def _same_spot(one: Corner, other: Corner) -> bool:
    return one.place == other.place and math.dist(one.point, other.point) <= SAME_POINT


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


def _round_mask(roadmap: Roadmap) -> Floats:
    """Return points along the outside of the speed mask's areas. No cell ends there, so no rim does."""
    areas = np.array([area for area, _ in roadmap.arena.speed_mask], object)
    room = roadmap.room.borders / 2 + _BESIDE_MASK
    for coarseness in 2 ** np.arange(20):
        outlines = shapely.buffer(areas, room + _BESIDE_MASK * (coarseness - 1), join_style="mitre")
        outlines = shapely.segmentize(
            shapely.simplify(outlines, _BESIDE_MASK * coarseness), _APART * coarseness**0.5
        )
        if len(points := np.unique(shapely.get_coordinates(outlines), axis=0)) <= _MOST_ROUND_MASK:
            break
    return points[:_MOST_ROUND_MASK]
