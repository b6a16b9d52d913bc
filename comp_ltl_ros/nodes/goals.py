"""An action server whose every goal has exactly one ending, and whose errors never read as success."""

import itertools
import math
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, TypeVar

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future

from comp_ltl_ros.errors import Code, MissionError

RESULT_KEPT = 60  # seconds; each change of a goal's status sends that of all the goals kept
POLL_PERIOD = 0.03

T = TypeVar("T")


def set_error(answer: Any, error: MissionError | None) -> None:
    answer.error_code, answer.error_msg = (int(error.code), str(error)) if error else (0, "")


class Goal:
    """A goal from its acceptance to its ending. Fill in `result` before that."""

    def __init__(self, handle: Any, result: Any, serial: int, on_end: Callable[["Goal"], None]) -> None:
        self.request = handle.request
        self.result = result
        self.serial = serial  # later goals have larger ones
        self.error: MissionError | None = None
        self.open = True
        self.ended = Future()
        self.publish_feedback = handle.publish_feedback
        self._on_end = on_end

    def end(self, error: MissionError | None = None) -> None:
        """End the goal, in success if there is no error. Only the first ending counts."""
        if self.open:
            self.open, self.error = False, error
            try:
                self._on_end(self)
            finally:
                self.ended.set_result(None)


class GoalServer:
    """Accepts every goal, because a rejection could not carry its reason.

    `begin` takes a goal up, and may return while it is still open. A MissionError from it ends the goal.
    `on_end` is called once for each goal, just before its result is sent.
    `fill_in` puts the ending into the result, which can then be fetched for `kept` seconds.
    """

    def __init__(
        self,
        node: Node,
        action: Any,
        name: str,
        begin: Callable[[Goal], Awaitable[None]],
        on_end: Callable[[Goal], None] = lambda goal: None,
        *,
        fill_in: Callable[[Any, MissionError | None], None] = set_error,
        kept: int = RESULT_KEPT,
    ) -> None:
        self._fill_in = fill_in
        self._node, self._action, self._begin, self._on_end = node, action, begin, on_end
        self._goals: dict[bytes, Goal] = {}
        self._serials = itertools.count()
        self._server = ActionServer(
            node,
            action,
            name,
            self._await_ending,
            handle_accepted_callback=self._accepted,
            cancel_callback=self._cancel,
            result_timeout=kept,
        )

    @property
    def open_goals(self) -> list[Goal]:
        return [goal for goal in self._goals.values() if goal.open]

    def end_all(self, error: MissionError) -> None:
        for goal in self.open_goals:
            goal.end(error)

    def _accepted(self, handle: Any) -> None:
        goal = Goal(handle, self._action.Result(), next(self._serials), self._ended)
        self._goals[bytes(handle.goal_id.uuid)] = goal
        handle.execute()
        spawn(self._node, lambda: self._take_up(goal), goal.end)

    async def _take_up(self, goal: Goal) -> None:
        if goal.open:
            await self._begin(goal)

    def _ended(self, goal: Goal) -> None:
        self._fill_in(goal.result, goal.error)
        self._node.executor.wake()  # it does not notice by itself that `_await_ending` can go on
        self._on_end(goal)

    def _cancel(self, handle: Any) -> CancelResponse:
        # Never rejected: rclpy skips the goal after a rejected one when it is asked to cancel them all.
        if goal := self._goals.get(bytes(handle.goal_id.uuid)):
            goal.end(MissionError("the goal was cancelled", Code.CANCELLED))
        return CancelResponse.ACCEPT

    async def _await_ending(self, handle: Any) -> Any:
        goal = self._goals[bytes(handle.goal_id.uuid)]
        await goal.ended
        del self._goals[bytes(handle.goal_id.uuid)]
        if goal.error is None:
            handle.succeed()
        elif goal.error.code is Code.CANCELLED and handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return goal.result


def spawn(node: Node, work: Callable[[], Awaitable[None]], on_error: Callable[[MissionError], None]) -> None:
    """Run a coroutine on the node's thread, and pass on whatever it raises."""

    async def guarded() -> None:
        if error := await _error_of(work):
            on_error(error)

    node.executor.create_task(guarded)


def serve(node: Node, kind: Any, name: str, act: Callable[[Any], Awaitable[None]]) -> None:
    """Offer a service that answers with an error code. The node works on while `act` waits."""

    async def respond(request: Any, response: Any) -> Any:
        set_error(response, await _error_of(lambda: act(request)))
        return response

    node.create_service(kind, name, respond, callback_group=ReentrantCallbackGroup())


async def until(node: Node, condition: Callable[[], object], seconds: float = math.inf) -> bool:
    """Wait for a condition without holding the node up, and say whether it came within that many seconds."""
    if condition():
        return True
    deadline, answer = monotonic() + seconds, Future()

    def look() -> None:
        if not answer.done() and ((holds := bool(condition())) or monotonic() > deadline):
            answer.set_result(holds)
            node.executor.wake()

    timer = node.create_timer(
        POLL_PERIOD, look, ReentrantCallbackGroup(), Clock(clock_type=ClockType.STEADY_TIME)
    )
    await answer
    node.destroy_timer(timer)
    return bool(answer.result())


async def _error_of(work: Callable[[], Awaitable[None]]) -> MissionError | None:
    try:
        await work()
    except MissionError as error:
        return error
    except Exception as error:
        traceback.print_exc()
        return MissionError(f"internal error: {error!r}")
    return None


class Workers:
    """Threads for slow work, so that the node's own keeps watching the robot."""

    def __init__(self, node: Node, count: int) -> None:
        self._node = node
        self._pool = ThreadPoolExecutor(count)

    async def run(self, work: Callable[[], T]) -> T:
        finished, executor = Future(), self._node.executor

        def wake(_job: object) -> None:
            finished.set_result(None)
            executor.wake()

        job = self._pool.submit(work)
        job.add_done_callback(wake)
        await finished
        return job.result()
