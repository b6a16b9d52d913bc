"""`comp-ltl reload`: have all nodes take up the edited arena file."""

import argparse

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report

add_arguments = remote.add_arguments


def execute(args: argparse.Namespace, report: Report) -> None:
    with remote.connect(args) as client:
        client.reload()
    report.conclude("reloaded")
