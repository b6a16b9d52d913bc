"""The roadmap: where a robot can drive in an arena while it keeps its margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.world.arena import Arena, Pose
from comp_ltl_ros.world.cells import ONE_BORDER, Cells, Letter
from comp_ltl_ros.world.fences import Fences, build_fences
from comp_ltl_ros.world.graph import Graph, build_graph
from comp_ltl_ros.world.portals import RimPoints, find_portals, sample_rims
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.room import Room
from comp_ltl_ros.world.segments import SegmentGrid, build_grid
from comp_ltl_ros.world.shapes import ARC_TOLERANCE, Area, Floats, Indices, grown, polygons, room_for_centre
from comp_ltl_ros.world.sight import SAME_POINT, sight_lines
from comp_ltl_ros.world.strips import StripCrossing, find_strip_crossings
from comp_ltl_ros.world.taut import Route
from comp_ltl_ros.world.zones import Zones, zones_for

DEFAULT_MARGIN = 0.05
STEERING = 0.6  # of the margin: what the robot needs beyond its pose error to be sure of its side of a border
WALL_ROOM = 0.15  # metres between the body and anything solid, where there is room
MAX_CELLS = 20_000
_BEND_PER_VIEW = 0.5  # radians along a curve between corners that cast sight lines


@dataclass(frozen=True, eq=False)
class Place:
    """A connected piece of a cell in which the robot's centre keeps the margin from walls and other cells."""

    cell: int
    letter: Letter
    area: Area


@dataclass(frozen=True, eq=False)
class Roadmap:
    """Nodes on the rims of the places, joined by sight lines within a place and by portals between two."""

    arena: Arena
    robot: Robot
    margin: float
    room: Room  # that plans keep on top of the margins where they can; none if they are tight
    cells: Cells
    free: Area  # where the centre keeps the margin from everything solid
    places: tuple[Place, ...]
    fences: Fences
    nodes: Route  # a table of all nodes, from which routes are picked
    graph: Graph  # costs are metres
    hubs: Indices  # the nodes at which sight lines may end
    hub_grid: SegmentGrid
    strip_crossings: tuple[StripCrossing, ...]  # not in `graph`, since what they write is not certain

    @property
    def pose_error(self) -> float:
        return self.robot.pose_error or 0.0

    @property
    def border_margin(self) -> float:
        """Metres that the centre keeps from a border, or goes past it if it crosses."""
        return self.fences.margin

    @property
    def roomy(self) -> bool:
        return any(self.room)

    @cached_property
    def zones(self) -> Zones:
        return zones_for(self.arena, self.robot)

    def start_pose(self, given: Sequence[float] | None = None) -> Pose:
        """Return `given` or else the arena's start, which must leave room for the robot's body."""
        x, y, _ = pose = self.arena.start_pose(given)
        if not shapely.contains_xy(self.free, x, y):
            check_start(self.arena, self.robot, pose)
        return pose

    def sighted(self, point: Floats, place: int) -> tuple[Indices, Floats]:
        """Return nodes that join a point of a place to the roadmap, and their distances."""
        hub_places = self.graph.place[self.hubs]
        found = sight_lines(self.fences.places, self.hub_grid, hub_places, point[None], np.array([place]))
        distances = np.hypot(*(self.hub_grid.segments[:, :2] - point).T)
        underfoot = np.flatnonzero((distances <= SAME_POINT) & (hub_places == place))
        found = np.concatenate([found[found >= 0], underfoot])
        return self.hubs[found], distances[found]


def check_start(arena: Arena, robot: Robot, pose: Pose) -> None:
    """Raise an InputError unless the robot's body has room at a pose."""
    x, y, _ = arena.start_pose(pose)
    if (room := arena.floor.boundary.distance(shapely.Point(x, y))) < robot.radius - 1e-6:
        raise InputError(
            f"the start ({x:g}, {y:g}) is {room:.3g} m from a wall or obstacle, "
            f"less than the robot's radius of {robot.radius:g} m"
        )


