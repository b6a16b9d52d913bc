"""The reward hierarchy, and the paths of the skills that are solved for it."""

import itertools
from dataclasses import astuple

import networkx as nx
import numpy as np
import pytest

from benchmarks.experiments import tabular
from benchmarks.experiments.grid import MAX_STEPS, STAY, build_grid, drive
from comp_ltl_ros.logic.algebra import Bounds
from comp_ltl_ros.logic.formula import parse_task
from comp_ltl_ros.logic.minimum_violation import TABLE_6, TABLE_7, geometric_hierarchy

POINTS = list(itertools.product(range(6), repeat=2))
PATIENT = geometric_hierarchy(len(POINTS), -0.1, 2.0)  # no detour is too long
LETTERS = (("a",), ("b",), ("a", "b"), ("c",))
TASKS = [parse_task(text, "abc") for text in ("a & b", "!a", "a & !b", "a | c")]


def crowded_grid(seed):
    """Return a grid whose 16 regions often wall each other in. No two that are alike touch."""
    cells = np.random.default_rng(seed).choice(len(POINTS), 16, replace=False)
    return build_grid(POINTS, {(x, y): LETTERS[x % 2 + 2 * (y % 2)] for x, y in (POINTS[c] for c in cells)})


def solved_skills(grid, hierarchy):
    def table_for(rewards):
        return tabular.solve(tabular.extended_task(grid, hierarchy, rewards))

    return tabular.build_skills(
        grid, tabular.label_rewards(grid, hierarchy.bounds), hierarchy.bounds, table_for
    )


def fewest_symbols(grid, task, start):
    """Return the least number of regions that any way to a right one enters."""
    graph = nx.DiGraph(zip(*(ends.tolist() for ends in grid.edges), strict=True))
    counts = nx.single_source_dijkstra_path_length(
        graph, start, weight=lambda _, b, __: bool(grid.letters[b])
    )
    return min(counts[goal] for goal in grid.goals if task.holds_in(grid.letters[goal]))


def floor_cells(grid):
    return [cell for cell, letter in enumerate(grid.letters) if not letter]


def test_the_tables_have_the_papers_values():
    assert astuple(geometric_hierarchy(10, -0.1, 2)) == pytest.approx((2, -0.1, -1, -10, -100))
    assert astuple(TABLE_6) == pytest.approx((2, -0.1, 10 * -0.1, 15 * -0.1, 20 * -0.1))
    assert astuple(TABLE_7) == pytest.approx((2, -0.005, -0.036840, -0.271442, -2), abs=1e-6)
    assert TABLE_6.for_moving([False, True]).tolist() == [-0.1, -1]
    assert TABLE_6.for_ending([True, True, False, False], [True, False, True, False]).tolist() == [
        2,
        -1.5,
        -2,
        -2,
    ]
    with pytest.raises(ValueError, match="must beat the next"):
        geometric_hierarchy(1, -0.1, 2)


def test_composed_skills_drive_pure_paths_or_else_minimum_violation_paths():
    kinds = set()
    for grid in map(crowded_grid, range(8)):
        skills = solved_skills(grid, PATIENT)
        for task, start in itertools.product(TASKS, floor_cells(grid)):
            word = grid.word(drive(grid, [skills.policy(task)], start))
            symbols = [letter for letter in word if letter]
            assert word[-1] == symbols[-1]
            assert task.holds_in(word[-1])
            assert len(symbols) == fewest_symbols(grid, task, start)
            kinds.add("pure" if len(symbols) == 1 else "minimum violation")
    assert kinds == {"pure", "minimum violation"}


@pytest.mark.parametrize(("eta", "steps"), [(6.5, 2), (7.5, 8)])
def test_eta_is_the_detour_that_a_skill_accepts(eta, steps):
    """Entering the wall of regions costs eta steps in place of one, and going round costs six more."""
    grid = build_grid(POINTS, {(2, 0): ["a"]} | {(1, y): ["b"] for y in range(3)})
    skills = solved_skills(grid, geometric_hierarchy(eta, -0.1, 2.0))
    assert len(drive(grid, [skills.policy(parse_task("a", "ab"))], 0)) - 1 == steps


def skills_with_penalties_of_their_own(grid, hierarchy):
    """Solve each task as the appendix says, with a penalty only for regions that the task does not want."""

    def table_for(rewards):
        task, wanted = tabular.extended_task(grid, hierarchy, rewards), np.zeros(len(grid.moves), bool)
        wanted[grid.goals] = rewards == hierarchy.goal
        return tabular.solve(task._replace(entering=np.where(wanted[:, None], hierarchy.step, task.entering)))

    rewards = tabular.label_rewards(grid, hierarchy.bounds)
    tables = {name: table_for(reward) for name, reward in rewards.items()}
    return tabular.TabularSkills(
        grid, tables, Bounds(table_for(hierarchy.bad_end), table_for(hierarchy.goal))
    )


def test_a_penalty_that_depends_on_the_task_makes_composed_skills_loop():
    def loops(solve):
        paths = [
            drive(grid, [skills.policy(task)], start)
            for grid in map(crowded_grid, range(8))
            for skills in [solve(grid, PATIENT)]
            for task, start in itertools.product(TASKS, floor_cells(grid))
        ]
        return sum(len(path) > MAX_STEPS for path in paths)

    assert loops(skills_with_penalties_of_their_own) > 0
    assert loops(solved_skills) == 0


def test_table_6_gives_up_on_a_goal_more_than_40_steps_away():
    corridor = build_grid([(x, 0) for x in range(50)], {(0, 0): ["a"]})
    task = parse_task("a", "a")
    assert [solved_skills(corridor, TABLE_6).policy(task)(x) == STAY for x in (39, 41)] == [False, True]
    assert solved_skills(corridor, PATIENT).policy(task)(49) != STAY
