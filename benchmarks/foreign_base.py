"""Bases that are not ours, for robot.launch.xml, and the ways in which their sensors can fail."""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from benchmarks.rig import ROOMS
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import LATCHED, to_pose, to_stamp, to_transform
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import PRESETS, Robot
from comp_ltl_ros.world.shapes import outline_segments, polygons

ODOM_ORIGIN, ODOM_YAW = 3 - 1j, 0.7  # where a localiser finds the odometry's frame on the map
LOCALISER_DEVIATION = 0.03  # metres, as it reports them


@dataclass(frozen=True)
class Laser:
    frame: str = "base_link"
    x: float = 0.0
    yaw: float = 0.0
    period: float = 0.1
    sweeps: bool = False  # or else it takes all beams at once
    clockwise: bool = True  # so that its last range is the oldest
    stamps_end: bool = True
    angle_min: float = -math.pi
    beams: int = 180
    range_max: float = 4.0
    no_return: float = math.inf

    def scan(self, floor, track):
        """Return the scan that ends with `track`, whose rows are a time, x, y and a yaw."""
        times, x, y, yaw = np.array(track).T
        increment, duration = math.tau / self.beams, self.period * self.sweeps
        taken = times[-1] - np.linspace(0, duration, self.beams)[:: 1 if self.clockwise else -1]
        heading = np.exp(1j * np.interp(taken, times, np.unwrap(yaw)))
        origins = np.interp(taken, times, x + 1j * y) + self.x * heading
        beams = heading * np.exp(1j * (self.yaw + self.angle_min + increment * np.arange(self.beams)))
        # In a beam's own frame, a wall is hit where it crosses the positive real axis.
        walls = outline_segments(polygons(floor))[0].view(complex).T
        starts, ends = (walls[..., None] - origins) / beams
        with np.errstate(divide="ignore", invalid="ignore"):
            hits = starts.real + (ends - starts).real * starts.imag / (starts - ends).imag
        ranges = np.where((starts.imag * ends.imag <= 0) & (hits > 0), hits, np.inf).min(axis=0)
        return LaserScan(
            header=Header(stamp=to_stamp(times[-1] - duration * (not self.stamps_end)), frame_id=self.frame),
            angle_min=self.angle_min,
            angle_increment=increment,
            time_increment=duration / (self.beams - 1),
            scan_time=self.period,
            range_max=self.range_max,
            ranges=np.where(ranges < self.range_max, ranges, self.no_return).tolist(),
        )


@dataclass(frozen=True)
class Model:
    """What a base and its localiser do. The default has odometry on the map, and no command time-out."""

    body: Robot = PRESETS["diff_drive"]
    command: type = Twist
    command_timeout: float = math.inf
    period: float = 0.1  # of the odometry; half the control rate
    base_frame: str = "base_link"
    laser: Laser = Laser()
    tf: str | None = None  # with a topic, the odometry is in `odom`, and AMCL puts that on the map
    prefixes_frames: bool = False  # with the namespace
    latches: bool = False  # its odometry and tf
    localiser_lead: float = 0.0  # AMCL's transform_tolerance, by which it dates its transform ahead
    wheel_speed: float = math.inf
    wheel_separation: float = 0.3
    whole_centimetres: bool = False  # whether it cuts commands to hundredths
    backup_limit: float = math.inf  # metres that it may reverse over floor that it has just crossed

    def obeyed(self, forward, turn_rate):
        """Return the speeds that its wheels can make of a command."""
        if self.whole_centimetres:
            forward, turn_rate = int(100 * forward) / 100, int(100 * turn_rate) / 100
        turning, top = turn_rate * self.wheel_separation / 2, self.wheel_speed
        left, right = np.clip([forward - turning, forward + turning], -top, top).tolist()
        return (left + right) / 2, (right - left) / self.wheel_separation


# From the jazzy branches of turtlebot3, ld08_driver, turtlebot4, turtlebot4_robot, create3_examples and
# create3_sim, and from rplidar_ros 2.1. The Burger has an LDS-02, and the Waffle an LDS-01.
LDS_02 = Laser(
    "base_scan", -0.032, period=0.2, sweeps=True, angle_min=0.0, beams=460, range_max=8.0, no_return=math.nan
)
LDS_01 = replace(LDS_02, x=-0.064, beams=360, range_max=3.5, no_return=0.0)
RPLIDAR = Laser("rplidar_link", -0.04, math.pi / 2, period=0.13, sweeps=True, beams=1080, range_max=12.0)
BURGER = Model(
    Robot("differential", 0.105, 0.22, 2.5, 2.84, 3.2),
    TwistStamped,
    period=0.05,
    base_frame="base_footprint",
    laser=LDS_02,
    tf="/tf",
    prefixes_frames=True,
    localiser_lead=0.5,
    wheel_speed=0.22,
    wheel_separation=0.16,
    whole_centimetres=True,
)
TURTLEBOTS = {
    "turtlebot3_burger": BURGER,
    "turtlebot3_waffle": replace(
        BURGER,
        body=Robot("differential", 0.22, 0.26, 2.5, 1.82, 3.2),
        laser=LDS_01,
        wheel_speed=0.26,
        wheel_separation=0.287,
    ),
    "turtlebot4": Model(
        Robot("differential", 0.17, 0.306, 0.9, 1.9, 7.725),
        TwistStamped,
        command_timeout=0.5,
        period=0.05,
        laser=RPLIDAR,
        tf="tf",
        latches=True,
        localiser_lead=1.0,
        wheel_speed=0.306,
        wheel_separation=0.233,
        backup_limit=0.15,
    ),
}


