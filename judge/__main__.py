"""Judge a driven trace against an arena and a formula.

Prints the word and the faults. The exit status is 0 for a right run, 1 for a wrong one and 2 for bad input.
"""

import argparse
import sys
from collections.abc import Sequence

import yaml

from judge import Closing, Terms, judge


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m judge", description=__doc__)
    parser.add_argument("arena", help="an arena file")
    parser.add_argument("formula", help="LTL in Spot's syntax")
    parser.add_argument(
        "trace", help="a CSV file with the columns t, x, y and one for each event, counter and action"
    )
    parser.add_argument("--radius", type=float, default=0.2, help="the robot's, in metres")
    parser.add_argument("--speed", type=float, default=1.0, help="the robot's top speed, in m/s")
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument("--laps", type=int, help="the word must have this many laps of the GF goals")
    ending.add_argument("--patrol", action="store_true", help="the word must end in two equal laps")
    ending.add_argument("--failed", action="store_true", help="the run need only have broken nothing")
    for option, values, meaning in (
        ("--within", ("SECONDS", "FORMULA"), "a part of the mission that must be met by then"),
        ("--close", ("SECONDS", "NAME"), "a region that was closed then"),
    ):
        parser.add_argument(option, nargs=2, metavar=values, action="append", default=[], help=meaning)
    for option, meaning in (("--met", "a wish that the run met"), ("--given-up", "one that it gave up")):
        parser.add_argument(option, metavar="FORMULA", action="append", default=[], help=meaning)
    parser.add_argument("--range", type=float, help="the metres on a full battery")
    parser.add_argument("--battery", type=float, default=1.0, help="the fraction at the start")
    parser.add_argument(
        "--no-heading", action="store_true", help="for a ball, which cannot face a stop's yaw"
    )
    args = parser.parse_args(arguments)
    try:
        terms = Terms(
            within=[(float(seconds), formula) for seconds, formula in args.within],
            wishes=args.met + args.given_up,
            given_up=args.given_up,
            closings=[Closing(float(seconds), name) for seconds, name in args.close],
            range=args.range,
            battery=args.battery,
            heading=not args.no_heading,
            succeeded=not args.failed,
        )
        faults, word, length = judge(
            args.arena,
            args.formula,
            args.trace,
            args.radius,
            args.speed,
            args.patrol,
            laps=args.laps,
            terms=terms,
        )
    except (OSError, ValueError, yaml.YAMLError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(" ".join("+".join(sorted(letter)) or "_" for letter in word), f"({length:.2f} m)")
    print("; ".join(faults) or "right")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
