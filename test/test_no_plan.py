"""Refusals: why there is no plan, and the limits on planning."""

import re

import pytest
from small_arenas import planner_for

from comp_ltl_ros.errors import Code, LimitError, MissionError, NoPlanError
from comp_ltl_ros.logic import translator
from comp_ltl_ros.planning import astar, deadline

REGIONS = {
    "a": [1, 1, 0.5],
    "b": [3, 1, 0.5],
    "moat": [5, 0, 6, 6],
    "keep": [7, 1, 0.5],
    "cell": [0, 4.5, 1, 6],
    "nook": [2.5, 5, 3.5, 6],
    "away": [50, 50, 1],
    "speck": [3, 3, 0.03],
    "buried": [7, 4, 7.5, 4.5],
}
WALLS = [[0, 4, 2, 4.2], [1.8, 4, 2, 6], [2, 4, 3, 4.2], [3.3, 4, 4, 4.2], [3.8, 4, 4, 6], [6.8, 3.8, 8, 5]]


@pytest.fixture(scope="module")
def planner():
    return planner_for([0, 0, 8, 6], REGIONS, WALLS)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("F a & F b & G !a", "contradicts itself: nothing satisfies F a & G !a"),
        ("false", "contradicts itself"),
        ("G a", "the start already violates G a.*FG a"),
        ("a U b", "the start already violates a U b.*write F b$"),
        ("moat", "the start already violates moat.*write F moat$"),
        ("moat U (moat & X !moat)", r"already violates .*write F\(moat & \(moat U "),
        ("F a & F cell", "cell is out of reach: it is walled off"),
        ("F nook", r"nook is out of reach: .*too narrow for the robot \(0.4 m wide"),
        (
            "F keep & F a & G !moat & G !b",
            "keep is out of reach: .*crosses moat, which is forbidden by G !moat$",
        ),
        ("!moat U keep", "keep is out of reach: .*crosses moat"),
        ("GF away", "away is out of reach: it lies outside the map, which spans x from 0 to 8"),
        ("F speck", "speck is out of reach: .*margin"),
        ("F buried", "buried is out of reach: .*within walls"),
        ("F(a & b)", "a & b is out of reach: it holds nowhere"),
        ("F cell | F nook", "cell is out of reach.*nook is out of reach"),
        ("F keep & FG a & G !cell & FG b", "^no plan: FG a and FG b conflict"),
        ("F moat & (!a U b) & F keep & (!b U a)", r"^no plan: \(!a U b\) and \(!b U a\) conflict"),
    ],
)
def test_reasons(planner, formula, reason):
    with pytest.raises(NoPlanError, match=reason):
        planner.plan(formula, (2, 2.5))


@pytest.fixture(scope="module")
def zones():
    regions = {
        "keepout first": [0, 0, 2, 2],
        "keepout second": [6, 0, 8, 8],
        "wet": [3, 0, 4, 3],
        "b": [12, 1, 0.5],
        "away": [50, 50, 1],
    }
    return planner_for([0, 0, 14, 10], regions, events=["go"])


def reason_for(planner, formula, start):
    with pytest.raises(NoPlanError) as caught:
        planner.plan(formula, start)
    return str(caught.value)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("F b & G !keepout", "F b & (keepout U G !keepout)"),
        ("F b & G !(keepout | wet)", "F b & (keepout U G !keepout) & G !wet"),
        ("F b & G !keepout & G !first", "F b & (keepout U G !keepout) & (first U G !first)"),
        ("!keepout U b", "keepout U (!keepout U b)"),
        ("(!b U go) & F b & G !keepout", "(!b U go) & F b & (keepout U G !keepout)"),
    ],
)
def test_advice_leaves_the_forbidden_region_and_enters_no_other(zones, formula, advice):
    reason = reason_for(zones, formula, (1.9, 1))
    assert "the robot stands in first & keepout" in reason
    assert reason.endswith(f"write {advice}")
    plan = zones.plan(advice, (1.9, 1))
    assert plan.legs
    assert not any("keepout" in leg.letter for leg in plan.legs)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("[]<>wet && [](wet -> X b)", "GF wet & G(wet -> X(!wet U b))"),
        ("F(wet & X b) & G !first", "F(wet & X(!(first | wet) U b)) & G !first"),
        ("F(b & X(wet & X b))", "F(b & X(!(b | wet) U (wet & X(!wet U b))))"),
    ],
)
def test_next_between_regions_that_do_not_touch_is_offered_as_until(zones, formula, advice):
    reason = reason_for(zones, formula, (5, 5))
    assert "X means the very next letter, and on leaving a region that is the floor" in reason
    assert reason.endswith(f"write {advice}")
    assert zones.plan(advice, (5, 5)).legs


