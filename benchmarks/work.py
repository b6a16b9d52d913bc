"""Drives random missions that do work, with failing actions and closings, and has the judge check each.

python -m benchmarks.work --missions 1000
python -m benchmarks.work --only 12.3 --keep FOLDER

Even sites have the ball, and odd ones the differential drive. A mission that does not succeed ends rightly
if it broke nothing, and the oracle has no plan from the start or the last upset, at the pace `ALLOWANCE`.
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.work_floor import Floor
from benchmarks.work_missions import LAPS, random_mission, random_site, write_site
from benchmarks.work_oracle import TOP_SPEED, Oracle, Pace, Question
from comp_ltl_ros import api
from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.request import Request, read_mission
from comp_ltl_ros.sim.mission import Closing, run_mission
from comp_ltl_ros.sim.placing import place_robot
from judge import judge
from judge.actions import battery_levels
from judge.arena import read_shape
from judge.verdict import UNSATISFIED, read_run, words_of
from judge.word import counts_of

MISSIONS_PER_SITE = 5
ROBOTS = ("ball", "diff_drive")
ALLOWANCE = Pace(factor=1.3, halt=2.5, stretch=1.25)
TIME_LIMIT = 600  # simulated seconds
STOPPING_TIME = 1.0  # seconds after a closing at which the oracle takes over
GIVING_UP = (Code.NO_PLAN, Code.ACTION_FAILED, Code.DEADLINE_MISSED)


def drive(planner, mission):
    """Return the runner, the trace and the times at which an action failed."""
    follower, simulator = place_robot(planner.roadmap, mission.start, battery=mission.battery, device="cpu")
    server, failures, step = mission.server(), [], simulator.step

    def perform(name, labels):
        if not (succeeded := server(name, labels)):
            failures.append(simulator.time)
        return succeeded

    def step_until_the_limit(command, dt):
        if simulator.time > TIME_LIMIT:
            raise TimeoutError(f"still going after {TIME_LIMIT} s")
        step(command, dt)

    simulator.step = step_until_the_limit
    request = Request(mission.formula, LAPS, mission.within, mission.prefer)
    closings = [Closing(one.time, one.name, one.shape and read_shape(one.shape)) for one in mission.closings]
    runner, trace = run_mission(
        planner, read_mission(planner, request), follower, simulator, timetable=closings, perform=perform
    )
    return runner, trace, failures


def oracle_at(time, site, mission, arena, trace):
    """Return the oracle for what was left of a mission at a time, knowing what had gone wrong by then."""
    trace, closings = trace.until(time), [one for one in mission.closings if one.time <= time]
    regions = site["regions"] + [{"name": one.name, **one.shape} for one in closings if one.shape]
    question = Question(
        mission.formula,
        tuple(trace.points[-1]),
        within=tuple((seconds - time, formula) for seconds, formula in mission.within),
        range=mission.range or math.inf,
        battery=battery_levels(arena, trace, mission.range, mission.battery)[-1] if mission.range else 1,
        past=words_of(arena, trace) if time and not mission.laps else ((), ()),
        counts=tuple(counts_of(arena, trace)[-1].tolist()),
        closed=tuple(one.name for one in closings),
        barred=tuple(one[:2] for one in mission.failures if one.times == math.inf and time),
    )
    return Oracle(Floor(site | {"regions": regions}, [question.point]), question)


class Bench:
    """Runs missions and keeps the counts."""

    def __init__(self, folder, only=None):
        self.counts, self.time_ratios, self._folder, self._only = Counter(), [], folder, only

    def site(self, seed):
        random = np.random.default_rng([1, seed])
        site, planners = random_site(random), {}
        file = write_site(site, self._folder / f"{seed}.yaml")
        for index in range(MISSIONS_PER_SITE):
            name, mission = f"{seed}.{index}", random_mission(random, site)
            if self._only not in (None, name):
                continue
            if mission.range not in planners:
                robot = replace(api.load_robot(ROBOTS[seed % 2]), range=mission.range)
                planners[mission.range] = api.prepare(file, robot)
            outcome = self.outcome(site, file, planners[mission.range], mission)
            self.counts.update(["missions", outcome.partition(":")[0]])
            if outcome.startswith(("wrong", "false")) or self._only:
                print(name, outcome, mission, flush=True)
            if outcome == "refused, with no plan at top speed" and not (mission.within or mission.range):
                break  # the site is probably cut in two, and has little more to show

    def outcome(self, site, file, planner, mission):
        """Drive a mission and say how it ended. Faults begin with "wrong" or "false"."""
        try:
            runner, trace, failures = drive(planner, mission)
        except TimeoutError as error:
            return f"wrong ending: {error}"
        (trace_file := file.with_suffix(".csv")).write_text(trace.csv())
        error, seconds = runner.error, trace.rows[-1][0]
        given_up = [text for _, text in mission.prefer if str(planner.read(text).formula) in runner.given_up]
        terms = mission.terms(given_up, heading=planner.roadmap.robot.drive != "force", succeeded=not error)
        faults = judge(file, mission.formula, trace_file, laps=mission.laps, terms=terms).faults
        if not runner.first_plan:  # the start itself may break the formula, which the oracle will confirm
            faults = [fault for fault in faults if fault != UNSATISFIED]
        closings = [closing.time for closing in mission.closings if closing.time < seconds]
        self.counts.update(
            {"failed attempts": len(failures), "closings": len(closings), "seconds": int(seconds)}
        )
        self.counts.update(
            [f"action {name}" for name in runner.actions] + [f"judged: {one}" for one in faults]
        )
        if faults:
            return f"wrong run: {faults}, {error}" if error else f"false success: {faults}"
        if not error:
            if not (failures or closings or mission.laps) and runner.first_plan.legs:
                self.time_ratios.append(runner.first_plan.estimated_seconds / seconds)
            return "succeeded"
        upset = max([*failures, *(min(time + STOPPING_TIME, seconds) for time in closings)], default=0.0)
        if error.code not in GIVING_UP or (runner.first_plan and not upset):
            return f"wrong ending: {error.code.name} at {seconds:.1f} s, {error}"
        oracle = oracle_at(
            upset if runner.first_plan else 0.0, site, mission, *read_run(file, trace_file, terms)
        )
        least, ending = oracle.patrol if mission.laps else oracle.finite, error.code.name
        ending = f"ended as {ending}" if runner.first_plan else "refused"
        if least(TOP_SPEED) == math.inf:
            return f"{ending}, with no plan at top speed"
        if least(ALLOWANCE) == math.inf:
            return f"{ending}, with no plan at the allowance"
        return f"wrong ending: {ending} at {seconds:.1f} s though the oracle has a plan, {error}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--missions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first site")
    parser.add_argument("--only", metavar="SITE.MISSION", help="drive one mission, named as in the output")
    parser.add_argument(
        "--keep", metavar="FOLDER", type=Path, help="for the arenas and each one's last trace"
    )
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        suppress(KeyboardInterrupt),
    ):  # Ctrl-C gives the counts
        (folder := args.keep or Path(folder)).mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, args.only)
        for seed in [int(args.only.partition(".")[0])] if args.only else count(args.seed):
            if bench.counts["missions"] >= args.missions:
                break
            bench.site(seed)
    print(json.dumps(dict(sorted(bench.counts.items())), indent=2))
    if len(ratios := np.array(bench.time_ratios)):
        near, spread = np.sum(abs(ratios - 1) <= 0.1), np.percentile(ratios, [5, 50, 95]).round(3)
        print(f"estimated over driven seconds: {near} of {len(ratios)} within 10%; 5%, 50%, 95%: {spread}")


if __name__ == "__main__":
    main()
