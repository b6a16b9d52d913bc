"""The supervisor with the real planner and labeler, and a robot that follows routes exactly."""

import numpy as np
import pytest

from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.labeler import Labeler
from comp_ltl_ros.mission.supervisor import MAX_FRUITLESS_PLANS, Phase, Supervisor
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.cells import spell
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


@pytest.fixture(scope="module")
def planner():
    return Planner(build_roadmap(parse_arena(ARENA), load_robot("ball")))


class Run:
    def __init__(self, planner, formula, **options):
        self.labeler = Labeler(planner.roadmap.cells, ARENA["events"], max_speed=1.0)
        self.point, self.time = np.array([1.0, 1.0]), 0.0
        self.labeler.move(self.point, self.time)
        self.supervisor = Supervisor(planner, planner.read(formula), self.labeler.letter, **options)

    @property
    def word(self):
        return " ".join(map(spell, self.supervisor.word))

    def move(self, point, seconds=None):
        self.time += np.hypot(*(point - self.point)) if seconds is None else seconds
        self.point = np.array(point, float)
        for reading in self.labeler.move(self.point, self.time):
            self.supervisor.observe(reading)

    def event(self, name, value):
        for reading in self.labeler.set_event(name, value, self.time):
            self.supervisor.observe(reading)

    def drive(self, legs=1000):
        """Carry out orders until there are none, or that many legs are driven."""
        supervisor = self.supervisor
        while supervisor.phase in (Phase.PLANNING, Phase.DRIVING):
            if supervisor.phase is Phase.PLANNING:
                supervisor.replan(self.point)
                continue
            orders = supervisor.orders
            for leg in orders.prefix + orders.cycle * (orders.laps or legs):
                if (legs := legs - 1) < 0:
                    return
                for point in leg.route:
                    self.move(point)
                assert supervisor.orders is orders
            supervisor.arrived(self.time)

    def assert_ended(self, code):
        assert self.supervisor.phase is Phase.ENDED
        assert self.supervisor.orders is None
        assert (self.supervisor.error.code if self.supervisor.error else Code.OK) is code


def test_a_mission_succeeds_only_once_the_robot_has_stopped(planner):
    run = Run(planner, "F a")
    run.supervisor.replan(run.point)
    run.move((2, 1))
    assert run.supervisor.phase is Phase.DRIVING
    run.supervisor.arrived(run.time)
    run.assert_ended(Code.OK)


def test_an_arrival_without_the_letters_is_no_success(planner):
    run = Run(planner, "F a")
    for _ in range(MAX_FRUITLESS_PLANS):
        run.supervisor.replan(run.point)
        run.supervisor.arrived(run.time)
    run.assert_ended(Code.STALLED)


def test_a_replan_keeps_the_progress(planner):
    run = Run(planner, THROUGH_DOOR)
    run.drive(legs=2)
    run.event("closed", True)
    assert run.supervisor.orders is None
    run.drive()
    run.assert_ended(Code.OK)
    assert run.word == "_ a _ closed closed+gap closed b+closed"


def test_with_no_other_way_it_waits_and_then_goes_on(planner):
    run = Run(planner, THROUGH_DOOR + " & G !gap")
    run.event("closed", True)
    run.drive()
    assert (run.supervisor.phase, run.supervisor.plan.waits_for) == (Phase.WAITING, ("closed",))
    assert "a+closed" in run.word
    run.event("closed", False)
    run.drive()
    run.assert_ended(Code.OK)
    assert run.word.endswith("door _ b")


def test_patience_ends_a_wait_and_other_events_do_not_renew_it(planner):
    run = Run(planner, THROUGH_DOOR + " & G !gap", patience=10)
    run.event("closed", True)
    run.drive()
    run.time += 9
    run.event("other", True)
    run.drive()
    run.supervisor.tick(run.time)
    assert run.supervisor.phase is Phase.WAITING
    run.supervisor.tick(run.time + 1.5)
    run.assert_ended(Code.OUT_OF_PATIENCE)
    assert "closed" in str(run.supervisor.error)


@pytest.mark.parametrize(("warning", "code"), [(0.2, Code.VIOLATED_BY_EVENT), (3.0, Code.VIOLATED)])
def test_a_violation_is_the_events_only_within_braking_time(planner, warning, code):
    run = Run(planner, THROUGH_DOOR)
    run.move((4.5, 1))
    run.event("closed", True)
    run.move((4.7, 1), warning)
    run.assert_ended(code)
    assert "closed+door" in str(run.supervisor.error)


def test_a_jump_earns_no_progress(planner):
    run = Run(planner, "F a")
    run.supervisor.replan(run.point)
    run.move((3, 1), 0.05)
    assert run.supervisor.phase is Phase.PLANNING
    run.drive()
    run.assert_ended(Code.OK)
    assert run.word == "_ a"


def test_a_jump_across_a_forbidden_region_is_a_violation(planner):
    run = Run(planner, "F b & G !a")
    run.move((3, 1), 0.05)
    run.assert_ended(Code.VIOLATED)


def test_laps_driven_before_a_pause_count(planner):
    run = Run(planner, "GF a & GF b", laps=3)
    run.supervisor.replan(run.point)
    plan = run.supervisor.plan
    run.drive(legs=len(plan.prefix) + 2 * len(plan.cycle))
    run.supervisor.pause()
    run.event("other", True)
    assert (run.supervisor.phase, run.supervisor.orders) == (Phase.PAUSED, None)
    run.supervisor.resume()
    run.drive()
    run.assert_ended(Code.OK)
    assert run.supervisor.laps_driven == 3


def test_a_dwell_is_served_on_every_lap_and_outlasts_an_event(planner):
    run = Run(planner, "GF ward & GF a", laps=2)
    dwells = 0
    run.drive()
    while run.supervisor.phase is Phase.DWELLING:
        dwells += 1
        run.event("other", True)
        run.supervisor.tick(run.time + 4.9)
        assert run.supervisor.phase is Phase.DWELLING
        run.time += 5.1
        run.supervisor.tick(run.time)
        run.drive()
    run.assert_ended(Code.OK)
    visits = run.word.replace("other+", "").replace("other", "_").replace("ward ward", "ward").count("ward")
    assert dwells == visits >= 2


def test_a_blocked_way_is_planned_round_until_none_is_left(planner):
    run = Run(planner, "F b")
    run.supervisor.replan(run.point)
    run.supervisor.blocked(np.column_stack([np.full(30, 4.9), np.linspace(0, 1.5, 30)]))
    run.supervisor.replan(run.point)
    assert frozenset({"gap"}) in [leg.letter for leg in run.supervisor.plan.legs]
    run.supervisor.blocked(np.column_stack([np.full(30, 4.9), np.linspace(4.5, 6, 30)]))
    run.supervisor.replan(run.point)
    run.assert_ended(Code.NO_PLAN)
    assert "laser" in str(run.supervisor.error)


def test_returns_from_mapped_walls_are_no_blockage(planner):
    run = Run(planner, "F b")
    run.supervisor.replan(run.point)
    run.supervisor.blocked(np.array([[4.79, 2.0], [1.0, 0.01], [-1.0, 1.0]]))
    assert len(run.supervisor.blockage) == 0
