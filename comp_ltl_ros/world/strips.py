"""Straight crossings over strips: cells, or parts of cells, that are too thin to hold a place."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import shapely
from numba import njit

from comp_ltl_ros.world.fences import Fences, rim_point
from comp_ltl_ros.world.portals import LONGEST_CROSSING, RimPoints, landing_options, take_nearest, thin_out
from comp_ltl_ros.world.segments import (
    XY,
    SegmentGrid,
    between,
    buckets_near,
    columns_near,
    distance,
    ends,
    exit_share,
    first_exit,
    gap,
    nearest_share,
    sides_within,
)
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Floats, Indices

TOUCHING = 1e-5  # metres
MAX_STRIPS = 12  # in a row
_NEARBY = 20.0  # margins within which a way through portals makes a crossing needless


class StripCrossing(NamedTuple):
    """A straight move between two nodes of the roadmap, which may be driven either way."""

    ends: tuple[int, int]
    cells: tuple[int, ...]  # of the strips, in order from the first end


def find_strip_crossings(
    fences: Fences, samples: RimPoints, metres: Floats, portals: RimPoints
) -> tuple[RimPoints, list[tuple[int, ...]]]:
    """Return the two ends of each crossing, and the cells of its strips. `samples` are where to try."""
    rims, found = fences.rims, _shortest_crossings(fences, samples.side, samples.share)
    crossings = RimPoints(found[:, :2].astype(np.int64), found[:, 2:4])
    if not len(found):
        return crossings, []
    crossings = crossings.lower_place_first(rims)
    moves = zip(crossings.points(rims), rims.cell[crossings.side[:, 0]].tolist(), strict=True)
    cells = [strips_between(fences, a, b, cell) for (a, b), cell in moves]

    # Crossings between the same places and over the same strips are alike, and need only a few samples.
    groups: dict[object, int] = {}
    keys = zip(map(tuple, rims.place[crossings.side].tolist()), cells, strict=True)
    group = np.array([groups.setdefault(key, len(groups)) for key in keys])
    order = np.lexsort((found[:, 4].round(3), group))
    border = np.bincount(group, metres[found[:, 5].astype(np.int64)]) / 2
    kept = thin_out(fences, crossings, order, group, border)
    kept = kept[_needed(fences, crossings.pick(kept), [cells[index] for index in kept], portals)]
    named, points = rims.cell[crossings.side].tolist(), crossings.points(rims)
    kept = kept[[_cells_touched(fences, *points[index]) <= {*named[index], *cells[index]} for index in kept]]
    return crossings.pick(kept), [cells[index] for index in kept]


def _cells_touched(fences: Fences, a: Floats, b: Floats) -> set[int]:
    """Return the cells whose outline a straight move meets.

    Through a point where borders cross, rounding decides which of them it enters. The robot may enter any.
    """
    sides = sides_within(fences.borders, tuple((a + b) / 2), math.dist(a, b) / 2 + TOUCHING)
    lines = shapely.linestrings(fences.borders.segments[sides].reshape(-1, 2, 2))
    return set(
        fences.border_cell[sides[shapely.dwithin(lines, shapely.linestrings([a, b]), TOUCHING)]].tolist()
    )


def strips_between(fences: Fences, a: Floats, b: Floats, cell: int) -> tuple[int, ...]:
    """Return the cells that a straight move from a cell passes through before its last."""
    cells, _ = _cells_entered(fences, (a[0], a[1]), (b[0], b[1]), cell)
    return tuple(cells[:-1].tolist())


def _needed(
    fences: Fences, crossings: RimPoints, cells: list[tuple[int, ...]], portals: RimPoints
) -> list[int]:
    """Return the crossings for which no portals nearby lead through the same cells.

    That leaves out the tip of a sharp corner, which is thin but no strip.
    """
    rims, needed = fences.rims, []
    tree = shapely.STRtree(shapely.points(portals.points(rims).mean(axis=1)))
    middles = shapely.points(crossings.points(rims).mean(axis=1))
    for index, (first, last) in enumerate(rims.place[crossings.side].tolist()):
        sides = portals.side[tree.query(middles[index], "dwithin", _NEARBY * fences.margin)]
        sides = np.vstack([sides, sides[:, ::-1]])
        onward = defaultdict(set)
        for (place, neighbour), cell in zip(
            rims.place[sides].tolist(), rims.cell[sides[:, 1]].tolist(), strict=True
        ):
            onward[place, cell].add(neighbour)
        reached = {first}
        for cell in (*cells[index], rims.cell[crossings.side[index, 1]]):
            reached = {neighbour for place in reached for neighbour in onward[place, cell]}
        if last not in reached:
            needed.append(index)
    return needed


@njit(cache=True, error_model="numpy")
def strip_landings(fences: Fences, point: XY, cell: int, reach: float) -> Floats:
    """Return rows (side, share, distance), nearest first: the moves from a point over strips into a place."""
    options = landing_options(fences, point, -1, reach)
    kept = 0
    for done in range(len(options)):
        side, share, width = take_nearest(options, done)
        if _crosses_strips(fences, point, rim_point(fences.rims, side, share), cell, fences.rims.cell[side]):
            options[kept, 0], options[kept, 1], options[kept, 2] = side, share, width
            kept += 1
    return options[:kept]


@njit(cache=True, error_model="numpy")
def _shortest_crossings(fences: Fences, sides: Indices, shares: Floats) -> Floats:
    """Return rows (side, far side, share, far share, width, sample) for the rim points that face a strip."""
    rims, margin = fences.rims, fences.margin
    found = [0.0][:0]  # an empty list whose type numba can tell
    for index in range(len(sides)):
        side, share = sides[index], shares[index]
        point, (a, b) = rim_point(rims, side, share), ends(rims.sides, side)
        scale = margin / max(distance(a, b), 1e-12)
        ahead = point[0] + scale * (b[1] - a[1]), point[1] - scale * (b[0] - a[0])  # one margin outwards
        if first_exit(fences.borders, point, between(point, ahead, 1.5))[1] < 0:
            continue
        options = strip_landings(fences, point, rims.cell[side], LONGEST_CROSSING * margin)
        if len(options):
            far_side, far_share = int(options[0, 0]), options[0, 1]
        else:  # many strips in a row are wider than that, so look straight ahead
            horizon = between(point, ahead, 2.0 * (MAX_STRIPS + 1))
            along, entered = _entries(fences.places, point, horizon)
            if not len(entered):
                continue
            far_side = entered[0]
            a, b = ends(rims.sides, far_side)
            far_share = nearest_share(between(point, horizon, along[0]), a, b)
        landing = rim_point(rims, far_side, far_share)
        if len(options) or _crosses_strips(fences, point, landing, rims.cell[side], rims.cell[far_side]):
            width = distance(point, landing)
            for value in (float(side), float(far_side), share, far_share, width, float(index)):
                found.append(value)
    return np.array(found).reshape(-1, 6)


@njit(cache=True, error_model="numpy")
def _crosses_strips(fences: Fences, a: XY, b: XY, from_cell: int, to_cell: int) -> bool:
    """Say whether a straight move passes through other cells on its way, but through no place.

    It must also keep the margin from walls and from the cells that it does not enter, or as much as a does.
    """
    if first_exit(fences.walls, a, b)[1] >= 0:
        return False
    cells, first_border = _cells_entered(fences, a, b, from_cell)
    if not 2 <= len(cells) <= MAX_STRIPS + 1 or cells[-1] != to_cell:
        return False
    if first_exit(fences.places, between(a, b, first_border), b)[1] >= 0:
        return False
    grid, wanted = fences.borders, fences.margin - 2 * ARC_TOLERANCE
    for column in columns_near(grid, a, b, fences.margin):
        low, high = buckets_near(grid, column, a, b, fences.margin)
        for slot in range(grid.first[low], grid.first[high]):
            cell = fences.border_cell[grid.members[slot]]
            p, q = ends(grid.segments, grid.members[slot])
            entered = cell == from_cell
            for other in cells:
                entered |= other == cell
            if not entered and min(gap(p, a, b), gap(q, a, b)) < min(wanted, gap(a, p, q)) - 1e-9:
                return False
    return True


@njit(cache=True, error_model="numpy")
def _cells_entered(fences: Fences, a: XY, b: XY, cell: int) -> tuple[Indices, float]:
    """Return the cells that a straight move from a cell enters, and how far from a to b the first is."""
    along, sides = _entries(fences.borders, a, b)
    count, first = 0, math.inf
    for index in range(len(sides)):
        if fences.border_cell[sides[index]] != cell:
            sides[count] = cell = fences.border_cell[sides[index]]
            count, first = count + 1, min(first, along[index])
    return sides[:count], first


@njit(cache=True, error_model="numpy")
def _entries(grid: SegmentGrid, a: XY, b: XY) -> tuple[Floats, Indices]:
    """Return how far from a to b an outlined area is entered each time, and by which side, in order."""
    shares, sides = [0.0][:0], [0][:0]
    for column in columns_near(grid, a, b, 1e-7):
        low, high = buckets_near(grid, column, a, b, 1e-7)
        for slot in range(grid.first[low], grid.first[high]):
            p, q = ends(grid.segments, grid.members[slot])
            share = exit_share(a, b, q, p)
            if share <= 1 and grid.members[slot] not in sides:
                shares.append(share)
                sides.append(grid.members[slot])
                for late in range(len(shares) - 1, 0, -1):  # an insertion sort, which compiles quickly
                    if shares[late] < shares[late - 1]:
                        shares[late], shares[late - 1] = shares[late - 1], shares[late]
                        sides[late], sides[late - 1] = sides[late - 1], sides[late]
    return np.array(shares), np.array(sides)
