"""Stops, speed limits and one-way regions, whichever controller drives."""

import math
from dataclasses import replace

import numpy as np
import pytest
import shapely

from comp_ltl_ros import api
from comp_ltl_ros.control.controller import PERIOD
from comp_ltl_ros.control.follower import Follower, Status
from comp_ltl_ros.control.legs import TaskLeg
from comp_ltl_ros.control.pursuit import PurePursuit
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.sensors import UNDISTURBED, Disturbance
from comp_ltl_ros.skills.controller import SkillController
from comp_ltl_ros.skills.skill import load_skills
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS
from comp_ltl_ros.world.work import Stop

ROUGH = Disturbance(pose_noise=0.01, delay=0.1, dynamics_error=0.2, odometry_error=0.05)


class Reckless(PurePursuit):
    """Drives east at full speed."""

    def commands(self, index, nudge):
        yield 9.0, 0.0


CONTROLLERS = {"skills": lambda robot: SkillController(load_skills(robot), robot), "pursuit": PurePursuit}


@pytest.fixture(params=PRESETS)
def robot(request):
    return PRESETS[request.param]


@pytest.fixture(params=CONTROLLERS)
def controller(request, robot):
    return CONTROLLERS[request.param](robot)


def drive(zone, robot, controller, start, legs, **world):
    """Drive legs, each a task, a path and perhaps a stop. Return the status and the true states."""
    regions = [{"name": "zone", "rectangle": [0, -2, 2, 2], **zone}]
    roadmap = build_roadmap(parse_arena({"bounds": [-3, -2, 4, 2], "regions": regions}), robot, roomy=True)
    follower, simulator = Follower(roadmap, controller), Simulator(roadmap.arena, robot, start, **world)
    for count in range(-60, 0):
        follower.step(count * PERIOD, simulator.sense())
    follower.start([TaskLeg(task, np.array(path, float), *stop) for task, path, *stop in legs])
    states = [simulator.state]
    while follower.status is Status.DRIVING:
        assert len(states) < 1500
        scan = simulator.scan() if "unmapped" in world else None
        simulator.step(follower.step(simulator.time, simulator.sense(), scan), PERIOD)
        states.append(simulator.state)
    return follower.status, np.array(states)


def assert_stands_at(stop, robot, state):
    x, y, yaw, vx, vy, turn_rate = state
    assert math.dist((x, y), stop[:2]) < 0.05
    assert robot.drive == "force" or abs(math.remainder(yaw - stop.yaw, math.tau)) < 0.1
    assert math.hypot(vx, vy) < 0.015
    assert abs(turn_rate) < 0.05


def lost_eastwards(states):
    x = states[(states[:, 0] > 0) & (states[:, 0] < 2), 0]
    return (np.maximum.accumulate(x) - x).max()


@pytest.mark.parametrize("disturbance", [UNDISTURBED, ROUGH])
def test_a_leg_ends_at_its_stop_and_faces_its_yaw(robot, controller, disturbance):
    stop = Stop(1.5, 1.0, 3.0)
    leg = "zone", [(-1.5, 0), (0.3, 0), stop[:2]], stop
    status, states = drive({}, robot, controller, (-1.5, 0, 0), [leg], disturbance=disturbance)
    assert status is Status.ARRIVED
    assert_stands_at(stop, robot, states[-1])


@pytest.mark.parametrize("start", [(1, 1), (1.06, 1), (1, 1.04), (0.3, -1.5)])
def test_a_stop_is_reached_from_within_its_region(robot, controller, start):
    stop = Stop(1, 1, -2.0)
    status, states = drive({}, robot, controller, (*start, 0), [("zone", [start, stop[:2]], stop)])
    assert status is Status.ARRIVED
    assert_stands_at(stop, robot, states[-1])


