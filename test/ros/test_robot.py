"""robot.launch.xml on a base that is not ours: its topics, its frames, and its sensors failing."""

import math
import os
import random
import signal
from pathlib import Path

import pytest
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry

from benchmarks.foreign_base import FAULTS, TURTLEBOTS, Base, spoil
from benchmarks.rig import Rig, write_parameters, write_yaml
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import to_pose


def robot_rig(arena, folder, **parameters):
    parameters = write_parameters(folder / "params.yaml", give_up=1, **parameters)
    return Rig(arena, file="robot.launch.xml", robot="diff_drive", params_file=parameters)


@pytest.fixture(scope="module")
def running(rooms_file, tmp_path_factory):
    with robot_rig(rooms_file, tmp_path_factory.mktemp("robot"), startup_time=0) as rig:
        rig.base = Base(rig)
        yield rig


@pytest.fixture
def rig(running):
    running.base.reset()
    running.revive()
    running.track.clear()
    return running


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_speed_stops_the_base_and_ends_the_goal(rig, fault):
    kind, change, code, cause = FAULTS[fault]
    mission = rig.send_and_speed_up("F far & G !pit")
    rig.base.tamper = spoil(kind, change)
    assert cause in rig.finish(mission, code).message
    assert rig.base.command == (0, 0)
    assert rig.base.simulator.state.x < 3.7


def test_a_brief_fault_only_halts_the_mission(rig):
    mission = rig.send_and_speed_up("F(kitchen & F dropoff)")
    rig.base.tamper = spoil(Odometry, lambda message: False)
    rig.until(lambda: rig.base.command == (0, 0))
    rig.base.tamper = lambda message: message
    rig.finish(mission)
    assert rig.visited() == ["kitchen", "dropoff"]


def test_noisy_poses_write_no_extra_letters(rig):
    noise = random.Random(0)

    def shake(odometry):
        odometry.pose.pose.position.x += noise.gauss(0, 0.02)
        odometry.pose.pose.position.y += noise.gauss(0, 0.02)

    rig.base.tamper = spoil(Odometry, shake)
    rig.run_for(1)
    word = rig.finish(rig.client.send("F(kitchen & F dropoff) & G(kitchen -> (kitchen W G !kitchen))")).word
    assert [set(letter) for letter in word] == [set(), {"kitchen"}, set(), {"dropoff"}]


def test_commands_are_of_the_type_that_the_base_takes(rig):
    rig.node.destroy_subscription(rig.base.listener)
    with rig.another_client() as other:  # Fast DDS lets a participant have only one type on a topic
        commands = []
        other.node.create_subscription(TwistStamped, "cmd_vel", commands.append, 1)
        rig.client.send("F kitchen")
        rig.until(lambda: other.spin_until(lambda: commands, 0.01))
        rig.client.stop()
    rig.base.listener = rig.node.create_subscription(Twist, "cmd_vel", rig.base.on_command, 1)
    assert commands[0].header.stamp.sec > 0


def test_a_killed_backstop_is_replaced(rig):
    executor = rig.stack.processes["policy_executor"].pid
    children = Path(f"/proc/{executor}/task/{executor}/children")
    (first,) = children.read_text().split()
    os.kill(int(first), signal.SIGKILL)
    rig.until(lambda: children.read_text().split() not in ([], [first]))
    rig.revive()  # the executor is well only once the new one reaches the base


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=lambda number: number.name)
def test_the_backstop_stops_a_base_whose_executor_is_frozen_or_killed(rig, number):
    mission, executor = rig.send_and_speed_up("F far & G !pit"), rig.stack.processes["policy_executor"]
    executor.send_signal(number)
    rig.wait_for_rest()
    rig.finish(mission, Code.NODE_LOST)
    executor.send_signal(signal.SIGCONT)
    assert (rig.base.command, rig.base.simulator.state.x < 3.7) == ((0, 0), True)


@pytest.mark.parametrize("name", ["turtlebot3_burger", "turtlebot4"])
def test_a_turtlebot_in_a_namespace_passes_a_box_with_no_parameter_set(name, tmp_path):
    goal = {"name": "goal", "rectangle": [1.3, 0, 3, 2]}
    arena = {"bounds": [0, 0, 3, 2], "start": [0.5, 1], "regions": [goal]}
    file = write_yaml(tmp_path / "arena.yaml", arena)
    with Rig(file, file="robot.launch.xml", robot=name, namespace="tb") as rig:
        base = Base(rig, TURTLEBOTS[name], arena | {"obstacles": [{"circle": [1.1, 1.12, 0.05]}]})
        rig.finish(rig.client.send("F goal"))
        assert (base.simulator.state.x > 1.3, base.simulator.touched) == (True, False)


def test_a_missing_clock_is_named(rooms_file, tmp_path):
    parameters = write_parameters(tmp_path / "params.yaml", startup_time=0)
    with Rig(
        rooms_file, file="robot.launch.xml", robot="ball", use_sim_time=True, params_file=parameters
    ) as rig:
        rig.until(lambda: len(rig.health) == 3)
        assert "/clock is missing" in rig.finish(rig.client.send("F kitchen"), Code.NO_CLOCK).message


def test_the_pose_comes_from_model_states(rooms_file, tmp_path):
    messages = pytest.importorskip("gazebo_msgs.msg")
    with robot_rig(rooms_file, tmp_path, pose_source="model_states", model_name="rover") as rig:
        base, publisher = Base(rig), rig.node.create_publisher(messages.ModelStates, "model_states", 1)

        def republish(odometry):
            state, twist = base.simulator.state, Twist()
            twist.linear.x, twist.linear.y, twist.angular.z = state.vx, state.vy, state.turn_rate
            poses = [to_pose(0, 0), odometry.pose.pose]
            publisher.publish(
                messages.ModelStates(name=["ground", "rover"], pose=poses, twist=[Twist(), twist])
            )
            return False

        base.tamper = spoil(Odometry, republish)
        rig.finish(rig.client.send("F kitchen"))
        assert math.dist(base.simulator.state[:2], (1.6, 0.8)) < 0.3
