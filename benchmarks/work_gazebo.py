"""Drives random missions that do work in Gazebo, through the nodes, and has the judge check each.

./run python -m benchmarks.work_gazebo --missions 20

They are those of `benchmarks.work` that do an action and succeed offline, with a fifth of each deadline to
spare. `perform` is served by a process of its own. The judge sees the poses that Gazebo broadcasts, and the
actions that the server says it did.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, replace
from itertools import count, groupby
from pathlib import Path

import numpy as np

from benchmarks.gazebo import POSES
from benchmarks.rig import HUNG, Rig, write_yaml
from benchmarks.work import MISSIONS_PER_SITE, ROBOTS, TIME_LIMIT, drive
from benchmarks.work_missions import LAPS, random_mission, random_site, write_site
from comp_ltl_ros import api
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import yaw_of
from comp_ltl_ros.sim.gazebo_names import gz_message, gz_module
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.dynamics import State
from judge import judge

SPARE = 0.2
SEND_GOAL = "/perform/_action/send_goal"


def trace_of(site, poses, successes, began):
    """Join the poses since a mission began to the server's successes, each on a row of its own."""
    counts = {name: counter.get("start", 0) for name, counter in site["counters"].items()}
    trace, left = Trace((), list(counts), list(site["actions"])), list(successes)
    for time, state in poses:
        done = left.pop(0)[1] if left and left[0][0] <= time else None
        for name, change in site["actions"][done].get("changes", {}).items() if done else ():
            counts[name] += change
        if time >= began:
            trace.record(time - began, state, counts=tuple(counts.values()), done=done)
    return trace


