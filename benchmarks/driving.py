"""Drives random missions in the built-in simulator and has an outside script judge each trace.

python -m benchmarks.driving JUDGE.py --missions 1000 --robot ball
python -m benchmarks.driving JUDGE.py --maps FOLDER --robot diff_drive --disturbed

The script must offer `judge(arena_file, formula, trace_file, radius, speed, patrol)`, which returns a list
of faults first.
"""

import argparse
import json
import runpy
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import shapely
import torch
import yaml

from benchmarks import missions, oracle
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.mission.follower import Follower
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import UNDISTURBED, Disturbance, Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.skills.skill import RADII, SPEEDS, load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot
from comp_ltl_ros.world.shapes import path_length

MISSIONS_PER_ARENA = 5
DISTURBED = Disturbance(pose_noise=0.02, delay=0.1, dynamics_error=0.2)
PIXEL, SLACK = 0.025, 0.02  # of the oracle that checks refusals


def plan_exists(content, roadmap, mission):
    """Ask the grid oracle, with a little more margin than the product needs."""
    arena, clearance = roadmap.arena, roadmap.robot.radius + oracle.MARGIN + SLACK
    grid = oracle.Grid(
        {**content, "bounds": arena.bounds, "obstacles": [], "start": mission.start}, PIXEL, SLACK
    )
    x, y = PIXEL * (np.indices(grid.code.shape) + 0.5) + np.reshape(arena.bounds[:2], (2, 1, 1))
    grid.free = shapely.contains_xy(arena.floor.buffer(-clearance), x, y)
    grid.deep = grid.free & (grid.near == 1)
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


class Bench:
    """Runs missions and keeps the counts."""

    def __init__(self, args, folder):
        self.args, self.counts, self.seconds = args, Counter(), {}
        self.arena_file, self._trace_file = folder / "arena.yaml", folder / "trace.csv"
        self._judge = runpy.run_path(args.judge)["judge"]

    def faults(self, trace, mission, robot, patrol):
        self._trace_file.write_text(trace.csv())
        files = self.arena_file, mission.formula, self._trace_file
        return self._judge(*files, robot.radius, robot.max_speed, patrol)[0]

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
            content = missions.mapped(random, robot.radius, args.maps / missions.MAPS[number // 2 % 3])
        self.arena_file.write_text(yaml.safe_dump(json.loads(json.dumps(content))))
        planner = Planner(build_roadmap(parse_arena(content), robot))
        skills = load_skills(robot, args.skills, "cpu")
        for index in range(MISSIONS_PER_ARENA):
            mission = missions.random_mission(random, content, robot.radius)
            if self.counts["missions"] < args.missions:
                self.mission(f"{number}.{index}", content, planner, skills, mission)

    def mission(self, name, content, planner, skills, mission):
        args, roadmap, counts = self.args, planner.roadmap, self.counts
        try:
            plan = planner.plan(mission.formula, mission.start[:2])
        except NoPlanError as refusal:
            if plan_exists(content, roadmap, mission):
                counts.update(["missions", "wrongly refused"])
                print(name, mission.formula, "wrongly refused:", refusal)
            else:
                counts["set aside: no plan by the oracle either"] += 1
            return
        if not plan.legs:
            counts["set aside: met at the start"] += 1
            return
        seed = [args.seed, *map(int, name.split("."))]
        boxes = clutter(np.random.default_rng(seed), plan, roadmap) if args.unmapped else []
        disturbance = DISTURBED if args.disturbed else UNDISTURBED
        simulator = Simulator(
            roadmap.arena, roadmap.robot, mission.start, disturbance=disturbance, unmapped=boxes, seed=seed
        )
        follower = Follower(roadmap, skills, guarded=not args.no_guard)
        supervisor, trace = run_mission(
            planner, planner.read(mission.formula), follower, simulator, laser=args.unmapped
        )
        faults = self.faults(trace, mission, roadmap.robot, bool(plan.cycle))
        faults += [str(supervisor.error)] if supervisor.error else []
        counts.update(["missions", f"kind: {mission.kind}", *(f"fault: {fault[:28]}" for fault in faults)])
        counts.update(
            {
                "succeeded": not faults,
                "replanned": supervisor.plan is not supervisor.first_plan,
                "unmapped obstacles": len(boxes),
                "steps": follower.driver.steps,
                "guarded steps": follower.driver.guarded_steps,
                "metres planned": plan.length + 2 * plan.cycle_length,
                "metres driven": path_length(trace.points),
                "seconds": trace.rows[-1][0],
            }
        )
        if faults:
            print(name, mission.formula, faults, flush=True)
        else:
            self.seconds[name] = trace.rows[-1][0]
        if args.straight:
            letter = roadmap.cells.letters[roadmap.cells.locate(mission.start)]
            straight = straight_trace(plan, mission, letter)
            counts["driving straight fails"] += bool(
                self.faults(straight, mission, roadmap.robot, bool(plan.cycle))
            )


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("judge")
    parser.add_argument("--missions", type=int, default=1000)
    parser.add_argument("--robot", default="ball")
    parser.add_argument("--skills", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--maps", type=Path, help="drive in buildings and on this folder's " + ", ".join(missions.MAPS)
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
    return parser


def measure(args):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for number in count():
            if bench.counts["missions"] >= args.missions:
                break
            bench.arena(number)
    print(json.dumps({name: round(value) for name, value in sorted(bench.counts.items())}))
    return bench


if __name__ == "__main__":
    measure(arguments().parse_args())
