"""`comp-ltl outcome`: say whether an action was done, when its server cannot."""

import argparse

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("outcome", type=str.lower, choices=("done", "not-done"))
    remote.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        client.set_outcome(args.outcome == "done")
    report.conclude(f"the action counts as {args.outcome.replace('-', ' ')}")
