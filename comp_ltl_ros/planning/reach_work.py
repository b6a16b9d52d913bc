"""Which of a site's stops and actions the robot cannot get to, whatever the formula."""

from contextlib import suppress

import numpy as np

from comp_ltl_ros.errors import LimitError, NoPlanError
from comp_ltl_ros.logic.formula import proposition
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.waypoints import room_at
from comp_ltl_ros.planning.work_reasons import room_wanted
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.ways import footholds_over_strips
from comp_ltl_ros.world.work import Stop


def unreachable_stops(system: TransitionSystem, point: Point) -> list[tuple[str, str]]:
    """Return the title of each region whose stop the robot cannot make from a point, with the cause."""
    roadmap = system.roadmap
    stops = [
        (number, region, region.stop) for number, region in enumerate(roadmap.arena.regions) if region.stop
    ]
    if not stops:
        return []
    problem = system.problem(footholds_over_strips(roadmap, point), frozenset())
    cost, _ = problem.spread(np.ones(len(problem.letters), bool))
    reached = {halt.stop for node, halt in system.halt_at.items() if np.isfinite(cost[node])}

    def cause(stop: Stop) -> str:
        fault = "is cut off from the robot" if room_at(roadmap, stop) else room_wanted(roadmap)
        return f"({stop.x:g}, {stop.y:g}) {fault}"

    return [(region.title, cause(stop)) for number, region, stop in stops if number not in reached]


def impossible_actions(planner: Planner, point: Point) -> list[tuple[str, str]]:
    """Return the name of each action that no mission from a point can do under the rules, with the cause."""
    found = []
    for action in planner.roadmap.arena.actions:
        with suppress(LimitError):
            try:
                planner.plan(f"F {proposition(action.name)}", point)
            except NoPlanError as refusal:
                found.append((action.name, str(refusal).removeprefix("no plan: ")))
    return found
