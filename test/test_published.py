"""The benchmarks read other projects' files as data, and say which file is missing."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import published


class Trap:
    """Creates a file when it is unpickled in the ordinary way."""

    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_a_layout_is_read_without_running_its_pickle(tmp_path):
    layout = {"agent": np.array([1.0, 2.0]), "ltl_wall0": np.zeros(2), "blue_zone0": np.array([-0.5, 0.25])}
    world = SimpleNamespace(layout=layout, world_config_dict={"agent_rot": 3.0}, trap=Trap(tmp_path / "ran"))
    (file := tmp_path / "world.pkl").write_bytes(pickle.dumps(world, protocol=4))
    assert published.read_layout(file) == {"agent_rot": 3.0, "agent": [1, 2], "blue_zone0": [-0.5, 0.25]}
    assert not (tmp_path / "ran").exists()
    pickle.loads(file.read_bytes())
    assert (tmp_path / "ran").exists()


def test_formulas_are_read_without_running_their_script(tmp_path):
    (folder := tmp_path / "GenZ-LTL/src/evaluation").mkdir(parents=True)
    for kind, formulas in [("finite", list("abcdefgh")), ("infinite", ["i"])]:
        script = f"raise RuntimeError\nenv_to_tasks = { ({'PointLtlSafety2-v0': formulas}) }"
        (folder / f"eval_test_tasks_{kind}.py").write_text(script)
    assert published.zone_formulas(tmp_path) == {"simple": [*"abcd"], "nested": [*"efgh"], "infinite": ["i"]}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"depot\.yaml is missing; docs/benchmarks\.md"):
        published.map_file(tmp_path, 0)
