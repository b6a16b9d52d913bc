"""Drives random missions in the built-in simulator and has the judge check each trace.

python -m benchmarks.driving --missions 1000 --robot ball
python -m benchmarks.driving --maps PUBLIC --robot diff_drive --disturbed
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np
import shapely
import yaml

from benchmarks import missions, oracle, published
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.mission.follower import Follower
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import UNDISTURBED, Disturbance, Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.skills.skill import RADII, SPEEDS, load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import load_robot
from comp_ltl_ros.world.shapes import path_length
from judge import judge

MISSIONS_PER_ARENA = 5
DISTURBED = Disturbance(pose_noise=0.02, delay=0.1, dynamics_error=0.2)
PIXEL, SLACK = 0.025, 0.02  # of the oracle that checks refusals


def oracle_grid(content, roadmap):
    """Return the grid oracle, with a little more margin than the product needs, and its pixels' centres."""
    arena, clearance = roadmap.arena, roadmap.robot.radius + oracle.MARGIN + SLACK
    grid = oracle.Grid({**content, "bounds": arena.bounds, "obstacles": [], "start": (0, 0)}, PIXEL, SLACK)
    x, y = PIXEL * (np.indices(grid.code.shape) + 0.5) + np.reshape(arena.bounds[:2], (2, 1, 1))
    grid.free = shapely.contains_xy(arena.floor.buffer(-clearance), x, y)
    grid.deep = grid.free & (grid.near == 1)
    return grid, x, y


def plan_exists(grid, x, y, content, mission):
    grid = copy(grid)
    alike = grid.deep & (grid.code == oracle.letter_codes(content, *mission.start[:2])[0])
    gaps = np.where(alike, np.hypot(x - mission.start[0], y - mission.start[1]), np.inf)
    grid.start = np.unravel_index(gaps.argmin(), gaps.shape)
    return gaps.min() < 0.1 and grid.best_kind_of_plan(mission.formula) is not None


def straight_trace(plan, mission, letter):
    """Return a slow drive in straight lines between the points at which a plan enters the goals."""
    stops = [mission.start[:2]]
    for leg in plan.prefix + 2 * plan.cycle:
        if (leg.letter ^ letter) & set(mission.goals):
            stops.append(leg.route[-1])
        letter = leg.letter
    trace = Trace()
    for index, stop in enumerate([*stops, stops[-1]]):
        trace.record(1000.0 * index, State(*map(float, stop)))
    return trace


def clutter(random, plan, roadmap):
    """Return boxes that only the laser sees, on the planned way, where there is room to pass them."""
    borders = shapely.union_all([roadmap.arena.floor.boundary, *shapely.boundary(roadmap.cells.areas)])
    way, boxes = shapely.LineString(np.vstack([leg.route for leg in plan.legs])), []
    for point in shapely.line_interpolate_point(way, random.random(20), normalized=True):
        box = shapely.Point(random.normal(point.coords[0], 0.1)).buffer(
            random.uniform(0.05, 0.3), cap_style="square"
        )
        others = [borders, shapely.Point(way.coords[0]), *boxes]
        if len(boxes) < 3 and shapely.distance(box, others).min() > 2 * roadmap.robot.radius + 0.2:
            boxes.append(box)
    return boxes


@dataclass
class Run:
    """A mission that has a plan."""

    name: str
    arena_file: Path
    roadmap: Roadmap
    mission: missions.Mission
    plan: Plan
    seconds: float = 0.0


