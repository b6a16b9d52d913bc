"""Streams of messages that a node reads when it needs them, instead of waking for each.

rclpy takes about a millisecond to wake, so a pose and a clock at 20 Hz would cost 4% of a core.
"""

from collections.abc import Callable
from time import monotonic, time
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock


class Stream:
    """A subscription that can be read without the executor."""

    def __init__(self, node: Node, subscription: Any) -> None:
        self.subscription, self._node = subscription, node

    def read(self) -> None:
        """Pass on the messages that are queued."""
        for _ in range(self.subscription.qos_profile.depth):
            if (taken := _take(self.subscription)) is None:
                break
            self.subscription.callback(*taken)

    def close(self) -> None:
        self._node.destroy_subscription(self.subscription)


class NeverRun(MutuallyExclusiveCallbackGroup):
    def can_execute(self, _entity: Any) -> bool:
        return False


class Inputs(MutuallyExclusiveCallbackGroup):
    """While it is not `attentive`, its subscriptions queue their messages until `catch_up`.

    The simulated clock never wakes the node. It is read before each message, and on `catch_up`.
    """

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.attentive = False
        self._node = node
        self._streams: list[Stream] = []
        self._never_run = NeverRun()
        # rclpy makes this subscription for use_sim_time.
        self._clock = next((stream for stream in node.subscriptions if stream.msg_type is Clock), None)
        if self._clock is not None:
            self._clock.callback_group = self
            self.add_entity(self._clock)

    def listen(self, kind: Any, topic: str, on_message: Callable[[Any, float], None], qos: QoSProfile) -> str:
        """Pass each message on with its time of arrival on the steady clock. Return the topic's full name."""

        def deliver(message: Any, info: dict) -> None:
            self._read_clock()
            received = info["received_timestamp"] * 1e-9  # 0 with a middleware that does not note it
            on_message(message, monotonic() - max(time() - received, 0.0) * bool(received))

        subscription = self._node.create_subscription(kind, topic, deliver, qos, callback_group=self)
        self._streams.append(Stream(self._node, subscription))
        return str(subscription.topic_name)

    def queue(self, kind: Any, topic: str, on_message: Callable[[Any], None], qos: QoSProfile) -> Stream:
        """Return a stream that never wakes the node, and that `catch_up` leaves to its owner."""
        subscription = self._node.create_subscription(
            kind, topic, lambda message, _info: on_message(message), qos, callback_group=self._never_run
        )
        return Stream(self._node, subscription)

    def catch_up(self) -> None:
        self._read_clock()
        for stream in self._streams:
            stream.read()

    def can_execute(self, entity: Any) -> bool:
        return self.attentive and entity is not self._clock and bool(super().can_execute(entity))

    def _read_clock(self) -> None:
        if self._clock is not None and (taken := _take(self._clock)):
            self._clock.callback(taken[0])


def _take(subscription: Any) -> Any:
    with subscription.handle:
        return subscription.handle.take_message(subscription.msg_type, False)
