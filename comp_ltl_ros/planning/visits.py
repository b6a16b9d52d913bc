"""Takes a route deep into the regions that it visits, and gives each of its legs room."""

import itertools
import math
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
import shapely

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.fences import rim_point
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.room import slid_crossing, widened
from comp_ltl_ros.world.segments import first_exit
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Area, Floats, Indices, grown
from comp_ltl_ros.world.taut import FIXED, OVER_STRIPS, Route, pull_taut
from comp_ltl_ros.world.ways import Ways

FARTHEST = 2.5  # metres from its route within which a visit looks for depth
DEPTH_STEPS = 5  # of the bisection for the greatest depth in a small region
SPARE = 0.02  # metres between the body and a region, with which it is clear of it


class Aims(NamedTuple):
    """The names whose being true can help a formula, and those whose being true can harm it."""

    wanted: Letter = frozenset()
    avoided: Letter = frozenset()

    @classmethod
    def of(cls, formula: Formula) -> Self:
        return cls(formula.names_wanted(), formula.names_wanted(False))


def body_clearance(roadmap: Roadmap) -> float:
    """Return how far from a region the robot's centre must be for its body to be out of it."""
    return roadmap.robot.radius + roadmap.pose_error + min(SPARE, roadmap.margin / 2)


def cut_at_visits(
    roadmap: Roadmap, route: Route, aims: Aims, *, rests: bool, also: Collection[int] = ()
) -> list[Route]:
    """Lead a route through a deep point of each visit, and return the parts between those points.

    A visit is an entry that makes a name true which the formula wants. A route that `rests` ends with one.
    The entries whose numbers are in `also` are visits too.
    """
    parts, begun, done, entries = [], route.pick(slice(0)), 0, route.entries.tolist()
    letters, wanted = roadmap.cells.letters, aims.wanted
    for number, entry in enumerate(entries):
        before = route.cell[entry - 1 - (route.cell[entry - 1] == OVER_STRIPS)]
        is_due = number in also or (rests and entry == entries[-1])
        if not is_due and not (letters[route.cell[entry]] - letters[before]) & wanted:
            continue
        leaving = entry + int(np.argmax(np.append(route.place[entry:], -2) != route.place[entry])) - 1
        stay = route.pick(slice(entry, leaving + 1))
        deep = deep_point(roadmap, stay, aims.avoided)
        way_in, way_out = (link(roadmap, stay.pick([end]), deep) for end in (0, -1))
        parts.append(begun.then(route.pick(slice(done, entry))).then(way_in))
        begun, done = way_out.pick(slice(None, None, -1)), leaving + 1
    return parts if rests else [*parts, begun.then(route.pick(slice(done, None)))]


def deep_point(roadmap: Roadmap, stay: Route, avoided: Letter = frozenset()) -> Floats:
    """Return the point nearest to a route within one place that has the room wanted, or else the most.

    Keeping the body off what is avoided comes before depth.
    """
    place, room = roadmap.places[stay.place[0]], roadmap.room
    line = shapely.linestrings(stay.points[np.r_[0, : len(stay.points)]])
    window = np.add(line.bounds, np.repeat([-FARTHEST, FARTHEST], 2))
    own, cell = (_clipped(area, window) for area in (place.area, roadmap.cells.areas[place.cell]))

    def deeper_by(metres: float) -> Area:
        return shapely.intersection(grown(cell, -roadmap.border_margin - metres), own)

    if (found := deeper_by(room.borders)).is_empty:
        own = _clear_of(roadmap, own, avoided - place.letter)
        inscribed = shapely.maximum_inscribed_circle(cell, ARC_TOLERANCE).length - 3 * ARC_TOLERANCE
        found = deeper_by(min(inscribed - roadmap.border_margin, room.borders))
    if found.is_empty:  # walls keep the robot from where the cell is deepest
        found, metres = own, 0.0
        for step in room.borders / 2 ** np.arange(1, DEPTH_STEPS + 1):
            if not (deeper := deeper_by(metres + step)).is_empty:
                found, metres = deeper, metres + step
    nearest = shapely.get_point(shapely.shortest_line(found, line), 0)
    if not shapely.dwithin(own.boundary, nearest, max(room.walls, 1e-3)):
        return shapely.get_coordinates(nearest)[0]
    for inset in (room.walls, room.walls / 2, 1e-3):
        if inset > 0 and not (clear := shapely.intersection(found, grown(own, -inset))).is_empty:
            return shapely.get_coordinates(shapely.shortest_line(clear, line))[0]
    return stay.points[0]


