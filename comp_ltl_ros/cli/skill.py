"""`comp-ltl skill`: run one composed skill with no planner."""

import argparse

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.cli.run import add_driving_arguments, prepare, write_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, *options.ARENA)
    parser.add_argument(
        "task", metavar="TASK", help='a Boolean task over the arena\'s names, such as "blue & !box"'
    )
    add_driving_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.cli.session import Session
    from comp_ltl_ros.logic.formula import parse_task
    from comp_ltl_ros.sim.mission import run_task
    from comp_ltl_ros.world.cells import spell

    session = Session(args, report)
    task = parse_task(args.task, session.roadmap.arena.propositions)
    report.echo(task)
    report.add(skills=[str(task)])
    follower, simulator = prepare(session, args)
    error, trace = run_task(args.task, follower, simulator)
    cells = session.roadmap.cells
    reached = cells.letters[cells.locate(trace.points[-1])]
    report.add(reached=sorted(reached))
    driven = write_up(args, report, follower, trace, None, str(task))
    if error is not None:
        raise error
    report.conclude(f"done: at rest in {spell(reached) if reached else 'bare floor'} after {driven}")
