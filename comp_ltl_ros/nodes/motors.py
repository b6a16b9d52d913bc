"""The executor's hold on the robot: the command topic, and braking even when poses have stopped."""

from time import monotonic
from typing import Any

from geometry_msgs.msg import TwistStamped
from rclpy.event_handler import PublisherEventCallbacks

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.backstop import Backstop
from comp_ltl_ros.nodes.messages import command_topic
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, Command, State, brake, sideways_speed, step

SPARE_BRAKING_TIME = 1.0  # seconds; after them a velocity that still reads high is taken for noise
STAMPED_CHOICES = {"auto": (True, False), "true": (True,), "false": (False,)}  # the preferred one first


class Motors:
    """Publishes only from `drive` until the robot has been braked to rest. Ask `fault` before driving."""

    def __init__(self, node: ArenaNode) -> None:
        self.engaged = False
        self._node, self._robot = node, node.robot
        choices = STAMPED_CHOICES[parameter(node, "enable_stamped_cmd_vel")]
        options = [command_topic(self._robot.drive, stamped) for stamped in choices]
        self._kinds = {kind.__name__: kind for kind, _ in options}
        self._name = options[0][1]
        self._topic = node.resolve_topic_name(self._name)
        self._publisher: Any = None
        wheeled = self._robot.drive != "force"  # no fixed force stops a ball
        self._backstop = Backstop(self._topic, parameter(node, "timeout")) if wheeled else None
        self._state, self._state_time = State(0.0, 0.0), monotonic()
        self._command: Command = (0.0, 0.0)
        self._driven = 0.0

    def find_base(self) -> set[str]:
        """Switch to a type of command that has listeners, and return the names of all types that do."""
        listeners = self._node.get_subscriptions_info_by_topic(self._topic)
        wanted = {listener.topic_type.rpartition("/")[2] for listener in listeners}
        usable = [kind for name, kind in self._kinds.items() if name in wanted or len(self._kinds) == 1]
        if usable and not (self._publisher and self._publisher.msg_type is usable[0]):
            self._connect(usable[0])
        if self._backstop and wanted & self._kinds.keys():
            self._backstop.is_ready(usable[0])  # so that it is by the first goal
        return wanted

    def fault(self) -> MissionError | None:
        """Return why commands would not reach the robot, if there is a reason."""
        if self._publisher and self._publisher.get_subscription_count():
            if self._backstop and not self._backstop.is_ready(self._publisher.msg_type):
                return MissionError(
                    f"the backstop node does not reach the base on {self._topic}", Code.NODE_LOST
                )
            return None
        wanted = self.find_base()
        if not wanted or wanted & self._kinds.keys():
            hint = "is the base running, and is the robot's `drive` right?"
            cause = f"nothing takes commands on {self._topic}; {hint}"
        else:
            takes, sent = " or ".join(sorted(wanted)), " or ".join(self._kinds)
            cause = f"the base wants {takes} on {self._topic}, and would get {sent}"
            if wanted & {"Twist", "TwistStamped"} and self._robot.drive != "force":
                cause += f"; set enable_stamped_cmd_vel to {str('TwistStamped' in wanted).lower()}"
        return MissionError(cause, Code.WRONG_COMMAND_TYPE)

    def close(self) -> None:
        """End the backstop, unless the robot still moves and needs it."""
        if self._backstop and not any(self._command):
            self._backstop.close()

    def note_pose(self, state: State) -> None:
        self._state, self._state_time = state, monotonic()

    def reckon(self, seconds: float) -> State:
        """Move the last known state on by the last command, and return it."""
        self.note_pose(step(self._robot, self._state, self._command, seconds))
        return self._state

    def drive(self, command: Command) -> None:
        self.engaged, self._driven = True, monotonic()
        self._publish(command)

    def brake(self, *, blind: bool = False) -> None:
        """Brake from the last pose, or if `blind`, from where the commands since must have taken it."""
        if not self.engaged:
            return
        if blind:
            self.reckon(monotonic() - self._state_time)
        longest = 2 * self._robot.max_speed / self._robot.max_acceleration + SPARE_BRAKING_TIME
        turning = self._robot.drive != "force" and abs(self._state.turn_rate) > STOPPED_SPEED
        moving = turning or self._state.speed > STOPPED_SPEED / 4
        self.engaged = moving and monotonic() - self._driven < longest
        self._publish(brake(self._robot, self._state) if self.engaged else (0.0, 0.0))

    def _connect(self, kind: Any) -> None:
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
        warnings = PublisherEventCallbacks()  # of a base whose QoS does not match
        self._publisher = self._node.create_publisher(kind, self._name, 1, event_callbacks=warnings)

    def _publish(self, command: Command) -> None:
        message = self._publisher.msg_type()
        if self._robot.drive == "force":
            message.force.x, message.force.y = float(command[0]), float(command[1])
        else:
            twist = getattr(message, "twist", message)
            twist.linear.x, twist.angular.z = float(command[0]), float(command[1])
            twist.linear.y = float(sideways_speed(self._robot, command))
        if isinstance(message, TwistStamped):
            message.header.stamp = self._node.get_clock().now().to_msg()
        if self._backstop and any(command) and not any(self._command):
            self._backstop.note(moving=True)
        self._command = command
        self._publisher.publish(message)
        if self._backstop:
            self._backstop.note(moving=any(command))
