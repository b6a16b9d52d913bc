"""The region_labeler node: turns poses and events into letters."""

import math
from time import monotonic
from typing import Any

import numpy as np
from std_msgs.msg import Bool, Header
from visualization_msgs.msg import MarkerArray

from comp_ltl_interfaces.msg import Labels, Whereabouts
from comp_ltl_interfaces.srv import GetTrail, SetEvent
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.arena_node import IDLE_PERIOD, ArenaNode
from comp_ltl_ros.nodes.markers import arena_markers
from comp_ltl_ros.nodes.messages import EVERY_LETTER, LATCHED, to_pose, to_stamp
from comp_ltl_ros.nodes.poses import PoseSource
from comp_ltl_ros.nodes.scans import ScanSource
from comp_ltl_ros.nodes.site_follower import SiteFollower, Switch
from comp_ltl_ros.record.gaps import TimedState
from comp_ltl_ros.record.letters import Numbered, RecordedLabeler
from comp_ltl_ros.record.site import Site
from comp_ltl_ros.world.cells import Cells, spell
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State

REPORT_GAP = 0.035  # seconds; faster poses are all labelled, but not all passed on
ALERT_PERIOD = 0.1  # seconds between two looks at the poses while the planner has a goal or the robot moves
# Seconds that a restarted labeler waits for the executor's trail, if it can do without it and if it cannot.
TRAIL_WANTED, TRAIL_NEEDED = 1.0, 8.0
ASK_AGAIN_AFTER = 0.5  # seconds; a request can be lost during discovery


