"""Reward Machines and Skill Machines, tabular, on the product's automata.

A learner is a generator. Each item is its greedy policy after one more round of `ROUND` steps.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit

from benchmarks.experiments import tabular
from benchmarks.experiments.grid import MAX_STEPS, STAY
from comp_ltl_ros.logic.algebra import Bounds, compose
from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition

ROUND = 500  # steps; also the longest episode
DONE, FAILED = -1, -2  # the last two entries of any array over a machine's states
TOUCHED = "touched"  # Skill Machines' proposition that the constraint has held at some time


class Settings(NamedTuple):
    discount: float
    rate: float
    exploration: float
    initial: float  # value in the tables
    random_starts: bool


class World(NamedTuple):
    """A grid joined to a reward machine, which starts in state 0 and pays 1 for reaching `DONE`."""

    moves: np.ndarray
    start: int
    after: np.ndarray  # (states, cells): the state after stepping into a cell


class Policy(NamedTuple):
    """On entering a machine state, pick a table by `choice`, and follow it until the state changes."""

    choice: np.ndarray  # (states, cells)
    tables: np.ndarray  # (tables, cells, directions)


def build_world(grid, monitor, start):
    """Unfold a monitor into a reward machine."""
    monitors, numbers, rows = [monitor], {monitor.alternatives: 0}, []
    for state in monitors:
        targets = {}
        for letter in dict.fromkeys(grid.letters):
            moved = replace(state, letter=None).after(letter)
            if moved.violated or moved.satisfied_by_staying:
                targets[letter] = FAILED if moved.violated else DONE
                continue
            targets[letter] = numbers.setdefault(moved.alternatives, len(monitors))
            if targets[letter] == len(monitors):
                monitors.append(moved)
        rows.append([targets[letter] for letter in grid.letters])
    return World(grid.moves, start, np.array(rows))


def machine_values(world, discount):
    """Value iteration on the machine alone, as if any letter were one step away."""
    values = np.zeros(len(world.after) + 2)
    for _ in world.after:
        values[:FAILED] = ((world.after == DONE) + discount * values[world.after]).max(axis=1)
    return values


@njit(cache=True)
def rollout(world, policy):
    """Return the cells that a greedy policy passes, and whether it succeeds."""
    path, state, table = [world.start], 0, policy.choice[0, world.start]
    while state >= 0 and len(path) <= MAX_STEPS:
        path.append(world.moves[path[-1], policy.tables[table, path[-1]].argmax()])
        before, state = state, world.after[state, path[-1]]
        if state != before and state >= 0:
            table = policy.choice[state, path[-1]]
    return np.array(path), state == DONE


def _by_state(tables):
    return Policy(np.repeat(np.arange(len(tables)), tables.shape[1]).reshape(tables.shape[:2]), tables)


def counterfactual_q_learning(world, settings, random):
    """Q-learning in which each step teaches every machine state, with automated shaping."""
    values = np.full((*world.after.shape, STAY), settings.initial)
    potential, no_advice = -machine_values(world, 0.9), np.full_like(values, -np.inf)
    while True:
        _q_round(world, settings, random, values, no_advice, potential, True)
        yield _by_state(values)


def hierarchical_learning(world, settings, random):
    """An option for each edge of the machine, all taught by each step, under a shaped controller."""
    edges = sorted(
        {(u, v) for u, row in enumerate(world.after.tolist()) for v in row if v not in (u, FAILED)}
    )
    edges = np.array(edges)
    options = np.full((len(edges), len(world.moves), STAY), settings.initial)
    allowed = edges[:, 0] == np.arange(len(world.after))[:, None, None]
    controller = np.where(allowed, settings.initial, -np.inf).repeat(len(world.moves), axis=1)
    potential = -machine_values(world, 0.9)
    while True:
        _option_round(world, settings, random, edges, options, controller, potential)
        yield Policy(controller.argmax(axis=2), options)


def learn_primitives(grid, constraint, steps, random):
    """Return Skill Machines' goals, which are letters, and their best task's table.

    States are cells, and again cells once the constraint has been touched. The worst task's table is zero.
    """
    cells = len(grid.moves)
    touches = np.array([constraint in letter for letter in grid.letters])
    moves = np.vstack([grid.moves + cells * touches[grid.moves], grid.moves + cells])
    letters = [*grid.letters, *(letter | {TOUCHED} for letter in grid.letters)]
    goals = list(dict.fromkeys(letters))
    ending = np.array([[letter == goal for goal in goals] for letter in letters], float)
    task = tabular.Task(moves, np.zeros_like(ending), 0.0, ending, discount=0.9)
    return goals, tabular.learn(task, steps, random)[:cells, :STAY]


def skill_machine(grid, world, primitives, tie):
    """Compose a skill for each machine state: its most valuable edge, never touching the constraint.

    Of equally valuable edges it takes those in the slice `tie`.
    """
    goals, best = primitives
    values, bounds, tables = machine_values(world, 0.9), Bounds(np.zeros_like(best), best), []

    def primitive(name):
        return best * [name in goal for goal in goals]

    for row in world.after:
        worth = (row == DONE) + 0.9 * values[row]
        taken = np.isin(row, np.unique(row[worth == worth.max()])[tie])
        letters = dict.fromkeys(itertools.compress(grid.letters, taken))
        edge = Formula("|", tuple(conjunction([*map(proposition, sorted(letter))]) for letter in letters))
        tables.append(
            compose(conjunction([edge, negation(proposition(TOUCHED))]), primitive, bounds).max(axis=2)
        )
    return _by_state(np.array(tables))


def few_shot(world, settings, random, zero_shot):
    """Q-learning that follows a skill machine wherever it has learned nothing better."""
    values = np.full((*world.after.shape, STAY), settings.initial)
    advice = (1 - settings.discount) / settings.discount * zero_shot.tables
    while True:
        _q_round(world, settings, random, values, advice, np.zeros(len(values) + 2), False)
        yield _by_state(np.maximum(values, advice))


@njit(cache=True)
def _restart(world, settings, random):
    return int(len(world.moves) * random.random()) if settings.random_starts else world.start


@njit(cache=True)
def _pick(values, advice, exploration, random):
    """Return a best action or now and then any allowed one, with ties broken at random."""
    explores, best, chosen, ties = random.random() < exploration, -np.inf, 0, 0
    for action in range(len(values)):
        value = max(values[action], advice[action])
        value = 0.0 if explores and value > -np.inf else value
        if value > best:
            best, chosen, ties = value, action, 1
        elif value == best > -np.inf:
            ties += 1
            chosen = action if random.random() * ties < 1 else chosen
    return chosen


@njit(cache=True)
def _q_round(world, settings, random, values, advice, potential, counterfactual):
    state, cell = 0, _restart(world, settings, random)
    for _ in range(ROUND):
        action = _pick(values[state, cell], advice[state, cell], settings.exploration, random)
        there = world.moves[cell, action]
        for source in range(len(values)):
            if counterfactual or source == state:
                target = world.after[source, there]
                onward = potential[target] + values[target, there].max() if target >= 0 else 0.0
                wanted = (target == DONE) + settings.discount * onward - potential[source]
                values[source, cell, action] += settings.rate * (wanted - values[source, cell, action])
        state, cell = world.after[state, there], there
        if state < 0:
            state, cell = 0, _restart(world, settings, random)


@njit(cache=True)
def _option_round(world, settings, random, edges, options, controller, potential):
    state, cell = 0, _restart(world, settings, random)
    chosen, began, earned, weight = -1, cell, 0.0, 1.0
    for _ in range(ROUND):
        if chosen < 0:
            chosen = _pick(controller[state, cell], controller[state, cell], settings.exploration, random)
            began, earned, weight = cell, 0.0, 1.0
        action = _pick(options[chosen, cell], options[chosen, cell], settings.exploration, random)
        there = world.moves[cell, action]
        for option in range(len(edges)):
            target = world.after[edges[option, 0], there]
            goes_on = target == edges[option, 0]
            wanted = (
                settings.discount * options[option, there].max() if goes_on else target == edges[option, 1]
            )
            options[option, cell, action] += settings.rate * (wanted - options[option, cell, action])

        target, cell = world.after[state, there], there
        earned += weight * ((target == DONE) + settings.discount * potential[target] - potential[state])
        weight *= settings.discount
        if target != state:
            wanted = earned + (weight * controller[target, cell].max() if target >= 0 else 0.0)
            controller[state, began, chosen] += settings.rate * (wanted - controller[state, began, chosen])
            state, chosen = target, -1
        if state < 0:
            state, cell = 0, _restart(world, settings, random)
