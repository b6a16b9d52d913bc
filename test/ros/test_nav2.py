"""What only executor:=nav2 has: its faults, a way that Nav2 finds blocked, and omnidirectional bases."""

import importlib.util
import subprocess

import pytest
from geometry_msgs.msg import Twist
from lifecycle_msgs.msg import Transition

from benchmarks.nav2_rig import Nav2Rig, server_program
from benchmarks.rig import HUNG, ROOMS, Rig, write_yaml
from comp_ltl_ros.errors import Code
from tools.launch_reader import read_launch

needs_nav2 = pytest.mark.skipif(server_program() is None, reason="Nav2 is not installed")


@pytest.fixture
def arena(tmp_path):
    return write_yaml(tmp_path / "rooms.yaml", ROOMS)


def test_an_executor_that_cannot_work_ends_its_node_with_the_cause():
    cases = [("ball", "needs a differential drive")]
    cases += [("diff_drive", "install ros-jazzy-nav2-msgs")] * (not importlib.util.find_spec("nav2_msgs"))
    for robot, cause in cases:
        command = read_launch(
            ["robot.launch.xml", "arena:=paper_arena", f"robot:={robot}", "executor:=nav2"]
        )[-1]
        node = subprocess.run(command.arguments, capture_output=True, text=True, timeout=HUNG)
        assert (node.returncode > 0, cause in node.stderr, "Traceback" in node.stderr) == (True, True, False)


@needs_nav2
def test_a_server_that_was_never_started_is_named(arena):
    with Rig(arena, robot="diff_drive", simulator="builtin", executor="nav2") as rig:
        assert "/follow_path" in rig.finish(rig.client.send("F kitchen"), Code.NAV2_MISSING).message


@needs_nav2
def test_a_server_that_aborts_is_named_with_its_error(arena):
    with Nav2Rig(arena, "NoSuchController", robot="diff_drive") as rig:
        rig.revive()
        assert "INVALID_CONTROLLER" in rig.finish(rig.client.send("F far"), Code.NAV2_ABORTED).message
        rig.change_state(Transition.TRANSITION_DEACTIVATE)
        assert "is it active" in rig.finish(rig.client.send("F far"), Code.NAV2_ABORTED).message
        assert rig.point == tuple(ROOMS["start"])


@needs_nav2
def test_the_death_of_the_server_stops_the_robot(arena):
    with Nav2Rig(arena, "PurePursuit", robot="diff_drive") as rig:
        rig.revive()
        mission = rig.send_and_speed_up("F far & G !kitchen & G !pit")
        rig.server.kill()
        rig.finish(mission, Code.NAV2_MISSING)
        assert (rig.speed, rig.visited()) == (0, [])


@needs_nav2
def test_a_blocked_way_is_planned_round(arena, tmp_path):
    shut = ROOMS | {"obstacles": [{"rectangle": [3.9, 0, 4.1, 2.8]}]}
    with Nav2Rig(
        arena, "PurePursuit", robot="diff_drive", world=write_yaml(tmp_path / "shut.yaml", shut)
    ) as rig:
        rig.revive()
        outcome = rig.finish(rig.client.send("F bedroom"))
        assert (outcome.replans > 0, rig.visited()[-2:]) == (True, ["gap", "bedroom"])


@needs_nav2
def test_an_omnidirectional_base_is_driven_sideways(arena, tmp_path):
    robot = {"drive": "differential", "radius": 0.2, "max_speed": 1.0, "max_sideways_speed": 0.5}
    settings = {"MPPI.motion_model": "Omni", "enable_stamped_cmd_vel": "true"}
    with Nav2Rig(arena, "MPPI", robot=write_yaml(tmp_path / "omni.yaml", robot), settings=settings) as rig:
        rig.node.create_subscription(Twist, "cmd_vel", (commands := []).append, 1000)
        rig.revive()
        rig.finish(rig.client.send("F dock & G !pickup & G !kitchen"))
        assert rig.visited()[-1] == "dock"
        assert max(abs(command.linear.y) for command in commands) > 0.1
