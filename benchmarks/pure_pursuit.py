"""Mission time of the skills beside that of a regulated pure-pursuit controller with the same limits.

python -m benchmarks.pure_pursuit --maps PUBLIC --robot diff_drive

It takes the arguments of benchmarks.driving and runs that first. Pure pursuit then drives the same missions
in the same follower, behind the same guard. It is tuned on some of the very missions that it is measured on:
the quickest settings that fail none of them win. The missions that these settings fail then join the sample,
and it is tuned again. Every round is reported.
"""

import cmath
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import driving
from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.follower import PERIOD, Follower
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.world.dynamics import clip, drag

SLOWEST = 0.08  # of top speed
ROUNDS = 3

planner_for = cache(Planner)


class Settings(NamedTuple):
    look_ahead: float = 0.08  # metres, at rest
    look_time: float = 0.12  # seconds of travel added to it
    deviation: float = 0.02  # metres by which a corner may be rounded; sets the speed there
    braking: float = 0.7  # share of the robot's brakes that the speed profile counts on
    gain: float = 6.0  # per second, on the error of velocity or heading
    turn_on_spot: float = 0.8  # radians of heading error


class PurePursuit:
    """A `Controller` that steers at a point ahead on the path, and slows for corners and the end."""

    def __init__(self, robot, settings=None):
        self.limits, self._settings = robot, settings or Settings()

    def set_corridors(self, tracker):
        self._tracker = tracker
        self._paths = [np.array([1, 1j]) @ corridor.samples for corridor in tracker.corridors]
        self._speeds = [speed_profile(self.limits, path, self._settings) for path in self._paths]

    def observe(self, scene):
        self._scene = scene

    def values(self):
        return -np.array([self._tracker.distance_left(n, self._scene.state) for n in range(len(self._paths))])

    def commands(self, index, nudge):
        """The point steered at waits at the goal, until the robot is through the portal and may drive on."""
        settings, state, path = self._settings, self._scene.state, self._paths[index]
        corridor, nearest = self._tracker.corridors[index], self._tracker.sample(index)
        here, samples = complex(state.x, state.y), np.arange(len(path))
        along = (
            nearest + ((here - path[nearest]) * np.conj(path[nearest + 1] - path[nearest])).real / SPACING**2
        )
        along = min(max(along, nearest - 0.5), nearest + 0.5)
        ahead = along + (settings.look_ahead + settings.look_time * state.speed) / SPACING
        if corridor.exact or not self._scene.entered[index]:
            ahead = min(ahead, corridor.goal)
        speed = np.interp([along, along + state.speed * PERIOD / SPACING], samples, self._speeds[index]).min()
        carrot = complex(np.interp(ahead, samples, path)) - here
        yield steer(self.limits, state, carrot, float(speed), settings)


def speed_profile(robot, path, settings):
    """Return the highest speed at each sample that leaves time to slow for the corners and the end."""
    span, samples = max(settings.look_ahead / SPACING, 1), np.arange(len(path))
    before, after = (
        path - np.interp(samples - span, samples, path),
        np.interp(samples + span, samples, path) - path,
    )
    half = np.cos(np.angle(after * before.conj() + 1e-12) / 2)
    radius = settings.deviation * half / (1 - half + 1e-9)
    speeds = np.sqrt(robot.max_acceleration * radius)
    if robot.drive != "force":
        speeds = np.minimum(speeds, robot.max_turn_rate * radius)
    speeds[after == 0] = 0  # the path ends here, or is known no further
    speeds = speeds.clip(SLOWEST * robot.max_speed, robot.max_speed).tolist()
    for index in reversed(range(len(speeds) - 1)):
        brakes = robot.max_acceleration + (robot.drive == "force") * drag(robot) * speeds[index + 1]
        speeds[index] = min(
            speeds[index], math.sqrt(speeds[index + 1] ** 2 + 2 * settings.braking * brakes * SPACING)
        )
    return np.array(speeds)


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
