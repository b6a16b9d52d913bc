"""The executor's hold on the robot: the command topic, and braking even when poses have stopped."""

from time import monotonic

from rclpy.event_handler import PublisherEventCallbacks

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import command_topic
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, Command, State, brake, sideways_speed, step

SPARE_BRAKING_TIME = 1.0  # seconds; after them a velocity that still reads high is taken for noise


class Motors:
    """Publishes only while `engaged`: from a first command until the robot has been braked to rest."""

    def __init__(self, node: ArenaNode) -> None:
        self.engaged = False
        self._node, self._robot = node, node.robot
        self._stamped = parameter(node, "enable_stamped_cmd_vel")
        self._kind, topic = command_topic(self._robot.drive, self._stamped)
        warnings = PublisherEventCallbacks()  # of a base whose QoS does not match
        self._publisher = node.create_publisher(self._kind, topic, 1, event_callbacks=warnings)
        self._state, self._state_time = State(0.0, 0.0), monotonic()
        self._command: Command = (0.0, 0.0)
        self._driven = 0.0

    def fault(self) -> MissionError | None:
        """Return why commands would not reach the robot, if there is a reason."""
        if self._publisher.get_subscription_count():
            return None
        topic, sent = self._publisher.topic_name, self._kind.__name__
        listeners = self._node.get_subscriptions_info_by_topic(topic)
        wanted = {listener.topic_type.rpartition("/")[2] for listener in listeners} - {sent}
        if not wanted:
            hint = "is the base running, and is the robot's `drive` right?"
            return MissionError(f"nothing takes commands on {topic}; {hint}", Code.WRONG_COMMAND_TYPE)
        cause = f"the base wants {' or '.join(sorted(wanted))} on {topic}, and would get {sent}"
        hint = f"; set enable_stamped_cmd_vel to {str(not self._stamped).lower()}"
        return MissionError(cause + hint * (self._robot.drive != "force"), Code.WRONG_COMMAND_TYPE)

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

    def _publish(self, command: Command) -> None:
        self._command, first, second = command, float(command[0]), float(command[1])
        message = self._kind()
        if self._robot.drive == "force":
            message.force.x, message.force.y = first, second
        else:
            twist = message.twist if self._stamped else message
            twist.linear.x, twist.angular.z = first, second
            twist.linear.y = float(sideways_speed(self._robot, command))
            if self._stamped:
                message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
