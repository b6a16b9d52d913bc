"""Crossings in one-way regions. The roadmap's own go straight over a border, which may be the wrong way."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.world.fences import can_cross, rim_point, slide
from comp_ltl_ros.world.portals import LONGEST_CROSSING
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.segments import between, ends, first_exit, nearest_share
from comp_ltl_ros.world.shapes import Area, Floats, Indices
from comp_ltl_ros.world.ways import place_at
from comp_ltl_ros.world.zones import ACROSS, one_ways, weigh_move

# Of one end of a crossing, in its lengths. The last makes it slant by 75 degrees.
_SHIFTS = np.outer([0.1, 0.3, 0.6, 1.01, 1.5, 2.45, 3.7], [1, -1]).ravel()


class Corner(NamedTuple):
    point: Floats
    place: int
    side: int
    share: float


def lane_crossings(roadmap: Roadmap) -> Iterator[tuple[int, list[Corner]]]:
    """Yield nodes of the roadmap, each with a chain of new corners that straight moves join to it."""
    graph, points = roadmap.graph, roadmap.nodes.points
    if not (lanes := one_ways(roadmap.arena)):
        return
    yield from _slants(
        roadmap,
        np.column_stack([graph.source, graph.target])[graph.place[graph.source] != graph.place[graph.target]],
    )
    for area, yaw in lanes:
        for node in graph.entries[
            shapely.dwithin(area, shapely.points(points[graph.entries]), 2 * roadmap.border_margin)
        ].tolist():
            for turn in (-math.pi / 2, math.pi / 2):
                direction = np.array([math.cos(yaw + turn), math.sin(yaw + turn)])
                if chain := list(_sideways(roadmap, area, node, direction)):
                    yield node, chain


def _sideways(roadmap: Roadmap, lane: Area, node: int, direction: Floats) -> Iterator[Corner]:
    """Yield both ends of each crossing on a straight line from a node, as far as it runs through a lane."""
    fences, point = roadmap.fences, roadmap.nodes.points[node]
    reach = math.dist(lane.bounds[:2], lane.bounds[2:]) + 2 * fences.margin
    while (near := _rim_met(roadmap, point, point + reach * direction)) is not None:
        probes = near.point + np.linspace(2.1, LONGEST_CROSSING, 12)[:, None] * fences.margin * direction
        beyond = next((probe for probe in probes if place_at(roadmap, probe) >= 0), None)
        far = None if beyond is None else _rim_met(roadmap, beyond, near.point)
        if far is None or not lane.intersects(shapely.linestrings([near.point, far.point])):
            return
        cells = fences.rims.cell[[near.side, far.side]]
        if cells[0] == cells[1] or not can_cross(fences, tuple(near.point), tuple(far.point), *cells):
            return
        yield from (near, far)
        point = far.point


def _rim_met(roadmap: Roadmap, inside: Floats, towards: Floats) -> Corner | None:
    """Return where a straight move from within a place first meets its rim."""
    rims, start, end = roadmap.fences.rims, (inside[0], inside[1]), (towards[0], towards[1])
    along, side = first_exit(roadmap.fences.places, start, end)
    if side < 0:
        return None
    share = nearest_share(between(start, end, along), *ends(rims.sides, side))
    return Corner(np.array(rim_point(rims, side, share)), int(rims.place[side]), side, share)


def _slants(roadmap: Roadmap, portals: Indices) -> Iterator[tuple[int, list[Corner]]]:
    """Yield crossings that slant enough not to go against a one-way region, where the straight one does.

    Each joins one end of the straight one to a new corner on the other rim.
    """
    nodes, fences, zones = roadmap.nodes, roadmap.fences, roadmap.zones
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
                    yield kept, [Corner(np.array(point), int(nodes.place[moved]), side, share)]
                    break
