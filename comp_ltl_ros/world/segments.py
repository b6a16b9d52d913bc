"""Line segments in a grid of buckets, for compiled ray and distance queries."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.shapes import Floats, Indices

XY = tuple[float, float]


class SegmentGrid(NamedTuple):
    """Buckets are stored column by column, so a run of rows is one slice of `members`."""

    segments: Floats  # rows of x0, y0, x1, y1
    first: Indices  # where each bucket starts in `members`
    members: Indices
    left: float
    bottom: float
    pitch: float
    columns: int
    rows: int


def build_grid(segments: Floats) -> SegmentGrid:
    """Index the segments, with about as many buckets as segments."""
    points = segments.reshape(-1, 2) if len(segments) else np.zeros((1, 2))
    left, bottom = points.min(axis=0).tolist()
    width, height = (np.ptp(points, axis=0) + 1e-3).tolist()
    pitch = max(math.sqrt(width * height / (len(segments) + 1)), max(width, height) / 2048)
    unfilled = np.zeros(0, np.int64)
    shape = int(width / pitch) + 1, int(height / pitch) + 1
    grid = SegmentGrid(np.ascontiguousarray(segments), unfilled, unfilled, left, bottom, pitch, *shape)
    first, members = _fill(grid)
    return grid._replace(first=first, members=members)


@njit(inline="always")
def column_at(grid: SegmentGrid, x: float) -> int:
    return min(max(int((x - grid.left) / grid.pitch), 0), grid.columns - 1)


@njit(inline="always")
def row_at(grid: SegmentGrid, y: float) -> int:
    return min(max(int((y - grid.bottom) / grid.pitch), 0), grid.rows - 1)


@njit(inline="always")
def columns_near(grid: SegmentGrid, a: XY, b: XY, pad: float) -> range:
    """Return the columns that come within `pad` of the segment from a to b."""
    return range(column_at(grid, min(a[0], b[0]) - pad), column_at(grid, max(a[0], b[0]) + pad) + 1)


@njit(inline="always")
def buckets_near(grid: SegmentGrid, column: int, a: XY, b: XY, pad: float) -> tuple[int, int]:
    """Return the run of a column's buckets that come within `pad` of the segment from a to b."""
    enter, leave = 0.0, 1.0
    if abs(b[0] - a[0]) > 1e-9:
        edge = grid.left + column * grid.pitch - a[0]
        enter = min(max((edge - pad) / (b[0] - a[0]), 0.0), 1.0)
        leave = min(max((edge + grid.pitch + pad) / (b[0] - a[0]), 0.0), 1.0)
    y0, y1 = a[1] + enter * (b[1] - a[1]), a[1] + leave * (b[1] - a[1])
    base = column * grid.rows
    return base + row_at(grid, min(y0, y1) - pad), base + row_at(grid, max(y0, y1) + pad) + 1


@njit(inline="always")
def ends(segments: Floats, index: int) -> tuple[XY, XY]:
    return (segments[index, 0], segments[index, 1]), (segments[index, 2], segments[index, 3])


@njit(inline="always")
def distance(a: XY, b: XY) -> float:
    return math.sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2)


@njit(inline="always")
def between(a: XY, b: XY, share: float) -> XY:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])


@njit(cache=True, error_model="numpy")
def nearest_share(point: XY, a: XY, b: XY) -> float:
    """Return how far from a to b, from 0 to 1, the segment is nearest to the point."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    return min(max(((point[0] - a[0]) * dx + (point[1] - a[1]) * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)


@njit(cache=True)
def gap(point: XY, a: XY, b: XY) -> float:
    """Return the distance from a point to a segment."""
    return distance(point, between(a, b, nearest_share(point, a, b)))


@njit(cache=True, error_model="numpy")
def exit_share(a: XY, b: XY, p: XY, q: XY) -> float:
    """Return how far from a to b the side p-q is crossed from its left to its right, or infinity."""
    dx, dy, ex, ey = b[0] - a[0], b[1] - a[1], q[0] - p[0], q[1] - p[1]
    turn = dx * ey - dy * ex
    along = (p[0] - a[0]) * ey - (p[1] - a[1]) * ex
    across = (p[0] - a[0]) * dy - (p[1] - a[1]) * dx
    if turn > 0 and 0 <= along <= turn and -1e-9 * turn <= across <= turn * (1 + 1e-9):
        return along / turn
    return math.inf


@njit(cache=True, error_model="numpy", _nrt=False)  # counting references would take most of the time
def first_exit(grid: SegmentGrid, a: XY, b: XY) -> tuple[float, int]:
    """Return how far from a to b the outlined area is first left, and by which side, or (infinity, -1)."""
    best, side = math.inf, -1
    step = 1 if b[0] >= a[0] else -1
    for column in range(column_at(grid, a[0]), column_at(grid, b[0]) + step, step):
        low, high = buckets_near(grid, column, a, b, 1e-7)
        for slot in range(grid.first[low], grid.first[high]):
            p, q = ends(grid.segments, grid.members[slot])
            share = exit_share(a, b, p, q)
            if share < best:
                best, side = share, grid.members[slot]
        if side >= 0 and column_at(grid, a[0] + best * (b[0] - a[0])) == column:
            break
    return best, side


@njit(cache=True, error_model="numpy")
def sides_within(grid: SegmentGrid, point: XY, reach: float) -> Indices:
    """Return the segments within reach of a point."""
    found = [0][:0]
    for column in columns_near(grid, point, point, reach):
        low, high = buckets_near(grid, column, point, point, reach)
        for slot in range(grid.first[low], grid.first[high]):
            side = grid.members[slot]
            p, q = ends(grid.segments, side)
            if gap(point, p, q) <= reach and side not in found:
                found.append(side)
    return np.array(found)


@njit(cache=True, error_model="numpy")
def _fill(grid: SegmentGrid) -> tuple[Indices, Indices]:
    """Sort the segments into buckets: one pass counts, the next one places."""
    first = np.zeros(grid.columns * grid.rows + 1, np.int64)
    members = np.zeros(0, np.int64)
    for placing in (False, True):
        for index in range(len(grid.segments)):
            a, b = ends(grid.segments, index)
            for column in columns_near(grid, a, b, 1e-7):
                low, high = buckets_near(grid, column, a, b, 1e-7)
                for bucket in range(low, high):
                    first[bucket] += -1 if placing else 1
                    if placing:
                        members[first[bucket]] = index
        if not placing:
            first = np.cumsum(first)
            members = np.zeros(first[-1], np.int64)
    return first, members
