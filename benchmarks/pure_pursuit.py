"""Mission time of the skills beside that of a regulated pure-pursuit controller with the same limits.

python -m benchmarks.pure_pursuit --maps PUBLIC --robot diff_drive

It takes the arguments of benchmarks.driving and runs that first. Pure pursuit then drives the same missions
in the same follower, behind the same guard. It is tuned on some of the very missions that it is measured on:
the quickest settings that fail none of them win. The missions that these settings fail then join the sample,
and it is tuned again. Every round is reported.
"""

import math
from functools import cache

import numpy as np

from benchmarks import driving
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.control.pursuit import PurePursuit, Settings
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.mission import run_mission

ROUNDS = 3

planner_for = cache(Planner)


def seconds_of(bench, run, settings):
    """Return the time of a right run, or None."""
    roadmap, planner = run.roadmap, planner_for(run.roadmap)
    follower = Follower(roadmap, PurePursuit(roadmap.robot, settings), guarded=not bench.args.no_guard)
    simulator = driving.LimitedSimulator(roadmap.arena, roadmap.robot, run.mission.start)
    simulator.time_limit = 10 * run.seconds
    try:
        runner, trace = run_mission(planner, planner.read(run.mission.formula), follower, simulator)
    except TimeoutError:
        return None
    return None if runner.error or bench.faults(trace, run) else trace.rows[-1][0]


def score(bench, runs, settings, to_beat):
    """Return the failures and the time lost against the skills, or None once there are too many failures."""
    failures, lost = 0, 0.0
    for run in runs:
        seconds = seconds_of(bench, run, settings)
        failures, lost = failures + (seconds is None), lost + (seconds or run.seconds) - run.seconds
        if failures > to_beat[0]:
            return None
    return failures, lost


def tune(bench, runs, best):
    """Search around the best settings so far, by failures first and then by time."""
    random, least = np.random.default_rng(0), (math.inf, math.inf)
    for attempt in range(bench.args.attempts):
        changes = random.normal(0, 0.4, len(best)) * (random.random(len(best)) < 0.5) * (attempt > 0)
        settings = Settings(*(best * np.exp(changes)).tolist())
        if (scored := score(bench, runs, settings, least)) and scored < least:
            best, least = settings, scored
    return best


def main():
    parser = driving.arguments()
    parser.add_argument("--tuning-missions", type=int, default=60)
    parser.add_argument("--attempts", type=int, default=70, help="settings tried in each round of tuning")
    with driving.measured(args := parser.parse_args()) as bench:
        runs, settings = bench.successes, Settings()
        sample = runs[:: max(len(runs) // args.tuning_missions, 1)][: args.tuning_missions]
        for _ in range(ROUNDS):
            settings = tune(bench, sample, settings)
            times = [seconds_of(bench, run, settings) for run in runs]
            pairs = [(run.seconds, seconds) for run, seconds in zip(runs, times, strict=True) if seconds]
            skills, baseline = np.sum(pairs, axis=0)
            print(
                f"pure pursuit met {len(pairs)} of {len(runs)} missions in {baseline:.0f} s; "
                f"the skills took {skills:.0f} s for those; {settings}",
                flush=True,
            )
            if len(pairs) == len(runs):
                break
            sample += [run for run, seconds in zip(runs, times, strict=True) if not seconds]


if __name__ == "__main__":
    main()
