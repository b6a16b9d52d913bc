"""Nav2's controller server as a `PathServer`. This module alone imports nav2_msgs."""

import math
from time import monotonic
from typing import Any

import numpy as np
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav2_msgs.action import FollowPath
from nav_msgs.msg import Path
from rclpy.action import ActionClient
from std_msgs.msg import Header

from comp_ltl_ros.control.corridor import SPACING
from comp_ltl_ros.control.remote import ServerState
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import NEWEST, to_pose
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.world.dynamics import Command
from comp_ltl_ros.world.shapes import Floats

ACTION, COMMANDS = "follow_path", "cmd_vel_unguarded"
COMMAND_TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
POSE_SPACING = 0.05  # metres, as Nav2's planners give them; MPPI's critics count in poses
SILENCE = 1.0  # seconds without a command after which a server that has a path counts as missing
RETRY_PERIOD = 0.3  # seconds from one sending of a path to the next, if the server gave it up
MAX_ABORTS = 3  # in a row
GOOD_RUN = 2.0  # seconds of following a path after which earlier aborts are forgotten
CAUSES = {
    code: name for name in dir(FollowPath.Result) if type(code := getattr(FollowPath.Result, name)) is int
}
WAY_BLOCKED = ("PATIENCE_EXCEEDED", "NO_VALID_CONTROL")


class Nav2Link:
    """Keeps the server on the latest path. Ask `fault` before driving.

    An abort for an obstacle that we see too is no fault. Nor is one for a lack of progress, which the
    follower judges for itself.
    """

    def __init__(self, node: ArenaNode) -> None:
        self.state = ServerState.IDLE
        self._node, self._timeout = node, parameter(node, "timeout")
        self._plugins = {
            name: parameter(node, name)
            for name in ("controller_id", "goal_checker_id", "progress_checker_id")
            if name in FollowPath.Goal.get_fields_and_field_types()
        }
        self._client = ActionClient(node, FollowPath, ACTION)
        self._subscription: Any = None
        self._path: Floats | None = None
        self._goal: FollowPath.Goal | None = None  # the one that the server works on, if any
        self._handle: Any = None
        self._command: Command = (0.0, 0.0)
        self._sent = self._heard = self._retry_time = -math.inf
        self._obstructed = False
        self._aborts, self._cause = 0, ""

    def fault(self) -> MissionError | None:
        """Return why the server cannot drive now, if there is a reason."""
        if self._aborts >= MAX_ABORTS:
            return MissionError(f"Nav2's controller server {self._cause}", Code.NAV2_ABORTED)
        action, topic = map(self._node.resolve_topic_name, (ACTION, COMMANDS))
        if self._goal:
            if monotonic() - max(self._sent, self._heard) < SILENCE:
                return None
            cause = f"Nav2's controller server has a path, but sends no commands on {topic}"
        elif not self._client.server_is_ready():
            cause = f"nothing serves {action}; start Nav2's controller server, and activate it"
        elif not self._hears_commands():
            cause = f"nothing publishes {topic}; remap the cmd_vel of Nav2's controller server to it"
        else:
            return None
        return MissionError(cause, Code.NAV2_MISSING)

    def follow(self, path: Floats) -> None:
        self._path, self._goal, self.state = path, None, ServerState.IDLE

    def command(self, *, obstructed: bool) -> Command | None:
        self._obstructed = obstructed
        due = self.state is ServerState.IDLE and monotonic() > self._retry_time
        if due and self._node.busy:  # it is not while the follower warms up
            self._send()
        return self._command if self._goal and monotonic() - self._heard < self._timeout else None

    def cancel(self) -> None:
        """Take the path from the server, and forget its failures."""
        if self._handle:
            self._handle.cancel_goal_async()
        self._path = self._goal = self._handle = None
        self._aborts, self._heard, self.state = 0, -math.inf, ServerState.IDLE

    def _hears_commands(self) -> bool:
        """Subscribe once it is known which kind of Twist the server sends."""
        publishers = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(COMMANDS))
        kinds = [COMMAND_TYPES[info.topic_type] for info in publishers if info.topic_type in COMMAND_TYPES]
        if kinds and self._subscription and self._subscription.msg_type not in kinds:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        if kinds and self._subscription is None:
            self._subscription = self._node.create_subscription(kinds[0], COMMANDS, self._on_command, NEWEST)
        return bool(kinds)

    def _on_command(self, message: Any) -> None:
        twist = getattr(message, "twist", message)
        command = twist.linear.x, twist.angular.z, twist.linear.y
        if all(map(math.isfinite, command)):
            self._command, self._heard = command, monotonic()
            if self._goal and self._heard - self._sent > GOOD_RUN:
                self._aborts = 0

    def _send(self) -> None:
        assert self._path is not None
        header = Header(frame_id=self._node.arena.frame)  # with no stamp, tf uses the latest transform
        goal = self._goal = FollowPath.Goal(path=_to_path(self._path, header), **self._plugins)
        self._sent, self.state = monotonic(), ServerState.FOLLOWING

        def on_accepted(future: Any) -> None:
            handle = future.result()
            if not handle.accepted:
                if goal is self._goal:
                    self._given_up("rejects the path; is it active?")
                return
            handle.get_result_async().add_done_callback(on_result)  # rclpy forgets a goal only on its result
            if self._path is None:
                handle.cancel_goal_async()
            else:
                self._handle = handle

        def on_result(future: Any) -> None:
            if goal is self._goal:  # Nav2 also aborts a goal when a new one replaces it
                self._handle = None
                self._take_result(future.result())

        self._client.send_goal_async(goal).add_done_callback(on_accepted)

    def _take_result(self, response: Any) -> None:
        if response.status == GoalStatus.STATUS_SUCCEEDED:
            self._goal, self._aborts, self.state = None, 0, ServerState.ARRIVED
            return
        result = response.result
        name = CAUSES.get(result.error_code, str(result.error_code)) if result.error_code else ""
        has_laser = self._node.count_publishers(self._node.resolve_topic_name("scan")) > 0
        if name in WAY_BLOCKED and self._obstructed and has_laser:  # without one, it may see more than we do
            self._drop(ServerState.BLOCKED)
        elif name == "FAILED_TO_MAKE_PROGRESS":
            self._drop(ServerState.IDLE)
        else:
            cause = ": ".join(filter(None, (name, result.error_msg))) or "it was cancelled or replaced"
            self._given_up(f"aborts the path: {cause}")

    def _given_up(self, cause: str) -> None:
        self._aborts, self._cause = self._aborts + 1, cause
        self._drop(ServerState.IDLE)

    def _drop(self, state: ServerState) -> None:
        self._goal, self.state, self._retry_time = None, state, self._sent + RETRY_PERIOD


def _to_path(points: Floats, header: Header) -> Path:
    """Thin the points out, and turn each pose along the path."""
    along = np.arange(len(points))
    kept = np.linspace(0, along[-1], max(round(along[-1] * SPACING / POSE_SPACING), 1) + 1)
    x, y = (np.interp(kept, along, axis) for axis in points.T)
    rows = zip(x, y, np.arctan2(np.gradient(y), np.gradient(x)), strict=True)
    return Path(header=header, poses=[PoseStamped(header=header, pose=to_pose(*row)) for row in rows])
