"""Calls to the Spot process, within limits on time and memory."""

import atexit
import importlib.util
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from comp_ltl_ros.errors import LimitError, MissionError

MAX_SECONDS = 10
MAX_MEMORY = 2 * 1024**3
_ADVICE = "write it as smaller parts joined by &"

_idle: list[subprocess.Popen[bytes]] = []  # a thread takes a server from here, or starts its own


def start_translator() -> None:
    """Start Spot ahead of the first formula, so that it loads while the caller does other work."""
    if not _idle:
        _idle.append(_start())


def translate(text: str, checkpoint: Callable[[], None]) -> dict[str, Any]:
    """Return Spot's automaton for a formula over p0, p1, ... `checkpoint` may raise to give up."""
    server = _take()
    assert server.stdin is not None
    assert server.stdout is not None
    try:
        server.stdin.write(json.dumps(text).encode() + b"\n")
        server.stdin.flush()
        while not select.select([server.stdout], [], [], 0.02)[0]:
            checkpoint()
        line = server.stdout.readline()
        if not line.endswith(b"\n"):
            slow = server.wait() == -signal.SIGALRM
            limit = f"{MAX_SECONDS} s" if slow else f"{MAX_MEMORY // 1024**3} GB"
            raise LimitError(f"translating the formula passed the limit of {limit}; {_ADVICE}")
    except BaseException:
        _stop(server)
        raise
    _idle.append(server)
    answer: dict[str, Any] = json.loads(line)
    if "error" in answer:
        raise LimitError(f"the formula passes a limit of Spot ({answer['error']}); {_ADVICE}")
    return answer


def _take() -> subprocess.Popen[bytes]:
    while True:
        try:
            server = _idle.pop()
        except IndexError:
            return _start()
        if server.poll() is None:
            return server
        _stop(server)


def _start() -> subprocess.Popen[bytes]:
    python = os.environ.get("COMP_LTL_SPOT_PYTHON")  # Spot's builds lag behind Python's releases
    if python and not shutil.which(python):
        raise MissionError(f"COMP_LTL_SPOT_PYTHON is {python}, which is no program")
    if not python and importlib.util.find_spec("spot") is None:
        raise MissionError(
            "Spot is missing; install it with `conda install -c conda-forge spot` or `pip install spottl`. "
            "If there is no build for this Python, set COMP_LTL_SPOT_PYTHON to an older one that has Spot"
        )
    script = Path(__file__).with_name("spot_server.py")
    return subprocess.Popen(
        [python or sys.executable, "-P", script, str(MAX_SECONDS), str(MAX_MEMORY)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the parent
    )


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.kill()
    server.communicate()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)
