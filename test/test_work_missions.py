"""What a mission decides about work, with a robot that follows its paths exactly."""

import functools
import math
from dataclasses import replace

import pytest
import shapely
from ideal_robot import PERIOD, Run, samples

from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.acting import MAX_ATTEMPTS
from comp_ltl_ros.mission.carrying import moved_to
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.request import Request, first_state, with_added
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Acted, Battery, Fail, Outcome, Pause, Phase, Resume
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena, with_closing
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

STORE, B, PIT = (1, 1), (5, 5), (4, 3)
SITE = {
    "bounds": [0, 0, 10, 6],
    "rules": ["G !pit"],
    "regions": [
        {"name": "store", "rectangle": [0, 0, 2, 2], "stop": [*STORE, 1.57]},
        {"name": "a", "labels": "ward", "rectangle": [0, 4, 2, 6]},
        {"name": "b", "labels": "ward", "rectangle": [4, 4, 6, 6], "stop": B},
        {"name": "c", "labels": "ward", "rectangle": [8, 4, 10, 6], "stop": [9, 5], "dwell": 2},
        {"name": "pit", "rectangle": [3, 2.5, 5, 3.5]},
        {"name": "lobby", "rectangle": [6, 0, 7.5, 2]},
        {"name": "dock", "rectangle": [9, 0, 10, 1]},
    ],
    "events": ["ready"],
    "counters": {"cargo": {"max": 2}},
    "actions": {
        "load": {"at": "store", "changes": {"cargo": 1}},
        "deliver": {"at": "ward", "changes": {"cargo": -1}},
        "sign": {"at": "a", "needs": "ready"},
        "charge": {"at": "dock", "recharge": True},
    },
}
THREE_WARDS = "F(deliver & a) & F(deliver & b) & F(deliver & c)"
DONE, FAILED = Acted(Outcome.DONE), Acted(Outcome.FAILED, "jammed")


@functools.cache
def planner_for(**robot):
    return Planner(build_roadmap(parse_arena(SITE), replace(PRESETS["ball"], **robot)), detour=0)


