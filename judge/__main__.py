"""Judge a driven trace against an arena and a formula.

Prints the word and the faults. The exit status is 0 for a right run, 1 for a wrong one and 2 for bad input.
"""

import argparse
import sys
from collections.abc import Sequence

import yaml

from judge import judge


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m judge", description=__doc__)
    parser.add_argument("arena", help="an arena file")
    parser.add_argument("formula", help="LTL in Spot's syntax")
    parser.add_argument("trace", help="a CSV file with the columns t, x, y and one for each event")
    parser.add_argument("--radius", type=float, default=0.2, help="the robot's, in metres")
    parser.add_argument("--speed", type=float, default=1.0, help="the robot's top speed, in m/s")
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument("--laps", type=int, help="the word must have this many laps of the GF goals")
    ending.add_argument("--patrol", action="store_true", help="the word must end in two equal laps")
    args = parser.parse_args(arguments)
    try:
        faults, word, length = judge(
            args.arena, args.formula, args.trace, args.radius, args.speed, args.patrol, laps=args.laps
        )
    except (OSError, ValueError, yaml.YAMLError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(" ".join("+".join(sorted(letter)) or "_" for letter in word), f"({length:.2f} m)")
    print("; ".join(faults) or "right")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
