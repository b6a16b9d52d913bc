"""Missions of many errands: how long their plans are beside a reference, and how long planning takes.

python -m benchmarks.errands spellings [--floors N] [--arena FILE]
python -m benchmarks.errands semltl PUBLIC
python -m benchmarks.errands deliveries {paired,depot} [--range METRES] [--peer PYTHON] [--solver NAME]

Plans are tight. Times are this process's CPU time, with the time spent waiting for Spot added.
"""

import argparse
import dataclasses
import itertools
import json
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import shapely
import yaml

from benchmarks import oracle, planner_speed, published
from benchmarks.planner_speed import START, best_tour, length_through, prepared, scattered
from comp_ltl_ros.errors import MissionError
from comp_ltl_ros.logic import automaton
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

PAIRS = 12
A, B = ([f"{letter}{index}" for index in range(PAIRS)] for letter in "ab")


def each(pattern, names=A, others=B):
    return " & ".join(pattern.format(a=a, b=b) for a, b in zip(names, others, strict=False))


def any_but(names, name):
    return "(" + " | ".join(other for other in names if other != name) + ")"


def missions():
    """Yield a title, the names visited, each with those due before it (None on a patrol), and spellings."""
    pairs = {a: [] for a in A} | {b: [a] for a, b in zip(A, B, strict=True)}
    patterns = [
        "F {a} & G({a} -> F {b})",
        "F({a} & F {b})",
        "F({a} & XF {b})",
        "F {b} & (!{b} U {a})",
        "F {b} & (!{b} W {a})",
        "F {b} & ({a} R !{b})",
        "!G({a} -> G !{b})",
        "!G !{a} & !F({a} & G !{b})",
        "true U ({a} & (true U {b}))",
        "!{b} U ({a} & F {b})",
        "F {a} & G({a} -> (!{b} U {b}))",
    ]
    yield "12 pairs", pairs, [each(pattern) for pattern in patterns]
    triples = list(zip(A[:8], B[:8], A[8:] + B[8:], strict=True))
    patterns = [
        "F({0} & F({1} & F {2}))",
        "F {0} & G({0} -> F({1} & F {2}))",
        "F {2} & (!{2} U {1}) & (!{1} U {0})",
    ]
    yield (
        "8 chains of three",
        {name: list(triple[:index]) for triple in triples for index, name in enumerate(triple)},
        [" & ".join(pattern.format(*triple) for triple in triples) for pattern in patterns],
    )
    for count in (10, 12):
        visits = each("F {a}", A[:count])
        spellings = [
            f"F b0 & G(b0 -> ({visits}))",
            f"F(b0 & {visits})",
            f"{visits} & (!{any_but(A[:count], '')} U b0)",
            f"!G(b0 -> !({visits}))",
        ]
        yield f"b0 and then {count}", {"b0": []} | {a: ["b0"] for a in A[:count]}, spellings
    others, visits = A + B[1:4], each("F {a}", A + B[1:4], A + B)
    spellings = [
        each("F({a} & F b0)", others, others),
        f"{visits} & FG b0",
        f"{visits} & G({any_but(others, '')} -> F b0)",
        each("F {a} & G({a} -> F b0)", others, others),
    ]
    yield "15 and then b0", {name: [] for name in others} | {"b0": others}, spellings
    patterns = [
        "GF {a} & G({a} -> F {b})",
        "GF({a} & F {b})",
        "!FG !{a} & (GF {a} -> GF {b})",
        "GF {b} & G({b} -> F {a})",
    ]
    yield "patrol of 12 pairs", dict.fromkeys(A + B), [each(pattern) for pattern in patterns]
    ring = (A + B)[:20]
    rules = each("G({a} -> F {b})", ring, ring[1:] + ring[:1])
    yield "ring of 20", dict.fromkeys(ring), [f"GF a0 & {rules}", f"F a0 & {rules}"]


