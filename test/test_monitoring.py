"""A mission whose robot something else drives."""

import numpy as np
import pytest
from ideal_robot import PERIOD, Run, samples

from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.progress import begin
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import MissionState, Pause, Phase, Resume
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

START, A, B, PIT, WARD = (1, 1), (2, 1), (4, 1), (2, 3), (4, 3)
ARENA = {
    "bounds": [0, 0, 5, 4],
    "regions": [
        {"name": "a", "circle": [*A, 0.4]},
        {"name": "b", "circle": [*B, 0.4]},
        {"name": "pit", "circle": [*PIT, 0.4]},
        {"name": "ward", "circle": [*WARD, 0.4], "dwell": 5},
    ],
    "events": ["done"],
}


class Monitored(Run):
    def new_runner(self):
        progress = begin(self.mission, self.labeler.letter, self.labeler.point)
        return Runner(self.mission, MissionState(progress, self.labeler.point, self.time), self.planner, None)

    def drive(self, *points):
        for point in samples(np.array([self.executor.point, *points], float)):
            self.place(point, PERIOD)


@pytest.fixture(scope="module")
def start():
    planner = Planner(build_roadmap(parse_arena(ARENA), PRESETS["diff_drive"]))
    return lambda formula, point=START, **options: Monitored(planner, formula, point, **options)


def test_success_needs_the_word_and_a_robot_at_rest(start):
    run = start("F(a & F b)")
    run.go(2)
    run.drive(B, (4, 2))
    assert (run.phase, run.visits("a", "b")) == (Phase.MONITORING, "a b")
    run.go(1)
    assert (run.code, run.runner.plan) == (Code.OK, None)


def test_a_robot_that_creeps_is_not_at_rest(start):
    run = start("F a", A)
    for step in range(100):
        run.place((2 + 0.003 * step, 1), PERIOD)
    assert run.phase is Phase.MONITORING


def test_a_violation_ends_the_mission_at_its_letter(start):
    run = start("F b & G !pit")
    run.drive((2, 2.55))
    assert run.phase is Phase.MONITORING
    run.place((2, 2.65), PERIOD)
    assert (run.code, "entered pit" in str(run.runner.error)) == (Code.VIOLATED, True)


def test_a_mission_that_begins_violated_says_so(start):
    run = start("F b & G !pit", PIT)
    run.step()
    assert (run.code, "begins with pit" in str(run.runner.error)) == (Code.VIOLATED, True)


@pytest.mark.parametrize(
    ("stay", "phase"), [(0, Phase.MONITORING), (4.7, Phase.MONITORING), (5.3, Phase.ENDED)]
)
def test_a_visit_counts_only_with_its_whole_dwell(start, stay, phase):
    run = start("F(ward & F b)")
    run.drive(WARD)
    run.go(stay)
    run.drive(B)
    run.go(2)
    assert (run.phase, run.runner.error) == (phase, None)


def test_driving_about_in_a_region_is_no_dwell(start):
    run = start("F ward")
    run.drive(WARD, *[(4.2, 3), WARD] * 20)
    run.go(4)
    assert run.phase is Phase.DWELLING
    run.go(1.5)
    assert run.code is Code.OK


def test_a_patrol_ends_with_its_last_lap(start):
    run = start("GF a & GF b", laps=2)
    run.drive(B, A)
    run.go(2)
    assert (run.phase, run.runner.state.progress.laps) == (Phase.MONITORING, 1)
    run.drive(B)
    assert run.code is Code.OK


def test_an_event_can_end_a_watch_and_a_pause_holds_that_back(start):
    run = start("G !pit & F done")
    run.go(3)
    run.runner.handle(Pause())
    run.event("done", True)
    run.drive(A)
    run.go(3)
    assert run.phase is Phase.PAUSED
    run.runner.handle(Resume())
    run.go(1)
    assert run.code is Code.OK
