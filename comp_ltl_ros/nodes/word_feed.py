"""The planner's view of the labeler: every letter in order, the position, and what is wrong."""

import math
from collections.abc import Callable
from time import monotonic

from std_msgs.msg import Bool

from comp_ltl_interfaces.msg import Labels, Whereabouts
from comp_ltl_interfaces.srv import SetEvent
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.nodes.arena_node import IDLE_PERIOD, ArenaNode
from comp_ltl_ros.nodes.messages import EVERY_LETTER, LATCHED, NEWEST, seconds, yaw_of
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.record.letters import Cursor

REORDERING_TIME = 1.0  # seconds by which `whereabouts` may lag behind `word`
OTHER_ARENA = "the planner and the region_labeler differ in their arena"
LETTERS_LOST = "letters may have been lost while a node was down or cut off, so the mission cannot go on"


class WordFeed:
    """Calls `on_reading` for each letter, and `on_pose` for each good pose.

    It calls `on_restart` when the labeler is a new process, and `on_break` when letters may be missing.
    """

    def __init__(
        self,
        node: ArenaNode,
        *,
        on_reading: Callable[[Reading], None],
        on_pose: Callable[[], None],
        on_restart: Callable[[MissionError], None],
        on_break: Callable[[MissionError], None],
    ) -> None:
        self.letter: frozenset[str] = frozenset()  # the latest that was not guessed
        self.cursor = self._received = Cursor(0, 0)  # of that letter, and of the latest of any kind
        self.point = (math.nan, math.nan)  # one at which the letter is true
        self.arena = node.arena.digest  # of the latest letter
        self.time = self.yaw = self.reported_error = 0.0
        self._on_reading, self._on_pose = on_reading, on_pose
        self._on_restart, self._on_break = on_restart, on_break
        self._node, self._timeout = node, parameter(node, "timeout")
        self._instance, self._heard = 0, -math.inf
        self._fresh, self._behind_since = -math.inf, math.inf
        self._reported: MissionError | None = None
        self._were_raised: frozenset[str] = frozenset()  # events that went off with a change of session
        self._set_event = node.create_client(SetEvent, "set_event")
        node.create_subscription(Labels, "word", self._on_labels, EVERY_LETTER)
        node.inputs.listen(Whereabouts, "whereabouts", self._on_whereabouts, NEWEST)
        self._attention, self._wanted = node.create_publisher(Bool, "attention", LATCHED), False
        self._attention.publish(Bool(data=False))  # in case an earlier planner died with a goal

    def continue_after(self, cursor: Cursor, letter: frozenset[str]) -> None:
        """Go on from the last letter that an earlier planner read."""
        self.cursor, self._received, self.letter = cursor, cursor, letter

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
        return self._reported or (InputError(OTHER_ARENA) if self.arena != self._node.arena.digest else None)

    @property
    def is_silent(self) -> bool:
        """Whether the labeler does not even report a fault."""
        return monotonic() - self._heard > self._timeout + 2 * IDLE_PERIOD

    def _on_labels(self, labels: Labels) -> None:
        cursor = Cursor(labels.session, labels.sequence)
        contradicts = cursor == self.cursor and frozenset(labels.labels) != self.letter
        if self._received.includes(cursor) and not contradicts:
            return  # a restarted labeler sends its latest letters again
        if cursor != self._received.next:
            self._break_at(labels)
            return
        reading = self._take(labels)
        self._on_reading(reading)

    def _take(self, labels: Labels) -> Reading:
        letter, point = frozenset(labels.labels), (labels.position.x, labels.position.y)
        self._received, self.arena = Cursor(labels.session, labels.sequence), labels.arena
        if not labels.guessed:
            self.cursor, self.letter, self.point = self._received, letter, point
        self._were_raised -= letter
        return Reading(letter, seconds(labels.header.stamp), point, labels.guessed)

    def _break_at(self, labels: Labels) -> None:
        if labels.session != self._received.session:
            self._were_raised |= self.letter.intersection(self._node.arena.events)
        self._fresh = -math.inf
        self._on_break(MissionError(LETTERS_LOST, Code.NODE_LOST))
        self._take(labels)

    def _on_whereabouts(self, report: Whereabouts, arrival: float) -> None:
        restarted, self._instance = self._instance not in (0, report.instance), report.instance
        self._heard = arrival
        if restarted:
            self._fresh = -math.inf
            self._on_restart(MissionError("the region_labeler node was restarted", Code.NODE_LOST))
        self._reported = (
            MissionError(report.error_msg, Code(report.error_code)) if report.error_code else None
        )
        if report.arena != self._node.arena.digest:
            self._reported = InputError(OTHER_ARENA)
        if self._reported or not self._is_level_with(report.latest):
            return
        if self._were_raised and report.events_reset:
            for name in self._were_raised if self._set_event.service_is_ready() else ():
                self._set_event.call_async(SetEvent.Request(name=name, value=True))
            return
        position = report.latest.position
        self.point, self.time = (position.x, position.y), seconds(report.header.stamp)
        self.yaw, self.reported_error = yaw_of(report.pose.orientation), report.reported_error
        self._fresh, self._were_raised = arrival, frozenset()
        self._on_pose()

    def _is_level_with(self, latest: Labels) -> bool:
        """Say whether the labeler's latest letter is ours. The two topics need not arrive in order."""
        cursor = Cursor(latest.session, latest.sequence)
        behind = cursor != self._received and self._received.includes(cursor)
        self._behind_since = min(self._behind_since, monotonic()) if behind else math.inf
        if monotonic() - self._behind_since > REORDERING_TIME:  # a power cut has shortened its record
            self._break_at(latest)
        return cursor == self._received
