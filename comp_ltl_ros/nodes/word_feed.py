"""The planner's view of the labeler: every letter in order, the position, and what is wrong."""

import math
from collections.abc import Callable
from time import monotonic

from std_msgs.msg import Bool

from comp_ltl_interfaces.msg import Labels, Whereabouts
from comp_ltl_interfaces.srv import SetEvent
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.nodes.arena_node import IDLE_PERIOD, ArenaNode
from comp_ltl_ros.nodes.messages import EVERY_LETTER, LATCHED, NEWEST, seconds
from comp_ltl_ros.nodes.parameters import parameter


class WordFeed:
    """Calls `on_reading` for each letter, `on_break` if some were lost, and `on_pose` for each good pose."""

    def __init__(
        self,
        node: ArenaNode,
        *,
        on_reading: Callable[[Reading], None],
        on_break: Callable[[MissionError], None],
        on_pose: Callable[[], None],
    ) -> None:
        self.letter: frozenset[str] = frozenset()
        self.point = (math.nan, math.nan)  # one at which the letter is true
        self.time = 0.0
        self._on_reading, self._on_break, self._on_pose = on_reading, on_break, on_pose
        self._events = frozenset(node.arena.events)
        self._timeout = parameter(node, "timeout")
        self._session = self._sequence = 0
        self._fresh = -math.inf
        self._reported: MissionError | None = None
        self._forgotten: frozenset[str] = frozenset()  # events that were raised when the labeler restarted
        self._set_event = node.create_client(SetEvent, "set_event")
        node.create_subscription(Labels, "word", self._on_labels, EVERY_LETTER)
        node.inputs.listen(Whereabouts, "whereabouts", self._on_whereabouts, NEWEST)
        self._attention, self._wanted = node.create_publisher(Bool, "attention", LATCHED), False
        self._attention.publish(Bool(data=False))  # in case an earlier planner died with a goal

    def want_fresh(self, wanted: bool) -> None:
        """Tell the labeler whether poses are needed promptly. If not, it may rest."""
        if wanted != self._wanted:
            self._wanted = wanted
            self._attention.publish(Bool(data=wanted))

    def fault(self) -> MissionError | None:
        """Return why `letter` and `point` cannot be trusted now, if there is a reason."""
        limit = self._timeout if self._wanted else self._timeout + IDLE_PERIOD
        if self._reported is None and monotonic() - self._fresh > limit:
            return MissionError("the region_labeler node does not answer", Code.NODE_LOST)
        return self._reported

    def _on_labels(self, labels: Labels) -> None:
        if labels.session != self._session:
            self._forgotten |= self.letter & self._events
        unbroken = (labels.session, labels.sequence) == (self._session, self._sequence + 1)
        self._session, self._sequence = labels.session, labels.sequence
        self.letter, self.point = frozenset(labels.labels), (labels.position.x, labels.position.y)
        self._forgotten -= self.letter
        if unbroken:
            self._on_reading(Reading(self.letter, seconds(labels.header.stamp), self.point, labels.guessed))
        else:
            self._fresh = -math.inf
            cause = "the region_labeler node restarted or was cut off, so letters may have been lost"
            self._on_break(MissionError(cause, Code.NODE_LOST))

    def _on_whereabouts(self, report: Whereabouts, arrival: float) -> None:
        self._reported = (
            MissionError(report.error_msg, Code(report.error_code)) if report.error_code else None
        )
        latest = report.latest
        if self._reported or (latest.session, latest.sequence) != (self._session, self._sequence):
            return  # the two topics need not arrive in order
        if self._forgotten:
            for name in self._forgotten if self._set_event.service_is_ready() else ():
                self._set_event.call_async(SetEvent.Request(name=name, value=True))
            return
        self.point, self.time = (latest.position.x, latest.position.y), seconds(report.header.stamp)
        self._fresh = arrival
        self._on_pose()
