"""A second process that stops the base when the executor is killed or frozen while it drives.

Some bases, such as the TurtleBot 3, keep their last command for ever.
"""

import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

import rclpy
from geometry_msgs.msg import Twist, TwistStamped

from comp_ltl_ros.nodes.transport import robust_transport

# The executor writes one of these after each command, and a sign when it chooses a type of command. The
# backstop writes that sign back once it reaches the base.
MOVING, RESTING = b"1", b"0"
SIGNS = {Twist: b"t", TwistStamped: b"s"}
STOP_PERIOD, STOP_REPEATS = 0.05, 10  # a base may take its commands without acknowledging them
SEARCH_TIME = 10.0  # seconds for which the backstop looks for a base that it has lost
ENVIRONMENT = dict(os.environ)  # as it is before `robust_transport`, within which a node is made


class Backstop:
    """The executor's end. The process learns of each command through a socket, and of a death by its end."""

    _process: subprocess.Popen
    _socket: socket.socket
    _asked: bytes

    def __init__(self, topic: str, timeout: float) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, topic, str(timeout)]
        self._start()

    def is_ready(self, kind: Any) -> bool:
        """Return whether it can stop the base with this type of command. If not, have it get ready."""
        if self._process.poll() is not None:
            self.close()
            self._start()
        if self._asked != SIGNS[kind]:
            self._asked, self._answer = SIGNS[kind], b""
            self._write(self._asked)
        if self._answer != self._asked:
            with suppress(OSError):
                self._answer = self._socket.recv(64)[-1:]
        return self._answer == self._asked

    def note(self, *, moving: bool) -> None:
        """Call this after each command, and also before one that sets the base moving."""
        self._write(MOVING if moving else RESTING)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def _write(self, news: bytes) -> None:
        with suppress(OSError):
            self._socket.send(news)

    def _start(self) -> None:
        self._asked = self._answer = b""
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        # A session of its own keeps it clear of the signals sent to the executor's process group.
        with theirs:
            self._process = subprocess.Popen(
                self._command, stdin=theirs.fileno(), env=ENVIRONMENT, start_new_session=True
            )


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


def _read_news() -> bytes:
    """Return what the executor has written, or nothing if it has ended."""
    try:
        return os.read(sys.stdin.fileno(), 65536)
    except ConnectionResetError:
        return b""


def _stand_by(node: Any, topic: str, timeout: float) -> None:
    publisher: Any = None
    moving, unanswered = False, b""
    while True:
        if unanswered and publisher.get_subscription_count():
            with suppress(OSError):
                os.write(sys.stdin.fileno(), unanswered)
            unanswered = b""
        if not _has_news(timeout if moving else STOP_PERIOD if unanswered else None):
            if moving:
                _stop(publisher, executor_lives=True)
            moving = False
            continue
        if not (news := _read_news()):
            break
        moving = news.endswith(MOVING)
        if sign := news.translate(None, MOVING + RESTING)[-1:]:
            if publisher:
                node.destroy_publisher(publisher)
            kind = next(kind for kind in SIGNS if SIGNS[kind] == sign)
            publisher, unanswered = node.create_publisher(kind, topic, 1), sign
    if moving:
        _stop(publisher, executor_lives=False)


def main(topic: str, timeout: str) -> None:
    with robust_transport():
        rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        namespace = topic.rpartition("/")[0]
        node = rclpy.create_node("backstop", namespace=namespace, start_parameter_services=False)
    _stand_by(node, topic, float(timeout))
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
