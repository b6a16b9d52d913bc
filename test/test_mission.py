"""What a mission decides, with a robot that follows its paths exactly."""

import itertools

import numpy as np
import pytest
from ideal_robot import Run

from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.decision import MAX_FRUITLESS_PLANS
from comp_ltl_ros.mission.state import Arrived, Pause, Phase, Resume
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import load_robot

# Two rooms joined by `door` at the bottom and an open gap at the top.
ARENA = {
    "bounds": [0, 0, 10, 6],
    "obstacles": [{"rectangle": [4.8, 1.5, 5.2, 4.5]}],
    "regions": [
        {"name": "a", "circle": [2, 1, 0.4]},
        {"name": "b", "circle": [8, 1, 0.4]},
        {"name": "door", "rectangle": [4.6, 0, 5.4, 1.5]},
        {"name": "gap", "rectangle": [4.6, 4.5, 5.4, 6]},
        {"name": "ward", "circle": [2, 4, 0.4], "dwell": 5},
    ],
    "events": ["closed", "other"],
}
THROUGH_DOOR = "F(a & F b) & G(closed -> !door)"
WARD = (2, 4)


@pytest.fixture(scope="module")
def start():
    planner = Planner(build_roadmap(parse_arena(ARENA), load_robot("ball")))
    return lambda formula, point=(1, 1), **options: Run(planner, formula, point, **options)


def driven(run):
    return float(np.linalg.norm(np.diff(run.trace.points, axis=0), axis=1).sum())


def seconds_at_rest_in_ward(run):
    points, times = run.trace.points, np.array(run.trace.rows)[:, 0]
    resting = (np.diff(points, axis=0) == 0).all(axis=1) & (np.linalg.norm(points[1:] - WARD, axis=1) < 0.4)
    return float(np.diff(times)[resting].sum())


def test_a_mission_succeeds_only_once_the_robot_has_stopped(start):
    run = start("F a")
    run.runner.proceed()
    run.place((2, 1), 1)
    assert run.phase is Phase.DRIVING
    run.runner.handle(Arrived())
    assert run.code is Code.OK


def test_an_arrival_without_the_letters_is_no_success(start):
    run = start("F a")
    for _ in range(MAX_FRUITLESS_PLANS):
        run.runner.proceed()
        run.runner.handle(Arrived())
    assert run.code is Code.STALLED


def test_a_replan_keeps_the_progress_and_each_plan_is_kept_as_far_as_it_was_followed(start):
    run = start(THROUGH_DOOR)
    run.go(until=lambda: run.executor.point[0] > 3.5)
    run.event("closed", True)
    run.go()
    assert run.code is Code.OK
    assert run.word == "_ a _ closed closed+gap closed b+closed"
    first, second = run.runner.followed
    assert first.legs[-1].route[-1] == pytest.approx(second.legs[0].route[0], abs=0.01)
    assert not any("door" in leg.letter for leg in first.legs)
    assert first.length + second.length == pytest.approx(driven(run), abs=0.05)


def test_with_no_other_way_it_waits_and_then_goes_on(start):
    run = start(THROUGH_DOOR + " & G !gap")
    run.event("closed", True)
    run.go(20)
    assert (run.phase, run.runner.state.waits_for) == (Phase.WAITING, ("closed",))
    assert "a+closed" in run.word
    run.event("closed", False)
    run.go()
    assert run.code is Code.OK
    assert run.word.endswith("door _ b")


def test_patience_ends_a_wait_and_other_events_do_not_renew_it(start):
    run = start(THROUGH_DOOR + " & G !gap", patience=10)
    run.event("closed", True)
    run.go(until=lambda: run.phase is Phase.WAITING)
    run.go(9)
    run.event("other", True)
    run.go(0.5)
    assert run.phase is Phase.WAITING
    run.go(1)
    assert run.code is Code.OUT_OF_PATIENCE
    assert "closed" in str(run.runner.error)


@pytest.mark.parametrize(
    ("warning", "code", "cause"),
    [(0.2, Code.VIOLATED_BY_EVENT, "closed turned on too late"), (3.0, Code.VIOLATED, "robot entered door")],
)
def test_a_violation_is_the_events_only_within_braking_time(start, warning, code, cause):
    run = start(THROUGH_DOOR)
    run.place((4.5, 1), 5)
    run.event("closed", True)
    run.place((4.7, 1), warning)
    assert run.code is code
    assert cause in str(run.runner.error)
    assert "closed+door" in str(run.runner.error)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (THROUGH_DOOR, "the event closed turned on while the robot was in door, which violates"),
        ("!closed U b", "the event closed turned on, which violates !closed U b"),
    ],
)
def test_a_violation_that_no_braking_could_avoid_names_the_event(start, formula, cause):
    run = start(formula)
    run.go(until=lambda: "door" in run.word)
    run.event("closed", True)
    assert run.code is Code.VIOLATED_BY_EVENT
    assert str(run.runner.error).startswith(cause)


