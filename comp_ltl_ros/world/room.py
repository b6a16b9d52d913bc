"""Moves a taut route away from walls and borders, as far as there is room.

A point's *ease* is 0 where it just keeps the margins, and 1 where it has all the room that is wanted.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.fences import Fences, rim_point, slide
from comp_ltl_ros.world.portals import PLAIN_CROSSING, landings
from comp_ltl_ros.world.segments import (
    XY,
    between,
    distance,
    ends,
    first_exit,
    gap,
    nearest_share,
    sides_within,
)
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Floats

GATE_SPACING = 0.08  # metres along a route between the lines on which it is moved sideways
GATE_TURN = 0.3  # radians between two such lines at a corner
SIDESTEP = 0.01  # metres between the points tried on one line
SLIDE = 0.02  # metres between the crossings tried along a border
WIDENING = 0.5  # metres of room gained for each metre from an end of the route that has less
BODY_CLEAR = 0.8  # of the room from borders: with the default margin, this much keeps the body out
_EASE_OF_BODY = 0.2  # so low, that keeping the body out comes before keeping far from walls

Entered = tuple[int, int, int]  # the cells before, along and after a route, from which it needs no room


class Room(NamedTuple):
    """Metres that a route would like to keep on top of its margins."""

    walls: float = 0.0
    borders: float = 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def widened(fences: Fences, room: Room, entered: Entered, route: Floats) -> Floats:
    """Return the shortest polyline near a taut one that has as much ease as there is, with the same ends.

    The route lies within one place. If the result would not, the route itself is returned.
    """
    gates, total, driven = [(route[0, 0], route[0, 1], route[0, 0], route[0, 1])], 0.0, 0.0
    first, last, heading = (route[0, 0], route[0, 1]), (route[-1, 0], route[-1, 1]), math.nan
    for corner in range(1, len(route)):
        total += math.hypot(route[corner, 0] - route[corner - 1, 0], route[corner, 1] - route[corner - 1, 1])
    for corner in range(1, len(route)):
        a, b = (route[corner - 1, 0], route[corner - 1, 1]), (route[corner, 0], route[corner, 1])
        length = math.hypot(b[0] - a[0], b[1] - a[1])
        if length < 1e-4:
            continue
        before, heading = heading, math.atan2(b[1] - a[1], b[0] - a[0])
        if not math.isnan(before):
            turn = (heading - before + math.pi) % math.tau - math.pi
            count = int(abs(turn) / GATE_TURN) + 1
            for step in range(count):
                angle = before + turn * (step + 0.5) / count
                gates.append(_gate(fences, room, entered, a, angle, first, last, driven, total - driven))
        count = int(length / GATE_SPACING) + 1
        for step in range(1, count):
            here, along = between(a, b, step / count), driven + length * step / count
            gates.append(_gate(fences, room, entered, here, heading, first, last, along, total - along))
        driven += length
    gates.append((last[0], last[1], last[0], last[1]))
    result = _without_spikes(fences, room, entered, _string_through(np.array(gates)))
    for corner in range(1, len(result)):
        a, b = (result[corner - 1, 0], result[corner - 1, 1]), (result[corner, 0], result[corner, 1])
        if first_exit(fences.places, a, b)[1] >= 0:
            return route
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def slid_crossing(fences: Fences, room: Room, side: int, share: float, far_side: int, far: XY) -> Floats:
    """Slide a crossing along its border, to the nearest spot that has as much ease as there is.

    Return a row (side, share, far side, far share) for each small step on the way: none if it stays.
    """
    rims, reach = fences.rims, PLAIN_CROSSING * fences.margin
    cells = rims.cell[side], rims.cell[far_side]
    most, best = _ease_of_crossing(fences, room, cells, rim_point(rims, side, share), far), np.empty((0, 4))
    for direction in (1, -1):
        steps, last = np.empty((int(2.5 * max(room) / SLIDE), 4)), far
        for step in range(len(steps) if most < 1 else len(best)):
            near_side, near_share = slide(rims, side, share, direction * SLIDE * (step + 1))
            near, found = rim_point(rims, near_side, near_share), False
            options = landings(fences, near, cells[0], reach, False)
            for option in options:
                landing = rim_point(rims, int(option[0]), option[1])
                if rims.place[int(option[0])] == rims.place[far_side] and distance(landing, last) < reach:
                    steps[step, 0], steps[step, 1] = near_side, near_share
                    steps[step, 2], steps[step, 3], last, found = option[0], option[1], landing, True
            if not found:
                break
            ease = _ease_of_crossing(fences, room, cells, near, last)
            if ease > most + 0.01 or (ease >= most and step + 1 < len(best)):
                most, best = ease, steps[: step + 1].copy()
            if ease >= 1:
                break
    return best


@njit(cache=True, error_model="numpy")
def _ease_of_crossing(fences: Fences, room: Room, cells: tuple[int, int], near: XY, far: XY) -> float:
    """Return the ease of a move from one cell into another. Only the borders of third cells count."""
    least, middle = 1.0, between(near, far, 0.5)
    rows = _fences_near(fences, room, middle, distance(near, far) / 2, (cells[0], cells[0], cells[1]))
    for share in (0.0, 0.5, 1.0):
        least = min(least, _ease(rows, between(near, far, share)))
    return least


@njit(cache=True, error_model="numpy")
def _fences_near(fences: Fences, room: Room, point: XY, reach: float, entered: Entered) -> Floats:
    """Return rows (x0, y0, x1, y1, margin, room, is a border) for the outlines of walls and other cells."""
    walls = sides_within(fences.walls, point, reach + room.walls)
    borders = sides_within(fences.borders, point, reach + room.borders + fences.margin)
    rows, count = np.empty((len(walls) + len(borders), 7)), 0
    for side in walls:  # these outlines have the margin in them already
        rows[count, :4] = fences.walls.segments[side]
        rows[count, 4], rows[count, 5], rows[count, 6], count = 0.0, room.walls, 0.0, count + 1
    for side in borders:
        if fences.border_cell[side] not in entered:
            rows[count, :4] = fences.borders.segments[side]
            rows[count, 4], rows[count, 5], rows[count, 6] = fences.margin, room.borders, 1.0
            count += 1
    return rows[:count]


@njit(cache=True, error_model="numpy", _nrt=False)
def _ease(rows: Floats, point: XY) -> float:
    least = 1.0
    for row in range(len(rows)):
        a, b = ends(rows, row)
        share = (gap(point, a, b) - rows[row, 4] + ARC_TOLERANCE) / max(rows[row, 5], ARC_TOLERANCE)
        if rows[row, 6] and share < BODY_CLEAR:
            share *= _EASE_OF_BODY / BODY_CLEAR
        elif rows[row, 6]:
            share = 1 - (1 - share) * (1 - _EASE_OF_BODY) / (1 - BODY_CLEAR)
        least = min(least, share)
    return least


@njit(cache=True, error_model="numpy")
def _gate(
    fences: Fences,
    room: Room,
    entered: Entered,
    point: XY,
    heading: float,
    first: XY,
    last: XY,
    driven: float,
    left: float,
) -> tuple[float, float, float, float]:
    """Return the left and right end of the stretch across a route that has the most ease."""
    steps = int(1.5 * max(room) / SIDESTEP)
    x, y = -SIDESTEP * math.sin(heading), SIDESTEP * math.cos(heading)
    rows = _fences_near(fences, room, point, steps * SIDESTEP, entered)
    low, high = -steps, steps
    if len(rows):
        for row in range(len(rows)):
            a, b = ends(rows, row)
            at_most = min(gap(first, a, b) + WIDENING * driven, gap(last, a, b) + WIDENING * left)
            rows[row, 5] = min(rows[row, 5], at_most - rows[row, 4])
        ease, best = np.full(2 * steps + 1, -1.0), 0
        ease[steps] = _ease(rows, point)
        for direction in (1, -1):
            end = point[0] + direction * steps * x, point[1] + direction * steps * y
            for step in range(1, int(min(first_exit(fences.places, point, end)[0], 1) * steps) + 1):
                offset = direction * step
                here = ease[steps + offset] = _ease(rows, (point[0] + offset * x, point[1] + offset * y))
                if here > ease[steps + best] or (here == ease[steps + best] and step < abs(best)):
                    best = offset
        low = high = best
        while low > -steps and ease[steps + low - 1] >= max(ease[steps + best] - 0.02, 0):
            low -= 1
        while high < steps and ease[steps + high + 1] >= max(ease[steps + best] - 0.02, 0):
            high += 1
    return point[0] + high * x, point[1] + high * y, point[0] + low * x, point[1] + low * y


@njit(cache=True, error_model="numpy")
def _string_through(gates: Floats) -> Floats:
    """Return the shortest polyline through rows (left x, y, right x, y), by the funnel algorithm."""
    corners, apex = [ends(gates, 0)[0]], 0
    while apex < len(gates) - 1:
        here, left, right = corners[-1], apex + 1, apex + 1
        apex, corner = len(gates) - 1, ends(gates, len(gates) - 1)[0]
        for gate in range(left + 1, len(gates)):
            left_end, right_end = ends(gates, left)[0], ends(gates, right)[1]
            new_left, new_right = ends(gates, gate)
            if _turn(here, left_end, new_right) > 0:
                apex, corner = left, left_end
                break
            if _turn(here, right_end, new_left) < 0:
                apex, corner = right, right_end
                break
            left = gate if _turn(here, left_end, new_left) <= 0 else left
            right = gate if _turn(here, right_end, new_right) >= 0 else right
        corners.append(corner)
    return np.array(corners)


@njit(cache=True, error_model="numpy")
def _without_spikes(fences: Fences, room: Room, entered: Entered, route: Floats) -> Floats:
    """Drop each corner that gains no ease. Gates that cross each other at a sharp turn leave such."""
    kept = [(route[0, 0], route[0, 1])]
    for index in range(1, len(route)):
        kept.append((route[index, 0], route[index, 1]))
        while len(kept) > 2 and _is_needless(fences, room, entered, kept[-3], kept[-2], kept[-1]):
            kept.pop(-2)
    return np.array(kept)


@njit(cache=True, error_model="numpy")
def _is_needless(fences: Fences, room: Room, entered: Entered, a: XY, corner: XY, b: XY) -> bool:
    if first_exit(fences.places, a, b)[1] >= 0:
        return False
    rows = _fences_near(fences, room, corner, gap(corner, a, b), entered)
    least = _ease(rows, corner) - 0.02
    if _ease(rows, between(a, b, nearest_share(corner, a, b))) < least:
        return False
    for point in (a, b):
        least = min(least, _ease(_fences_near(fences, room, point, 0.0, entered), point) - 0.02)
    count = int(math.hypot(b[0] - a[0], b[1] - a[1]) / GATE_SPACING) + 2
    for step in range(1, count):
        point = between(a, b, step / count)
        if _ease(_fences_near(fences, room, point, 0.0, entered), point) < least:
            return False
    return True


@njit(inline="always")
def _turn(origin: XY, one: XY, other: XY) -> float:
    """Return a positive number if the other point lies to the left of the ray through the one."""
    return (one[0] - origin[0]) * (other[1] - origin[1]) - (one[1] - origin[1]) * (other[0] - origin[0])
