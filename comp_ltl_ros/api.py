"""The Python interface: load an arena, plan, simulate and compose. It needs no ROS."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from comp_ltl_ros.errors import Code, InputError, LimitError, MissionError, NoPlanError
from comp_ltl_ros.logic.algebra import Bounds, compose
from comp_ltl_ros.logic.formula import parse_task
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.planner import DEFAULT_DETOUR, Abstraction, Planner
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.world.arena import Arena, load_arena, parse_arena
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN, build_roadmap, check_start
from comp_ltl_ros.world.robot import Robot, load_robot

if TYPE_CHECKING:
    from comp_ltl_ros.sim.trace import Trace

__all__ = [
    "Arena",
    "Bounds",
    "Code",
    "Disturbance",
    "Drive",
    "InputError",
    "Leg",
    "LimitError",
    "MissionError",
    "NoPlanError",
    "Plan",
    "Planner",
    "Robot",
    "compose",
    "load_arena",
    "load_robot",
    "parse_arena",
    "parse_task",
    "prepare",
    "simulate",
]


@dataclass(frozen=True, eq=False)
class Drive:
    """A mission driven in the built-in simulator."""

    plan: Plan  # the first
    word: tuple[Letter, ...]
    trace: "Trace"
    error: MissionError | None  # None if the mission succeeded
    followed: tuple[Plan, ...] = ()  # each plan as far as the robot followed it
    least_margin: float = 0.0  # metres by which the visits and the avoiding held


def prepare(
    arena: Arena | str | Path,
    robot: Robot | str | Path = "ball",
    *,
    margin: float = DEFAULT_MARGIN,
    detour: float = DEFAULT_DETOUR,
    abstraction: Abstraction = "cells",
    tight: bool = False,
) -> Planner:
    """Prepare an arena for a robot. Keep the planner: every later goal is then quick."""
    arena = arena if isinstance(arena, Arena) else load_arena(arena)
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    return Planner(build_roadmap(arena, robot, margin, roomy=not tight), detour, abstraction)


def simulate(
    planner: Planner,
    formula: str,
    start: Sequence[float] | None = None,
    *,
    laps: int = 2,
    events: Iterable[tuple[float, str, bool]] = (),
    skills: str | Path | None = None,
    device: str = "auto",
    disturbance: Disturbance = UNDISTURBED,
    world: Arena | str | Path | None = None,
    seed: int = 0,
) -> Drive:
    """Plan a mission and drive it. `events` are changes as (seconds, name, value).

    Raises a MissionError if the robot cannot set out. What goes wrong after that is the drive's `error`.
    """
    # These bring torch, which planning alone does not need.
    from comp_ltl_ros.control.follower import Follower
    from comp_ltl_ros.sim.builtin import Simulator
    from comp_ltl_ros.sim.mission import EventChange, run_mission
    from comp_ltl_ros.skills.controller import SkillController
    from comp_ltl_ros.skills.skill import load_skills

    if laps < 1:
        raise InputError("laps must be 1 or more, since nothing would end a simulated patrol")
    roadmap, monitor = planner.roadmap, planner.read(formula)
    follower = Follower(
        roadmap,
        SkillController(load_skills(roadmap.robot, Path(skills) if skills else None, device), roadmap.robot),
    )
    simulated = world if isinstance(world, Arena) else load_arena(world) if world else roadmap.arena
    check_start(simulated, roadmap.robot, pose := roadmap.start_pose(start))
    simulator = Simulator(simulated, roadmap.robot, pose, disturbance=disturbance, seed=seed)
    laser = world is not None or disturbance.blurs_pose
    timetable = [EventChange(*change) for change in events]
    runner, trace = run_mission(
        planner, monitor, follower, simulator, laps=laps, timetable=timetable, laser=laser
    )
    if runner.first_plan is None:
        raise runner.error or MissionError("the mission ended without a plan")
    return Drive(
        runner.first_plan,
        tuple(runner.word),
        trace,
        runner.error,
        tuple(runner.followed),
        runner.least_margin.metres,
    )
