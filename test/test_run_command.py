"""`comp-ltl run` with events and dwells. The judge reads the traces."""

import json

import numpy as np
import pytest
import yaml

from comp_ltl_ros.cli.main import main
from judge import judge

pytestmark = pytest.mark.parametrize("robot", ["ball", "diff_drive"])


@pytest.fixture
def run(robot, tmp_path, capsys):
    def run(arena, formula, *events, laps=None):
        """Return the JSON object and the rows of the trace."""
        (file := tmp_path / "arena.yaml").write_text(yaml.safe_dump(arena))
        timetable = [str(part) for event in events for part in ("--event", *event)]
        trace = tmp_path / "trace.csv"
        assert not main(
            ["run", str(file), formula, "--robot", robot, "--trace", str(trace), "--json", *timetable]
        )
        assert judge(file, formula, trace, laps=laps).faults == []
        return json.loads(capsys.readouterr().out), np.loadtxt(trace, delimiter=",", skiprows=1)

    return run


def test_an_event_that_a_patrol_does_not_name_changes_nothing(run):
    regions = [{"name": "a", "circle": [2, 2, 0.6]}, {"name": "c", "circle": [9, 4, 0.6]}]
    arena = {"bounds": [0, 0, 10, 5], "start": [1, 1], "regions": regions, "events": ["door"]}
    flips = [(second, "door", ("off", "on")[second % 2]) for second in range(1, 200)]
    (_, calm), (_, flipped) = run(arena, "GF a & GF c", laps=2), run(arena, "GF a & GF c", *flips, laps=2)
    assert np.array_equal(calm[:, :4], flipped[:, :4])


def test_a_dwell_is_served_where_the_mission_starts(run):
    regions = [
        {"name": "counter", "circle": [2, 2, 0.6], "dwell": 30},
        {"name": "home", "circle": [8, 2, 0.6]},
    ]
    _, rows = run({"bounds": [0, 0, 10, 4], "start": [2, 2], "regions": regions}, "F(counter & F home)")
    assert (rows[rows[:, 0] <= 30, 1:3] == 2).all()


def test_the_robot_waits_at_a_closed_door(run):
    regions = [{"name": "door", "rectangle": [9, 0, 10, 3]}, {"name": "ward", "rectangle": [10, 0, 12, 3]}]
    arena = {"bounds": [0, 0, 12, 3], "start": [1, 1.5], "regions": regions, "events": ["open"]}
    _, rows = run(arena, "F ward & G(!open -> !door)", (40, "open", "on"))
    assert 8.5 < rows[rows[:, 0] < 40][-1, 1] < 9


def test_each_plan_is_reported_as_far_as_it_was_followed(run):
    arena = {
        "bounds": [0, 0, 10, 6],
        "start": [1, 1],
        "obstacles": [{"rectangle": [4.8, 1.5, 5.2, 4.5]}],
        "regions": [
            {"name": "b", "circle": [8, 1, 0.4]},
            {"name": "door", "rectangle": [4.6, 0, 5.4, 1.5]},
            {"name": "gap", "rectangle": [4.6, 4.5, 5.4, 6]},
        ],
        "events": ["closed"],
    }
    report, _ = run(arena, "F b & G(closed -> !door)", (2, "closed", "on"))
    first, second = report["plans"]
    assert first["length"] < 2.5 < second["length"]
    assert not any("door" in leg["labels"] for leg in report["legs"])
    assert report["length"] == pytest.approx(report["driven_length"], rel=0.1)
