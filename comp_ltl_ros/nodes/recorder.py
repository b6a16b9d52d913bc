"""Records where the robot drives, from the labeler's reports, and the actions that the planner confirms."""

import math

from rcl_interfaces.srv import GetParameters
from std_msgs.msg import String

from comp_ltl_interfaces.msg import Whereabouts
from comp_ltl_ros.errors import InputError
from comp_ltl_ros.nodes.client import MissionClient
from comp_ltl_ros.nodes.messages import seconds, yaw_of
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.arena import load_arena
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State

FIRST_REPORT_TIME = 2.0  # seconds
BRAKING_TIME = 3.0
ACTION_GAP = 0.001  # seconds after the latest row, at which an action gets one of its own


class Recorder:
    """Fills `trace` whenever its client waits. Without an `arena` file it asks the planner for its own."""

    def __init__(self, client: MissionClient, arena: str | None = None) -> None:
        request = GetParameters.Request(names=["arena"])
        source = arena or client.call(GetParameters, "planner/get_parameters", request).values[0].string_value
        try:
            self.arena = load_arena(source)
        except InputError as error:
            raise error if arena else InputError(f"{error}; name the planner's arena with --arena") from None
        counters = client.status()["counters"]
        self._counts = {counter.name: counters.get(counter.name) or 0 for counter in self.arena.counters}
        self._changes = {action.name: action.changes for action in self.arena.actions}
        self.trace = Trace(self.arena.events, list(self._counts), list(self._changes))
        self._letter, self._actions = frozenset[str](), 0
        self._client = client
        self._last: tuple[float, State] | None = None
        self._speed = 0.0
        client.node.create_subscription(Whereabouts, "whereabouts", self._record, 1000)
        performed = client.node.create_subscription(String, "performed", self._record_action, 100)
        client.spin_until(lambda: self._last and performed.get_publisher_count(), FIRST_REPORT_TIME)

    def wait_for_rest(self, actions: int = 0) -> None:
        """Record the braking that follows a failed or cancelled goal, and the last of that many actions."""
        self._client.spin_until(
            lambda: self._speed < STOPPED_SPEED and self._actions >= actions, BRAKING_TIME
        )

    def _record_action(self, name: String) -> None:
        self._actions += 1
        for counter, change in self._changes.get(name.data, ()):
            self._counts[counter] += change
        if self._last:
            self._add_row(self._last[0] + ACTION_GAP, self._last[1], name.data)

    def _add_row(self, time: float, state: State, done: str | None = None) -> None:
        self._last = time, state
        self.trace.record(time, state, self._letter, counts=tuple(self._counts.values()), done=done)

    def _record(self, report: Whereabouts) -> None:
        time, position = seconds(report.header.stamp), report.pose.position
        if report.error_code or (self._last and time <= self._last[0]):
            return
        state = State(position.x, position.y, yaw_of(report.pose.orientation))
        if self._last:
            self._speed = math.dist(state[:2], self._last[1][:2]) / (time - self._last[0])
        self._letter = frozenset(report.latest.labels)
        self._add_row(time, state)
