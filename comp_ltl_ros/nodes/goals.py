"""An action server whose every goal has exactly one ending, and whose errors never read as success."""

import itertools
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from comp_ltl_ros.errors import Code, MissionError

RESULT_KEPT = 60  # seconds; each change of a goal's status sends that of all the goals kept

T = TypeVar("T")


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
            self.result.error_code, self.result.error_msg = (
                (int(error.code), str(error)) if error else (0, "")
            )
            try:
                self._on_end(self)
            finally:
                self.ended.set_result(None)


class GoalServer:
    """Accepts every goal, because a rejection could not carry its reason.

    `begin` takes a goal up, and may return while it is still open. A MissionError from it ends the goal.
    `on_end` is called once for each goal, just before its result is sent.
    """

    def __init__(
        self,
        node: Node,
        action: Any,
        name: str,
        begin: Callable[[Goal], Awaitable[None]],
        on_end: Callable[[Goal], None],
    ) -> None:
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
            result_timeout=RESULT_KEPT,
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
        try:
            await work()
        except MissionError as error:
            on_error(error)
        except Exception as error:
            traceback.print_exc()
            on_error(MissionError(f"internal error: {error!r}"))

    node.executor.create_task(guarded)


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
