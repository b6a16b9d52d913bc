"""`comp-ltl counter`: correct one of the arena's counters between missions."""

import argparse

from comp_ltl_ros.cli import options, remote
from comp_ltl_ros.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="one of the arena's counters")
    parser.add_argument("value", metavar="VALUE", type=options.count)
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        client.set_counter(args.name, args.value)
    report.conclude(f"{args.name} is {args.value}")
