"""The hospital example, driven from the command line and checked by the judge."""

import json
from collections import Counter

from comp_ltl_ros.cli.main import main
from comp_ltl_ros.world.arena import EXAMPLES
from judge import Terms, judge

ROUND = "F(deliver & ward_a) & F(deliver & ward_b) & F(deliver & ward_c)"


def test_one_line_loads_delivers_opens_the_door_and_charges(tmp_path, capsys):
    trace = tmp_path / "trace.csv"
    options = ["--robot", "cart", "--battery", "0.5", "--trace", str(trace), "--json"]
    assert main(["run", "hospital_rounds", ROUND, *options]) == 0
    actions = json.loads(capsys.readouterr().out)["actions"]
    assert Counter(actions) == {"load": 3, "deliver": 3, "open_door": 1, "charge": 1}
    terms = Terms(range=80, battery=0.5)
    faults, word, _ = judge(EXAMPLES / "hospital_rounds.yaml", ROUND, trace, radius=0.25, terms=terms)
    assert faults == []
    assert {"south", "lobby", "north", "door"} <= set().union(*word)
