"""The planner's hold on the server of `perform`. An action is sent once, and followed to its outcome."""

import math
from collections.abc import Callable
from time import monotonic
from typing import Any

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from rclpy.task import Future
from std_msgs.msg import String

from comp_ltl_interfaces.action import Perform
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.state import Acted, Outcome
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.battery import BatterySource
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.record.work import OpenAction
from comp_ltl_ros.world.work import Action

ASK_PERIOD = 1.0  # seconds between two requests for the result; only a new one reaches a restarted server
SILENCE = 5.0  # seconds after which a server that should be there, or should answer, is given up
LINGERING = 20.0  # seconds for which DDS may still list a server that was killed


class PerformLink:
    """It uses the action's services directly, as rclpy's client cannot follow another process's goal.

    `on_answer` is called with the outcome. An unknown one may be followed by the true one.
    `on_fault` is called if an action cannot be sent, before the answer that it was not done.
    """

    def __init__(
        self,
        node: ArenaNode,
        battery: BatterySource,
        *,
        on_answer: Callable[[Acted], None],
        on_fault: Callable[[MissionError], None],
    ) -> None:
        self._node, self._on_answer, self._on_fault = node, on_answer, on_fault
        self._battery, self._performed = battery, node.create_publisher(String, "performed", 10)
        self._name, self._grace = node.resolve_topic_name("perform"), parameter(node, "action_grace")
        self._goals = node.create_client(Perform.Impl.SendGoalService, f"{self._name}/_action/send_goal")
        self._results = node.create_client(Perform.Impl.GetResultService, f"{self._name}/_action/get_result")
        self._cancels = node.create_client(CancelGoal, f"{self._name}/_action/cancel_goal")
        self._pending: list[tuple[Any, Future]] = []  # requests for the open action, each with its client
        self.follow(None)

    def fault(self) -> MissionError | None:
        """Return why no action may be sent now, if there is a reason."""
        if (servers := self._servers) > 1:
            cause = (
                f"{servers} servers offer {self._name}, and each would do the action; beside your own, "
                "launch with simulate_actions:=false, and after killing one, wait 20 s"
            )
        elif not (self._goals.service_is_ready() and self._results.service_is_ready()):
            cause = f"the mission needs an action, but nothing serves {self._name}; start your server"
        else:
            return None
        return MissionError(cause, Code.NO_ACTION_SERVER)

    def follow(self, action: OpenAction | None) -> None:
        """Forget the open action, and take up one that an earlier planner may have sent."""
        for client, request in self._pending:
            client.remove_pending_request(request)
        self._action, self._pending, self._sent = action, [], True
        self._unknown = bool(action and action.unknown)
        self._since = self._seen = self._crowded = monotonic()
        self._next_question, self._cancelled, self._abandoned = -math.inf, math.inf, False

    def request(self, action: OpenAction | None) -> None:
        """Send an action that the record has. The server must first show that it lives."""
        self.follow(action)
        self._sent = False
        self._ask()

    def withdraw(self) -> None:
        """Take the open action back if it has not been sent."""
        if self._action and not self._sent:
            self._answer(Outcome.NOT_DONE)

    def abandon(self) -> None:
        """Ask the server to cancel the open action. It is still followed, since it may yet be done."""
        self.withdraw()
        self._abandoned = True
        self._cancel()

    def decide(self, *, done: bool) -> None:
        """Take the user's word for an unknown outcome."""
        if not self._unknown:
            raise InputError("no action has an unknown outcome; `comp-ltl status` shows an open one")
        self._cancel()
        self._answer(Outcome.DONE if done else Outcome.NOT_DONE, "so the user says")

    def watch(self, time: float) -> None:
        """Ask again, and act on time-outs. `time` is by the poses' clock."""
        if (action := self._action) is None:
            return
        self._ask()
        now, intent, servers = monotonic(), action.intent, self._servers
        if not self._sent:
            self._crowded = min(now, self._since + LINGERING) if servers > 1 else self._crowded
            if now - self._crowded > SILENCE:
                silent = MissionError(f"the server of {self._name} does not answer", Code.NO_ACTION_SERVER)
                self._on_fault(self.fault() or silent)
                self.withdraw()
            return
        self._seen = now if servers else self._seen
        seconds = known.seconds if (known := self._in_arena(action)) else 0.0
        if time > intent.time + 2 * seconds + self._grace and math.isinf(self._cancelled):
            self._cancelled = now
            self._cancel()
        if now - self._seen > SILENCE:
            self._answer(Outcome.UNKNOWN, f"the server of {self._name} is gone")
        elif now - self._cancelled > SILENCE:
            self._answer(
                Outcome.UNKNOWN, f"it takes far over its {seconds:g} s, and a cancel has not ended it"
            )

    @property
    def _servers(self) -> int:
        return int(self._node.count_services(self._goals.srv_name))

    def _in_arena(self, action: OpenAction) -> Action | None:
        return next((known for known in self._node.arena.actions if known.name == action.intent.action), None)

    def _ask(self) -> None:
        if monotonic() < self._next_question or not self._results.service_is_ready():
            return
        self._next_question = monotonic() + ASK_PERIOD
        questions = [one for one in self._pending if one[0] is self._results]
        if len(questions) > 1:  # the first and the latest are enough
            self._pending.remove(questions[-1])
            self._results.remove_pending_request(questions[-1][1])
        on_reply = self._on_result if self._sent else self._on_sign_of_life
        self._call(self._results, self._about_goal(Perform.Impl.GetResultService.Request()), on_reply)

    def _on_sign_of_life(self, _reply: Any) -> None:
        if self._sent or self._action is None or self.fault():
            return
        goal = Perform.Goal(name=self._action.intent.action, labels=sorted(self._action.intent.labels))
        self.follow(self._action)
        self._next_question = monotonic() + SILENCE  # before it has the goal, the server would not know it
        self._call(
            self._goals, self._about_goal(Perform.Impl.SendGoalService.Request(goal=goal)), self._on_sent
        )

    def _on_sent(self, reply: Any) -> None:
        if not reply.accepted:
            self._answer(Outcome.FAILED, "the server rejected it")
            return
        self._next_question = -math.inf
        self._ask()
        if self._abandoned:
            self._cancel()

    def _on_result(self, reply: Any) -> None:
        if reply.status == GoalStatus.STATUS_UNKNOWN:
            self._answer(Outcome.UNKNOWN, f"the server of {self._name} does not know the goal")
        elif reply.result.success:
            self._answer(Outcome.DONE, reply.result.message)
        else:
            as_asked = self._abandoned and reply.status == GoalStatus.STATUS_CANCELED
            late = "it took too long" * math.isfinite(self._cancelled)
            self._answer(Outcome.NOT_DONE if as_asked else Outcome.FAILED, late or reply.result.message)

    def _answer(self, outcome: Outcome, message: str = "") -> None:
        if outcome is Outcome.DONE and self._action:
            self._performed.publish(String(data=self._action.intent.action))
            if (known := self._in_arena(self._action)) and known.recharge:
                self._battery.note_recharge()
        if outcome is not Outcome.UNKNOWN:
            self.follow(None)
        elif self._unknown:
            return
        else:
            self._unknown = True
        self._on_answer(Acted(outcome, message))

    def _cancel(self) -> None:
        if self._action:
            request = CancelGoal.Request()
            self._about_goal(request.goal_info)
            self._call(self._cancels, request, lambda reply: None)

    def _about_goal(self, request: Any) -> Any:
        assert self._action is not None
        request.goal_id.uuid = list(self._action.goal_id.bytes)
        return request

    def _call(self, client: Any, request: Any, on_reply: Callable[[Any], None]) -> None:
        """Pass the reply on, unless the request has been dropped by then."""
        call = client, client.call_async(request)
        self._pending.append(call)

        def on_done(future: Future) -> None:
            if call in self._pending:
                self._pending.remove(call)
                on_reply(future.result())

        call[1].add_done_callback(on_done)
