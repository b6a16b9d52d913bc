"""`comp-ltl run`: plan a mission and drive it in the built-in simulator."""

import argparse
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report, announced
from comp_ltl_ros.errors import InputError

if TYPE_CHECKING:
    from comp_ltl_ros.cli.session import Session
    from comp_ltl_ros.control.follower import Follower
    from comp_ltl_ros.logic.graded import TaskSet
    from comp_ltl_ros.logic.monitor import Monitor
    from comp_ltl_ros.planning.plan import Plan
    from comp_ltl_ros.sim.builtin import Simulator
    from comp_ltl_ros.sim.mission import EventChange
    from comp_ltl_ros.sim.trace import Trace
    from comp_ltl_ros.world.shapes import Area


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, *options.ARENA, "formula", *options.PLANNING, *options.TERMS, "--close")
    parser.add_argument(
        "--laps", metavar="N", type=options.count, default=2, help="laps of a patrol (default 2)"
    )
    parser.add_argument(
        "--event",
        metavar=("SECONDS", "NAME", "on|off"),
        nargs=3,
        action="append",
        default=[],
        help="set an event at that time of the run; may be repeated",
    )
    parser.add_argument(
        "--patience",
        metavar="S",
        type=options.amount,
        default=300.0,
        help="seconds to wait for an event (default 300)",
    )
    parser.add_argument(
        "--unmapped",
        metavar=("XMIN", "YMIN", "XMAX", "YMAX"),
        nargs=4,
        type=options.number,
        action="append",
        default=[],
        help="put a box in the simulator that only the laser sees; may be repeated",
    )
    add_driving_arguments(parser)


def add_driving_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--skills", "--seed", "--device", "--plot-or-gif", "--trace")
    for name, metavar, meaning in (
        ("--pose-noise", "M", "standard deviation of the simulated localisation"),
        ("--pose-drift", "M", "standard deviation of its slow error"),
        ("--pose-jump", "M", "the most by which its corrections jump"),
        ("--odometry-error", "F", "fraction by which the reported speeds are too high"),
        ("--delay", "S", "time that the simulated robot takes to obey"),
    ):
        parser.add_argument(
            name, metavar=metavar, type=options.amount, default=0.0, help=f"{meaning} (default 0)"
        )
    parser.add_argument("--report-covariance", action="store_true", help="have it report its noise and drift")
    parser.add_argument(
        "--world", metavar="FILE", help="the arena to simulate, if it is not the one planned in"
    )


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.cli.session import Session, describe, tell_given_up
    from comp_ltl_ros.sim.mission import Closing, run_mission
    from comp_ltl_ros.world.cells import spell

    if args.laps == 0:
        raise InputError("--laps must be 1 or more, since nothing would end a simulated patrol")
    session = Session(args, report)
    mission = session.read(args.formula, args.laps, args.patience)
    changes = [_event_change(entry, session.roadmap.arena.events) for entry in args.event]
    follower, simulator = prepare(session, args)
    with announced("driving"):
        runner, trace = run_mission(
            session.planner,
            mission,
            follower,
            simulator,
            timetable=[*changes, *(Closing(*closing) for closing in args.close)],
            laser=bool(args.unmapped or args.world or simulator.disturbance.blurs_pose),
            planning=session.planning,
        )
    if runner.first_plan is not None:
        describe(runner.followed, report)
        report.say(f"word: {' '.join(map(spell, runner.word))}")
        tell_given_up(runner.given_up, report)
        report.add(actions=runner.actions, estimated_seconds=runner.first_plan.estimated_seconds)
    report.add(word=[sorted(letter) for letter in runner.word], least_margin=runner.least_margin.metres)
    driven = write_up(
        args, report, follower, simulator, trace, runner.followed, str(mission.formula), mission.monitor
    )
    if runner.error is not None:
        raise runner.error
    report.conclude(f"done: {driven}, with a least margin of {runner.least_margin.metres:.2f} m")


@announced("preparing the skills")
def prepare(
    session: "Session", args: argparse.Namespace, tasks: "TaskSet | None" = None
) -> tuple["Follower", "Simulator"]:
    """Put a simulated robot at the start."""
    from comp_ltl_ros.logic.graded import BOOLEAN
    from comp_ltl_ros.sim.placing import place_robot
    from comp_ltl_ros.sim.sensors import Disturbance

    errors = {field.name for field in fields(Disturbance)}
    return place_robot(
        session.roadmap,
        args.start,
        world=args.world,
        unmapped=_unmapped_boxes(args),
        disturbance=Disturbance(**{name: value for name, value in vars(args).items() if name in errors}),
        battery=getattr(args, "battery", 1.0),
        seed=args.seed,
        skills=args.skills,
        device=args.device,
        tasks=tasks or BOOLEAN,
    )


@announced("writing the results")
def write_up(
    args: argparse.Namespace,
    report: Report,
    follower: "Follower",
    simulator: "Simulator",
    trace: "Trace",
    plans: Sequence["Plan"],
    title: str,
    monitor: "Monitor | None" = None,
) -> str:
    """Report a drive and write its files, whether or not it went well. Return it in a few words."""
    from comp_ltl_ros.files import write_whole
    from comp_ltl_ros.world.shapes import path_length

    length, seconds = path_length(trace.points), trace.rows[-1][0]
    report.add(
        driven_length=length,
        driven_seconds=seconds,
        steps=follower.steps,
        guarded_steps=follower.guarded_steps,
    )
    if args.trace:
        write_whole(args.trace, trace.csv())
    if args.plot and args.plot.suffix.lower() == ".gif":
        from comp_ltl_ros.cli.animation import animate_run

        animate_run(args.plot, follower.roadmap, plans, trace, monitor, title)
    elif args.plot:
        from comp_ltl_ros.cli.plot import plot_run

        arena = follower.roadmap.arena
        plot_run(args.plot, replace(arena, floor=simulator.floor), plans, trace.points, title)
    return f"{length:.2f} m in {seconds:.1f} s"


def _unmapped_boxes(args: argparse.Namespace) -> list["Area"]:
    from comp_ltl_ros.world.shapes import rectangle

    try:
        return [rectangle(corners) for corners in getattr(args, "unmapped", ())]
    except ValueError as error:
        raise InputError(f"--unmapped: {error}") from None


def _event_change(entry: list[str], events: tuple[str, ...]) -> "EventChange":
    from comp_ltl_ros.sim.mission import EventChange

    seconds, name, value = entry
    try:
        change = EventChange(options.amount(seconds), name, bool(("off", "on").index(value.lower())))
    except ValueError:
        raise InputError(
            f"--event takes seconds, a name and on or off, not {seconds} {name} {value}"
        ) from None
    if name not in events:
        raise InputError(f"the arena has no event {name}; its events are {', '.join(events) or 'none'}")
    return change
