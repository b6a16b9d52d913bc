"""Launch arguments, namespaces, and nodes on two hosts."""

import ctypes
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.rig import HUNG, ROOMS, Rig, write_parameters, write_yaml
from comp_ltl_ros.errors import Code
from tools import launch_reader
from tools.launch_reader import LaunchError, read_launch

CLONE_NEWNET = 0x40000000


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["nothing.xml"], "arena.launch.xml, robot.launch.xml"),
        (["robot.launch.xml", "arena:=paper_arena"], "robot:= is required"),
        (["arena.launch.xml", "arean:=x"], "no argument arean"),
        (["arena.launch.xml", "gui"], "NAME:=VALUE"),
        (["arena.launch.xml", "speed:=fast"], "speed must be a number"),
        (["arena.launch.xml", "params_file:=nothing.yaml"], "no parameter file nothing.yaml"),
    ],
)
def test_a_bad_launch_line_is_refused_with_its_cause(words, cause):
    with pytest.raises(LaunchError, match=cause):
        read_launch(words)


def test_a_simulated_launch_keeps_discovery_on_loopback(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")  # as sourcing ROS 2 sets it
    monkeypatch.delenv("GZ_IP", raising=False)
    settings = [command.environment for command in read_launch(["arena.launch.xml"])]
    assert [(s["ROS_AUTOMATIC_DISCOVERY_RANGE"], s["GZ_IP"]) for s in settings] == [
        ("LOCALHOST", "127.0.0.1")
    ] * 4


def test_a_bad_arena_or_parameter_ends_the_launch_with_status_2(tmp_path):
    arena = write_yaml(tmp_path / "bad.yaml", ROOMS | {"regions": [{"name": "a", "circle": [1, 1, -1]}]})
    parameters = write_parameters(tmp_path / "params.yaml", pose_source="gps")
    for argument, cause in [
        (f"arena:={arena}", "radius"),
        (f"params_file:={parameters}", "odometry, tf, model"),
    ]:
        command = [sys.executable, launch_reader.__file__, "arena.launch.xml", "simulator:=builtin", argument]
        launch = subprocess.run(command, capture_output=True, text=True, timeout=HUNG)
        assert (launch.returncode, cause in launch.stderr, "Traceback" in launch.stderr) == (2, True, False)


def test_two_namespaced_robots_run_side_by_side(rooms_file):
    options = {"simulator": "builtin", "speed": 1.5}
    with (
        Rig(rooms_file, namespace="one", **options) as one,
        Rig(rooms_file, namespace="fleet/two", robot="diff_drive", domain=one.stack.domain, **options) as two,
    ):
        one.revive()
        two.revive()
        first, second = one.client.send("F kitchen"), two.client.send("F pickup")
        one.finish(first)
        two.finish(second)
        assert (one.visited(), two.visited()) == (["kitchen"], ["pickup"])


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@pytest.fixture
def hosts():
    """Two network namespaces that are joined to each other and to nothing else."""
    names = [f"comp_ltl_{os.getpid()}_{role}" for role in ("robot", "desk")]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("network namespaces need root and iproute2")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", names[1])
        for number, name in enumerate(names, start=1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "wire")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "wire", "up")
            ip("-n", name, "route", "add", "224.0.0.0/4", "dev", "wire")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@contextmanager
def on_host(name):
    """Put this thread, and so what it opens and starts, into a network namespace."""
    setns = ctypes.CDLL(None).setns
    with Path("/proc/thread-self/ns/net").open() as before, Path("/run/netns", name).open() as host:
        assert setns(host.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert setns(before.fileno(), CLONE_NEWNET) == 0


def test_the_executor_on_another_host_stops_when_the_link_is_cut(rooms_file, hosts, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")  # real hosts share no memory, but these would
    # Fast DDS lists the network interfaces once in a process, and this one may have done so already.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(cut_and_mend_the_link, rooms_file, *hosts).result()


def cut_and_mend_the_link(rooms_file, robot, desk):
    with on_host(robot), Rig(rooms_file, simulator="builtin", discovery="SUBNET") as rig:
        with on_host(desk):
            for name in ("planner", "region_labeler"):
                rig.stack.processes[name].send_signal(signal.SIGKILL)
                rig.stack.processes[name].wait()
                rig.stack.start(name)
        rig.revive()
        rig.finish(rig.client.send("F pickup"))

        rig.reset()
        mission = rig.send_and_speed_up("F far")
        ip("-n", desk, "link", "set", "wire", "down")
        assert mission.wait().code is Code.NODE_LOST
        assert (rig.speed < 0.01, rig.point[0] < 3.7) == (True, True)

        ip("-n", desk, "link", "set", "wire", "up")
        stopped = rig.point
        rig.revive()
        assert rig.point == pytest.approx(stopped, abs=0.01)
        rig.finish(rig.client.send("F dropoff"))
