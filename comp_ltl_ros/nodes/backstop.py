"""A second process that stops the base when the executor is killed or frozen while it drives.

Some bases, such as the TurtleBot 3, keep their last command for ever.
"""

import os
import select
import subprocess
import sys
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import rclpy
from geometry_msgs import msg

from comp_ltl_ros.nodes.transport import robust_transport

MOVING, RESTING = b"1", b"0"
STOP_PERIOD, STOP_REPEATS = 0.05, 10  # a base may take its commands without acknowledging them
SEARCH_TIME = 10.0  # seconds for which a backstop that has only just started looks for the base


class Backstop:
    """The executor's end. The process learns of each command through a pipe, and of a death by its end."""

    def __init__(self, kind: Any, topic: str, timeout: float) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, kind.__name__, topic, str(timeout)]
        self._start()

    def note(self, *, moving: bool) -> None:
        """Call this after each command, and also before one that sets the base moving."""
        if self._process.poll() is not None:
            os.close(self._pipe)
            self._start()
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(self._pipe, MOVING if moving else RESTING)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._pipe)

    def _start(self) -> None:
        source, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        # A session of its own keeps it clear of the signals sent to the executor's process group.
        self._process = subprocess.Popen(self._command, stdin=source, start_new_session=True)
        os.close(source)


def _stop(publisher: Any, *, executor_lives: bool) -> None:
    """Command rest, unless the executor speaks again. A stamp of zero means now to a base."""
    deadline, repeats = monotonic() + SEARCH_TIME, 0
    while repeats < STOP_REPEATS and monotonic() < deadline:
        if executor_lives and _has_news(0):
            return
        publisher.publish(publisher.msg_type())
        repeats += bool(publisher.get_subscription_count())
        sleep(STOP_PERIOD)


def _has_news(timeout: float | None) -> bool:
    return bool(select.select([sys.stdin], [], [], timeout)[0])


def main(kind: str, topic: str, timeout: str) -> None:
    with robust_transport():
        rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        namespace = topic.rpartition("/")[0]
        node = rclpy.create_node("backstop", namespace=namespace, start_parameter_services=False)
    publisher, moving = node.create_publisher(getattr(msg, kind), topic, 1), False
    while True:
        if not _has_news(float(timeout) if moving else None):
            _stop(publisher, executor_lives=True)
            moving = False
        elif news := os.read(sys.stdin.fileno(), 65536):
            moving = news.endswith(MOVING)
        else:
            break
    if moving:
        _stop(publisher, executor_lives=False)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