def test_next_is_not_blamed_for_a_region_out_of_reach(zones):
    assert "away is out of reach: it lies outside" in reason_for(zones, "F(wet & X away)", (5, 5))


def test_no_advice_that_has_no_plan(zones):
    assert reason_for(zones, "F away & G !keepout", (1.9, 1)).endswith("stands in first & keepout")


def test_no_advice_that_leaves_through_another_forbidden_region():
    planner = planner_for([0, 0, 8, 2], {"k one": [0, 0, 2, 2], "k two": [2, 0, 4, 2], "b": [7, 1, 0.5]})
    assert reason_for(planner, "F b & G !k", (1, 1)).endswith("stands in k & one")


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("(!b U go) & F b & F away", "^no plan: away is out of reach: it lies outside the map"),
        ("F(away & go)", "away & go is out of reach: it lies outside the map"),
        ("F go & FG b & FG wet", "^no plan: FG b and FG wet conflict"),
        ("G go", "stands on bare floor, and the event go is off.*write FG go$"),
        ("F(go & b) & G(go -> wet)", "go & b is out of reach: .*forbidden by G.go -> wet.$"),
    ],
)
def test_an_event_that_can_change_is_not_blamed(zones, formula, reason):
    assert re.search(reason, reason_for(zones, formula, (5, 5)))


def test_more_changes_than_are_tried_are_named_as_the_cause():
    events = [f"e{index}" for index in range(6)]
    planner = planner_for([0, 0, 4, 2], {"a": [3, 1, 0.5]}, events=events)
    assert "more events to change" in reason_for(planner, f"F({' & '.join(events)})", (1, 1))


@pytest.fixture(scope="module")
def row_of_regions():
    return planner_for([0, 0, 62, 4], {f"r{index}": [2 * index + 2, 1, 0.4] for index in range(30)})


@pytest.mark.parametrize(
    "conflict", ["(!r3 U r4) & (!r4 U r3)", "F(r1 & r2)", "G !r7", "FG r1 & FG r2", "FG r1 & GF r2"]
)
def test_a_conflict_is_found_in_a_mission_too_large_to_search(row_of_regions, conflict):
    with pytest.raises(NoPlanError):
        row_of_regions.plan(" & ".join(f"F r{index}" for index in range(30)) + " & " + conflict, (1, 3))


def test_planning_can_be_cancelled(row_of_regions):
    asked = iter(range(1000))
    with pytest.raises(MissionError) as caught:
        row_of_regions.plan(
            " & ".join(f"F r{i}" for i in range(30)), (1, 3), cancelled=lambda: next(asked) > 50
        )
    assert caught.value.code is Code.CANCELLED


def slow_to_translate():
    return "F(" + " & ".join(f"(r{index} U X r{index + 15})" for index in range(15)) + ")"


def test_a_translation_can_be_cancelled_and_the_next_one_works(row_of_regions):
    asked = iter(range(1000))
    with pytest.raises(MissionError, match="cancelled"):
        row_of_regions.read(slow_to_translate(), cancelled=lambda: next(asked) > 3)
    assert not row_of_regions.read("XXX(r1 W r2)").violated


def test_the_limit_on_translation_time(row_of_regions, monkeypatch):
    monkeypatch.setattr(translator, "MAX_SECONDS", 1)
    monkeypatch.setattr(translator, "_idle", [])
    with pytest.raises(LimitError, match="limit of 1 s"):
        row_of_regions.read(slow_to_translate())


def test_the_limits_on_search_time_and_size(row_of_regions, monkeypatch):
    formula = " & ".join(f"F(r{index} & XX r{index + 15})" for index in range(15))  # no order says that
    monitor = row_of_regions.read(formula)
    monkeypatch.setattr(astar, "MAX_PAIRS", 100_000)
    with pytest.raises(LimitError, match="limit of 100,000 states"):
        row_of_regions.plan(monitor, (1, 3))
    monkeypatch.setattr(deadline, "MAX_SECONDS", 0)
    with pytest.raises(LimitError, match="limit of 0 s"):
        row_of_regions.plan(monitor, (1, 3))
