"""What the nodes make of a base's topics, within one process."""

import math
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic

import numpy as np
import pytest
import rclpy
import shapely
from geometry_msgs.msg import TransformStamped, TwistStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from benchmarks.foreign_base import LDS_02, RPLIDAR
from benchmarks.rig import HUNG, ROOMS, write_parameters
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.frames import FrameError, Tree
from comp_ltl_ros.nodes.messages import LATCHED, to_pose, to_stamp, to_transform
from comp_ltl_ros.nodes.motors import Motors
from comp_ltl_ros.nodes.poses import PoseSource, position_error
from comp_ltl_ros.nodes.scans import ScanSource
from comp_ltl_ros.nodes.sweeps import TIMINGS, Sweeps
from comp_ltl_ros.world.arena import parse_arena
from tools.stack import Stack

FLOOR = parse_arena(ROOMS).floor


def link(parent, child, pose, time=0.0):
    header = Header(stamp=to_stamp(time), frame_id=parent)
    moved = TransformStamped(header=header, child_frame_id=child, transform=to_transform(to_pose(*pose)))
    return TFMessage(transforms=[moved])


def worst_miss(returns):
    return shapely.distance(FLOOR.boundary, shapely.points(returns)).max()


class Probe(ArenaNode):
    """A node that reads what it publishes itself, as a base on a simulated clock."""

    def __init__(self):
        super().__init__("probe")
        self.time, self.state = 5.0, None
        self.poses = PoseSource(self, self._on_pose, depth=1)
        self.scans = ScanSource(self, self.poses)
        self._publishers_by_topic = {}

    def send(self, topic, message):
        if topic not in self._publishers_by_topic:
            self._publishers_by_topic[topic] = self.create_publisher(type(message), topic, LATCHED)
        self._publishers_by_topic[topic].publish(message)

    def report_until(self, condition, links=(), frame="odom"):
        """Be at (1, 1) in `frame`. Each of `links` is a topic, two frames and a pose."""
        deadline = monotonic() + HUNG
        while True:
            self.time += 1e-5
            self.send("/clock", Clock(clock=to_stamp(self.time)))
            for topic, *arguments in links:
                self.send(topic, link(*arguments, self.time))
            odometry = Odometry(header=Header(stamp=to_stamp(self.time), frame_id=frame))
            odometry.pose.pose = to_pose(1, 1)
            self.send("odom", odometry)
            self.inputs.catch_up()
            if condition():
                return
            assert monotonic() < deadline, self.poses.fault()

    def is_at(self, *pose):
        return not self.poses.fault() and self.state[:3] == pytest.approx(pose)

    def _on_pose(self, time, state):
        self.state = state
        self.scans.note_pose(time, state)


@pytest.fixture
def start_probe(rooms_file, tmp_path):
    """Give a function that starts a probe with the executor's arguments and some parameters."""

    def start(**parameters):
        file = write_parameters(tmp_path / "params.yaml", give_up=0, **parameters)
        arguments = {"arena": rooms_file, "robot": "diff_drive", "namespace": "one", "use_sim_time": True}
        stack = cleanup.push(Stack("robot.launch.xml", arguments | {"params_file": file}))
        rclpy.init(
            args=stack.commands["policy_executor"].arguments,
            domain_id=stack.domain,
            signal_handler_options=rclpy.SignalHandlerOptions.NO,
        )
        cleanup.callback(rclpy.shutdown)
        cleanup.callback((probe := Probe()).destroy_node)
        return probe

    with ExitStack() as cleanup:
        yield start


def covariance(xx, xy, yy):
    matrix = np.eye(6) * 1e6  # as drivers fill in what they do not measure
    matrix[:2, :2] = [[xx, xy], [xy, yy]]
    return matrix.ravel()


def test_the_reported_error_is_three_deviations_along_the_worst_axis():
    assert position_error(covariance(0.01, 0, 0.04)) == pytest.approx(0.6)
    assert position_error(covariance(0.02, 0.02, 0.02)) == pytest.approx(0.6)
    assert position_error(covariance(-1, 0, 0)) == 0
    assert math.isnan(position_error(covariance(math.nan, 0, 0)))


def localised(topic, x):
    return [(topic, "map", "odom", (x, 0, math.pi / 2)), (topic, "odom", "base_link", (1, 1))]


