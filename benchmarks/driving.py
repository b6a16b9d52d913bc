"""Drives random missions in the built-in simulator and has the judge check each trace.

python -m benchmarks.driving --missions 1000 --robot ball
python -m benchmarks.driving --maps PUBLIC --robot diff_drive --disturbed
python -m benchmarks.driving --interrupted --only 12.3 --keep FOLDER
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

from benchmarks import body, interruptions, missions, oracle, published
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.control.guard import NO_RETURNS
from comp_ltl_ros.errors import Code, NoPlanError
from comp_ltl_ros.mission.blockage import as_found
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance, Sensors
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import RADII, SPEEDS, load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import REAL_POSE_ERROR, load_robot
from comp_ltl_ros.world.shapes import path_length
from judge import judge
from judge.arena import read_arena
from judge.dwells import dwell_visits
from judge.laps import count_laps, recurring_goals
from judge.ltl import can_still_hold
from judge.trace import read_trace
from judge.verdict import CONTACT, STILL_MOVING, TOO_FAST

MISSIONS_PER_ARENA, LAPS = 5, 2
REPORT_EVERY = 25  # arenas
DISTURBED = Disturbance(pose_noise=0.02, delay=0.1, dynamics_error=0.2)
REAL = Disturbance(pose_noise=0.02, delay=0.1, pose_drift=0.05, pose_jump=0.15, odometry_error=0.05)
LOST = Disturbance(pose_drift=0.15, report_covariance=True)
PIXEL, SLACK = 0.025, 0.02  # of the oracle that checks refusals


def oracle_grid(content, roadmap):
    """Return the grid oracle, with a little more margin than the product needs, and its pixels' centres."""
    arena, clearance = roadmap.arena, roadmap.robot.radius + oracle.MARGIN + SLACK
    grid = oracle.Grid(
        {**content, "bounds": arena.bounds, "obstacles": [], "start": (0, 0)},
        PIXEL,
        SLACK + roadmap.border_margin - roadmap.margin,
    )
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


def judged_faults(arena_file, formula, trace_file, robot, *, patrol):
    """Return what the judge finds wrong with a run. A patrol must have done just `LAPS` laps.

    With a pose error it may have done more, since a visit that is not as deep as that does not count.
    """
    run = arena_file, formula, trace_file, robot.radius, robot.max_speed
    verdict = judge(*run, laps=LAPS if patrol else None)
    if patrol and robot.pose_error and (laps := count_laps(verdict.word, recurring_goals(formula))) > LAPS:
        return judge(*run, laps=laps).faults
    return verdict.faults


def straight_trace(plan, mission, letter):
    """Return a slow drive in straight lines between the points at which a plan enters the goals."""
    stops = [mission.start[:2]]
    for leg in plan.prefix + LAPS * plan.cycle:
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


class LimitedSimulator(Simulator):
    """Gives up on a mission that never ends."""

    time_limit = np.inf

    def step(self, command, dt):
        if self.time > self.time_limit:
            raise TimeoutError(f"still going after {self.time_limit:.0f} s")
        super().step(command, dt)


@dataclass
class Run:
    """A mission that has a plan."""

    name: str
    arena_file: Path
    content: dict  # of that file
    roadmap: Roadmap
    mission: missions.Mission
    plan: Plan
    seconds: float = 0.0


