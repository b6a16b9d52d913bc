"""Compares the planner with a brute-force oracle on random arenas and formulas.

python -m benchmarks.planner_oracle verdicts --arenas 1000
python -m benchmarks.planner_oracle lengths --arenas 100
"""

import argparse
import itertools
import json
from collections import Counter

import numpy as np

from benchmarks import oracle
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

LABELS = ("a", "b", "c", "d")
FORMULAS_PER_ARENA = 20
PATTERNS = (
    "F {0}",
    "G !{0}",
    "GF {0}",
    "FG {0}",
    "!{0} U {1}",
    "F({0} & F {1})",
    "G({0} -> F {1})",
    "G({0} -> X {1})",
    "G({0} -> XX !{0})",
    "GF {0} & GF !{0}",
    "GF {0} & GF {1}",
    "F({0} & F(!{0} & F {0}))",
    "F({0} & G !{1}) | F({1} & G !{0})",
)
TOURS = (
    "F(a & F(b & F c)) & G !d",
    "F a & F b & F c & G !d",
    "(!b U a) & F(b & F(c & !d))",
    "F(d & F(!d & F(a & F b)))",
)


def random_shape(random, size):
    """Return a shape. Many have corners on a coarse lattice, give or take 3 mm, so that borders touch."""
    corner = random.integers(-1, size * 2, 2) / 2
    width, height = random.integers(1, 5, 2) / 2
    match random.integers(5):
        case 0:
            return {"circle": [*random.uniform(0, size, 2).tolist(), random.uniform(0.15, 1)]}
        case 1:
            ell = [
                (0, 0),
                (width + 0.5, 0),
                (width + 0.5, 0.5),
                (0.5, 0.5),
                (0.5, height + 0.5),
                (0, height + 0.5),
            ]
            return {"polygon": (corner + ell).tolist()}
        case 2:
            return {"polygon": (corner + random.uniform(-1.5, 1.5, (3, 2))).tolist()}
    jitter = random.uniform(-0.003, 0.003, 4) * random.integers(2)
    return {"rectangle": (np.r_[corner, corner[0] + width, corner[1] + height] + jitter).tolist()}


def random_arena(random, size):
    """Return scattered regions, or a floor tiled with rooms, among obstacles and walls with doors."""
    shapes = [random_shape(random, size) for _ in range(random.integers(4, 8))]
    if random.random() < 0.25:
        xs, ys = ([0, *sorted(random.choice(range(1, size), 2, replace=False).tolist()), size] for _ in "xy")
        rooms = itertools.product(itertools.pairwise(xs), itertools.pairwise(ys))
        shapes = [{"rectangle": [x0, y0, x1, y1]} for (x0, x1), (y0, y1) in rooms] + shapes[:2]
    regions = []
    for index, shape in zip(random.permutation(len(shapes)), shapes, strict=True):
        extra = random.choice(LABELS, int(random.random() < 0.2)).tolist()
        regions.append({"labels": sorted({LABELS[index % 4], *extra}), **shape})
    obstacles = [random_shape(random, size) for _ in range(random.integers(3))]
    if random.random() < 0.5:
        x, door, width = random.uniform((1, 0.1, 0.35), (size - 1, size - 1.3, 1.2)).tolist()
        obstacles += [{"rectangle": [x, 0, x + 0.1, door]}, {"rectangle": [x, door + width, x + 0.1, size]}]
    return {"bounds": [0, 0, size, size], "start": [0, 0], "obstacles": obstacles, "regions": regions}


def scaled(content, factor):
    if isinstance(content, dict):
        return {key: scaled(value, factor) for key, value in content.items()}
    if isinstance(content, list):
        return [scaled(value, factor) for value in content]
    return content if isinstance(content, str) else content * factor


def random_formula(random, depth=3):
    """Return mission patterns joined by &, or any tree of operators."""
    if depth == 3 and random.random() < 0.6:
        picks = random.choice(PATTERNS, random.integers(1, 4))
        return " & ".join(f"({pattern.format(*random.permutation(LABELS))})" for pattern in picks)
    if depth == 0 or random.random() < 0.1:
        return random.choice(["", "", "!"]) + random.choice(LABELS)
    op = random.choice(["F", "F", "G", "GF", "X", "!", "&", "&", "|", "->", "<->", "U", "R", "W", "M"])
    parts = [f"({random_formula(random, depth - 1)})" for _ in range(1 if op in "GFX!" else 2)]
    return op + parts[0] if len(parts) == 1 else f" {op} ".join(parts)


def prepare(random, pixel, slack, detour, size, scale=1):
    """Return a random arena with its start deep in a cell, the oracle's grid and the planner."""
    while True:
        arena = scaled(random_arena(random, size), scale)
        grid = oracle.Grid(arena, pixel, slack)
        if grid.deep.any():
            grid.start = tuple(random.choice(np.argwhere(grid.deep)))
            arena["start"] = ((np.array(grid.start) + 0.5) * pixel).tolist()
            return arena, grid, Planner(build_roadmap(parse_arena(arena), PRESETS["ball"]), detour)


