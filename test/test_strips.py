"""Strips too thin to stand in: crossed exactly when the formula holds with their letters read or missed."""

import functools
import itertools
import math

import numpy as np
import pytest
from small_arenas import letter, planner_for, word_of

from benchmarks import oracle
from benchmarks.planner_oracle import LABELS, random_formula, readings
from comp_ltl_ros import api
from comp_ltl_ros.control.crossing import find_crossing
from comp_ltl_ros.control.terrain import terrain_of
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import parse_formula
from comp_ltl_ros.logic.monitor import Monitor, build_monitor
from comp_ltl_ros.planning.plan import Leg
from comp_ltl_ros.planning.reach import unreachable_regions


def corridor(bands, slant=0.0, events=(), **settings):
    """Return a planner for a corridor 2 m wide, of bands (letter, width) that lean by `slant` radians."""
    lean, regions, x = math.tan(slant), [], 0.0
    for index, (labels, width) in enumerate(bands):
        left, x = x if index else -9, x + width / math.cos(slant)
        right = x if index < len(bands) - 1 else x + 9
        corners = [[left - 2 * lean, -2], [right - 2 * lean, -2], [right + 2 * lean, 2], [left + 2 * lean, 2]]
        regions += [{"labels": sorted(letter(labels)), "polygon": corners}] * bool(letter(labels))
    content = {"bounds": [0, -1, x, 1], "regions": regions, "events": list(events)}
    return api.prepare(api.parse_arena(content), **{"tight": True} | settings)


def spelt(legs):
    return " ".join(
        "".join(f"({''.join(sorted(s)) or '_'})" for s in leg.via) + word_of([leg]) for leg in legs
    )


def letters_along(planner, leg):
    cells = planner.roadmap.cells
    crossed = [cell for move in itertools.pairwise(leg.route) for cell in cells.crossed(*move)]
    return [cells.letters[cell] for cell, _ in itertools.groupby(crossed)]


@pytest.mark.parametrize("slant", [0, 0.6])
@pytest.mark.parametrize("width", [0.011, 0.03, 0.08, 0.099, 0.1, 0.101, 0.104, 0.12])
@pytest.mark.parametrize("strip", ["_", "ab"])
def test_rooms_that_miss_or_overlap_are_connected(strip, width, slant):
    planner = corridor([("a", 3), (strip, width), ("b", 3)], slant)
    plan = planner.plan("F(b & !a)", (1, 0))
    assert spelt(plan.legs) in (f"({strip})b", f"{strip} b")
    assert plan.length == pytest.approx(3.05 + width - math.cos(slant), abs=0.15)


@pytest.mark.parametrize("robot", ["ball", "diff_drive"])
@pytest.mark.parametrize(("end_of_a", "word"), [(2.93, "a _ b _ a"), (3.04, "a ab b ab a")])
def test_a_mission_drives_over_a_strip_and_back(robot, end_of_a, word):
    rooms = [
        {"labels": ["a"], "rectangle": [0, 0, end_of_a, 3]},
        {"labels": ["b"], "rectangle": [3, 0, 6, 3]},
    ]
    walls = [{"rectangle": [2.93, 0, 3.04, 1]}, {"rectangle": [2.93, 2, 3.04, 3]}]
    content = {"bounds": [0, 0, 6, 3], "regions": rooms, "obstacles": walls}
    planner = api.prepare(api.parse_arena(content), robot)
    drive = api.simulate(planner, "F(b & !a & F(a & !b))", (1, 0.5, 0))
    assert drive.error is None
    assert oracle.drive(content, [drive.trace.points])[0] == [letter(text) for text in word.split()]


def test_a_path_through_a_point_where_two_borders_cross_may_clip_either_side():
    roadmap = planner_for([0, 0, 4, 4], {"a": [2, 0, 4, 4], "b": [0, 2, 4, 4]}).roadmap
    crossing = find_crossing(terrain_of(roadmap), np.array([[1, 1], [1.95, 1.95], [2.05, 2.05]]))
    first, *sides, last = (roadmap.cells.letters[cell] for cell in crossing.cells)
    assert (first, set(sides), last) == (letter("_"), {letter("a"), letter("b")}, letter("ab"))


