"""From a run's nodes to taut legs."""

import itertools

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.planning.narrows import Aims
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.problem import Run
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.visits import cut_at_visits, deep_point, link, with_room
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Indices, grown
from comp_ltl_ros.world.strips import strips_between
from comp_ltl_ros.world.taut import FIXED, OVER_STRIPS, Route, pull_taut
from comp_ltl_ros.world.ways import Foothold, Ways


def lay_out(system: TransitionSystem, footholds: list[Foothold], run: Run, formula: Formula) -> Plan:
    """Return the plan that drives a run. The formula says what is visited and what is avoided."""
    roadmap, aims = system.roadmap, Aims(formula.names_wanted(), formula.names_wanted(False))
    path = _route(system, run.prefix)
    prefix = next(f for f in footholds if f.place == path.place[0]).route.then(path)
    prefix = pull_taut(roadmap.fences, prefix.pick(slice(0, 1 + max(prefix.entries, default=0))))
    if run.cycle is None:
        parts = [prefix]
        if roadmap.roomy:
            parts = cut_at_visits(roadmap, prefix, aims, rests=True)
        return Plan(_legs(system, aims, *parts), optimal=run.optimal)

    cycle = _legs_of_cycle(system, _taut_cycle(roadmap, _route(system, run.cycle)), aims)
    way = Ways(roadmap, prefix.points[-1]).slack_route_to(cycle[0].route[0])
    assert way is not None, "the prefix ends in the place where the cycle begins"
    parts = [pull_taut(roadmap.fences, prefix.then(way.pick(slice(1, None))))]
    if roadmap.roomy:
        parts = cut_at_visits(roadmap, parts[0], aims, rests=False)
        if len(parts) > 1 and not len(parts[-1].entries):  # the cycle's own start serves the last visit
            parts[-2:] = [parts[-2].then(parts[-1].pick(slice(1, None)))]
    return Plan(_legs(system, aims, *parts), cycle, run.optimal)


def settle(system: TransitionSystem, footholds: list[Foothold]) -> Leg | None:
    """Return the leg that takes a robot from near a border well into the cell that it is in, if it can."""
    roadmap = system.roadmap
    route = next((foothold.route for foothold in footholds if not foothold.crosses), None)
    if route is None:
        return None
    landing = route.pick([-1])
    points = np.vstack([route.points[:-1], link(roadmap, landing, deep_point(roadmap, landing)).points])
    letter = system.letters[place := int(landing.place[0])]
    return Leg(system.task(letter, -1, place), letter, points)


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
    return Leg(system.task(letter, -1, place), letter, shapely.get_coordinates(substring(line, 0, length)))


def _route(system: TransitionSystem, path: Indices) -> Route:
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
        return _legs(system, aims, cycle)
    # Opened just before that entry, the route has each of its stays in one piece.
    opened = _turned(cycle, len(cycle.place) - 2 - int(cycle.cell[-2] == OVER_STRIPS))
    *parts, last = cut_at_visits(system.roadmap, opened, aims, rests=False)
    if not parts:
        return _legs(system, aims, cycle)
    legs = _legs(system, aims, last.then(parts[0].pick(slice(1, None))), *parts[1:])
    start = len(last.entries) + 1
    return legs[start:] + legs[:start]


def _legs(system: TransitionSystem, aims: Aims, *parts: Route) -> tuple[Leg, ...]:
    """Cut routes into legs. Each ends at an entry, but for the last of a route, which goes on to its end."""
    legs = []
    for part in (part for part in parts if len(part.entries)):
        route = with_room(system.roadmap, part, aims) if system.roadmap.roomy else part
        ends = itertools.pairwise([0, *route.entries[:-1], len(route.place) - 1])
        legs += [_leg(system, route.pick(slice(first, last + 1))) for first, last in ends]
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
