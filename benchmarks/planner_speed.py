"""Times the planner beside the classic method: a full networkx product of a grid and a Büchi automaton.

python -m benchmarks.planner_speed [--seed N] [--only classic|cover|tours|everyday]
"""

import argparse
import itertools
import statistics
import time
import tracemalloc

import networkx as nx
import numpy as np
import shapely
import spot
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from benchmarks import oracle
from comp_ltl_ros.logic import automaton
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.warm_up import warm_up
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

START = (0.5, 0.5)
options = argparse.Namespace(tight=False)  # of the command line


def scattered(random, count, size, reach):
    """Return an arena of circles and squares r0, r1, ... that do not touch, and a tenth as many obstacles."""
    shapes, centres = [], np.full((1, 2), 0.5)
    while len(shapes) < count + count // 10:
        centre, half = random.uniform(reach + 1, size - reach - 1, 2), random.uniform(reach / 2, reach)
        if np.abs(centres - centre).max(axis=1).min() > 2 * reach + 0.7:
            centres = np.vstack([centres, centre])
            square = {"rectangle": [*(centre - half), *(centre + half)]}
            shapes.append({"circle": [*centre, half]} if len(shapes) % 2 else square)
    regions = [{"labels": [f"r{index}"], **shape} for index, shape in enumerate(shapes[:count])]
    return {"bounds": [0, 0, size, size], "regions": regions, "obstacles": shapes[count:]}


def joined(pattern, numbers):
    return " & ".join(pattern.format(number) for number in numbers)


def prepared(arena, detour=5.0):
    return Planner(build_roadmap(parse_arena(arena), PRESETS["ball"], roomy=not options.tight), detour)


def timed(work, *arguments, repeats=1, keep_translations=False):
    """Return the median seconds and the result."""
    seconds = []
    for _ in range(repeats):
        if not keep_translations:
            automaton._machines.clear()
        began = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), result


def classic(arena, formula, patrol):
    """Return the moves of the best plan on cells of 1 m, by the full product and Dijkstra."""
    size = arena["bounds"][2]
    codes, names = oracle.letter_codes(arena, *(np.indices((size, size)) + 0.5))
    buchi = spot.translate(formula, "buchi", "sbacc", "small")
    steps = {
        code: [(e.src, e.dst) for e in buchi.edges() if (e.cond & letter) != spot.buddy.bddfalse]
        for code in np.unique(codes).tolist()
        for letter in [oracle.letter_bdd(buchi, oracle.letter_of(code, names))]
    }
    codes, product = codes.tolist(), nx.DiGraph()
    for cell, (x, y) in nx.grid_2d_graph(size, size).to_directed().edges:
        product.add_edges_from(((cell, q), ((x, y), after)) for q, after in steps[codes[x][y]])
    reached = nx.single_source_dijkstra_path_length(product, ((0, 0), buchi.get_init_state_number()))
    accepting = [node for node in reached if buchi.state_is_accepting(node[1])]
    if not patrol:
        return min(reached[node] for node in accepting)
    best = np.inf
    for node in accepting:
        back = nx.single_source_dijkstra_path_length(product, node, cutoff=best)
        best = min([best, *(back[last] + 1 for last in product.predecessors(node) if last in back)])
    return best


def against_classic(random):
    arena = scattered(random, 6, 100, reach=2)
    for name, formula in (
        ("sequence of 4", "F(r0 & F(r1 & F(r2 & F r3)))"),
        ("cover 6", joined("F r{}", range(6))),
        ("patrol of 3", joined("GF r{}", range(3))),
    ):
        ours, _ = timed(lambda f: prepared(arena).plan(f, START), formula, repeats=5)
        theirs, _ = timed(classic, arena, formula, "patrol" in name)
        print(
            f"{name}, arena included: {ours * 1e3:.0f} ms, classic {theirs:.2f} s, {theirs / ours:.0f} times"
        )


def against_translation(random):
    planner, formula = prepared(scattered(random, 12, 100, reach=2)), joined("F r{}", range(12))
    ours, plan = timed(planner.plan, formula, START, repeats=5)
    theirs, _ = timed(spot.translate, formula, "buchi")
    print(
        f"cover 12: {ours * 1e3:.0f} ms, proven {plan.optimal}; "
        f"Spot {theirs:.1f} s, {theirs / ours:.0f} times"
    )


