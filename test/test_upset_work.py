"""Random missions with actions, under random upsets. The server keeps its own books, and they must agree.

`pytest test/test_upset_work.py --upset-missions 10000 -s` runs a fifth of that many.
"""

import functools
import itertools
import math
from collections import Counter

import numpy as np
import yaml
from test_upset_missions import EVENTS, MISSIONS_PER_ARENA, PLACES, UPSETS, Trial, random_floor
from upset_run import UpsetRun

from comp_ltl_ros.errors import Code
from comp_ltl_ros.mission.acting import MAX_ATTEMPTS
from comp_ltl_ros.mission.decision import MAX_FRUITLESS_PLANS
from comp_ltl_ros.mission.state import Acted, Outcome, Phase
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS
from judge.arena import read_arena
from judge.laps import count_laps, recurring_goals
from judge.ltl import can_still_hold, holds
from judge.trace import Trace
from judge.word import read_word

ROOM = 2
# Each goal, and the deliveries that it takes (a lap). Loads are made in a, and e is out of bounds.
GOALS = {
    "F(deliver & {0})": 1,
    "F(deliver & {0}) & F(deliver & {1}) & F(deliver & {2})": 3,
    "F(deliver & {0} & F(deliver & {1}))": 2,
    "F(deliver & ({0} | {1})) & F {2}": 1,
    "F(deliver & {0} & go) & F {1}": 1,
    "GF load & GF(deliver & {0})": 1,
    "GF(deliver & {0}) & GF(deliver & {1})": 2,
}


@functools.lru_cache(maxsize=1)
def random_site(seed, folder):
    content, random = random_floor(seed), np.random.default_rng([seed, 2])
    for region in content["regions"]:
        region["dwell"] = int(random.random() < 0.2)
        if random.random() < 0.5:
            middle = (
                region["circle"][:2]
                if "circle" in region
                else np.reshape(region["rectangle"], (2, 2)).mean(0)
            )
            region["stop"] = (random.uniform(-0.1, 0.1, 2) + middle).tolist()
    content |= {
        "rules": ["G !e"],
        "counters": {"cargo": {"max": ROOM}},
        "actions": {
            "load": {"at": "a", "changes": {"cargo": 1}},
            "deliver": {"at": "b | c | d", "changes": {"cargo": -1}},
        },
    }
    (file := folder / f"{seed}.yaml").write_text(yaml.safe_dump(content))
    return content, read_arena(file), Planner(build_roadmap(parse_arena(content), PRESETS["ball"]))


class ServedRun(UpsetRun):
    """Its server is a process of its own: it works on when the planner dies."""

    def __init__(self, content, random, *arguments, **options):
        self.content, self.random = content, random
        self.cargo, self.done, self.failures, self.verdicts = 0, [], Counter(), 0
        self.broken = {place for place in PLACES if random.random() < 0.05}
        self.job, self.outcome, self.is_awaited = None, None, False
        super().__init__(*arguments, **options)

    def perform(self, intent):
        assert self.job is None, "an action was asked for while another ran"
        assert self.outcome is None, "an action was asked for while the last one's outcome was unknown"
        assert not self.paused, "an action was asked for in a pause"
        assert self.truth[-1][1:3] == self.truth[max(len(self.truth) - 2, 0)][1:3], "it was not at rest"
        assert self.record._saved_snapshot(self.record.latest).progress.acting == intent, "it was not stored"
        (place,) = intent.labels
        assert (place == "a") == (intent.action == "load"), "an action was asked for in the wrong place"
        assert self.cargo != (ROOM if intent.action == "load" else 0), "a counter would leave its range"
        stop = self.content["regions"][PLACES.index(place)].get("stop", self.executor.point)
        assert math.dist(stop, self.executor.point) <= 0.05, "an action was asked for off the stop"
        self.job, self.is_awaited = (self.time + self.random.exponential(1), intent.action, place), True

    def time_out(self):
        if self.is_awaited and self.runner:
            self.is_awaited = False
            self.runner.handle(Acted(Outcome.UNKNOWN))

    def kill(self, *, planner, labeler):
        self.is_awaited &= not planner
        super().kill(planner=planner, labeler=labeler)

    def revive(self, *, with_trail):
        """A restarted planner asks the server for the outcome, and does not always get it."""
        was_dead = self.runner is None
        super().revive(with_trail=with_trail)
        if was_dead and self.runner.state.awaits_answer:
            self.is_awaited = True
            if self.random.random() < 0.5:
                self.time_out()

    def _proceed(self):
        if self.job and self.job[0] <= self.time:
            (_, action, place), self.job = self.job, None
            if place in self.broken or self.random.random() < 0.15:
                self.outcome = Outcome.FAILED if self.is_awaited else Outcome.NOT_DONE
                self.failures[place] += 1
            else:
                self.outcome, self.cargo = Outcome.DONE, self.cargo + (1 if action == "load" else -1)
                self.done.append((action, place))
        is_asked = self.runner and self.runner.state.phase is Phase.UNSURE and self.random.random() < 0.1
        if self.outcome and (self.is_awaited or is_asked):  # the user goes to look
            outcome, self.verdicts = self.outcome, self.verdicts + (not self.is_awaited)
            self.outcome, self.is_awaited = None, False
            self.runner.handle(Acted(outcome))
        super()._proceed()