def best_with_precedences(points, due_before):
    """Return the shortest order from the first point, by dynamic programming over the sets of points."""
    distances, count = np.linalg.norm(points[:, None] - points, axis=2), len(points)
    layers = [(np.array([1]), np.where(np.arange(count) == 0, 0, np.inf)[None])]
    for _ in range(count - 1):
        sets, costs = layers[-1]
        ready = [sets & (due | 1 << n) == due for n, due in enumerate(due_before)]
        later = np.unique(np.concatenate([sets[rows] | 1 << n for n, rows in enumerate(ready)]))
        onward = np.full((len(later), count), np.inf)
        for n, rows in enumerate(ready):
            onward[np.searchsorted(later, sets[rows] | 1 << n), n] = (costs[rows] + distances[:, n]).min(
                axis=1
            )
        layers.append((later, onward))
    order, done, to_next = [], (1 << count) - 1, np.zeros(count)
    for sets, costs in reversed(layers):
        order.append(int(np.argmin(costs[np.searchsorted(sets, done)] + to_next)))
        done, to_next = done ^ 1 << order[-1], distances[:, order[-1]]
    return order[::-1]


def reference(arena, due_before):
    """Return the length of the best order of the regions' centres, pulled in to their borders.

    It drives straight through whatever is in its way, which only favours it.
    """
    shapes = {region["name"]: oracle.shape(region).buffer(-oracle.MARGIN) for region in arena["regions"]}
    names, closed = list(due_before), None in due_before.values()
    areas = [shapely.Point(arena["start"]).buffer(1e-3)] * (not closed) + [shapes[name] for name in names]
    centres = shapely.get_coordinates(shapely.centroid(areas))
    if closed:
        order = best_tour(np.linalg.norm(centres[:, None] - centres, axis=2))
    else:
        masks = [sum(2 << names.index(other) for other in due) for due in due_before.values()]
        order = best_with_precedences(centres, [0, *masks])
    return length_through([areas[index] for index in order], closed)


def squares(random, names, size, side=0.8):
    """Return an open floor with a square for each name. The robot can pass between any two."""
    centres = np.array([START])
    while len(centres) <= len(names):
        centre = random.uniform(1, size - 1, 2).round(2)
        if np.abs(centres - centre).max(axis=1).min() > side + 0.4:
            centres = np.vstack([centres, centre])
    corners = np.hstack([centres - side / 2, centres + side / 2])[1:].tolist()
    regions = [{"name": name, "rectangle": own} for name, own in zip(names, corners, strict=True)]
    return {"bounds": [0, 0, size, size], "start": list(START), "regions": regions}


def timed_plan(planner, formula):
    automaton._machines.clear()
    began = time.perf_counter()
    monitor = planner.read(formula)
    reading, began = time.perf_counter() - began, time.process_time()
    plan = planner.plan(monitor, planner.roadmap.arena.start or START)
    return reading + time.process_time() - began, plan


def spellings(args):
    random = np.random.default_rng(args.seed)
    arenas = [squares(random, A + B, 17) for _ in range(args.floors)]
    arenas = [yaml.safe_load(args.arena.read_text())] if args.arena else arenas
    planners = [prepared(arena) for arena in arenas]
    for title, due_before, formulas in missions():
        lengths = np.array([reference(arena, due_before) for arena in arenas])
        print(f"{title}: the reference is {lengths.mean():.1f} m")
        for formula in formulas:
            seconds, plans = zip(*(timed_plan(planner, formula) for planner in planners), strict=True)
            ratios = [plan.cycle_length or plan.length for plan in plans] / lengths
            print(
                f"  mean {ratios.mean():.3f}, worst {ratios.max():.3f}, {max(seconds):.2f} s: {formula[:56]}"
            )


