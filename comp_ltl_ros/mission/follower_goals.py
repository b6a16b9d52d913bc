"""The goals that a task may be met at, and their composed values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from comp_ltl_ros.logic.algebra import Bounds, world_values
from comp_ltl_ros.logic.formula import Formula, conjunction, proposition
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, Indices, Point, path_length
from comp_ltl_ros.world.ways import Ways

REWARDS = Bounds(-1e6, 0.0)  # in metres: a wrong goal is worse than any drive to a right one
MAX_GOALS = 8
SHORTLIST = 2.0  # metres; the critics do not overturn a greater lead
GOAL_SPACING = 0.4  # metres between the goals kept in one place
OFF_PLAN = 3.0  # reward lost for each metre between a goal and the planned one
_PREFERENCE = ""  # the name of the plan's graded task; no proposition is called that


@dataclass(frozen=True, eq=False)
class Goals:
    """Entry points, each with a way to it and its reward under each name in the task."""

    task: Formula
    routes: Sequence[Floats]
    rewards: dict[str, Floats]

    def values(self, reach: Floats) -> Floats:
        """Return the composed value of each goal, given the return of getting there."""
        return world_values(self.task, reach, self.rewards.__getitem__, REWARDS)


def is_met(roadmap: Roadmap, task: Formula, point: Point) -> bool:
    """Say whether staying at a point earns the task's reward."""
    return bool(_is_right(planned_goal(roadmap, task, np.array([point])).values(np.zeros(1)))[0])


def planned_goal(roadmap: Roadmap, task: Formula, route: Floats) -> Goals:
    """Return the end of a route as the only goal."""
    letter = roadmap.cells.letters[roadmap.cells.locate(route[-1])]
    names = letter | {f"@{_place_beside(roadmap, route[-1])}"}
    return Goals(task, [route], _rewards(task, [names]))


def best_goals(roadmap: Roadmap, task: Formula, point: Point, planned: Floats | None = None) -> Goals | None:
    """Rank the entry points of all neighbouring places and keep the best few, if any meets the task.

    A `planned` entry point joins the task as a graded one: the farther from it, the less a goal is worth.
    """
    ways = Ways(roadmap, point)
    places, of_entry = np.unique(ways.places, return_inverse=True)
    names = [roadmap.places[place].letter | {f"@{place}"} for place in places]
    rewards = {name: reward[of_entry] for name, reward in _rewards(task, names).items()}
    if planned is not None:
        task = conjunction([task, proposition(_PREFERENCE)])
        graded = REWARDS.high - OFF_PLAN * np.hypot(*(ways.points - planned).T)
        rewards[_PREFERENCE] = np.where(ways.places == _place_beside(roadmap, planned), graded, REWARDS.low)
    kept = _shortlist(ways, Goals(task, (), rewards).values(-ways.distances))
    if not len(kept):
        return None
    routes = [ways.route(entry) for entry in kept]
    return Goals(task, routes, {name: reward[kept] for name, reward in rewards.items()})


def way_over_floor(roadmap: Roadmap, task: Formula, point: Point) -> Floats | None:
    """Return the way onto the piece of bare floor from which a task is best met. Floor costs no penalty."""
    ways, best, least = Ways(roadmap, point), None, np.inf
    for place in np.unique(ways.places):
        if not roadmap.places[place].letter:
            route = ways.route(int(np.where(ways.places == place, ways.distances, np.inf).argmin()))
            onward = best_goals(roadmap, task, route[-1])
            if onward and (length := path_length(route) + path_length(onward.routes[0])) < least:
                best, least = route, length
    return best


def _rewards(task: Formula, goals: Sequence[frozenset[str]]) -> dict[str, Floats]:
    """Return the reward that each name in a task gives to goals at which the given names hold."""
    span = REWARDS.high - REWARDS.low
    return {name: REWARDS.low + span * np.array([name in true for true in goals]) for name in task.names}


def _is_right(values: Floats) -> np.ndarray:
    return values > (REWARDS.low + REWARDS.high) / 2


def _shortlist(ways: Ways, values: Floats) -> Indices:
    """Return the best entries, best first, without near twins."""
    left = np.flatnonzero(_is_right(values) & (values >= values.max(initial=REWARDS.low) - SHORTLIST))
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
