"""Missions of many errands: their order rests on what they mean, and their plans are checked."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.errands import A, B, any_but, delivery_site, each, reference, squares
from benchmarks.planner_oracle import compare_verdicts
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.planning import tours
from comp_ltl_ros.planning.checking import satisfies
from comp_ltl_ros.planning.errands import Reduction
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.schedule import stretches
from comp_ltl_ros.planning.search import Search, meet
from comp_ltl_ros.planning.terms import Deadline, Terms
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS
from comp_ltl_ros.world.ways import footholds_over_strips
from comp_ltl_ros.world.work import counts_after, names_above_zero, start_counts

SOURCES, TARGETS = A[:7], B[:7]
NAMES = SOURCES + TARGETS
FLOOR = squares(np.random.default_rng(3), NAMES, 14)
PAIRS = {a: [] for a in SOURCES} | {b: [a] for a, b in zip(SOURCES, TARGETS, strict=True)}
SPELLINGS = [
    "F({a} & F {b})",
    "F {a} & G({a} -> F {b})",
    "F {b} & (!{b} W {a})",
    "!G({a} -> G !{b})",
    "F {b} & ({a} R !{b})",
]


def planner_for(content, detour=5.0, **robot):
    return Planner(build_roadmap(parse_arena(content), replace(PRESETS["ball"], **robot)), detour)


@pytest.fixture(scope="module")
def planner():
    return planner_for(FLOOR)


def checked_plan(planner, formula, **options):
    """Return a plan whose word, with its actions and counters, the formula's monitor accepts."""
    arena, plan = planner.roadmap.arena, planner.plan(formula, **options)
    counts, words = start_counts(arena), []
    monitor = planner.read(formula).after(names_above_zero(arena, counts))
    for legs in (plan.prefix, plan.cycle):
        words.append([])
        for leg in legs:
            words[-1].append(leg.letter | names_above_zero(arena, counts))
            for name in leg.actions:
                counts = counts_after(
                    arena, next(a for a in arena.actions if a.name == name), leg.letter, counts
                )
                letter = leg.letter | names_above_zero(arena, counts)
                words[-1] += [letter | {name}, letter]
    for letter in words[0]:
        monitor = monitor.after(letter)
    assert monitor.satisfied_by_repeating(words[1] or words[0][-1:])
    return plan


def problem_and_parts(planner, formula):
    starts = footholds_over_strips(planner.roadmap, planner.roadmap.start_pose())
    return planner.system.problem(starts, frozenset()), planner.read(formula).after(frozenset()).alternatives[
        0
    ]


def test_spellings_with_one_meaning_are_one_job(planner):
    def table(formula):
        reduction = Reduction(*problem_and_parts(planner, formula))
        [job] = reduction.to_finish(cautious=False).jobs
        return job.moves.tolist(), job.table.done.tolist()

    assert table("F(a0 & F b0)") == table("!G(a0 -> G !b0)") == table("true U (a0 & XF b0)")
    assert table("F b0 & (!b0 W a0)") == table("!b0 U (a0 & F b0)") != table("F(a0 & F b0)")


@pytest.mark.parametrize("pattern", SPELLINGS)
def test_pairs_take_the_best_order_however_they_are_spelt(planner, pattern):
    assert checked_plan(planner, each(pattern, SOURCES)).length < 1.02 * reference(FLOOR, PAIRS)


@pytest.mark.parametrize(
    ("formula", "due_before"),
    [
        (f"F(b6 & {each('F {a}', NAMES[:11])})", {"b6": []} | {name: ["b6"] for name in NAMES[:11]}),
        (f"{each('F {a}', NAMES[:11])} & FG b6", {name: [] for name in NAMES[:11]} | {"b6": NAMES[:11]}),
        (each("GF {a} & G({a} -> F {b})", SOURCES), dict.fromkeys(NAMES)),
        ("F a0 & " + each("G({a} -> F {b})", NAMES, NAMES[1:] + NAMES[:1]), dict.fromkeys(NAMES)),
    ],
    ids=["first", "last", "patrol", "ring"],
)
def test_other_missions_take_the_best_order(planner, formula, due_before):
    plan = checked_plan(planner, formula)
    assert bool(plan.cycle) == (None in due_before.values())
    assert (plan.cycle_length or plan.length) < 1.02 * reference(FLOOR, due_before)