def test_a_jump_earns_no_progress(start):
    run = start("F a")
    run.runner.proceed()
    run.place((3, 1), 0.05)
    assert run.phase is Phase.PLANNING
    run.go()
    assert run.code is Code.OK
    assert run.word == "_ a"


def test_a_jump_across_a_forbidden_region_is_a_violation(start):
    run = start("F b & G !a")
    run.place((3, 1), 0.05)
    assert run.code is Code.VIOLATED


def flip(run, name):
    run.event(name, name not in run.labeler.letter)


def pause_briefly(run):
    run.runner.handle(Pause())
    run.go(0.5)
    run.runner.handle(Resume())


@pytest.mark.parametrize("interval", [0.3, 1, 4, 10])
@pytest.mark.parametrize(
    ("formula", "disturb"),
    [
        ("GF a & GF b", lambda run: flip(run, "other")),
        ("GF a & GF b & G(closed -> !ward)", lambda run: flip(run, "closed")),
        ("GF a & GF b", pause_briefly),
    ],
)
def test_a_patrol_makes_the_same_visits_however_often_it_is_disturbed(start, formula, disturb, interval):
    calm, run = start(formula, laps=3), start(formula, laps=3)
    calm.go()
    while run.phase is not Phase.ENDED and run.time < 300:
        disturb(run)
        run.go(interval)
    assert run.code is calm.code is Code.OK
    assert run.visits("a", "b") == calm.visits("a", "b")
    assert run.visits("a", "b").count("a b") == 3
    assert driven(run) == pytest.approx(driven(calm), abs=0.01)


def test_a_patrol_that_is_replanned_again_and_again_still_makes_its_laps(start):
    run = start("GF a & GF b", laps=2)
    for _ in range(100):
        run.go(2)
        run.place(run.executor.point + np.array([0, 0.35]), 0.01)  # a jump, so the plan is dropped
        run.place(run.executor.point - np.array([0, 0.35]), 0.01)
    assert run.code is Code.OK
    assert run.runner.state.plans > 5
    assert [name for name, _ in itertools.groupby(run.visits("a", "b").split())][:4] == ["a", "b", "a", "b"]


def test_a_dwell_is_served_on_every_lap_and_outlasts_events(start):
    run = start("GF ward & GF a", laps=2)
    while run.phase is not Phase.ENDED:
        flip(run, "other")
        run.go(0.7)
    assert run.code is Code.OK
    visits = run.visits("ward").count("ward")
    assert visits >= 2
    assert seconds_at_rest_in_ward(run) == pytest.approx(5 * visits, abs=0.3 * visits)


@pytest.mark.parametrize(("formula", "dwell"), [("F(ward & F a)", 5), ("F ward", 5), ("F a", 0)])
def test_a_dwell_is_owed_at_the_start_if_the_mission_rests_on_it(start, formula, dwell):
    run = start(formula, WARD)
    run.go()
    assert run.code is Code.OK
    assert seconds_at_rest_in_ward(run) == pytest.approx(dwell, abs=0.3)


def test_a_dwell_is_owed_after_coasting_in_during_a_pause(start):
    run = start("F(ward & F a)", coasting=4)
    run.go(until=lambda: np.linalg.norm(run.executor.point - WARD) < 0.55)
    assert run.word == "_"
    pause_briefly(run)
    assert run.word == "_ ward"
    run.go()
    assert run.code is Code.OK
    assert seconds_at_rest_in_ward(run) >= 5


def test_a_visit_that_is_left_before_its_dwell_is_over_is_made_again(start):
    run = start("F(ward & F a)")
    run.go(until=lambda: run.phase is Phase.DWELLING)
    run.go(2)
    run.place((2, 3.2), 1)
    run.go()
    assert run.code is Code.OK
    assert run.visits("ward", "a") == "ward ward a"
    assert seconds_at_rest_in_ward(run) >= 7


def test_a_blocked_way_is_planned_round_until_none_is_left(start):
    run = start("F b")
    run.runner.proceed()
    run.executor.stall(np.column_stack([np.full(30, 4.9), np.linspace(0, 1.5, 30)]))
    run.runner.proceed()
    assert frozenset({"gap"}) in [leg.letter for leg in run.runner.plan.legs]
    run.executor.stall(np.column_stack([np.full(30, 4.9), np.linspace(4.5, 6, 30)]))
    run.runner.proceed()
    assert run.code is Code.NO_PLAN
    assert "laser" in str(run.runner.error)


def test_returns_from_mapped_walls_are_no_blockage(start):
    run = start("F b")
    run.runner.proceed()
    for _ in range(MAX_FRUITLESS_PLANS):
        run.executor.stall([[4.79, 2.0], [1.0, 0.01], [-1.0, 1.0]])
        run.runner.proceed()
    assert run.code is Code.STALLED
