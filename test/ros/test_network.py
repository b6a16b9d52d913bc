"""The transport, and nodes on two hosts. Nothing here can leave the network namespaces."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import pytest

from benchmarks.hosts import leave_only_the_executor, on_host, set_link, two_hosts
from benchmarks.rig import HUNG, Rig
from comp_ltl_ros.errors import Code
from comp_ltl_ros.nodes.transport import BUFFER, RANGE

OWN_PROFILE = """<profiles>
  <participant profile_name="own" is_default_profile="true"><rtps/></participant>
</profiles>"""
START = """
import rclpy
from std_msgs.msg import String
from comp_ltl_ros.nodes.transport import shares_memory, robust_transport
with robust_transport():
    rclpy.init()
    node = rclpy.create_node("probe")
"""
ORDINARY_START = START.replace("with robust_transport():", "if True:")
# Discovery's multicast group is 239.255.0.1.
REPORT = "print(shares_memory(), '0100FFEF' in open('/proc/self/net/igmp').read())"
LISTEN = """
node.create_subscription(String, "text", lambda message: None, 1)
node.create_subscription(String, "command", lambda message: None, 1)
rclpy.spin(node)
"""
# The link stalls, and the sender's buffer fills. Only then does the base on the same host get a command.
STALL_AND_COMMAND = f"""
import subprocess
texts, commands = node.create_publisher(String, "text", 1), node.create_publisher(String, "command", 1)
while not texts.get_subscription_count() or commands.get_subscription_count() < 2:
    rclpy.spin_once(node, timeout_sec=0.05)
subprocess.run("tc qdisc add dev wire root tbf rate 8bit burst 2000 limit 100mb".split(), check=True)
for _ in range({3 * BUFFER // 1000}):
    texts.publish(String(data=1000 * "x"))
for _ in range(10):
    commands.publish(String(data="stop"))
    rclpy.spin_once(node, timeout_sec=0.05)
subprocess.run("tc -json -statistics qdisc show dev wire".split(), check=True)
"""
OBEY = """
import os
node.create_subscription(String, "command", lambda message: os._exit(7), 1)
rclpy.spin(node)
"""


@pytest.fixture
def hosts():
    with ExitStack() as stack:
        try:
            names = stack.enter_context(two_hosts())
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("network namespaces need root and iproute2")
        yield names


def test_a_remote_executor_bears_lost_packets_and_stops_when_the_link_is_cut(rooms_file, hosts, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    # This process may have started ROS on another host already.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(cut_and_mend_the_link, rooms_file, *hosts).result()


def cut_and_mend_the_link(rooms_file, robot, desk):
    with on_host(robot), Rig(rooms_file, simulator="builtin", discovery="SUBNET") as rig:
        leave_only_the_executor(rig, desk)
        rig.finish(rig.client.send("F kitchen"))
        rig.run_for(3.5)  # until no heartbeat is due for that goal, which would show the loss too

        queue = ["tc", "-n", desk, "qdisc", "replace", "dev", "wire", "root", "pfifo", "limit"]
        subprocess.run([*queue, "0"], check=True)  # the planner's orders for the next goal are lost
        threading.Timer(0.4, subprocess.run, [[*queue, "1000"]]).start()
        rig.finish(rig.client.send("F pickup"))

        rig.reset()
        mission = rig.send_and_speed_up("F far")
        set_link(desk, "down")
        assert mission.wait().code is Code.NODE_LOST
        assert (rig.speed < 0.01, rig.point[0] < 3.7) == (True, True)

        set_link(desk, "up")
        stopped = rig.point
        rig.revive()
        assert rig.point == pytest.approx(stopped, abs=0.01)
        rig.finish(rig.client.send("F dropoff"))


def start_on(host, program, settings, **options):
    with on_host(host):
        return subprocess.Popen(
            [sys.executable, "-c", program], env=os.environ | settings, text=True, **options
        )


def run_on(host, program, settings, folder=None):
    process = start_on(host, program, settings, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        return process.communicate(timeout=HUNG)
    finally:
        process.kill()


@pytest.mark.parametrize(
    ("settings", "file", "shared", "multicast"),
    [
        ({RANGE: "LOCALHOST"}, "unused.xml", False, False),
        ({RANGE: "localhost"}, "unused.xml", False, False),
        ({RANGE: "SUBNET", "ROS_LOCALHOST_ONLY": "1"}, "unused.xml", False, False),
        ({RANGE: "SUBNET"}, "unused.xml", False, True),
        ({RANGE: "SUBNET"}, "DEFAULT_FASTRTPS_PROFILES.xml", False, True),
        ({RANGE: "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT"}, "unused.xml", True, True),
        ({RANGE: "LOCALHOST"}, "DEFAULT_FASTRTPS_PROFILES.xml", True, False),
        ({RANGE: "LOCALHOST", "FASTRTPS_DEFAULT_PROFILES_FILE": "own.xml"}, "own.xml", True, False),
    ],
    ids=str,
)
def test_only_a_users_own_choice_brings_shared_memory_and_discovery_never_widens(
    hosts, tmp_path, settings, file, shared, multicast
):
    (tmp_path / file).write_text(OWN_PROFILE)
    output, errors = run_on(hosts[0], START + REPORT, settings, tmp_path)
    assert output == f"{shared} {multicast}\n", errors


def test_a_profile_that_comes_too_late_is_an_error_and_not_a_multicast(hosts):
    earlier = "import rclpy; rclpy.init(); rclpy.create_node('earlier').destroy_node(); rclpy.shutdown()"
    output, errors = run_on(hosts[0], earlier + START + REPORT, {RANGE: "LOCALHOST"})
    assert "error creating node" in errors, output


@pytest.mark.parametrize(
    "settings", [{RANGE: "LOCALHOST"}, {RANGE: "SUBNET", "ROS_LOCALHOST_ONLY": "1"}], ids=str
)
def test_the_environment_is_restored_so_that_later_children_can_start_ros(hosts, settings):
    child = f"subprocess.call([sys.executable, '-c', {ORDINARY_START!r}])"
    program = (
        f"import os, subprocess, sys; before = dict(os.environ){START}print(os.environ == before, {child})"
    )
    output, errors = run_on(hosts[0], program, settings)
    assert output == "True 0\n", errors


def test_a_static_peer_that_cannot_be_found_is_named(hosts):
    _, errors = run_on(hosts[0], START, {RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "10.77.0.2;no..host"})
    assert "InputError: a host of ROS_STATIC_PEERS=10.77.0.2;no..host" in errors


@pytest.mark.parametrize(
    "settings", [{RANGE: "SUBNET"}, {RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "10.77.0.1;10.77.0.2;"}], ids=str
)
def test_a_stalled_link_to_a_listener_holds_up_neither_the_publisher_nor_its_commands(hosts, settings):
    robot, desk = hosts
    listener = start_on(desk, START + LISTEN, settings)
    base = start_on(robot, ORDINARY_START + OBEY, settings)
    try:
        output, errors = run_on(robot, START + STALL_AND_COMMAND, settings)
        assert output, errors
        assert base.wait(HUNG / 10) == 7
    finally:
        for process in (listener, base):
            process.kill()
            process.wait()
    assert 100_000 < json.loads(output)[0]["backlog"] < 3 * BUFFER  # the socket filled, and dropped the rest
