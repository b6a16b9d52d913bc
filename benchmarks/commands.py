"""Times each command as a whole process, the Python interface and the action, on small and large arenas.

./run python -m benchmarks.commands [--seed N] [--no-ros]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.large_map import write_large_map
from benchmarks.planner_speed import scattered, timed
from comp_ltl_ros import api

REPEATS = 3
FORMULA, TASK = "F(r0 & F r1) & G !r2", "r0 | r1"


def write_scattered(folder, regions, size, seed):
    content = scattered(np.random.default_rng(seed), regions, size, reach=0.8) | {"start": [0.5, 0.5]}
    (file := folder / f"{regions}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(content))))
    return file


def median_seconds(work):
    return timed(work, repeats=REPEATS, keep_translations=True)[0]


def command(*words, environment=None):
    line = [sys.executable, "-m", "comp_ltl_ros.cli.main", *map(str, words)]
    return partial(subprocess.run, line, env=environment, check=True, stdout=subprocess.DEVNULL)


def offline_work(arena, folder):
    planner = api.prepare(arena)
    yield "--help", command("--help")
    yield "check", command("check", arena)
    yield "plan", command("plan", arena, FORMULA)
    yield "plan --plot", command("plan", arena, FORMULA, "--plot", folder / "plan.png")
    yield "world", command("world", arena)
    yield "run", command("run", arena, FORMULA)
    yield "run --plot run.gif", command("run", arena, FORMULA, "--plot", folder / "run.gif")
    yield "skill", command("skill", arena, TASK)
    yield "skill --plot", command("skill", arena, TASK, "--plot", folder / "value.png")
    yield "api.prepare", partial(api.prepare, arena)
    yield "Planner.plan", partial(planner.plan, FORMULA)
    yield "api.simulate", partial(api.simulate, planner, FORMULA)


def ros_work(arena, folder):
    from benchmarks.rig import Rig  # needs ROS

    with Rig(arena, simulator="builtin") as rig:
        rig.revive()
        remote = partial(command, environment=rig.stack.environment)
        yield "send --plan-only", remote("send", FORMULA, "--plan-only")
        yield "stop", remote("stop")
        yield "the action, plan_only", lambda: rig.finish(rig.client.send(FORMULA, plan_only=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-ros", action="store_true")
    args, rows = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arenas = {
            "6 regions": write_scattered(folder, 6, 12, args.seed),
            "60 regions": write_scattered(folder, 60, 38, args.seed),
            "large map": write_large_map(folder, seed=args.seed),
        }
        for arena in arenas.values():
            for source in (offline_work, ros_work)[: 1 if args.no_ros else 2]:
                for title, work in source(arena, folder):
                    rows[title].append(median_seconds(work))
    print(f"{'seconds':24}", *(f"{title:>11}" for title in arenas))
    for title, seconds in rows.items():
        print(f"{title:24}", *(f"{taken:11.3f}" for taken in seconds))


if __name__ == "__main__":
    main()
