"""Random missions under random upsets, in any order. The judge reads the true trace, and must agree.

`pytest test/test_upset_missions.py --upset-missions 10000 -s` runs more of them, and prints what they met.
"""

import dataclasses
import functools
import itertools
from collections import Counter

import numpy as np
import shapely
import yaml
from ideal_robot import PERIOD
from upset_run import UpsetRun

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.decision import MAX_FRUITLESS_PLANS, Decision
from comp_ltl_ros.mission.state import Fail
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.record.missions import DWELL_SAVED_EVERY
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS
from judge.arena import read_arena
from judge.dwells import dwell_visits
from judge.laps import count_laps, recurring_goals
from judge.ltl import can_still_hold, holds
from judge.trace import Trace
from judge.word import read_word

MISSIONS_PER_ARENA = 20
PLACES = "abcde"
EVENTS = ("closed", "go", "other")
APART = " & ".join(f"G !({one} & {other})" for one, other in itertools.combinations(PLACES, 2))
GOALS = (
    "F {0}",
    "F {0} & F {1} & F {2}",
    "F({0} & F({1} & F {2}))",
    "F({0} & F(!{0} & F {0}))",
    "(!{1} U {0}) & F {1}",
    "F({0} & F {1}) | F({2} & F {0})",
    "F {0} & G({0} -> F {1})",
    "F {0} & FG {1}",
    "F({0} & go) & F {1}",
    "(!{0} U go) & F({0} & F {1})",
    *2 * ("GF {0} & GF {1}", "GF {0} & GF {1} & GF {2}", "G(F({0} | {2}) & F {1})"),
)
RULES = ("true", "G !{4}", "G(closed -> !{4})", "G(closed -> !{1})", "G({3} -> ({3} W G !{3}))")
UPSETS = {"event": 6, "pause": 2, "push": 2, "stall": 1, "blockage": 1, "restart": 3, "cancel": 0.05}


def random_floor(seed):
    """Return an arena's content: five regions and two obstacles, with room between them."""
    random = np.random.default_rng([seed, 0])
    spots = random.permutation([(x, y) for x in (1.2, 3.2, 5.2, 7.2) for y in (1.2, 3.2)])
    shapes = []
    for x, y in (spots + random.uniform(-0.1, 0.1, spots.shape)).tolist():
        size = random.uniform(0.3, 0.55)
        square = [x - size, y - size, x + size, y + size]
        shapes.append({"circle": [x, y, size]} if random.integers(2) else {"rectangle": square})
    regions = [
        {"name": name, "dwell": int(random.choice([0, 0, 1, 3])), **shape}
        for name, shape in zip(PLACES, shapes, strict=False)
    ]
    return {"bounds": [0, 0, 8.4, 4.4], "regions": regions, "obstacles": shapes[5:7], "events": [*EVENTS]}


@functools.lru_cache(maxsize=1)
def random_arena(seed, folder):
    """Return the judge's reading of a random arena, and a planner for it."""
    content = random_floor(seed)
    (file := folder / f"{seed}.yaml").write_text(yaml.safe_dump(content))
    return read_arena(file), Planner(build_roadmap(parse_arena(content), PRESETS["ball"]))


