"""A corridor: the path of one leg, and the cells that the robot may be in along it, in order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
import shapely

from comp_ltl_ros.control.clearance import depth_at_end, room_along
from comp_ltl_ros.control.crossing import Crossing, areas_of, find_crossing
from comp_ltl_ros.control.edges import OPEN, PORTAL, WALL
from comp_ltl_ros.control.terrain import DEPTH_TOLERANCE, TOLERANCE, Terrain
from comp_ltl_ros.world.rays import Segments, edge_lines
from comp_ltl_ros.world.shapes import Area, Flags, Floats, Indices, path_length

SPACING = 0.02  # metres between the samples of a path
PREVIEW = 85  # samples past the goal, so that a controller can carry its speed into the next legs
PORTAL_REACH = 0.2  # metres from the planned crossing within which a border is open
JUST_CROSSED = 0.15  # metres from the start of a leg within which a border may be the one crossed last


@dataclass(frozen=True, eq=False)
class Corridor:
    """A path from a source cell, over any thin strips, through a portal into a target, and a little beyond.

    The path of an approach stays in one cell, so it has no portal.
    """

    terrain: Terrain
    samples: Floats  # (2, k) points `SPACING` apart; `PREVIEW` of them lie past the goal
    cells: tuple[int, ...]  # the source, the strips and the target; an index into them is a stage
    areas: tuple[Area, ...]  # of each stage; part of its cell only, if that cell comes twice
    following: tuple[int, ...] | None  # the cells that the next leg enters, or None if the robot is to rest
    depth: float  # metres past the portal at which the target counts as entered
    roles: np.ndarray  # for each of the terrain's edges: WALL, PORTAL or OPEN
    widths: Floats  # and how much thicker a controller should take it to be, so as to keep the path's room
    narrows: Floats  # rows of a sample, and the share of the room wanted that the path lacks there
    spacious: Flags  # for each edge, whether it is a border that the path keeps the whole body from

    @property
    def goal(self) -> int:
        """The sample at which the leg ends."""
        return self.samples.shape[1] - PREVIEW - 1

    @property
    def last_stage(self) -> int:
        """The stage of the target. It is 0 on an approach."""
        return len(self.cells) - 1

    @property
    def rests(self) -> bool:
        return self.following is None

    @property
    def turns_back(self) -> bool:
        """Whether the robot only visits the target, and then returns to the cell that it came from."""
        return _turns_back(self.cells, self.following)

    @property
    def must_get_deep(self) -> bool:
        """Whether the robot may leave the target only once it has been `depth` deep."""
        return self.turns_back or self.depth > self.terrain.depth or self.terrain.pose_error > 0

    @property
    def exact(self) -> bool:
        """Whether the robot must hit the goal itself, because it does not drive on through it."""
        return self.turns_back or self.rests or self.depth > self.terrain.depth

    def stage(self, cell: int, x: float, y: float) -> int | None:
        """Return the stage of a point in a cell, or None if that is outside the corridor."""
        if self.cells.count(cell) > 1:
            for stage in range(self.last_stage, 0, -1):
                if self.cells[stage] == cell and shapely.contains_xy(self.areas[stage], x, y):
                    return stage
        return self.cells.index(cell) if cell in self.cells else None

    def edges(self, role: int, x: float, y: float, reach: float) -> Segments:
        """Return the edges of one role within reach of a point, and perhaps some more."""
        near = self.terrain.near(x, y, reach)
        return Segments(*self.terrain.edges[:, near[self.roles[near] == role]])

    def entered_border(self, x: float, y: float, reach: float) -> Segments:
        """Return the edges that depth counts from: the portal, and on a deep visit the rest of its border."""
        terrain = self.terrain
        if self.depth <= terrain.depth:
            return self.edges(PORTAL, x, y, reach)
        near = terrain.near(x, y, reach)
        return Segments(*terrain.edges[:, near[np.isin(terrain.between[near], self._portal_borders)]])

    @cached_property
    def _portal_borders(self) -> Indices:
        return np.unique(self.terrain.between[self.roles == PORTAL])


def lay_corridor(
    terrain: Terrain,
    path: Floats,
    onward: Iterable[Floats] = (),
    uncertainty: float = 0.0,
    behind: int | None = None,
) -> Corridor:
    """Return the corridor along a leg's path. `onward` are the paths of the legs after it, if known.

    `behind` is the cell that the robot has just come from.
    """
    samples, crossing = _samples(path), find_crossing(terrain, path)
    cells, areas = crossing.cells, areas_of(terrain, crossing)
    depth = depth_at_end(terrain, path) if len(cells) > 1 else terrain.depth
    openings = portal = _openings(terrain, samples, crossing, depth)
    following, ahead, paths = None, [path[-1:]], iter(onward)
    if (second := next(paths, None)) is not None:
        next_crossing = find_crossing(terrain, second)
        following = next_crossing.cells[1:]
        openings = np.concatenate([openings, _openings(terrain, _samples(second), next_crossing, depth)])
        for later in chain([second], paths):
            ahead.append(later)
            if path_length(np.vstack(ahead)) > PREVIEW * SPACING or len(ahead) > PREVIEW:
                break
    preview = _points_along(np.vstack(ahead), SPACING * np.arange(1, PREVIEW + 1, dtype=np.float64))

    if depth > terrain.depth:
        around = terrain.beside(shapely.points(path[-1]), depth + PORTAL_REACH)  # depth counts from all these
        portal = openings = np.union1d(
            openings, around[np.isin(terrain.between[around], terrain.between[openings])]
        )
    elif _turns_back(cells, following):
        portal = openings  # either opening leads both in and out
        # A visit may be shallow, unless the labeler could take it for noise on a border just crossed.
        from_afar = len(cells) == 2 and areas[-1].distance(shapely.points(path[0])) > JUST_CROSSED
        if from_afar and not terrain.pose_error:
            depth = min(max(depth - DEPTH_TOLERANCE, 0.6 * depth) + 2 * uncertainty, depth)
    roles = np.full(len(terrain.between), WALL, np.int8)
    roles[openings] = OPEN
    if len(cells) > 2 or len(following or ()) > 1:  # of a strip's borders, only the target's are the portal
        portal = portal[shapely.dwithin(areas[-1], edge_lines(terrain.edges[:, portal]), 1.25 * TOLERANCE)]
    roles[portal] = PORTAL
    samples = np.hstack([samples, preview])
    crossed_last = terrain.border(cells[0], cells[0] if behind is None else behind)
    room = room_along(terrain, samples, np.append(terrain.between[openings], crossed_last))
    return Corridor(terrain, samples, cells, areas, following, depth, roles, *room)


def _turns_back(cells: tuple[int, ...], following: tuple[int, ...] | None) -> bool:
    return bool(following and len(cells) > 1 and following[0] == cells[-2])


def _samples(path: Floats) -> Floats:
    length = path_length(path)
    return _points_along(path, np.linspace(0, length, max(round(length / SPACING), 1) + 1))


def _points_along(path: Floats, distances: Floats) -> Floats:
    corners = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    return np.array([np.interp(distances, corners, axis) for axis in path.T])


def _openings(terrain: Terrain, samples: Floats, crossing: Crossing, depth: float) -> Indices:
    """Return the edges between a crossing's cells that lie near where the path crosses them."""
    reach = PORTAL_REACH + 2 * (terrain.extra_margin + terrain.pose_error + depth - terrain.depth)
    if crossing.middles is None:
        target = terrain.cells.areas[crossing.cells[-1]]
        x, y = samples[:, np.argmax(shapely.intersects_xy(target, *samples))]
        near = terrain.near(x, y, reach)
        near = near[np.hypot(*Segments(*terrain.edges[:, near]).seen_from(x, y).nearest_points()) < reach]
    else:
        near = terrain.beside(shapely.multipoints(crossing.middles[1:-1]), reach + terrain.border_margin)
    borders = [terrain.border(*pair) for pair in combinations(set(crossing.cells), 2)]
    return near[(terrain.between[near, None] == borders).any(axis=1)]
