"""Drives the same random missions through Nav2's controller server and with the skills, and judges them.

./run python -m benchmarks.nav2 --missions 30 --maps PUBLIC
./run python -m benchmarks.nav2 --drivers MPPI --arenas 2 3 --log server.log

Nav2's packages must be in the environment. The built-in simulator has a laser, and runs in real time for the
server, which has config/nav2_params.yaml. Times are simulated seconds from goal to result.
"""

import argparse
import json
import math
import tempfile
from collections import Counter, defaultdict, deque
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist

from benchmarks import missions, published
from benchmarks.driving import LAPS, MISSIONS_PER_ARENA, judged_faults
from benchmarks.nav2_rig import Nav2Rig, server_program
from benchmarks.rig import Rig, write_yaml
from comp_ltl_ros.errors import Code, NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.dynamics import State
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

ROBOT = "diff_drive"
DRIVERS = ("PurePursuit", "MPPI", "skills")


def arenas(args):
    """Yield each arena's number and content, and those of its missions that have a plan and need a drive."""
    robot, left = PRESETS[ROBOT], args.missions
    for number in count():
        random = np.random.default_rng([args.seed, number])
        if args.maps and number % 2 == 0:
            content = missions.mapped(random, robot.radius, published.map_file(args.maps, number // 2))
        else:
            content = missions.building(random, robot.radius)
        planner = Planner(build_roadmap(parse_arena(content), robot))
        drawn = (missions.random_mission(random, content, robot.radius) for _ in count())
        driven = (mission for mission in drawn if needs_a_drive(planner, mission))
        chosen = list(islice(driven, min(MISSIONS_PER_ARENA, left)))
        yield number, json.loads(json.dumps(content | {"start": chosen[0].start})), chosen
        if not (left := left - len(chosen)):
            return


def needs_a_drive(planner, mission):
    try:
        return bool(planner.plan(mission.formula, mission.start[:2]).legs)
    except NoPlanError:
        return False


class Share:
    """Sums the speeds commanded to the robot, and those among them that are Nav2's, unchanged."""

    def __init__(self, node, counts):
        self._proposed, self._counts = deque(maxlen=10), counts
        node.create_subscription(Twist, "cmd_vel_unguarded", lambda twist: self._proposed.append(twist), 100)
        node.create_subscription(Twist, "cmd_vel", self._on_command, 100)

    def _on_command(self, command):
        speed = command.linear.x
        self._counts["commanded"] += abs(speed)
        if any(math.isclose(speed, proposed.linear.x) for proposed in self._proposed):
            self._counts["commanded by Nav2"] += abs(speed)


def drive(rig, arena_file, mission):
    """Return a mission's faults, its time and its replans."""
    rig.reset(mission.start)
    outcome, trace, robot = rig.client.send(mission.formula, laps=LAPS).wait(), Trace(), PRESETS[ROBOT]
    for time, x, y, _ in rig.track:
        trace.record(time, State(x, y))
    (trace_file := arena_file.with_name("trace.csv")).write_text(trace.csv())
    patrol = bool(outcome.plan and outcome.plan.cycle)
    faults = judged_faults(arena_file, mission.formula, trace_file, robot, patrol=patrol)
    faults += [outcome.message] * (outcome.code is not Code.OK)
    return faults, rig.track[-1][0] - rig.track[0][0], outcome.replans


def run(args, folder, log):
    counts, times = defaultdict(Counter), defaultdict(dict)
    for number, content, chosen in arenas(args):
        arena_file = write_yaml(folder / "arena.yaml", content)
        for driver in args.drivers if args.arenas is None or number in args.arenas else ():
            if driver == "skills":
                rig = Rig(arena_file, robot=ROBOT, simulator="builtin", speed=2)
            else:
                rig = Nav2Rig(arena_file, driver, robot=ROBOT, log=log)
            with rig:
                rig.revive()
                Share(rig.node, counts[driver])
                for index, mission in enumerate(chosen):
                    faults, seconds, replans = drive(rig, arena_file, mission)
                    counts[driver].update(missions=1, right=not faults, replans=replans)
                    if not faults:
                        times[number, index][driver] = seconds
                    ending = f"{faults or 'right'}, {seconds:.1f} s, {replans} replans"
                    print(f"{number}.{index} {driver}: {mission.formula}: {ending}", flush=True)
    shared = [row for row in times.values() if len(row) == len(args.drivers)]
    for driver, own in counts.items():
        print(
            f"{driver}: {own['right']} of {own['missions']} right, {own['replans']} replans, "
            f"{sum(row[driver] for row in shared):.0f} s for the {len(shared)} that all got right, "
            f"{own['commanded by Nav2'] / max(own['commanded'], 1):.0%} of the metres by Nav2's own commands"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--missions", type=int, default=30)
    parser.add_argument("--seed", type=int, default=13)
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, default=DRIVERS)
    parser.add_argument("--arenas", nargs="+", type=int, help="drive only in the arenas with these numbers")
    parser.add_argument("--log", type=Path, help="a file for the controller server's output")
    parser.add_argument(
        "--maps", type=Path, help=f"make every second arena a map from {published.FOLDER_HELP}"
    )
    args = parser.parse_args()
    if set(args.drivers) != {"skills"} and server_program() is None:
        parser.error("Nav2's controller server and nav2_msgs are not in this environment")
    with tempfile.TemporaryDirectory() as folder, args.log.open("w") if args.log else nullcontext() as log:
        run(args, Path(folder), log)


if __name__ == "__main__":
    main()
