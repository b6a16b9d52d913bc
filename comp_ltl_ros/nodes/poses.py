"""The robot's pose from odometry, tf or Gazebo Classic's model states, and whether it can be trusted."""

import cmath
import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.frames import FrameError, Frames
from comp_ltl_ros.nodes.messages import LATCHED, NEWEST, seconds, yaw_of
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.world.dynamics import State

MAX_AGE = 0.5  # seconds by which a pose's stamp may differ from the clock


def position_error(covariance: Sequence[float]) -> float:
    """Return three standard deviations along the worst axis of a pose's 6 by 6 covariance."""
    xx, xy, yy = (float(covariance[index]) for index in (0, 1, 7))
    variance = (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy)
    return 3 * math.sqrt(max(variance, 0.0))  # a negative one means unknown, and NaN stays NaN


class PoseSource:
    """Calls `on_pose(time, state)` for each new pose that is finite and in the arena's frame.

    Before driving on one, ask `fault`. `depth` poses are queued while the node is busy.
    `reported_error` is how many metres the source of the poses says that they may be off, or else 0.
    """

    def __init__(self, node: ArenaNode, on_pose: Callable[[float, State], None], *, depth: int) -> None:
        self.base_frame = "base_link"  # until the odometry names it
        self.frames = Frames(node)
        self.reported_error = 0.0
        self._localiser_error = 0.0
        self.next_expected = math.inf  # the stamp that the next pose should have
        self._node, self._on_pose = node, on_pose
        self._timeout = parameter(node, "timeout")
        self._give_up = parameter(node, "give_up")
        self._sim_time = node.get_parameter("use_sim_time").value
        self._stamp = -math.inf
        self._age = 0.0
        self._received = self._jumped_back = -math.inf  # on the steady clock
        self._clock, self._clock_moved = 0.0, -math.inf
        self._refusal: MissionError | None = None

        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._source = parameter(node, "pose_source")
        if self._source == "model_states":
            from gazebo_msgs.msg import ModelStates

            self._model = parameter(node, "model_name")
            self._topic = node.inputs.listen(ModelStates, "model_states", self._on_model_states, qos)
        else:
            self._topic = node.inputs.listen(Odometry, "odom", self._on_odometry, qos)
        topic = parameter(node, "localiser_topic")
        for reports in (LATCHED, NEWEST):  # AMCL latches its last pose, and other localisers do not
            node.inputs.listen(PoseWithCovarianceStamped, topic, self._on_localiser, reports)

    @property
    def stale(self) -> bool:
        return bool(monotonic() - self._received > self._timeout)

    def fault(self) -> MissionError | None:
        """Return why the robot must not drive on these poses now, if there is a reason."""
        self._now()
        if monotonic() - self._jumped_back < self._give_up + 1:  # long enough to end the running goal
            return MissionError("the clock jumped back; send the goal again", Code.NO_CLOCK)
        if self._sim_time and monotonic() - self._clock_moved > self._timeout:
            how = "has stopped: the simulator is paused or gone" if self._clock else "is missing"
            return MissionError(f"use_sim_time is set, and the clock on /clock {how}", Code.NO_CLOCK)
        if self._refusal:
            return self._refusal
        if self.stale:
            if math.isinf(self._received):
                hint = "check the namespace, ROS_DOMAIN_ID and ROS_AUTOMATIC_DISCOVERY_RANGE"
                return MissionError(f"no pose has come on {self._topic}; {hint}", Code.NO_POSE)
            return MissionError(f"the pose is stale: nothing new comes from {self._topic}", Code.NO_POSE)
        if abs(self._age) > MAX_AGE:
            side = "behind" if self._age > 0 else "ahead of"
            hint = "check use_sim_time, and that the hosts' clocks agree"
            return MissionError(
                f"the poses are {abs(self._age):.1f} s {side} the clock; {hint}", Code.NO_POSE
            )
        return None

    def _now(self) -> float:
        now = self._node.get_clock().now().nanoseconds * 1e-9
        if now < self._clock - self._timeout:
            self._start_again()
        if now != self._clock:
            self._clock, self._clock_moved = now, monotonic()
        return float(now)

    def _start_again(self) -> None:
        """Forget what was learnt before time jumped back, as it does when a simulator is reset."""
        self._jumped_back, self._stamp = monotonic(), -math.inf
        self.frames.forget_motion()

    def _on_localiser(self, report: PoseWithCovarianceStamped, _arrival: float) -> None:
        self._localiser_error = position_error(report.pose.covariance)

    def _on_odometry(self, odometry: Odometry, arrival: float) -> None:
        self.base_frame = odometry.child_frame_id.lstrip("/") or self.base_frame
        frame, given = self._node.arena.frame.lstrip("/"), odometry.header.frame_id.lstrip("/")
        now, pose, twist = self._now(), odometry.pose.pose, odometry.twist.twist
        stamp, forward = seconds(odometry.header.stamp) or now, complex(twist.linear.x, twist.linear.y)
        mismatch = f"the poses on {self._topic} are in the frame '{given}', and the arena is in '{frame}'"
        if given == frame and self._source != "tf":
            position, yaw = complex(pose.position.x, pose.position.y), yaw_of(pose.orientation)
        elif self._source == "odometry":
            hint = "set pose_source to auto, or change `frame` in the arena file"
            self._refusal = MissionError(f"{mismatch}; {hint}", Code.WRONG_FRAME)
            return
        else:
            try:
                position, yaw = self._from_tf(frame, stamp, forward, twist.angular.z)
            except FrameError as error:
                cause = f"{mismatch}, but {error}" if given != frame else str(error)
                hint = "is the localiser running, and has it been given the initial pose?"
                self._refusal = MissionError(f"{cause}; {hint}", Code.WRONG_FRAME)
                return
        velocity = forward * cmath.exp(1j * yaw)
        state = State(position.real, position.imag, yaw, velocity.real, velocity.imag, twist.angular.z)
        # The covariance of odometry in another frame grows without bound, and says nothing about the map.
        self._accept(
            stamp, state, arrival, position_error(odometry.pose.covariance) if given == frame else 0.0
        )

    def _from_tf(self, frame: str, time: float, forward: complex, turn_rate: float) -> tuple[complex, float]:
        """Return the position and the yaw. tf often trails the odometry, whose velocity bridges the gap."""
        matrix, stamp = self.frames.place(self.base_frame, frame, time)
        late = 0.0 if stamp is None else time - stamp
        if abs(late) > self._timeout:
            raise FrameError(f"tf's transform to '{self.base_frame}' is {abs(late):.1f} s off the odometry")
        yaw, turn = math.atan2(matrix[1, 0], matrix[0, 0]), turn_rate * late
        return complex(*matrix[:2, 3]) + forward * late * cmath.exp(1j * (yaw + turn / 2)), yaw + turn

    def _on_model_states(self, states: Any, arrival: float) -> None:
        if self._model not in states.name:
            cause = (
                f"{self._topic} has no model {self._model}; set model_name to one of {', '.join(states.name)}"
            )
            self._refusal = MissionError(cause, Code.NO_POSE)
            return
        index = states.name.index(self._model)
        pose, twist = states.pose[index], states.twist[index]
        velocity = (twist.linear.x, twist.linear.y, twist.angular.z)
        state = State(pose.position.x, pose.position.y, yaw_of(pose.orientation), *velocity)
        self._accept(self._now() - (monotonic() - arrival) * (not self._sim_time), state, arrival)

    def _accept(self, stamp: float, state: State, arrival: float, error: float = 0.0) -> None:
        if not math.isfinite(error + self._localiser_error):
            self._refusal = MissionError("the pose's covariance is NaN or infinite", Code.NO_POSE)
            return
        if not all(map(math.isfinite, state)):
            self._refusal = MissionError(f"the pose on {self._topic} is NaN or infinite", Code.NO_POSE)
            return
        self._refusal, now = None, self._now()
        if stamp < self._stamp - self._timeout:
            self._start_again()
        elif stamp <= self._stamp:  # a repeated pose is no sign of life
            return
        self.next_expected = stamp + (stamp - self._stamp)
        self._stamp, self._age, self._received = stamp, now - stamp, arrival
        self.reported_error = max(error, self._localiser_error)
        self._on_pose(stamp, state)