class Trial:
    upset_weights = UPSETS

    def __init__(self, seed, folder):
        self.random = random = np.random.default_rng([seed, 1])
        self.arena, planner = random_arena(seed // MISSIONS_PER_ARENA, folder)
        goal, rule = random.choice(GOALS), random.choice(RULES)
        self.formula = f"({goal}) & {rule}".format(*random.permutation(list(PLACES)))
        self.laps, self.patience = int(random.integers(1, 4)), random.choice([4, 300, 300])
        self.start(UpsetRun, planner, folder)

    def start(self, make_run, planner, folder):
        random = self.random
        self.upsets, self.moved_unwatched = [], False  # each upset has its time and its name
        (state_dir := folder / "record").mkdir(exist_ok=True)
        for file in state_dir.iterdir():
            file.unlink()
        self.run = make_run(
            planner,
            self.formula,
            self.free_point(),
            state_dir,
            laps=self.laps,
            patience=self.patience,
            coasting=random.integers(4),
            search_steps=random.choice([0, 0, 1, 4]),
        )

    def free_point(self, near=None):
        """Return a point clear of solids, often in a region. The way from `near` grazes no border."""
        while True:
            point = self.random.uniform(0.3, [8.1, 4.1]) if near is None else self.random.normal(near, 0.8)
            end = shapely.points(point)
            way = end if near is None else shapely.linestrings([near, point])
            walls, areas = list(self.arena.solids), [region.area for region in self.arena.regions]
            clear = shapely.distance(walls, end).min() > 0.3 and shapely.distance(walls, way).min() > 0.2
            grazes = shapely.dwithin(areas, way, 0.04) & ~shapely.intersects(
                shapely.buffer(areas, -0.04), way
            )
            if clear and not grazes.any() and shapely.distance(shapely.boundary(areas), end).min() > 0.04:
                return point

    def carry_out(self):
        run, random, upsets = self.run, self.random, self.upset_weights
        gap, weights = random.choice([0.3, 1.5, 4]), np.array([*upsets.values()]) * random.random(len(upsets))
        for upset in random.choice([*upsets], random.integers(1, 25), p=weights / weights.sum()):
            run.go(random.exponential(gap))
            if run.ended:
                break
            self.upset(str(upset))
            if run.paused and random.random() < 0.8:
                run.go(random.exponential(1))
                run.resume()
        for name in sorted((run.raised ^ {"go"}) - {"other"}):  # so that nothing is left to wait for
            self.upset("event", name)
        run.resume()
        run.go(300)
        self.history = run.record.history(1)
        run.close()

    def upset(self, name, *arguments):
        self.upsets.append((self.run.time, name))
        getattr(self, name)(*arguments)

    def count(self, *names):
        return sum(name in names for _, name in self.upsets)

    def event(self, name=None):
        name = name or str(self.random.choice(EVENTS))
        self.run.set_event(name, name not in self.run.raised)

    def pause(self):
        self.run.pause()

    def push(self):
        self.run.push(self.free_point(self.run.executor.point))

    def stall(self):
        self.run.executor.stall()

    def blockage(self):
        """Have the laser find something in a corner. It is in nobody's way, but forces a new plan."""
        self.run.executor.stall([self.random.uniform(0.15, 0.25, 2)])

    def restart(self):
        run, random = self.run, self.random
        planner, labeler = random.permutation([True, random.random() < 0.4])
        with_trail, killed_at = random.random() < 0.7, run.truth[-3:][0][1:3]
        run.kill(planner=planner, labeler=labeler)
        run.go(random.uniform(0.4, 2))
        if random.random() < 0.3:
            self.upset("event")
        if random.random() < 0.15:
            self.upset("push")
        self.moved_unwatched = labeler and not with_trail and (run.executor.point != killed_at).any()
        run.revive(with_trail=with_trail)
        revived_at = run.executor.point
        run.go(0.3)
        assert (run.executor.point == revived_at).all(), "it moved after a restart before it was told to"

    def cancel(self):
        self.run.runner.handle(Fail(MissionError("cancelled", Code.CANCELLED)))

    def check(self):
        """Hold the mission's history against the judge's reading of the truth."""
        history = self.history
        assert history["phase"] == "ended", "it never ended"
        code = Code[history["code"]]
        if code is Code.NODE_LOST:
            assert self.moved_unwatched, "it gave up although no letter can have been lost"
            return code
        times, xs, ys, raised, paused = zip(*self.run.truth, strict=True)
        events = np.array([[name in names for name in EVENTS] for names in raised])
        trace = Trace(np.array(times), np.column_stack([xs, ys]), events)
        word, recorded = read_word(self.arena, trace), [frozenset(letter) for letter in history["word"]]
        # A restarted planner stops reading at the letter that ends the mission.
        assert recorded == (word if code is Code.OK else word[: len(recorded)]), (
            "the word is not the true one"
        )
        served = read_word(self.arena, trace, erased=self.unserved_visits(trace, np.array(paused)))
        served = served[: len(recorded)]
        if (goals := recurring_goals(self.formula)) and can_still_hold(self.formula, recorded):
            assert history["laps_done"] == count_laps(served, goals), "the laps are miscounted"
        assert self.ending_is_true(code, trace, recorded, served), f"{code.name} is not true"
        return code

    def unserved_visits(self, trace, paused):
        """Return the visits in which the history has no dwell, once the truth has borne the others out."""
        dwells = [entry["time"] for entry in self.history["entries"] if entry["kind"] == "action"]
        unserved, rested = [], np.diff(trace.times) * (trace.at_rest & ~paused[1:])
        for visit in dwell_visits(self.arena, trace, include_start=True):
            ends = [time for time in dwells if visit.entry <= time - 1e-3 <= visit.exit]
            dwells = [time for time in dwells if time not in ends]
            during = (visit.entry <= trace.times[:-1]) & (trace.times[1:] <= min([visit.exit, *ends]) + 1e-3)
            seconds, dwell = rested[during].sum(), visit.region.dwell
            assert len(ends) <= 1, "a dwell was served twice in one visit"
            assert not ends or seconds >= dwell - 0.01, "a dwell was cut short"
            # Making sure of rest takes a few steps, at first and after each upset, which may also cause a
            # search. A restart loses what was not saved yet.
            upsets = [name for time, name in self.upsets if visit.entry - 1 <= time <= visit.exit]
            slack = (0.3 + self.run.search_steps * PERIOD) * (1 + len(upsets))
            slack += DWELL_SAVED_EVERY * upsets.count("restart")
            assert visit.entry == 0 or seconds <= dwell + slack, "time was lost from a dwell"
            unserved += [] if ends else [visit]
        assert not dwells, "a dwell was served outside its region"
        return unserved

    def ending_is_true(self, code, trace, word, served):
        formula, here = self.formula, f"{self.formula} & {APART}"
        possible = can_still_hold(here, word) and can_still_hold(here, served)
        match code:
            case Code.OK if recurring_goals(formula):
                return possible and self.history["laps_done"] == self.laps and trace.at_rest[-1]
            case Code.OK:
                satisfied = all(holds(formula, letters, letters[-1:]) for letters in (word, served))
                return satisfied and trace.at_rest[-1:].all()
            case Code.VIOLATED | Code.VIOLATED_BY_EVENT:
                caused = self.count("push" if code is Code.VIOLATED else "event")
                first = len(word) == 1 or can_still_hold(formula, word[:-1])
                return not can_still_hold(formula, word) and first and caused > 0
            case Code.NO_PLAN:
                return not possible
            case Code.STALLED:
                return self.count("push", "stall", "blockage") >= MAX_FRUITLESS_PLANS
            case Code.OUT_OF_PATIENCE:
                waited = np.diff(trace.times)[trace.at_rest].sum() + self.run.pushed_seconds
                return waited >= self.patience and ("closed" in word[-1] or "go" not in word[-1])
        return code is Code.CANCELLED and self.count("cancel") == 1


def faults_in(seeds, folder, tally):
    for seed in seeds:
        trial = Trial(seed, folder)
        try:
            trial.carry_out()
            tally[f"ended {trial.check().name}"] += 1
            tally.update(name for _, name in trial.upsets)
            tally["laps"] += trial.history["laps_done"]
            tally["dwells"] += sum(entry["kind"] == "action" for entry in trial.history["entries"])
        except AssertionError as fault:
            trial.run.close()
            yield f"seed {seed}, {trial.formula}: {str(fault).splitlines()[0]}"


def test_the_truth_bears_out_every_ending_lap_and_dwell(tmp_path, request):
    count, tally = request.config.getoption("--upset-missions"), Counter()
    faults = list(faults_in(range(count), tmp_path, tally))
    print(dict(sorted(tally.items())), *faults, sep="\n")
    assert not faults
    assert tally["ended OK"] > count / 2
    assert all(tally[name] for name in ("laps", "dwells", *UPSETS.keys() - {"cancel"}))


def test_it_catches_laps_that_are_counted_along_plans(tmp_path, monkeypatch):
    """With this fault, each plan that is given up adds the share of its cycle that was driven to the laps."""
    drop_plan, shares = Decision.drop_plan, Counter()

    def drop_plan_and_count(decision):
        itinerary, progress = decision.state.itinerary, decision.state.progress
        if itinerary and itinerary.repeated:
            driven = max(itinerary.position - len(itinerary.once), 0) / len(itinerary.repeated)
            laps, shares[decision.mission] = divmod(shares[decision.mission] + driven % 1, 1)
            credit = progress.credit._replace(laps=progress.credit.laps + int(laps))
            decision.set(progress=dataclasses.replace(progress, credit=credit, secured=credit))
        drop_plan(decision)

    monkeypatch.setattr(Decision, "drop_plan", drop_plan_and_count)
    assert any("the laps are miscounted" in fault for fault in faults_in(range(200), tmp_path, Counter()))
