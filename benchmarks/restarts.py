"""Kills one or two nodes at random moments, restarts them and resumes. The judge reads the odometry.

./run python -m benchmarks.restarts [--kills N] [--robot ROBOT] [--seed N]
"""

import argparse
import itertools
import math
import tempfile
from collections import Counter
from pathlib import Path
from time import monotonic

import numpy as np

from benchmarks.rig import ROOMS, Rig, write_yaml
from comp_ltl_ros.errors import MissionError
from comp_ltl_ros.sim.trace import Trace
from comp_ltl_ros.world.dynamics import State
from judge import judge

NODES = ("planner", "region_labeler", "policy_executor")
VICTIMS = [*itertools.combinations(NODES, 1), *itertools.combinations(NODES, 2)]
GOALS = ("kitchen", "bedroom", "far", "pickup", "dropoff", "dock")
RULES = "G !pit & G(door_closed -> !doorway)"
ARENA = ROOMS | {"regions": [r | {"dwell": 2} if r["name"] == "dropoff" else r for r in ROOMS["regions"]]}
LAPS = 2


class Trial:
    """One mission, with kills until it has ended. `faults` are what went wrong."""

    def __init__(self, rig, random):
        self.rig, self.random = rig, random
        self.faults, self.kills = [], []
        self.events = {"door_closed": bool(random.integers(2)), "low_battery": False}
        self.patrol = random.random() < 0.4
        self.goals = [str(goal) for goal in random.choice(GOALS, 2 if self.patrol else 4, replace=False)]
        visits = " & ".join(f"GF {goal}" for goal in self.goals)
        sequence = "".join(f"F({goal} & " for goal in self.goals)[:-3] + ")" * len(self.goals)
        self.formula = f"{visits if self.patrol else sequence} & {RULES}"

    def run(self, most_kills):
        rig = self.rig
        rig.reset()
        rig.client.set_event("door_closed", self.events["door_closed"])
        mission = rig.client.send(self.formula, laps=LAPS)
        rig.until(lambda: mission.progress and mission.progress.phase == "driving")
        while len(self.kills) < most_kills:
            self.wait(self.random.uniform(0, 4))
            if rig.client.status()["phase"] == "ended":
                break
            self.kill_and_resume()
        status = rig.status_once("ended", "paused")
        rig.wait_for_rest()
        if status.get("code") != "OK":
            self.faults.append(f"{status['phase']} {status.get('code', '')}: {status['message']}")
        return status

    def wait(self, seconds):
        self.rig.client.spin_until(lambda: False, seconds)

    def kill_and_resume(self):
        rig, random = self.rig, self.random
        victims = [str(name) for name in random.permutation(VICTIMS[random.integers(len(VICTIMS))])]
        self.kills.append(tuple(sorted(victims)))
        self.events["low_battery"] ^= True
        rig.client.set_event("low_battery", self.events["low_battery"])
        stagger = random.uniform(0, 0.5) * random.integers(2)
        for name in victims:
            rig.stack.processes[name].kill()
            self.wait(stagger)
        rig.kill(*victims)
        self.wait(0.3)
        rig.wait_for_rest()
        rested_at = rig.point
        rig.revive()
        self.wait(0.5)
        if math.dist(rig.point, rested_at) > 0.02:
            self.faults.append(f"it moved after the restart of {victims} before it was told to")
        with rig.another_client() as newcomer:
            try:
                newcomer.resume()
            except MissionError as error:
                if newcomer.status().get("code") != "OK":
                    self.faults.append(f"after the kill of {victims}: {error}")
            status = newcomer.status()
        raised = {name for name, value in self.events.items() if value}
        if status["phase"] != "ended" and set(status["word"][-1]) & set(self.events) != raised:
            self.faults.append(f"an event was forgotten after the kill of {victims}")
        rig.until(lambda: answers(rig))

    def check(self, status, arena_file, folder):
        """Hold the odometry against the formula, and against the word that the planner has recorded."""
        trace, raised = Trace(ARENA["events"]), {"door_closed"} if self.events["door_closed"] else set()
        for time, x, y, _ in self.rig.track:
            trace.record(time, State(x, y), frozenset(raised))
        (trace_file := folder / "trace.csv").write_text(trace.csv())
        verdict = judge(arena_file, self.formula, trace_file, laps=LAPS if self.patrol else None)
        self.faults += verdict.faults
        true, recorded = (self.visits(word) for word in (verdict.word, status["word"]))
        if true != recorded:
            self.faults.append(f"the visits were {true}, but the record has {recorded}")
        if not self.patrol and true != self.goals:
            self.faults.append(f"the visits were {true}")

    def visits(self, word):
        here = (next((goal for goal in self.goals if goal in letter), None) for letter in word)
        return [goal for goal, _ in itertools.groupby(here) if goal]


def answers(rig):
    """Say whether the rig's own client has found the restarted nodes."""
    try:
        rig.client.status()
    except MissionError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--robot", default="ball")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random, kills, missions, wrong, began = np.random.default_rng(args.seed), Counter(), 0, 0, monotonic()
    with tempfile.TemporaryDirectory() as name:
        arena_file = write_yaml(Path(name, "rooms.yaml"), ARENA)
        with Rig(arena_file, simulator="builtin", robot=args.robot) as rig:
            rig.revive()
            while kills.total() < args.kills:
                trial = Trial(rig, random)
                trial.check(trial.run(args.kills - kills.total()), arena_file, Path(name))
                kills.update(trial.kills)
                missions, wrong = missions + 1, wrong + bool(trial.faults)
                print(f"{trial.formula}: {len(trial.kills)} kills; {trial.faults or 'right'}", flush=True)
    for victims, count in sorted(kills.items()):
        print(f"{count:4} of {' and '.join(victims)}")
    print(f"{kills.total()} kills in {missions} missions and {monotonic() - began:.0f} s; {wrong} went wrong")
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
