"""What all nodes share: the arena and the robot, a watchdog on the steady clock, and diagnostics."""

import math
import secrets
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.node import Node

from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.nodes.inputs import Inputs
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.record.site import site_of
from comp_ltl_ros.record.store import Store, default_folder
from comp_ltl_ros.sim.base import check_drive
from comp_ltl_ros.world.arena import Arena, load_arena
from comp_ltl_ros.world.roadmap import Roadmap, build_roadmap
from comp_ltl_ros.world.robot import REAL_POSE_ERROR, load_robot

BUSY_PERIOD, IDLE_PERIOD = 0.05, 0.5  # seconds between two calls of `watch`
DIAGNOSTICS_PERIOD = 0.9


class ArenaNode(Node):
    """Runs on one thread. Its time-outs use the steady clock, so they work when ROS time stands still."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.role = name  # which a remapping does not change
        for required in ("arena", "robot"):
            if not parameter(self, required):
                raise InputError(f"the parameter {required} is not set")
        self.site = site_of(self.read_arena())
        self.robot = load_robot(parameter(self, "robot"))
        if self.robot.pose_error is None and self.on_real_base:
            self.robot = replace(self.robot, pose_error=REAL_POSE_ERROR)
        check_drive(self.robot)
        self.instance = 1 + secrets.randbits(63)  # by which the planner notices a restart
        self._warned = ""
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._diagnosed = -math.inf
        self._busy = False
        self.inputs = Inputs(self)
        self._watchdog = self.create_timer(
            IDLE_PERIOD, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    # rclpy's own warnings of a mismatched QoS would add two things for each topic to every wait.
    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        options.setdefault("event_callbacks", PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*arguments, **options)

    def create_subscription(self, *arguments: Any, **options: Any) -> Any:
        options.setdefault("event_callbacks", SubscriptionEventCallbacks(use_default_callbacks=False))
        return super().create_subscription(*arguments, **options)

    @property
    def on_real_base(self) -> bool:
        """Whether the robot may be real. It is taken to be unless it is `simulated`, or its time is."""
        return not (
            self.role == "simulator"
            or parameter(self, "simulated")
            or self.get_parameter("use_sim_time").value
        )

    @property
    def arena(self) -> Arena:
        return self.site.arena

    def read_arena(self) -> Arena:
        arena = load_arena(parameter(self, "arena"))
        if arena.yaw_doubt and self.on_real_base:
            raise InputError(arena.yaw_doubt)
        return arena

    def build_roadmap(self, arena: Arena) -> Roadmap:
        return build_roadmap(arena, self.robot, parameter(self, "margin"), roomy=not parameter(self, "tight"))

    @property
    def busy(self) -> bool:
        """Whether `inputs` are read as they come, `watch` is called often, and a shutdown has to wait."""
        return self._busy

    @busy.setter
    def busy(self, busy: bool) -> None:
        if busy != self._busy:
            self._busy = self.inputs.attentive = busy
            self.watch_every(BUSY_PERIOD if busy else IDLE_PERIOD)
            if busy:
                self.inputs.catch_up()

    @property
    def state_dir(self) -> Path:
        if given := parameter(self, "state_dir"):
            return Path(given).expanduser()
        return default_folder(self.context.get_domain_id(), self.get_namespace())

    def record_fault(self, store: Store) -> MissionError | None:
        """Return why the record cannot be written, if there is a reason. Log each of its troubles once."""
        if (warning := store.trouble or store.lost) not in ("", self._warned):
            self._warned = warning
            self.get_logger().error(warning)
        return MissionError(store.trouble, Code.BAD_RECORD) if store.trouble else None

    def watch_every(self, period: float) -> None:
        self._watchdog.timer_period_ns = int(period * 1e9)
        self._watchdog.reset()

    def watch(self) -> None:
        """Act on whatever has stopped coming."""

    def health(self) -> MissionError | str:
        """Return what is wrong, or else what the node is doing."""
        return "running"

    def give_up(self, error: MissionError) -> None:
        """End every goal with this error, and bring the robot to rest."""

    def _tick(self) -> None:
        self.inputs.catch_up()  # also when busy, or a message still queued would count as missing
        self.watch()
        if monotonic() - self._diagnosed > DIAGNOSTICS_PERIOD:
            self._diagnosed = monotonic()
            health = self.health()
            level = DiagnosticStatus.OK if isinstance(health, str) else DiagnosticStatus.ERROR
            status = DiagnosticStatus(level=level, name=self.get_fully_qualified_name(), message=str(health))
            report = DiagnosticArray(status=[status])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)


class Outage:
    """Times how long there has been a fault without a break."""

    def __init__(self, node: Node) -> None:
        self._limit = parameter(node, "give_up")
        self._since = math.inf

    def too_long(self, fault: MissionError | None) -> bool:
        self._since = math.inf if fault is None else min(self._since, monotonic())
        return monotonic() - self._since >= self._limit
