"""A base that is not ours, for robot.launch.xml, and the ways in which its sensors can fail."""

import math

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from benchmarks.rig import ROOMS
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.messages import to_pose, to_stamp
from comp_ltl_ros.sim.builtin import Simulator
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.robot import load_robot


class Base:
    """A wheeled base with no command time-out, so that only the executor can stop it."""

    def __init__(self, rig, kind=Twist, world=ROOMS):
        self.node = rig.node
        self.simulator = Simulator(parse_arena(world), load_robot("diff_drive"), rig.arena.start)
        self.command, self.kind = (0.0, 0.0), kind
        self.tamper = lambda message: message  # may change a message, or drop it by returning None
        self.listener = self.node.create_subscription(kind, "cmd_vel", self.on_command, 1)
        self.odometry = self.node.create_publisher(Odometry, "odom", 1)
        self.scans = self.node.create_publisher(LaserScan, "scan", 1)
        self.time = self.node.get_clock().now().nanoseconds * 1e-9
        self.node.create_timer(0.1, self.step)  # half the control rate

    def reset(self):
        self.tamper = lambda message: message
        self.simulator.state = State(*ROOMS["start"])

    def on_command(self, message):
        self.advance()
        twist = message.twist if self.kind is TwistStamped else message
        self.command = twist.linear.x, twist.angular.z

    def advance(self):
        before, self.time = self.time, self.node.get_clock().now().nanoseconds * 1e-9
        self.simulator.step(self.command, self.time - before)

    def step(self):
        self.advance()
        state, sweep = self.simulator.state, self.simulator.scan()
        odometry = Odometry(child_frame_id="base_link")
        odometry.pose.pose = to_pose(*state[:3])
        odometry.twist.twist.linear.x = state.vx * math.cos(state.yaw) + state.vy * math.sin(state.yaw)
        odometry.twist.twist.angular.z = state.turn_rate
        scan = LaserScan(
            angle_min=sweep.angle_min,
            angle_increment=sweep.angle_increment,
            range_max=4.0,
            ranges=sweep.ranges.tolist(),
        )
        for publisher, message, frame in [(self.odometry, odometry, "map"), (self.scans, scan, "base_link")]:
            message.header.stamp, message.header.frame_id = to_stamp(self.time), frame
            if self.tamper(message):
                publisher.publish(message)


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
