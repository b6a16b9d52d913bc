"""The simulator node: a robot in Gazebo or the built-in simulator, behind the topics of a real base."""

import cmath
import math
import os
from time import monotonic
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from comp_ltl_ros.errors import InputError, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import command_topic, to_pose, to_stamp, to_transform, yaw_of
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.simulated_work import SimulatedWork
from comp_ltl_ros.nodes.site_follower import SiteFollower
from comp_ltl_ros.sim.base import COMMAND_TIMEOUT, REPORT_PERIOD, SCAN_PERIOD
from comp_ltl_ros.sim.builtin import LASER_RANGE, Simulator
from comp_ltl_ros.sim.gazebo import Gazebo
from comp_ltl_ros.sim.gazebo_world import world_sdf
from comp_ltl_ros.sim.sensors import Disturbance, Sensors
from comp_ltl_ros.world.arena import Arena, Pose, load_arena
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.scan import Scan

BASE_FRAME = "base_link"
ERRORS = ("pose_noise", "pose_drift", "pose_jump", "odometry_error", "delay", "report_covariance")


class SimulatorNode(ArenaNode):
    """`odom` has the sensed pose in the arena's frame, and `ground_truth` the true one.

    `initialpose` puts the robot down elsewhere.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        self._has_own_world = parameter(self, "world") not in ("", parameter(self, "arena"))
        world = load_arena(parameter(self, "world")) if self._has_own_world else self.arena
        start, speed = world.start_pose(), parameter(self, "speed")
        self._simulated, self._work = world, SimulatedWork(self)
        laser = {"true": True, "false": False, "auto": self.robot.drive != "force"}[parameter(self, "laser")]
        self._sim_stamps = parameter(self, "stamp_sim_time")
        self._warming_up = laser  # a robot that reports before its laser works would be taken to have a fault
        self._clocks = self.create_publisher(ClockMessage, "/clock", 1)
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._truth = self.create_publisher(Odometry, "ground_truth", 10)
        disturbance = Disturbance(**{name: parameter(self, name) for name in ERRORS})
        self._sensors = Sensors(disturbance, parameter(self, "seed"))
        self._scans = self.create_publisher(LaserScan, "scan", 10) if laser else None
        kind, topic = command_topic(self.robot.drive, parameter(self, "enable_stamped_cmd_vel") == "true")
        self.create_subscription(kind, topic, self._on_command, 1)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, 1)
        wanted = {"/tf": parameter(self, "publish_tf"), "tf": parameter(self, "pose_source") == "tf"}
        topics = {self.resolve_topic_name(topic) for topic in wanted if wanted[topic]}
        self._tf = []
        if topics:
            from tf2_msgs.msg import TFMessage

            self._tf = [self.create_publisher(TFMessage, topic, 100) for topic in topics]
        self._world: Gazebo | PacedSimulator
        if parameter(self, "simulator") == "gazebo":
            self._choose_partition()
            sdf = world_sdf(world, self.robot, start, laser=laser, speed=speed, delay=disturbance.delay)
            self._world = Gazebo(sdf, self.publish_state, self.publish_scan, gui=parameter(self, "gui"))
        elif parameter(self, "gui"):
            raise InputError("the built-in simulator has no window; use rviz:=true")
        else:
            self._world = PacedSimulator(
                self, world, start, laser=laser, speed=speed, delay=disturbance.delay
            )
        SiteFollower(self, lambda site: self._take_up_walls)

    def watch(self) -> None:
        if isinstance(self._world, Gazebo) and not self._world.running:
            raise MissionError("the Gazebo server has ended")
        self._work.publish_battery(self._header(self._work.time, BASE_FRAME))

    def give_up(self, error: MissionError) -> None:
        if self._work.server:
            self._work.server.end_all(error)

    def destroy_node(self) -> None:
        if isinstance(self._world, Gazebo):
            self._world.close()
        super().destroy_node()

    def publish_state(self, time: float, state: State) -> None:
        self._work.note_motion(time, state.speed)
        if self._warming_up:
            return
        self._clocks.publish(ClockMessage(clock=to_stamp(time)))
        header = self._header(time, self._simulated.frame)
        odometry = _to_odometry(header, self._sensors.sense(time, state))
        odometry.pose.covariance[0] = odometry.pose.covariance[7] = self._sensors.reported_deviation**2
        for tf in self._tf:
            moved = TransformStamped(header=header, child_frame_id=BASE_FRAME)
            moved.transform = to_transform(odometry.pose.pose)
            tf.publish(tf.msg_type(transforms=[moved]))
        self._odometry.publish(odometry)
        if self._truth.get_subscription_count():
            self._truth.publish(_to_odometry(header, state))

    def publish_scan(self, time: float, scan: Scan) -> None:
        self._warming_up = False
        message = LaserScan(
            header=self._header(time, BASE_FRAME),
            angle_min=scan.angle_min,
            angle_max=scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1),
            angle_increment=scan.angle_increment,
            scan_time=SCAN_PERIOD,
            range_max=LASER_RANGE,
            ranges=scan.ranges.tolist(),
        )
        if self._scans:
            self._scans.publish(message)

    def _take_up_walls(self) -> None:
        if self._has_own_world or self.arena.floor.equals_exact(self._simulated.floor, 0):
            return
        if isinstance(self._world, Gazebo):
            self.get_logger().warning("Gazebo keeps the walls that it was started with")
        else:
            self._simulated = self.arena
            self._world.use(self.arena)

    def _choose_partition(self) -> None:
        """Keep apart in Gazebo the simulations that a domain or a namespace keeps apart in ROS."""
        domain, namespace = self.context.get_domain_id(), self.get_namespace().rstrip("/")
        if domain or namespace:
            partition = os.environ.setdefault("GZ_PARTITION", f"comp_ltl_{domain}{namespace}")
            self.get_logger().info(f"Gazebo's own tools need GZ_PARTITION={partition}")

    def _header(self, time: float, frame: str) -> Header:
        return Header(stamp=to_stamp(time) if self._sim_stamps else Clock().now().to_msg(), frame_id=frame)

    def _on_command(self, message: Any) -> None:
        if self.robot.drive == "force":
            command: Command = message.force.x, message.force.y
        else:
            twist = getattr(message, "twist", message)
            command = twist.linear.x, twist.angular.z, twist.linear.y
        if all(map(math.isfinite, command)):
            self._world.command(command)

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        pose = message.pose.pose
        try:
            self._world.place(
                self._simulated.start_pose((pose.position.x, pose.position.y, yaw_of(pose.orientation)))
            )
        except InputError as error:
            self.get_logger().error(f"the robot stays where it is: {error}")


def _to_odometry(header: Header, state: State) -> Odometry:
    odometry = Odometry(header=header, child_frame_id=BASE_FRAME)
    odometry.pose.pose = to_pose(state.x, state.y, state.yaw)
    velocity, twist = complex(state.vx, state.vy) * cmath.exp(-1j * state.yaw), odometry.twist.twist
    twist.linear.x, twist.linear.y, twist.angular.z = velocity.real, velocity.imag, float(state.turn_rate)
    return odometry


class PacedSimulator:
    """The built-in simulator, stepped by a timer of the node.

    Faster than real time, it gives a controller as long to answer a pose as it would have in real time.
    """

    def __init__(
        self, node: SimulatorNode, world: Arena, start: Pose, *, laser: bool, speed: float, delay: float
    ) -> None:
        self._node, self._laser = node, laser
        self._simulator = Simulator(world, node.robot, start, disturbance=Disturbance(delay=delay))
        self._command: tuple[Command | None, float] = (None, 0.0)
        self._scanned = -math.inf
        self._answer_due = -math.inf  # on the steady clock
        node.create_timer(REPORT_PERIOD / speed, self._step, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def command(self, command: Command) -> None:
        self._command, self._answer_due = (command, self._simulator.time), -math.inf

    def place(self, pose: Pose) -> None:
        self._simulator.state = State(*pose)

    def use(self, world: Arena) -> None:
        """Put up other walls round the robot as it is."""
        before = self._simulator
        self._simulator = Simulator(world, self._node.robot, before.state[:3], disturbance=before.disturbance)
        self._simulator.time, self._simulator.state = before.time, before.state

    def _step(self) -> None:
        if monotonic() < self._answer_due:
            return
        simulator, (command, given) = self._simulator, self._command
        if command is not None and given == simulator.time:
            self._answer_due = monotonic() + 0.8 * REPORT_PERIOD
        simulator.step(
            command if simulator.time + REPORT_PERIOD - given <= COMMAND_TIMEOUT else None, REPORT_PERIOD
        )
        if self._laser and simulator.time - self._scanned > SCAN_PERIOD - 1e-6:
            self._scanned = simulator.time
            self._node.publish_scan(simulator.time, simulator.scan())
        self._node.publish_state(simulator.time, simulator.state)
        if simulator.touched:
            simulator.touched = False
            self._node.get_logger().error("the robot ran into something", throttle_duration_sec=1.0)
