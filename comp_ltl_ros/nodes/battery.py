"""How full the battery is, from `battery_state`."""

import math
from time import monotonic

from sensor_msgs.msg import BatteryState

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import NEWEST
from comp_ltl_ros.nodes.parameters import parameter

PERCENT_ABOVE = 1.5  # some bases, such as the TurtleBot 3, report 0 to 100 where the message asks for 0 to 1
LAG = 1.0  # seconds after a recharge in which a message may still be from before it


class BatterySource:
    """Only a robot with a `range` has one. A foreign simulator need not publish it, but a real base must."""

    def __init__(self, node: ArenaNode) -> None:
        self.level: float | None = None  # the fraction that is left
        self._node, self._timeout = node, parameter(node, "battery_timeout")
        self._full = 1.0
        self._received = self._recharged = -math.inf
        self._topic = ""
        if node.robot.range:
            self._topic = node.inputs.listen(BatteryState, "battery_state", self._on_state, NEWEST)

    def fault(self) -> MissionError | None:
        if not self._topic or monotonic() - self._received <= self._timeout:
            return None
        if self.level is not None:
            cause = f"no level has come on {self._topic} for {self._timeout:g} s"
        elif self._node.count_publishers(self._topic):
            cause = f"nothing on {self._topic} has given a percentage, or a charge and a capacity"
        elif self._node.on_real_base:
            cause = f"nothing publishes {self._topic}"
        else:
            return None
        return MissionError(f"the robot has a range, but {cause}", Code.NO_BATTERY)

    def note_recharge(self) -> None:
        if self.level is not None:
            self.level, self._recharged = 1.0, monotonic()

    def _on_state(self, state: BatteryState, arrival: float) -> None:
        if state.percentage > PERCENT_ABOVE:
            self._full = 100.0
        level = state.percentage / self._full
        if math.isnan(level) and state.capacity > 0:
            level = state.charge / state.capacity
        if math.isfinite(level):
            self._received = arrival
            if arrival > self._recharged + LAG:
                self.level = min(max(level, 0.0), 1.0)
