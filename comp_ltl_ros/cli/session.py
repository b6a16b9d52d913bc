"""The steps that offline commands share: prepare the arena, read the formula, plan, and report on each."""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from comp_ltl_ros.cli.report import Report, announced
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up
from comp_ltl_ros.world.arena import Pose, load_arena
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import load_robot


class Session:
    """An arena prepared for a robot, from the arguments `options.ARENA` and, if given, `options.PLANNING`."""

    def __init__(self, args: argparse.Namespace, report: Report) -> None:
        self._args, self._report = args, report
        self._seconds: dict[str, float] = {}
        with self._timed("load_seconds", "reading the arena"):
            arena, robot = load_arena(args.arena), load_robot(args.robot)
        with self._timed("startup_seconds", "compiling the planner, which happens once after installing"):
            warm_up()
        with self._timed("load_seconds", "preparing the arena"):
            self.roadmap: Roadmap = build_roadmap(
                arena, robot, args.margin, roomy=not getattr(args, "tight", True)
            )
            settings = {
                name: value for name, value in vars(args).items() if name in ("detour", "abstraction")
            }
            self.planner = Planner(self.roadmap, **settings)

    @property
    def start(self) -> Pose:
        return self.roadmap.start_pose(self._args.start)

    def read(self, text: str) -> Monitor:
        """Translate a formula and echo it."""
        with self._timed("plan_seconds", "translating the formula"):
            monitor = self.planner.read(text)
        self._report.echo(monitor.formula)
        return monitor

    def plan(self, monitor: Monitor) -> Plan:
        """Plan from the start and describe the plan."""
        with self.planning():
            plan = self.planner.plan(monitor, self.start[:2])
        describe([plan], self._report)
        return plan

    def planning(self) -> AbstractContextManager[None]:
        """Count the time spent within as `plan_seconds`."""
        return self._timed("plan_seconds", "planning")

    @contextmanager
    def _timed(self, field: str, activity: str) -> Iterator[None]:
        began = time.perf_counter()
        try:
            with announced(activity):
                yield
        finally:
            self._seconds[field] = self._seconds.get(field, 0.0) + time.perf_counter() - began
            self._report.add(**self._seconds)


def describe(plans: Sequence[Plan], report: Report) -> None:
    """Put a mission's plans into the report, one by one and joined into one."""
    *given_up, last = plans
    joined = Plan(
        (*(leg for plan in given_up for leg in plan.legs), *last.prefix),
        last.cycle,
        all(plan.optimal for plan in plans),
        tuple(dict.fromkeys(event for plan in plans for event in plan.waits_for)),
    )
    report.add(**_fields(joined), plans=list(map(_fields, plans)))
    for number, plan in enumerate(plans):
        _say(plan, "new plan" if number else "plan", report)


def _fields(plan: Plan) -> dict[str, object]:
    return {
        "skills": plan.skills,
        "length": plan.length,
        "cycle_length": plan.cycle_length,
        "optimal": plan.optimal,
        "waits_for": plan.waits_for,
        "legs": [
            {
                "task": leg.task,
                "labels": sorted(leg.letter),
                "in_cycle": leg in plan.cycle,
                "route": leg.route.tolist(),
            }
            for leg in plan.legs
        ],
    }


def _say(plan: Plan, name: str, report: Report) -> None:
    if plan.label_skills:
        report.say(f"skills: {', '.join(plan.label_skills)}")
    for title, legs, length in (
        (name, plan.prefix, plan.length),
        ("then repeat", plan.cycle, plan.cycle_length),
    ):
        if legs:
            report.say(f"{title}: {length:.2f} m")
        for leg in legs:
            report.say(f"  {leg.length:7.2f} m  {_purpose(plan, leg)}")
    if plan.waits_for:
        report.say(f"then wait for a change of {', '.join(plan.waits_for)}")
    elif not plan.legs:
        report.say(f"{name}: stay, since that satisfies the formula")


def _purpose(plan: Plan, leg: Leg) -> str:
    *strips, target = (spell(letter) if letter else "bare floor" for letter in (*leg.via, leg.letter))
    if plan.ends_at_border and leg is plan.legs[-1]:
        return f"within {target}, up to the border that it may not cross yet"
    over = f"over a thin strip of {', then '.join(strips)} " if strips else ""
    return f"{over}into {target}: {leg.task}"
