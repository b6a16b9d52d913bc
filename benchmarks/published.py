"""Reads other projects' maps, layouts and formulas from their own repositories.

`folder` holds one checkout of each, under the repository's name. docs/benchmarks.md has the commands.
"""

import ast
import pickle
import runpy
import struct
from pathlib import Path

import yaml

FOLDER_HELP = "the folder of public checkouts that docs/benchmarks.md describes"
MAPS = (
    "navigation2/nav2_bringup/maps/depot.yaml",
    "navigation2/nav2_bringup/maps/tb3_sandbox.yaml",
    "aws-robomaker-small-warehouse-world/maps/005/map.yaml",
)
ZONE_LAYOUTS = 50


def map_file(folder, number):
    """Return one of the maps. Consecutive numbers take them in turn."""
    return _file(folder, MAPS[number % len(MAPS)])


def zone_layouts(folder):
    """Return DeepLTL's evaluation layouts: `agent_rot`, and the centres of `agent` and of each zone."""
    worlds = "deep-ltl/eval_datasets/PointLtl2-v0/worlds"
    return [read_layout(_file(folder, f"{worlds}/world_info_{n}.pkl")) for n in range(ZONE_LAYOUTS)]


def read_layout(path):
    with path.open("rb") as file:
        world = _DataUnpickler(file).load().state
    # An array's pickled state ends in its bytes, which here are two little-endian doubles.
    centres = {
        name: list(struct.unpack("<2d", array.state[-1]))
        for name, array in world["layout"].items()
        if name == "agent" or "zone" in name
    }
    return {"agent_rot": world["world_config_dict"]["agent_rot"], **centres}


def zone_formulas(folder):
    """Return GenZ-LTL's evaluation formulas for ZoneEnv, by family."""
    finite, infinite = (
        _literal(_file(folder, f"GenZ-LTL/src/evaluation/eval_test_tasks_{kind}.py"), "env_to_tasks")
        for kind in ("finite", "infinite")
    )
    zones = "PointLtlSafety2-v0"
    return {"simple": finite[zones][:4], "nested": finite[zones][4:], "infinite": infinite[zones]}


def mission_patterns(folder):
    """Return a formula for each pattern and size in Lang2LTL's sampler. This runs the sampler's code."""
    sampler = runpy.run_path(str(_file(folder, "Lang2LTL/formula_sampler.py")))
    # It returns the formula with every permutation of its names, and `debug` makes it parse them with Spot.
    return [
        str(sampler["sample_formulas"](pattern, size, debug=True)[0][0])
        for pattern, sizes in sampler["TYPE2NPROPS"].items()
        for size in sizes
    ]


def semltl_formulas(folder):
    """Return SemLTL's evaluation formulas, by the name of their file."""
    root = _file(folder, "semltl/conf/formulas/custom.yaml").parent
    return {
        str(path.relative_to(root)): yaml.safe_load(path.read_text()) for path in sorted(root.rglob("*.yaml"))
    }


def _file(folder, name):
    if not (path := Path(folder, name)).is_file():
        raise SystemExit(f"{path} is missing; docs/benchmarks.md has the commands that get it")
    return path


def _literal(script, variable):
    """Return the constant that a Python script assigns to a variable, without running the script."""
    for statement in ast.parse(script.read_text()).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == variable:
            return ast.literal_eval(statement.value)
    raise SystemExit(f"{script} does not set {variable}; check out the commit in docs/benchmarks.md")


class _PickledObject:
    """Stands in for every class and function that a pickle names, and only keeps the state it is given."""

    def __init__(self, *arguments):
        self.state = None

    def __setstate__(self, state):
        self.state = state


class _DataUnpickler(pickle.Unpickler):
    """Imports nothing, so that a pickle cannot run code."""

    def find_class(self, module, name):
        return _PickledObject