class Bench:
    """Runs missions and keeps the counts."""

    def __init__(self, args, folder):
        self.args, self.counts, self.successes = args, Counter(), []
        self._folder, self._trace_file = folder, folder / "trace.csv"

    def faults(self, trace, run):
        self._trace_file.write_text(trace.csv())
        files, patrol = (run.arena_file, run.mission.formula, self._trace_file), bool(run.plan.cycle)
        return judged_faults(
            *files, replace(run.roadmap.robot, pose_error=self.pose_error(run.roadmap)), patrol=patrol
        )

    def pose_error(self, roadmap):
        """Return the most that the pose is said to be off, by the robot file or by the localiser."""
        return max(roadmap.pose_error, 3 * Sensors(self.args.disturbance).reported_deviation)

    def summary(self):
        return json.dumps({name: round(value) for name, value in sorted(self.counts.items())})

    def body_faults(self, run, trace):
        """Check the whole body against the regions, wherever it fits."""
        arena, radius, mission = read_arena(run.arena_file), run.roadmap.robot.radius, run.mission
        faults = body.shallow_visits(arena, run.roadmap.arena.floor, trace.points, mission, radius)
        if overlapped := body.overlapped_hazards(arena, trace.points, mission, radius):
            wider = body.with_wider_hazards(run.content, mission, radius)
            if plan_exists(*oracle_grid(wider, run.roadmap), wider, mission):
                return [*faults, overlapped]
            self.counts["no way keeps the body off the hazards"] += 1
        return faults

    def count_wrong_words(self, run, trace, judged, *, succeeded):
        """Count false successes and violations, apart by whether the pose kept within its declared error."""
        word = judge(run.arena_file, run.mission.formula, self._trace_file).word
        of_word = set(judged) - {CONTACT, TOO_FAST, STILL_MOVING}
        wrong = bool(of_word) if succeeded else not can_still_hold(run.mission.formula, word)
        errors = np.hypot(*(np.array(trace.rows)[:, -2:] - trace.points).T)
        where = "within" if errors.max() <= self.pose_error(run.roadmap) else "beyond"
        self.counts[f"{'false successes' if succeeded else 'violations'} {where} the pose error"] += wrong

    def count_interruptions(self, run, **timetables):
        """Count what happened during the run that was judged last."""
        arena = read_arena(run.arena_file)
        visits = dwell_visits(arena, read_trace(self._trace_file, arena.events), include_start=True)
        self.counts["dwells"] += sum(visit.served for visit in visits)
        for name, timetable in timetables.items():
            self.counts[name.replace("_", " ")] += sum(entry.time <= run.seconds for entry in timetable)

    def arena(self, number):
        args, random = self.args, np.random.default_rng([self.args.seed, number])
        robot = load_robot(args.robot)
        if args.any_size:
            radius, speed = (float(np.exp(random.uniform(*np.log(span)))) for span in (RADII, SPEEDS))
            robot = replace(robot, radius=radius, max_speed=speed)
        if args.disturbance is REAL:
            robot = replace(robot, pose_error=REAL_POSE_ERROR)
        if not args.maps:
            content = missions.random_arena(random, robot.radius)
        elif number % 2:
            content = missions.building(random, robot.radius)
        else:
            content = missions.mapped(random, robot.radius, published.map_file(args.maps, number // 2))
        if args.interrupted:  # with a generator of its own, so that the same missions are drawn
            content = interruptions.with_dwells_and_events(random.spawn(1)[0], content)
        (file := self._folder / f"{number}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(content))))
        planner = Planner(build_roadmap(parse_arena(content), robot, roomy=not args.tight))
        # Missions with no plan for the error that the localiser reports are set aside without a run.
        unsure = as_found(planner.roadmap, NO_RETURNS, self.pose_error(planner.roadmap))
        first_planner = planner if unsure is planner.roadmap else planner.on(unsure)
        skills, grid = (
            load_skills(robot, args.skills, args.device),
            cache(partial(oracle_grid, content, unsure)),
        )
        for index in range(MISSIONS_PER_ARENA):
            name, mission = f"{number}.{index}", missions.random_mission(random, content, robot.radius)
            if args.only not in (None, name):
                continue
            if self.counts["missions"] >= args.missions:
                return
            try:
                plan = first_planner.plan(mission.formula, mission.start[:2])
            except NoPlanError as refusal:
                if args.trust_refusals or not plan_exists(*grid(), content, mission):
                    self.counts["set aside: no plan"] += 1
                else:
                    self.counts.update(["missions", "wrongly refused"])
                    print(name, mission.formula, "wrongly refused:", refusal)
                continue
            if plan.legs:
                self.drive(Run(name, file, content, planner.roadmap, mission, plan), planner, skills)
            else:
                self.counts["set aside: met at the start"] += 1

    def drive(self, run, planner, skills):
        args, roadmap, plan = self.args, run.roadmap, run.plan
        seed = [args.seed, *map(int, run.name.split("."))]
        random = np.random.default_rng(seed)
        boxes = clutter(random, plan, roadmap) if args.unmapped else []
        metres = plan.length + LAPS * plan.cycle_length
        time_limit = 600 + 20 * metres / roadmap.robot.max_speed
        named = pauses = flips = []
        if args.interrupted:
            run.mission, named = interruptions.name_an_event(random, run.mission, run.content, roadmap.robot)
            pauses, flips = interruptions.pauses(random, time_limit), interruptions.flips(random, time_limit)
        mission = run.mission

        def simulate(timetable):
            simulator = LimitedSimulator(
                roadmap.arena,
                roadmap.robot,
                mission.start,
                disturbance=args.disturbance,
                unmapped=boxes,
                seed=seed,
            )
            simulator.time_limit = time_limit
            follower = Follower(roadmap, SkillController(skills, roadmap.robot), guarded=not args.no_guard)
            monitor = planner.read(mission.formula)
            runner, trace = run_mission(
                planner,
                monitor,
                follower,
                simulator,
                laps=LAPS,
                timetable=timetable,
                laser=args.unmapped or args.disturbance in (REAL, LOST),
            )
            return runner, trace, follower

        self.counts.update(["missions", f"kind: {mission.kind}"])
        try:
            runner, trace, follower = simulate(named + pauses + flips)
            without_flips = simulate(named + pauses)[1] if args.interrupted else trace
        except TimeoutError as error:
            self.counts["ended: never"] += 1
            print(run.name, mission.formula, error, flush=True)
            return
        if runner.error and runner.error.code in (Code.UNCERTAIN, Code.NO_PLAN) and not follower.steps:
            self.counts.subtract(["missions", f"kind: {mission.kind}"])
            self.counts[f"set aside: {runner.error.code.name} before it moved"] += 1
            return
        judged, run.seconds = self.faults(trace, run), trace.rows[-1][0]
        if args.interrupted:
            self.count_interruptions(run, named_event_changes=named, pauses=pauses, flips=flips)
            if plan.cycle and not runner.error and runner.state.progress.laps != LAPS:
                judged.append(f"the mission counted {runner.state.progress.laps} laps")
            if not np.array_equal(trace.points, without_flips.points):
                judged.append("the flips changed the drive")
            self.counts["metres driven without the flips"] += path_length(without_flips.points)
        if args.disturbance is UNDISTURBED and not (args.tight or args.interrupted or boxes or judged):
            judged = self.body_faults(run, trace)
        if args.disturbance in (REAL, LOST) and judged:
            self.count_wrong_words(run, trace, judged, succeeded=not runner.error)
        self.counts.update(f"judged: {fault}" for fault in judged)
        if judged or runner.error:
            self.counts.update([f"ended: {runner.error.code.name if runner.error else 'OK'}"])
            print(run.name, mission.formula, judged, runner.error, flush=True)
        else:
            self.successes.append(run)
        if args.only:
            print("start:", mission.start, "word:", *map(spell, runner.word))
            print(*(entry for entry in named + pauses if entry.time <= run.seconds), sep="\n")
        self.counts.update(
            {
                "succeeded": int(not judged and not runner.error),
                "replanned": int(runner.plan is not runner.first_plan),
                "unmapped obstacles": len(boxes),
                "steps": follower.steps,
                "guarded steps": follower.guarded_steps,
                "metres planned": metres,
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
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--maps", type=Path, help=f"drive in buildings and on the maps in {published.FOLDER_HELP}"
    )
    parser.add_argument("--tight", action="store_true", help="plan with the margins alone")
    parser.set_defaults(disturbance=UNDISTURBED)
    for name, errors in (("--disturbed", DISTURBED), ("--real", REAL), ("--lost", LOST)):
        parser.add_argument(name, dest="disturbance", action="store_const", const=errors, help=str(errors))
    parser.add_argument(
        "--interrupted", action="store_true", help="add dwells, pauses, and named and unnamed events"
    )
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
    parser.add_argument("--first", type=int, default=0, help="the number of the arena to begin with")
    parser.add_argument("--only", metavar="ARENA.MISSION", help="drive one mission, named as in the output")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="for the arenas and the last trace")
    return parser


@contextmanager
def measured(args):
    """Run the missions, print the counts, and yield the bench while its arena files still exist."""
    with tempfile.TemporaryDirectory() as folder:
        (folder := args.keep or Path(folder)).mkdir(parents=True, exist_ok=True)
        bench = Bench(args, folder)
        for number in [int(args.only.partition(".")[0])] if args.only else count(args.first):
            if bench.counts["missions"] >= args.missions:
                break
            bench.arena(number)
            if number % REPORT_EVERY == REPORT_EVERY - 1:
                print(f"up to arena {number}:", bench.summary(), flush=True)
        print(bench.summary(), flush=True)
        yield bench


if __name__ == "__main__":
    with measured(arguments().parse_args()):
        pass
