"""Ways from wherever the robot stands onto the roadmap, and on into the neighbouring places."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from comp_ltl_ros.world.fences import rim_point
from comp_ltl_ros.world.graph import spread, trace_back
from comp_ltl_ros.world.portals import PLAIN_CROSSING, landings
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.segments import first_exit
from comp_ltl_ros.world.shapes import Floats, Indices, Point, path_length
from comp_ltl_ros.world.strips import strip_landings, strips_between
from comp_ltl_ros.world.taut import FIXED, OVER_STRIPS, Route, pull_taut

_REACH = 1.0  # metres that a robot outside every place may go straight to get into one


@dataclass(frozen=True, eq=False)
class Foothold:
    """The way from a point into a place, and the nodes in sight from there."""

    route: Route  # just the point, if that lies in the place
    nodes: Indices
    distances: Floats  # from the point
    strips: tuple[int, ...] = ()  # the cells of any thin strips on the way

    @property
    def place(self) -> int:
        return int(self.route.place[-1])

    @property
    def crosses(self) -> bool:
        return bool(self.strips or self.route.cell[0] != self.route.cell[-1])


def footholds(roadmap: Roadmap, point: Point) -> list[Foothold]:
    """Return the place of a point, or for one within a margin, the places that it can step into."""
    here = np.array(point[:2], float)
    cell = roadmap.cells.locate(here)
    place = place_at(roadmap, here)
    start = _corner(here, place, cell)
    if place >= 0:
        return [Foothold(start, *roadmap.sighted(here, place))]

    options = landings(
        roadmap.fences, _within(roadmap, here, cell), cell, _REACH + roadmap.border_margin, True
    )
    found = [foothold for option in options if (foothold := _step_in(roadmap, start, *option))]
    if all(foothold.crosses for foothold in found):
        return found
    # With room in its own cell, the robot has no need to graze a border.
    return [
        f
        for f in found
        if not f.crosses or path_length(f.route.points) <= PLAIN_CROSSING * roadmap.border_margin
    ]


def footholds_over_strips(roadmap: Roadmap, point: Point) -> list[Foothold]:
    """Return the footholds of a point, and for one within a thin strip also those beyond further strips."""
    found = footholds(roadmap, point)
    near = PLAIN_CROSSING * roadmap.border_margin
    ways_in = (foothold.route.points for foothold in found if not foothold.crosses)
    if any(len(points) == 1 or path_length(points) <= near for points in ways_in):
        return found
    cell, fences = roadmap.cells.locate(point), roadmap.fences
    x, y = _within(roadmap, np.array(point[:2], float), cell)
    start = _corner(np.array([x, y]), -1, cell)
    for side, share, length in strip_landings(fences, (x, y), cell, _REACH + roadmap.border_margin):
        served = any(other.place == fences.rims.place[int(side)] for other in found)
        if not served and (foothold := _step_in(roadmap, start, side, share, length)):
            landing = foothold.route.pick(slice(1, None)).pinned(0)
            route = start.then(_corner(landing.points[0], -1, OVER_STRIPS)).then(landing)
            strips = strips_between(fences, start.points[0], landing.points[0], cell)
            found.append(replace(foothold, route=route, strips=strips))
    return found


def _step_in(roadmap: Roadmap, start: Route, side: float, share: float, length: float) -> Foothold | None:
    """Return the foothold at a rim point, unless the straight move there comes too near to a wall."""
    rims, side = roadmap.fences.rims, int(side)
    place, landing = int(rims.place[side]), np.array(rim_point(rims, side, share))
    if not _keeps_clear(roadmap, start.points[0], landing):
        return None
    nodes, distances = roadmap.sighted(landing, place)
    corner = int(np.searchsorted(roadmap.nodes.side, side))  # a node, even where none is in sight
    nodes = np.append(nodes, corner)
    distances = np.append(distances, np.hypot(*(roadmap.nodes.points[corner] - landing)))
    step = _corner(landing, place, roadmap.places[place].cell, side, share)
    return Foothold(start.then(step), nodes, distances + length)


def place_at(roadmap: Roadmap, point: Floats) -> int:
    """Return the place that holds a point, or -1."""
    grid = roadmap.fences.places
    beyond = (grid.left - 1.0, point[1] + 1e-3)
    leaving, side = first_exit(grid, (point[0], point[1]), beyond)
    place = int(roadmap.fences.rims.place[side]) if leaving <= 1 else -1
    return place if place >= 0 and shapely.contains_xy(roadmap.places[place].area, *point) else -1


class Ways:
    """Every entry point of a neighbouring place that a point leads to without entering anything else."""

    def __init__(self, roadmap: Roadmap, point: Point) -> None:
        self._roadmap = roadmap
        found = footholds(roadmap, point)
        self._own = [foothold for foothold in found if not foothold.crosses]
        self._direct = [foothold.route for foothold in found if foothold.crosses]
        passable = np.zeros(len(roadmap.places), bool)
        passable[[foothold.place for foothold in self._own]] = True
        seeds = np.concatenate([np.zeros(0, np.int64), *(foothold.nodes for foothold in self._own)])
        costs = np.concatenate([np.zeros(0), *(foothold.distances for foothold in self._own)])
        self._cost, self._parent = spread(roadmap.graph, seeds, costs, passable)
        self._entries = np.flatnonzero(np.isfinite(self._cost) & ~passable[roadmap.graph.place])

        nodes = roadmap.nodes
        self.points: Floats = np.vstack([nodes.points[self._entries], *(r.points[-1] for r in self._direct)])
        self.places: Indices = np.hstack([nodes.place[self._entries], *(r.place[-1] for r in self._direct)])
        self.distances: Floats = np.hstack(
            [self._cost[self._entries], *(path_length(r.points) for r in self._direct)]
        )

    def route(self, entry: int) -> Floats:
        """Return the taut polyline to one of the entry points."""
        if entry >= len(self._entries):
            return self._direct[entry - len(self._entries)].points
        return pull_taut(
            self._roadmap.fences, self._route_to_node(int(self._entries[entry])).pinned(-1)
        ).points

    def slack_route_to(self, point: Point) -> Route | None:
        """Return the way along the roadmap to a point in or beside the robot's own place, if there is one."""
        fences = self._roadmap.fences
        for goal in footholds(self._roadmap, point):
            for own in self._own:
                if goal.crosses or goal.place != own.place:
                    continue
                route = own.route
                if first_exit(fences.places, tuple(route.points[-1]), tuple(goal.route.points[-1]))[1] >= 0:
                    if not len(goal.nodes):
                        continue
                    route = self._route_to_node(
                        int(goal.nodes[np.argmin(self._cost[goal.nodes] + goal.distances)])
                    )
                return route.then(goal.route.pick(slice(None, None, -1)))
        return None

    def _route_to_node(self, node: int) -> Route:
        path = self._roadmap.nodes.pick(np.array(trace_back(self._parent, node)))
        return next(own for own in self._own if own.place == path.place[0]).route.then(path)


