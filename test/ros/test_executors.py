"""What every executor promises, with real nodes. With `none`, a driver of the test's own moves the robot."""

import math

import pytest
from geometry_msgs.msg import Twist
from rclpy.action import ActionClient

from benchmarks.nav2_rig import Nav2Rig, server_program
from benchmarks.rig import ROOMS, Rig, write_yaml
from comp_ltl_interfaces.action import ExecuteSkills
from comp_ltl_ros.errors import Code

# A straight drive from the start meets each region in turn.
CORRIDOR = ROOMS | {
    "start": [0.6, 0.8, 0],
    "regions": [
        {"name": "hall", "rectangle": [0.9, 0, 1.3, 4]},
        {"name": "desk", "rectangle": [1.6, 0, 2.6, 4], "dwell": 0.5},
        {"name": "pit", "circle": [3.2, 3, 0.4]},
    ],
}


class OtherDriver:
    """Drives straight on until the robot's x reaches `until`."""

    def __init__(self, rig):
        self.until, self._rig = -math.inf, rig
        self._commands = rig.node.create_publisher(Twist, "cmd_vel", 1)
        rig.node.create_timer(0.02, self._step)

    def _step(self):
        if self._rig.track and self._rig.point[0] < self.until:
            command = Twist()
            command.linear.x = 0.5
            self._commands.publish(command)


@pytest.fixture(scope="module", params=["skills", "nav2", "none"])
def running(request, tmp_path_factory):
    arena = write_yaml(tmp_path_factory.mktemp("arena") / "corridor.yaml", CORRIDOR)
    if request.param != "nav2":
        rig = Rig(arena, robot="diff_drive", simulator="builtin", speed=2, executor=request.param)
    elif server_program():
        rig = Nav2Rig(arena, "PurePursuit", robot="diff_drive")
    else:
        pytest.skip("Nav2 is not installed")
    with rig:
        rig.executor, rig.other_driver = request.param, OtherDriver(rig) if request.param == "none" else None
        rig.revive()
        yield rig


@pytest.fixture
def rig(running):
    if running.other_driver:
        running.other_driver.until = -math.inf
    running.reset()
    return running


def start(rig, formula):
    mission = rig.client.send(formula)
    rig.until(lambda: mission.outcome or (mission.progress and mission.progress.phase != "planning"))
    if rig.other_driver:
        rig.other_driver.until = 1.8
    return mission


def test_a_mission_succeeds_at_rest_after_its_visits_and_its_dwell(rig):
    outcome = rig.finish(start(rig, "F(hall & F desk) & G !pit"))
    assert outcome.word == (set(), {"hall"}, set(), {"desk"})
    assert rig.visited() == ["hall", "desk"]
    assert max(speed for time, _, _, speed in rig.track if time > rig.track[-1][0] - 0.4) < 0.02


def test_a_violation_ends_the_goal(rig):
    mission = start(rig, "F desk & G !pit")
    rig.place(3.2, 3)
    assert "pit" in rig.finish(mission, Code.VIOLATED).message


def test_stop_cancels_the_goal_and_no_command_of_ours_follows(rig):
    mission = start(rig, "F desk")
    rig.until(lambda: rig.speed > 0.1)
    assert rig.client.stop() == 1
    rig.finish(mission, Code.CANCELLED)
    if rig.other_driver:
        rig.other_driver.until = -math.inf
    rig.wait_for_rest()
    stopped_at = rig.point
    rig.run_for(0.5)
    assert math.dist(stopped_at, rig.point) < 0.01


def test_only_an_executor_that_drives_takes_skills(rig):
    action = ActionClient(rig.node, ExecuteSkills, "execute_skills")
    rig.until(action.server_is_ready)
    handle = rig.client.answer(action.send_goal_async(ExecuteSkills.Goal(tasks=["hall"])), "execute_skills")
    rig.until((answer := handle.get_result_async()).done)
    action.destroy()
    expected = (Code.BAD_INPUT, []) if rig.executor == "none" else (Code.OK, ["hall"])
    assert (answer.result().result.error_code, rig.visited()) == expected
