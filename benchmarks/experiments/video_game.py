"""The video game: LTL missions on fresh layouts, with skills learned from pixels.

python -m benchmarks.experiments.video_game
"""

import time
from collections import deque
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.experiments import dqn, output
from benchmarks.experiments.grid import STAY, drive, plan, satisfies
from benchmarks.experiments.video_world import OBJECTS, PIXELS, SIDE, grid_of, random_layouts, render
from comp_ltl_ros.cli.plot import DRIVEN, save
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.algebra import world_values

DETOUR = dqn.REWARDS.bad_step / dqn.REWARDS.step


class Mission(NamedTuple):
    """A formula, and the same in a form that a search without automata can use."""

    formula: str
    visits: tuple[set[str], ...]
    forbidden: str = ""


MISSIONS = (
    Mission("F(blue & square)", ({"blue", "square"},)),
    Mission("F(purple & circle)", ({"purple", "circle"},)),
    Mission("F(blue & square) & F(purple & circle)", ({"blue", "square"}, {"purple", "circle"})),
    Mission("F blue & G !square", ({"blue"},), "square"),
)
KINDS = ("free corridor", "must cross")


def fewest_steps(grid, mission, start, crossing):
    """Search breadth first, entering other objects only if `crossing`. Return None if there is no way."""
    first = (start, frozenset(range(len(mission.visits))))
    steps, queue = {first: 0}, deque([first])
    while queue:
        cell, owed = node = queue.popleft()
        if not owed:
            return steps[node]
        for there in grid.moves[cell].tolist():
            letter = grid.letters[there]
            left = frozenset(visit for visit in owed if not mission.visits[visit] <= letter)
            allowed = mission.forbidden not in letter and (crossing or not letter or left != owed)
            if allowed and (there, left) not in steps:
                steps[there, left] = steps[node] + 1
                queue.append((there, left))
    return None


def draw_layouts(random, mission, count):
    """Return random layouts of each kind. One that has no way at all is of neither."""
    found = {kind: [] for kind in KINDS}
    while any(len(layouts) < count for layouts in found.values()):
        layout = random_layouts(random, 1)[0]
        grid, start = grid_of(layout), int(layout[-1])
        for kind, crossing in zip(KINDS, (False, True), strict=True):
            if fewest_steps(grid, mission, start, crossing) is not None:
                found[kind].append(layout)
                break
    return {kind: layouts[:count] for kind, layouts in found.items()}


def composed_policy(network, layout, grid, task):
    """The network sees only the picture. The game says when an object that meets the task is collected."""
    goals = [grid.names_at(cell) for cell in layout[: len(OBJECTS)]]

    def reward(name):
        return torch.from_numpy(dqn.REWARDS.for_ending(True, [[name in goal] for goal in goals]))

    def policy(cell):
        if grid.letters[cell] and task.holds_in(grid.names_at(cell)):
            return STAY
        reach = network(render(np.append(layout[:-1], cell)[None]))[0].double()
        return int(world_values(task, reach, reward, dqn.REWARDS.bounds).amax(0).argmax())

    return policy


def play(network, layout, formula):
    """Return the cells passed, or None if the planner refuses."""
    grid, start = grid_of(layout), int(layout[-1])
    try:
        tasks = plan(grid, formula, start, detour=DETOUR)
    except NoPlanError:
        return None
    return drive(grid, [composed_policy(network, layout, grid, task) for task in tasks], start)


def summary(mission, layouts, paths):
    """Return the successes, and for those the mean steps and objects entered beyond the wanted ones."""
    good = [
        (len(path) - 1, sum(map(bool, grid_of(layout).word(path))) - len(mission.visits))
        for layout, path in zip(layouts, paths, strict=True)
        if path and satisfies(grid_of(layout), mission.formula, path)
    ]
    return [f"{len(good)}/{len(paths)}", *(f"{mean:.2f}" for mean in np.mean(good or [[np.nan] * 2], axis=0))]


def draw_game(axes, layout, path, title):
    axes.imshow(render(layout[None])[0], extent=(0, PIXELS, PIXELS, 0))
    rows, columns = (np.array(grid_of(layout).points)[path or []].T + 0.5) * PIXELS / SIDE
    axes.plot(columns, rows, color=DRIVEN, linewidth=2)
    axes.set_title(title, fontsize=9)
    axes.axis("off")


def main():
    args = output.arguments(__doc__, seeds=3, layouts=100, updates=dqn.UPDATES)
    torch.set_num_threads(1)
    networks, training = [], []
    for seed in range(args.seeds):
        began = time.process_time()
        networks.append(dqn.train(seed, args.updates))
        training.append([seed, f"{args.updates * dqn.GAMES:,}", f"{time.process_time() - began:.0f}"])
        print("seed {}: {} steps in {} CPU-seconds".format(*training[-1]), flush=True)

    rows, random = [], np.random.default_rng(args.seeds)  # a seed that no training had
    panels = output.panels(len(KINDS), len(MISSIONS), 2.9, 3.1).reshape(len(KINDS), -1).T
    for mission, column in zip(MISSIONS, panels, strict=True):
        for axes, (kind, layouts) in zip(
            column, draw_layouts(random, mission, args.layouts).items(), strict=True
        ):
            paths = [play(network, layout, mission.formula) for network in networks for layout in layouts]
            rows.append([f"`{mission.formula}`", kind, *summary(mission, layouts * len(networks), paths)])
            least = [fewest_steps(grid_of(x), mission, int(x[-1]), kind != KINDS[0]) for x in layouts]
            rows[-1].append(f"{np.mean(least):.2f}")
            draw_game(axes, layouts[0], paths[0], f"{mission.formula}\n{kind}")
    save(panels[0, 0], args.out / "video_game.png")
    output.write_tables(
        args.out / "video_game.md",
        output.table(["Formula", "Layouts", "Success", "Steps", "Extra objects", "Fewest steps"], rows),
        output.table(["Seed", "Training steps", "CPU s"], training),
    )


if __name__ == "__main__":
    main()
