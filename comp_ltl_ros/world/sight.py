"""Sight lines for a sparse roadmap: from a point to the nearest visible node in each of many directions.

This is a Yao graph. It has a fixed number of edges for each node where a visibility graph has
quadratically many, and its routes are longer by a fraction of a percent.
"""

import math

import numpy as np
from numba import njit

from comp_ltl_ros.world.segments import XY, SegmentGrid, column_at, distance, ends, first_exit, row_at
from comp_ltl_ros.world.shapes import Floats, Indices

CONES = 32
SAME_POINT = 1e-3
_ANGLES = (np.arange(CONES + 1) + 0.37) * math.tau / CONES  # askew, so that no edge runs along a usual wall
_EDGE_X, _EDGE_Y = np.cos(_ANGLES), np.sin(_ANGLES)


@njit(cache=True, error_model="numpy")
def sight_lines(
    places: SegmentGrid, nodes: SegmentGrid, node_place: Indices, points: Floats, place: Indices
) -> Indices:
    """Return for each point of a place the nearest visible member of `nodes` in each cone, or -1."""
    nearest = np.empty((len(points), CONES), np.int64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1]
        right = _view(places, point, 0)
        for cone in range(CONES):
            left = _view(places, point, cone + 1)
            horizon = max(_horizon(places, point, cone, right), _horizon(places, point, cone, left))
            nearest[index, cone] = _nearest(places, nodes, node_place, point, place[index], cone, horizon)
            right = left
    return nearest


@njit(inline="always")
def _in_cone(point: XY, other: XY, cone: int) -> bool:
    dx, dy = other[0] - point[0], other[1] - point[1]
    return bool(
        (_EDGE_X[cone] * dy >= _EDGE_Y[cone] * dx) & (_EDGE_X[cone + 1] * dy < _EDGE_Y[cone + 1] * dx)
    )


@njit(cache=True, error_model="numpy", _nrt=False)
def _view(places: SegmentGrid, point: XY, edge: int) -> tuple[float, int]:
    """Return how far one can see along a cone's edge, and the side at which the view ends."""
    far = places.pitch * (places.columns + places.rows)
    share, side = first_exit(places, point, (point[0] + far * _EDGE_X[edge], point[1] + far * _EDGE_Y[edge]))
    return min(share, 1.0) * far, side


@njit(cache=True, error_model="numpy", _nrt=False)
def _horizon(places: SegmentGrid, point: XY, cone: int, view: tuple[float, int]) -> float:
    """Return how far a cone is worth searching: past where its edge ends, and to the end of that wall."""
    horizon = 1.5 * view[0]
    for corner in ends(places.segments, view[1]):
        if _in_cone(point, corner, cone):
            horizon = max(horizon, distance(point, corner) + SAME_POINT)
    return horizon


@njit(cache=True, error_model="numpy", _nrt=False)
def _nearest(
    places: SegmentGrid,
    nodes: SegmentGrid,
    node_place: Indices,
    point: XY,
    place: int,
    cone: int,
    limit: float,
) -> int:
    """Search a cone slice by slice, outwards, as far as the limit."""
    nearest, inner = -1, SAME_POINT
    x0, y0, x1, y1 = _EDGE_X[cone], _EDGE_Y[cone], _EDGE_X[cone + 1], _EDGE_Y[cone + 1]
    while inner < limit:
        outer = min(1.2 * inner + 2 * nodes.pitch, limit)
        bulge = 0.005 * outer
        left = point[0] + min(inner * x0, inner * x1, outer * x0, outer * x1) - bulge
        right = point[0] + max(inner * x0, inner * x1, outer * x0, outer * x1) + bulge
        bottom = row_at(nodes, point[1] + min(inner * y0, inner * y1, outer * y0, outer * y1) - bulge)
        top = row_at(nodes, point[1] + max(inner * y0, inner * y1, outer * y0, outer * y1) + bulge)
        for column in range(column_at(nodes, left), column_at(nodes, right) + 1):
            for slot in range(
                nodes.first[column * nodes.rows + bottom], nodes.first[column * nodes.rows + top + 1]
            ):
                node = nodes.members[slot]
                other = nodes.segments[node, 0], nodes.segments[node, 1]
                if not _in_cone(point, other, cone) or node_place[node] != place:
                    continue
                away = distance(point, other)
                # Seen from the far end, a node behind its own obstacle is rejected at once.
                if inner <= away < min(outer, limit) and first_exit(places, other, point)[1] < 0:
                    limit, nearest = away, node
        inner = outer
    return nearest
