"""Plans: their words, their lengths, and agreement with a brute-force oracle."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from small_arenas import grid_planner, planner_for, word_of

from benchmarks.planner_oracle import compare_lengths, compare_verdicts
from comp_ltl_ros import api
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.world.shapes import path_length
from comp_ltl_ros.world.taut import pull_taut
from comp_ltl_ros.world.ways import Ways

# Maps on which the paper's construction goes wrong, with the letters that follow the start's.
SMALL_MAPS = [
    ("123", "1=ac 2=a 3=b", (0, 0), "F(a & !c)", ["a"]),
    ("d1..S2", "1=ab 2=abc", None, "F(a & b) & F d & G !c", ["ab d"]),
    ("a..../.###S/b.c.a", "", None, "F b & G !c", ["a _ b"]),
    ("1.2223", "1=ab 2=c 3=a", (0, 2), "F a & G !b", ["a"]),
    ("adcc.bbb/abbb.bbb/abbb....", "", (0, 5), "!c U d", ["_ b d"]),
    ("S.c.b", "", None, "F b & G !c", []),
    ("1S2", "1=ab 2=a", None, "F(a & !b)", ["a"]),
    ("1.2/.S./3..", "1=ab 2=ac 3=bc", None, "F a", ["ab", "ac"]),
    ("1..2", "1=ab 2=a", (0, 0), "F(a & !b)", ["_ a"]),
    ("S.12", "1=ab 2=a", None, "F(a & !b)", ["ab a"]),
    ("b.a..S.a.c", "", None, "F b & G !c", ["a _ b"]),
]


@pytest.mark.parametrize(("picture", "legend", "start", "formula", "words"), SMALL_MAPS)
def test_small_maps(picture, legend, start, formula, words):
    planner, point = grid_planner(picture, legend, start)
    if words:
        plan = planner.plan(formula, point)
        assert word_of(plan.legs) in words
        assert not plan.cycle
    else:
        with pytest.raises(NoPlanError):
            planner.plan(formula, point)


def test_leaving_a_region_is_an_edge_like_any_other():
    planner, start = grid_planner("S.a")
    plan = planner.plan("GF a & GF !a", start)
    assert (word_of(plan.prefix), word_of(plan.cycle)) == ("a", "_ a")
    assert plan.cycle_length == pytest.approx(0.2, abs=0.01)


def test_cells_that_meet_at_a_corner_are_not_neighbours():
    planner, start = grid_planner("ac/cb", start=(0, 0))
    with pytest.raises(NoPlanError):
        planner.plan("a U b", start)


@pytest.mark.parametrize("seed", range(25))
def test_a_plan_exactly_when_the_oracle_has_one(seed):
    outcomes = list(compare_verdicts(seed))
    assert [outcome for outcome in outcomes if outcome.startswith("wrong")] == []
    assert any(outcome.startswith("both") for outcome in outcomes)


def test_plans_are_as_short_as_the_oracles():
    ratios = [pair for seed in (0, 7, 11) for pair in compare_lengths(seed)]
    assert {kind for kind, _ in ratios} == {"finite", "cycle"}
    assert all(0.95 < ratio < 1.02 for _, ratio in ratios)


def test_a_long_border_is_met_at_its_nearest_point():
    planner = planner_for([0, 0, 100, 100], {"a": [0, 50, 100, 100]}, detour=0)
    assert planner.plan("F a", (37.3, 44.0)).length == pytest.approx(6.05, abs=0.005)


@pytest.mark.parametrize(("detour", "word"), [(0, "b _ a"), (1, "b _ a"), (5, "a"), (math.inf, "a")])
def test_detour_trades_metres_against_regions(detour, word):
    planner = planner_for([0, 0, 10, 10], {"a": [8, 0, 10, 2], "b": [4, 0, 5, 4]}, detour=detour)
    assert word_of(planner.plan("F a", (1, 1)).legs) == word


def test_the_cycle_counts_before_the_way_to_it():
    regions = {"a": [1, 1, 0.4], "b": [4, 1, 0.4], "a far": [30, 1, 0.4], "b far": [31.5, 1, 0.4]}
    plan = planner_for([0, 0, 33, 3], regions).plan("GF a & GF b", (2, 2))
    assert plan.cycle_length == pytest.approx(1.6, abs=0.02)


def test_a_patrol_is_joined_where_it_is_nearest():
    regions = {"a": [3, 1, 0.4], "b": [20, 1, 0.3], "c": [20, 9, 0.2]}
    plan = planner_for([0, 0, 22, 10], regions).plan("GF a & GF b & GF c", (5, 1))
    assert word_of(plan.prefix) == "a"


def owing(planner, monitor, visit):
    """Return the monitor with the extra obligation to make one visit."""
    return replace(monitor, alternatives=(monitor.alternatives[0] + planner.read(visit).alternatives[0],))


def test_a_patrol_first_finishes_the_lap_under_way():
    planner = planner_for([0, 0, 22, 4], {"a": [3, 1, 0.4], "b": [20, 1, 0.4], "c": [1, 3, 0.4]})
    monitor = planner.read("GF a & GF b & G !c")
    assert word_of(planner.plan(monitor, (5, 1)).prefix) == "a"
    assert word_of(planner.plan(monitor, (5, 1), patrol=owing(planner, monitor, "F b")).prefix)[0] == "b"
    assert word_of(planner.plan(monitor, (5, 1), patrol=owing(planner, monitor, "F c")).prefix) == "a"


@pytest.mark.parametrize(("gap", "word"), [(0.008, "b"), (-0.008, "b"), (0.2, "_ b"), (-0.2, "ab b")])
def test_borders_within_a_centimetre_are_one(gap, word):
    planner = planner_for([0, 0, 6, 2], {"a": [-1, -1, 3, 3], "b": [3 + gap, -0.5, 7, 2.5]})
    assert word_of(planner.plan("F(b & !a)", (1, 1)).legs) == word


def test_a_hairline_region_still_forbids():
    regions = {"a": [4, 0, 6, 2], "wire": [3.99, -1, 3.995, 3]}
    with pytest.raises(NoPlanError):
        planner_for([0, 0, 6, 2], regions).plan("F a & G !wire", (1, 1))


@pytest.mark.parametrize(("door", "passes"), [(0.51, True), (0.49, False)])
def test_a_door_needs_the_robots_width_and_two_margins(door, passes):
    walls = [[3, 0, 3.1, 1], [3, 1 + door, 3.1, 4]]
    planner = planner_for([0, 0, 6, 4], {"a": [3.05, 0, 6, 4]}, walls)
    if passes:
        assert word_of(planner.plan("F a", (1, 3)).legs) == "a"
    else:
        with pytest.raises(NoPlanError, match="too narrow"):
            planner.plan("F a", (1, 3))


@pytest.mark.parametrize(
    ("start", "word"),
    [((0.21, 1), "b _ a"), ((1.98, 1), "b _ a"), ((2, 1), "_ a"), ((2.02, 0.22), "_ a"), ((3.99, 1), "a")],
)
def test_a_start_within_the_margin_of_a_wall_or_border(start, word):
    plan = planner_for([0, 0, 6, 2], {"a": [4, 0, 6, 2], "b": [2, 0, 3, 2]}).plan("F a", start)
    assert word_of(plan.legs) == word
    assert plan.length == pytest.approx(4.05 - start[0], abs=0.1)


def test_a_start_in_a_region_too_thin_to_plan_into():
    planner = planner_for([0, 0, 6, 2], {"a": [4, 0, 6, 2], "b": [2, 0, 2.04, 2]})
    assert word_of(planner.plan("b & F a", (2.02, 1)).legs) == "_ a"


def test_a_replan_keeps_the_progress_made():
    planner = planner_for([0, 0, 9, 3], {"a": [1, 1, 0.5], "b": [8, 1, 0.5]})
    monitor = planner.read("F(a & F b)").after(frozenset()).after(frozenset("a"))
    assert word_of(planner.plan(monitor, (3, 1)).legs) == "b"


def test_a_skill_names_a_place_only_where_labels_do_not_tell_it_apart():
    regions = {"blue box": [1, 1, 0.4], "blue ball": [4, 1, 0.4], "ball blue": [7, 1, 0.4]}
    planner = planner_for([0, 0, 8, 3], regions)
    there, back, on = planner.plan("F(box & F ball)", (2, 2)).skills
    assert (there, back) == ("blue & box", "!blue & !box")
    assert on.startswith("ball & blue & @")


def test_ways_lead_to_every_neighbour_and_round_the_rest():
    roadmap = planner_for([0, 0, 9, 4], {"a": [4, 0, 5, 3], "b": [8, 1, 0.5], "b c": [8, 1, 0.2]}).roadmap
    ways = Ways(roadmap, (1, 1))
    assert {roadmap.places[place].letter for place in ways.places} == {frozenset("a"), frozenset("b")}
    round_a = pull_taut(roadmap.fences, ways.slack_route_to((6, 1))).points
    assert path_length(round_a) == pytest.approx(math.hypot(3, 2) + 1 + math.hypot(1, 2), abs=0.12)
    assert ways.slack_route_to((8, 1)) is None


def scattered(count, seed):
    random = np.random.default_rng(seed)
    slots = random.choice(100, count, replace=False)
    centres = np.column_stack(np.divmod(slots, 10)) * 4 + 2 + random.uniform(-1, 1, (count, 2))
    return centres, {f"r{index}": [*centre.tolist(), 0.1] for index, centre in enumerate(centres)}


@pytest.mark.parametrize("operators", ["F", "GF"])
@pytest.mark.parametrize("count", [5, 8])
def test_visits_in_any_order_take_the_best_one(operators, count):
    centres, regions = scattered(count, seed=count)
    plan = planner_for([0, 0, 40, 40], regions).plan(
        " & ".join(f"{operators} {r}" for r in regions), (0.5, 0.5)
    )
    tours = (centres[list(order)] for order in itertools.permutations(range(count)))
    best = min(path_length(np.vstack([tour[-1] if plan.cycle else (0.5, 0.5), tour])) for tour in tours)
    assert plan.optimal
    assert best - 0.1 * count <= (plan.cycle_length or plan.length) <= best + 0.02 * count


@pytest.mark.parametrize(
    "pattern",
    [
        "F r{0}",
        "GF r{0}",
        "F r{0} & (!r1 U r2)",
        "F(r{0} & F r{1})",
        "F r{0} & G(r{0} -> F r{1})",
        "GF r{0} & G(r1 -> (!r2 U r3))",
    ],
)
def test_missions_too_large_to_prove_are_still_right(pattern):
    _, regions = scattered(41, seed=0)
    planner = planner_for([0, 0, 40, 40], regions)
    formula = " & ".join(pattern.format(index, index + 20) for index in range(20)) + " & G !r40"
    plan = planner.plan(formula, (0.5, 0.5))
    monitor = planner.read(formula).after(frozenset())
    for leg in plan.prefix:
        monitor = monitor.after(leg.letter)
    assert monitor.satisfied_by_repeating([leg.letter for leg in plan.cycle or plan.prefix[-1:]])
    assert not plan.optimal


def test_large_missions_joined_by_or_are_planned_apart():
    centres, regions = scattered(24, seed=1)
    planner = planner_for([0, 0, 40, 40], regions)
    halves = [" & ".join(f"F r{index}" for index in range(first, first + 12)) for first in (0, 12)]
    best = min(planner.plan(half, centres[0] + 1).length for half in halves)
    assert planner.plan(" | ".join(halves), centres[0] + 1).length == pytest.approx(best)


def test_a_crossing_beside_an_obstacles_corner_keeps_the_margin():
    assert list(compare_lengths(75))  # which drives each plan exactly, and asserts its clearance


def test_an_overlap_just_over_a_centimetre_deep_is_a_cell():
    regions = {"a": [1, 4.5, 1.5, 6], "b": [2.0972, 4.6879, 0.6108]}
    assert frozenset("ab") in planner_for([0, 0, 5, 6], regions).roadmap.cells.letters


def test_a_corner_that_pokes_over_a_shared_border_does_not_part_it():
    rooms = [{"name": "a", "rectangle": [0, 0, 4, 4]}, {"name": "b", "rectangle": [0, 4, 4, 5]}]
    spike = {"name": "c", "polygon": [[3.1, 3.999], [3.3, 4.99], [4.08, 4.88]]}
    planner = api.prepare(api.parse_arena({"bounds": [0, 0, 4, 5], "regions": [*rooms, spike]}))
    assert word_of(planner.plan("a U b", (1, 1)).legs) == "b"
