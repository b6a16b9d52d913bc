"""Plans and drives published formula patterns, and has the judge check each trace.

python -m benchmarks.patterns PUBLIC

The formulas are the mission patterns of Menghi et al., from the checkout of Lang2LTL in the folder PUBLIC,
and Spot's 55 Dwyer patterns. A refusal counts as right only if the grid oracle has no plan either.
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter
from pathlib import Path

import spot
import spot.gen
import yaml

from benchmarks import oracle, published
from comp_ltl_ros import api
from judge import judge


def arenas(names):
    """Yield six regions apart, overlapping in a ring, and as rooms, each with every kind of start."""
    ring = [(5, 3.4), (4, 5), (2.2, 5), (1.3, 3.4), (2.2, 1.8), (4, 1.8)]
    rooms = [[x, y, x + 2.2, y + 3.3] for x, y in itertools.product((0, 2.2, 4.4), (0, 3.3))]
    layouts = {
        "apart": [{"circle": [*centre, 0.5]} for centre in ring],
        "overlapping": [{"circle": [*centre, 1.25]} for centre in ring],
        "rooms": [{"rectangle": room} for room in rooms],
    }
    for layout, shapes in layouts.items():
        regions = [{"labels": [name], **shape} for name, shape in zip(names, shapes, strict=True)]
        content = {"bounds": [0, 0, 6.6, 6.6], "obstacles": [{"circle": [3.1, 3.4, 0.3]}], "regions": regions}
        for start in ([0.51, 0.51], [5.01, 3.51], [4.01, 5.01]):
            yield layout, content | {"start": start}


def with_visits(formula):
    """Many patterns hold if the robot never moves. This makes it go wherever the pattern speaks of."""
    names = sorted(atom.ap_name() for atom in spot.atomic_prop_collect(spot.formula(formula)))
    return " & ".join([f"({formula})", *(f"F {name}" for name in names)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("public", type=Path, help=published.FOLDER_HELP)
    args = parser.parse_args()
    suites = {
        "mission patterns": ("abcdhz", published.mission_patterns(args.public)),
        "Dwyer patterns": (
            [f"p{n}" for n in range(6)],
            map(str, spot.gen.ltl_patterns(spot.gen.LTL_DAC_PATTERNS)),
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        arena_file, trace_file = Path(folder, "arena.yaml"), Path(folder, "trace.csv")
        for suite, (names, formulas) in suites.items():
            counts, formulas = Counter(), list(formulas)
            for layout, content in arenas(names):
                arena_file.write_text(yaml.safe_dump(content))
                planner, grid = api.prepare(arena_file), oracle.Grid(content, pixel=0.02, slack=0.02)
                for formula in [*formulas, *map(with_visits, formulas)]:
                    try:
                        drive = api.simulate(planner, formula)
                    except api.NoPlanError:
                        outcome = "wrong: refused" if grid.best_kind_of_plan(formula) else "rightly refused"
                    else:
                        trace_file.write_text(drive.trace.csv())
                        faults = judge(arena_file, formula, trace_file, patrol=bool(drive.plan.cycle))[0]
                        outcome = "driven" if drive.plan.legs else "met by staying"
                        outcome = f"wrong: {drive.error or faults}" if drive.error or faults else outcome
                    counts[outcome.partition(":")[0]] += 1
                    if outcome.startswith("wrong"):
                        print(layout, content["start"], formula, outcome, flush=True)
            print(f"{len(formulas)} {suite}:", json.dumps(counts), flush=True)


if __name__ == "__main__":
    main()
