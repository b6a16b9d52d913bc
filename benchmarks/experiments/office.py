"""Office World: both planners on tabular skills, against Reward Machines and Skill Machines.

python -m benchmarks.experiments.office
"""

import itertools
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.experiments import baselines, output, tabular
from benchmarks.experiments.grid import MAX_STEPS, build_grid, drive, plan, read, satisfies
from comp_ltl_ros.cli.plot import DRIVEN, INK, save
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.formula import parse_formula
from comp_ltl_ros.logic.minimum_violation import geometric_hierarchy

OBJECTS = {
    "a": [(1, 1)],
    "b": [(1, 7)],
    "c": [(10, 7)],
    "d": [(10, 1)],
    "mail": [(7, 4)],
    "coffee": [(8, 2), (3, 6)],
    "office": [(4, 4)],
    "plant": [(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)],
}
DOORS = {((x, y), (x + 1, y)) for x in (2, 5, 8) for y in (1, 7)}
DOORS |= {((x, 5), (x, 6)) for x in (1, 4, 7, 10)} | {((x, 2), (x, 3)) for x in (1, 10)}
MISSIONS = {
    "coffee": "F(coffee & F office) & G !plant",
    "mail": "F(mail & F office) & G !plant",
    "both": "(F(coffee & F(mail & F office)) | F(mail & F(coffee & F office))) & G !plant",
    "a, b, c, d": "F(a & F(b & F(c & F d))) & G !plant",
}


def _joined(one, other):
    return (one[0] // 3, one[1] // 3) == (other[0] // 3, other[1] // 3) or tuple(
        sorted((one, other))
    ) in DOORS


_LABELS = {
    (x, y): (name, "left" if x < 6 else "right", "bottom" if y < 5 else "top")
    for name, points in OBJECTS.items()
    for x, y in points
}
OFFICE = build_grid(list(itertools.product(range(12), range(9))), _LABELS, _joined)
NO_QUADRANTS = replace(OFFICE, letters=tuple(letter.intersection(OBJECTS) for letter in OFFICE.letters))
START = OFFICE.points.index((2, 1))
DETOUR = len(OFFICE.points)  # steps: more than any way round an object takes
REWARDS = geometric_hierarchy(DETOUR, step=-0.1, goal=2.0)
STEPS, FEW_SHOT_STEPS = 100_000, 400_000  # the paper's budgets
PLANNERS = {
    "default planner": (OFFICE, "cells"),
    "pruned planner, objects only": (NO_QUADRANTS, "pruned"),
    "pruned planner, with quadrants": (OFFICE, "pruned"),
}
SETTINGS = [
    baselines.Settings(*values)
    for values in itertools.product((0.9, 0.99), (0.1, 0.5, 1.0), (0.1, 0.5, 1.0), (0.0, 2.0), (False, True))
]
TIES = (slice(None), slice(1), slice(-1, None))
TUNING_SEEDS = (1000, 1001, 1002)


class Trial(NamedTuple):
    """One method on one mission. The costs are those of a new formula, once it has been translated."""

    path: list[int] | None  # None for a refusal
    training_steps: int
    seconds: float


def learn_skills(random):
    def table_for(rewards):
        return tabular.learn(tabular.extended_task(OFFICE, REWARDS, rewards), STEPS, random)

    return tabular.build_skills(
        OFFICE, tabular.label_rewards(OFFICE, REWARDS.bounds), REWARDS.bounds, table_for
    )


def planned(skills, formula, grid, abstraction):
    began = time.process_time()
    try:
        tasks = plan(grid, formula, START, detour=DETOUR, abstraction=abstraction)
    except NoPlanError:
        return Trial(None, 0, time.process_time() - began)
    policies = [skills.policy(task) for task in tasks]
    seconds = time.process_time() - began
    return Trial(drive(OFFICE, policies, START), 0, seconds)


def composed(world, primitives, tie):
    began = time.process_time()
    policy = baselines.skill_machine(NO_QUADRANTS, world, primitives, tie)
    seconds = time.process_time() - began
    return Trial(baselines.rollout(world, policy)[0].tolist(), 0, seconds)


def trained(learner, world, budget, settings, seed):
    """Train for the whole budget, but charge only up to the round since which the result has not changed."""
    rounds, seconds, last, settled = learner(world, settings, np.random.default_rng(seed)), 0.0, None, None
    for steps in range(baselines.ROUND, budget + 1, baselines.ROUND):
        began = time.process_time()
        policy = next(rounds)
        seconds += time.process_time() - began
        path, succeeded = baselines.rollout(world, policy)
        if (result := succeeded and len(path)) != last or not succeeded:
            last, settled = result, (steps, seconds)
    return Trial(path.tolist(), *settled)


