"""`comp-ltl status`: the running mission, or else the last."""

import argparse

from comp_ltl_ros.cli import record
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.record import history

SHOWN_LETTERS = 40

add_arguments = record.add_arguments


def execute(args: argparse.Namespace, report: Report) -> None:
    mission = record.fetch(args, report, lambda client: client.status(), history.status)
    if mission["id"] is None:
        report.conclude("no mission has been recorded")
        record.say_work(mission, report)
        return
    from comp_ltl_ros.world.cells import spell

    word = [spell(frozenset(labels)) for labels in mission["word"][-SHOWN_LETTERS:]]
    report.say(f"mission {mission['id']}: {mission['formula']}")
    report.say(f"word: {'... ' * (len(mission['word']) > len(word))}{' '.join(word)}")
    report.say(record.standing(mission))
    record.say_work(mission, report)
