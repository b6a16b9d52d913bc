"""A small blocking client for the running nodes."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

import rclpy
from action_msgs.srv import CancelGoal
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from comp_ltl_interfaces.action import ExecuteLtl
from comp_ltl_interfaces.srv import GetHistory, SetEvent
from comp_ltl_ros.errors import Code, InputError, MissionError, NoPlanError
from comp_ltl_ros.nodes.messages import NOT_READY, from_plan, result_of
from comp_ltl_ros.planning.plan import Plan

SILENCE = 5.0  # seconds without an answer after which a node counts as lost
RETRY_PERIOD = 0.1
BAD_INPUT = (Code.BAD_INPUT, Code.BAD_FORMULA, Code.UNKNOWN_NAME, Code.LIMIT)


@dataclass(frozen=True)
class Progress:
    """The feedback of `ExecuteLtl`, which describes its fields."""

    formula: str
    phase: str
    leg: int
    legs: int
    skill: str
    lap: int
    distance_left: float
    waits_for: list[str]


@dataclass(frozen=True)
class Outcome:
    """How a goal ended. `plan` is the first one made, if any was."""

    code: Code
    message: str
    formula: str = ""
    plan: Plan | None = None
    plan_seconds: float = 0.0
    replans: int = 0
    word: tuple[frozenset[str], ...] = ()
    followed: tuple[Plan, ...] = ()  # each plan as far as the robot followed it
    least_margin: float = 0.0

    def check(self) -> None:
        """Raise the error that the goal ended with, unless it succeeded."""
        if self.code is not Code.OK:
            raise _error(self.code, self.message)


def _error(code: Code, message: str) -> MissionError:
    kinds = dict.fromkeys(BAD_INPUT, InputError) | {Code.NO_PLAN: NoPlanError}
    return kinds.get(code, MissionError)(message, code)


class Mission:
    """A goal that has been sent. `progress` and `outcome` change whenever its client waits for anything."""

    def __init__(self, client: "MissionClient", action: ActionClient, goal: ExecuteLtl.Goal) -> None:
        self.progress: Progress | None = None
        self.outcome: Outcome | None = None
        self._client = client
        self._heard = monotonic()
        sent = action.send_goal_async(goal, self._on_feedback)
        self._handle = client.answer(sent, "the planner, which may yet start the goal; `stop` cancels it")
        self._handle.get_result_async().add_done_callback(self._on_result)

    def wait(self, on_progress: Callable[[Progress], object] | None = None) -> Outcome:
        """Block until the goal ends or the planner falls silent. `on_progress` is called at 10 Hz."""
        self._heard = monotonic()
        while self.outcome is None:
            if not self._client.spin_until(lambda: self.outcome, 0.1) and on_progress and self.progress:
                on_progress(self.progress)
            if self.outcome is None and monotonic() - self._heard > SILENCE:
                self.outcome = Outcome(Code.NODE_LOST, "the planner node no longer answers")
        return self.outcome

    def cancel(self) -> None:
        """Ask for the goal to end. `wait` then tells how it did."""
        self._handle.cancel_goal_async()

    def _on_feedback(self, message: Any) -> None:
        self._heard = monotonic()
        self.progress = Progress(
            **{name: getattr(message.feedback, name) for name in Progress.__annotations__}
        )

    def _on_result(self, future: Any) -> None:
        result = result_of(future.result(), "planner")
        self.outcome = self.outcome or Outcome(
            Code(result.error_code),
            result.error_msg,
            result.formula,
            from_plan(result.plan) if result.planned else None,
            result.plan_seconds,
            result.replans,
            tuple(frozenset(letter.labels) for letter in result.word),
            tuple(map(from_plan, result.followed)),
            result.least_margin,
        )


class MissionClient:
    """Talks to the nodes of one namespace, and waits up to `timeout` seconds for them to appear.

    It has a ROS context of its own, so it needs no `rclpy.init`. Use it in a `with` block.
    """

    def __init__(self, namespace: str = "", *, timeout: float = 30.0, domain_id: int | None = None) -> None:
        self._timeout = timeout
        self._context = rclpy.Context()
        options = {"domain_id": domain_id, "signal_handler_options": SignalHandlerOptions.NO}
        rclpy.init(args=[], context=self._context, **options)
        try:
            self.node = rclpy.create_node(
                f"comp_ltl_client_{os.getpid()}",
                namespace=namespace,
                context=self._context,
                start_parameter_services=False,
            )
        except rclpy.exceptions.InvalidNamespaceException as error:
            self._context.shutdown()
            raise InputError(str(error)) from None
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._action = ActionClient(self.node, ExecuteLtl, "execute_ltl")
        self._services: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._executor.shutdown()
        self._action.destroy()
        self.node.destroy_node()
        self._context.shutdown()

    def connect(self) -> None:
        """Wait for the planner node, as `send` does."""
        self._find(self._action.server_is_ready, "execute_ltl")

    def send(self, formula: str, *, laps: int = 0, plan_only: bool = False) -> Mission:
        """Start a mission, which takes over from a running one if it has a plan."""
        if not 0 <= laps < 2**32:
            raise InputError(f"laps must be from 0 to {2**32 - 1}, not {laps}")
        if re.search("[\0\ud800-\udfff]", formula):  # ROS would cut it short there, or crash
            raise InputError("the formula holds a NUL or bytes that are not UTF-8", Code.BAD_FORMULA)
        self.connect()
        return Mission(self, self._action, ExecuteLtl.Goal(formula=formula, laps=laps, plan_only=plan_only))

    def set_event(self, name: str, value: bool) -> str:
        """Set one of the arena's events, and return the labeler's answer in words."""
        response = self.call(SetEvent, "set_event", SetEvent.Request(name=name, value=value))
        if not response.success:
            raise InputError(response.message, Code.UNKNOWN_NAME)
        return str(response.message)

    def pause(self) -> None:
        """Stop the robot, and keep the running mission's progress."""
        self._trigger("pause")

    def resume(self) -> None:
        """Go on with a paused mission. After a restart, this waits for the nodes to be ready."""
        deadline = monotonic() + self._timeout
        while True:
            try:
                self._trigger("resume")
                return
            except MissionError as error:
                if not str(error).startswith(NOT_READY) or monotonic() > deadline:
                    raise
            self.spin_until(lambda: False, RETRY_PERIOD)

    def status(self) -> dict[str, Any]:
        """Return the running mission, or else the last, with the fields of `comp-ltl status --json`."""
        return dict(json.loads(self._trigger("status")))

    def history(self, mission: int | None = None) -> dict[str, Any]:
        """Return the past missions, or the one with this id, as `comp-ltl history --json` does."""
        if mission is not None and not 0 < mission < 2**63:
            raise InputError(f"the record has no mission {mission}")
        response = self.call(GetHistory, "get_history", GetHistory.Request(id=mission or 0))
        if response.error_code:
            raise _error(Code(response.error_code), response.error_msg)
        return dict(json.loads(response.json))

    def finds_planner(self, timeout: float) -> bool:
        return self.spin_until(self._action.server_is_ready, timeout)

    def stop(self) -> int:
        """Cancel every goal, and a mission that has outlived its goal. Return how many there were.

        Each node is asked as soon as it is found. If one stays unheard, a MissionError says which.
        """
        left = {
            action: self._service(CancelGoal, f"{action}/_action/cancel_goal")
            for action in ("execute_ltl", "execute_skills")
        }

        self._service(Trigger, "stop")  # so that it is found meanwhile

        def found() -> list[str]:
            return [action for action, server in left.items() if server.service_is_ready()]

        self._find(found, "execute_ltl")
        answers: dict[str, Any] = {}
        while left and self.spin_until(found, SILENCE):
            answers |= {action: left.pop(action).call_async(CancelGoal.Request()) for action in found()}
        counts = [len(self.answer(future, action).goals_canceling) for action, future in answers.items()]
        if "execute_ltl" in answers:
            counts.append(int(self.call(Trigger, "stop", Trigger.Request()).success))
        if left:
            cause = (
                f"nothing serves {', '.join(left)}, so only the goals of {', '.join(answers)} were cancelled"
            )
            raise MissionError(cause, Code.NODE_LOST)
        return max(counts)

    def call(self, kind: Any, name: str, request: Any) -> Any:
        """Call any service of the namespace."""
        service = self._service(kind, name)
        self._find(service.service_is_ready, name)
        return self.answer(service.call_async(request), name)

    def spin_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Take in messages until the condition holds, and say whether it did in time."""
        deadline = monotonic() + timeout
        while not condition():
            if monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=0.02)
        return True

    def answer(self, future: Any, source: str) -> Any:
        """Wait for the result of an rclpy future."""
        if not self.spin_until(future.done, SILENCE):
            raise MissionError(f"no answer came from {source}", Code.NODE_LOST)
        return future.result()

    def _service(self, kind: Any, name: str) -> Any:
        if name not in self._services:
            self._services[name] = self.node.create_client(kind, name)
        return self._services[name]

    def _trigger(self, name: str) -> str:
        response = self.call(Trigger, name, Trigger.Request())
        if not response.success:
            not_ready = response.message.startswith(NOT_READY)
            raise MissionError(response.message, Code.NODE_LOST if not_ready else Code.BAD_INPUT)
        return str(response.message)

    def _find(self, ready: Callable[[], object], name: str) -> None:
        if not self.spin_until(ready, self._timeout):
            raise MissionError(
                f"nothing served {self.node.resolve_topic_name(name)} within {self._timeout:g} s; start the "
                "nodes with `./run launch arena.launch.xml`, or check the namespace and ROS_DOMAIN_ID",
                Code.NODE_LOST,
            )
