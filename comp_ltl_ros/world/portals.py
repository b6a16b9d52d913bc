"""Portals: sampled straight crossings from one place to a neighbour."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.fences import Fences, Rims, can_cross, rim_point
from comp_ltl_ros.world.segments import XY, between, distance, ends, first_exit, nearest_share, sides_within
from comp_ltl_ros.world.shapes import Floats, Indices

PLAIN_CROSSING = 3.0  # margins: a longer crossing grazes the border, and serves only where no other does
LONGEST_CROSSING = 8.0
_PER_BORDER = 16
_MOST_PER_BORDER = 64
_CLOSEST, _FURTHEST = 0.15, 0.8  # metres between portals, unless the border is very long


class RimPoints(NamedTuple):
    """Points on the outlines of places. For crossings, both arrays have a row with the two ends of each."""

    side: Indices
    share: Floats  # how far along its side each point is, from 0 to 1

    def pick(self, rows: Indices) -> "RimPoints":
        return RimPoints(self.side[rows], self.share[rows])

    def points(self, rims: Rims) -> Floats:
        sides = rims.sides[self.side]
        return sides[..., :2] + self.share[..., None] * (sides[..., 2:] - sides[..., :2])

    def lower_place_first(self, rims: Rims) -> "RimPoints":
        """Turn crossings round, so that those between the same two places run the same way."""
        turned = (rims.place[self.side[:, 0]] > rims.place[self.side[:, 1]])[:, None]
        return RimPoints._make(np.where(turned, column[:, ::-1], column) for column in self)


def sample_rims(rims: Rims) -> tuple[RimPoints, Floats]:
    """Return the points from which to look for crossings, and the metres of outline that each stands for."""
    lengths = np.maximum(np.diff(rims.offset), 1e-12)
    wanted = _spacing(rims.offset[rims.ring_end] - rims.offset[rims.ring_first])
    # A narrow gate is a short side, so every side is tried at its start and its middle at least.
    counts = 2 * np.ceil(lengths / np.minimum(wanted, _FURTHEST)).astype(np.int64)
    side = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(side)) - np.repeat(np.cumsum(counts) - counts, counts)) / counts[side]
    return RimPoints(side, share), (lengths / counts)[side]


def find_portals(fences: Fences, samples: RimPoints, metres: Floats) -> tuple[RimPoints, Indices]:
    """Return each portal's two ends, and the samples from which no short crossing leads anywhere."""
    rims, found = fences.rims, _crossings(fences, *samples)
    portals, sample = RimPoints(found[:, :2].astype(np.int64), found[:, 2:4]), found[:, 5].astype(np.int64)
    places = rims.place[portals.side]
    pair = np.unique(places.min(axis=1) << 32 | places.max(axis=1), return_inverse=True)[1]
    grazing = found[:, 4] > PLAIN_CROSSING * fences.margin
    border = np.bincount(pair, metres[sample] * ~grazing) / 2
    # Shortest routes favour the ends of a gate, so portals at corners are kept first.
    corner = (portals.share[:, 0] == 0) & (rims.turn[portals.side[:, 0]] > 0.6)
    portals = portals.lower_place_first(rims)
    kept = thin_out(fences, portals, np.lexsort((~corner, grazing, pair)), pair, border)
    return portals.pick(kept), np.flatnonzero(np.bincount(sample[~grazing], minlength=len(metres)) == 0)


def thin_out(fences: Fences, crossings: RimPoints, order: Indices, group: Indices, border: Floats) -> Indices:
    """Return the crossings to keep, evenly spread over each group's metres of border.

    `order` lists the crossings group by group, with those to prefer first.
    """
    return order[_thin_out(fences, *crossings.pick(order), group[order], 0.9 * _spacing(border))]


def _spacing(length: Floats) -> Floats:
    return np.maximum(np.clip(length / _PER_BORDER, _CLOSEST, _FURTHEST), length / _MOST_PER_BORDER)


@njit(inline="always")
def landing_options(fences: Fences, point: XY, skipped_cell: int, reach: float) -> Floats:
    """Return rows (side, share, distance) for the rim points within reach that a move might aim at."""
    near = sides_within(fences.places, point, reach)
    options = np.empty((2 * len(near), 3))
    return options[: _fill_options(fences.rims, point, near, skipped_cell, reach, options)]


@njit(cache=True, error_model="numpy", _nrt=False)  # counting references would take most of the time
def _fill_options(
    rims: Rims, point: XY, near: Indices, skipped_cell: int, reach: float, options: Floats
) -> int:
    count = 0
    for side in near:
        if rims.cell[side] != skipped_cell:
            a, b = ends(rims.sides, side)
            for share in (nearest_share(point, a, b), 0.5):  # through a slanted gap only the middle may do
                options[count, 0], options[count, 1] = side, share
                options[count, 2] = distance(point, between(a, b, share))
                count += options[count, 2] <= reach
    return count


@njit(cache=True, _nrt=False)
def take_nearest(options: Floats, done: int) -> tuple[int, float, float]:
    """Return the nearest option after the first `done`, and leave the others in the rows after that."""
    nearest = done
    for row in range(done + 1, len(options)):
        if options[row, 2] < options[nearest, 2]:
            nearest = row
    option = int(options[nearest, 0]), options[nearest, 1], options[nearest, 2]
    for column in range(3):
        options[nearest, column] = options[done, column]
    return option


@njit(cache=True, error_model="numpy")
def landings(fences: Fences, point: XY, cell: int, reach: float, own_cell_too: bool) -> Floats:
    """Return rows (side, share, distance): the shortest straight move from a point into each near place."""
    options = landing_options(fences, point, -1 if own_cell_too else cell, reach)
    return options[: _keep_shortest(fences, point, cell, options)]


@njit(cache=True, error_model="numpy", _nrt=False)
def _keep_shortest(fences: Fences, point: XY, cell: int, options: Floats) -> int:
    """Move the best option for each place to the first rows, and return how many those are."""
    rims, kept = fences.rims, 0
    for done in range(len(options)):
        side, share, width = take_nearest(options, done)
        served = False
        for row in range(kept):
            served |= rims.place[int(options[row, 0])] == rims.place[side]
        if not served and can_cross(fences, point, rim_point(rims, side, share), cell, rims.cell[side]):
            options[kept, 0], options[kept, 1], options[kept, 2] = side, share, width
            kept += 1
    return kept


@njit(cache=True, error_model="numpy")
def _crossings(fences: Fences, sides: Indices, shares: Floats) -> Floats:
    """Return rows (side, far side, share, far share, width, sample) for the crossings from rim points."""
    rims = fences.rims
    found = [0.0][:0]
    for index in range(len(sides)):
        side, share = sides[index], shares[index]
        point = rim_point(rims, side, share)
        options = landings(fences, point, rims.cell[side], LONGEST_CROSSING * fences.margin, False)
        for row in range(len(options)):
            far_side, far_share, width = options[row, 0], options[row, 1], options[row, 2]
            for value in (float(side), far_side, share, far_share, width, float(index)):
                found.append(value)
    return np.array(found).reshape(-1, 6)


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
