"""Random task expressions, and one skill driven on them in the built-in simulator."""

import shapely

from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.logic.formula import Formula, proposition
from comp_ltl_ros.logic.graded import BOOLEAN
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_task
from comp_ltl_ros.skills.controller import SkillController

ROBOTS = ("ball", "diff_drive")


def random_expression(random, names, depth=3):
    """Return an expression of `!`, `&` and `|`, at most `depth` operators deep."""
    if depth == 0 or random.random() < 0.2:
        return proposition(str(random.choice(names)))
    operator = str(random.choice(["!", "&", "|"]))
    parts = [random_expression(random, names, depth - 1) for _ in range(1 if operator == "!" else 2)]
    return Formula(operator, tuple(parts))


def drive_skill(roadmap, skills, task, start, tasks=BOOLEAN):
    """Return the points driven, and the number of the region reached if nothing went wrong.

    The verdict is from the shapes alone: at rest in a region, having touched no other but the start's.
    """
    simulator = Simulator(roadmap.arena, roadmap.robot, start)
    error, trace = run_task(
        str(task), Follower(roadmap, SkillController(skills, roadmap.robot), tasks=tasks), simulator
    )
    areas, path = [region.area for region in roadmap.arena.regions], shapely.linestrings(trace.points)
    began, ended = (shapely.contains_xy(areas, *trace.points[end]) for end in (0, -1))
    clean = not (shapely.intersects(areas, path) & ~began & ~ended).any()
    rests = error is None and simulator.state.speed < 0.01 and ended.any()
    return trace.points, int(ended.argmax()) if clean and rests else None
