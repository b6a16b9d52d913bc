"""`comp-ltl history`: past missions, or all that happened in one."""

import argparse
import time

from comp_ltl_ros.cli import options, record
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.record.history import history


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", type=options.count, help="of a mission")
    record.add_arguments(parser)


def execute(args: argparse.Namespace, report: Report) -> None:
    answer = record.fetch(
        args, report, lambda client: client.history(args.id), lambda rows, last: history(rows, last, args.id)
    )
    missions = answer.get("missions", [answer])
    for mission in missions:
        started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(mission["started"]))
        report.say(f"{mission['id']:4}  {started}  {mission['formula']}  ({record.standing(mission)})")
    for entry in answer.get("entries", ()):
        report.say(f"{entry['time']:10.2f} s  {entry['kind']:8}{entry['text']}")
    if not missions:
        report.conclude("no mission has been recorded")
    if args.id is None:
        record.say_work(answer, report)
