"""Streams of messages that an idle node reads a few times a second, instead of waking for each.

rclpy takes about a millisecond to wake, so a pose and a clock at 20 Hz would cost 4% of a core.
"""

from collections.abc import Callable
from time import monotonic, time
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock


class Inputs(MutuallyExclusiveCallbackGroup):
    """While it is not `attentive`, its subscriptions queue their messages until `catch_up`."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.attentive = False
        self._node = node
        self._streams: list[tuple[Any, Callable[[Any, dict], None]]] = []
        clock = next((stream for stream in node.subscriptions if stream.msg_type is Clock), None)
        if clock is not None:  # the one that rclpy makes for use_sim_time
            for entity in (clock, *clock.event_handlers):  # unread messages would wake those too
                entity.callback_group = self
                self.add_entity(entity)
            self._streams.append((clock, lambda message, _info: clock.callback(message)))

    def listen(self, kind: Any, topic: str, on_message: Callable[[Any, float], None], qos: QoSProfile) -> str:
        """Pass each message on with its time of arrival on the steady clock. Return the topic's full name."""

        def deliver(message: Any, info: dict) -> None:
            received = info["received_timestamp"] * 1e-9  # 0 with a middleware that does not note it
            on_message(message, monotonic() - max(time() - received, 0.0) * bool(received))

        subscription = self._node.create_subscription(kind, topic, deliver, qos, callback_group=self)
        self._streams.append((subscription, deliver))
        return str(subscription.topic_name)

    def catch_up(self) -> None:
        for subscription, deliver in self._streams:
            for _ in range(subscription.qos_profile.depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, False)
                if taken is None:
                    break
                deliver(*taken)

    def can_execute(self, entity: Any) -> bool:
        return self.attentive and bool(super().can_execute(entity))