def readings(first, legs):
    """Return every word that some legs may write after a letter, with each thin strip read or missed."""
    words = {(first,)}
    for leg in legs:
        for strip in leg.via:
            words |= {(*word, strip) for word in words if word[-1] != strip}
        words = {word if leg.via and word[-1] == leg.letter else (*word, leg.letter) for word in words}
    return [list(word) for word in words]


def fault_of(arena, formula, plan):
    """Drive a plan's routes exactly, and return what is wrong with them, if anything."""
    routes = [[arena["start"]] * 2, *(leg.route for leg in plan.legs)]
    if not all(np.allclose(one[-1], other[0]) for one, other in itertools.pairwise(routes)):
        return "the legs do not join"
    if plan.cycle and not np.allclose(plan.cycle[0].route[0], plan.cycle[-1].route[-1]):
        return "the cycle does not close"
    word, clearance = oracle.drive(arena, routes)
    if word not in readings(word[0], plan.legs):
        return f"the word is {word}"
    if plan.legs and clearance < oracle.MARGIN - 0.006:
        return f"the clearance is {clearance}"
    around = np.meshgrid(*[np.linspace(-0.025, 0.025, 10)] * 2)
    for leg in plan.legs:
        codes, names = oracle.letter_codes(arena, around[0] + leg.route[-1, 0], around[1] + leg.route[-1, 1])
        if np.mean([oracle.letter_of(code, names) == leg.letter for code in codes.flat]) < 0.7:  # bar slivers
            return "a leg ends on a border"
    for prefix in readings(word[0], plan.prefix):
        for lap in readings(prefix[-1], plan.cycle):
            if not oracle.satisfies(formula, prefix, lap[1:] or lap):
                return "it fails"
    return None


def compare_verdicts(seed):
    """Yield the outcome of each formula in one arena. One that starts with "wrong" is a fault.

    The oracle keeps 3 cm more margin than the planner, so that its pixels never invent a way. Where only
    the planner finds a plan, driving that plan exactly is the proof that it exists.
    """
    random = np.random.default_rng(seed)
    arena, grid, planner = prepare(random, pixel=0.02, slack=0.03, detour=random.choice([0, 5]), size=5)
    for _ in range(FORMULAS_PER_ARENA):
        formula = random_formula(random)
        expected = grid.best_kind_of_plan(formula)
        try:
            plan = planner.plan(formula, arena["start"])
        except NoPlanError:
            fault, outcome = expected and f"it refuses, but a {expected} plan exists", "both refuse"
        else:
            kind = "endless" if plan.cycle else "finite"
            fault = "it could have stopped" if (kind, expected) == ("endless", "finite") else None
            fault = fault or fault_of(arena, formula, plan)
            outcome = f"both {kind}" if kind == expected else "a valid plan too tight for the oracle"
        yield f"wrong: seed {seed}, {formula}: {fault}" if fault else outcome


def compare_lengths(seed, scale=1):
    """Yield ("finite" or "cycle", the planner's length over the oracle's) for plans of 5 m or more."""
    random = np.random.default_rng(seed)
    arena, grid, planner = prepare(
        random, pixel=0.025 * scale**0.5, slack=-0.005, detour=0, size=7, scale=scale
    )
    for formula in (TOURS[seed % len(TOURS)], "GF a & GF b & GF c & G !d"):
        try:
            plan = planner.plan(formula, arena["start"])
        except NoPlanError:
            continue
        assert fault_of(arena, formula, plan) is None, f"seed {seed}, {formula}"
        if plan.cycle_length >= 5:
            yield "cycle", float(plan.cycle_length / grid.shortest_patrol("abc", "d"))
        elif not plan.cycle and plan.length >= 5:
            yield "finite", float(plan.length / grid.shortest_finite(formula))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("verdicts", "lengths"))
    parser.add_argument("--arenas", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first arena")
    parser.add_argument("--scale", type=float, default=1, help="enlarges the 7 m arenas of `lengths`")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.arenas)
    if args.what == "verdicts":
        print(json.dumps(Counter(outcome for seed in seeds for outcome in compare_verdicts(seed)), indent=2))
        return
    results = [(kind, ratio, seed) for seed in seeds for kind, ratio in compare_lengths(seed, args.scale)]
    for wanted in ("finite", "cycle"):
        ratios = sorted((round(ratio, 4), seed) for kind, ratio, seed in results if kind == wanted)
        print(f"{wanted}: {len(ratios)} plans, mean ratio {np.mean([ratio for ratio, _ in ratios]):.4f}")
        print(f"  (ratio, seed): least {ratios[:3]}, worst {ratios[-3:]}")


if __name__ == "__main__":
    main()
