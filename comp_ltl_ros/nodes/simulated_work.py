"""A simulated robot's battery, and the server that does an action by waiting for its `seconds`."""

import math

from sensor_msgs.msg import BatteryState
from std_msgs.msg import Header, String

from comp_ltl_interfaces.action import Perform
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.goals import Goal, GoalServer, until
from comp_ltl_ros.nodes.parameters import parameter

RESULT_KEPT = 3600  # seconds in which a restarted planner can still learn how an action ended
UNMEASURED = dict.fromkeys(["temperature", "current", "charge", "capacity", "design_capacity"], math.nan)


class SimulatedWork:
    def __init__(self, node: ArenaNode) -> None:
        self._node = node
        self.time = self._odometer = 0.0  # Gazebo's thread writes these, and nothing else
        self._range = node.robot.range or math.inf
        self._filled = (parameter(node, "battery"), 0.0)  # the level, at a reading of the odometer
        self._battery = node.create_publisher(BatteryState, "battery_state", 1)
        node.create_subscription(String, "performed", lambda name: self._take_effect(name.data), 10)
        self.server: GoalServer | None = None
        if parameter(node, "simulate_actions"):
            self.server = GoalServer(node, Perform, "perform", self._wait, fill_in=_fill_in, kept=RESULT_KEPT)

    def note_motion(self, time: float, speed: float) -> None:
        self._odometer += speed * max(time - self.time, 0.0)
        self.time = time

    def publish_battery(self, header: Header) -> None:
        level, reading = self._filled
        level = max(level - (self._odometer - reading) / self._range, 0.0)
        self._battery.publish(BatteryState(header=header, percentage=level, present=True, **UNMEASURED))

    async def _wait(self, goal: Goal) -> None:
        name, began = goal.request.name, self.time
        seconds = {action.name: action.seconds for action in self._node.arena.actions}
        if name not in seconds:
            raise InputError(f"the arena has no action {name}", Code.UNKNOWN_NAME)
        await until(self._node, lambda: not goal.open or self.time - began >= seconds[name])
        if goal.open:
            self._take_effect(name)
            goal.end()

    def _take_effect(self, name: str) -> None:
        if any(action.recharge and action.name == name for action in self._node.arena.actions):
            self._filled = (1.0, self._odometer)


def _fill_in(result: Perform.Result, error: MissionError | None) -> None:
    result.success, result.message = error is None, str(error or "simulated")
