"""What `status` and `history` share: the record, from the planner or else from the file that it left."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from comp_ltl_ros.cli import remote
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.files import user_path
from comp_ltl_ros.record import history
from comp_ltl_ros.record.store import InUseError, Rows, default_folder

if TYPE_CHECKING:
    from comp_ltl_ros.nodes.client import MissionClient

DISCOVERY_TIME = 2.0  # seconds to look for a planner before the file is read instead

Answer = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_arguments(parser)
    parser.add_argument(
        "--state-dir", metavar="FOLDER", type=user_path, help="where to find the record if no planner runs"
    )


def fetch(
    args: argparse.Namespace,
    report: Report,
    ask: Callable[["MissionClient"], Answer],
    read: Callable[[Rows, history.Summary | None], Answer],
) -> Answer:
    """Get an answer, and put it into the JSON object."""
    with remote.connect(args) as client:
        node, answer = client.node, None
        folder = args.state_dir or default_folder(node.context.get_domain_id(), node.get_namespace())
        has_file = os.access(folder / history.FILE, os.F_OK)
        if has_file and not client.finds_planner(min(DISCOVERY_TIME, args.timeout)):
            with suppress(InUseError):
                answer = history.left_behind(folder, read)
        answer = answer or ask(client)
    if "phase" in answer:
        report.drop("code")  # the command's own OK would read as the mission's success
    report.add(**answer)
    if "warning" in answer and not report.as_json:
        print(f"comp-ltl: {answer['warning']}", file=sys.stderr)
    return answer


def say_work(answer: Answer, report: Report) -> None:
    """Show what outlives missions."""
    if counters := answer["counters"]:
        values = (f"{name} {'unknown' if count is None else count}" for name, count in counters.items())
        report.say(f"counters: {', '.join(values)}")
    if closings := answer["closings"]:
        report.say(f"closed: {', '.join(closing['name'] for closing in closings)}")
    if action := answer.get("action"):
        report.say(unknown_outcome(action["name"]) if action["unknown"] else f"doing {action['name']}")


def unknown_outcome(action: str) -> str:
    return f"the outcome of {action} is unknown; find out, and say `comp-ltl outcome done` or `not-done`"


def standing(mission: Answer) -> str:
    """Say how a mission has ended, or else what it is doing."""
    laps = f", {mission['laps_done']} laps done" if mission["laps_done"] else ""
    cause = f": {mission['message']}" if mission["message"] and mission.get("code") != "OK" else ""
    return f"{mission['phase']}{f' as {code}' if (code := mission.get('code')) else ''}{laps}{cause}"
