"""Graded tasks on the shipped skills: how often the robot drives to the truly best goal.

python -m benchmarks.experiments.graded_goals
"""

import math
from typing import NamedTuple

import numpy as np
import shapely
import torch
from scipy.sparse.csgraph import dijkstra

from benchmarks.experiments import output
from benchmarks.experiments.random_tasks import ROBOTS, drive_skill, random_expression
from comp_ltl_ros.cli.plot import DRIVEN, save
from comp_ltl_ros.logic.algebra import Bounds
from comp_ltl_ros.logic.formula import proposition
from comp_ltl_ros.logic.graded import TaskSet
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot

BANDS = ((2, 10), (10, 20), (20, 30))  # metres to drive to the best goal
NAMES = ("p", "q", "r")
STARTS_PER_HALL = 10


class Trial(NamedTuple):
    distance: float  # to the best goal
    lead: float  # of its value over the next goal's, in metres
    regret: float  # the value lost, in metres; infinite if the drive failed
    nearest_is_best: bool
    richest_is_best: bool


def random_hall(random):
    """Return a 32 x 24 m hall with four walls and three to eight goals."""
    walls, goals, wanted = [], [], random.integers(3, 9)
    while len(goals) < wanted:
        size = (
            random.permutation([0.3, random.uniform(3, 12)]) if len(walls) < 4 else random.uniform(0.4, 2, 2)
        )
        corner = random.uniform(1, np.array([31, 23]) - size)
        box = shapely.box(*corner, *(corner + size))
        if (shapely.distance(box, [*walls, *goals]) > 1).all():
            (walls if len(walls) < 4 else goals).append(box)
    return parse_arena(
        {
            "bounds": [0, 0, 32, 24],
            "obstacles": [{"rectangle": list(box.bounds)} for box in walls],
            "regions": [{"name": f"g{i}", "rectangle": list(box.bounds)} for i, box in enumerate(goals)],
        }
    )


def true_distances(roadmap, start):
    """Return the shortest drive into each region, by a search that shares no code with the product."""
    arena, margin = roadmap.arena, roadmap.margin
    regions = np.array([region.area for region in arena.regions])
    within = shapely.contains_xy(regions, *start)
    walls = shapely.buffer(arena.obstacles, roadmap.robot.radius + margin, quad_segs=3)
    blocks = np.concatenate([shapely.buffer(regions, margin, quad_segs=1), walls])
    blocks[: len(regions)][within] = shapely.Polygon()
    tree, points = (
        shapely.STRtree(shapely.buffer(blocks, -1e-6)),
        np.vstack([start, shapely.get_coordinates(blocks)]),
    )

    def lengths(lines, ignored=-1):
        line, block = tree.query(lines, "intersects")
        return np.where(np.isin(np.arange(len(lines)), line[block != ignored]), np.inf, shapely.length(lines))

    pairs, graph = np.triu_indices(len(points), 1), np.full((len(points),) * 2, np.inf)
    graph[pairs] = lengths(shapely.linestrings(points[np.transpose(pairs)]))
    to_corners = dijkstra(graph, directed=False, indices=0)
    last_lines = shapely.shortest_line(shapely.points(points), shapely.buffer(regions, -margin)[:, None])
    return np.where(within, 0, [(to_corners + lengths(lines, i)).min() for i, lines in enumerate(last_lines)])


def true_rewards(task, grades, low, high):
    if task.op == "name":
        return grades[task.name]
    parts = [true_rewards(part, grades, low, high) for part in task.args]
    return high + low - parts[0] if task.op == "!" else {"&": np.minimum, "|": np.maximum}[task.op](*parts)


def random_start(random, roadmap):
    """A fifth of the starts are in a goal."""
    regions = roadmap.arena.regions
    area = regions[random.integers(len(regions))].area if random.random() < 0.2 else roadmap.free
    while not shapely.contains_xy(area, *(point := random.uniform(area.bounds[:2], area.bounds[2:]))):
        pass
    return point


def random_task(random, regions):
    """Return an expression, the tasks in it and its true rewards. Bounds and rewards are in metres."""
    low = random.uniform(-100, 100)
    high = low + random.uniform(10, 80)
    grades, floor = (
        {name: random.uniform(low, high, len(regions)) for name in NAMES},
        dict.fromkeys(NAMES, low),
    )
    while true_rewards(task := random_expression(random, NAMES), floor, low, high) > low + 1e-6:
        pass  # the robot would stay on the bare floor
    names = [proposition(region.name) for region in regions]
    graded = {name: dict(zip(names, rewards, strict=True)) for name, rewards in grades.items()}
    return task, TaskSet(Bounds(low, high), graded), true_rewards(task, grades, low, high)


def attempt(random, roadmap, skills, band):
    """Drive a task whose best goal is in a band of distances, if a few draws find one."""
    start = random_start(random, roadmap)
    distances = true_distances(roadmap, start)
    for _ in range(20):
        task, tasks, rewards = random_task(random, roadmap.arena.regions)
        values = rewards - distances
        if band[0] <= distances[best := int(values.argmax())] <= band[1]:
            _, reached = drive_skill(
                roadmap, skills, task, (*start.tolist(), random.uniform(-math.pi, math.pi)), tasks
            )
            regret = math.inf if reached is None else values[best] - values[reached]
            lead = values[best] - np.sort(values)[-2]
            return Trial(distances[best], lead, regret, best == distances.argmin(), best == rewards.argmax())
    return None


def measure(robot, count, seed):
    """Return trials that take the bands of distance in turn."""
    skills, random, trials = load_skills(robot, device="cpu"), np.random.default_rng(seed), []
    while len(trials) < count:
        roadmap = build_roadmap(random_hall(random), robot)
        for _ in range(min(STARTS_PER_HALL, count - len(trials))):
            trials += filter(None, [attempt(random, roadmap, skills, BANDS[len(trials) % len(BANDS)])])
    return trials


def summary(trials):
    _, _, regret, nearest, richest = np.transpose(trials)
    return [
        f"{(regret == 0).sum()}/{len(trials)}",
        np.isinf(regret).sum(),
        f"{regret[np.isfinite(regret)].max():.2f}",
        *(f"{100 * rule.mean():.0f}%" for rule in (nearest, richest)),
    ]


def main():
    args = output.arguments(__doc__, tasks=600, seed=1)
    torch.set_num_threads(1)
    rows, panels = [], output.panels(1, len(ROBOTS), 5, 3.5)
    for name, axes in zip(ROBOTS, panels, strict=True):
        trials = measure(load_robot(name), args.tasks, args.seed)
        rows += [
            [name, "{} to {}".format(*band), *summary(trials[i :: len(BANDS)])]
            for i, band in enumerate(BANDS)
        ]
        rows.append([name, "all", *summary(trials)])
        distance, lead, regret, _, _ = np.transpose(trials)
        axes.plot(distance[regret == 0], lead[regret == 0], ".", label="drove to the best goal")
        axes.plot(distance[regret > 0], lead[regret > 0], "x", color=DRIVEN, label="did not")
        axes.set(title=name, xlabel="metres to the best goal", ylabel="its lead in value (m)", yscale="log")
        axes.legend(frameon=False, loc="lower right")
    save(panels[0], args.out / "graded_goals.png")
    header = [
        "Robot",
        "Metres",
        "Best goal",
        "Failed drives",
        "Worst loss (m)",
        "Nearest is best",
        "Richest is best",
    ]
    output.write_tables(args.out / "graded_goals.md", output.table(header, rows))


if __name__ == "__main__":
    main()
