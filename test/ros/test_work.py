"""Actions, counters, the battery, closings and reloads, through the nodes and the built-in simulator."""

import csv
import math

import pytest
import rclpy
from rclpy.action import ActionServer, CancelResponse
from sensor_msgs.msg import BatteryState

from benchmarks.rig import Rig, write_parameters, write_yaml
from comp_ltl_interfaces.action import Perform
from comp_ltl_ros.errors import Code, InputError
from comp_ltl_ros.nodes.arena_node import ArenaNode
from comp_ltl_ros.nodes.battery import BatterySource

# `hall` lies on the straight way from the start to `ward`.
SITE = {
    "bounds": [0, 0, 5, 3],
    "start": [0.6, 0.6],
    "regions": [
        {"name": "store", "rectangle": [0, 0, 1.4, 1.2]},
        {"name": "hall", "rectangle": [2.2, 0, 2.8, 1.2]},
        {"name": "ward", "rectangle": [3.8, 0, 5, 1.2], "stop": [4.4, 0.6]},
        {"name": "dock", "rectangle": [0, 1.8, 1.2, 3]},
    ],
    "events": ["go"],
    "counters": {"cargo": {"max": 2}},
    "actions": {
        "load": {"at": "store", "changes": {"cargo": 1}, "seconds": 1},
        "deliver": {"at": "ward", "changes": {"cargo": -1}},
        "charge": {"at": "dock", "recharge": True, "seconds": 0.5},
    },
}
ROBOT = {"drive": "force", "radius": 0.2, "max_speed": 1.0, "range": 100}


