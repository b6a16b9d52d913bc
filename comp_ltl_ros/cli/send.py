"""`comp-ltl send`: send a mission to the running planner node, and follow it to its end."""

import argparse
import signal
from typing import TYPE_CHECKING

from comp_ltl_ros.cli import options, record, remote
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.files import write_whole

if TYPE_CHECKING:
    from comp_ltl_ros.nodes.client import MissionClient, Outcome, Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "formula", "--within", "--prefer", "--plot", "--trace")
    parser.add_argument(
        "--laps", metavar="N", type=options.count, default=0, help="of a patrol (default 0: until cancelled)"
    )
    parser.add_argument(
        "--plan-only", action="store_true", help="plan from where the robot is, without moving"
    )
    parser.add_argument("--add", action="store_true", help="join what is left of the running mission")
    parser.add_argument(
        "--arena", metavar="ARENA", help="for --plot and --trace, if the planner's own file is not found here"
    )
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        from comp_ltl_ros.cli.session import describe, tell_given_up
        from comp_ltl_ros.nodes.recorder import Recorder
        from comp_ltl_ros.world.cells import spell

        client.connect()
        recorder = Recorder(client, args.arena) if args.plot or args.trace else None
        outcome = _follow(client, args, report)
        if recorder:
            recorder.wait_for_rest(len(outcome.actions))
    report.add(formula=outcome.formula)
    plans = outcome.followed or ([outcome.plan] if outcome.plan else [])
    if plans:
        # The planner prepared the arena when it started.
        report.add(load_seconds=0.0, plan_seconds=outcome.plan_seconds, replans=outcome.replans)
        describe(plans, report)
        report.add(estimated_seconds=outcome.estimated_seconds)
    tell_given_up(outcome.given_up, report)
    if outcome.word:
        report.add(word=[sorted(letter) for letter in outcome.word], least_margin=outcome.least_margin)
        report.add(actions=outcome.actions)
        report.say(f"word: {' '.join(map(spell, outcome.word))}")
    if recorder and args.trace:
        write_whole(args.trace, recorder.trace.csv())
    if recorder and args.plot:
        from comp_ltl_ros.cli.plot import plot_run

        plot_run(args.plot, recorder.arena, plans, recorder.trace.points, outcome.formula)
        report.say(f"picture: {args.plot}")
    outcome.check()
    report.conclude("planned" if args.plan_only else "mission done")


def _follow(client: "MissionClient", args: argparse.Namespace, report: Report) -> "Outcome":
    """Send the goal and show its progress. A signal cancels it, so that no robot drives on unwatched."""
    signals: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _frame: signals.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    mission = client.send(
        args.formula,
        laps=args.laps,
        plan_only=args.plan_only,
        within=args.within,
        prefer=args.prefer,
        add=args.add,
    )
    echoed, shown = False, ""

    def show(progress: "Progress") -> None:
        nonlocal echoed, shown
        if signals:
            mission.cancel()
        if progress.formula and not echoed:
            echoed = True
            report.echo(progress.formula)
        if echoed and (doing := _doing(progress)) != shown:
            shown = doing
            report.say(
                f"{doing}, {progress.distance_left:.1f} m to go"
                if progress.phase == "driving" and progress.skill
                else doing
            )

    try:
        outcome = mission.wait(show)
    finally:
        if mission.outcome is None:  # such as after a closed pipe
            mission.cancel()
            mission.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if outcome.formula and not echoed:
        report.echo(outcome.formula)
    return outcome


def _doing(progress: "Progress") -> str:
    if progress.phase == "waiting":
        return f"waiting for a change of {', '.join(progress.waits_for)}"
    if progress.action and progress.phase in ("acting", "unsure"):
        return (
            f"doing {progress.action}"
            if progress.phase == "acting"
            else record.unknown_outcome(progress.action)
        )
    if progress.phase != "driving" or not progress.skill:
        return progress.phase
    lap = f"lap {progress.lap + 1}, " if progress.lap else ""
    return f"{lap}leg {progress.leg + 1} of {progress.legs}: {progress.skill}"