class Bench:
    def __init__(self, args, folder):
        self.args, self.folder, self.counts, self.poses = args, folder, Counter(), []
        os.environ["GZ_PARTITION"] = f"comp_ltl_bench_{os.getpid()}"
        self.gazebo = gz_module("transport").Node()
        self.gazebo.subscribe(gz_message("Pose_V"), POSES, self.record)

    def record(self, message):
        time, poses = message.header.stamp.sec + message.header.stamp.nsec * 1e-9, self.poses
        pose = next(pose for pose in message.pose if pose.name == "robot")
        if not poses or time > poses[-1][0]:
            poses.append((time, State(pose.position.x, pose.position.y, yaw_of(pose.orientation))))

    def site(self, seed):
        random = np.random.default_rng([1, seed])
        site, robot, chosen = random_site(random), api.load_robot(ROBOTS[seed % 2]), []
        file = write_site(
            site | {"start": random_mission(np.random.default_rng(0), site).start},
            self.folder / f"{seed}.yaml",
        )
        for index in range(MISSIONS_PER_SITE):
            name, mission = f"{seed}.{index}", random_mission(random, site)
            if self.counts["missions"] + len(chosen) == self.args.missions or self.args.only not in (
                None,
                name,
            ):
                continue
            planner = api.prepare(file, replace(robot, range=mission.range))
            sooner = tuple(((1 - SPARE) * seconds, formula) for seconds, formula in mission.within)
            runner = drive(planner, replace(mission, within=sooner))[0]
            if runner.error or not runner.actions:
                self.counts["set aside: no action" if not runner.error else "set aside: fails offline"] += 1
            else:
                chosen.append((name, mission, planner))
        chosen.sort(key=lambda one: one[1].range or 0)
        for _, group in groupby(chosen, lambda one: one[1].range and one[0]):  # a battery needs a launch
            (_, first, planner), *_ = group = list(group)
            keys = {key: value for key, value in asdict(planner.roadmap.robot).items() if value is not None}
            options = {"robot": write_yaml(self.folder / "robot.yaml", keys), "battery": first.battery}
            with Rig(file, simulate_actions="false", speed=self.args.speed, **options) as rig:
                rig.revive()
                for name, mission, planner in group:
                    self.mission(name, rig, site, file, mission, planner)

    def mission(self, name, rig, site, file, mission, planner):
        rig.reset(mission.start)
        for counter, keys in site["counters"].items():
            rig.client.set_counter(counter, keys.get("start", 0))
        durations = {action: keys["seconds"] for action, keys in site["actions"].items()}
        command = [
            sys.executable,
            "-m",
            "benchmarks.perform_server",
            json.dumps([durations, mission.failures]),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=rig.stack.environment, text=True, **pipes) as server:
            rig.until(lambda: rig.node.count_services(SEND_GOAL) == 1)
            outcome, began, closings = self.follow(rig, mission)
            successes = [
                (float(time), done)
                for time, done in map(str.split, server.communicate("", HUNG)[0].splitlines())
            ]
        trace = trace_of(site, list(self.poses), successes, began)
        (trace_file := self.folder / f"{name}.csv").write_text(trace.csv())
        history = rig.client.history(rig.client.status()["id"] or None)
        (self.folder / f"{name}.json").write_text(json.dumps(history, indent=1))
        for closing in closings:
            rig.client.open_region(closing.name)
        rig.until(lambda: not rig.node.count_services(SEND_GOAL))

        given_up = [text for _, text in mission.prefer if str(planner.read(text).formula) in outcome.given_up]
        heading, succeeded = planner.roadmap.robot.drive != "force", outcome.code is Code.OK
        terms = replace(mission, closings=closings).terms(given_up, heading=heading, succeeded=succeeded)
        faults, _, metres = judge(file, mission.formula, trace_file, laps=mission.laps, terms=terms)
        faults += [f"{outcome.code.name}: {outcome.message}"] * (not succeeded)
        faults += ["the server did other actions"] * (outcome.actions != tuple(done for _, done in successes))
        self.counts.update({"missions": 1, "right": not faults, "metres": metres, "actions": len(successes)})
        failed = sum(
            " failed" in entry["text"] for entry in history.get("entries", ()) if entry["kind"] == "action"
        )
        self.counts.update(
            {"failed attempts": failed, "closings": len(closings), "patrols": bool(mission.laps)}
        )
        self.counts.update({"deadlines": len(mission.within), "wishes": len(mission.prefer)})
        self.counts.update(
            {"with a battery": bool(mission.range), "recharges": outcome.actions.count("charge")}
        )
        times = f"{trace.rows[-1][0]:.1f} s of {outcome.estimated_seconds:.1f} estimated"
        print(name, mission.formula, faults or "right", times, flush=True)

    def follow(self, rig, mission):
        """Return the outcome, the time of sending, and the closings at their true times."""
        self.poses = []
        rig.until(lambda: self.poses)
        began, closings = self.poses[-1][0], []
        sent = rig.client.send(mission.formula, laps=LAPS, within=mission.within, prefer=mission.prefer)

        def wait(seconds):
            rig.client.spin_until(
                lambda: sent.outcome or self.poses[-1][0] > began + seconds, 10 * TIME_LIMIT
            )

        for closing in mission.closings:
            wait(closing.time)
            if not sent.outcome:
                closings.append(closing._replace(time=self.poses[-1][0] - began))
                rig.client.close_region(closing.name, **closing.shape or {})
        wait(TIME_LIMIT)
        if not sent.outcome:
            sent.cancel()
        outcome = sent.wait()
        rig.wait_for_rest()
        return outcome, began, tuple(closings)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--missions", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the first site")
    parser.add_argument("--only", metavar="SITE.MISSION", help="drive one mission, named as in the output")
    parser.add_argument("--speed", type=float, default=1.0, help="Gazebo's real-time factor")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="for the arenas, traces and histories")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (folder := args.keep or Path(folder)).mkdir(parents=True, exist_ok=True)
        bench = Bench(args, folder)
        for seed in [int(args.only.partition(".")[0])] if args.only else count(args.seed):
            if bench.counts["missions"] >= args.missions:
                break
            bench.site(seed)
    bench.gazebo.unsubscribe(POSES)
    print(json.dumps({name: round(value) for name, value in sorted(bench.counts.items())}))


if __name__ == "__main__":
    main()