def test_a_slanted_sill_in_a_narrow_door():
    walls = [{"rectangle": [2.5, 0, 3.5, 0.74]}, {"rectangle": [2.5, 1.26, 3.5, 2]}]
    sill = {"name": "s", "polygon": [[2.6, 0.5], [2.65, 0.5], [3.45, 1.5], [3.4, 1.5]]}
    content = {
        "bounds": [0, 0, 6, 2],
        "obstacles": walls,
        "regions": [sill, {"name": "b", "circle": [5, 1, 0.5]}],
    }
    assert spelt(api.prepare(api.parse_arena(content)).plan("F b", (1, 1)).legs) == "(s)_ b"


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (
            "F b & G !s",
            r"strip of s near \(3.1, .*thinner than 0.1 m.*F b & G !s would fail if its letter is read",
        ),
        ("(a | s) U b", "strip of bare floor near .6.1, .*if its letter is read"),
        ("F b & G(a -> X s)", "strip of s near .*if its letter is missed"),
        ("F s", "s is out of reach: .*never counts as a visit"),
        ("F b & G !c", "b is out of reach: the way there crosses c, which is forbidden by G !c"),
    ],
)
def test_no_plan_names_the_strip_that_is_its_cause(formula, reason):
    middle = "a" if "U" in formula else "c"
    planner = corridor([("a", 3), ("s", 0.05), (middle, 3), ("_", 0.04), ("b", 3)])
    with pytest.raises(NoPlanError, match=reason):
        planner.plan(formula, (1, 0))


def test_a_region_behind_a_strip_is_within_reach():
    planner = corridor([("a", 3), ("s", 0.05), ("b", 3)])
    assert [title for title, _ in unreachable_regions(planner.system, (1, 0))] == ["s"]


@pytest.mark.parametrize(("formula", "word"), [("F b", "(w)_ b"), ("F b & G !w", "b")])
def test_a_line_on_open_floor_is_crossed_or_driven_round(formula, word):
    planner = planner_for([0, 0, 6, 12], {"w": [3, 0, 3.04, 10], "b": [5, 1, 0.5]})
    assert spelt(planner.plan(formula, (1, 1)).legs) == word


def test_a_strip_is_crossed_although_its_cell_is_wide_elsewhere():
    planner = planner_for([0, 0, 8, 12], {"a": [0, 0, 4, 10], "b": [4.05, 0, 8, 10]})
    assert planner.plan("F b", (1, 1)).length == pytest.approx(3.1, abs=0.05)
    assert spelt(planner.plan("F b & G(a -> X !b)", (1, 1)).legs) == "_ b"


def test_going_to_and_fro_over_a_strip_is_no_patrol():
    planner = corridor([("a", 3), ("s", 0.05), ("a", 3)])
    for formula in ("GF s", "G(a -> X s)", "G(a -> X(s | X a)) & GF !a"):
        with pytest.raises(NoPlanError):
            planner.plan(formula, (1, 0))


def test_a_visit_on_a_strip_does_not_count_but_one_further_on_does():
    planner = corridor([("_", 3), ("a", 0.05), ("_", 3), ("a", 1)])
    assert spelt(planner.plan("F a", (1, 0)).legs) == "(a)_ a"


def test_many_strips_in_a_row_and_a_replan_among_them():
    planner = corridor([("a", 2), *[("s", 0.08), ("_", 0.08)] * 5, ("b", 2)])
    assert spelt(planner.plan("F b", (1, 0)).legs) == "(s)(_)" * 5 + "b"
    for x in (2.36, 2.4, 2.7):
        (leg,) = planner.plan("F b & G !a", (x, 0)).legs
        assert leg.length == pytest.approx(2.85 - x, abs=0.01)
        assert letters_along(planner, leg)[-len(leg.via) - 1 :] == [*leg.via, leg.letter]


def test_the_robot_waits_before_a_strip_that_is_closed():
    planner = corridor([("a", 3), ("_", 0.05), ("c", 3), ("s", 0.05), ("b", 3)], events=["open"])
    plan = planner.plan("F b & G(!open -> !s)", (1, 0))
    assert (spelt(plan.legs), plan.waits_for) == ("(_)c c", ("open",))
    assert plan.legs[-1].route[-1, 0] == pytest.approx(5.8, abs=0.01)


@pytest.mark.parametrize("pattern", ["F r{0}", "GF r{0}", "F(r{0} & F r0)"])
def test_many_visits_in_rooms_that_overlap(pattern):
    rooms = {f"r{4 * x + y}": [2 * x, 2 * y, 2 * x + 2.04, 2 * y + 2.04] for x in range(4) for y in range(4)}
    planner = planner_for([0, 0, 8, 8], rooms)
    plan = planner.plan(" & ".join(pattern.format(room) for room in range(1, 10)) + " & G !r15", (1, 1))
    assert {f"r{room}" for room in range(1, 10)} <= set().union(
        *(leg.letter for leg in plan.cycle or plan.legs)
    )
    assert not any("r15" in read for leg in plan.legs for read in letters_along(planner, leg))