class Bench:
    """Runs missions and keeps the counts."""

    def __init__(self, args, folder):
        self.args, self.counts, self.successes = args, Counter(), []
        self._folder = folder

    def faults(self, trace, run):
        (file := self._folder / "trace.csv").write_text(trace.csv())
        robot, patrol = run.roadmap.robot, bool(run.plan.cycle)
        return judge(run.arena_file, run.mission.formula, file, robot.radius, robot.max_speed, patrol).faults

    def arena(self, number):
        args, random = self.args, np.random.default_rng([self.args.seed, number])
        robot = load_robot(args.robot)
        if args.any_size:
            radius, speed = (float(np.exp(random.uniform(*np.log(span)))) for span in (RADII, SPEEDS))
            robot = replace(robot, radius=radius, max_speed=speed)
        if not args.maps:
            content = missions.random_arena(random, robot.radius)
        elif number % 2:
            content = missions.building(random, robot.radius)
        else:
            content = missions.mapped(random, robot.radius, published.map_file(args.maps, number // 2))
        (file := self._folder / f"{number}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(content))))
        planner = Planner(build_roadmap(parse_arena(content), robot))
        skills, grid = (
            load_skills(robot, args.skills, "cpu"),
            cache(partial(oracle_grid, content, planner.roadmap)),
        )
        for index in range(MISSIONS_PER_ARENA):
            mission = missions.random_mission(random, content, robot.radius)
            if self.counts["missions"] >= args.missions:
                return
            try:
                plan = planner.plan(mission.formula, mission.start[:2])
            except NoPlanError as refusal:
                if args.trust_refusals or not plan_exists(*grid(), content, mission):
                    self.counts["set aside: no plan"] += 1
                else:
                    self.counts.update(["missions", "wrongly refused"])
                    print(f"{number}.{index}", mission.formula, "wrongly refused:", refusal)
                continue
            if plan.legs:
                self.drive(Run(f"{number}.{index}", file, planner.roadmap, mission, plan), planner, skills)
            else:
                self.counts["set aside: met at the start"] += 1

    def drive(self, run, planner, skills):
        args, roadmap, mission, plan = self.args, run.roadmap, run.mission, run.plan
        seed = [args.seed, *map(int, run.name.split("."))]
        boxes = clutter(np.random.default_rng(seed), plan, roadmap) if args.unmapped else []
        disturbance = DISTURBED if args.disturbed else UNDISTURBED
        simulator = Simulator(
            roadmap.arena, roadmap.robot, mission.start, disturbance=disturbance, unmapped=boxes, seed=seed
        )
        follower = Follower(roadmap, skills, guarded=not args.no_guard)
        monitor = planner.read(mission.formula)
        runner, trace = run_mission(planner, monitor, follower, simulator, laser=args.unmapped)
        judged, run.seconds = self.faults(trace, run), trace.rows[-1][0]
        self.counts.update(["missions", f"kind: {mission.kind}", *(f"judged: {fault}" for fault in judged)])
        if judged or runner.error:
            self.counts.update([f"ended: {runner.error.code.name if runner.error else 'OK'}"])
            print(run.name, mission.formula, judged, runner.error, flush=True)
        else:
            self.successes.append(run)
        self.counts.update(
            {
                "succeeded": int(not judged and not runner.error),
                "replanned": int(runner.plan is not runner.first_plan),
                "unmapped obstacles": len(boxes),
                "steps": follower.driver.steps,
                "guarded steps": follower.driver.guarded_steps,
                "metres planned": plan.length + 2 * plan.cycle_length,
                "metres driven": path_length(trace.points),
                "seconds": run.seconds,
            }
        )
        if args.straight:
            letter = roadmap.cells.letters[roadmap.cells.locate(mission.start)]
            self.counts["driving straight fails"] += bool(
                self.faults(straight_trace(plan, mission, letter), run)
            )


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--missions", type=int, default=1000)
    parser.add_argument("--robot", default="ball")
    parser.add_argument("--skills", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--maps", type=Path, help=f"drive in buildings and on the maps in {published.FOLDER_HELP}"
    )
    parser.add_argument("--disturbed", action="store_true", help=str(DISTURBED))
    parser.add_argument("--no-guard", action="store_true")
    parser.add_argument(
        "--any-size", action="store_true", help="draw a radius and a top speed for each arena"
    )
    parser.add_argument(
        "--unmapped", action="store_true", help="put up to 3 boxes on the way, and use the laser"
    )
    parser.add_argument("--straight", action="store_true", help="also judge straight lines between the goals")
    parser.add_argument(
        "--trust-refusals", action="store_true", help="for a seed whose refusals were checked"
    )
    return parser


@contextmanager
def measured(args):
    """Run the missions, print the counts, and yield the bench while its arena files still exist."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for number in count():
            if bench.counts["missions"] >= args.missions:
                break
            bench.arena(number)
        print(json.dumps({name: round(value) for name, value in sorted(bench.counts.items())}), flush=True)
        yield bench


if __name__ == "__main__":
    with measured(arguments().parse_args()):
        pass