class Work(Run):
    def __init__(self, formula, start=(3, 1), *, robot=(), **options):
        super().__init__(planner_for(**dict(robot)), formula, start, **options)

    def until_asked(self):
        count = len(self.asked)
        self.go(until=lambda: len(self.asked) > count)
        return len(self.asked) > count

    def serve(self, fails=lambda intent: False, until=lambda: False):
        """Answer each request after a step, to the mission's end."""
        while self.phase is not Phase.ENDED and not until():
            assert self.time < 600
            is_open = self.runner.state.awaits_answer
            self.step()
            if is_open:
                self.runner.handle(FAILED if fails(self.asked[-1]) else DONE)
        return self

    def edit(self, arena):
        """Go on in another arena."""
        self.planner = self.planner.on(build_roadmap(arena, self.planner.roadmap.robot))
        self.labeler = Labeler(self.planner.roadmap.cells, arena.events, max_speed=1.0)
        (reading,) = self.labeler.move(self.executor.point, self.time)
        self.runner.change(
            moved_to(self.runner.mission, self.planner.roadmap), "edited", self.planner, reading
        )

    def close(self, name, *corners):
        self.edit(with_closing(self.planner.roadmap.arena, name, shapely.box(*corners) if corners else None))

    def add(self, formula, **request):
        self.runner.change(
            with_added(self.planner, self.runner.mission, Request(formula, **request)), "added"
        )

    def drive(self, *points):
        """Move the robot by hand."""
        for point in samples(shapely.get_coordinates(shapely.LineString([self.executor.point, *points]))):
            self.place(point, PERIOD)

    def stand(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            self.place(self.executor.point, PERIOD)

    def is_at(self, point):
        return math.dist(self.executor.point, point) < 0.05


class Monitored(Work):
    def new_runner(self):
        state = first_state(self.mission, self.labeler.letter, self.labeler.point, self.time)
        return Runner(self.mission, state, self.planner, None)


def test_three_deliveries_with_room_for_two():
    run = Work(THREE_WARDS).serve()
    assert run.code is Code.OK
    assert sorted(run.runner.actions) == ["deliver"] * 3 + ["load"] * 3
    assert run.runner.state.plans == 1
    assert run.word.startswith("_ store cargo+load+store cargo+store ")
    stops = {"store": STORE, "b": B, "c": (9, 5)}
    assert all(math.dist(one.point, stops[n]) < 0.05 for one in run.asked for n in one.labels & stops.keys())


def test_an_action_is_in_the_word_only_once_it_is_confirmed():
    run = Work("F load")
    assert run.until_asked()
    run.go(5)
    assert (run.phase, run.word, len(run.asked)) == (Phase.ACTING, "_ store", 1)
    run.runner.handle(DONE)
    run.runner.handle(DONE)
    assert (run.code, run.runner.actions, run.runner.state.progress.counts) == (Code.OK, ["load"], (1,))


def test_an_answer_in_a_pause_counts_and_moves_nothing():
    run = Work("F(deliver & a)")
    run.until_asked()
    run.runner.handle(Pause())
    run.runner.handle(DONE)
    run.go(2)
    assert run.phase is Phase.PAUSED
    assert run.is_at(STORE)
    run.runner.handle(Resume())
    assert run.serve().runner.actions == ["load", "deliver"]


@pytest.mark.parametrize(("verdict", "requests"), [(Outcome.DONE, 2), (Outcome.NOT_DONE, 3)])
def test_an_unknown_outcome_waits_to_be_told(verdict, requests):
    run = Work("F(deliver & a)")
    run.until_asked()
    run.runner.handle(Acted(Outcome.UNKNOWN))
    run.runner.handle(Pause())
    run.runner.handle(Resume())
    run.go(5)
    assert (run.phase, len(run.asked)) == (Phase.UNSURE, 1)
    run.runner.handle(Acted(verdict))
    assert run.serve().code is Code.OK
    assert (run.runner.actions, len(run.asked)) == (["load", "deliver"], requests)


def test_a_late_verdict_counts_where_the_action_was_asked_for():
    run = Work("F(deliver & a)")
    run.serve(until=lambda: len(run.asked) == 2)
    run.runner.handle(Acted(Outcome.UNKNOWN))
    run.drive((2.5, 3.8))
    run.runner.handle(DONE)
    assert (run.serve().code, len(run.asked)) == (Code.OK, 2)


def test_an_action_that_outlasts_a_cancel_is_not_lost():
    run = Work("F load")
    run.until_asked()
    run.runner.handle(Fail(MissionError("cancelled", Code.CANCELLED)))
    left = run.runner.state.progress
    state = first_state(
        run.mission, run.labeler.letter, STORE, run.time, acting=left.acting, awaits_answer=True
    )
    run.runner.handle(DONE)
    assert (run.code, run.runner.state.progress.counts) == (Code.CANCELLED, (1,))

    run.runner = Runner(run.mission, state, run.planner, run.executor, perform=run.asked.append)
    assert (run.serve().code, run.runner.actions, len(run.asked)) == (Code.OK, ["load"], 1)


def test_a_failing_action_is_tried_again_then_done_elsewhere():
    run = Work("F deliver").serve(fails=lambda intent: "a" in intent.labels)
    assert run.code is Code.OK
    assert ["a" in intent.labels for intent in run.asked[1:]] == [True] * MAX_ATTEMPTS + [False]


def test_a_failing_action_with_no_other_way_ends_the_mission():
    run = Work("F(deliver & a)").serve(fails=lambda intent: intent.action == "deliver")
    assert (run.code, run.runner.state.progress.counts) == (Code.ACTION_FAILED, (1,))
    assert "deliver failed 3 times in a+ward (jammed)" in str(run.runner.error)


def test_an_action_waits_for_what_it_needs():
    run = Work("F sign")
    run.event("ready", True)
    run.go(1)
    run.event("ready", False)
    run.go(20)
    assert (run.phase, run.asked) == (Phase.WAITING, [])
    run.event("ready", True)
    assert run.serve().runner.actions == ["sign"]


def test_an_inexact_pose_acts_only_where_the_letter_is_sure():
    run = Work("F charge", (9.05, 0.5), robot={"pose_error": 0.15})
    run.place(run.executor.point, 0)
    assert run.serve().code is Code.OK
    assert run.asked[0].point[0] > 9.15


def test_a_visit_counts_at_the_stop_and_not_in_passing():
    run = Work("F b")
    run.runner.handle(Pause())
    run.drive((5.5, 2), (5.5, 4.5), (7, 4.5))
    run.runner.handle(Resume())
    assert run.serve().visits("b") == "b b"
    assert run.is_at(B)


def test_a_pause_on_the_way_to_the_final_stop_does_not_skip_it():
    run = Work("F b")
    run.serve(until=lambda: "b" in run.labeler.letter)
    run.runner.handle(Pause())
    run.go(1)
    run.runner.handle(Resume())
    assert run.serve().is_at(B)


def test_a_dwell_is_made_at_the_stop():
    run = Work("F c")
    run.serve(until=lambda: run.phase is Phase.DWELLING)
    began = run.time
    assert run.is_at((9, 5))
    assert run.serve().time - began == pytest.approx(2, abs=0.15)


def test_a_patrol_does_its_actions_once_a_lap():
    run = Work("GF load & GF(deliver & a) & GF(deliver & b)", laps=3).serve()
    assert (run.code, run.runner.state.progress.laps) == (Code.OK, 3)
    assert run.runner.actions.count("deliver") == 6


def test_a_robot_in_breach_leaves_and_then_keeps_the_rule():
    run = Work("F a", (4, 2.7))
    run.serve(until=lambda: "pit" not in run.labeler.letter)
    assert run.is_at((4, 2.5)) or run.executor.point[1] < 2.5
    run.drive(PIT)
    assert run.code is Code.VIOLATED
    assert "the site's rule G !pit" in str(run.runner.error)


@pytest.mark.parametrize("y", [2.45, 2.55])
def test_a_robot_that_may_start_in_breach_leaves(y):
    run = Work("F a", (4, y), robot={"pose_error": 0.15})
    run.place(run.executor.point, 0)
    assert run.serve().code is Code.OK


@pytest.mark.parametrize("x", [5.9, 6.0])
def test_a_robot_that_may_be_in_a_closed_region_leaves_and_is_then_bound(x):
    run = Work("F dock", robot={"pose_error": 0.15})
    run.serve(until=lambda: run.executor.point[0] >= x)
    run.close("lobby")
    run.serve(until=lambda: run.executor.point[1] > 2)
    run.drive((5.5, 2.5), (6.7, 2.5), (6.7, 1))
    assert (run.visits("dock"), run.code) == ("", Code.UNCERTAIN)
    assert "may have been in lobby" in str(run.runner.error)
    assert run.runner.state.point[0] == pytest.approx(6.7)


def test_a_deadline_that_a_pause_lets_pass_is_a_failure():
    run = Work("F a", within=((10, "F b"),))
    run.go(1)
    run.runner.handle(Pause())
    run.go(10)
    assert (run.code, str(run.runner.error)) == (Code.DEADLINE_MISSED, "F b was not met within 10 s")


def test_a_deadline_that_was_met_stays_met():
    run = Work("F(deliver & c)", within=((12, "F b"),)).serve()
    assert run.code is Code.OK
    assert run.time > 12


def test_wishes_are_judged_from_the_word():
    wishes = ((50, "F b"), (0.1, "F dock"), (50, "G !lobby"))
    assert Work("F a", prefer=wishes).serve().runner.given_up == ("F dock",)
    run = Work("F a", prefer=wishes)
    run.drive((6.5, 1))
    assert (run.serve().code, run.runner.given_up) == (Code.OK, ("F dock", "G !lobby"))


@pytest.mark.parametrize("robot", [{}, {"range": 200}])
def test_a_patrol_serves_its_wish(robot):
    run = Work("GF a & GF b", laps=2, prefer=((50, "GF store"),), robot=robot).serve()
    assert (run.code, run.runner.given_up) == (Code.OK, ())
    assert run.visits("store")


def drain(run, metres_in_full):
    """Serve a mission while its battery drains. Return the least that was left."""
    left, least, charges = 1.0, 1.0, 0
    while run.phase is not Phase.ENDED:
        before, began = run.executor.point, run.time
        run.serve(until=lambda: run.time > began + PERIOD and not run.runner.state.awaits_answer)  # noqa: B023
        if run.runner.actions.count("charge") > charges:
            left, charges = 1.0, charges + 1
        left -= math.dist(before, run.executor.point) / metres_in_full
        least = min(least, left)
        run.runner.handle(Battery(left))
    return least


def test_a_patrol_charges_only_when_it_must():
    run = Work("GF a & GF b", laps=8, robot={"range": 50})
    assert drain(run, 50) >= 0.1
    assert (run.code, run.runner.state.progress.laps) == (Code.OK, 8)
    assert 1 <= len(run.runner.actions) <= 2


def test_a_patrol_needs_no_charger_if_the_battery_lasts_for_its_laps():
    run = Work("GF a & GF b & G !dock", laps=3, robot={"range": 50})
    assert drain(run, 50) >= 0.1
    assert (run.code, run.runner.state.progress.laps, run.runner.actions) == (Code.OK, 3, [])
    assert Work("GF a & GF b & G !dock", laps=30, robot={"range": 50}).serve().code is Code.NO_PLAN


def test_a_battery_that_drains_faster_than_planned_is_charged():
    run = Work("F(a & F(b & F(a & F(c & F a))))", robot={"range": 32})
    assert drain(run, 24) > 0.05
    assert (run.code, run.runner.first_plan.actions) == (Code.OK, ())
    assert "charge" in run.runner.actions


def test_an_added_formula_loses_no_progress_and_gains_none_from_the_past():
    run = Work("F(deliver & a) & F(deliver & b)")
    run.serve(until=lambda: "deliver" in run.runner.actions and not run.labeler.letter)
    first = next(name for name in "ab" if name in run.asked[-1].labels)
    run.add(f"F {first}", within=((60, "F dock"),))
    assert run.serve().code is Code.OK
    assert run.runner.actions.count("deliver") == 2
    assert (run.visits(first), run.visits("dock")) == (f"{first} {first}", "dock")


def test_a_formula_added_in_a_region_still_owes_its_stop():
    run = Work("F a", (4.3, 4.5))
    run.add("F b")
    run.serve(until=lambda: run.is_at(B))
    assert run.is_at(B)


def test_an_open_action_survives_a_closing():
    run = Work("F(deliver & a)")
    run.until_asked()
    run.close("spill", 0, 2.5, 1.5, 3)
    assert run.serve().code is Code.OK
    assert (len(run.asked), run.visits("spill")) == (2, "")


@pytest.mark.parametrize(("x", "word"), [(4.5, "_ dock"), (5.8, "_ lobby _ dock"), (6.3, "_ lobby _ dock")])
def test_a_robot_leaves_a_closed_region_that_it_could_not_avoid(x, word):
    run = Work("F dock", coasting=4)
    run.serve(until=lambda: run.executor.point[0] >= x)
    run.close("lobby")
    assert (run.serve().code, run.word) == (Code.OK, word)


def test_a_robot_leaves_a_closed_goal_before_it_gives_up():
    run = Work("F c")
    run.serve(until=lambda: run.phase is Phase.DWELLING)
    run.close("c")
    assert (run.serve().code, run.labeler.letter) == (Code.NO_PLAN, frozenset())


def test_an_edited_arena_keeps_the_counts_and_the_dwell():
    run = Work("F(deliver & c)")
    run.serve(until=lambda: run.runner.state.progress.dwelt >= 1.5)
    began, counters = run.time, {"tips": {"start": 1, "max": 1}, **SITE["counters"]}
    run.edit(parse_arena(SITE | {"regions": SITE["regions"][::-1], "counters": counters, "rules": []}))
    assert run.runner.state.progress.counts == (1, 1)
    assert (run.serve().code, run.runner.actions) == (Code.OK, ["load", "deliver"])
    assert run.time - began < 1.2


def test_an_arena_without_a_name_of_the_mission_is_refused():
    without_dock = parse_arena(SITE | {"regions": SITE["regions"][:-1], "actions": {}})
    with pytest.raises(InputError, match="speaks of dock"):
        Work("F dock").edit(without_dock)


def test_a_monitored_robot_keeps_rules_stops_and_deadlines():
    run = Monitored("F b & G !cargo", PIT, within=((20, "F b"),))
    run.drive((4.5, 4.5))
    run.stand(2)
    assert run.phase is Phase.MONITORING
    run.drive(B)
    run.stand(2)
    assert run.code is Code.OK

    late = Monitored("F a", within=((3, "F b"),))
    late.stand(3.2)
    assert late.code is Code.DEADLINE_MISSED


@pytest.mark.parametrize(("wait", "phase"), [(0, Phase.MONITORING), (3, Phase.ENDED)])
def test_a_monitored_robot_has_time_to_brake_for_a_closing(wait, phase):
    run = Monitored("F dock", (5.8, 1))
    run.close("lobby")
    run.stand(wait)
    run.drive((6.2, 1))
    assert run.phase is phase
