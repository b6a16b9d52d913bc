"""Plans for sites with work: actions, counters, stops, zones, rules, wishes, deadlines and the battery."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image

from comp_ltl_ros import api
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.schedule import stretches
from comp_ltl_ros.planning.terms import Deadline, Terms, Wish
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

either_way = pytest.mark.parametrize("roomy", [False, True], ids=["tight", "roomy"])

WARDS = {
    "bounds": [0, 0, 20, 6],
    "start": [4, 1],
    "regions": [
        {"name": "pharmacy", "rectangle": [0, 0, 3, 3], "stop": [1, 1, 1.57]},
        {"name": "door", "rectangle": [2.5, 0, 3.5, 3.5]},
        {"name": "a", "labels": "ward", "rectangle": [6, 4, 8, 6]},
        {"name": "b", "labels": "ward", "rectangle": [11, 4, 13, 6]},
        {"name": "c", "labels": "ward", "rectangle": [17, 4, 19, 6], "stop": [18, 5]},
        {"name": "dock", "rectangle": [9, 0, 10, 1]},
    ],
    "events": ["ready"],
    "counters": {"cargo": {"max": 2}},
    "actions": {
        "load": {"at": "pharmacy", "changes": {"cargo": 1}, "seconds": 5},
        "deliver": {"at": "ward", "changes": {"cargo": -1}, "seconds": 3},
        "sign": {"at": "b", "needs": "ready"},
        "charge": {"at": "dock", "recharge": True, "seconds": 20},
    },
}
THREE_WARDS = "F(deliver & a) & F(deliver & b) & F(deliver & c)"


def planner_for(content, roomy=False, folder=".", **robot):
    arena = parse_arena(content, folder)
    return Planner(build_roadmap(arena, replace(PRESETS["ball"], **robot), roomy=roomy), detour=0)


def floor(*regions, **keys):
    return {"bounds": [0, 0, 12, 8], "start": [1, 1], "regions": list(regions), **keys}


def box(name, *corners, **keys):
    return {"name": name, "rectangle": corners, **keys}


def path_of(plan):
    for one, other in itertools.pairwise([*plan.legs, *plan.cycle[:1]]):
        assert np.allclose(one.route[-1], other.route[0], atol=1e-6)
    return shapely.linestrings(np.vstack([leg.route for leg in plan.legs]))


def metres_in(plan, *corners):
    box = shapely.box(*corners)
    return sum(shapely.linestrings(leg.route).intersection(box).length for leg in plan.legs if leg.length)


def refusal(planner, formula, **keys):
    with pytest.raises(NoPlanError) as caught:
        planner.plan(formula, **keys)
    return str(caught.value)


@either_way
def test_three_deliveries_with_room_for_two_come_back_for_more(roomy):
    plan = planner_for(WARDS, roomy).plan(THREE_WARDS)
    assert sorted(plan.actions) == ["deliver"] * 3 + ["load"] * 3
    assert set(itertools.accumulate(1 if name == "load" else -1 for name in plan.actions)) == {0, 1, 2}
    assert [min(leg.letter) for leg in plan.legs if "deliver" in leg.actions] == ["a", "b", "c"]
    for leg in plan.legs:
        if "load" in leg.actions:
            assert (leg.stop, tuple(leg.route[-1])) == ((1, 1, 1.57), (1, 1))
    assert plan.legs[-1].stop == (18, 5, None)
    assert plan.estimated_seconds > path_of(plan).length + 3 * 8


@either_way
def test_an_action_is_done_on_the_spot(roomy):
    plan = planner_for(WARDS, roomy).plan("F deliver", (7, 5), terms=Terms(counts=(1,)))
    assert [(leg.actions, leg.enters, leg.length) for leg in plan.legs] == [(("deliver",), False, 0)]


def test_an_action_is_done_in_an_arena_with_no_regions():
    plan = planner_for(floor(actions={"beep": {"at": "true"}})).plan("GF beep")
    assert set(plan.actions) == {"beep"}
    assert plan.cycle


def test_an_action_writes_a_letter_with_its_changes_and_then_one_without_its_name():
    planner = planner_for(WARDS)
    assert planner.plan("F(!cargo & X(load & cargo & X(!load & cargo & pharmacy)))").actions == ("load",)
    assert "no plan" in refusal(planner, "F(load & X load)")
    assert "no plan" in refusal(planner, "F(load & !cargo)")


def test_a_counter_opens_a_door():
    site = floor(
        box("door", 5, 0, 6, 8),
        box("button", 0, 6, 1, 8),
        box("goal", 10, 0, 12, 2),
        rules=["G(door -> open)"],
        counters={"open": {"max": 1}},
        actions={"press": {"at": "button", "changes": {"open": 1}}},
    )
    assert planner_for(site).plan("F goal").actions == ("press",)
    assert planner_for(site).plan("F goal", terms=Terms(counts=(1,))).actions == ()


def test_a_barred_action_is_done_elsewhere():
    planner, barred = planner_for(WARDS), frozenset([("deliver", frozenset(["a", "ward"]))])
    assert "a" in planner.plan("F deliver").legs[-1].letter
    assert "b" in planner.plan("F deliver", terms=Terms(barred=barred)).legs[-1].letter


@either_way
def test_an_action_that_needs_an_event_is_waited_for_where_it_is_done(roomy):
    plan = planner_for(WARDS, roomy).plan("F(load & F sign)")
    assert (plan.actions, plan.waits_for, plan.legs[-1].letter) == (("load",), ("ready",), {"b", "ward"})


@either_way
def test_a_patrol_repeats_its_actions(roomy):
    plan = planner_for(WARDS, roomy).plan("GF(deliver & a) & GF(deliver & b)")
    assert sorted(name for leg in plan.cycle for name in leg.actions) == ["deliver"] * 2 + ["load"] * 2
    assert 1 < plan.cycle_length / (2 * math.dist((1, 1), (11, 4))) < 1.06
    path_of(plan)


@either_way
def test_a_visit_is_made_at_the_stop_and_a_passage_is_not(roomy):
    site = floor(box("hall", 4, 0, 8, 8, stop=[6, 7]), box("mat", 3.5, 0, 5, 8), box("goal", 10, 0, 12, 2))
    planner = planner_for(site, roomy)
    assert not any(leg.stop for leg in planner.plan("F goal").legs)
    for formula in ("F hall", "F hall & F goal", "GF hall & GF goal"):
        plan = planner.plan(formula)
        assert {tuple(leg.route[-1]) for leg in plan.legs if leg.stop} == {(6, 7)}
        path_of(plan)
    assert planner.plan("F hall", (7, 1)).length == pytest.approx(math.hypot(1, 6))
    assert not planner.plan("G !goal", (7, 1)).legs


@either_way
@pytest.mark.parametrize("formula", ["F west", "GF west & GF east"])
def test_no_route_goes_against_a_one_way_region(formula, roomy):
    site = floor(box("lane", 3, 0, 9, 2, one_way=0), box("west", 0, 0, 2, 2), box("east", 10, 0, 12, 2))
    site |= {"obstacles": [{"rectangle": [3, 2, 9, 6]}], "start": [6, 1]}
    plan = planner_for(site, roomy).plan(formula)
    points = shapely.get_coordinates(shapely.segmentize(path_of(plan), 0.02))
    in_lane = shapely.contains_xy(shapely.box(3, 0, 9, 2), *points[1:].T)
    assert np.diff(points[:, 0])[in_lane].clip(max=0).sum() > -0.03
    assert points[:, 1].max() > 6


@either_way
@pytest.mark.parametrize("keys", [{"cost": 3}, {"max_speed": 0.3}])
def test_a_slow_or_costly_region_is_passed_by_if_that_pays(keys, roomy):
    for top, metres in ((2, 0), (7.2, 2)):
        site = floor(box("lobby", 4, 0, 6, top, **keys), box("goal", 10, 0, 12, 2))
        assert metres_in(planner_for(site, roomy).plan("F goal"), 4, 0, 6, top) == pytest.approx(
            metres, abs=0.05
        )


@either_way
def test_a_speed_mask_is_passed_by(roomy, tmp_path):
    pixels = np.full((80, 120), 255, np.uint8)
    pixels[50:, 40:80] = 51
    Image.fromarray(pixels).save(tmp_path / "speed.png")
    keys = "resolution: 0.1, origin: [0, 0, 0], negate: 0, occupied_thresh: 1, free_thresh: 0, mode: scale"
    (tmp_path / "speed.yaml").write_text(f"{{image: speed.png, {keys}}}")
    plan = planner_for(floor(box("goal", 10, 0, 12, 2), speed_mask="speed.yaml"), roomy, tmp_path).plan(
        "F goal"
    )
    assert metres_in(plan, 4, 0, 8, 3) < 0.3
    assert plan.length < 11


@either_way
def test_a_robot_in_breach_of_a_rule_leaves_by_the_shortest_way_and_then_keeps_it(roomy):
    site = floor(box("keepout", 3, 0, 9, 5), box("goal", 10, 0, 12, 2), rules="G !keepout")
    planner = planner_for(site, roomy)
    assert metres_in(planner.plan("F goal"), 3, 0, 9, 5) == 0
    for formula in ("F goal", "true", "GF goal & GF !goal"):
        plan = planner.plan(formula, (4, 1.3))
        assert metres_in(plan, 3, 0, 9, 5) == pytest.approx(1, abs=0.02)
        path_of(plan)


def test_a_wish_is_kept_only_if_it_is_worth_its_way():
    planner = planner_for(floor(box("goal", 10, 0, 12, 2), box("near", 5, 2, 6, 3), box("far", 0, 7, 1, 8)))
    near, far, never = (planner.read(text) for text in ("F near", "F far", "G !goal"))
    plan = planner.plan("F goal", terms=Terms(wishes=(Wish(1, near), Wish(5, far), Wish(99, never))))
    assert (plan.given_up, plan.length) == (("F far", "G !goal"), pytest.approx(9.2, abs=0.1))
    assert planner.plan("true", terms=Terms(wishes=(Wish(7, far),))).legs


def test_a_deadline_changes_the_order_or_is_refused_with_the_earliest_time():
    planner = planner_for(floor(box("near", 0, 3, 1, 4), box("far", 10, 0, 12, 2)))

    def within(seconds):
        return {"terms": Terms(deadlines=(Deadline(seconds, planner.read("F far")),))}

    assert planner.plan("F near & F far", **within(30)).legs[0].letter == {"near"}
    assert planner.plan("F near & F far", **within(11.5)).legs[0].letter == {"far"}
    message = refusal(planner, "F near & F far", **within(5))
    assert "F far misses its deadline of 5 s; the earliest that can be had is " in message
    earliest = float(message.split()[-2])
    assert 9 < earliest < 11.5
    assert planner.plan("F near & F far", **within(earliest)).legs[0].letter == {"far"}


@either_way
def test_plans_recharge_only_when_they_must(roomy):
    planner = planner_for(WARDS, roomy, range=40)
    assert planner.plan("F c").actions == ()
    for formula, battery in (("F c", 0.3), (THREE_WARDS, 0.6), ("GF a & GF c", 0.3)):
        plan = planner.plan(formula, terms=Terms(battery=battery))
        first, *later = stretches(planner.roadmap.arena, plan)
        assert first <= (battery - 0.1) * 40
        assert 0 < max(later) <= 36
        path_of(plan)
    assert "range of 40 m is too short" in refusal(planner, "F c", terms=Terms(battery=0.15))
    assert planner.plan("F c", (9.5, 0.5), terms=Terms(battery=0.02)).legs[0].actions == ("charge",)


@pytest.mark.parametrize(
    ("changes", "formula", "cause"),
    [
        ({}, THREE_WARDS + " & G(ward -> G !pharmacy)", "cargo holds at most 2, which is too little"),
        ({}, "F deliver & G !load", "cargo is 0, which is too little, and load cannot be done in time"),
        ({}, "F(deliver & dock)", "deliver is done only at ward"),
        ({"rules": "G !ward"}, "F a", "the site's rules include G !ward"),
        (
            {"actions": {"sign": {"at": "a", "needs": "b"}}},
            "F sign",
            "sign needs b, which cannot be had at a",
        ),
        ({"actions": {"sign": {"at": "a & b"}}}, "F sign", "sign is done at a & b, which is out of reach"),
        (
            {"regions": [box("a", 0, 0, 3, 3, stop=[0.1, 1])], "actions": {}},
            "F a",
            "must be 0.25 m from walls",
        ),
        (
            {"regions": [box("a", 9, 0, 12, 3), box("lane", 5, 0, 7, 6, one_way=3.14)], "actions": {}},
            "F a",
            "the way leads against the one-way lane",
        ),
    ],
)
def test_no_plan_names_the_cause(changes, formula, cause):
    assert cause in refusal(planner_for(WARDS | changes), formula)


def test_a_stop_at_the_start_is_passed_by_if_the_mission_only_has_to_end_there():
    planner = planner_for(floor(box("home", 0, 0, 3, 8, stop=[1, 7]), box("goal", 10, 0, 12, 2)))
    assert [bool(leg.stop) for leg in api.plan(planner, "F goal & FG home").legs] == [False] * 3 + [True]
    assert api.plan(planner, "F goal & F home").legs[0].stop


def test_a_slanting_one_way_region_is_crossed_sideways():
    site = floor(box("lane", 4, 0, 7, 8, one_way=-2.356), box("mat", 5, 0, 6, 8), box("goal", 10, 0, 12, 2))
    site |= {"obstacles": [{"rectangle": [4, 0, 7, 2]}, {"rectangle": [4, 5.8, 7, 8]}]}
    points = shapely.get_coordinates(
        path_of(planner_for(site).plan("F goal")).intersection(shapely.box(4, 0, 7, 8))
    )
    assert np.ptp(points[:, 1]) == pytest.approx(3, abs=0.05)


def test_a_stop_is_made_on_the_pass_that_comes_nearest_to_it():
    site = floor(box("hall", 4, 0, 8, 8, stop=[6, 7]), box("goal", 10, 0, 12, 2), box("home", 0, 6, 2, 8))
    planner = planner_for(site)
    plan = planner.plan("F hall & F(goal & F home)")
    assert [(*leg.letter, bool(leg.stop)) for leg in plan.legs if leg.letter] == [
        ("hall", False),
        ("goal", False),
        ("hall", True),
        ("home", False),
    ]
    deadline = Deadline(12, planner.read("F hall"))
    hurried = planner.plan("F hall & F(goal & F home)", terms=Terms(deadlines=(deadline,)))
    assert hurried.legs[0].stop


def test_a_robot_in_a_closed_corridor_does_not_drive_on_through_it():
    site = floor(box("corridor", 3, 0, 9, 8), box("goal", 10, 0, 12, 2), rules="G !corridor")
    assert "must leave by the shortest way" in refusal(planner_for(site), "F goal", point=(3.5, 1))
    assert planner_for(site).plan("F goal", (8.5, 1)).length < 2