def _corner(point: Floats, place: int, cell: int, side: int = FIXED, share: float = 0.0) -> Route:
    return Route(point[None], np.array([place]), np.array([cell]), np.array([side]), np.array([share]))


def _within(roadmap: Roadmap, point: Floats, cell: int) -> tuple[float, float]:
    """Return the point, or if it lies right on its cell's border, one a hair inside."""
    turns = np.exp(1j * (np.arange(16) + 0.3) * np.pi / 8)
    options = point + 1e-6 * np.vstack([[0, 0], np.column_stack([turns.real, turns.imag])])
    x, y = options[np.argmax(shapely.contains_xy(roadmap.cells.areas[cell], *options.T))]
    return x, y


def _keeps_clear(roadmap: Roadmap, start: Floats, end: Floats) -> bool:
    """Say whether a straight move stays as clear of everything solid as its start is, up to the margin."""
    line = shapely.linestrings([start, end])
    if shapely.covers(roadmap.free, line):
        return True
    wanted = roadmap.robot.radius + roadmap.margin
    window = shapely.buffer(line, 2 * wanted).bounds
    floor = shapely.clip_by_rect(roadmap.arena.floor, *window)
    had = min(shapely.distance(floor.boundary, shapely.points(start)), wanted)
    return bool(floor.covers(line) and shapely.distance(floor.boundary, line) >= had - 0.01)
