"""`comp-ltl open`: undo a closing."""

import argparse

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="as it was closed")
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        client.open_region(args.name)
    report.conclude(f"{args.name} is open")
