"""Nodes beyond the roadmap's: at stops, round a speed mask, and at one-way borders."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.world.fences import can_cross, rim_point, slide
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.segments import build_grid, first_exit
from comp_ltl_ros.world.shapes import Floats, Indices, path_length
from comp_ltl_ros.world.sight import SAME_POINT, sight_lines
from comp_ltl_ros.world.taut import FIXED, KEPT, Route
from comp_ltl_ros.world.ways import footholds, place_at
from comp_ltl_ros.world.work import Stop
from comp_ltl_ros.world.zones import ACROSS, weigh_move

STOP_SHIFT = 0.02  # metres by which a stop may lie within the margins
_BESIDE_MASK, _APART = 0.01, 0.3  # metres from a speed mask's outline to the nodes there, and between those
_MOST_ROUND_MASK = 1000
# Of one end of a crossing, in its lengths. The last makes it slant by 75 degrees.
_SHIFTS = np.outer([0.1, 0.3, 0.6, 1.01, 1.5, 2.45, 3.7], [1, -1]).ravel()


class _Corner(NamedTuple):
    point: Floats
    place: int
    side: int
    share: float


class Waypoints(NamedTuple):
    """These nodes are numbered after the roadmap's."""

    nodes: Route
    of_stop: dict[int, int]  # the node of each region's stop, unless the robot has no room there
    pairs: Indices  # rows of two nodes that a straight move joins


def find_waypoints(roadmap: Roadmap) -> Waypoints:
    first, corners, of_stop = len(roadmap.nodes.place), list[_Corner](), dict[int, int]()
    for number, region in enumerate(roadmap.arena.regions):
        if region.stop and (found := room_at(roadmap, region.stop)):
            of_stop[number] = first + len(corners)
            corners.append(_Corner(*found, FIXED, 0.0))
    corners += [
        _Corner(p, place, KEPT, 0.0) for p in _round_mask(roadmap) if (place := place_at(roadmap, p)) >= 0
    ]
    pairs = []
    for node, corner in _slants(roadmap):
        pairs.append((node, first + len(corners)))
        corners.append(corner)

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


def _same_spot(one: _Corner, other: _Corner) -> bool:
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


def _slants(roadmap: Roadmap) -> Iterator[tuple[int, _Corner]]:
    """Yield crossings that slant enough not to go against a one-way region, where the straight one does.

    Each joins one end of the straight one to a new corner on the other rim.
    """
    graph, nodes, fences, zones = roadmap.graph, roadmap.nodes, roadmap.fences, roadmap.zones
    if not zones.heading.any():
        return
    portals = np.column_stack([graph.source, graph.target])[
        graph.place[graph.source] != graph.place[graph.target]
    ]
    origins, targets = nodes.points[portals.T]
    lengths = np.hypot(*(targets - origins).T)
    against = zones.weigh(origins, targets).backwards > ACROSS * lengths
    for (near, far), length in zip(portals[against].tolist(), lengths[against].tolist(), strict=True):
        for kept, moved in ((near, far), (far, near)):
            for shift in length * _SHIFTS:
                side, share = slide(fences.rims, nodes.side[moved], nodes.share[moved], shift)
                fixed, point = tuple(nodes.points[kept]), rim_point(fences.rims, side, share)
                a, b = (fixed, point) if kept == near else (point, fixed)
                if weigh_move(zones, a, b)[2] <= ACROSS * math.dist(a, b) and can_cross(
                    fences, a, b, nodes.cell[near], nodes.cell[far]
                ):
                    yield kept, _Corner(np.array(point), int(nodes.place[moved]), side, share)
                    break
