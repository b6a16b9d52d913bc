"""The entry point: picks a command, runs it, and turns its outcome into output and an exit status."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from comp_ltl_ros.cli.report import Report
from comp_ltl_ros.errors import Code, InputError, LimitError, MissionError

COMMANDS = {
    "check": "validate an arena, list its propositions and name unreachable regions",
    "plan": "plan a mission without moving",
    "run": "plan a mission and drive it in the built-in simulator",
    "skill": "run one composed skill with no planner",
    "train": "train skills for a robot",
    "world": "write an arena's Gazebo world",
    "send": "send a mission to the running planner node",
    "stop": "cancel the running mission",
    "pause": "pause the running mission",
    "resume": "resume a paused mission, also after a restart",
    "status": "show the running mission, or else the last",
    "history": "list past missions, or show all that happened in one",
    "event": "set one of the arena's events",
    "close": "keep the robot out of a region, or out of a new shape",
    "open": "undo a closing",
    "reload": "have all nodes take up the edited arena file",
    "outcome": "say whether an action with an unknown outcome was done",
    "counter": "correct one of the arena's counters",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `comp-ltl` and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing numba and torch makes a million objects that never become garbage.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a letter of someone's names
        sys.stdout.reconfigure(errors="backslashreplace")
    report = Report(as_json="--json" in arguments)
    try:
        _run(list(arguments), report)
    except MissionError as error:
        return report.finish(error)
    except KeyboardInterrupt:
        return report.finish(MissionError("interrupted", Code.CANCELLED))
    except MemoryError:
        return report.finish(LimitError("the input needs more memory than this process is allowed"))
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        traceback.print_exc()
        return report.finish(MissionError(f"internal error: {error!r}"))
    return report.finish(None)


def _run(arguments: list[str], report: Report) -> None:
    parser = _Parser(
        prog="comp-ltl", description="LTL missions for mobile robots, driven by composed skills."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if arguments[:1] == [name]:  # the others are not imported, which keeps start-up short
            module = importlib.import_module(f"comp_ltl_ros.cli.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object, on failure too")
    args = parser.parse_args(arguments)
    module.execute(args, report)


if __name__ == "__main__":
    sys.exit(main())
