"""From routes along the roadmap to taut legs."""

import functools
import itertools
from collections.abc import Collection

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.planning.plan import Leg
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.visits import Aims, cut_at_visits, deep_point, link, with_room
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Indices, grown
from comp_ltl_ros.world.strips import strips_between
from comp_ltl_ros.world.taut import FIXED, KEPT, OVER_STRIPS, Route, pull_taut
from comp_ltl_ros.world.ways import Foothold, Ways

_STRAYING = 0.03  # metres that a route may lose against a one-way region, in rounding its corners


def legs_along(
    system: TransitionSystem, route: Route, aims: Aims, *, rests: bool, visits: Collection[int]
) -> tuple[Leg, ...]:
    """Return a leg for each entry of a route, or a single one if it has none.

    A route that `rests` may end anywhere in its last place. The entries numbered in `visits` are visits
    whatever the formula wants.
    """
    roadmap = system.roadmap
    if rests and not len(route.entries):
        return ()
    route = route.pick(slice(1 + route.entries[-1])) if rests else route.pinned(-1)
    taut = pull_taut(roadmap.fences, route.pinned(0), roadmap.zones)
    if not roadmap.roomy:
        return _cut(system, taut)
    parts = _visiting(roadmap, taut, aims, rests, visits)
    roomy = [_with_room(roadmap, part) for part in parts]
    if roadmap.zones:  # room is no excuse for going against a one-way region
        roomy = [
            wide
            if _backwards(roadmap, wide) <= _STRAYING
            else pull_taut(roadmap.fences, part.pinned(0).pinned(-1), roadmap.zones)
            for wide, part in zip(roomy, parts, strict=True)
        ]
        if sum(_backwards(roadmap, part) for part in roomy) > _backwards(roadmap, taut) + _STRAYING * len(
            roomy
        ):
            roomy = [taut]
    return _cut(system, *roomy)


def legs_round(
    system: TransitionSystem, prefix: Route, lap: Route, aims: Aims
) -> tuple[tuple[Leg, ...], tuple[Leg, ...]]:
    """Return the legs of a prefix and of a closed route, which begins anywhere in the prefix's last place."""
    roadmap = system.roadmap
    prefix = pull_taut(roadmap.fences, prefix.pick(slice(0, 1 + max(prefix.entries, default=0))))
    cycle = _legs_of_cycle(system, _taut_cycle(roadmap, lap), aims)
    way = Ways(roadmap, prefix.points[-1]).slack_route_to(cycle[0].route[0])
    assert way is not None, "the prefix ends in the place where the cycle begins"
    parts = [pull_taut(roadmap.fences, prefix.then(way.pick(slice(1, None))))]
    if roadmap.roomy:
        parts = _visiting(roadmap, parts[0], aims, False, ())
    return _legs(system, *parts), cycle


def standing_leg(system: TransitionSystem, route: Route) -> Leg:
    """Return the leg along a route that enters nothing."""
    letter = system.letters[place := int(route.place[-1])]
    points = route.points if len(route.points) > 1 else route.points[[0, 0]]
    return Leg(system.task(letter, -1, place), letter, points, enters=False)


def _visiting(
    roadmap: Roadmap, route: Route, aims: Aims, rests: bool, visits: Collection[int]
) -> list[Route]:
    """Cut a route at its visits. If it has a given end, that serves a visit in its last place."""
    parts = cut_at_visits(roadmap, route, aims, rests=rests, also=visits)
    if len(parts) > 1 and not len(parts[-1].entries):
        parts[-2:] = [parts[-2].then(parts[-1].pick(slice(1, None)))]
    return parts


def _with_room(roadmap: Roadmap, route: Route) -> Route:
    """Give a route room, but keep the corners at which it rounds a zone."""
    cuts = [0, *np.flatnonzero(route.side[1:-1] == KEPT) + 1, len(route.side) - 1]
    first, *rest = (with_room(roadmap, route.pick(slice(a, b + 1))) for a, b in itertools.pairwise(cuts))
    return functools.reduce(lambda so_far, part: so_far.then(part.pick(slice(1, None))), rest, first)


def _backwards(roadmap: Roadmap, route: Route) -> float:
    return float(np.sum(roadmap.zones.along(route.points).backwards))


def settle(system: TransitionSystem, footholds: list[Foothold]) -> Leg | None:
    """Return the leg that takes a robot from near a border well into the cell that it is in, if it can."""
    roadmap = system.roadmap
    route = next((foothold.route for foothold in footholds if not foothold.crosses), None)
    if route is None:
        return None
    landing = route.pick([-1])
    points = np.vstack([route.points[:-1], link(roadmap, landing, deep_point(roadmap, landing)).points])
    letter = system.letters[place := int(landing.place[0])]
    return Leg(system.task(letter, -1, place), letter, points, enters=False)


