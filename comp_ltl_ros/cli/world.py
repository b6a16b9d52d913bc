"""`comp-ltl world`: write an arena's Gazebo world."""

import argparse

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.files import write_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "arena", "--robot", "--start")
    parser.add_argument("--out", metavar="FILE", type=options.output_file, help="default: standard output")
    parser.add_argument(
        "--laser", action=argparse.BooleanOptionalAction, help="default: only on a differential drive"
    )


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.sim.gazebo_world import world_sdf
    from comp_ltl_ros.world.arena import load_arena
    from comp_ltl_ros.world.robot import load_robot

    arena, robot = load_arena(args.arena), load_robot(args.robot)
    laser = robot.drive != "force" if args.laser is None else args.laser
    sdf = world_sdf(arena, robot, arena.start_pose(args.start), laser=laser)
    if args.out:
        write_whole(args.out, sdf)
        report.conclude(f"wrote {args.out}")
    else:
        report.add(sdf=sdf)
        report.say(sdf.rstrip())
