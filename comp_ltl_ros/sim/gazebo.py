"""Runs a Gazebo server on a generated world, and talks to its robot."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.sim import gazebo_names as names
from comp_ltl_ros.world.arena import Pose
from comp_ltl_ros.world.dynamics import Command, State
from comp_ltl_ros.world.scan import Scan

PR_SET_PDEATHSIG = 1


class Gazebo:
    """A server of its own that never outlives this process. The callbacks run on Gazebo's threads."""

    def __init__(
        self,
        sdf: str,
        on_state: Callable[[float, State], None],
        on_scan: Callable[[float, Scan], None],
        *,
        gui: bool = False,
    ) -> None:
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        transport = names.gz_module("transport")
        self._folder = tempfile.TemporaryDirectory(prefix="comp_ltl_")
        world = Path(self._folder.name, "arena.sdf")
        world.write_text(sdf, encoding="utf-8")
        self._processes = [_start("-s", "-r", "--headless-rendering", str(world))]
        if gui:
            self._processes.append(_start("-g"))

        def read_state(message: Any) -> None:
            time, *state = message.data
            on_state(time, State(*state))

        def read_scan(message: Any) -> None:
            time = message.header.stamp.sec + message.header.stamp.nsec * 1e-9
            on_scan(time, Scan(message.angle_min, message.angle_step, np.array(message.ranges)))

        self._vector2, self._vector3 = names.gz_message("Vector2d"), names.gz_message("Vector3d")
        self._node = transport.Node()
        self._commands = self._node.advertise(names.COMMAND_TOPIC, self._vector2)
        self._places = self._node.advertise(names.PLACE_TOPIC, self._vector3)
        self._node.subscribe(names.gz_message("Double_V"), names.STATE_TOPIC, read_state)
        self._node.subscribe(names.gz_message("LaserScan"), names.SCAN_TOPIC, read_scan)

    @property
    def running(self) -> bool:
        return self._processes[0].poll() is None

    def command(self, command: Command) -> None:
        self._commands.publish(self._vector2(x=command[0], y=command[1]))

    def place(self, pose: Pose) -> None:
        self._places.publish(self._vector3(x=pose[0], y=pose[1], z=pose[2]))

    def close(self) -> None:
        for topic in (names.STATE_TOPIC, names.SCAN_TOPIC):
            self._node.unsubscribe(topic)
        for process in self._processes:
            process.kill()  # it holds nothing worth saving, and its orderly exit can hang
            process.wait()
        self._folder.cleanup()


def _start(*arguments: str) -> subprocess.Popen:
    prctl = ctypes.CDLL(None).prctl
    try:
        return subprocess.Popen(
            ["gz", "sim", *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # for the plugin
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must reach this process first, which then ends the server
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except FileNotFoundError:
        raise InputError("Gazebo's `gz` is not on PATH; install it, or use simulator:=builtin") from None
