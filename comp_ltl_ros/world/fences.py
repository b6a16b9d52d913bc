"""The outlines that bound a route, and the compiled test of whether a straight move respects them."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.segments import (
    XY,
    SegmentGrid,
    between,
    buckets_near,
    build_grid,
    columns_near,
    ends,
    exit_share,
    first_exit,
    gap,
)
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Area, Floats, Indices, outline_segments

_INSET = 2e-5  # route points lie this far inside their place, so that no test is a tie


class Rims(NamedTuple):
    """The sides of all places, moved a hair inwards. Every corner of a route lies on one."""

    sides: Floats
    offset: Floats  # where each side starts, with all rings laid end to end; one more for the end
    ring_first: Indices  # for each side, the first side of its ring
    ring_end: Indices  # and the one after its last
    turn: Floats  # the angle at each side's start, negative at a corner that routes bend around
    place: Indices
    cell: Indices


class Fences(NamedTuple):
    """Outlines of the places, of where the robot's centre may be, and of the cells."""

    places: SegmentGrid
    walls: SegmentGrid
    borders: SegmentGrid
    border_cell: Indices
    rims: Rims
    margin: float


def build_fences(
    places: list[Area], place_cells: Indices, free: list[Area], cells: list[Area], margin: float
) -> Fences:
    """Index the three kinds of outline."""
    sides, place, ring = outline_segments(places)
    index = np.arange(len(sides))
    first, end = np.searchsorted(ring, ring), np.searchsorted(ring, ring, side="right")
    before, after = np.where(index == first, end, index) - 1, np.where(index + 1 == end, first, index + 1)
    heading = np.arctan2(sides[:, 3] - sides[:, 1], sides[:, 2] - sides[:, 0])
    turn = (heading - heading[before] + math.pi) % math.tau - math.pi
    inwards = heading - turn / 2 + math.pi / 2
    corners = sides[:, :2] + _INSET * np.column_stack([np.cos(inwards), np.sin(inwards)])
    offset = np.concatenate([[0], np.cumsum(np.hypot(*(sides[:, 2:] - sides[:, :2]).T))])
    rims = Rims(np.hstack([corners, corners[after]]), offset, first, end, turn, place, place_cells[place])
    borders, border_cell, _ = outline_segments(cells)
    walls = build_grid(outline_segments(free)[0])
    return Fences(build_grid(sides), walls, build_grid(borders), border_cell, rims, margin)


@njit(cache=True, inline="always")
def rim_point(rims: Rims, side: int, share: float) -> XY:
    a, b = ends(rims.sides, side)
    return between(a, b, share)


@njit(cache=True, error_model="numpy")
def slide(rims: Rims, side: int, share: float, metres: float) -> tuple[int, float]:
    """Return the side and share that lie some metres further along the same ring."""
    offset, first, end = rims.offset, rims.ring_first[side], rims.ring_end[side]
    along = offset[side] + share * (offset[side + 1] - offset[side]) + metres - offset[first]
    along = offset[first] + along % (offset[end] - offset[first])
    side = first + int(np.searchsorted(offset[first + 1 : end], along, side="right"))
    return side, (along - offset[side]) / max(offset[side + 1] - offset[side], 1e-12)


@njit(cache=True, error_model="numpy", _nrt=False)
def can_cross(fences: Fences, a: XY, b: XY, from_cell: int, to_cell: int) -> bool:
    """Say whether a straight move changes cell just once, or never if the two are the same.

    It must also keep the margin from walls and other cells, or as much of it as a does.
    """
    if first_exit(fences.walls, a, b)[1] >= 0:
        return False
    grid, wanted = fences.borders, fences.margin - 2 * ARC_TOLERANCE
    for column in columns_near(grid, a, b, fences.margin):
        low, high = buckets_near(grid, column, a, b, fences.margin)
        for slot in range(grid.first[low], grid.first[high]):
            cell = fences.border_cell[grid.members[slot]]
            p, q = ends(grid.segments, grid.members[slot])
            if cell == to_cell:
                if exit_share(a, b, p, q) <= 1:
                    return False
            elif cell != from_cell:
                if exit_share(a, b, q, p) <= 1:
                    return False
                if min(gap(p, a, b), gap(q, a, b)) < min(wanted, gap(a, p, q)) - 1e-9:
                    return False
    return True
