"""The paper's construction, and the export of systems and automata."""

import itertools

import networkx as nx
import numpy as np
import pytest
import spot
from small_arenas import grid_arena, grid_planner, word_of

from benchmarks.planner_oracle import fault_of, random_formula
from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.automaton import build_automaton
from comp_ltl_ros.logic.formula import parse_formula
from comp_ltl_ros.planning.export import automaton_hoa
from comp_ltl_ros.planning.pruned import label_edges, prune

LEGEND = "1=ab 2=cd"


def random_picture(random):
    squares = random.permutation(list("abcd12S##" + "".join(random.choice(list("abcd.."), 4)) + "." * 12))
    return "/".join("".join(row) for row in squares.reshape(5, 5))


def system_of(letters, edges):
    places = nx.DiGraph(nx.Graph(edges))
    nx.set_node_attributes(
        places, {state: frozenset(letter) for state, letter in enumerate(letters)}, "letter"
    )
    return label_edges(places, lambda: None)


def symbols(system):
    return {(source, target): "".join(sorted(on)) for source, target, on in system.edges(data="symbols")}


def test_an_edge_carries_the_symbols_that_it_approaches():
    line = system_of(["", "a", "b"], [(0, 1), (1, 2)])
    assert symbols(line) == {(0, 1): "ab", (1, 0): "", (1, 2): "b", (2, 1): "a"}
    assert symbols(prune(line, lambda: None)) == {(0, 1): "ab", (1, 2): "b", (2, 1): "a"}


def test_only_bisimilar_states_merge():
    star = system_of(["", "a", "a", "a", "b"], [(0, 1), (0, 2), (0, 3), (3, 4)])
    assert sorted(members for _, members in prune(star, lambda: None).nodes(data="members")) == [
        [0],
        [1, 2],
        [3],
        [4],
    ]


def test_the_nearest_edge_keeps_a_shared_symbol_and_a_tie_removes_it():
    fork = system_of(["", "ab", "bc", "a"], [(0, 1), (0, 2), (2, 3)])
    pruned = symbols(prune(fork, lambda: None))
    assert (pruned[0, 1], pruned[0, 2]) == ("a", "c")


@pytest.mark.parametrize("seed", range(30))
def test_theorem_1_the_pruned_system_is_deterministic(seed):
    planner, _ = grid_planner(random_picture(np.random.default_rng(seed)), LEGEND, abstraction="pruned")
    _, pruned = planner.paper_systems
    assert pruned.number_of_edges() > 0
    for state, letter in pruned.nodes(data="letter"):
        leaving = [on for _, _, on in pruned.edges(state, data="symbols")]
        assert all(leaving)
        assert all(one.isdisjoint(other) for one, other in itertools.combinations([letter, *leaving], 2))


def test_every_plan_that_is_not_refused_is_sound():
    planned = unsound = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        picture = random_picture(random)
        planner, start = grid_planner(picture, LEGEND, abstraction="pruned")
        for formula in (random_formula(random) for _ in range(15)):
            try:
                plan = planner.plan(formula, start)
            except NoPlanError as error:
                unsound += "would drive the word" in str(error)
                continue
            planned += bool(plan.legs)
            assert fault_of(grid_arena(picture, LEGEND), formula, plan) is None, (picture, formula)
    assert planned > 50
    assert unsound > 0


def test_skills_name_only_labels():
    planner, start = grid_planner("1..S.2", "1=ab 2=c", abstraction="pruned")
    plan = planner.plan("F(a & F c)", start)
    assert plan.skills == ("a & b", "c")
    assert word_of(plan.legs) == "ab _ c"


def test_a_plan_that_the_skills_would_not_keep_to_is_refused():
    planner, start = grid_planner("1.2223", "1=ab 2=c 3=a", (0, 2), abstraction="pruned")
    with pytest.raises(NoPlanError, match="pruned abstraction"):
        planner.plan("F a & G !b", start)


@pytest.mark.parametrize("text", ['F(a & F "b\\c") & G !"ward 3"', "GF a & FG !a", "G a", "GF a & GF !a"])
def test_the_exported_automaton_is_the_formulas(text):
    formula = parse_formula(text, {"a", "b\\c", "ward 3"})
    exported = spot.automaton(automaton_hoa(build_automaton(formula, lambda: None, exact=True)))
    assert spot.are_equivalent(exported, spot.formula(text.replace("\\", "\\\\")))
