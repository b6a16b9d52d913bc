"""Pulling a route taut, which removes the error of having sampled the borders."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.fences import Fences, can_cross, rim_point, slide
from comp_ltl_ros.world.portals import PLAIN_CROSSING
from comp_ltl_ros.world.segments import distance, first_exit
from comp_ltl_ros.world.shapes import Floats, Indices
from comp_ltl_ros.world.zones import ACROSS, NO_ZONES, Zones, weigh_move

FIXED = -1  # the `side` of a corner that does not slide
KEPT = -2  # and of one at which a route rounds a zone, or bends on entering it
OVER_STRIPS = -1  # the `cell` of a corner that marks the move to it as a crossing of thin strips
_SHIFTS = (0.0, -1.0, 1.0)
_STEPS = (
    1.6,
    0.8,
    0.4,
    0.4,
    0.2,
    0.1,
    0.1,
    0.05,
    0.025,
    0.012,
)  # metres that a corner may slide in each round
_LOOK_BACK = 4
_WRONG_WAY = 1e4  # what each metre against a one-way region costs


class Route(NamedTuple):
    """A polyline whose corners know their place, and their rim if `side` is 0 or more."""

    points: Floats
    place: Indices  # -1 for a start that lies in no place
    cell: Indices
    side: Indices
    share: Floats

    def pick(self, corners: Indices | list[int] | slice) -> "Route":
        return Route._make(np.array(column[corners]) for column in self)

    def pinned(self, corner: int) -> "Route":
        """Return the route with one corner that must not slide."""
        side = self.side.copy()
        side[corner] = FIXED
        return self._replace(side=side)

    def then(self, rest: "Route") -> "Route":
        return Route(*(np.concatenate(columns) for columns in zip(self, rest, strict=True)))

    @property
    def entries(self) -> Indices:
        """The corners at which a new cell has just been entered, or strips have just been crossed."""
        return np.flatnonzero((self.cell[1:] != self.cell[:-1]) & (self.cell[1:] != OVER_STRIPS)) + 1


def pull_taut(fences: Fences, route: Route, zones: Zones = NO_ZONES) -> Route:
    """Return a route through the same places that costs no more, and locally the least."""
    return Route(*_shorten_in_rounds(fences, zones, route))


@njit(cache=True, nogil=True, error_model="numpy")
def _shorten_in_rounds(
    fences: Fences, zones: Zones, route: Route
) -> tuple[Floats, Indices, Indices, Indices, Floats]:
    points, place, cell, side, share = route
    for step in _STEPS:
        kept, points, side, share = _shorten(fences, zones, Route(points, place, cell, side, share), step)
        place, cell = place[kept], cell[kept]
    return points, place, cell, side, share


@njit(cache=True, nogil=True, error_model="numpy")
def _shorten(
    fences: Fences, zones: Zones, route: Route, step: float
) -> tuple[Indices, Floats, Indices, Floats]:
    """Offer each corner a slide either way, and pick the shortest chain, which may skip corners."""
    count, width = len(route.place), len(_SHIFTS)
    points, shares = np.empty((count * width, 2)), np.empty(count * width)
    sides, parent = np.empty(count * width, np.int64), np.full(count * width, -1)
    best = np.full(count * width, math.inf)
    for option in range(count * width):
        corner, shift = option // width, _SHIFTS[option % width]
        side, share = route.side[corner], route.share[corner]
        here = route.points[corner, 0], route.points[corner, 1]
        if shift:
            if side < 0:
                continue
            side, share = slide(fences.rims, side, share, shift * step)
            here = rim_point(fences.rims, side, share)
        sides[option], shares[option], points[option, 0], points[option, 1] = side, share, here[0], here[1]
        if corner == 0:
            best[option] = 0.0
        earliest = max(corner - 1, 0)  # skip corners only within one place
        while earliest > max(corner - _LOOK_BACK, 0) and route.place[earliest - 1] == route.place[corner - 1]:
            earliest -= 1
        for before in range(earliest * width, corner * width):
            if best[before] == math.inf:
                continue
            there, origin = (points[before, 0], points[before, 1]), before // width
            length = distance(there, here)
            total = best[before] + length + 1e-7  # of equal chains, take the one with fewer corners
            if len(zones.boxes) and total < best[option]:
                cost, _, backwards = weigh_move(zones, there, here)
                total += cost - length + _WRONG_WAY * max(backwards - ACROSS * length, 0.0)
            if total >= best[option]:
                continue
            if shift == 0 and before == (corner - 1) * width:
                allowed = True  # the route as it was
            elif route.cell[corner] == OVER_STRIPS:
                allowed = False
            elif route.place[origin] == route.place[corner]:
                allowed = first_exit(fences.places, there, here)[1] < 0
            else:
                allowed = length <= PLAIN_CROSSING * fences.margin and route.place[origin] >= 0
                allowed = allowed and can_cross(fences, there, here, route.cell[origin], route.cell[corner])
            if allowed:
                best[option], parent[option] = total, before
    chain = [(count - 1) * width + np.argmin(best[-width:])]
    while parent[chain[-1]] >= 0:
        chain.append(parent[chain[-1]])
    chosen = np.array(chain[::-1])
    return chosen // width, points[chosen], sides[chosen], shares[chosen]