def test_what_is_asked_once_is_no_part_of_the_lap(planner):
    plan = checked_plan(planner, each("GF {a} & F {b}", SOURCES))
    assert frozenset().union(*(leg.letter for leg in plan.cycle)) == set(SOURCES)


@pytest.mark.parametrize(
    "rules",
    [
        " & ".join(
            f"G({a} -> (!{any_but(SOURCES, a)} U {b}))" for a, b in zip(SOURCES, TARGETS, strict=True)
        ),
        each("G({a} -> (!{b} U {b}))", SOURCES)
        + f" & G({any_but(SOURCES, '')} -> X(!{any_but(SOURCES, '')} U {any_but(TARGETS, '')}))",
    ],
    ids=["a rule for each", "one for all"],
)
def test_a_rule_may_leave_no_fixed_precedence(planner, rules):
    plan = checked_plan(planner, f"{each('F {a}', SOURCES)} & {rules}")
    centres = {r["name"]: np.reshape(r["rectangle"], (2, 2)).mean(axis=0) for r in FLOOR["regions"]}
    orders = np.array(
        list(itertools.permutations([(centres[a], centres[b]) for b, [a] in list(PAIRS.items())[7:]]))
    )
    points = orders.reshape(len(orders), -1, 2)
    steps = np.diff(points, axis=1, prepend=np.full((len(points), 1, 2), 0.5))
    assert plan.length < np.linalg.norm(steps, axis=2).sum(axis=1).min()


def test_a_key_is_fetched_before_the_door_that_lies_on_the_way():
    regions = [{"name": name, "circle": [2 * n + 6, 1, 0.3]} for n, name in enumerate(NAMES)]
    regions += [{"name": "door", "rectangle": [4, 0, 5, 3]}, {"name": "key", "circle": [0.5, 2.5, 0.3]}]
    planner = planner_for({"bounds": [0, 0, 34, 3], "start": [3, 1], "regions": regions})
    plan = checked_plan(planner, each("F {a} & F {b}", SOURCES) + " & (!door W key)")
    assert plan.length < 36


def test_an_impossible_errand_is_named(planner):
    with pytest.raises(NoPlanError, match="a3"):
        planner.plan(each("F({a} & F {b})", SOURCES) + " & G !a3")


def best_trips(start, depot, wards, room):
    """Return the length of the best trips from a depot, by dynamic programming over the wards served."""

    def length(*points):
        return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()

    trips = {}
    for order in itertools.chain(*(itertools.permutations(range(len(wards)), n + 1) for n in range(room))):
        stops, key = [wards[n] for n in order], sum(1 << n for n in order)
        trips[key] = np.minimum(trips.get(key, np.inf), [length(depot, *stops), length(depot, *stops, depot)])
    best = {0: length(start, depot)}
    for served in range(1, 1 << len(wards)):  # the first trip counted is the last one driven
        fitting = [(key, costs) for key, costs in trips.items() if key & served == key]
        best[served] = min(best[served ^ key] + costs[int(key != served)] for key, costs in fitting)
    return best[(1 << len(wards)) - 1]


def test_deliveries_from_a_depot_load_for_themselves():
    arena, formula, [depot], wards = delivery_site(np.random.default_rng(0), "depot", 9, room=3, size=20)
    plan = checked_plan(planner_for(arena, detour=0), formula)
    assert plan.actions.count("load") == 9
    assert plan.length == pytest.approx(best_trips(arena["start"], depot, wards, 3), rel=0.01)


def test_the_search_loads_where_a_counter_is_too_large_for_the_order():
    arena, formula, *_ = delivery_site(np.random.default_rng(0), "depot", 10, room=70, size=20)
    planner = planner_for(arena, detour=0)
    tour = next(tours.tours(*problem_and_parts(planner, formula), lambda: None))
    assert Search(*tour.ordered, lambda: None).run()
    assert checked_plan(planner, formula).actions.count("load") == 10


