"""The laws of the task algebra, on seeded random values and expressions."""

import itertools
import math

import numpy as np
import pytest
import torch

from benchmarks.experiments import tabular
from benchmarks.experiments.grid import build_grid
from benchmarks.experiments.random_tasks import random_expression
from comp_ltl_ros.logic.algebra import Bounds, compose, world_values
from comp_ltl_ros.logic.basis import Basis
from comp_ltl_ros.logic.formula import parse_formula, parse_task
from comp_ltl_ros.logic.minimum_violation import geometric_hierarchy

NAMES = ("a", "b", "c")
LATTICE_LAWS = [
    ("a & a", "a"),
    ("a | a", "a"),
    ("a & b", "b & a"),
    ("a | b", "b | a"),
    ("!!(a & b) & c", "a & !!(b & c)"),  # the parser would flatten plain brackets
    ("!!(a | b) | c", "a | !!(b | c)"),
    ("a & (a | b)", "a"),
    ("a | (a & b)", "a"),
    ("a & (b | c)", "(a & b) | (a & c)"),
    ("a | (b & c)", "(a | b) & (a | c)"),
    ("a & true", "a"),
    ("a | false", "a"),
    ("a & false", "false"),
    ("a | true", "true"),
]
DE_MORGAN_LAWS = [
    ("!!a", "a"),
    ("!true", "false"),
    ("!(a & b)", "!a | !b"),
    ("!(a | b)", "!a & !b"),
    ("a -> b", "!b -> !a"),
    ("a <-> b", "(a -> b) & (b -> a)"),
]
BOOLEAN_LAWS = [("a & !a", "false"), ("a | !a", "true"), ("(a & b) | (a & !b)", "a")]


def random_values(seed, two_valued=False):
    """Return values by name, and bounds that differ from entry to entry as those of a value function do."""
    random, shape = np.random.default_rng(seed), (20, 7, 4)
    low = random.normal(0, 50, shape)
    high = low + random.uniform(0, 30, shape)
    shares = random.random((len(NAMES), *shape))
    shares = shares.round() if two_valued else shares
    return dict(zip(NAMES, low + shares * (high - low), strict=True)), Bounds(low, high)


def agree(law, values, bounds):
    return np.allclose(*(compose(parse_task(side, NAMES), values.get, bounds) for side in law), 0, 1e-9)


@pytest.mark.parametrize("law", LATTICE_LAWS + DE_MORGAN_LAWS, ids=" = ".join)
def test_the_lattice_and_de_morgan_laws_hold_for_any_values(law):
    assert all(agree(law, *random_values(seed)) for seed in range(10))


@pytest.mark.parametrize("law", BOOLEAN_LAWS, ids=" = ".join)
def test_the_boolean_laws_hold_only_for_two_values(law):
    assert all(agree(law, *random_values(seed, two_valued=True)) for seed in range(10))
    assert not agree(law, *random_values(0))


def test_the_bounds_decide_what_negation_means():
    values, task = {"a": np.array([0.0, 0.4, 1.0])}, parse_task("!a", NAMES)
    assert compose(task, values.get, Bounds(0, 1)) == pytest.approx([1, 0.6, 0])
    assert compose(task, values.get, Bounds(-1, 1)) == pytest.approx([0, -0.4, -1])


def test_constants_compose_with_bounds_that_are_plain_numbers():
    values = {"a": np.array([0.2, 0.7])}
    for text, expected in [("true & a", [0.2, 0.7]), ("false | !true | a", [0.2, 0.7]), ("true & false", 0)]:
        assert compose(parse_task(text, NAMES), values.get, Bounds(0.0, 1.0)) == pytest.approx(expected)


def test_two_valued_tasks_compose_as_logic_does():
    letters = [set(itertools.compress(NAMES, bits)) for bits in itertools.product((0, 1), repeat=3)]
    rewards = {name: np.array([5.0 if name in letter else -2.0 for letter in letters]) for name in NAMES}
    random = np.random.default_rng(0)
    for task in (random_expression(random, NAMES, 4) for _ in range(200)):
        expected = [5.0 if task.holds_in(letter) else -2.0 for letter in letters]
        assert compose(task, rewards.get, Bounds(-2.0, 5.0)).tolist() == expected


