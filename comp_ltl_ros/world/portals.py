"""Portals: sampled straight crossings from one place to a neighbour."""

import math

import numpy as np
from numba import njit

from comp_ltl_ros.world.fences import Fences, can_cross, rim_point
from comp_ltl_ros.world.segments import XY, distance, ends, first_exit, nearest_share, sides_within
from comp_ltl_ros.world.shapes import Floats, Indices

PLAIN_CROSSING = 3.0  # margins: a longer crossing grazes the border, and serves only where no other does
_LONGEST_CROSSING = 8.0
_PER_BORDER = 16
_MOST_PER_BORDER = 64
_CLOSEST, _FURTHEST = 0.15, 0.8  # metres between portals, unless the border is very long


def find_portals(fences: Fences) -> tuple[Indices, Floats]:
    """Return the rim sides and shares of each portal's two ends, both of shape (portals, 2)."""
    rims = fences.rims
    lengths = np.maximum(np.diff(rims.offset), 1e-12)
    wanted = _spacing(rims.offset[rims.ring_end] - rims.offset[rims.ring_first])
    # A narrow gate is a short side, so every side is tried at its start and its middle at least.
    counts = 2 * np.ceil(lengths / np.minimum(wanted, _FURTHEST)).astype(np.int64)
    side = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(side)) - np.repeat(np.cumsum(counts) - counts, counts)) / counts[side]
    found = _crossings(fences, side, share)
    sides, shares, width = found[:, :2].astype(np.int64), found[:, 2:4], found[:, 4]

    places = rims.place[sides]
    pair = np.unique(places.min(axis=1) << 32 | places.max(axis=1), return_inverse=True)[1]
    grazing = width > PLAIN_CROSSING * fences.margin
    border = np.bincount(pair, (lengths / counts)[sides[:, 0]] * ~grazing) / 2
    corner = (shares[:, 0] == 0) & (rims.turn[sides[:, 0]] > 0.6)  # shortest routes favour a gate's ends
    order = np.lexsort((~corner, grazing, pair))
    flipped = (places[:, 0] > places[:, 1])[order, None]
    sides = np.where(flipped, sides[order, ::-1], sides[order])
    shares = np.where(flipped, shares[order, ::-1], shares[order])
    kept = _thin_out(fences, sides, shares, pair[order], 0.9 * _spacing(border))
    return sides[kept], shares[kept]


def _spacing(length: Floats) -> Floats:
    return np.maximum(np.clip(length / _PER_BORDER, _CLOSEST, _FURTHEST), length / _MOST_PER_BORDER)


@njit(cache=True, error_model="numpy")
def landings(fences: Fences, point: XY, cell: int, reach: float, own_cell_too: bool) -> Floats:
    """Return rows (side, share, distance): the shortest straight move from a point into each near place."""
    rims = fences.rims
    near = sides_within(fences.places, point, reach)
    options = np.empty((2 * len(near), 3))
    count = 0
    for side in near:
        if own_cell_too or rims.cell[side] != cell:
            a, b = ends(rims.sides, side)
            for share in (nearest_share(point, a, b), 0.5):  # through a slanted gap only the middle may do
                options[count, 0], options[count, 1] = side, share
                options[count, 2] = distance(point, rim_point(rims, side, share))
                count += options[count, 2] <= reach
    kept = 0
    for done in range(count):
        nearest = done + np.argmin(options[done:count, 2])
        side, share, width = int(options[nearest, 0]), options[nearest, 1], options[nearest, 2]
        for column in range(3):
            options[nearest, column] = options[done, column]
        served = False
        for row in range(kept):
            served |= rims.place[int(options[row, 0])] == rims.place[side]
        if not served and can_cross(fences, point, rim_point(rims, side, share), cell, rims.cell[side]):
            options[kept, 0], options[kept, 1], options[kept, 2] = side, share, width
            kept += 1
    return options[:kept]


@njit(cache=True, error_model="numpy")
def _crossings(fences: Fences, sides: Indices, shares: Floats) -> Floats:
    """Return rows (side, far side, share, far share, width) for the crossings from the given rim points."""
    rims = fences.rims
    found = [0.0][:0]
    for index in range(len(sides)):
        side, share = sides[index], shares[index]
        point = rim_point(rims, side, share)
        options = landings(fences, point, rims.cell[side], _LONGEST_CROSSING * fences.margin, False)
        for row in range(len(options)):
            for value in (float(side), options[row, 0], share, options[row, 1], options[row, 2]):
                found.append(value)
    return np.array(found).reshape(-1, 5)


@njit(cache=True, error_model="numpy")
def _thin_out(fences: Fences, sides: Indices, shares: Floats, pair: Indices, spacing: Floats) -> Indices:
    """Keep each portal that has no kept one between the same places close by and in sight."""
    kept = np.empty(len(pair), np.int64)
    count = 0
    for portal in range(len(pair)):
        nearest = math.inf
        for other in kept[:count][::-1]:
            if pair[other] != pair[portal] or nearest < spacing[pair[portal]]:
                break
            for end in range(2):
                a = rim_point(fences.rims, sides[portal, end], shares[portal, end])
                b = rim_point(fences.rims, sides[other, end], shares[other, end])
                if distance(a, b) < spacing[pair[portal]] and first_exit(fences.places, a, b)[1] < 0:
                    nearest = distance(a, b)
        if nearest >= spacing[pair[portal]]:
            kept[count] = portal
            count += 1
    return kept[:count]
