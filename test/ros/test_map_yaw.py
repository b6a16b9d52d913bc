"""A map with a yaw, on a real base and in a simulator."""

from time import monotonic, sleep

import pytest
from PIL import Image

from benchmarks.rig import HUNG, write_yaml
from tools.stack import Stack

MAP = {"resolution": 0.1, "origin": [0, 0, 0.3], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.2}
REAL_BASE = ("robot.launch.xml", {"robot": "diff_drive"}, ["region_labeler"])
SIMULATION = ("arena.launch.xml", {"simulator": "builtin"}, ["region_labeler", "simulator"])


@pytest.mark.parametrize(
    ("launch", "keys", "status", "line"),
    [
        (REAL_BASE, {}, 2, "add `map_yaw: ignore`"),
        (REAL_BASE, {"map_yaw": "ignore"}, None, "]: ready"),
        (SIMULATION, {}, None, "]: ready"),
    ],
)
def test_only_a_real_base_needs_to_be_told_what_the_yaw_means(tmp_path, launch, keys, status, line):
    Image.new("L", (40, 40), 254).save(tmp_path / "map.pgm")
    write_yaml(tmp_path / "map.yaml", {"image": "map.pgm", **MAP})
    arena = write_yaml(tmp_path / "arena.yaml", {"map": "map.yaml", "start": [1, 2], **keys})
    file, arguments, nodes = launch
    with (log := tmp_path / "log").open("w") as output:
        stack = Stack(file, {"arena": arena, **arguments}, log=output)
        stack.commands = {name: stack.commands[name] for name in nodes}  # all nodes load an arena alike
        with stack:
            processes, end = stack.processes.values(), monotonic() + HUNG
            while log.read_text().count("]: ready") < len(nodes) and monotonic() < end:
                if any(process.poll() is not None for process in processes):
                    break
                sleep(0.05)
            assert {process.poll() for process in processes} == {status}, log.read_text()
    assert log.read_text().count(line) == len(nodes)