def best_of(options, attempt, formula):
    """Return the option with the shortest routes on the tuning seeds, and then with the least training."""

    def score(option):
        trials = [attempt(option, seed) for seed in TUNING_SEEDS]
        lengths = [len(t.path) if satisfies(OFFICE, formula, t.path) else 2 * MAX_STEPS for t in trials]
        return sum(lengths), sum(trial.training_steps for trial in trials)

    return min(options, key=score)


def baseline_trials(formula, primitives):
    """Return each baseline's trials, one for each seed's primitives, and the settings chosen for it."""
    world, seeds = baselines.build_world(NO_QUADRANTS, read(OFFICE, formula), START), range(len(primitives))
    tie = best_of(TIES, lambda tie, _: composed(world, primitives[0], tie), formula)

    def few_shot(settings, seed):
        machine = baselines.skill_machine(NO_QUADRANTS, world, primitives[seed % len(primitives)], tie)
        return trained(partial(baselines.few_shot, zero_shot=machine), world, FEW_SHOT_STEPS, settings, seed)

    trials, chosen = {"Skill Machine, zero-shot": [composed(world, own, tie) for own in primitives]}, {}
    for name, attempt in {
        "Skill Machine, few-shot": few_shot,
        "Reward Machine, Q-learning": partial(trained, baselines.counterfactual_q_learning, world, STEPS),
        "Reward Machine, hierarchical": partial(trained, baselines.hierarchical_learning, world, STEPS),
    }.items():
        chosen[name] = best_of(SETTINGS, attempt, formula)
        trials[name] = [attempt(chosen[name], seed) for seed in seeds]
    return trials, chosen


def extra_regions(formula, path):
    """Count the regions entered beyond one for each object that the mission needs."""
    needed = parse_formula(formula, OBJECTS).names - {"plant"}
    return sum(map(bool, OFFICE.word(path))) - len(needed)


def summary(formula, trials):
    good = [t.path for t in trials if t.path and satisfies(OFFICE, formula, t.path)]
    steps, extra = [len(path) - 1 for path in good], [extra_regions(formula, path) for path in good]
    return [
        f"{len(good)}/{len(trials)}" + (" (refused)" if all(t.path is None for t in trials) else ""),
        *(f"{np.mean(counts):g}" if good else "-" for counts in (steps, extra)),
        f"{np.median([trial.training_steps for trial in trials]):,.0f}",
        f"{1000 * np.median([trial.seconds for trial in trials]):.1f}",
    ]


def draw_route(axes, path, title):
    output.draw_walls(axes, OFFICE, f"{title}: {len(path) - 1} steps" if path else f"{title}: refused")
    for point, (name, *_) in _LABELS.items():
        text, colour = ("*", "#2c8a3d") if name == "plant" else (name, INK)
        axes.text(*point, text, color=colour, ha="center", va="center", fontsize=8, weight="bold")
    if path:
        drift = np.linspace(-0.2, 0.2, len(path))[:, None]  # so that a way back shows beside the way there
        axes.plot(*(np.array(OFFICE.points)[path] + drift).T, "o-", color=DRIVEN, markevery=[0], alpha=0.7)


def main():
    args = output.arguments(__doc__, seeds=10)
    generators, once = [np.random.default_rng(seed) for seed in range(args.seeds)], []
    learn_skills(np.random.default_rng(TUNING_SEEDS[0]))  # compiles the learner
    began = time.process_time()
    skills = [learn_skills(random) for random in generators]
    once.append(["ours", f"{(len(OFFICE.names) + 2) * STEPS:,}", (time.process_time() - began) / args.seeds])
    began = time.process_time()
    primitives = [baselines.learn_primitives(NO_QUADRANTS, "plant", STEPS, random) for random in generators]
    once.append(["Skill Machines", f"{STEPS:,}", (time.process_time() - began) / args.seeds])

    rows, settings, shown = [], [], ("default planner", "pruned planner, objects only")
    panels = output.panels(len(shown), len(MISSIONS), 3.5, 2.9).reshape(len(shown), -1).T
    for (mission, formula), column in zip(MISSIONS.items(), panels, strict=True):
        others, chosen = baseline_trials(formula, primitives)
        trials = {name: [planned(own, formula, *how) for own in skills] for name, how in PLANNERS.items()}
        rows += [[mission, name, *summary(formula, runs)] for name, runs in (trials | others).items()]
        settings += [[mission, name, *values] for name, values in chosen.items()]
        for axes, name in zip(column, shown, strict=True):
            draw_route(axes, trials[name][0].path, f"{mission}, {name.split()[0]}")
    save(panels[0, 0], args.out / "office.png")
    output.write_tables(
        args.out / "office.md",
        output.table(
            ["Mission", "Method", "Success", "Steps", "Extra regions", "Training steps", "CPU ms"], rows
        ),
        output.table(
            ["Skills, learned once", "Steps", "CPU s"], [[*row[:2], f"{row[2]:.2f}"] for row in once]
        ),
        output.table(["Mission", "Method", *baselines.Settings._fields], settings),
    )


if __name__ == "__main__":
    main()
