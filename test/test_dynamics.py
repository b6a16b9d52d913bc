import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from scipy.integrate import solve_ivp

from comp_ltl_ros.control.estimator import PoseFilter
from comp_ltl_ros.control.lag import Predictor
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.sensors import Disturbance
from comp_ltl_ros.skills.observation import DRIVES
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State, brake, step
from comp_ltl_ros.world.robot import PRESETS, Robot

BALL, DIFF_DRIVE = PRESETS["ball"], PRESETS["diff_drive"]
ROOM = parse_arena({"bounds": [-2, -2, 2, 2], "regions": []})
HALL = parse_arena({"bounds": [-50, -50, 50, 50], "regions": []})


def test_the_ball_obeys_its_force_limit_and_drag():
    def slope(_, v):  # 5 N asked for along (3, 4), of which 1.5 N are given
        return [v[2], v[3], 0.9 - 1.5 * v[2], 1.2 - 1.5 * v[3]]

    expected = solve_ivp(slope, (0, 0.7), [0, 0, 0.5, -0.2], rtol=1e-9, atol=1e-9).y[:, -1]
    state = step(BALL, State(0, 0, 0, 0.5, -0.2), (3, 4), 0.7)
    assert (state.x, state.y, state.vx, state.vy) == pytest.approx(expected, abs=1e-6)


def test_a_differential_drive_ramps_to_its_limits_and_drives_a_circle():
    state = step(DIFF_DRIVE, State(0, 0), (5, 9), 0.1)
    assert (state.speed, state.turn_rate) == pytest.approx((0.15, 0.4))
    state = State(0, 0, 0, 1, 0, 2)
    for _ in range(50):
        state = step(DIFF_DRIVE, state, (5, 9), math.pi / 100)
    assert state == pytest.approx((0, 1, math.pi, -1, 0, 2), abs=1e-3)


def test_a_thrust_drive_slides_on_when_it_turns():
    state = step(Robot("thrust"), State(0, 0, math.pi / 2, 1, 0), (1.5, 0), 0.2)
    assert (state.vx, state.vy) == pytest.approx((math.exp(-0.3), 1 - math.exp(-0.3)))


def test_a_thrust_drive_turns_about_its_centre_of_mass():
    state = State(0, 0, turn_rate=2)
    for _ in range(5):
        state = step(Robot("thrust", mass_offset=0.1), state, (0, 2), math.pi / 20)
    assert state == pytest.approx((0.1, -0.1, math.pi / 2, 0, 0, 2))


@pytest.mark.parametrize("drive", DRIVES)
def test_floats_arrays_and_tensors_move_alike(drive):
    values, robot = np.random.default_rng(0).uniform(-2, 2, (8, 5)), Robot(drive)
    expected = np.transpose([step(robot, State(*row[:6]), row[6:], 0.1) for row in values.T.tolist()])
    tensor = torch.from_numpy(values)
    assert np.allclose(step(robot, State(*values[:6]), values[6:], 0.1, np), expected)
    assert np.allclose(torch.stack(step(robot, State(*tensor[:6]), tensor[6:], 0.1, torch)), expected)


@pytest.mark.parametrize("drive", DRIVES)
def test_braking_slows_a_robot_steadily_to_rest(drive):
    robot, state = Robot(drive), State(0, 0, 0 if drive == "differential" else 1.2, 1, 0)
    for _ in range(60):
        before, state = state, step(robot, state, brake(robot, state), 0.05)
        assert state.speed <= before.speed
        assert state.vx * before.vx + state.vy * before.vy >= 0 or state.speed < STOPPED_SPEED
    assert state.speed < STOPPED_SPEED
    assert 0.19 < state.x < 0.5


def test_walls_stop_the_robot_and_count_as_contact():
    simulator = Simulator(ROOM, BALL, (1, 0, 0))
    for _ in range(60):
        simulator.step((1.5, 0), 0.05)
    assert simulator.touched
    assert 1.75 < simulator.state.x < 1.801


def test_the_robot_brakes_without_a_command():
    simulator = Simulator(ROOM, BALL, (0, 0, 0))
    simulator.state = State(0, 0, 0, 1, 0)
    for _ in range(30):
        simulator.step(None, 0.05)
    assert simulator.state.speed < STOPPED_SPEED
    assert not simulator.touched


def test_a_delay_need_not_be_a_whole_number_of_steps():
    simulator = Simulator(ROOM, DIFF_DRIVE, (0, 0, 0), disturbance=Disturbance(delay=0.07))
    for _ in range(2):
        simulator.step((1, 0), 0.05)
    assert simulator.state.speed == pytest.approx(1.5 * 0.03)


def test_the_laser_sees_walls_and_unmapped_obstacles():
    box = shapely.box(0.5, -0.2, 0.9, 0.2)
    simulator = Simulator(ROOM, DIFF_DRIVE, (0, 0, 1.0), unmapped=[box])
    returns = shapely.points(simulator.scan().returns(simulator.state))
    on_box, on_wall = (
        shapely.distance(box, returns) < 1e-6,
        shapely.distance(ROOM.floor.boundary, returns) < 1e-6,
    )
    assert (on_box | on_wall).all()
    assert on_box.mean() == pytest.approx(math.atan(0.2 / 0.5) / math.pi, abs=0.01)
    assert len(Simulator(HALL, DIFF_DRIVE, (0, 0, 0)).scan().returns(State(0, 0))) == 0


def test_the_filter_passes_an_exact_pose_and_steadies_a_noisy_one():
    errors = {}
    for noise in (0.0, 0.02):
        simulator, poses = Simulator(HALL, BALL, (0, 0, 0), disturbance=Disturbance(noise)), PoseFilter()
        errors[noise] = []
        for count in range(400):
            errors[noise].append(
                math.dist(poses.update(simulator.time, simulator.sense())[:2], simulator.state[:2])
            )
            simulator.step((math.cos(count / 20), math.sin(count / 9)), 0.05)
    assert max(errors[0.0]) == 0
    assert np.mean(errors[0.02][50:]) < 0.007
    assert poses.update(simulator.time, State(40, 40))[:2] == (40, 40)


def test_the_tail_of_heavy_noise_is_not_taken_for_a_jump():
    poses, noise = PoseFilter(), np.random.default_rng(0).normal(0, 0.05, (2000, 2))
    errors = [math.hypot(*poses.update(0.05 * step, State(*row))[:2]) for step, row in enumerate(noise)]
    assert max(errors[100:]) < 0.03


@pytest.mark.parametrize("robot", [BALL, replace(DIFF_DRIVE, max_speed=0.5)])
@pytest.mark.parametrize("lag", [0, 2, 5])
def test_the_lag_is_found_despite_wrong_dynamics(robot, lag):
    simulator = Simulator(HALL, robot, (0, 0, 0), disturbance=Disturbance(0, lag * 0.05, 0.2))
    predictor, random = Predictor(robot, 0.05), np.random.default_rng(0)
    for _ in range(40):
        predictor.predict(simulator.state)
        predictor.record(command := tuple(random.uniform(-1, 1, 2)))
        simulator.step(command, 0.05)
    assert predictor.lag == lag