def best_tour(distances):
    """Solve a travelling salesman problem exactly: an integer program that gains a cut for each subtour."""
    count = len(distances)
    ones, eye = np.ones((1, count)), sparse.eye(count)
    rules = [LinearConstraint(sparse.vstack([sparse.kron(eye, ones), sparse.kron(ones, eye)]), 1, 1)]
    while True:
        found = milp(
            distances.ravel(), constraints=rules, integrality=1, bounds=(0, 1 - np.eye(count).ravel())
        )
        loops = list(nx.simple_cycles(nx.DiGraph(found.x.reshape(count, count) > 0.5)))
        if len(loops) == 1:
            return np.roll(loops[0], -loops[0].index(0))
        inside = (np.isin(np.arange(count), loop) for loop in loops)
        rules += [LinearConstraint(np.outer(own, own).ravel(), ub=own.sum() - 1) for own in inside]


def reference_tour(arena, count, closed):
    """Return the length of the exact tour of the regions' centres, pulled in to their borders.

    It ignores obstacles and forbidden regions, which only favours it.
    """
    areas = [oracle.shape(region).buffer(-oracle.MARGIN) for region in arena["regions"][:count]]
    areas = areas if closed else [shapely.Point(START).buffer(1e-3), *areas]
    centres = shapely.get_coordinates(shapely.centroid(areas))
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    distances[:, 0] *= closed
    return length_through([areas[index] for index in best_tour(distances)], closed)


def length_through(areas, closed):
    """Return the length of the shortest line that touches some areas in order."""
    rims = [shapely.get_coordinates(area.exterior.segmentize(0.1)) for area in areas]
    cost = np.where(np.eye(len(rims[0])), 0, np.inf)
    for here, there in itertools.pairwise(rims + rims[:closed]):
        cost = (cost[:, :, None] + np.linalg.norm(here[:, None] - there, axis=2)).min(axis=1)
    return cost.diagonal().min() if closed else cost.min()


def against_tours(random):
    arena = scattered(random, 40, 100, reach=1.5)
    planner = prepared(arena, detour=0)
    for name, pattern in (("cover", "F r{}"), ("patrol", "GF r{}")):
        formula = joined(pattern, range(30)) + " & " + joined("G !r{}", range(30, 40))
        seconds, plan = timed(planner.plan, formula, START)
        ratio = (plan.cycle_length or plan.length) / reference_tour(arena, 30, name == "patrol")
        print(
            f"{name} 30, avoid 10: {seconds:.2f} s, {ratio:.3f} of the reference tour, proven {plan.optimal}"
        )


def everyday(random):
    """Time goals on floors with 50 square metres for each region."""
    patterns = (
        "F r{} & G !r{}",
        "F(r{} & F(r{} & F r{})) & G !r{}",
        "(!r{} U r{}) & F r{}",
        "GF r{} & GF r{} & GF r{}",
    )
    for count in (50, 500):
        arena = scattered(random, count, round((50 * count) ** 0.5), reach=1.2)
        load, planner = timed(prepared, arena, repeats=3)
        formulas = [pattern.format(*random.permutation(count)) for pattern in patterns * 15]
        new = [timed(planner.plan, formula, START)[0] * 1e3 for formula in formulas]
        replans = [timed(planner.plan, planner.read(formula), START)[0] * 1e3 for formula in formulas]
        tracemalloc.start()
        prepared(arena).plan(formulas[3], START)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{count} regions: prepare {load * 1e3:.0f} ms, "
            f"new goal {np.median(new):.1f} ms (worst {max(new):.0f}), "
            f"replan {np.median(replans):.1f} ms, peak of Python and numpy memory {peak:.0f} MB"
        )


def main():
    parts = {
        "classic": against_classic,
        "cover": against_translation,
        "tours": against_tours,
        "everyday": everyday,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--tight", action="store_true", help="plan with the margins alone")
    args = parser.parse_args(namespace=options)
    warm_up()
    for name, part in parts.items():
        if args.only in (None, name):
            part(np.random.default_rng(args.seed))


if __name__ == "__main__":
    main()
