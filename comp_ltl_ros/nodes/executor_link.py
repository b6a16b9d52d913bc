"""The planner's hold on the executor: it keeps the robot on one drive, under a lease."""

import math
import secrets
from collections.abc import Callable
from time import monotonic
from typing import Any

import numpy as np
from rclpy.action import ActionClient
from std_msgs.msg import UInt64

from comp_ltl_interfaces.action import ExecuteSkills
from comp_ltl_ros.errors import NODE_GONE, Code, MissionError
from comp_ltl_ros.mission.executor import Report, Stalled
from comp_ltl_ros.mission.state import Arrived, Fail
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.messages import (
    NEWEST,
    from_points,
    result_of,
    roadmap_digest,
    to_points,
    to_route,
    to_site,
)
from comp_ltl_ros.world.roadmap import Roadmap

SILENCE = 0.5  # seconds without feedback on a drive after which the executor counts as missing
IDLE_SILENCE = 1.3  # and without its heartbeat, when there is no drive
WITHDRAWN = 0  # a lease that no goal has


class ExecutorLink:
    """An `Executor` that is the policy_executor node.

    `on_report` is called when there is a report, and `on_lost` when a node's death has cut a drive short.
    """

    def __init__(
        self,
        node: ArenaNode,
        mapped: Roadmap,
        *,
        on_report: Callable[[], None],
        on_lost: Callable[[MissionError], None],
    ) -> None:
        self._goal: ExecuteSkills.Goal | None = None
        self._reports: list[Report] = []
        self.mapped = mapped  # the roadmap of the node's arena, with nothing that a mission has found
        self._node, self._on_report, self._on_lost = node, on_report, on_lost
        self._client = ActionClient(node, ExecuteSkills, "execute_skills")
        self._leases = node.create_publisher(UInt64, "lease", 1)
        node.inputs.listen(UInt64, "heartbeat", self._on_heartbeat, NEWEST)
        self._lease, self._instance = WITHDRAWN, 0
        self._handle: Any = None
        self._sent = self._heard = self._beaten = -math.inf

    def fault(self) -> MissionError | None:
        driving = self._goal is not None
        if monotonic() > (self._heard + SILENCE if driving else self._beaten + IDLE_SILENCE):
            cause = "the policy_executor node does not answer"
        elif not driving and not self._leases.get_subscription_count():
            cause = f"the policy_executor node runs, but does not listen on {self._leases.topic_name}"
        elif not driving and not self._client.server_is_ready():
            cause = "the policy_executor node runs, but its action execute_skills has not been found"
        else:
            return None
        return MissionError(cause, Code.NODE_LOST)

    def permit(self) -> None:
        """Let the robot drive a little longer."""
        if self._goal is None:
            return
        if self._heard < self._sent < monotonic() - SILENCE:  # a goal sent during discovery can be lost
            self._send()
        self._leases.publish(UInt64(data=self._lease))

    def halt(self) -> None:
        if self._goal:
            self._leases.publish(UInt64(data=WITHDRAWN))  # this works even before the goal is accepted
            if self._handle:
                self._handle.cancel_goal_async()
        self._goal, self._lease, self._handle, self._reports = None, WITHDRAWN, None, []

    def reports(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def start(self, drive: Drive, roadmap: Roadmap, obstacles: np.ndarray) -> None:
        """Replace whatever the robot is driving."""
        legs = (*drive.prefix, *drive.cycle)
        self._goal = ExecuteSkills.Goal(
            tasks=[leg.task for leg in legs],
            cycle_size=len(drive.cycle),
            laps=drive.laps,
            routes=list(map(to_route, legs)),
            blockage=to_points(obstacles),
            pose_error=roadmap.pose_error,
            site=to_site(self._node.site),
            roadmap=roadmap_digest(self.mapped),
        )
        self._heard, self._reports = monotonic(), []
        self._send()

    def _send(self) -> None:
        assert self._goal is not None
        lease = self._lease = self._goal.lease = 1 + secrets.randbits(63)
        self._handle, self._sent = None, monotonic()

        def on_feedback(_message: Any) -> None:
            if lease == self._lease:
                self._heard = monotonic()

        def on_accepted(future: Any) -> None:
            handle = future.result()
            handle.get_result_async().add_done_callback(on_result)  # rclpy forgets a goal only on its result
            if lease == self._lease:
                self._handle, self._heard = handle, monotonic()
            else:
                handle.cancel_goal_async()

        def on_result(future: Any) -> None:
            if lease == self._lease:
                self._handle = None
                self._take(_report_of(result_of(future.result(), "policy_executor")))

        self._leases.publish(UInt64(data=lease))
        self._client.send_goal_async(self._goal, on_feedback).add_done_callback(on_accepted)

    def _take(self, report: Report) -> None:
        if isinstance(report, Fail) and report.error.code in NODE_GONE:
            self._on_lost(report.error)
        else:
            self._reports = [report]
            self._on_report()

    def _on_heartbeat(self, instance: UInt64, arrival: float) -> None:
        restarted = self._instance not in (0, instance.data)
        self._instance, self._beaten = instance.data, arrival
        if restarted:
            self._on_lost(MissionError("the policy_executor node was restarted", Code.NODE_LOST))


def _report_of(result: ExecuteSkills.Result) -> Report:
    code = Code(result.error_code)
    if code is Code.STALLED:
        return Stalled(from_points(result.returns))
    return Arrived() if code is Code.OK else Fail(MissionError(result.error_msg, code))