def test_a_namespace_reads_the_shared_tf_until_it_has_one_of_its_own(start_probe):
    probe = start_probe()
    probe.report_until(lambda: probe.poses.fault().code is Code.WRONG_FRAME)
    assert "is the localiser running" in str(probe.poses.fault())
    probe.report_until(lambda: probe.is_at(2, 1, math.pi / 2), localised("/tf", 3))
    probe.report_until(lambda: probe.is_at(4, 1, math.pi / 2), localised("tf", 5) + localised("/tf", 3))


def test_a_reset_of_the_simulator_clears_what_tf_said_before(start_probe):
    probe = start_probe()
    probe.report_until(lambda: probe.is_at(2, 1, math.pi / 2), localised("tf", 3))
    probe.time, probe.state = 0.1, None
    probe.report_until(lambda: "no transform" in str(probe.poses.fault()), localised("tf", 3)[1:])
    assert probe.state is None
    probe.report_until(lambda: probe.is_at(4, 1, math.pi / 2), localised("tf", 5))


def test_a_localiser_that_has_stopped_is_named():
    tree = Tree()
    tree.add(link("map", "odom", (3, 0), time=10))
    tree.add(link("odom", "base_link", (1, 1), time=12))
    with pytest.raises(FrameError, match=r"'map' to 'odom' is 2\.0 s behind"):
        tree.place("base_link", "map", 12)


def test_frames_on_two_branches_and_upside_down_are_placed():
    tree, mount = Tree(), link("base_link", "laser", (0.1, 0))
    turn = mount.transforms[0].transform.rotation
    turn.x, turn.w = 1.0, 0.0
    tree.add(mount, static=True)
    tree.add(link("base_link", "base_footprint", (0, 0.5, math.pi / 2)), static=True)
    assert tree.place("laser", "base_footprint", 99).matrix @ [1, 2, 0, 1] == pytest.approx(
        [-2.5, -1.1, 0, 1]
    )


@pytest.mark.parametrize(
    "given", [{}, {"laser_x": RPLIDAR.x, "laser_yaw": RPLIDAR.yaw}], ids=["tf", "parameters"]
)
def test_a_turned_laser_is_a_fault_until_its_mount_is_known(start_probe, given):
    probe = start_probe(**given)

    def fault_of_a_scan():
        probe.send("scan", RPLIDAR.scan(FLOOR, [(probe.time, 1, 1, 0)]))
        probe.inputs.catch_up()
        return probe.scans.fault()

    if not given:
        probe.report_until(lambda: "'base_link' to 'rplidar_link'" in str(fault_of_a_scan()), frame="map")
        assert probe.scans.fault().code is Code.NO_SCAN
        probe.send("/tf_static", link("base_link", RPLIDAR.frame, (RPLIDAR.x, 0, RPLIDAR.yaw)))
    probe.report_until(lambda: not fault_of_a_scan() and probe.state, frame="map")
    assert worst_miss(probe.scans.returns()) < 0.001


@pytest.mark.parametrize(("clockwise", "stamps_end"), TIMINGS)
def test_a_slow_laser_on_a_turning_robot_sees_no_phantoms(clockwise, stamps_end):
    laser = replace(LDS_02, x=0.0, clockwise=clockwise, stamps_end=stamps_end)
    times = np.arange(1, 4, 0.05)
    outwards, turn_rates = 0.4 * np.exp(1.5j * times), np.full(len(times), 1.5)
    position, velocity = 2 + 2j + outwards, 1.5j * outwards
    track = np.column_stack(
        [times, position.real, position.imag, np.angle(velocity), velocity.real, velocity.imag, turn_rates]
    )
    sweeps = Sweeps(FLOOR)
    for end in range(12, len(track), 4):
        scan = laser.scan(FLOOR, track[:end, :4])
        assert worst_miss(sweeps.returns(scan, np.eye(4), track[: end - 1])) < 0.01  # the last pose is late
    scan.time_increment = 0.0
    assert worst_miss(sweeps.returns(scan, np.eye(4), track)) > 0.2


def test_a_base_that_wants_the_other_type_than_the_one_set_is_diagnosed(start_probe):
    probe = start_probe(enable_stamped_cmd_vel=False)
    motors, context = Motors(probe), rclpy.Context()
    context.init(args=[], initialize_logging=False, domain_id=probe.context.get_domain_id())
    base = rclpy.create_node("base", namespace="one", context=context)
    base.create_subscription(TwistStamped, "cmd_vel", print, 1)
    try:
        probe.report_until(lambda: "wants TwistStamped" in str(motors.fault()))
        assert "enable_stamped_cmd_vel to true" in str(motors.fault())
    finally:
        motors.close()
        context.shutdown()
