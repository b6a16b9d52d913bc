"""`comp-ltl check`: validate an arena, and a formula against it."""

import argparse

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report, announced


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, *options.ARENA, *options.PLANNING, *options.TERMS, "--plot")
    parser.add_argument("formula", nargs="?", metavar="FORMULA", help="also check that this has a plan")


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.cli.session import Session
    from comp_ltl_ros.planning.reach import open_point, unreachable_regions
    from comp_ltl_ros.planning.reach_work import impossible_actions, unreachable_stops

    session = Session(args, report)
    arena = session.roadmap.arena
    labels = sorted(arena.labels)
    report.add(propositions=sorted(arena.propositions), events=arena.events, bounds=arena.bounds)
    report.say(f"arena: {len(arena.regions)} regions on a floor {arena.extent}")
    report.say(f"propositions: {', '.join(labels) or 'none'}")
    work = {
        "counters": [counter.name for counter in arena.counters],
        "offered_actions": [action.name for action in arena.actions],
        "rules": list(map(str, arena.rules)),
    }
    report.add(**work)
    for title, names in {"events": arena.events, **work}.items():
        if names:
            report.say(f"{title.replace('_', ' ')}: {', '.join(names)}")
    warnings = list(arena.warnings)
    if arena.yaw_doubt:
        warnings.append(f"{arena.yaw_doubt}. Until then it is applied, and nodes on a real base do not start")
    report.add(warnings=warnings)
    for warning in warnings:
        report.say(f"warning: {warning}")
    if args.plot:
        from comp_ltl_ros.cli.plot import plot_run

        plot_run(args.plot, arena)

    has_start = bool(args.start or arena.start)
    planner, point = session.planner, session.start[:2] if has_start else open_point(session.roadmap)
    unreachable = []
    with announced("checking what the robot can reach"):
        for field, key, prefix, found in (
            ("unreachable", "region", "", unreachable_regions(planner.system, point)),
            ("unreachable_stops", "region", "the stop of ", unreachable_stops(planner.system, point)),
            ("unreachable_actions", "action", "the action ", impossible_actions(planner, point)),
        ):
            report.add(**{field: [{key: name, "cause": cause} for name, cause in found]})
            unreachable += [(prefix + name, cause) for name, cause in found]
    for what, cause in unreachable:
        report.say(f"unreachable: {what}: {cause}")
    if args.formula is not None:
        mission = session.read(args.formula)
        if has_start:
            session.plan(mission)
    remarks = [f"unreachable: {', '.join(what for what, _ in unreachable)}"] if unreachable else []
    remarks += [] if has_start else ["it has no start, so reach was judged from its largest open area"]
    report.conclude("; ".join(["the arena is valid", *remarks]))
