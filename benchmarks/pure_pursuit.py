"""Mission time of the skills beside that of a regulated pure-pursuit follower with the same limits.

python -m benchmarks.pure_pursuit --maps PUBLIC --robot diff_drive

It takes the arguments of benchmarks.driving and runs that first. The follower is then tuned on some of the
very missions that it is measured on: the quickest settings that fail none of them win. The missions that
these settings fail then join the sample, and it is tuned again. Every round is reported.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
import shapely

from benchmarks import driving
from comp_ltl_ros.control.follower import PERIOD
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, STOPPED_TIME, State, brake, clip, drag, step

SPACING = 0.01
TUNING_MISSIONS, ATTEMPTS, ROUNDS = 60, 70, 3


class Settings(NamedTuple):
    look_ahead: float = 0.08  # metres, at rest
    look_time: float = 0.12  # seconds of travel added to it
    deviation: float = 0.02  # metres by which a corner may be rounded; sets the speed there
    braking: float = 0.7  # share of the robot's brakes that the speed profile counts on
    gain: float = 6.0  # per second, on the error of velocity or heading
    turn_on_spot: float = 0.8  # radians of heading error


def speed_profile(robot, way, settings):
    """Return the highest speed at each point that leaves time to slow for the corners and the end."""
    span = max(round(settings.look_ahead / SPACING), 2)
    padded = np.pad(way, span, "edge")
    before, after = way - padded[: -2 * span], padded[2 * span :] - way
    half = np.cos(np.angle(after * before.conj()) / 2)
    radius = settings.deviation * half / (1 - half + 1e-9)
    speeds = np.sqrt(robot.max_acceleration * radius)
    if robot.drive != "force":
        speeds = np.minimum(speeds, robot.max_turn_rate * radius)
    speeds = speeds.clip(0.08 * robot.max_speed, robot.max_speed).tolist()
    speeds[-1] = 0.08 * robot.max_speed
    for index in reversed(range(len(speeds) - 1)):
        brakes = robot.max_acceleration + (robot.drive == "force") * drag(robot) * speeds[index + 1]
        speeds[index] = min(
            speeds[index], math.sqrt(speeds[index + 1] ** 2 + 2 * settings.braking * brakes * SPACING)
        )
    return speeds


def steer(robot, state, carrot, speed, settings):
    if robot.drive == "force":
        wanted = speed * carrot / (abs(carrot) + 1e-9)
        force = drag(robot) * wanted + settings.gain * (wanted - complex(state.vx, state.vy))
        return force.real, force.imag
    error = cmath.phase(carrot * cmath.rect(1, -state.yaw))
    quickest = math.sqrt(2 * settings.braking * robot.max_turn_acceleration * abs(error))
    if abs(error) > settings.turn_on_spot:
        return 0.0, math.copysign(quickest, error)
    curvature = 2 * math.sin(error) / (abs(carrot) + 1e-9)
    speed = min(speed, robot.max_turn_rate / (abs(curvature) + 1e-9))
    return speed, clip(speed * curvature + (1 - speed / robot.max_speed) * settings.gain * error, quickest)


def drive(run, settings):
    """Follow a plan's legs. The carrot waits at a leg's end until the robot is in that cell."""
    robot, legs = run.roadmap.robot, run.plan.prefix + 2 * run.plan.cycle
    lines = [shapely.LineString(leg.route) for leg in legs]
    points = [
        shapely.line_interpolate_point(line, np.arange(line.length, 0, -SPACING)[::-1]) for line in lines
    ]
    way, ends = (
        shapely.get_coordinates(np.concatenate(points)) @ [1, 1j],
        np.cumsum([len(p) for p in points]) - 1,
    )
    targets = [run.roadmap.cells.areas[run.roadmap.cells.locate(leg.route[-1])] for leg in legs]
    speeds, state, trace = speed_profile(robot, way, settings), State(*run.mission.start), Trace()
    leg = nearest = resting = 0
    for count in range(int(10 * run.seconds / PERIOD)):
        trace.record(count * PERIOD, state)
        here = complex(state.x, state.y)
        if (
            leg < len(legs)
            and abs(way[ends[leg]] - here) < 0.3
            and shapely.contains_xy(targets[leg], state.x, state.y)
        ):
            leg += leg < len(legs) - 1 or abs(way[-1] - here) < 0.025
        if leg == len(legs):
            resting = (resting + 1) * (state.speed < STOPPED_SPEED)
            if resting * PERIOD > STOPPED_TIME:
                break
            state = step(robot, state, brake(robot, state), PERIOD)
            continue
        nearest += int(np.abs(way[nearest : min(nearest + 30, ends[leg] + 1)] - here).argmin())
        carrot = min(
            nearest + round((settings.look_ahead + settings.look_time * state.speed) / SPACING), ends[leg]
        )
        speed = min(
            speeds[nearest], speeds[min(nearest + round(state.speed * PERIOD / SPACING), len(way) - 1)]
        )
        state = step(robot, state, steer(robot, state, complex(way[carrot] - here), speed, settings), PERIOD)
    return trace


def seconds_of(bench, run, settings):
    """Return the time of a right run, or None."""
    trace = drive(run, settings)
    return None if bench.faults(trace, run) else trace.rows[-1][0]


def tune(bench, runs, best):
    """Search around the best settings so far, by failures first and then by time."""
    random, least = np.random.default_rng(0), (math.inf, math.inf)
    for attempt in range(ATTEMPTS):
        changes = random.normal(0, 0.4, len(best)) * (random.random(len(best)) < 0.5) * (attempt > 0)
        settings = Settings(*(best * np.exp(changes)).tolist())
        traces = [drive(run, settings) for run in runs]
        total = sum(trace.rows[-1][0] for trace in traces)
        if (0, total) < least:  # judging takes longer than driving
            failures = sum(bool(bench.faults(trace, run)) for trace, run in zip(traces, runs, strict=True))
            best, least = (settings, (failures, total)) if (failures, total) < least else (best, least)
    return best


def main():
    with driving.measured(driving.arguments().parse_args()) as bench:
        runs, settings = bench.successes, Settings()
        sample = runs[:: max(len(runs) // TUNING_MISSIONS, 1)][:TUNING_MISSIONS]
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
