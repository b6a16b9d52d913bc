"""`comp-ltl check` and `plan`, and what all commands share."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import spot
from PIL import Image

from comp_ltl_ros.cli.main import main

MISSION = "F(blue & box & F(purple & sphere)) & G !white"
ODD_NAME = r"$\frac{1$ <b>&amp; \N"
ARENA = f"""
bounds: [0, 0, 8, 4]
start: [1, 1]
obstacles: [{{rectangle: [6, 0, 6.2, 4]}}]
regions:
  - {{name: a, circle: [3, 0, 1]}}
  - {{name: '{ODD_NAME}', circle: [3, 3, 0.5]}}
  - {{name: walled, circle: [7, 2, 0.5]}}
  - {{name: away, circle: [70, 2, 0.5]}}
"""


@pytest.fixture
def arena(tmp_path):
    (tmp_path / "arena.yaml").write_text(ARENA)
    return str(tmp_path / "arena.yaml")


@pytest.fixture
def answer(capsys):
    def answer(*arguments):
        status = main([*map(str, arguments), "--json"])
        report = json.loads(capsys.readouterr().out)
        assert report["status"] == status
        return report

    return answer


def test_a_plan_as_json(answer):
    report = answer("plan", "paper_arena", MISSION.replace("F", "eventually "), "--tight")
    assert (report["status"], report["formula"], report["optimal"]) == (0, MISSION, True)
    assert report["skills"] == ["blue & box", "!blue & !box", "purple & sphere"]
    assert (report["length"], report["cycle_length"]) == (pytest.approx(12.44, abs=0.05), 0)
    assert {"load_seconds", "plan_seconds", "message"} <= report.keys()


def test_options_reach_the_planner(answer, arena):
    for options, length in [((), 1.25), (("--tight",), 1.05), (("--tight", "--margin", 0.2), 1.2)]:
        report = answer("plan", arena, "F a", "--start", 3, 2, *options)
        assert report["length"] == pytest.approx(length, abs=0.01)
    assert answer("plan", arena, "F(a & F !a)", "--abstraction", "pruned")["optimal"] is False


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["F walld"], 2, "did you mean walled"),
        (["F (a"], 2, "column 5"),
        (["X[100000] a"], 2, "limit"),
        (["F a", "--start", 6.1, 1], 2, "inside a wall"),
        (["F a", "--start", 0.1, 1], 2, "less than the robot's radius"),
        (["F a", "--detour", -1], 2, "detour"),
        (["F a", "--detour", "nan"], 2, "detour"),
        (["F a", "--margin", -1], 2, "margin"),
        (["F a", "--plot", "picture.txt"], 2, "must end in"),
        (["F a", "--plot", "nowhere/picture.png"], 2, "no folder"),
        (["F a", "--robot", "tank"], 2, "tank"),
        ([], 2, "FORMULA"),
        (["F walled"], 3, "walled off"),
        (["F a & G !a"], 3, "contradicts itself"),
    ],
)
def test_failures_have_a_status_and_a_cause(answer, arena, arguments, status, cause):
    report = answer("plan", arena, *arguments)
    assert report["status"] == status
    assert cause in report["message"]


def test_a_missing_arena_lists_the_examples(capsys):
    assert main(["check", "papers_arena"]) == 2
    assert "paper_arena" in capsys.readouterr().err


def test_check_lists_propositions_and_unreachable_regions(capsys, arena):
    assert main(["check", arena]) == 0
    printed = capsys.readouterr().out
    assert f"propositions: {ODD_NAME}, a, away, walled" in printed
    assert "unreachable: walled: it is walled off" in printed
    assert "unreachable: away: it lies outside the map, which spans x from 0 to 8 m" in printed
    assert "unreachable: a:" not in printed
    assert main(["check", arena, "F walled"]) == 3


def test_names_stay_text_in_every_file_written(answer, arena, tmp_path):
    plot, system, automaton = (tmp_path / name for name in ("plot.png", "system.dot", "automaton.hoa"))
    formula = f'F "{ODD_NAME}"'
    assert (
        answer("plan", arena, formula, "--plot", plot, "--system", system, "--automaton", automaton)["status"]
        == 0
    )
    assert Image.open(plot).width > 500
    assert [atom.ap_name() for atom in spot.automaton(str(automaton)).ap()] == [ODD_NAME]
    assert r'"$\\frac{1$ <b>&amp;amp; \\N @' in system.read_text()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_both_systems_with_names_as_typed(answer, arena, tmp_path):
    answer("plan", arena, "F a", "--abstraction", "pruned", "--system", tmp_path / "system.svg")
    texts = list(ElementTree.parse(tmp_path / "system.svg").getroot().itertext())
    assert {"before pruning", "after pruning", ODD_NAME} <= set(texts)


def test_a_run_is_animated(answer, tmp_path):
    assert (
        answer("run", "paper_arena", "F(purple & box) & G !white", "--plot", tmp_path / "run.gif")["status"]
        == 0
    )
    assert Image.open(tmp_path / "run.gif").n_frames > 10


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["plan", "paper_arena", MISSION], {"torch", "rclpy", "spot", "matplotlib"}),
        (["run", "--help"], {"numpy"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "comp_ltl_ros.cli.main", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "comp_ltl_ros.errors" in imported
    assert not imported & unwanted