class Server:
    """A user's server that holds each goal until the test ends it."""

    def __init__(self, rig, name):
        self.rig, self.goals, self.answers = rig, [], {}
        self._server = ActionServer(
            rig.node,
            Perform,
            name,
            self._execute,
            handle_accepted_callback=self.goals.append,
            cancel_callback=lambda goal: CancelResponse.ACCEPT,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self._server.destroy()

    def await_goal(self, count):
        self.rig.until(lambda: len(self.goals) >= count)
        return self.goals[count - 1]

    def end(self, count, success=True):
        goal = self.await_goal(count)
        self.answers[bytes(goal.goal_id.uuid)] = Perform.Result(success=success, message="as told")
        goal.execute()
        self.rig.until(lambda: not goal.is_active)

    def _execute(self, goal):
        goal.succeed()
        return self.answers[bytes(goal.goal_id.uuid)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def running(folder):
    arena, robot = write_yaml(folder / "site.yaml", SITE), write_yaml(folder / "robot.yaml", ROBOT)
    options = {"robot": robot, "params_file": write_parameters(folder / "params.yaml", timeout=0.5)}
    with Rig(arena, simulator="builtin", speed=3, battery=0.12, **options) as rig:
        rig.revive()
        yield rig


@pytest.fixture
def rig(running):
    running.reset()
    running.client.set_counter("cargo", 0)
    return running


def test_the_simulator_does_actions_and_a_low_battery_is_charged_first(rig, folder):
    levels = []
    rig.node.create_subscription(BatteryState, "battery_state", lambda s: levels.append(s.percentage), 10)
    rig.until(lambda: levels)
    terms = "--within", "200", "F ward", "--prefer", "0", "G !dock"
    answer = rig.command("send", "F deliver", *terms, "--trace", folder / "trace.csv", "--json")
    assert answer["code"] == "OK", answer["message"]
    assert (sorted(answer["actions"]), answer["given_up"]) == (["charge", "deliver", "load"], ["G !dock"])
    assert ["deliver", "ward"] in answer["word"]
    with (folder / "trace.csv").open() as trace:
        assert [row["cargo"] for row in csv.DictReader(trace) if "1" in (row["load"], row["deliver"])] == [
            "1",
            "0",
        ]
    assert answer["estimated_seconds"] > 1.5
    assert math.dist(rig.point, (4.4, 0.6)) < 0.05
    rig.until(lambda: 0.9 < levels[-1] < 0.97)
    assert levels[0] == pytest.approx(0.12)
    assert "earliest" in rig.finish(rig.client.send("true", within=[(0.5, "F store")]), Code.NO_PLAN).message


def test_an_added_formula_joins_the_running_mission(rig):
    first = rig.client.send("F(load & F ward) & GF store & GF dock")
    rig.finish(rig.client.send("G !store", add=True), Code.NO_PLAN)
    second = rig.client.send("F deliver", add=True)
    rig.until(lambda: any("deliver" in letter for letter in rig.client.status()["word"]))
    second.cancel()
    outcomes = [rig.finish(mission, Code.CANCELLED) for mission in (first, second)]
    assert outcomes[0].actions == outcomes[1].actions == ("load", "deliver")


def test_a_mission_goes_on_through_a_closing_and_a_reload(rig, folder):
    mission = rig.client.send("(!load U go) & F deliver")
    rig.until(lambda: mission.progress and mission.progress.phase == "waiting")
    rig.client.pause()
    assert rig.command("close", "spill", "--circle", "0.6", "0.6", "0.25") == "spill is closed\n"
    assert rig.client.status()["phase"] == "paused"
    try:
        write_yaml(folder / "site.yaml", SITE | {"rulez": []})
        with pytest.raises(InputError, match=r"line .*rulez: unknown key"):
            rig.client.reload()
        write_yaml(folder / "site.yaml", {"bounds": SITE["bounds"]})
        with pytest.raises(InputError, match="the running mission speaks of deliver, go, load"):
            rig.client.reload()
        write_yaml(folder / "site.yaml", SITE | {"rules": ["G !hall"]})
        rig.client.reload()
        rig.client.resume()
        rig.client.set_event("go", True)
        rig.until(lambda: rig.point[1] > 1.2)
        rig.client.open_region("spill")
        outcome = rig.finish(mission)
    finally:
        write_yaml(folder / "site.yaml", SITE)
        rig.client.reload()
    assert outcome.actions == ("load", "deliver")
    assert any("spill" in letter for letter in outcome.word)
    assert rig.visited() == ["store", "ward"]


def test_an_action_is_not_sent_to_two_servers(rig):
    with Server(rig, "perform") as server:
        # Until the planner has found this server it takes goals, so these must never come to an action.
        def is_refused():
            mission = rig.client.send("F(ward & F load)")
            rig.until(lambda: mission.outcome or (mission.progress and mission.progress.skill))
            mission.cancel()
            return "simulate_actions:=false" in mission.wait().message

        rig.until(is_refused)
        assert not server.goals


def test_a_real_base_with_a_range_needs_a_battery_level(rig, folder):
    files = ["-p", f"arena:={folder / 'site.yaml'}", "-p", f"robot:={folder / 'robot.yaml'}"]
    rclpy.init(args=["--ros-args", "-r", "__ns:=/real", *files], domain_id=rig.stack.domain)
    try:
        battery = BatterySource(node := ArenaNode("planner"))
        assert "nothing publishes /real/battery_state" in str(battery.fault())
        states = node.create_publisher(BatteryState, "battery_state", 1)
        for fields, level in (
            ({"percentage": math.nan, "charge": 1.0, "capacity": 4.0}, 0.25),
            ({"percentage": 50.0}, 0.5),
            ({"percentage": 1.0}, 0.01),
        ):
            while battery.level != level:
                states.publish(BatteryState(**fields))
                rig.run_for(0.05)
                node.inputs.catch_up()
        assert battery.fault() is None
    finally:
        rclpy.shutdown()


class TestOwnServer:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _planner_asks_elsewhere(cls, running):
        with running.restarted_with("planner", "-r", "perform:=ours"):
            cls.await_planner(running)
            yield

    @staticmethod
    def await_planner(rig):
        rig.revive()
        with rig.another_client() as newcomer:
            rig.until(lambda: newcomer.finds_planner(1))

    def test_no_server_is_a_fault(self, rig):
        assert "nothing serves /ours" in rig.finish(rig.client.send("F load"), Code.NO_ACTION_SERVER).message

    def test_an_action_that_outlives_its_mission_is_counted(self, rig):
        with Server(rig, "ours") as server:
            mission = rig.client.send("F load")
            server.end(1, success=False)
            goal = server.await_goal(2)
            assert (goal.request.name, goal.request.labels) == ("load", ["store"])
            mission.cancel()
            assert rig.finish(mission, Code.CANCELLED).actions == ()
            rig.until(lambda: goal.is_cancel_requested)
            server.end(2)
            rig.until(lambda: rig.client.status()["counters"] == {"cargo": 1})
            assert rig.finish(rig.client.send("cargo")).word == ({"cargo", "store"},)

    def test_an_action_and_a_closing_outlive_the_planner_and_the_labeler(self, rig):
        rig.client.close_region("spill", rectangle=(2, 2, 3, 3))
        with Server(rig, "ours") as server:
            rig.client.send("F load")
            server.await_goal(1)
            rig.kill("planner", "region_labeler")
            server.end(1)
            shown = rig.command("status", "--timeout", "0.1")
            assert shown.endswith("counters: cargo 0\nclosed: spill\ndoing load\n")
            self.await_planner(rig)
            rig.client.resume()
            status = rig.status_once("ended")
            assert (status["code"], status["counters"], len(server.goals)) == ("OK", {"cargo": 1}, 1)
            assert status["closings"] == [{"name": "spill", "rectangle": [2, 2, 3, 3]}]
        rig.client.open_region("spill")

    def test_an_unknown_outcome_waits_to_be_told(self, rig):
        with Server(rig, "ours") as server:
            mission = rig.client.send("F load")
            server.await_goal(1)
            with pytest.raises(InputError, match="no action has an unknown outcome"):
                rig.client.set_outcome(True)
        with Server(rig, "ours") as server:
            assert rig.status_once("unsure")["action"] == {
                "name": "load",
                "labels": ["store"],
                "unknown": True,
            }
            assert rig.command("outcome", "done") == "the action counts as done\n"
            assert (rig.finish(mission).actions, server.goals) == (("load",), [])
