"""What the commands that talk to running nodes share."""

import argparse
from typing import TYPE_CHECKING

from comp_ltl_ros.cli import options
from comp_ltl_ros.errors import MissionError
from comp_ltl_ros.nodes.main import missing_module

if TYPE_CHECKING:
    from comp_ltl_ros.nodes.client import MissionClient


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", metavar="NAME", default="", help="the namespace of the nodes")
    parser.add_argument(
        "--timeout",
        metavar="S",
        type=options.number,
        default=30.0,
        help="how long to wait for the nodes to appear (default 30)",
    )


def connect(args: argparse.Namespace) -> "MissionClient":
    try:
        from comp_ltl_ros.nodes.client import MissionClient
        from comp_ltl_ros.nodes.transport import robust_transport
    except ModuleNotFoundError as error:
        raise MissionError(missing_module(error)) from None
    with robust_transport():
        return MissionClient(args.namespace, timeout=args.timeout)
