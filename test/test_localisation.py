"""Missions with a pose that is off, judged by the true one."""

import math
from dataclasses import replace

import numpy as np
import pytest
import yaml
from ideal_robot import Run

from comp_ltl_ros import api
from comp_ltl_ros.control.estimator import PoseFilter
from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.state import Arrived, Pause, Phase, Resume
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.sensors import Disturbance, Sensors
from comp_ltl_ros.world.dynamics import State
from judge import judge

HOME = {
    "bounds": [0, 0, 8, 5],
    "start": [1, 1],
    "obstacles": [{"rectangle": [5, 0, 5.1, 3.6]}, {"rectangle": [5, 4.2, 5.1, 5]}],
    "regions": [
        {"name": "kitchen", "rectangle": [6, 0, 8, 2]},
        {"name": "dock", "circle": [1, 4, 0.5]},
        {"name": "rug", "rectangle": [2.5, 0, 4, 3]},
        {"name": "spot", "circle": [2, 2.5, 0.17]},
        {"name": "desk", "rectangle": [0, 2, 0.9, 3], "dwell": 2},
    ],
    "events": ["closed"],
}
ERRAND = "F(kitchen & F dock) & G !rug"
REAL = Disturbance(pose_noise=0.02, delay=0.1, pose_drift=0.05, pose_jump=0.15, odometry_error=0.05)


def planner_for(robot="ball", pose_error=0.15):
    return api.prepare(api.parse_arena(HOME), replace(api.load_robot(robot), pose_error=pose_error))


@pytest.fixture(scope="module")
def planner():
    return planner_for()


def drag(run, *points):
    for point in points:
        for step in np.linspace(run.executor.point, point, 60):
            run.place(step, 0.1)


def test_a_region_too_small_for_the_pose_error_has_no_plan(planner):
    assert planner_for(pose_error=0).plan("F spot").legs
    with pytest.raises(api.NoPlanError, match="pose_error"):
        planner.plan("F spot")


@pytest.mark.parametrize(("x", "word"), [(6.1, "_"), (6.2, "_ kitchen _")])
def test_a_visit_counts_only_if_it_is_as_deep_as_the_error(planner, x, word):
    run = Run(planner, ERRAND, (5.5, 1))
    run.runner.handle(Pause())
    drag(run, (x, 1), (5.5, 1))
    assert run.word == word
    run.runner.handle(Resume())
    run.go()
    assert run.code is Code.OK
    assert run.visits("kitchen", "dock") == "kitchen dock"


def test_a_stop_just_inside_the_goal_is_no_success(planner):
    run = Run(planner, "F kitchen", (5.5, 1))
    run.runner.proceed()
    drag(run, (6.1, 1))
    run.runner.handle(Arrived())
    assert run.phase is not Phase.ENDED
    run.go()
    assert run.code is Code.OK
    assert run.executor.point[0] > 6.15


def test_a_start_just_inside_a_region_is_made_sure_of_before_its_dwell(planner):
    run = Run(planner, "F(desk & F dock)", (0.85, 2.5))
    run.place((0.85, 2.5), 0.1)
    run.go(until=lambda: run.phase is Phase.DWELLING)
    assert run.executor.point[0] < 0.75
    run.go()
    assert run.code is Code.OK


@pytest.mark.parametrize(("x", "code"), [(2.4, Code.UNCERTAIN), (3, Code.VIOLATED)])
def test_a_pose_within_its_error_of_what_is_forbidden_ends_the_mission(planner, x, code):
    run = Run(planner, ERRAND, (2, 1))
    run.place((2, 1), 0.1)
    run.place((x, 1), 0.1)
    assert run.code is code
    assert "rug" in str(run.runner.error)


def test_a_region_that_may_have_been_touched_has_its_duty_met(planner):
    run = Run(planner, "F dock & G(rug -> F kitchen)", (2, 1))
    run.runner.handle(Pause())
    drag(run, (2.4, 1), (2, 1))
    run.runner.handle(Resume())
    run.go()
    assert run.code is Code.OK
    assert "kitchen" in run.word


def test_an_event_is_weighed_for_each_side_of_a_near_border(planner):
    run = Run(planner, "F dock & G(closed -> !rug)", (2.4, 1))
    run.place((2.4, 1), 0.1)
    run.event("closed", True)
    assert run.code is Code.UNCERTAIN


@pytest.mark.parametrize("robot", ["ball", "diff_drive"])
@pytest.mark.parametrize(
    ("pose_error", "disturbance"),
    [
        (0.15, REAL),
        (0, Disturbance(pose_noise=0.04, odometry_error=0.05)),
        (0, Disturbance(pose_drift=0.06, report_covariance=True)),
    ],
)
def test_an_errand_through_a_narrow_door_is_truly_met(robot, pose_error, disturbance, tmp_path):
    drive = api.simulate(planner_for(robot, pose_error), ERRAND, disturbance=disturbance)
    (arena := tmp_path / "home.yaml").write_text(yaml.safe_dump(HOME))
    (trace := tmp_path / "trace.csv").write_text(drive.trace.csv())
    assert drive.error is None
    assert judge(arena, ERRAND, trace).faults == []


def test_a_reported_error_that_leaves_no_room_is_named():
    lost = Disturbance(pose_drift=0.2, report_covariance=True)
    with pytest.raises(api.NoPlanError, match="the localiser says that its pose may be"):
        api.simulate(planner_for(pose_error=0), "F dock", (6.5, 3.5), disturbance=lost)


@pytest.mark.parametrize(
    ("pose_error", "disturbance"),
    [
        (0, Disturbance(pose_noise=0.02)),
        (0, Disturbance(pose_noise=0.02, odometry_error=0.05)),
        (0, Disturbance(pose_noise=0.04, odometry_error=0.1)),
        (0.15, Disturbance(pose_drift=0.05)),
        (0.15, REAL),
    ],
)
def test_the_filter_claims_no_more_than_it_knows(pose_error, disturbance):
    sensors, poses, ratios = Sensors(disturbance, 1), PoseFilter(pose_error), []
    for time in np.arange(0, 120, 0.05):
        true = State(
            5 * math.sin(time / 5), 5 * math.cos(time / 5), 0, math.cos(time / 5), -math.sin(time / 5)
        )
        estimate = poses.update(time, sensors.sense(time, true))
        ratios.append(math.dist(estimate[:2], true[:2]) / (poses.error or math.inf))
    assert np.percentile(ratios[20:], 99) < 3.5


def test_the_laser_corrects_an_offset_that_is_larger_than_a_wall_is_thick():
    arena = api.parse_arena(HOME)
    simulator, poses = Simulator(arena, api.load_robot("ball"), (4.6, 3.5, 0)), PoseFilter(0.15, arena.floor)
    for step in range(20):
        estimate = poses.update(0.05 * step, State(4.6 + 0.15, 3.5 - 0.08, 0.02))
        poses.match(simulator.scan().returns(estimate))
    assert poses.estimate[:3] == pytest.approx((4.6, 3.5, 0), abs=0.01)


@pytest.mark.parametrize("robot", ["ball", "diff_drive"])
def test_a_biased_speed_does_not_keep_a_mission_from_ending(robot, monkeypatch):
    sense = Sensors.sense

    def sense_with_bias(sensors, time, true):
        assert time < 60
        return sense(sensors, time, true)._replace(vx=true.vx + 0.012)

    monkeypatch.setattr(Sensors, "sense", sense_with_bias)
    assert api.simulate(planner_for(robot, 0), "F dock").error is None
