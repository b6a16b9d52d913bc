"""`comp-ltl close`: keep the robot out of a region."""

import argparse

from comp_ltl_ros.cli import options, remote
from comp_ltl_ros.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="a region or label of the arena, or with a shape a new name"
    )
    shapes = parser.add_mutually_exclusive_group()
    for option, numbers in (("--rectangle", "XMIN YMIN XMAX YMAX"), ("--circle", "X Y RADIUS")):
        names = tuple(numbers.split())
        shapes.add_argument(
            option, metavar=names, nargs=len(names), type=options.number, default=(), help="of a new region"
        )
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        client.close_region(args.name, rectangle=args.rectangle, circle=args.circle)
    report.conclude(f"{args.name} is closed")
