"""The shapes of an arena file as shapely areas, and areas as arrays."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

Area: TypeAlias = Any  # a shapely Polygon or MultiPolygon
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Point: TypeAlias = Sequence[float] | Floats

ARC_TOLERANCE = 0.002  # metres by which a polygon may fall short of the arc that it stands for


def arc_steps(radius: float) -> int:
    """Return how many sides a quarter circle needs to stay within the tolerance."""
    return min(max(math.ceil(math.pi / 4 / math.sqrt(2 * ARC_TOLERANCE / radius)), 2), 256)


def grown(area: Area, distance: float) -> Area:
    """Return the area grown by a distance, or shrunk by a negative one."""
    return shapely.buffer(area, distance, quad_segs=arc_steps(abs(distance)))


def room_for_centre(floor: Area, radius: float) -> Area:
    """Return where a disc's centre may be for the disc to lie on the floor."""
    if not polygons(floor):
        return floor
    # A disc hardly enters a nook this narrow. Closing them first makes a ragged map far quicker to shrink.
    mouth = math.sqrt(8 * radius * 2 * ARC_TOLERANCE)
    rings, owners = shapely.get_rings(shapely.orient_polygons(polygons(floor)), return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    for sweep in range(8):
        before, after = points[1:-1] - points[:-2], points[2:] - points[1:-1]
        nook = (before[:, 0] * after[:, 1] >= before[:, 1] * after[:, 0]) & (
            np.hypot(*(before + after).T) < mouth
        )
        nook &= (ring[:-2] == ring[2:]) & (np.bincount(ring)[ring[1:-1]] > 8)
        nook[1:] &= ~nook[:-1] | (np.arange(1, len(nook)) % 2 == sweep % 2)
        nook[:-1] &= ~nook[1:]  # never two neighbours at once
        kept = np.concatenate([[True], ~nook, [True]])
        points, ring = points[kept], ring[kept]
    smoothed = shapely.multipolygons(
        shapely.polygons(shapely.linearrings(points, indices=ring), indices=owners)
    )
    inset = radius + ARC_TOLERANCE  # chords cut corners
    return grown(shapely.make_valid(smoothed, method="structure"), -inset)


def rectangle(corners: list[float]) -> Area:
    """Return the rectangle between two opposite corners."""
    xs, ys = sorted(corners[::2]), sorted(corners[1::2])
    if xs[0] == xs[1] or ys[0] == ys[1]:
        raise ValueError("the rectangle has no area; its numbers are xmin, ymin, xmax, ymax")
    return shapely.box(xs[0], ys[0], xs[1], ys[1])


def circle(x: float, y: float, radius: float) -> Area:
    """Return a polygon whose corners stick out of the circle as far as its sides fall short."""
    if radius <= 0:
        raise ValueError(f"the radius must be positive, not {radius:g}")
    steps = max(arc_steps(radius), 4)
    return shapely.Point(x, y).buffer(2 * radius / (1 + math.cos(math.pi / 4 / steps)), quad_segs=steps)


def simple_polygon(corners: Sequence[Point]) -> Area:
    """Return the polygon with these corners, which must not cross or touch itself."""
    if len({tuple(corner) for corner in corners}) < 3:
        raise ValueError("a polygon needs at least 3 different corners")
    polygon = shapely.Polygon(corners)
    if not polygon.is_valid:
        where = shapely.is_valid_reason(polygon).partition("[")[2].rstrip("]").replace(" ", ", ")
        raise ValueError(f"the polygon crosses or touches itself at ({where}); list its corners in order")
    return polygon


def polygons(area: Area) -> list[Area]:
    """Return the connected pieces of an area, without any stray lines and points."""
    parts = shapely.get_parts(area)
    return list(
        parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]
    )


def outline_segments(pieces: list[Area]) -> tuple[Floats, Indices, Indices]:
    """Return the polygons' sides as rows (x0, y0, x1, y1) with the inside on their left.

    With them come each side's polygon and ring. The sides of a ring follow each other.
    """
    oriented = shapely.orient_polygons(np.array(pieces, dtype=object))
    rings, owners = shapely.get_rings(oriented, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    sides = (ring[1:] == ring[:-1]) & (points[1:] != points[:-1]).any(axis=1)
    return np.hstack([points[:-1], points[1:]])[sides], owners[ring[:-1][sides]], ring[:-1][sides]


def path_length(route: Floats) -> float:
    """Return the length of a polyline."""
    return float(np.hypot(*np.diff(route, axis=0).T).sum())