def approach(system: TransitionSystem, leg: Leg, place: int) -> Leg | None:
    """Return the part of a leg from a place that keeps the robot's body short of the border.

    There is none if the robot is about there already.
    """
    roadmap, line = system.roadmap, shapely.linestrings(leg.route)
    cells, clearance = roadmap.cells, roadmap.robot.radius + roadmap.border_margin
    beyond = next(way[1] for move in itertools.pairwise(leg.route) if len(way := cells.crossed(*move)) > 1)
    nearby = shapely.intersection(cells.areas[beyond], shapely.buffer(line.envelope, 2 * clearance))
    clear, crossed = (
        shapely.line_locate_point(line, shapely.points(shapely.get_coordinates(part)))
        for part in (shapely.difference(line, grown(nearby, clearance)), shapely.intersection(line, nearby))
    )
    length = clear[clear < crossed.min(initial=np.inf)].max(initial=0.0)  # a deep visit is clear again
    if length < clearance:
        return None
    letter = system.letters[place]
    return Leg(
        system.task(letter, -1, place),
        letter,
        shapely.get_coordinates(substring(line, 0, length)),
        enters=False,
    )


def route_along(system: TransitionSystem, path: Indices) -> Route:
    """Return the route along some nodes. It keeps each crossing of strips whole, and just where it is."""
    graph, cell = system.graph, system.nodes.cell
    if cell[path[-1]] == OVER_STRIPS:
        path = np.append(path, graph.target[graph.first[path[-1]]])
    route = system.nodes.pick(path[1:] if cell[path[0]] == OVER_STRIPS else path)
    crossings = np.flatnonzero(route.cell == OVER_STRIPS)
    route.side[crossings - 1] = route.side[crossings + 1] = FIXED
    return route


def _taut_cycle(roadmap: Roadmap, cycle: Route) -> Route:
    """Pull a closed route taut, holding it by two opposite entries in turn."""
    count = len(cycle.entries)
    for legs in (count // 2, count - count // 2) * 2:
        cycle = _turned(cycle, cycle.entries[legs - 1])
        taut = pull_taut(roadmap.fences, cycle.pinned(0).pinned(-1))
        taut.side[[0, -1]] = cycle.side[0]
        cycle = taut
    return cycle


def _turned(cycle: Route, corner: int) -> Route:
    """Return a closed route that begins and ends at another of its corners."""
    return cycle.pick(np.r_[corner : len(cycle.place), 1 : corner + 1])


def _legs_of_cycle(system: TransitionSystem, cycle: Route, aims: Aims) -> tuple[Leg, ...]:
    """Return the legs of a closed route that begins and ends at an entry."""
    if not system.roadmap.roomy:
        return _legs(system, cycle)
    # Opened just before that entry, the route has each of its stays in one piece.
    opened = _turned(cycle, len(cycle.place) - 2 - int(cycle.cell[-2] == OVER_STRIPS))
    *parts, last = cut_at_visits(system.roadmap, opened, aims, rests=False)
    if not parts:
        return _legs(system, cycle)
    legs = _legs(system, last.then(parts[0].pick(slice(1, None))), *parts[1:])
    start = len(last.entries) + 1
    return legs[start:] + legs[:start]


def _legs(system: TransitionSystem, *parts: Route) -> tuple[Leg, ...]:
    """Return the legs of those routes that enter anything, with room if the roadmap keeps any."""
    roadmap, routes = system.roadmap, [part for part in parts if len(part.entries)]
    return _cut(system, *(with_room(roadmap, route) if roadmap.roomy else route for route in routes))


def _cut(system: TransitionSystem, *routes: Route) -> tuple[Leg, ...]:
    """Cut routes into legs. Each ends at an entry, but for the last of a route, which goes on to its end."""
    legs = []
    for route in routes:
        if len(entries := route.entries):
            ends = itertools.pairwise([0, *entries[:-1], len(route.place) - 1])
            legs += [_leg(system, route.pick(slice(first, last + 1))) for first, last in ends]
        else:
            legs.append(standing_leg(system, route))
    return tuple(legs)


def _leg(system: TransitionSystem, route: Route) -> Leg:
    letters, target = system.roadmap.cells.letters, int(route.place[-1])
    left, marked = letters[route.cell[0]], route.cell == OVER_STRIPS
    if not marked.any():
        place = int(route.place[route.cell == route.cell[0]].max())
        return Leg(system.task(left, place, target), system.letters[target], route.points)
    far = int(marked.argmax())
    ends = route.points[far - 1], route.points[far]
    via = tuple(letters[cell] for cell in strips_between(system.roadmap.fences, *ends, int(route.cell[0])))
    return Leg(system.task(left, -1, target), system.letters[target], route.points[~marked], via)
