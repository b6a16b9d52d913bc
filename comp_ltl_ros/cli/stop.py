"""`comp-ltl stop`: cancel whatever runs, whoever sent it."""

import argparse

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report

add_arguments = remote.add_arguments


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        cancelled = client.stop()
    report.conclude("cancelled" if cancelled else "nothing was running")