def build_roadmap(
    arena: Arena, robot: Robot, margin: float = DEFAULT_MARGIN, *, roomy: bool = False
) -> Roadmap:
    """Prepare an arena for planning. `roomy` plans keep the whole body clear wherever they can."""
    if not 0 <= margin < math.inf:
        raise InputError(f"the margin must be 0 or more metres, not {margin}")
    margin = max(float(margin), ONE_BORDER)
    pose_error = robot.pose_error or 0.0
    room = Room(max(WALL_ROOM - margin, pose_error), float(robot.radius)) if roomy else Room()
    cells, border_margin = Cells(arena), max(margin, pose_error + STEERING * margin)
    if len(cells.areas) > MAX_CELLS:
        raise LimitError(f"the regions overlap into more than the limit of {MAX_CELLS:,} cells")
    # Simplified before they are intersected, so that no place sticks out of `free`.
    free = shapely.simplify(room_for_centre(arena.floor, robot.radius + margin), ARC_TOLERANCE / 4)
    cores = polygons(shapely.simplify(grown(np.array(cells.areas), -border_margin), ARC_TOLERANCE / 4))
    areas = [area for area in polygons(shapely.MultiPolygon(cores).intersection(free)) if area.area > 1e-7]
    inner_points = shapely.STRtree(shapely.point_on_surface(areas))
    cell, place = inner_points.query(np.array(cells.areas), "intersects")
    place_cells = cell[np.argsort(place)]
    places = tuple(Place(c, cells.letters[c], a) for c, a in zip(place_cells.tolist(), areas, strict=True))
    shapely.prepare([free, *areas])
    fences = build_fences(areas, place_cells, polygons(free), cells.areas, border_margin)
    return Roadmap(arena, robot, margin, room, cells, free, places, fences, *_connect(fences))


def _connect(fences: Fences) -> tuple[Route, Graph, Indices, SegmentGrid, tuple[StripCrossing, ...]]:
    """Put a node on every rim corner and at both ends of every crossing, and join them."""
    rims = fences.rims
    samples, metres = sample_rims(rims)
    plain, rest = find_portals(fences, samples, metres)
    over_strips, strip_cells = find_strip_crossings(fences, samples.pick(rest), metres[rest], plain)
    side = np.concatenate([np.arange(len(rims.place)), plain.side.ravel(), over_strips.side.ravel()])
    share = np.concatenate([np.zeros(len(rims.place)), plain.share.ravel(), over_strips.share.ravel()])
    order = np.lexsort((share, side))
    side, share, rank = side[order], share[order], np.argsort(order)
    portals, strip_ends = np.split(rank[len(rims.place) :].reshape(-1, 2), [len(plain.side)])
    strip_crossings = tuple(map(StripCrossing, map(tuple, strip_ends.tolist()), strip_cells))
    points = RimPoints(side, share).points(rims)
    place = rims.place[side]

    index = np.arange(len(side))
    ring = rims.ring_first[side]
    following = np.where(np.diff(ring, append=-1) == 0, index + 1, rank[ring])
    at_portal = order >= len(rims.place)
    bend = np.where(at_portal, 0, np.maximum(-rims.turn[side], 0))
    hubs = np.flatnonzero(at_portal | (bend > 0))
    viewers = np.flatnonzero(at_portal | (np.diff(np.cumsum(bend) // _BEND_PER_VIEW, prepend=0) > 0))
    hub_grid = build_grid(np.tile(points[hubs], 2))
    seen = sight_lines(fences.places, hub_grid, place[hubs], points[viewers], place[viewers])
    one = np.concatenate([index, portals[:, 0], viewers[np.nonzero(seen >= 0)[0]]])
    other = np.concatenate([following, portals[:, 1], hubs[seen[seen >= 0]]])
    pairs = np.sort(np.concatenate([one << 32 | other, other << 32 | one]))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    source, target = pairs >> 32, pairs & 0xFFFFFFFF
    graph = build_graph(source, target, np.hypot(*(points[source] - points[target]).T), place)
    return Route(points, place, rims.cell[side], side, share), graph, hubs, hub_grid, strip_crossings
