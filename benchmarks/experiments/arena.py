"""The continuous arena on the shipped TD3 skills: Boolean tasks with no planner, and both planners.

python -m benchmarks.experiments.arena
"""

import itertools
import math
from collections import defaultdict

import numpy as np
import shapely
import torch
from shapely.plotting import patch_from_polygon

from benchmarks.experiments import output
from benchmarks.experiments.random_tasks import ROBOTS, drive_skill, random_expression
from comp_ltl_ros.cli.plot import DRIVEN, INK, save
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.palette import region_colours
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot
from comp_ltl_ros.world.shapes import path_length

COLOURS, SHAPES = ("white", "blue", "purple"), ("sphere", "box")
FORMULAS = (
    "F(blue & box)",
    "F(blue & box) & F(purple & sphere)",
    "F blue & G !box",
    "F(purple & F(blue & sphere)) & G !white",
)
ABSTRACTIONS = ("cells", "pruned")
GAP = 0.02  # the least metres between objects that lie apart
LAYOUTS = {"apart": (GAP, False), "apart, named": (GAP, True), "overlapping, named": (-math.inf, True)}
TASKS_PER_LAYOUT = 5


def random_layout(random, robot, gap=GAP, named=False):
    """Return the roadmap of a 10 x 10 m floor with a sphere and a box in each colour.

    A name gives an object a symbol that no other has, which is what survives pruning.
    """
    regions, areas = [], []
    for colour, shape in itertools.product(COLOURS, SHAPES):
        while True:
            (x, y), size = random.uniform(-3.7, 3.7, 2).tolist(), random.uniform(0.3, 1.2)
            area = shapely.Point(x, y).buffer(size, cap_style="round" if shape == "sphere" else "square")
            if (shapely.distance(area, areas) >= gap).all():
                break
        outline = {"circle": [x, y, size]} if shape == "sphere" else {"rectangle": list(area.bounds)}
        regions.append({"name": f"{colour}_{shape}" if named else None, "labels": [colour, shape], **outline})
        areas.append(area)
    return build_roadmap(parse_arena({"bounds": [-5, -5, 5, 5], "regions": regions}), robot)


def random_start(random, roadmap):
    """Return a pose on the bare floor."""
    while roadmap.cells.letters[roadmap.cells.locate(point := random.uniform(-4.7, 4.7, 2))]:
        pass
    return (*point.tolist(), random.uniform(-math.pi, math.pi))


def random_task(random, arena):
    """Return a Boolean task that some object meets and the bare floor does not."""
    while True:
        task = random_expression(random, COLOURS + SHAPES)
        if not task.holds_in(()) and any(task.holds_in(region.labels) for region in arena.regions):
            return task


def boolean_tasks(random, robot, count):
    """Yield each task's arena, expression, points driven, success, and whether an object was in the way."""
    skills = load_skills(robot, device="cpu")
    for number in range(count):
        if number % TASKS_PER_LAYOUT == 0:
            roadmap = random_layout(random, robot)
        arena, task = roadmap.arena, random_task(random, roadmap.arena)
        points, reached = drive_skill(roadmap, skills, task, random_start(random, roadmap))
        right = reached is not None and task.holds_in(arena.regions[reached].labels)
        met = shapely.intersects(
            [region.area for region in arena.regions], shapely.linestrings(points[[0, -1]])
        )
        yield arena, task, points, right, met.sum() > 1


def drive_mission(planner, skills, formula, start):
    """Return the points driven, and whether the word that they spell in the shapes satisfies the formula."""
    roadmap, monitor = planner.roadmap, planner.read(formula)
    simulator = Simulator(roadmap.arena, roadmap.robot, start)
    runner, trace = run_mission(
        planner, monitor, Follower(roadmap, SkillController(skills, roadmap.robot)), simulator
    )
    if isinstance(runner.error, NoPlanError) and runner.first_plan is None:
        return None
    regions = roadmap.arena.regions
    for inside in np.transpose([shapely.contains_xy(region.area, *trace.points.T) for region in regions]):
        monitor = monitor.after(
            frozenset().union(*(r.propositions for r in itertools.compress(regions, inside)))
        )
    return trace.points, runner.error is None and monitor.satisfied_by_staying


def compare_planners(random, robot, count):
    """Return the table's rows. Lengths are over the layouts on which both planners succeed."""
    skills, results, rows = load_skills(robot, device="cpu"), defaultdict(list), []
    for (kind, layout), _ in itertools.product(LAYOUTS.items(), range(count)):
        roadmap = random_layout(random, robot, *layout)
        planners, start = (
            [Planner(roadmap, abstraction=a) for a in ABSTRACTIONS],
            random_start(random, roadmap),
        )
        for formula in FORMULAS:
            results[kind, formula].append([drive_mission(p, skills, formula, start) for p in planners])
    for (kind, formula), pairs in results.items():
        both = [
            [path_length(run[0]) for run in pair] for pair in pairs if all(run and run[1] for run in pair)
        ]
        rows.append([kind, f"`{formula}`"])
        for runs in zip(*pairs, strict=True):
            rows[-1].append(f"{sum(bool(run and run[1]) for run in runs)} of {sum(map(bool, runs))}")
        rows[-1].append("{:.2f}, {:.2f}".format(*np.mean(both, axis=0)) if both else "-")
    return rows


def draw_run(axes, arena, task, points):
    for region, colour in zip(arena.regions, region_colours(arena), strict=True):
        axes.add_patch(patch_from_polygon(region.area, facecolor=colour, edgecolor=INK))
    axes.plot(*points.T, "o-", color=DRIVEN, markevery=[0])
    axes.set(xlim=(-5, 5), ylim=(-5, 5), aspect="equal", xticks=[], yticks=[])
    axes.set_title(str(task), fontsize=9)


def main():
    args = output.arguments(__doc__, tasks=500, layouts=25, seed=0)
    torch.set_num_threads(1)
    random, rows, panels = np.random.default_rng(args.seed), [], output.panels(len(ROBOTS), 4, 2.8, 3)
    for name, row in zip(ROBOTS, panels.reshape(len(ROBOTS), -1), strict=True):
        runs = list(boolean_tasks(random, load_robot(name), args.tasks))
        rows.append([name, len(runs), *(sum(run[column] for run in runs) for column in (3, 4))])
        winding = [run for run in runs if run[4] and len(str(run[1])) < 36]
        for axes, run in zip(row, winding, strict=False):
            draw_run(axes, *run[:3])
        row[0].set_ylabel(name)
    save(panels[0], args.out / "arena.png")
    output.write_tables(
        args.out / "arena.md",
        output.table(["Robot", "Tasks", "Right object, no other", "Another lay on the straight line"], rows),
        output.table(
            [
                "Objects",
                "Formula",
                "Default: met, of planned",
                "Pruned: met, of planned",
                "Metres: default, pruned",
            ],
            compare_planners(random, load_robot("ball"), args.layouts),
        ),
    )


if __name__ == "__main__":
    main()