class Base:
    """A wheeled base on the rig's own node. `simulator.state` is the truth, and `path` its history."""

    def __init__(self, rig, model=None, world=ROOMS):
        node, model, arena = rig.node, model or Model(), parse_arena(world)
        self.node, self.model, self._floor, self._start = node, model, arena.floor, rig.arena.start
        self.simulator = Simulator(arena, model.body, self._start)
        self.tamper = lambda message: message  # may change a message, or drop it by returning None
        self.time = node.get_clock().now().nanoseconds * 1e-9
        self.command, self._commanded, self._backup_left = (0.0, 0.0), self.time, 0.0
        self.path = [(self.time, *self.simulator.state[:3])]
        self._prefix = (node.get_namespace() + "/").lstrip("/") * model.prefixes_frames
        self.listener = node.create_subscription(model.command, "cmd_vel", self.on_command, 1)
        self._odometry = node.create_publisher(Odometry, "odom", LATCHED if model.latches else 10)
        self._scans = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        node.create_timer(model.period, self._report)
        node.create_timer(model.laser.period, self._scan)
        if model.tf:
            self._start_localiser()

    def reset(self):
        self.tamper = lambda message: message
        self.simulator.state = State(*self._start)
        self.path.clear()
        self._advance()

    def on_command(self, message):
        self._advance()
        twist = getattr(message, "twist", message)
        self.command, self._commanded = (twist.linear.x, twist.angular.z), self.time

    def _advance(self):
        before, self.time = self.time, self.node.get_clock().now().nanoseconds * 1e-9
        refused = self.command[0] < 0 and self._backup_left <= 0 and math.isfinite(self.model.backup_limit)
        if refused or before - self._commanded > self.model.command_timeout:
            self.simulator.step((0.0, 0.0), self.time - before)
        else:
            self.simulator.step(self.model.obeyed(*self.command), self.time - before)
        self._backup_left = min(
            self._backup_left + self._speed() * (self.time - before), self.model.backup_limit
        )
        self.path.append((self.time, *self.simulator.state[:3]))

    def _speed(self):
        state = self.simulator.state
        return state.vx * math.cos(state.yaw) + state.vy * math.sin(state.yaw)

    def _header(self, frame, lead=0.0):
        return Header(stamp=to_stamp(self.time + lead), frame_id=self._prefix * (frame != "map") + frame)

    def _link(self, header, child, pose):
        link = TransformStamped(
            header=header, child_frame_id=self._prefix + child, transform=to_transform(pose)
        )
        return TFMessage(transforms=[link])

    def _send(self, publisher, message):
        if self.tamper(message):
            publisher.publish(message)

    def _start_localiser(self):
        node, model, laser = self.node, self.model, self.model.laser
        self._wheels_tf = node.create_publisher(TFMessage, model.tf, LATCHED if model.latches else 100)
        self._localiser_tf = node.create_publisher(TFMessage, model.tf, 100)
        mount = self._link(self._header(model.base_frame), laser.frame, to_pose(laser.x, 0, laser.yaw))
        node.create_publisher(TFMessage, f"{model.tf}_static", LATCHED).publish(mount)
        estimate = PoseWithCovarianceStamped(header=self._header("map"))
        estimate.pose.pose = to_pose(*self._start)
        estimate.pose.covariance[[0, 7]] = LOCALISER_DEVIATION**2
        node.create_publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED).publish(estimate)

    def _report(self):
        self._advance()
        model, state = self.model, self.simulator.state
        position, yaw = complex(state.x, state.y), state.yaw
        if model.tf:
            position, yaw = (position - ODOM_ORIGIN) * cmath.exp(-1j * ODOM_YAW), yaw - ODOM_YAW
        header, pose = self._header("odom" if model.tf else "map"), to_pose(position.real, position.imag, yaw)
        odometry = Odometry(header=header, child_frame_id=self._prefix + model.base_frame)
        odometry.pose.pose = pose
        odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = self._speed(), float(state.turn_rate)
        self._send(self._odometry, odometry)
        if model.tf:
            self._send(self._wheels_tf, self._link(header, model.base_frame, pose))

    def _scan(self):
        self._advance()
        scan = self.model.laser.scan(self._floor, self.path[-50:])
        scan.header.frame_id = self._prefix + scan.header.frame_id
        self._send(self._scans, scan)
        if self.model.tf:
            header = self._header("map", self.model.localiser_lead)
            correction = to_pose(ODOM_ORIGIN.real, ODOM_ORIGIN.imag, ODOM_YAW)
            self._send(self._localiser_tf, self._link(header, "odom", correction))


def spoil(kind, change):
    """Return a tamper that changes only the messages of one kind."""
    return lambda message: (
        (change(message) is not False and message) if isinstance(message, kind) else message
    )


FAULTS = {
    "stale pose": (Odometry, lambda message: False, Code.NO_POSE, "stale"),
    "NaN pose": (
        Odometry,
        lambda message: setattr(message.pose.pose.position, "x", math.nan),
        Code.NO_POSE,
        "NaN",
    ),
    "other frame": (
        Odometry,
        lambda message: setattr(message.header, "frame_id", "odom"),
        Code.WRONG_FRAME,
        "'odom'",
    ),
    "stale scan": (LaserScan, lambda message: False, Code.NO_SCAN, "stale"),
    "NaN scan": (LaserScan, lambda message: setattr(message, "ranges", [math.nan] * 9), Code.NO_SCAN, "NaN"),
    "time jumps back": (
        Odometry,
        lambda message: setattr(message.header.stamp, "sec", message.header.stamp.sec - 60),
        Code.NO_CLOCK,
        "jumped back",
    ),
}
