"""robot.launch.xml on a base that is not ours: its topics, its frames, and its sensors failing."""

import math
import random

import pytest
from geometry_msgs.msg import TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from benchmarks.foreign_base import FAULTS, Base, spoil
from benchmarks.rig import ROOMS, Rig, write_parameters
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


def test_a_base_that_wants_twist_stamped_is_diagnosed(rig):
    rig.node.destroy_subscription(rig.base.listener)
    with rig.another_client() as other:  # Fast DDS lets a participant have only one type on a topic
        other.node.create_subscription(TwistStamped, "cmd_vel", print, 1)
        rig.until(lambda: "TwistStamped" in rig.health["/policy_executor"][1])
        outcome = rig.finish(rig.client.send("F kitchen"), Code.WRONG_COMMAND_TYPE)
    rig.base.listener = rig.node.create_subscription(Twist, "cmd_vel", rig.base.on_command, 1)
    assert "wants TwistStamped" in outcome.message
    assert "enable_stamped_cmd_vel to true" in outcome.message


def test_a_twist_stamped_base_with_a_turned_laser_goes_round_a_crate(rooms_file, tmp_path):
    def turn_round(scan):
        half = len(scan.ranges) // 2
        scan.ranges = scan.ranges[half:] + scan.ranges[:half]

    world = ROOMS | {"obstacles": [{"circle": [1.4, 1.4, 0.15]}]}
    with robot_rig(rooms_file, tmp_path, enable_stamped_cmd_vel=True, laser_yaw=math.pi) as rig:
        base = Base(rig, TwistStamped, world)
        base.tamper = spoil(LaserScan, turn_round)
        rig.finish(rig.client.send("F dropoff"))
        assert (rig.visited()[-1], base.simulator.touched) == ("dropoff", False)


def test_a_missing_clock_is_named(rooms_file, tmp_path):
    parameters = write_parameters(tmp_path / "params.yaml", startup_time=0)
    with Rig(
        rooms_file, file="robot.launch.xml", robot="ball", use_sim_time=True, params_file=parameters
    ) as rig:
        rig.until(lambda: len(rig.health) == 3)
        assert "/clock is missing" in rig.finish(rig.client.send("F kitchen"), Code.NO_CLOCK).message


def test_the_pose_comes_from_tf(rooms_file, tmp_path):
    tf2_ros = pytest.importorskip("tf2_ros")
    with robot_rig(rooms_file, tmp_path, pose_source="tf") as rig:
        base, broadcaster = Base(rig), tf2_ros.TransformBroadcaster(rig.node)

        def drift(odometry):
            """Put the odometry in a frame 3 m off the map's, and correct it as a localiser would."""
            odometry.header.frame_id = "odom"
            position = odometry.pose.pose.position
            position.x -= 3
            moved = TransformStamped(header=odometry.header, child_frame_id="base_link")
            moved.transform.translation.x, moved.transform.translation.y = position.x, position.y
            moved.transform.rotation = odometry.pose.pose.orientation
            correction = TransformStamped(child_frame_id="odom")
            correction.header.frame_id, correction.header.stamp = "map", odometry.header.stamp
            correction.transform.translation.x = 3.0
            broadcaster.sendTransform([correction, moved])

        base.tamper = spoil(Odometry, drift)
        rig.finish(rig.client.send("F kitchen"))
        assert math.dist(base.simulator.state[:2], (1.6, 0.8)) < 0.3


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


def test_the_simulator_serves_tf_when_that_is_the_pose_source(rooms_file, tmp_path):
    pytest.importorskip("tf2_ros")
    parameters = write_parameters(tmp_path / "params.yaml", pose_source="tf")
    with Rig(rooms_file, simulator="builtin", robot="diff_drive", params_file=parameters) as rig:
        rig.finish(rig.client.send("F pickup"))
        assert rig.visited() == ["pickup"]
