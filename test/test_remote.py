"""A path server's commands behind the guard. The server here has the habits of Nav2's stock controllers."""

import cmath
from dataclasses import replace

import numpy as np
import pytest

from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.follower import Follower
from comp_ltl_ros.control.remote import HORIZON, RemoteController, ServerState
from comp_ltl_ros.errors import Code
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.sim.mission import run_mission
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import State, step
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

WHEELED = PRESETS["diff_drive"]
OMNIDIRECTIONAL = replace(WHEELED, max_sideways_speed=0.5)
ARENA = {
    "bounds": [0, 0, 12, 4],
    "obstacles": [{"rectangle": [3, 0, 3.2, 2.5]}],
    "regions": [
        {"name": "a", "circle": [2, 1, 0.2]},
        {"name": "pit", "rectangle": [4.5, 1, 5.5, 4]},
        {"name": "b", "circle": [11, 3, 0.2]},
    ],
}


class CuttingServer:
    """Steers at a point far ahead, so it cuts corners, and stops a goal tolerance short of the end."""

    def __init__(self, simulator, *, tolerance=0.25, slides=False):
        self.simulator, self.tolerance, self.slides = simulator, tolerance, slides
        self.state, self.longest, self.commands = ServerState.IDLE, 0.0, 0

    def follow(self, path):
        self.path, self.state = path @ [1, 1j], ServerState.FOLLOWING
        self.longest = max(self.longest, (len(path) - 1) * SPACING)

    def command(self, *, obstructed):
        state, self.commands = self.simulator.state, self.commands + 1
        ahead = (self.path - complex(state.x, state.y)) * cmath.rect(1, -state.yaw)
        if abs(ahead[-1]) < self.tolerance:
            self.state = ServerState.ARRIVED
        carrot = ahead[min(np.abs(ahead).argmin() + round(0.6 / SPACING), len(ahead) - 1)]
        if self.slides:
            return 0.5 * carrot.real / abs(carrot), 0.0, 0.5 * carrot.imag / abs(carrot)
        if abs(cmath.phase(carrot)) > 0.8:
            return 0.0, np.sign(carrot.imag) * 1.8, 0.0
        return 0.5, carrot.imag / abs(carrot) ** 2, 0.0


def drive(formula, make_server, robot=WHEELED):
    planner = Planner(build_roadmap(parse_arena(ARENA), robot))
    simulator = Simulator(planner.roadmap.arena, robot, (1, 3, 0))
    follower = Follower(planner.roadmap, RemoteController(robot, server := make_server(simulator)))
    runner, trace = run_mission(planner, planner.read(formula), follower, simulator)
    assert not simulator.touched
    return runner, trace, server, follower


@pytest.mark.parametrize(
    ("robot", "habits"), [(WHEELED, {}), (WHEELED, {"tolerance": 0.8}), (OMNIDIRECTIONAL, {"slides": True})]
)
def test_neither_goal_tolerance_nor_cut_corners_spoil_a_mission(robot, habits):
    runner, _, server, follower = drive("F(a & F b) & G !pit", lambda s: CuttingServer(s, **habits), robot)
    assert (runner.error, " ".join(map(spell, runner.word))) == (None, "_ a _ b")
    assert server.commands > follower.steps / 2
    assert server.longest <= HORIZON + SPACING


@pytest.mark.parametrize("command", [None, (0.0, 0.0, 0.0)])
def test_the_robot_is_never_moved_against_a_server_that_is_silent_or_stops_it(command):
    class Stopping(CuttingServer):
        def command(self, *, obstructed):
            return command

    runner, trace, *_ = drive("F a", Stopping)
    assert (runner.error.code, np.ptp(trace.points, axis=0).max()) == (Code.STALLED, 0)


def test_a_server_that_gives_up_beside_a_mapped_wall_is_led_past_it():
    class Timid(CuttingServer):
        def command(self, *, obstructed):
            assert self.state is ServerState.FOLLOWING
            if abs(self.simulator.state.x - 3.1) > 0.5:
                return super().command(obstructed=obstructed)
            self.state = ServerState.BLOCKED
            return None

    runner, *_ = drive("F b & G !pit", Timid)
    assert runner.error is None


def test_a_server_that_gives_up_on_open_floor_is_believed():
    class Seeing(CuttingServer):
        def command(self, *, obstructed):
            assert not obstructed
            assert abs(self.path[0] - (1 + 3j)) < SPACING
            self.state = ServerState.BLOCKED

    runner, trace, *_ = drive("F a", Seeing)
    assert (runner.error.code, np.ptp(trace.points, axis=0).max()) == (Code.STALLED, 0)


def test_a_server_that_ignores_its_path_breaks_no_rule():
    class Wild(CuttingServer):
        def command(self, *, obstructed):
            return 5.0, -0.3, 5.0

    runner, *_ = drive("F a & G !pit", Wild)
    assert {"pit"} not in runner.word
    assert runner.error is None or runner.error.code is Code.STALLED


def test_only_an_omnidirectional_base_moves_sideways_and_it_brakes_that_too():
    facing_north, command = State(0, 0, np.pi / 2), (0.0, 0.0, 2.0)
    assert step(WHEELED, facing_north, command, 1.0) == pytest.approx(facing_north)
    sliding = step(OMNIDIRECTIONAL, facing_north, command, 1.0)
    ramp = 0.5**2 / (2 * WHEELED.max_acceleration)
    assert sliding == pytest.approx(State(ramp - 0.5, 0, np.pi / 2, -0.5, 0, 0))
    assert step(OMNIDIRECTIONAL, sliding, (0.0, 0.0), 1.0) == pytest.approx(State(-0.5, 0, np.pi / 2))
