"""The Python interface: load an arena, plan, simulate and compose. It needs no ROS."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comp_ltl_ros.errors import Code, InputError, LimitError, MissionError, NoPlanError
from comp_ltl_ros.logic.algebra import Bounds, compose
from comp_ltl_ros.logic.formula import parse_task
from comp_ltl_ros.mission.definition import PATIENCE
from comp_ltl_ros.mission.request import Request, read_mission, state_at
from comp_ltl_ros.mission.searching import plan_for
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.planner import DEFAULT_DETOUR, Abstraction, Planner
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.world.arena import Arena, load_arena, parse_arena
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import DEFAULT_MARGIN, build_roadmap
from comp_ltl_ros.world.robot import Robot, load_robot
from comp_ltl_ros.world.shapes import Area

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
    "plan",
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
    actions: tuple[str, ...] = ()  # those that were done, in order
    given_up: tuple[str, ...] = ()  # the wishes that the word does not meet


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


def plan(
    planner: Planner,
    formula: str,
    start: Sequence[float] | None = None,
    *,
    within: Iterable[tuple[float, str]] = (),
    prefer: Iterable[tuple[float, str]] = (),
    battery: float = 1.0,
) -> Plan:
    """Plan a mission with deadlines as (seconds, formula), and wishes as (metres, formula)."""
    mission = read_mission(planner, Request(formula, 0, tuple(within), tuple(prefer)))
    return plan_for(planner, mission, state_at(mission, start, battery))


def simulate(
    planner: Planner,
    formula: str,
    start: Sequence[float] | None = None,
    *,
    laps: int = 2,
    within: Iterable[tuple[float, str]] = (),
    prefer: Iterable[tuple[float, str]] = (),
    battery: float = 1.0,
    events: Iterable[tuple[float, str, bool]] = (),
    closings: Iterable[tuple[float, str] | tuple[float, str, Mapping[str, Any] | None]] = (),
    perform: Callable[[str, Letter], bool] | None = None,
    patience: float = PATIENCE,
    skills: str | Path | None = None,
    device: str = "auto",
    disturbance: Disturbance = UNDISTURBED,
    world: Arena | str | Path | None = None,
    seed: int = 0,
) -> Drive:
    """Plan a mission and drive it. `events` are changes as (seconds, name, value).

    `closings` are (seconds, name), and for a new region also its shape as in an arena file. `perform` is
    given each action's name and the labels there once its `seconds` are over, and says whether it succeeded.

    Raises a MissionError if the robot cannot set out. What goes wrong after that is the drive's `error`.
    """
    # These bring torch, which planning alone does not need.
    from comp_ltl_ros.sim.mission import Closing, Entry, EventChange, run_mission
    from comp_ltl_ros.sim.placing import place_robot

    if laps < 1:
        raise InputError("laps must be 1 or more, since nothing would end a simulated patrol")
    roadmap = planner.roadmap
    mission = read_mission(planner, Request(formula, laps, tuple(within), tuple(prefer)), patience=patience)
    timetable: list[Entry] = [EventChange(*change) for change in events]
    timetable += [
        Closing(closing[0], closing[1], _new_area(roadmap.arena, *closing[1:])) for closing in closings
    ]
    follower, simulator = place_robot(
        roadmap,
        start,
        world=world,
        disturbance=disturbance,
        battery=battery,
        seed=seed,
        skills=skills,
        device=device,
    )
    laser = world is not None or disturbance.blurs_pose
    runner, trace = run_mission(
        planner, mission, follower, simulator, timetable=timetable, laser=laser, perform=perform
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
        tuple(runner.actions),
        runner.given_up,
    )


def _new_area(arena: Arena, name: str, shape: Mapping[str, Any] | None = None) -> Area | None:
    """Read the shape of a closing, with the checks that a region in a file gets."""
    if shape is None:
        return None
    return parse_arena({"bounds": list(arena.bounds), "regions": [{**shape, "name": name}]}).regions[0].area