def test_the_search_opens_a_door_on_the_way_of_an_order():
    arena, formula, *_ = delivery_site(np.random.default_rng(0), "depot", 10, room=3, size=20)
    arena["regions"] += [
        {"name": "door", "rectangle": [0, 0.9, 20, 1.2]},
        {"name": "button", "circle": [3, 0.5, 0.3]},
    ]
    arena["counters"]["open"] = {"max": 1}
    arena["actions"]["press"] = {"at": "button", "changes": {"open": 1}}
    plan = checked_plan(planner_for(arena), formula + " & G(door -> open)")
    assert (plan.actions[0], len(plan.actions)) == ("press", 21)


@pytest.fixture(scope="module")
def stations():
    arena, formula, *_ = delivery_site(np.random.default_rng(1), "paired", 8, room=2, size=16)
    arena["actions"]["charge"] = {"at": "p0 | d0", "recharge": True}
    return arena, formula


def test_pairs_keep_to_the_room_that_there_is(stations):
    arena, formula = stations
    plan = checked_plan(planner_for(arena), formula)
    loads = np.cumsum([1 if action == "load" else -1 for action in plan.actions])
    assert (len(loads), loads.max()) == (16, 2)
    assert all(leg.stop for leg in plan.legs if leg.actions)


def test_a_patrol_of_deliveries_ends_each_lap_as_it_began(stations):
    arena, formula = stations
    plan = checked_plan(planner_for(arena), f"G({formula})")
    lap = [action for leg in plan.cycle for action in leg.actions]
    assert lap.count("load") == lap.count("deliver") == 8


def test_an_order_goes_through_the_search_to_keep_the_battery(stations):
    arena, formula = stations
    planner = planner_for(arena, range=50.0)
    plan = checked_plan(planner, formula)
    assert "charge" in plan.actions
    assert max(stretches(planner.roadmap.arena, plan)) < 45


def test_a_deadline_brings_a_visit_forward(planner):
    formula = each("F {a} & F {b}", SOURCES)
    [last] = planner.plan(formula).prefix[-1].letter
    seconds = 1.3 * planner.plan(f"F {last}").estimated_seconds
    plan = checked_plan(
        planner, formula, terms=Terms(deadlines=(Deadline(seconds, planner.read(f"F {last}")),))
    )
    assert last in frozenset().union(*(leg.letter for leg in plan.prefix[:9]))


@pytest.mark.parametrize(
    ("planned", "holds", "fails"),
    [
        ("F(a0 & F b0)", "!b0 U a0", "F(b0 & F a0)"),
        ("GF a0 & GF b0", "G(a0 -> F b0)", "FG !a0"),
    ],
)
def test_the_check_reads_a_run_with_the_automata(planner, planned, holds, fails):
    problem, parts = problem_and_parts(planner, planned)
    run = meet(problem, parts, lambda: None)
    assert satisfies(problem, problem_and_parts(planner, holds)[1], run)
    assert not satisfies(problem, problem_and_parts(planner, fails)[1], run)


def test_the_check_keeps_counters_and_stops(stations):
    planner = planner_for(stations[0])
    problem, parts = problem_and_parts(planner, "F(load & p0)")
    run = meet(problem, parts, lambda: None)
    assert satisfies(problem, parts, run)
    assert not satisfies(replace(problem, work=replace(problem.work, counts=(2,))), parts, run)
    assert not satisfies(problem, problem_and_parts(planner, "F p0")[1], replace(run, prefix=run.prefix[:-1]))


@pytest.mark.parametrize("seed", range(4))
def test_tours_of_random_formulas_are_right(seed, monkeypatch):
    for limit in ("_FEW_STATES", "_PROVABLE_STATES", "_PROVABLE_LAP_STATES", "_FEW_VISITS"):
        monkeypatch.setattr(tours, limit, 0)
    assert [outcome for outcome in compare_verdicts(seed) if outcome.startswith("wrong")] == []