def test_the_pruned_abstraction_crosses_no_strip():
    with pytest.raises(NoPlanError, match="default abstraction has a plan"):
        corridor([("a", 3), ("_", 0.05), ("b", 3)], abstraction="pruned").plan("F b", (1, 0))


def test_sharp_corners_and_the_examples_have_no_strips():
    spike = {"name": "a", "polygon": [[1, 1], [4, 1.5], [1, 2]]}
    discs = [{"name": "b", "circle": [3, 4, 1]}, {"name": "c", "circle": [4.5, 4, 1]}]
    arenas = [api.parse_arena({"bounds": [0, 0, 6, 6], "regions": [spike, *discs]})]
    arenas += [api.load_arena(name) for name in ("paper_arena", "hospital_delivery", "home_errands")]
    assert [api.prepare(arena).roadmap.strip_crossings for arena in arenas] == [()] * len(arenas)


def holds_however_read(monitor, prefix, cycle):
    """Try every reading of the prefix, followed by every reading of a lap repeated for ever.

    If the lap has few strips, every pair of its readings is tried in turn too.
    """
    afters = {}
    for word in readings(monitor.letter, prefix):
        after = functools.reduce(Monitor.after, word, monitor)
        afters[after.alternatives] = after
    repeats = 2 if sum(len(leg.via) for leg in cycle) <= 4 else 1
    return all(
        after.satisfied_by_repeating(lap) if lap else after.satisfied_by_staying
        for _, *lap in readings(after.letter, cycle * repeats)
        for after in afters.values()
    )


def walks(rooms, strips, start, most):
    """Yield the last room and the legs of every walk along a row of rooms."""
    yield start, []
    for room in (start - 1, start + 1) * bool(most):
        if 0 <= room < len(rooms):
            leg = Leg("", rooms[room], np.empty((0, 2)), tuple(strips[min(room, start)][:: room - start]))
            yield from ((end, [leg, *rest]) for end, rest in walks(rooms, strips, room, most - 1))


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_exactly_when_one_holds_for_every_reading(seed):
    random = np.random.default_rng(seed)
    bands = []
    for room in range(3):
        for width in [*random.uniform(0.015, 0.09, random.integers(3) if room else 0), 2.0]:
            options = [name for name in ("_", "_", *LABELS, "ab", "cd") if not bands or name != bands[-1][0]]
            bands.append((str(random.choice(options)), float(width)))
    planner = corridor(bands, random.uniform(-0.4, 0.4))
    wide = [index for index, (_, width) in enumerate(bands) if width > 1]
    rooms = [letter(bands[index][0]) for index in wide]
    strips = [[letter(name) for name, _ in bands[a + 1 : b]] for a, b in itertools.pairwise(wide)]

    planned = 0
    for _ in range(40):
        formula = random_formula(random)
        monitor = build_monitor(parse_formula(formula, LABELS)).after(rooms[0])
        prefixes = list(walks(rooms, strips, 0, 4))
        can_stop = any(holds_however_read(monitor, prefix, []) for _, prefix in prefixes)
        try:
            plan = planner.plan(monitor, (1, 0))
        except NoPlanError:
            assert not can_stop, formula
            for room, prefix in prefixes:
                cycles = (legs for end, legs in walks(rooms, strips, room, 4) if legs and end == room)
                assert not any(holds_however_read(monitor, prefix, cycle) for cycle in cycles), formula
            continue
        planned += 1
        assert not (can_stop and plan.cycle), formula
        assert all(letters_along(planner, leg)[1:] == [*leg.via, leg.letter] for leg in plan.legs), formula
        assert holds_however_read(monitor, plan.prefix, plan.cycle), formula
    assert planned


def test_a_crossing_through_a_point_where_borders_cross_names_every_cell_there():
    goal = np.array([[3.95, 2.0], [3.15, 2.75], [2.81, 2.38], [3.26, 1.98], [2.85, 1.53], [3.21, 1.2]])
    wet = np.array([[3.74, 4.11], [2.6, 3.9], [3.01, 1.34], [4.17, 1.53]])
    for shift in np.random.default_rng(0).uniform(0, 0.02, (12, 2)):  # rounding decides what a move enters
        regions = [
            {"name": "goal", "polygon": (goal + shift).tolist()},
            {"name": "wet", "polygon": wet.tolist()},
        ]
        roadmap = api.prepare(api.parse_arena({"bounds": [0, 0, 6, 5], "regions": regions})).roadmap
        for ends, strips in roadmap.strip_crossings:
            driven = find_crossing(terrain_of(roadmap), roadmap.nodes.points[list(ends)])
            assert set(driven.cells) <= {*roadmap.nodes.cell[list(ends)], *strips}
