"""The steps that offline commands share: prepare the arena, read the formula, plan, and report on each."""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from comp_ltl_ros.cli.report import Report, announced
from comp_ltl_ros.mission.definition import PATIENCE, Mission
from comp_ltl_ros.mission.request import Request, read_mission, state_at
from comp_ltl_ros.mission.searching import plan_for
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

    def read(self, text: str, laps: int = 0, patience: float = PATIENCE) -> Mission:
        """Translate a formula with its deadlines and wishes, and echo it."""
        request = Request(text, laps, self._args.within, self._args.prefer)
        with self._timed("plan_seconds", "translating the formula"):
            mission = read_mission(self.planner, request, patience=patience)
        self._report.echo(mission.monitor.formula)
        for monitor, seconds, metres in mission.extras:
            terms = f"within {seconds:g} s" if metres is None else f"wish, worth {metres:g} m"
            self._report.say(f"{terms}: {monitor.formula}")
        return mission

    def plan(self, mission: Mission) -> Plan:
        """Plan from the start and describe the plan."""
        with self.planning():
            plan = plan_for(self.planner, mission, state_at(mission, self.start, self._args.battery))
        describe([plan], self._report)
        if plan.legs:
            lap = f", then {plan.cycle_seconds:.0f} s a lap" if plan.cycle else ""
            self._report.say(f"estimated time: {plan.estimated_seconds:.0f} s{lap}")
        tell_given_up(plan.given_up, self._report)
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
    *dropped, last = plans
    joined = Plan(
        (*(leg for plan in dropped for leg in plan.legs), *last.prefix),
        last.cycle,
        all(plan.optimal for plan in plans),
        tuple(dict.fromkeys(event for plan in plans for event in plan.waits_for)),
        estimated_seconds=plans[0].estimated_seconds,
        cycle_seconds=last.cycle_seconds,
        given_up=last.given_up,
    )
    report.add(**_fields(joined), plans=list(map(_fields, plans)))
    for number, plan in enumerate(plans):
        _say(plan, "new plan" if number else "plan", report)


def tell_given_up(wishes: Sequence[str], report: Report) -> None:
    report.add(given_up=wishes)
    for wish in wishes:
        report.say(f"given up: {wish}")


def _fields(plan: Plan) -> dict[str, object]:
    return {
        "skills": plan.skills,
        "length": plan.length,
        "cycle_length": plan.cycle_length,
        "optimal": plan.optimal,
        "waits_for": plan.waits_for,
        "actions": plan.actions,
        "estimated_seconds": plan.estimated_seconds,
        "cycle_seconds": plan.cycle_seconds,
        "given_up": plan.given_up,
        "legs": [
            {
                "task": leg.task,
                "labels": sorted(leg.letter),
                "in_cycle": leg in plan.cycle,
                "route": leg.route.tolist(),
                "stop": leg.stop and [value for value in leg.stop if value is not None],
                "actions": leg.actions,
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
            if leg.enters or leg.length:
                report.say(f"  {leg.length:7.2f} m  {_purpose(plan, leg)}")
            for step in _at_rest(leg):
                report.say(f"{'':13}{step}")
    if plan.waits_for:
        report.say(f"then wait for a change of {', '.join(plan.waits_for)}")
    elif not plan.legs:
        report.say(f"{name}: stay, since that satisfies the formula")


def _at_rest(leg: Leg) -> Iterator[str]:
    if stop := leg.stop:
        yield f"stop at ({stop.x:g}, {stop.y:g})" + ("" if stop.yaw is None else f", facing {stop.yaw:g} rad")
    yield from (f"do {action}" for action in leg.actions)


def _purpose(plan: Plan, leg: Leg) -> str:
    *strips, target = (spell(letter) if letter else "bare floor" for letter in (*leg.via, leg.letter))
    if plan.ends_at_border and leg is plan.legs[-1]:
        return f"within {target}, up to the border that it may not cross yet"
    if not leg.enters:
        return f"within {target}"
    over = f"over a thin strip of {', then '.join(strips)} " if strips else ""
    return f"{over}into {target}: {leg.task}"
