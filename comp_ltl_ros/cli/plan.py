"""`comp-ltl plan`: plan without moving."""

import argparse
import subprocess
from pathlib import Path

from comp_ltl_ros.cli import options
from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.files import write_whole

_DRAWINGS = (".dot", ".png", ".svg", ".pdf")
_DRAWING_SECONDS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, *options.ARENA, "formula", *options.PLANNING, *options.TERMS, "--plot")
    parser.add_argument(
        "--system",
        metavar="FILE",
        type=options.file_ending_in(*_DRAWINGS),
        help="write the transition system, if pruned both before and after (.dot, .png, .svg, .pdf)",
    )
    parser.add_argument(
        "--automaton",
        metavar="FILE",
        type=options.file_ending_in(".hoa", *_DRAWINGS),
        help="write the formula's automaton (.hoa, .dot, .png, .svg, .pdf)",
    )


def execute(args: argparse.Namespace, report: Report) -> None:
    from comp_ltl_ros.cli.session import Session
    from comp_ltl_ros.logic.automaton import build_automaton
    from comp_ltl_ros.planning import export
    from comp_ltl_ros.planning.deadline import start_deadline

    session = Session(args, report)
    mission = session.read(args.formula)
    # These come first, since they help most when there is no plan.
    if args.system:
        systems = {"transition system": session.planner.system.digraph}
        if args.abstraction == "pruned":
            systems = dict(
                zip(("before pruning", "after pruning"), session.planner.paper_systems, strict=True)
            )
        _write_graph(args.system, export.systems_dot(systems))
    if args.automaton:
        automaton = build_automaton(mission.formula, start_deadline(), exact=True)
        if args.automaton.suffix.lower() == ".hoa":
            write_whole(args.automaton, export.automaton_hoa(automaton))
        else:
            _write_graph(args.automaton, export.automaton_dot(automaton))

    plan = session.plan(mission)
    if args.plot:
        from comp_ltl_ros.cli.plot import plot_run

        plot_run(args.plot, session.roadmap.arena, [plan], title=str(mission.formula), start=session.start)
    report.conclude("planned, " + ("proven optimal" if plan.optimal else "not proven optimal"))


def _write_graph(path: Path, dot: str) -> None:
    if path.suffix.lower() == ".dot":
        write_whole(path, dot)
        return
    command = ["dot", f"-T{path.suffix.lower()[1:]}"]
    try:
        drawn = subprocess.run(
            command, input=dot.encode(), capture_output=True, timeout=_DRAWING_SECONDS, check=True
        )
    except FileNotFoundError:
        raise InputError(f"drawing {path} needs Graphviz's `dot`; install it, or write a .dot file") from None
    except subprocess.SubprocessError:
        raise LimitError(
            f"Graphviz could not draw {path} within {_DRAWING_SECONDS} s; write a .dot file"
        ) from None
    write_whole(path, drawn.stdout)
