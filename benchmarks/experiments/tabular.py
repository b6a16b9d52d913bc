"""World value functions as tables of shape (cells, actions, goals), learned or solved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from benchmarks.experiments.grid import MAX_STEPS, STAY, Grid
from comp_ltl_ros.logic.algebra import Bounds, compose

_FULL_RATE_VISITS = 30  # with slips, the learning rate falls as 1 / visits after this many


class Task(NamedTuple):
    """A task's extended rewards, and the world that it is set in."""

    moves: np.ndarray
    entering: np.ndarray  # (cells, goals), for a move into the cell
    bumping: float
    ending: np.ndarray  # (cells, goals), for staying
    slip: float = 0.0  # the chance that a move goes in a random direction instead
    discount: float = 1.0


def extended_task(grid, hierarchy, rewards, *, avoids=True, slip=0.0):
    """Return the task with these rewards for the grid's goals. With `avoids`, other goals are obstacles."""
    cells = np.arange(len(grid.moves))[:, None]
    at_goal = cells == grid.goals
    trespasses = avoids & at_goal.any(axis=1, keepdims=True) & ~at_goal
    ending = np.where(at_goal, rewards, hierarchy.for_ending(at_goal, False))
    return Task(grid.moves, hierarchy.for_moving(trespasses), hierarchy.step, ending, slip)


@njit(cache=True)
def learn(task, steps, random):
    """Goal-oriented Q-learning from random actions and random starts. Each step teaches every goal."""
    cells, goals = task.ending.shape
    values = np.full((cells, STAY + 1, goals), task.ending.min())
    best, visits = values[:, 0].copy(), np.zeros((cells, STAY + 1))
    cell = int(cells * random.random())
    for _ in range(steps):
        action = int((STAY + 1) * random.random())
        visits[cell, action] += 1
        rate = min(1.0, _FULL_RATE_VISITS / visits[cell, action]) if task.slip else 1.0
        if action == STAY:
            after = int(cells * random.random())
            values[cell, action] = task.ending[cell]
        else:
            after = task.moves[cell, int(STAY * random.random()) if random.random() < task.slip else action]
            for goal in range(goals):
                reward = task.bumping if after == cell else task.entering[after, goal]
                wanted = reward + task.discount * best[after, goal]
                values[cell, action, goal] += rate * (wanted - values[cell, action, goal])
        best[cell] = values[cell, STAY]
        for action in range(STAY):
            for goal in range(goals):
                best[cell, goal] = max(best[cell, goal], values[cell, action, goal])
        cell = after
    return values


def solve(task):
    """Return the optimal table, by value iteration."""
    best, before = task.ending, None
    while before is None or abs(best - before).max() > 1e-11:
        values = _backup(task, best)
        best, before = values.max(axis=1), best
    return values


def expected_returns(task, actions):
    """Return what each start earns in `MAX_STEPS` steps with an action for each cell. `task` has one goal."""
    returns = np.zeros_like(task.ending)
    for _ in range(MAX_STEPS):
        returns = _backup(task, returns)[np.arange(len(actions)), actions]
    return returns[:, 0]


def _backup(task, onward):
    bumps = (task.moves == np.arange(len(task.moves))[:, None])[..., None]
    moved = np.where(bumps, task.bumping, task.entering[task.moves]) + task.discount * onward[task.moves]
    moved = (1 - task.slip) * moved + task.slip * moved.mean(axis=1, keepdims=True)
    return np.concatenate([moved, task.ending[:, None]], axis=1)


def greedy(values):
    """Return the best action in each cell, towards whichever goal is worth most."""
    return values.max(axis=2).argmax(axis=1)


@dataclass(frozen=True, eq=False)
class TabularSkills:
    """The tables of some named tasks, and of the worst and the best task."""

    grid: Grid
    tables: dict[str, np.ndarray]
    bounds: Bounds

    def values(self, task):
        return compose(task, self._primitive, self.bounds)

    def policy(self, task):
        return greedy(self.values(task)).__getitem__

    def _primitive(self, name):
        if name in self.tables:
            return self.tables[name]
        there = [name in self.grid.names_at(goal) for goal in self.grid.goals]  # a place, such as @3
        return np.where(there, self.bounds.high, self.bounds.low)


def label_rewards(grid, bounds):
    """Return the goal rewards of the Boolean task of each label."""
    holds = {name: [name in grid.letters[goal] for goal in grid.goals] for name in grid.names}
    return {name: np.where(flags, bounds.high, bounds.low) for name, flags in holds.items()}


def build_skills(grid, rewards, bounds, table_for):
    """Return the skills of the named goal rewards. `table_for` learns or solves each on its own."""
    tables = {name: table_for(reward) for name, reward in rewards.items()}
    return TabularSkills(grid, tables, Bounds(table_for(bounds.low), table_for(bounds.high)))
