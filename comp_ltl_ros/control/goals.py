"""The goals that a task may be met at, and their composed values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from comp_ltl_ros.control.corridor import lay_corridor
from comp_ltl_ros.control.crossing import find_crossing
from comp_ltl_ros.control.terrain import terrain_of
from comp_ltl_ros.logic.algebra import Bounds, world_values
from comp_ltl_ros.logic.formula import Formula, conjunction, proposition
from comp_ltl_ros.logic.graded import BOOLEAN, TaskSet
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, Indices, Point
from comp_ltl_ros.world.taut import pull_taut
from comp_ltl_ros.world.ways import Ways

MAX_GOALS = 8
SHORTLIST = 2.0  # metres behind the best goal; the critics never make up for more
GOAL_SPACING = 0.4  # metres between the goals kept in one place
OFF_PLAN = 3.0  # reward lost for each metre between a goal and the planned one
REJOIN = 0.3  # metres along a lost path to the first corner at which it may be rejoined
_PREFERENCE = ""  # the name of the plan's graded task; no proposition is called that


@dataclass(frozen=True, eq=False)
class Goals:
    """Entry points, each with a path to it and its reward under each name in the task."""

    task: Formula
    paths: Sequence[Floats]
    rewards: dict[str, Floats]
    bounds: Bounds

    def values(self, reach: Floats) -> Floats:
        """Return the composed value of each goal, given the return of getting there."""
        return world_values(self.task, reach, self.rewards.__getitem__, self.bounds)

    def pick(self, kept: Indices) -> "Goals":
        rewards = {name: reward[kept] for name, reward in self.rewards.items()}
        return Goals(self.task, [self.paths[goal] for goal in kept], rewards, self.bounds)


def names_of(roadmap: Roadmap, place: int) -> frozenset[str]:
    """Return what a task may call a place: its labels and its number."""
    return roadmap.places[place].letter | {f"@{place}"}


def names_at(roadmap: Roadmap, point: Point) -> frozenset[str]:
    return roadmap.cells.letters[roadmap.cells.locate(point)] | {f"@{_place_beside(roadmap, point)}"}


def is_met(roadmap: Roadmap, task: Formula, point: Point) -> bool:
    """Say whether staying at a point earns a Boolean task's reward."""
    return task.holds_in(names_at(roadmap, point))


def planned_goal(roadmap: Roadmap, task: Formula, path: Floats) -> Goals:
    """Return the end of a path as the only goal."""
    return Goals(task, [path], BOOLEAN.primitives(task, [names_at(roadmap, path[-1])]), BOOLEAN.bounds)


def best_goals(roadmap: Roadmap, task: Formula, point: Point, planned: Floats | None = None) -> Goals | None:
    """Return the best few goals of a Boolean task from a point, if there are any."""
    return rank_goals(roadmap, BOOLEAN, task, Ways(roadmap, point), planned)


def goals_after_failure(
    roadmap: Roadmap, task: Formula, path: Floats, point: Point, *, to_stop: bool = False
) -> Goals | None:
    """Return the goals of a planned leg from a point at which the robot stalled or lost the leg's path."""
    terrain, cell = terrain_of(roadmap), roadmap.cells.locate(point)
    crossing = find_crossing(terrain, path)
    if len(crossing.cells) == 2 and cell == crossing.cells[-1]:  # it only has to get deep enough
        return planned_goal(roadmap, task, path)
    if len(crossing.cells) == 2 and not (roadmap.roomy or to_stop or terrain.traffic):
        return best_goals(roadmap, task, point, path[-1])

    # The roadmap has no other goal that is deep, ends an approach or lies over strips. So rejoin the path.
    rest = path[crossing.corner :] if crossing.middles is not None else _corners_ahead(roadmap, path, point)
    if lay_corridor(terrain, path).stage(cell, point[0], point[1]):
        return planned_goal(roadmap, task, np.vstack([point[:2], rest[1:]]))
    if (slack := Ways(roadmap, point).slack_route_to(rest[0])) is None:
        return None
    link = pull_taut(roadmap.fences, slack.pinned(-1)).points
    return planned_goal(roadmap, task, np.vstack([link, rest[1:]]))


def _corners_ahead(roadmap: Roadmap, path: Floats, point: Point) -> Floats:
    """Return a path from its first corner well ahead of a point, or else from its last before a border."""
    line, source = shapely.linestrings(path), roadmap.cells.areas[roadmap.cells.locate(path[0])]
    along = np.cumsum(np.hypot(*np.diff(path, axis=0).T))
    ahead = 1 + np.searchsorted(along, line.project(shapely.points(point[0], point[1])) + REJOIN)
    return path[min(ahead, int(shapely.intersects_xy(source, *path.T).cumprod().sum()) - 1) :]


def rank_goals(
    roadmap: Roadmap, tasks: TaskSet, task: Formula, ways: Ways, planned: Floats | None = None
) -> Goals | None:
    """Rank the entry points of all neighbouring places and keep the best few, if the task wants any.

    A `planned` entry point joins the task as a graded one: the farther from it, the less a goal is worth.
    """
    places, of_entry = np.unique(ways.places, return_inverse=True)
    of_places = tasks.primitives(task, [names_of(roadmap, place) for place in places])
    rewards, bounds = {name: reward[of_entry] for name, reward in of_places.items()}, tasks.bounds
    if planned is not None:
        task = conjunction([task, proposition(_PREFERENCE)])
        graded = bounds.high - OFF_PLAN * np.hypot(*(ways.points - planned).T)
        rewards[_PREFERENCE] = np.where(ways.places == _place_beside(roadmap, planned), graded, bounds.low)
    everywhere = Goals(task, (), rewards, bounds)
    wanted = tasks.wanted(everywhere.values(np.zeros(len(ways.places))))
    if not wanted.any():
        return None
    kept = _shortlist(ways, np.where(wanted, everywhere.values(-ways.distances), -np.inf))
    paths = [ways.route(entry) for entry in kept]
    return Goals(task, paths, {name: reward[kept] for name, reward in rewards.items()}, bounds)


def _shortlist(ways: Ways, values: Floats) -> Indices:
    """Return the best entries, best first, without near twins."""
    left = np.flatnonzero(values >= values.max() - SHORTLIST)
    kept: list[int] = []
    while len(left) and len(kept) < MAX_GOALS:
        kept.append(best := int(left[values[left].argmax()]))
        apart = np.hypot(*(ways.points[left] - ways.points[best]).T) > GOAL_SPACING
        left = left[apart | (ways.places[left] != ways.places[best])]
    return np.array(kept, np.int64)


def _place_beside(roadmap: Roadmap, point: Point) -> int:
    """Return the nearest place in the point's cell, or -1. An entry point lies on its place's rim."""
    cell, position = roadmap.cells.locate(point), shapely.points(point[0], point[1])
    own = [index for index, place in enumerate(roadmap.places) if place.cell == cell]
    return (
        own[0]
        if len(own) == 1
        else min(own, key=lambda i: roadmap.places[i].area.distance(position), default=-1)
    )
