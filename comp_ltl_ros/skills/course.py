"""The way to one goal, as the skills follow it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import shapely

from comp_ltl_ros.skills.observation import DOOR, NEXT_DOOR, PREVIEW, SPACING, WALL
from comp_ltl_ros.skills.terrain import SHALLOWER, Terrain
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.shapes import Floats, Indices, path_length

DOOR_REACH = 0.2  # metres from the planned crossing within which a border is open
FRESH_BORDER = 0.15  # metres


@dataclass(frozen=True, eq=False)
class Course:
    """A way from the cell `source` through a door into the cell `target`, and a little beyond."""

    stations: Floats  # (2, k) points `SPACING` apart; `PREVIEW` of them lie past the goal
    source: int
    target: int
    following: int | None  # the cell to enter after that, or None if the robot is to rest in `target`
    depth: float  # past the door at which `target` counts as entered
    roles: np.ndarray  # what each of the terrain's edges is to this course

    @property
    def goal(self) -> int:
        """The station at which the leg ends."""
        return self.stations.shape[1] - PREVIEW - 1

    @property
    def turns_back(self) -> bool:
        return self.following == self.source

    @property
    def exact(self) -> bool:
        return self.turns_back or self.following is None


def lay_course(
    terrain: Terrain, route: Floats, onward: Iterable[Floats] = (), uncertainty: float = 0.0
) -> Course:
    """Return the course along a leg's route. `onward` are the routes of the legs after it, if known."""
    own = _stations(route)
    source, target = terrain.cells.locate(route[0]), terrain.cells.locate(route[-1])
    roles = np.full(len(terrain.between), WALL, np.int8)
    following, ahead, routes = None, [route[-1:]], iter(onward)
    if (second := next(routes, None)) is not None:
        following = terrain.cells.locate(second[-1])
        # Where the next leg turns back, either opening leads both in and out.
        roles[_door(terrain, _stations(second), target, following)] = (
            DOOR if following == source else NEXT_DOOR
        )
        for later in chain([second], routes):
            ahead.append(later)
            if path_length(np.vstack(ahead)) > PREVIEW * SPACING or len(ahead) > PREVIEW:
                break
    roles[_door(terrain, own, source, target)] = DOOR
    preview = _points_along(np.vstack(ahead), SPACING * np.arange(1, PREVIEW + 1, dtype=np.float64))
    depth = terrain.depth
    # A visit may be shallow, unless it could be taken for noise on a border that was only just crossed.
    if following == source and terrain.cells.areas[target].distance(shapely.points(route[0])) > FRESH_BORDER:
        depth = min(max(depth - SHALLOWER, 0.6 * depth) + 2 * uncertainty, depth)
    return Course(np.hstack([own, preview]), source, target, following, depth, roles)


def _stations(route: Floats) -> Floats:
    length = path_length(route)
    return _points_along(route, np.linspace(0, length, max(round(length / SPACING), 1) + 1))


def _points_along(route: Floats, distances: Floats) -> Floats:
    corners = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(route, axis=0).T))])
    return np.array([np.interp(distances, corners, axis) for axis in route.T])


def _door(terrain: Terrain, stations: Floats, source: int, target: int) -> Indices:
    """Return the edges between two cells that lie near where a way crosses from one into the other."""
    x, y = stations[:, np.argmax(shapely.intersects_xy(terrain.cells.areas[target], *stations))]
    reach = DOOR_REACH + 2 * terrain.extra_margin
    near = terrain.near(x, y, reach)
    near = near[terrain.between[near] == terrain.border(source, target)]
    return near[np.hypot(*Segments(*terrain.edges[:, near]).seen_from(x, y).nearest_points()) < reach]
