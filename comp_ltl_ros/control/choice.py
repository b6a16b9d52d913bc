"""Where a task with no plan is best met: here, in a neighbouring place, or across the bare floor."""

from typing import NamedTuple

import numpy as np

from comp_ltl_ros.control.goals import Goals, names_at, names_of, planned_goal, rank_goals
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.graded import TaskSet
from comp_ltl_ros.world.graph import spread, trace_back
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats, Point, path_length
from comp_ltl_ros.world.ways import Ways


class Choice(NamedTuple):
    value: float  # the reward at the end less the metres to drive
    goals: Goals | None = None  # of the next drive; none to stay
    onward: tuple[Floats, ...] = ()  # if that drive is only onto the floor, the path that follows it


def choose(roadmap: Roadmap, tasks: TaskSet, task: Formula, point: Point) -> Choice:
    """Return the choice of the highest composed value, among goals that need no other region entered."""
    here = tasks.rewards(task, [names_at(roadmap, point)])
    choices = [Choice(float(here[0]))] if tasks.wanted(here)[0] else []
    if here[0] < tasks.bounds.high:
        ways = Ways(roadmap, point)
        choices += filter(
            None, (_in_neighbour(roadmap, tasks, task, ways), _over_floor(roadmap, tasks, task, ways))
        )
    if not choices:
        if task.names.isdisjoint(tasks.graded):
            cause, advice = "satisfies", f"; the planner can cross regions, with the formula F({task})"
        else:
            cause, advice = "is worth more than the lowest reward to", ""
        raise NoPlanError(f"no region that {cause} {task} can be reached without entering another{advice}")
    return max(choices, key=lambda choice: choice.value)


def _in_neighbour(roadmap: Roadmap, tasks: TaskSet, task: Formula, ways: Ways) -> Choice | None:
    goals = rank_goals(roadmap, tasks, task, ways)
    if goals is None:
        return None
    values = goals.values(-np.array([path_length(path) for path in goals.paths]))
    rewards, order = goals.values(np.zeros(len(values))), np.argsort(-values)
    # Metres decide which reward to go for. The critics also count turning, and choose among its goals.
    return Choice(float(values.max()), goals.pick(order[rewards[order] == rewards[order[0]]]))


def _over_floor(roadmap: Roadmap, tasks: TaskSet, task: Formula, ways: Ways) -> Choice | None:
    """Leave a region by the exit from which the best goal is nearest. Bare floor costs no penalty."""
    floor = np.array([not place.letter for place in roadmap.places], bool)
    exits = np.flatnonzero(floor[ways.places])
    if not len(exits):
        return None
    seeds = [_nearest_node(roadmap, ways.points[entry], ways.places[entry]) for entry in exits]
    cost, parent = spread(roadmap.graph, np.array(seeds), ways.distances[exits], floor)
    rewards = tasks.rewards(task, [names_of(roadmap, place) for place in range(len(floor))])
    values = np.where(tasks.wanted(rewards) & ~floor, rewards, -np.inf)[roadmap.graph.place] - cost
    if values.max() == -np.inf:
        return None
    path = ways.route(int(exits[seeds.index(trace_back(parent, int(values.argmax()))[0])]))
    onward = _in_neighbour(roadmap, tasks, task, Ways(roadmap, path[-1]))
    if onward is None or onward.goals is None:
        return None
    onto_floor = planned_goal(roadmap, Formula("true"), path)
    return Choice(onward.value - path_length(path), onto_floor, (onward.goals.paths[0],))


def _nearest_node(roadmap: Roadmap, point: Floats, place: int) -> int:
    nodes = np.flatnonzero(roadmap.graph.place == place)
    return int(nodes[np.hypot(*(roadmap.nodes.points[nodes] - point).T).argmin()])
