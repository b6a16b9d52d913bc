"""Records where the robot drives, from the labeler's reports."""

import math

from rcl_interfaces.srv import GetParameters

from comp_ltl_interfaces.msg import Whereabouts
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.nodes.client import MissionClient
from comp_ltl_ros.nodes.messages import seconds, yaw_of
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.arena import load_arena
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State

FIRST_REPORT_TIME = 2.0  # seconds
BRAKING_TIME = 3.0


class Recorder:
    """Fills `trace` whenever its client waits. Without an `arena` file it asks the planner for its own."""

    def __init__(self, client: MissionClient, arena: str | None = None) -> None:
        request = GetParameters.Request(names=["arena"])
        source = arena or client.call(GetParameters, "planner/get_parameters", request).values[0].string_value
        try:
            self.arena = load_arena(source)
        except InputError as error:
            raise error if arena else InputError(f"{error}; name the planner's arena with --arena") from None
        self.trace = Trace(self.arena.events)
        self._client = client
        self._last: tuple[float, State] | None = None
        self._speed = 0.0
        client.node.create_subscription(Whereabouts, "whereabouts", self._record, 1000)
        client.spin_until(lambda: self._last, FIRST_REPORT_TIME)

    def wait_for_rest(self) -> None:
        """Record the braking that follows a failed or cancelled goal."""
        self._client.spin_until(lambda: self._speed < STOPPED_SPEED, BRAKING_TIME)

    def _record(self, report: Whereabouts) -> None:
        time, position = seconds(report.header.stamp), report.pose.position
        if report.error_code or (self._last and time <= self._last[0]):
            return
        state = State(position.x, position.y, yaw_of(report.pose.orientation))
        if self._last:
            self._speed = math.dist(state[:2], self._last[1][:2]) / (time - self._last[0])
        self._last = time, state
        self.trace.record(time, state, frozenset(report.latest.labels))
