"""Work through the command line and the Python interface. The judge reads the traces."""

import csv
import json

import pytest
import yaml

from comp_ltl_ros import api
from comp_ltl_ros.cli.main import main
from judge import Closing, Terms, judge

SITE = {
    "bounds": [0, 0, 6, 3],
    "start": [2, 0.6],
    "rules": ["G !pit"],
    "regions": [
        {"name": "store", "rectangle": [0, 0, 1.2, 1.2], "stop": [0.6, 0.6, 1.57]},
        {"name": "a", "labels": "ward", "rectangle": [0, 2, 1.2, 3]},
        {"name": "b", "labels": "ward", "rectangle": [5, 0, 6, 1.2]},
        {"name": "pit", "rectangle": [2.5, 2.4, 3.5, 3]},
        {"name": "lobby", "rectangle": [3, 0, 4, 1.2]},
        {"name": "dock", "rectangle": [1.6, 2.2, 2.2, 3]},
    ],
    "counters": {"cargo": {"max": 1}},
    "actions": {
        "load": {"at": "store", "changes": {"cargo": 1}, "seconds": 0.5},
        "deliver": {"at": "ward", "changes": {"cargo": -1}},
        "charge": {"at": "dock", "recharge": True, "seconds": 1},
    },
}
ERRAND = "F(deliver & b)"


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(name, *arguments, site=SITE):
        (tmp_path / "site.yaml").write_text(yaml.safe_dump(site))
        main([name, "site.yaml", *map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return command


def test_a_run_with_every_option_satisfies_the_judge(command, tmp_path):
    (tmp_path / "robot.yaml").write_text("drive: differential\nradius: 0.2\nmax_speed: 1\nrange: 20\n")
    options = ["--within", 60, "F load", "--prefer", 0.1, "F a", "--close", 1, "lobby", "--battery", 0.4]
    files = ["--robot", "robot.yaml", "--trace", "trace.csv", "--plot", "run.png"]
    answer = command("run", ERRAND, *options, *files)
    assert (answer["code"], answer["given_up"]) == ("OK", ["F a"])
    assert sorted(answer["actions"]) == ["charge", "deliver", "load"]
    assert answer["estimated_seconds"] > 0
    terms = Terms(
        within=[(60, "F load")],
        wishes=["F a"],
        given_up=answer["given_up"],
        closings=[Closing(1, "lobby")],
        range=20,
        battery=0.4,
    )
    assert judge("site.yaml", ERRAND, "trace.csv", terms=terms).faults == []
    rows = list(csv.DictReader((tmp_path / "trace.csv").read_text().splitlines()))
    assert (float(rows[0]["battery"]), max(float(row["battery"]) for row in rows)) == (0.4, 1)


def test_a_plan_keeps_the_rules_and_names_its_actions(command):
    answer = command("plan", ERRAND, "--prefer", 100, "F pit")
    assert (answer["actions"], answer["given_up"]) == (["load", "deliver"], ["F pit"])
    assert answer["legs"][0]["stop"] == [0.6, 0.6, 1.57]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--within", 1, "F b"], 3, "the earliest that can be had"),
        (["--within", "soon", "F b"], 2, "takes a number from 0 up first, not soon"),
        (["--prefer", 1, "F nowhere"], 2, "nowhere"),
        (["--battery", 0.5], 2, "needs a robot file with a `range`"),
        (["--battery", 50], 2, "a fraction from 0 to 1"),
        (["--close", 5, "nowhere"], 2, "no region nowhere"),
    ],
)
def test_refusals(command, arguments, status, message):
    answer = command("run", ERRAND, *arguments)
    assert (answer["status"], message in answer["message"]) == (status, True), answer["message"]


def test_check_names_the_stops_and_actions_that_are_out_of_reach(command):
    regions = [*SITE["regions"], {"name": "shelf", "rectangle": [5, 2, 6, 3], "stop": [5.95, 2.5]}]
    answer = command("check", site=SITE | {"regions": regions, "actions": {"dig": {"at": "pit"}}})
    assert [entry["region"] for entry in answer["unreachable_stops"]] == ["shelf"]
    assert [entry["action"] for entry in answer["unreachable_actions"]] == ["dig"]
    assert command("check")["message"] == "the arena is valid"


def test_python_makes_actions_fail_and_closes_new_regions():
    planner, spill = api.prepare(api.parse_arena(SITE)), {"rectangle": [3, 0, 3.4, 1]}
    assert api.plan(planner, "F deliver").legs[-1].letter == {"a", "ward"}
    drive = api.simulate(
        planner, "F deliver", closings=[(2, "spill", spill)], perform=lambda _, labels: "a" not in labels
    )
    assert (drive.error, drive.actions, drive.word[-1]) == (None, ("load", "deliver"), {"b", "ward"})
    assert not any("spill" in letter for letter in drive.word)
