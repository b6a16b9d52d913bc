"""Two hosts on one machine, as network namespaces that are joined to each other and to nothing else."""

import ctypes
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

CLONE_NEWNET = 0x40000000


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@contextmanager
def two_hosts():
    """Yield the names of the robot, at 10.77.0.1, and the desk, at 10.77.0.2. Their link is `wire`."""
    robot, desk = names = [f"comp_ltl_{os.getpid()}_{role}" for role in ("robot", "desk")]
    with ExitStack() as cleanup:
        for name in names:
            ip("netns", "add", name)
            cleanup.callback(ip, "netns", "delete", name)
        ip("-n", robot, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", desk)
        for number, name in enumerate(names, start=1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "wire")
            ip("-n", name, "link", "set", "lo", "up")
            set_link(name, "up")
        yield robot, desk


def set_link(host, state):
    ip("-n", host, "link", "set", "wire", state)
    if state == "up":
        ip("-n", host, "route", "replace", "224.0.0.0/4", "dev", "wire")


@contextmanager
def on_host(name):
    """Put this thread, and so what it opens and starts, into a network namespace.

    Fast DDS lists the network interfaces once in a process, so start ROS on one host only.
    """
    setns = ctypes.CDLL(None).setns
    with Path("/proc/thread-self/ns/net").open() as before, Path("/run/netns", name).open() as host:
        assert setns(host.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert setns(before.fileno(), CLONE_NEWNET) == 0


def leave_only_the_executor(rig, desk):
    """Move the planner and the labeler from the robot to the desk."""
    with on_host(desk):
        for name in ("planner", "region_labeler"):
            rig.stack.processes[name].send_signal(signal.SIGKILL)
            rig.stack.processes[name].wait()
            rig.stack.start(name)
    rig.revive()
