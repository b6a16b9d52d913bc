"""Four Rooms: six base tasks for forty goals, graded composition, and noisy transitions.

python -m benchmarks.experiments.four_rooms
"""

import numpy as np

from benchmarks.experiments import output, tabular
from benchmarks.experiments.grid import DIRECTIONS, STAY, build_grid
from comp_ltl_ros.cli.plot import INK, save
from comp_ltl_ros.logic.algebra import Bounds, compose
from comp_ltl_ros.logic.basis import Basis
from comp_ltl_ros.logic.formula import parse_task
from comp_ltl_ros.logic.minimum_violation import Hierarchy

PLAN = (
    "G.G.G#G.G.G",
    "...G.#.....",
    "G.G.G.G.G.G",
    ".....#.....",
    "G.G.G#G.G.G",
    "#.####G...G",
    "G.G.G###.##",
    ".G...#G...G",
    "G.G.G#G.G.G",
    ".........G.",
    "G.G.G#G.G.G",
)
_MARKS = {(x, len(PLAN) - y): mark for y, row in enumerate(PLAN) for x, mark in enumerate(row, 1)}
_GOALS = [point for point, mark in _MARKS.items() if mark == "G"]
ROOMS = build_grid([point for point, mark in _MARKS.items() if mark != "#"], dict.fromkeys(_GOALS, ("goal",)))
BASIS = Basis(len(_GOALS))
REWARDS = Hierarchy(goal=2.0, step=-0.1, bad_step=-1.0, bad_end=-10.0, worst_end=-100.0)
STEPS = 100_000  # of Q-learning for each table; ten times as many with slips
SLIPS = (0.0, 0.003, 0.1, 0.2, 0.3, 0.5, 0.7)
GRADES = Bounds(0.5, 2.0)
GRADED = ("left", "top", "!left", "left & top", "left | top", "!(left <-> top)")


def learn_skills(rewards, bounds, random, slip=0.0):
    def table_for(reward):
        task = tabular.extended_task(ROOMS, REWARDS, reward, avoids=False, slip=slip)
        return tabular.learn(task, STEPS * (10 if slip else 1), random)

    return tabular.build_skills(ROOMS, rewards, bounds, table_for)


def learn_basis(random, slip=0.0):
    return learn_skills(BASIS.rewards(REWARDS.bounds), REWARDS.bounds, random, slip)


def plain_task(rewards, slip=0.0):
    """Return the ordinary task with these goal rewards, which knows nothing of goals or the algebra."""
    ending = np.full((len(ROOMS.moves), 1), REWARDS.worst_end)
    ending[ROOMS.goals, 0] = rewards
    return tabular.Task(ROOMS.moves, np.full_like(ending, REWARDS.step), REWARDS.step, ending, slip)


def compare(values, task):
    """Return what a composed skill earns from each start, and the most that any policy does."""
    return tabular.expected_returns(task, tabular.greedy(values)), tabular.solve(task).max(axis=(1, 2))


def random_goal_sets(random, count, most=BASIS.goals):
    """Return sets of 1 to `most` goals, of every size alike."""
    return [random.choice(BASIS.goals, size, replace=False) for size in random.integers(1, most + 1, count)]


def boolean_returns(skills, goal_sets, slip=0.0):
    """Return the comparison for each set of goals, in the shape (tasks, 2, starts)."""
    results = []
    for wanted in goal_sets:
        rewards = REWARDS.for_ending(True, np.isin(np.arange(BASIS.goals), wanted))
        results.append(compare(skills.values(BASIS.express(wanted.tolist())), plain_task(rewards, slip)))
    return np.array(results)


def graded_rewards():
    """Return rewards that rise to the left and to the top, at first by less than a step costs."""
    x, y = (np.array(_GOALS).T - 1) / (len(PLAN) - 1)
    return {
        name: GRADES.low + (GRADES.high - GRADES.low) * share**2
        for name, share in (("left", 1 - x), ("top", y))
    }


def graded_returns(skills):
    rewards, results = graded_rewards(), []
    for task in (parse_task(text, rewards) for text in GRADED):
        results.append(compare(skills.values(task), plain_task(compose(task, rewards.get, GRADES))))
    return np.array(results)


def optimal(results):
    return int(np.isclose(results[:, 0], results[:, 1]).all(axis=1).sum())


def draw_value(axes, values, title):
    (x, y), actions = np.transpose(ROOMS.points), tabular.greedy(values)
    picture = np.full((len(PLAN) + 2,) * 2, np.nan)
    picture[y, x] = values.max(axis=(1, 2))
    axes.figure.colorbar(axes.imshow(picture, origin="lower", cmap="YlGnBu_r"), shrink=0.7)
    moving = actions != STAY
    arrows = np.array(DIRECTIONS)[actions[moving]].T
    axes.quiver(x[moving], y[moving], *arrows, pivot="middle", color="#e0451f", scale=22, width=0.008)
    axes.plot(x[~moving], y[~moving], "o", color=INK, markersize=5)
    output.draw_walls(axes, ROOMS, title)


def main():
    args = output.arguments(__doc__, tasks=200, seeds=5)
    generators = [np.random.default_rng(seed) for seed in range(args.seeds)]
    bases = [learn_basis(random) for random in generators]
    boolean = np.vstack(
        [boolean_returns(b, random_goal_sets(r, args.tasks)) for b, r in zip(bases, generators, strict=True)]
    )
    graded_skills = [learn_skills(graded_rewards(), GRADES, random) for random in generators]
    graded = np.vstack([graded_returns(skills) for skills in graded_skills])
    few_goals = random_goal_sets(generators[0], 20, most=5)  # with many, one is always a step or two away
    noise = {
        slip: np.vstack([boolean_returns(learn_basis(r, slip), few_goals, slip) for r in generators])
        for slip in SLIPS
    }

    *maps, sample, curve = output.panels(2, 4, 3.4, 3.0)
    for axes, text in zip(maps, GRADED, strict=True):
        draw_value(axes, graded_skills[0].values(parse_task(text, graded_rewards())), text)
    draw_value(sample, bases[0].values(BASIS.express([0, 17, 38])), "goals 0, 17 and 38, from the basis")
    means = np.array([results.mean(axis=(0, 2)) for results in noise.values()])
    curve.plot(SLIPS, means, marker=".", label=["composed", "optimal"])
    curve.set(xlabel="chance of a slip", ylabel="mean return")
    curve.legend(frameon=False)
    save(curve, args.out / "four_rooms.png")
    kinds = {
        f"Boolean, from {len(BASIS.names)} base tasks for {BASIS.goals} goals": boolean,
        "graded": graded,
    }
    output.write_tables(
        args.out / "four_rooms.md",
        output.table(
            ["Tasks", "Tried", "Optimal from every start"],
            [[k, len(r), optimal(r)] for k, r in kinds.items()],
        ),
        output.table(
            ["Chance of a slip", "Tasks", "Composed return", "Optimal return"],
            [
                [slip, len(noise[slip]), *(f"{m:.3f}" for m in pair)]
                for slip, pair in zip(SLIPS, means, strict=True)
            ],
        ),
    )


if __name__ == "__main__":
    main()