def semltl(args):
    """Each name is on two regions, as in SemLTL's own worlds."""
    colours, times = ["red", "blue", "green", "orange", "purple", "pink", "brown", "gray"], []
    planners = []
    for names in (colours, list("abcdefghijkl")):
        arena = scattered(np.random.default_rng(args.seed), 2 * len(names), 20, reach=0.6)
        for region, name in zip(arena["regions"], itertools.cycle(names)):
            region["labels"] = [name]
        planners.append(prepared(arena))
    for file, formulas in published.semltl_formulas(args.public).items():
        own = []
        for formula in formulas:
            try:
                own.append(timed_plan(planners[not file.startswith("zones")], formula)[0])
            except MissionError as error:
                print(f"  {formula}: {error}")
        print(f"{file}: {len(own)} of {len(formulas)} planned, in at most {max(own, default=0):.2f} s")
        times += own
    print(f"{len(times)} planned, median {np.median(times):.3f} s, worst {max(times):.2f} s")


def delivery_site(random, spelling, count, room, size=60):
    """Return an arena of stations with stops, its formula, and where the pickups and deliveries are."""
    sources = [f"p{index}" for index in range(count if spelling == "paired" else 1)]
    wards = [f"d{index}" for index in range(count)]
    arena = squares(random, sources + wards, size)
    for region in arena["regions"]:
        region["labels"] = ["source" if region["name"] in sources else "ward"]
        region["stop"] = np.reshape(region["rectangle"], (2, 2)).mean(axis=0).tolist()
    arena["counters"] = {"cargo": {"max": room}}
    arena["actions"] = {
        "load": {"at": "source", "changes": {"cargo": 1}, "seconds": 5},
        "deliver": {"at": "ward", "changes": {"cargo": -1}, "seconds": 3},
    }
    stops = [region["stop"] for region in arena["regions"]]
    paired = each("F(load & {a} & F(deliver & {b}))", sources, wards)
    formula = paired if spelling == "paired" else each("F(deliver & {a})", wards, wards)
    return arena, formula, stops[: len(sources)], stops[len(sources) :]


def deliveries(args):
    random = np.random.default_rng(args.seed)
    arena, formula, pickups, wards = delivery_site(random, args.spelling, args.count, args.room)
    began = time.process_time()
    if args.range:
        arena["actions"]["charge"] = {"at": "p0 | d0", "recharge": True}
    robot = dataclasses.replace(PRESETS["ball"], range=args.range)
    planner = Planner(build_roadmap(parse_arena(arena), robot), detour=0)
    preparing = time.process_time() - began
    seconds, plan = timed_plan(planner, formula)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{plan.length:.1f} m with {len(plan.actions)} actions in {seconds:.2f} s, "
        f"after {preparing:.2f} s for the arena; the process peaked at {megabytes:.0f} MB"
    )
    if args.peer:
        task = {"start": START, "pickups": pickups, "deliveries": wards, "room": args.room, "seconds": 30}
        script = Path(__file__).with_name("routing_peers.py")
        answer = subprocess.check_output(
            [args.peer, "-I", script, args.solver], input=json.dumps(task), text=True
        )
        print(f"{args.solver}: {float(answer):.1f} m; ours is {plan.length / float(answer):.3f} of that")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("spellings")).set_defaults(run=spellings)
    command.add_argument("--floors", type=int, default=5)
    command.add_argument("--arena", type=Path, help="instead, an open floor with a0 to a11 and b0 to b11")
    (command := commands.add_parser("semltl")).set_defaults(run=semltl)
    command.add_argument("public", help=published.FOLDER_HELP)
    (command := commands.add_parser("deliveries")).set_defaults(run=deliveries)
    command.add_argument("spelling", choices=["paired", "depot"])
    command.add_argument("--count", type=int, default=100)
    command.add_argument("--room", type=int, default=4)
    command.add_argument("--range", type=float, help="of the battery, which two stations recharge")
    command.add_argument("--peer", help="a Python that has the solver")
    command.add_argument(
        "--solver", choices=["pyvrp", "ortools"], default="pyvrp", help="OR-Tools only for pairs"
    )
    args = parser.parse_args()
    planner_speed.options.tight = True
    warm_up()
    args.run(args)


if __name__ == "__main__":
    main()
