"""The experiments of the two sources, at sizes that take seconds."""

from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.experiments import arena, baselines, dqn, four_rooms, graded_goals, office, video_game
from benchmarks.experiments.grid import read, satisfies
from benchmarks.experiments.video_world import grid_of, random_layouts, render
from comp_ltl_ros.world.robot import load_robot


@pytest.fixture(scope="module")
def office_skills():
    return office.learn_skills(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("mission", "fewest", "pruned"),
    [("coffee", 15, 31), ("mail", 29, 29), ("both", 29, 31), ("a, b, c, d", 30, 30)],
)
def test_office_world_takes_the_fewest_steps_with_no_retraining(office_skills, mission, fewest, pruned):
    formula = office.MISSIONS[mission]
    for planner, steps in (("default planner", fewest), ("pruned planner, objects only", pruned)):
        path = office.planned(office_skills, formula, *office.PLANNERS[planner]).path
        assert satisfies(office.OFFICE, formula, path)
        assert (len(path) - 1, office.extra_regions(formula, path)) == (steps, 0)


def test_a_place_number_tells_apart_objects_with_the_same_labels(office_skills):
    formula = "F(plant & bottom & left & F b)"
    path = office.planned(office_skills, formula, office.OFFICE, "cells").path
    assert office.OFFICE.points.index((1, 4)) in path  # and not the nearer one at (4, 1)
    assert len(path) - 1 == 7


def test_the_baselines_that_plan_one_object_at_a_time_fetch_the_nearer_coffee():
    formula, settings = office.MISSIONS["coffee"], baselines.Settings(0.9, 1.0, 0.5, 0.0, True)
    world = baselines.build_world(office.NO_QUADRANTS, read(office.OFFICE, formula), office.START)
    primitives = baselines.learn_primitives(
        office.NO_QUADRANTS, "plant", office.STEPS, np.random.default_rng(0)
    )
    zero_shot = baselines.skill_machine(office.NO_QUADRANTS, world, primitives, slice(None))
    learners = (
        baselines.hierarchical_learning,
        baselines.counterfactual_q_learning,
        partial(baselines.few_shot, zero_shot=zero_shot),
    )
    paths = [baselines.rollout(world, zero_shot)[0]]
    paths += [office.trained(learner, world, office.STEPS, settings, 0).path for learner in learners]
    assert all(satisfies(office.OFFICE, formula, path) for path in paths)
    assert [len(path) - 1 for path in paths] == [31, 31, 15, 15]


def test_six_base_tasks_solve_boolean_tasks_over_forty_goals_optimally():
    random = np.random.default_rng(0)
    skills = four_rooms.learn_basis(random)
    assert (len(skills.tables), len(four_rooms.ROOMS.goals)) == (6, 40)
    assert (
        four_rooms.optimal(four_rooms.boolean_returns(skills, four_rooms.random_goal_sets(random, 20))) == 20
    )


def test_graded_tasks_compose_optimally_in_four_rooms():
    skills = four_rooms.learn_skills(four_rooms.graded_rewards(), four_rooms.GRADES, np.random.default_rng(0))
    assert four_rooms.optimal(four_rooms.graded_returns(skills)) == len(four_rooms.GRADED)


def test_composition_stays_near_the_optimum_with_slips():
    random = np.random.default_rng(0)
    goal_sets = four_rooms.random_goal_sets(random, 5, most=5)
    results = four_rooms.boolean_returns(four_rooms.learn_basis(random, 0.2), goal_sets, 0.2)
    composed, best = results.mean(axis=(0, 2))
    assert best - 0.05 < composed <= best


def test_the_video_game_is_learned_from_pixels():
    random, mission = np.random.default_rng(1), video_game.MISSIONS[3]
    pictures = render(random_layouts(random, 2))
    assert (pictures.shape, pictures.dtype) == ((2, 84, 84, 3), np.uint8)
    torch.set_num_threads(1)
    network = dqn.train(0, updates=500)
    layouts = [x for kind in video_game.draw_layouts(random, mission, 10).values() for x in kind]
    paths = [video_game.play(network, layout, mission.formula) for layout in layouts]
    assert (
        sum(satisfies(grid_of(x), mission.formula, path) for x, path in zip(layouts, paths, strict=True))
        >= 17
    )


def test_boolean_tasks_reach_a_right_object_and_no_other():
    assert all(run[3] for run in arena.boolean_tasks(np.random.default_rng(0), load_robot("ball"), 10))


def test_the_best_graded_goal_is_the_one_that_an_outside_search_finds():
    assert [trial.regret for trial in graded_goals.measure(load_robot("ball"), 5, seed=0)] == [0] * 5
