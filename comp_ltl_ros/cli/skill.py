"""`comp-ltl skill`: run one composed skill with no planner."""

import argparse

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.cli.run import add_driving_arguments, prepare, write_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, *options.ARENA)
    parser.add_argument(
        "task",
        metavar="TASK",
        help='an expression of the arena\'s names and graded tasks, such as "blue & !box"',
    )
    parser.add_argument("--tasks", metavar="FILE", help="graded tasks, or the name of a shipped example")
    add_driving_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.cli.session import Session
    from comp_ltl_ros.control.goals import names_at
    from comp_ltl_ros.logic.graded import load_tasks
    from comp_ltl_ros.sim.mission import run_task
    from comp_ltl_ros.world.cells import spell

    session = Session(args, report)
    roadmap = session.roadmap
    tasks = load_tasks(args.tasks, roadmap.arena)
    task = tasks.parse(args.task, roadmap.arena)
    report.echo(task)
    report.add(skills=[str(task)])
    follower, simulator = prepare(session, args, tasks)
    error, trace = run_task(args.task, follower, simulator)
    reached = roadmap.cells.letters[roadmap.cells.locate(trace.points[-1])]
    report.add(reached=sorted(reached))
    outcome = spell(reached) if reached else "bare floor"
    if args.tasks is not None:
        reward = tasks.rewards(task, [names_at(roadmap, trace.points[-1])])[0] / tasks.metres_per_reward
        report.add(reward=round(reward, 12))
        outcome += f", worth {reward:g},"

    still = args.plot if args.plot and args.plot.suffix.lower() != ".gif" else None
    if still:
        args.plot = None  # the picture of the value takes the place of the plain one
    driven = write_up(args, report, follower, simulator, trace, (), str(task))
    if still:
        from comp_ltl_ros.cli.plot_value import plot_value

        plot_value(still, follower, task, trace.points)
    if error is not None:
        raise error
    report.conclude(f"done: at rest in {outcome} after {driven}")