class WorkTrial(Trial):
    upset_weights = UPSETS | {"time_out": 3, "push": 1}

    def __init__(self, seed, folder):
        self.random = random = np.random.default_rng([seed, 3])
        content, self.arena, planner = random_site(seed // MISSIONS_PER_ARENA, folder)
        goal = str(random.choice([*GOALS]))
        self.formula, self.deliveries = goal.format(*random.permutation(list("bcd"))), GOALS[goal]
        self.laps, self.patience = int(random.integers(1, 3)), 300
        self.start(functools.partial(ServedRun, content, random), planner, folder)

    def time_out(self):
        self.run.time_out()

    def check(self):
        run, history = self.run, self.history
        assert history["phase"] == "ended", "it never ended"
        code, word = Code[history["code"]], [frozenset(letter) for letter in history["word"]]
        acted = [
            (name, *letter.intersection(PLACES)) for letter in word for name in letter & {"load", "deliver"}
        ]
        left_open = run.runner.state.progress.acting is not None
        assert [name for name, *_ in acted] == [name for name, _ in run.done[: len(acted)]], (
            "an action is invented"
        )
        assert len(acted) >= len(run.done) - left_open, "an action is lost"
        assert left_open or run.runner.state.progress.counts == (run.cargo,), "the cargo is miscounted"
        deliveries = sum(action == "deliver" for action, _ in run.done)
        goals = recurring_goals(self.formula)
        # A delivery does not count if an event turns, or the robot is dragged off, while it is made.
        spoilt = self.count("push") + self.count("event") * ("go" in self.formula)
        assert deliveries <= self.deliveries * (self.laps if goals else 1) + spoilt, (
            "a delivery was made twice"
        )
        assert self.ending_is_true(code, word, goals), f"{code.name} is not true: {history['message']}"
        return code

    def ending_is_true(self, code, word, goals):
        run = self.run
        times, xs, ys, raised, _ = zip(*run.truth, strict=True)
        events = np.array([[name in names for name in EVENTS] for names in raised])
        true_word = read_word(self.arena, Trace(np.array(times), np.column_stack([xs, ys]), events))
        places = ["".join(letter.intersection(PLACES)) for letter in true_word]
        reentered = "e" in itertools.dropwhile("e".__eq__, places)
        match code:
            case Code.OK if goals:
                laps_done = count_laps(word, goals) >= self.laps == self.history["laps_done"]
                return laps_done and can_still_hold(self.formula, word) and not reentered
            case Code.OK:
                return holds(self.formula, word, word[-1:]) and not reentered and places[-1] != "e"
            case Code.ACTION_FAILED:
                return max(run.failures.values()) >= MAX_ATTEMPTS
            case Code.VIOLATED:
                return reentered and self.count("push") > 0
            case Code.STALLED:
                return self.count("push", "stall", "blockage") >= MAX_FRUITLESS_PLANS
            case Code.NODE_LOST:
                return self.moved_unwatched
        return code is Code.CANCELLED and self.count("cancel") == 1


def test_no_action_is_lost_invented_or_done_twice(tmp_path, request):
    count, tally, faults = request.config.getoption("--upset-missions") // 5, Counter(), []
    for seed in range(count):
        trial = WorkTrial(seed, tmp_path)
        try:
            trial.carry_out()
            tally[f"ended {trial.check().name}"] += 1
        except AssertionError as fault:
            trial.run.close()
            faults.append(f"seed {seed}, {trial.formula}: {str(fault).splitlines()[0]}")
        run = trial.run
        tally.update(actions=len(run.done), failures=run.failures.total(), verdicts=run.verdicts)
        tally.update(name for _, name in trial.upsets)
    print(dict(sorted(tally.items())), *faults, sep="\n")
    assert not faults
    assert tally["ended OK"] > count / 2
    assert all(tally[name] for name in ("actions", "failures", "verdicts", "pause", "restart"))
