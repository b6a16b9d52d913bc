"""Nodes that are killed or shut down while the robot drives at speed."""

import signal

import pytest

from benchmarks.rig import Rig, write_parameters
from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.nodes.transport import shares_memory

MISSION = "F far & G !pit"
DOORWAY = 3.7  # a robot that stops soon after it is up to speed stays short of this


@pytest.fixture(scope="module")
def running(rooms_file, tmp_path_factory):
    parameters = write_parameters(tmp_path_factory.mktemp("faults") / "params.yaml", give_up=1)
    with Rig(rooms_file, simulator="builtin", params_file=parameters) as rig:
        yield rig


@pytest.fixture
def rig(running):
    """Each test's goal also shows that the node which the test before it ended has rejoined."""
    running.revive()
    running.reset()
    return running


def test_no_node_shares_memory_that_a_killed_one_could_leave_locked(rig):
    assert [name for name, process in rig.stack.processes.items() if shares_memory(process.pid)] == []
    assert shares_memory()  # this process has ROS's own set-up, like a base's driver


def end(rig, name, number):
    rig.stack.processes[name].send_signal(number)
    rig.until(lambda: rig.stack.processes[name].poll() is not None)
    return rig.stack.processes[name].returncode


@pytest.mark.parametrize(
    ("name", "number", "code"),
    [
        ("planner", signal.SIGKILL, Code.NODE_LOST),
        ("planner", signal.SIGINT, Code.SHUT_DOWN),
        ("region_labeler", signal.SIGKILL, Code.NODE_LOST),
        ("policy_executor", signal.SIGKILL, Code.NODE_LOST),
        ("policy_executor", signal.SIGTERM, Code.SHUT_DOWN),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_robot_stops_and_the_client_learns_which_node_ended(rig, name, number, code):
    mission = rig.send_and_speed_up(MISSION)
    assert end(rig, name, number) == (-number if number is signal.SIGKILL else 0)
    outcome = mission.wait()
    assert (outcome.code, name in outcome.message) == (code, True), outcome.message
    rig.wait_for_rest()
    assert rig.point[0] < DOORWAY


def test_stop_says_when_a_node_was_not_reached(rig):
    end(rig, "planner", signal.SIGINT)
    with rig.another_client() as newcomer, pytest.raises(MissionError, match="nothing serves execute_ltl"):
        newcomer.stop()


def test_a_paused_simulator_ends_the_goal(rig):
    mission = rig.send_and_speed_up(MISSION)
    rig.stack.processes["simulator"].send_signal(signal.SIGSTOP)
    try:
        assert "paused" in rig.finish(mission, Code.NO_CLOCK).message
    finally:
        rig.stack.processes["simulator"].send_signal(signal.SIGCONT)
    rig.wait_for_rest()
    assert rig.point[0] < DOORWAY


def test_a_killed_simulator_ends_the_goal_and_its_successor_is_driven(rig):
    mission = rig.send_and_speed_up(MISSION)
    end(rig, "simulator", signal.SIGKILL)
    rig.finish(mission, Code.NO_CLOCK)
    rig.track.clear()
    rig.revive()  # its clock starts from zero again
    rig.finish(rig.client.send("F kitchen"))
