"""The region_labeler node: turns poses and events into letters."""

import math
import secrets

from std_msgs.msg import Bool, Header

from comp_ltl_interfaces.msg import Labels, Whereabouts
from comp_ltl_interfaces.srv import SetEvent
from comp_ltl_ros.control.estimator import PoseFilter
from comp_ltl_ros.errors import MissionError
from comp_ltl_ros.mission.labeler import Labeler, Reading
from comp_ltl_ros.nodes.arena_node import IDLE_PERIOD, ArenaNode
from comp_ltl_ros.nodes.markers import publish_arena
from comp_ltl_ros.nodes.messages import EVERY_LETTER, LATCHED, to_pose, to_stamp
from comp_ltl_ros.nodes.poses import PoseSource
from comp_ltl_ros.world.cells import Cells, spell
from comp_ltl_ros.world.dynamics import STOPPED_SPEED, State

REPORT_GAP = 0.035  # seconds; faster poses are all labelled, but not all passed on
ALERT_PERIOD = 0.1  # seconds between two looks at the poses while the planner has a goal or the robot moves


class RegionLabeler(ArenaNode):
    def __init__(self) -> None:
        super().__init__("region_labeler")
        self._labeler = Labeler(Cells(self.arena), self.arena.events, max_speed=self.robot.max_speed)
        self._filter = PoseFilter()
        self._time, self._state = 0.0, State(0.0, 0.0)
        self._watched = self._state
        self._period, self._wanted = IDLE_PERIOD, False
        self._reported = -math.inf
        self._latest = Labels(session=secrets.randbits(63))
        # A late subscriber to the first gets the present letter. The second can resend what a network lost.
        self._labels = self.create_publisher(Labels, "labels", LATCHED)
        self._word = self.create_publisher(Labels, "word", EVERY_LETTER)
        self._whereabouts = self.create_publisher(Whereabouts, "whereabouts", 10)
        self._poses = PoseSource(self, self._on_pose, depth=100)
        self.create_subscription(Bool, "attention", self._on_attention, LATCHED)
        self.create_service(SetEvent, "set_event", self._set_event)
        publish_arena(self)

    def watch(self) -> None:
        fault = self._poses.fault()
        moved = math.dist(self._state[:2], self._watched[:2]) / self._period
        self._watched = self._state
        self.inputs.attentive = not fault and max(moved, self._state.speed) > STOPPED_SPEED
        if fault or self._time != self._reported:
            self._report()
        period = ALERT_PERIOD if self._wanted or self.inputs.attentive else IDLE_PERIOD
        if period != self._period:
            self._period = period
            self.watch_every(period)

    def health(self) -> MissionError | str:
        return self._poses.fault() or f"the letter is {spell(self._labeler.letter or frozenset())}"

    def _on_attention(self, wanted: Bool) -> None:
        self._wanted = wanted.data
        self.inputs.catch_up()
        self.watch()

    def _on_pose(self, time: float, state: State) -> None:
        self._time, self._state = time, state
        estimate = self._filter.update(time, state)
        readings = self._labeler.move((estimate.x, estimate.y), time)
        self._publish(readings)
        if readings or (self.inputs.attentive and abs(time - self._reported) >= REPORT_GAP):
            self._report()

    def _set_event(self, request: SetEvent.Request, response: SetEvent.Response) -> SetEvent.Response:
        self.inputs.catch_up()
        try:
            self._publish(self._labeler.set_event(request.name, request.value, self._time))
        except MissionError as error:
            response.message = str(error)
        else:
            response.success, response.message = True, f"{request.name} is {'on' if request.value else 'off'}"
        return response

    def _publish(self, readings: list[Reading]) -> None:
        latest = self._latest
        for reading in readings:
            latest.header = Header(stamp=to_stamp(reading.time), frame_id=self.arena.frame)
            latest.labels, latest.guessed = sorted(reading.letter), reading.guessed
            latest.position.x, latest.position.y = reading.point
            latest.sequence += 1
            self._word.publish(latest)
            self._labels.publish(latest)
        latest.position.x, latest.position.y = self._labeler.point

    def _report(self) -> None:
        self._reported = self._time
        header = Header(stamp=to_stamp(self._time), frame_id=self.arena.frame)
        report = Whereabouts(header=header, pose=to_pose(*self._state[:3]), latest=self._latest)
        if fault := self._poses.fault():
            report.error_code, report.error_msg = int(fault.code), str(fault)
        self._whereabouts.publish(report)
