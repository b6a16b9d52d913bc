"""Compares the planner with the work oracle, on random sites with actions, zones, wishes and deadlines.

python -m benchmarks.work_plans --cases 5000
python -m benchmarks.work_plans --only 12.3 --keep FOLDER

A plan is driven on paper at the highest speed allowed, and must satisfy the judge. So it never beats top
speed. A refusal is wrong if the oracle has a plan that meets the deadlines at the pace `ALLOWANCE`.
"""

import argparse
import itertools
import json
import math
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from benchmarks.oracle import shape
from benchmarks.work_floor import Floor
from benchmarks.work_missions import LAPS, random_request, random_site, write_site
from benchmarks.work_oracle import TOP_SPEED, Oracle, Pace, Question
from comp_ltl_ros import api
from judge import judge
from judge.arena import read_arena
from judge.rules import first_outside_breach
from judge.traffic import OVER_LIMIT, speed_limits

CASES_PER_SITE = 10
ALLOWANCE = Pace(factor=1.1, halt=1.0)
TOLERANCE = 1.02
STEP, PAUSE = 0.01, 0.001  # the metres and seconds of one row of a drive on paper


def plan_for(planner, mission):
    """Return the package's plan, and the wishes that it gives up as the mission spells them."""
    plan = api.plan(planner, mission.formula, mission.start, within=mission.within, prefer=mission.prefer)
    return plan, [text for _, text in mission.prefer if str(planner.read(text).formula) in plan.given_up]


def fine_route(route):
    line = shapely.LineString([route[0], *route])
    return shapely.get_coordinates(line.segmentize(STEP)) if line.length else np.array(route[:1])


def cost_of(site, legs):
    """Return the metres, times each region's cost and slowness, and the actions' seconds at 1 m/s."""
    total = sum(site["actions"][name]["seconds"] for leg in legs for name in leg.actions)
    for points in (fine_route(leg.route) for leg in legs):
        middles = (points[1:] + points[:-1]) / 2
        cost, slowness = np.ones((2, len(middles)))
        for region in site["regions"]:
            if region.keys() & {"cost", "max_speed"}:
                inside = shapely.contains_xy(shape(region), *middles.T)
                cost = np.maximum(cost, inside * region.get("cost", 1))
                slowness = np.maximum(slowness, inside / region.get("max_speed", 1))
        total += np.hypot(*np.diff(points, axis=0).T) @ (cost * slowness)
    return float(total)


def write_drive(arena, start, legs, path):
    """Write the trace of a robot that needs no time to speed up, slow down or turn."""
    counts = {counter.name: counter.start for counter in arena.counters}
    rows, time, point, yaw = [], 0.0, start[:2], start[2]

    def add(seconds, action=None):
        nonlocal time
        time += seconds
        rows.append([time, *point, yaw, *counts.values(), *(int(name == action) for name in arena.actions)])

    add(0)
    for leg in legs:
        points = fine_route([point, *leg.route])
        limits = speed_limits(arena, points, 1.0).clip(max=1.0)
        steps = np.hypot(*np.diff(points, axis=0).T) / np.maximum(limits[1:], limits[:-1])
        for point, seconds in zip(points[1:].tolist(), steps.tolist(), strict=True):  # noqa: B007
            if seconds > 0:
                add(seconds)
        if leg.stop and leg.stop.yaw is not None:
            yaw = leg.stop.yaw
            add(PAUSE)
        here = [region for region in arena.regions if region.contains(np.array([point]))[0]]
        dwell = max((region.dwell for region in here if leg.stop or not region.stop), default=0)
        if leg.enters or leg.stop or leg is legs[0]:
            add(PAUSE + dwell)
        for name in leg.actions:
            add(PAUSE + arena.actions[name].seconds)
            counts = {key: count + arena.actions[name].changes.get(key, 0) for key, count in counts.items()}
            add(PAUSE, name)
    add(2)
    header = ",".join(["t", "x", "y", "yaw", *counts, *arena.actions])
    np.savetxt(path, rows, delimiter=",", header=header, comments="")


def compare(floor, file, planner, mission):
    """Return the outcome of one case, which starts with "wrong" for a fault, and the ratio of the costs."""
    site, oracle = (
        floor.site,
        Oracle(floor, Question(mission.formula, mission.start[:2], mission.within, mission.prefer)),
    )
    least = oracle.patrol if mission.laps else oracle.finite
    expected = least(ALLOWANCE)
    try:
        plan, given_up = plan_for(planner, mission)
    except api.NoPlanError as refusal:
        if expected < math.inf:
            return f"wrong: a plan of {expected:.2f} exists, but: {refusal}", None
        close = mission.within and least(TOP_SPEED) < math.inf
        return "refused within the allowance" if close else "both refuse", None
    write_drive(
        read_arena(file),
        mission.start,
        plan.prefix + (LAPS + 1) * plan.cycle,
        trace := file.with_suffix(".csv"),
    )
    faults, word, _ = judge(
        file, mission.formula, trace, patrol=bool(mission.laps), terms=mission.terms(given_up)
    )
    if faults := [fault for fault in faults if fault != OVER_LIMIT]:  # the speed is not the plan's
        return f"wrong: {faults}", None
    if expected == math.inf:
        return "planned within the allowance" if least(
            TOP_SPEED
        ) < math.inf else "wrong: the oracle has none", None
    if not mission.laps and any(first_outside_breach(rule, word) for rule in site["rules"]):
        return "both plan, from a breach", None  # the shortest way out need not be the cheapest
    cost = cost_of(site, plan.cycle or plan.prefix) + sum(m for m, wish in mission.prefer if wish in given_up)
    if cost > TOLERANCE * expected + 1e-6:
        return f"wrong: it costs {cost:.3f}, and the oracle's {expected:.3f}", cost / expected
    return "both plan a patrol" if mission.laps else "both plan", cost / expected if expected else None


def compare_site(seed, folder, only=None):
    """Yield the name, the mission, the outcome and the ratio of costs for each case on one site."""
    random = np.random.default_rng(seed)
    site = random_site(random)
    missions = [random_request(random, site) for _ in range(CASES_PER_SITE)]
    file = write_site(site, Path(folder) / f"{seed}.yaml")
    floor = Floor(site, [mission.start[:2] for mission in missions])
    planner = api.prepare(file, "ball", detour=0, tight=True)
    refusals = 0
    for index, mission in enumerate(missions):
        if only in (None, name := f"{seed}.{index}"):
            outcome, ratio = compare(floor, file, planner, mission)
            yield name, mission, outcome, ratio
            refusals += outcome == "both refuse" and not mission.within
            if refusals == 2:  # the site is probably cut in two, and has little more to show
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="of the first site")
    parser.add_argument("--only", metavar="SITE.CASE", help="compare one case, named as in the output")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="for the arenas and traces")
    args = parser.parse_args()
    counts, ratios = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        (folder := args.keep or Path(folder)).mkdir(parents=True, exist_ok=True)
        for seed in [int(args.only.partition(".")[0])] if args.only else itertools.count(args.seed):
            if counts["cases"] >= args.cases:
                break
            for name, mission, outcome, ratio in compare_site(seed, folder, args.only):
                counts.update(
                    ["cases", outcome.partition(":")[0], *["with a deadline"] * bool(mission.within)]
                )
                ratios += [ratio] if ratio else []
                if outcome.startswith("wrong") or args.only:
                    print(name, outcome, mission, flush=True)
    print(json.dumps(counts))
    if ratios:
        print(f"cost over the oracle's: {min(ratios):.4f} to {max(ratios):.4f}, mean {np.mean(ratios):.4f}")


if __name__ == "__main__":
    main()
