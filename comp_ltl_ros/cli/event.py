"""`comp-ltl event`: set one of the arena's events."""

import argparse

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="one of the arena's events")
    parser.add_argument("value", type=str.lower, choices=("on", "off"))
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        answer = client.set_event(args.name, args.value == "on")
    report.conclude(answer)
