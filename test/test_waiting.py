"""Plans that wait for an event: what is done first, and where the robot waits."""

import numpy as np
import pytest
from small_arenas import planner_for, word_of

from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.laps import with_lap

DOOR = "G(!open -> !d)"


@pytest.fixture(scope="module")
def corridor():
    regions = {"a": [2, 1, 0.5], "c": [12, 2, 0.5], "d": [24, 0, 25, 3], "w": [25, 0, 30, 3]}
    return planner_for([0, 0, 30, 3], regions, events=["open", "go"])


def end_of(plan):
    assert all(np.allclose(a.route[-1], b.route[0]) for a, b in zip(plan.legs, plan.legs[1:], strict=False))
    return plan.legs[-1].route[-1]


@pytest.mark.parametrize(
    ("formula", "word"),
    [
        (f"F w & {DOOR}", "_"),
        ("(!d U go) & F w", "_"),
        (f"F w & F a & F c & {DOOR}", "a _ c _ _"),
        (f"GF a & GF w & {DOOR}", "a _ _"),
        (f"GF d & GF w & GF !(d | w) & {DOOR}", "_"),
    ],
)
def test_the_robot_does_what_it_can_and_waits_short_of_the_border(corridor, formula, word):
    plan = corridor.plan(formula, (5, 1))
    assert (word_of(plan.legs), len(plan.waits_for), plan.ends_at_border) == (word, 1, True)
    assert end_of(plan)[0] == pytest.approx(23.75, abs=0.01)


def test_it_waits_inside_the_region_before_the_border(corridor):
    plan = corridor.plan("F w & G(!open -> !w)", (5, 1))
    assert word_of(plan.legs) == "d d"
    assert end_of(plan)[0] == pytest.approx(24.75, abs=0.01)


@pytest.mark.parametrize("x", [23.6, 23.75, 23.98])
def test_a_robot_at_the_border_stays(corridor, x):
    plan = corridor.plan(f"F w & {DOOR}", (x, 1))
    assert (plan.legs, plan.waits_for) == ((), ("open",))


@pytest.mark.parametrize(
    ("formula", "word"), [("F(c & go)", "c"), ("F go", ""), ("F(a & go) & F c", "c _ a")]
)
def test_an_event_awaited_in_place_needs_no_approach(corridor, formula, word):
    plan = corridor.plan(formula, (5, 1))
    assert (word_of(plan.legs), plan.waits_for, plan.ends_at_border) == (word, ("go",), False)


@pytest.mark.parametrize(("owed", "word"), [("w", "_"), ("a", "a _ _")])
def test_a_patrol_goes_to_the_border_whatever_its_lap_still_owes(corridor, owed, word):
    monitor = corridor.read(f"GF a & GF w & {DOOR}").after(frozenset())
    patrol = with_lap(monitor, lambda part: owed in part.automaton.names)
    plan = corridor.plan(monitor, (5, 1), patrol=patrol)
    assert word_of(plan.legs) == word
    assert end_of(plan)[0] == pytest.approx(23.75, abs=0.01)


def test_the_approach_goes_round_walls():
    walls = [[3, 0, 3.2, 5], [6, 0, 6.2, 1], [6, 2, 6.2, 6]]
    planner = planner_for([0, 0, 9, 6], {"d": [6, 1, 6.2, 2], "w": [8, 1.5, 0.5]}, walls, events=["open"])
    (leg,) = planner.plan(f"F w & {DOOR}", (1, 1)).legs
    assert leg.route[:, 1].max() > 5.2
    assert leg.route[-1] == pytest.approx((5.75, 1.75), abs=0.25)


def test_a_patrol_docks_and_waits_while_the_flag_is_up():
    regions = {"k": [1, 1, 0.5], "b": [8, 1, 0.5], "p": [2.5, 3, 0.5]}
    planner = planner_for([0, 0, 9, 4], regions, events=["low"])
    formula = "GF p & GF b & G(low -> (p U (!p U k))) & G((low & k) -> (k W !low))"
    plan = planner.plan(planner.read(formula).after(frozenset({"low"})), (3, 1))
    assert plan.waits_for == ("low",)
    assert "p" not in word_of(plan.legs)
    assert plan.legs[-1].letter == {"k"}


def test_a_change_that_would_not_help_is_not_waited_for(corridor):
    with pytest.raises(NoPlanError, match="crosses d, which is forbidden by G !d"):
        corridor.plan("F(w & open) & G !d", (5, 1))