class RegionLabeler(ArenaNode):
    def __init__(self) -> None:
        super().__init__("region_labeler")
        self._recorded = RecordedLabeler(self.arena, self.robot, self.state_dir)
        self.site = self._recorded.site
        if raised := sorted(self._recorded.raised.intersection(self.arena.events)):
            self.get_logger().info(f"still on, by the record: {', '.join(raised)}")
        self._time, self._state = 0.0, State(0.0, 0.0)
        self._watched = self._state
        self._period, self._wanted = IDLE_PERIOD, False
        self._reported = self._trail_asked = -math.inf
        self._first_pose = math.inf  # on the steady clock
        self._leaving: MissionError | None = None
        self._latest = Labels()
        # A late subscriber to the first gets the present letter. The second can resend what a network lost.
        self._labels = self.create_publisher(Labels, "labels", LATCHED)
        self._word = self.create_publisher(Labels, "word", EVERY_LETTER)
        self._whereabouts = self.create_publisher(Whereabouts, "whereabouts", 10)
        self._trail = self.create_client(GetTrail, "get_trail") if self._recorded.catching_up else None
        self._poses = PoseSource(self, self._on_pose, depth=100)
        self._scans: ScanSource | None = None
        self.create_subscription(Bool, "attention", self._on_attention, LATCHED)
        self.create_service(SetEvent, "set_event", self._set_event)
        self._markers = self.create_publisher(MarkerArray, "arena_markers", LATCHED)
        self._markers.publish(arena_markers(self.arena))
        SiteFollower(self, self._prepare)

    def watch(self) -> None:
        moved = math.dist(self._state[:2], self._watched[:2]) / self._period
        self._watched = self._state
        self.inputs.attentive = not self._poses.fault() and max(moved, self._state.speed) > STOPPED_SPEED
        if self._recorded.catching_up:
            self._ask_for_trail()
        if self._fault() or self._time != self._reported:
            self._report()
        alert = self._wanted or self.inputs.attentive or self._recorded.catching_up
        if (period := ALERT_PERIOD if alert else IDLE_PERIOD) != self._period:
            self._period = period
            self.watch_every(period)

    def health(self) -> MissionError | str:
        record_fault, letter = self.record_fault(self._recorded.store), self._recorded.labeler.letter
        return self._fault() or record_fault or f"the letter is {spell(letter or frozenset())}"

    def give_up(self, error: MissionError) -> None:
        """Make the planner stop the robot, and keep reading letters until it is at rest."""
        self._leaving = error
        self.inputs.catch_up()
        self.busy = self._wanted and not self._poses.fault() and self._state.speed > STOPPED_SPEED
        self._report()

    def _prepare(self, site: Site) -> Switch:
        cells, markers = Cells(site.arena), arena_markers(site.arena)

        def switch() -> None:
            self._publish(self._recorded.take_up(site, cells))
            if self._scans:
                self._scans.use(site.arena.floor)
            self._markers.publish(markers)
            self._report()

        return switch

    def _fault(self) -> MissionError | None:
        fault = self._leaving or self._poses.fault() or self._recorded.fault()
        if not fault and self._recorded.catching_up:
            return MissionError("the region_labeler node is catching up after a restart", Code.NODE_LOST)
        return fault

    def _ask_for_trail(self) -> None:
        assert self._trail is not None
        waited = monotonic() - self._first_pose
        if waited > TRAIL_NEEDED or (waited > TRAIL_WANTED and self._recorded.gap_is_certain):
            self._catch_up([])
        elif (
            waited > 0
            and monotonic() - self._trail_asked > ASK_AGAIN_AFTER
            and self._trail.service_is_ready()
        ):
            self._trail_asked = monotonic()
            self._trail.call_async(GetTrail.Request()).add_done_callback(self._on_trail)

    def _on_trail(self, answer: Any) -> None:
        if self._recorded.catching_up:
            rows = np.reshape(answer.result().poses, (-1, 1 + len(State._fields))).tolist()
            self._catch_up([TimedState(time, State(*state)) for time, *state in rows])

    def _catch_up(self, trail: list[TimedState]) -> None:
        self._publish(self._recorded.catch_up(trail))
        self._report()

    def _on_attention(self, wanted: Bool) -> None:
        self._wanted = wanted.data
        self.inputs.catch_up()
        self.watch()

    def _on_pose(self, time: float, state: State) -> None:
        self._time, self._state, self._first_pose = time, state, min(self._first_pose, monotonic())
        letters = self._recorded.move(TimedState(time, state), self._poses.reported_error)
        if not (poses := self._recorded.poses).exact and not self._recorded.catching_up:
            self._scans = self._scans or ScanSource(self, self._poses)  # an exact pose has no use for scans
            self._scans.note_pose(time, poses.estimate)
            self._scans.correct(poses)
        self._publish(letters)
        if letters or (self.inputs.attentive and abs(time - self._reported) >= REPORT_GAP):
            self._report()

    def _set_event(self, request: SetEvent.Request, response: SetEvent.Response) -> SetEvent.Response:
        self.inputs.catch_up()
        try:
            self._publish(self._recorded.set_event(request.name, request.value))
        except MissionError as error:
            response.message = str(error)
        else:
            response.success, response.message = True, f"{request.name} is {'on' if request.value else 'off'}"
            if trouble := self._recorded.store.trouble:
                response.message += f", but {trouble}"
        return response

    def _publish(self, letters: list[Numbered]) -> None:
        latest = self._latest
        for cursor, reading in letters:
            latest.header = Header(stamp=to_stamp(reading.time), frame_id=self.arena.frame)
            latest.labels, latest.guessed = sorted(reading.letter), reading.guessed
            latest.position.x, latest.position.y = reading.point
            latest.session, latest.sequence = cursor
            latest.arena = self.arena.digest
            self._word.publish(latest)
            self._labels.publish(latest)
        latest.position.x, latest.position.y = self._recorded.labeler.point

    def _report(self) -> None:
        self._reported = self._time
        report = Whereabouts(
            header=Header(stamp=to_stamp(self._time), frame_id=self.arena.frame),
            pose=to_pose(*self._state[:3]),
            latest=self._latest,
            reported_error=self._poses.reported_error,
            instance=self.instance,
            arena=self.arena.digest,
            events_reset=not self._recorded.store.found,
        )
        if fault := self._fault():
            report.error_code, report.error_msg = int(fault.code), str(fault)
        self._whereabouts.publish(report)