def test_tensors_compose_as_arrays_do():
    (values, bounds), random = random_values(0), np.random.default_rng(0)
    tensors = {name: torch.from_numpy(array) for name, array in values.items()}
    tensor_bounds = Bounds(torch.from_numpy(bounds.low), torch.from_numpy(bounds.high))
    for task in (random_expression(random, NAMES) for _ in range(50)):
        assert np.array_equal(compose(task, tensors.get, tensor_bounds), compose(task, values.get, bounds))


def test_a_temporal_formula_is_no_task():
    values, bounds = random_values(0)
    with pytest.raises(ValueError, match="not a Boolean expression"):
        compose(parse_formula("F a", NAMES), values.get, bounds)


@pytest.mark.parametrize("seed", range(8))
def test_composing_solved_tasks_equals_solving_the_composed_task(seed):
    random, hierarchy = np.random.default_rng(seed), geometric_hierarchy(30, -0.1, 2.0)
    points = list(itertools.product(range(6), range(5)))
    goals = {points[cell]: ("goal",) for cell in random.choice(len(points), 7, replace=False)}
    grid = build_grid(points, goals, lambda one, other: {one[0], other[0]} != {2, 3} or one[1] == seed % 5)
    bounds = Bounds(*np.sort(random.uniform(-20, 20, 2)))
    rewards = {name: random.uniform(bounds.low, bounds.high, len(goals)) for name in NAMES}

    def solved(reward):
        return tabular.solve(tabular.extended_task(grid, hierarchy, reward))

    skills, reach = tabular.build_skills(grid, rewards, bounds, solved), solved(0.0)
    for task in (random_expression(random, NAMES) for _ in range(10)):
        expected = solved(compose(task, rewards.get, bounds))
        assert skills.values(task) == pytest.approx(expected)
        # One table for getting to each goal serves all tasks. Only ending elsewhere is worth the same to all.
        shared, ends_well = world_values(task, reach, rewards.get, bounds), reach > hierarchy.worst_end
        assert shared[ends_well] == pytest.approx(expected[ends_well])


def expresses(basis, wanted, bounds):
    composed = compose(basis.express(wanted), basis.rewards(bounds).get, bounds)
    return np.allclose(composed, np.where(np.isin(np.arange(basis.goals), wanted), bounds.high, bounds.low))


@pytest.mark.parametrize("goals", [1, 2, 3, 4, 5, 8, 9, 40, 1024, 1025])
def test_the_basis_has_the_fewest_tasks(goals):
    assert len(Basis(goals).names) == math.ceil(math.log2(goals))


@pytest.mark.parametrize("goals", range(1, 10))
def test_the_basis_expresses_every_boolean_task(goals):
    for bits in itertools.product((0, 1), repeat=goals):
        assert expresses(Basis(goals), np.flatnonzero(bits).tolist(), Bounds(-0.5, 3.0))


def test_the_basis_serves_many_goals_with_bounds_of_their_own():
    random, basis = np.random.default_rng(0), Basis(300)
    low = random.normal(size=300)
    for share in random.random(10):
        wanted = np.flatnonzero(random.random(300) < share).tolist()
        assert expresses(basis, wanted, Bounds(low, low + 1 + random.random(300)))


def test_an_expression_in_the_basis_is_short_and_can_be_read_back():
    basis = Basis(40)
    assert str(basis.express(range(32))) == "!bit5"
    assert str(basis.express(range(1, 40, 2))) == "bit0"
    assert parse_task(str(task := basis.express([3, 20, 39])), basis.names).names == task.names
    with pytest.raises(ValueError, match="no 40"):
        basis.express([40])
    with pytest.raises(ValueError, match="at least one goal"):
        Basis(0)
