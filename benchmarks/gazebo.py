"""Sends random missions to the action, with Gazebo moving the robot, and has the judge check them.

./run python -m benchmarks.gazebo --missions 30
./run python -m benchmarks.gazebo --missions 50 --robot diff_drive --maps PUBLIC
./run python -m benchmarks.gazebo --missions 30 --robot diff_drive --maps PUBLIC --real

The judge sees the poses that Gazebo itself broadcasts, which pass through none of the project's code.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import numpy as np
from nav_msgs.msg import Odometry

from benchmarks import missions, published
from benchmarks.driving import (
    MISSIONS_PER_ARENA,
    REAL,
    judged_faults,
    oracle_grid,
    plan_exists,
    straight_trace,
)
from benchmarks.rig import Rig, write_parameters, write_yaml
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import seconds
from comp_ltl_ros.nodes.simulator import ERRORS
from comp_ltl_ros.sim.gazebo_names import gz_message, gz_module
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import REAL_POSE_ERROR, load_robot
from comp_ltl_ros.world.shapes import path_length

POSES = "/world/arena/dynamic_pose/info"
REFUSALS = (Code.NO_PLAN, Code.UNCERTAIN)
UNMOVED = 0.01  # metres


class Bench:
    def __init__(self, args, folder):
        self.args, self.folder, self.counts = args, folder, Counter()
        self.robot, self.robot_source = load_robot(args.robot), args.robot
        if args.real:
            self.robot = replace(self.robot, pose_error=REAL_POSE_ERROR)
            self.robot_source = write_yaml(folder / "robot.yaml", asdict(self.robot))
        self.trace, self.reported = Trace(), []
        os.environ["GZ_PARTITION"] = f"comp_ltl_bench_{os.getpid()}"
        self.gazebo = gz_module("transport").Node()
        self.gazebo.subscribe(gz_message("Pose_V"), POSES, self.record)

    def record(self, message):
        time, trace = message.header.stamp.sec + message.header.stamp.nsec * 1e-9, self.trace
        position = next(pose.position for pose in message.pose if pose.name == "robot")
        if not trace.rows or time > trace.rows[-1][0]:
            trace.record(time, State(position.x, position.y))

    def note_report(self, odometry):
        position = odometry.pose.pose.position
        self.reported.append((seconds(odometry.header.stamp), position.x, position.y))

    def worst_pose_error(self, trace):
        times, x, y = np.array(self.reported).T
        truth = np.interp(times, [row[0] for row in trace.rows], trace.points @ [1, 1j])
        return np.abs(x + 1j * y - truth).max()

    def faults(self, trace, mission, patrol):
        (self.folder / "trace.csv").write_text(trace.csv())
        files = self.folder / "arena.yaml", mission.formula, self.folder / "trace.csv"
        return judged_faults(*files, self.robot, patrol=patrol)

    def arena(self, number):
        args, random, radius = self.args, np.random.default_rng([self.args.seed, number]), self.robot.radius
        if args.maps and number % 4 == 0:
            content = missions.mapped(random, radius, published.map_file(args.maps, number // 4))
        else:
            content = missions.random_arena(random, radius)
        drawn = [missions.random_mission(random, content, radius) for _ in range(MISSIONS_PER_ARENA)]
        content = json.loads(json.dumps(content | {"start": drawn[0].start}))
        roadmap = build_roadmap(parse_arena(content), self.robot)
        self.counts.update({"arenas": 1, "arenas that are real maps": "map" in content})
        file, options = write_yaml(self.folder / "arena.yaml", content), {}
        if args.real:
            errors = {name: getattr(REAL, name) for name in ERRORS} | {"seed": int(random.integers(2**31))}
            options["params_file"] = write_parameters(self.folder / "params.yaml", **errors)
        rig = Rig(file, robot=self.robot_source, speed=args.speed, **options)
        rig.tracked_topic = "ground_truth"
        with rig:
            rig.node.create_subscription(Odometry, "odom", self.note_report, 1000)
            rig.revive()
            for index, mission in enumerate(drawn):
                if self.counts["missions"] < args.missions:
                    self.mission(f"{number}.{index}", rig, content, roadmap, mission)

    def mission(self, name, rig, content, roadmap, mission):
        rig.reset(mission.start)
        self.trace, self.reported = Trace(), []
        rig.run_for(1.0 if self.args.real else 0.2)
        sent, deadline = rig.client.send(mission.formula, laps=2), rig.track[-1][0] + self.args.limit
        rig.client.spin_until(lambda: sent.outcome or rig.track[-1][0] > deadline, 10 * self.args.limit)
        if not sent.outcome:
            sent.cancel()
        outcome = sent.wait()
        trace, self.trace, plan = self.trace, Trace(), outcome.plan
        if self.args.real and outcome.code in REFUSALS and path_length(trace.points) < UNMOVED:
            self.counts[f"set aside: {outcome.code.name} before it moved"] += 1
            print(name, mission.formula, "set aside:", outcome.message, flush=True)
            return
        refused = plan is None and outcome.code is Code.NO_PLAN
        if refused and not plan_exists(*oracle_grid(content, roadmap), content, mission):
            self.counts["set aside: no plan by the oracle either"] += 1
            return
        if outcome.code is Code.OK and not plan.legs:
            self.counts["set aside: met at the start"] += 1
            return
        patrol = bool(plan and plan.cycle)
        faults = self.faults(trace, mission, patrol) + [outcome.message] * (outcome.code is not Code.OK)
        if faults and self.args.keep:
            shutil.copytree(self.folder, self.args.keep / name, dirs_exist_ok=True)
        self.counts.update(["missions", f"kind: {mission.kind}"])
        self.counts.update({"succeeded": not faults, "replans": outcome.replans})
        self.counts["metres driven"] += path_length(trace.points)
        if plan:
            letter = roadmap.cells.letters[roadmap.cells.locate(mission.start)]
            straight = straight_trace(plan, mission, letter)
            self.counts["driving straight fails"] += bool(self.faults(straight, mission, patrol))
        error = f", pose up to {self.worst_pose_error(trace):.2f} m off" * self.args.real
        print(name, mission.formula, faults or "right", f"{outcome.replans} replans{error}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--missions", type=int, default=30)
    parser.add_argument("--robot", default="ball")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--speed", type=float, default=1.0, help="Gazebo's real-time factor")
    parser.add_argument("--real", action="store_true", help=f"{REAL}, and a pose_error of {REAL_POSE_ERROR}")
    parser.add_argument(
        "--limit", type=float, default=400, help="simulated seconds before a mission is cancelled"
    )
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="for the files of each wrong mission")
    parser.add_argument("--first", type=int, default=0, help="the number of the arena to begin with")
    parser.add_argument(
        "--maps", type=Path, help=f"make every fourth arena a map from {published.FOLDER_HELP}"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for number in count(args.first):
            if bench.counts["missions"] >= args.missions:
                break
            bench.arena(number)
    bench.gazebo.unsubscribe(POSES)
    print(json.dumps({name: round(value) for name, value in sorted(bench.counts.items())}))


if __name__ == "__main__":
    main()