def test_a_thrust_drive_makes_a_stop_and_then_drives_on():
    robot, first, second = replace(PRESETS["ball"], drive="thrust"), Stop(1, 0, 1.5), Stop(1, 1, 0.0)
    legs = [("zone", [(-1, 0), (1, 0)], first), ("zone", [(1, 0), (1, 1)], second)]
    status, states = drive({}, robot, PurePursuit(robot), (-1, 0, 0), legs)
    at_rest = states[np.hypot(states[:, 3], states[:, 4]) + np.abs(states[:, 5]) < 0.01]
    assert status is Status.ARRIVED
    assert_stands_at(first, robot, at_rest[np.abs(at_rest[:, :3] - first).sum(axis=1).argmin()])
    assert_stands_at(second, robot, states[-1])


def assert_keeps_the_limit(robot, controller, path, disturbance):
    legs = [("zone", [(-2.5, 0), (0.05, 0)]), ("!zone", [(0.05, 0), *path])]
    _, states = drive({"max_speed": 0.3}, robot, controller, (-2.5, 0, 0), legs, disturbance=disturbance)
    speeds, inside = np.hypot(states[:, 3], states[:, 4]), (states[:, 0] > -0.015) & (states[:, 0] < 2)
    assert states[-1, 0] > 2
    assert speeds[states[:, 0] < 0].max() > 0.7
    assert 0.15 < np.median(speeds[inside]) <= speeds[inside].max() <= 0.3


@pytest.mark.parametrize("disturbance", [UNDISTURBED, ROUGH])
def test_a_speed_limit_holds_from_its_border_on(robot, controller, disturbance):
    assert_keeps_the_limit(robot, controller, [(0.8, 0), (1, 0.8), (2.3, 0.8)], disturbance)


def test_a_speed_limit_holds_whatever_the_controller_asks(robot):
    assert_keeps_the_limit(robot, Reckless(robot), [(2.3, 0)], UNDISTURBED)


def test_a_path_against_a_one_way_region_is_not_driven(robot, controller):
    legs = [("!zone", [(0.5, 0), (2.3, 0)])]
    status, states = drive({"one_way": math.pi}, robot, controller, (0.5, 0, 0), legs)
    assert status is Status.BLOCKED
    assert states[:, 0].max() < 0.55


def test_a_one_way_region_is_crossed_at_a_right_angle(robot, controller):
    legs = [("zone", [(-2, -1.5), (0.05, -1.5)]), ("!zone", [(0.05, -1.5), (1, -1.5), (1, 1.5), (2.3, 1.5)])]
    status, states = drive({"one_way": 0}, robot, controller, (-2, -1.5, 0), legs)
    assert status is Status.ARRIVED
    assert lost_eastwards(states) < 0.05


def test_no_detour_goes_against_a_one_way_region(robot, controller):
    legs, box = [("zone", [(1, -1.5), (1, 1.5)])], shapely.box(0.9, -0.1, 1.1, 0.1)
    assert drive({}, robot, controller, (1, -1.5, 1.57), legs, unmapped=[box])[0] is Status.ARRIVED
    status, states = drive({"one_way": 0}, robot, controller, (1, -1.5, 1.57), legs, unmapped=[box])
    assert status is Status.BLOCKED
    assert lost_eastwards(states) < 0.05


def test_the_estimate_of_a_plan_is_near_the_simulated_time(robot):
    regions = [
        {"name": "lobby", "rectangle": [3, 0, 5, 4], "max_speed": 0.4},
        {"name": "ward", "rectangle": [7, 2, 9, 4], "stop": [8, 3, 3.0]},
        {"name": "dock", "rectangle": [0, 0, 1.5, 1.5], "dwell": 2},
    ]
    arena = parse_arena({"bounds": [0, 0, 9, 4], "start": [1, 3, 1.5], "regions": regions})
    run = api.simulate(api.prepare(arena, robot), "F(ward & F dock)")
    assert run.error is None
    assert run.plan.estimated_seconds == pytest.approx(run.trace.rows[-1][0], rel=0.1)
