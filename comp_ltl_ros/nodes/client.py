"""A small blocking client for the running nodes."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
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
from comp_ltl_interfaces.msg import Deadline, Wish
from comp_ltl_interfaces.srv import (
    CloseRegion,
    GetHistory,
    OpenRegion,
    Reload,
    SetCounter,
    SetEvent,
    SetOutcome,
)
from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.nodes.messages import NOT_READY, error_of, from_plan, result_of, to_closing, to_error
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.record.site import Closing

SILENCE = 5.0  # seconds without an answer after which a node counts as lost
RETRY_PERIOD = 0.1
CHANGE_TIME = 300.0  # seconds that all nodes may take to prepare another arena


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
    action: str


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
    actions: tuple[str, ...] = ()  # that were done, in order
    estimated_seconds: float = 0.0  # by the first plan
    given_up: tuple[str, ...] = ()  # the wishes that are not met

    def check(self) -> None:
        """Raise the error that the goal ended with, unless it succeeded."""
        if self.code is not Code.OK:
            raise to_error(self.code, self.message)


def _check_text(what: str, *texts: str, code: Code = Code.BAD_INPUT) -> None:
    if any(re.search("[\0\ud800-\udfff]", text) for text in texts):  # ROS would cut it short there, or crash
        raise InputError(f"the {what} holds a NUL or bytes that are not UTF-8", code)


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
            tuple(result.actions),
            result.estimated_seconds,
            tuple(result.given_up),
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

    def send(
        self,
        formula: str,
        *,
        laps: int = 0,
        plan_only: bool = False,
        within: Iterable[tuple[float, str]] = (),
        prefer: Iterable[tuple[float, str]] = (),
        add: bool = False,
    ) -> Mission:
        """Start a mission. If it has a plan it takes over from a running one, or with `add` joins that.

        `within` has deadlines as seconds and a formula, and `prefer` wishes as metres and a formula.
        """
        if not 0 <= laps < 2**32:
            raise InputError(f"laps must be from 0 to {2**32 - 1}, not {laps}")
        deadlines = [Deadline(seconds=float(seconds), formula=text) for seconds, text in within]
        wishes = [Wish(metres=float(metres), formula=text) for metres, text in prefer]
        _check_text("formula", formula, *(part.formula for part in deadlines + wishes), code=Code.BAD_FORMULA)
        self.connect()
        goal = ExecuteLtl.Goal(
            formula=formula, laps=laps, plan_only=plan_only, within=deadlines, prefer=wishes, add=add
        )
        return Mission(self, self._action, goal)

    def close_region(
        self, name: str, *, rectangle: Sequence[float] = (), circle: Sequence[float] = ()
    ) -> None:
        """Keep the robot out of a region of the arena, or out of a new one with one of the shapes."""
        _check_text("name", name)
        closing = to_closing(Closing(name, tuple(rectangle), tuple(circle)))
        self._ask(CloseRegion, "close_region", CloseRegion.Request(closing=closing), CHANGE_TIME)

    def open_region(self, name: str) -> None:
        _check_text("name", name)
        self._ask(OpenRegion, "open_region", OpenRegion.Request(name=name), CHANGE_TIME)

    def reload(self) -> None:
        """Have all nodes take up the edited arena file. If one cannot, none does."""
        self._ask(Reload, "reload", Reload.Request(), CHANGE_TIME)

    def set_outcome(self, done: bool) -> None:
        """Say whether the action whose outcome is unknown was done."""
        self._ask(SetOutcome, "set_outcome", SetOutcome.Request(done=done))

    def set_counter(self, name: str, value: int) -> None:
        """Correct one of the arena's counters, between missions."""
        _check_text("name", name)
        if not 0 <= value < 2**32:
            raise InputError(f"a counter cannot be {value}")
        self._ask(SetCounter, "set_counter", SetCounter.Request(name=name, value=value))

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
        response = self._ask(GetHistory, "get_history", GetHistory.Request(id=mission or 0))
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

    def call(self, kind: Any, name: str, request: Any, patience: float = SILENCE) -> Any:
        """Call any service of the namespace, and wait that many seconds for its answer while it is there."""
        service = self._service(kind, name)
        self._find(service.service_is_ready, name)
        future = service.call_async(request)
        self.spin_until(lambda: future.done() or not service.service_is_ready(), patience - SILENCE)
        return self.answer(future, name)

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

    def _ask(self, kind: Any, name: str, request: Any, patience: float = SILENCE) -> Any:
        response = self.call(kind, name, request, patience)
        if error := error_of(response):
            raise error
        return response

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