def _clear_of(roadmap: Roadmap, area: Area, names: Letter) -> Area:
    """Return the part of an area in which the body is off some regions, or all of it if there is none."""
    cells, most = roadmap.cells, roadmap.robot.radius + roadmap.border_margin
    near = [cells.areas[cell] for cell in cells.near(area, most).tolist() if cells.letters[cell] & names]
    for clearance in (most, body_clearance(roadmap)) if near else ():
        if not (clear := area.difference(grown(shapely.union_all(near), clearance))).is_empty:
            return clear
    return area


def link(roadmap: Roadmap, corner: Route, point: Floats) -> Route:
    """Return the way from a corner to a point of the same place."""
    if first_exit(roadmap.fences.places, tuple(corner.points[0]), tuple(point))[1] < 0:
        return corner.then(_through(corner, point[None]))
    way = Ways(roadmap, corner.points[0]).slack_route_to(point)
    assert way is not None, "a place is connected"
    return corner.then(way.pick(slice(1, None)))


def with_room(roadmap: Roadmap, route: Route) -> Route:
    """Return a route with the same ends and crossings, as far from walls and borders as there is room."""
    route = pull_taut(roadmap.fences, route.pinned(0).pinned(-1), roadmap.zones)
    cuts = [0, *(np.flatnonzero(np.diff(route.place)) + 1), len(route.place)]
    stays, slack = [route.pick(slice(*ends)) for ends in itertools.pairwise(cuts)], set[int]()
    for index in range(len(stays) - 1):
        near, far = stays[index : index + 2]
        if near.side[-1] == FIXED or far.side[0] == FIXED:
            continue
        if (rim := _last_rim(roadmap, near.pick([-1]), far.points[0])) is not None:
            stays[index] = near = near.then(rim)
            slack.add(index)
        if (rim := _last_rim(roadmap, far.pick([0]), near.points[-1])) is not None:
            stays[index + 1] = far = rim.then(far)
            slack.add(index + 1)
        crossing = near.side[-1], near.share[-1], far.side[0], tuple(far.points[0])
        if len(steps := slid_crossing(roadmap.fences, roadmap.room, *crossing)):
            stays[index] = near.then(_on_rim(roadmap, near, steps[:, 0].astype(int), steps[:, 1]))
            stays[index + 1] = _on_rim(roadmap, far, steps[::-1, 2].astype(int), steps[::-1, 3]).then(far)
            slack |= {index, index + 1}
    for index, stay in enumerate(stays):
        if len(stay.place) > 1 and 0 <= stay.place[0] < len(roadmap.places):
            taut = (
                pull_taut(roadmap.fences, stay.pinned(0).pinned(-1), roadmap.zones)
                if index in slack
                else stay
            )
            before, after = stays[max(index - 1, 0)], stays[min(index + 1, len(stays) - 1)]
            entered = int(before.cell[0]), int(stay.cell[0]), int(after.cell[0])
            stays[index] = _through(stay, widened(roadmap.fences, roadmap.room, entered, taut.points))
    return Route._make(map(np.concatenate, zip(*stays, strict=True)))


def _last_rim(roadmap: Roadmap, corner: Route, beyond: Floats) -> Route | None:
    """Return where a crossing from a corner leaves the corner's place, unless that is at once."""
    places, start, end = roadmap.fences.places, tuple(corner.points[0]), tuple(beyond)
    share, side = first_exit(places, start, end)
    if (
        side < 0
        or share * math.dist(start, end) < SPARE
        or roadmap.fences.rims.place[side] != corner.place[0]
    ):
        return None
    point, (first, last) = corner.points[0] + share * (beyond - start), places.segments[side].reshape(2, 2)
    return _on_rim(
        roadmap, corner, np.array([side]), np.array([math.dist(first, point) / math.dist(first, last)])
    )


def _clipped(area: Area, window: Floats) -> Area:
    inside = (window[:2] <= area.bounds[:2]).all() and (area.bounds[2:] <= window[2:]).all()
    return area if inside else shapely.intersection(area, shapely.box(*window))


def _through(stay: Route, points: Floats) -> Route:
    """Return a route through some points of a stay's place."""
    count = len(points)
    place, cell, side = (np.full(count, value) for value in (stay.place[0], stay.cell[0], FIXED))
    return Route(points, place, cell, side, np.zeros(count))


def _on_rim(roadmap: Roadmap, stay: Route, sides: Indices, shares: Floats) -> Route:
    points = [rim_point(roadmap.fences.rims, side, share) for side, share in zip(sides, shares, strict=True)]
    return _through(stay, np.array(points))._replace(side=sides, share=shares)
