"""Splitting a formula keeps its meaning, and leaves parts that are small."""

import numpy as np
import pytest
import spot

from benchmarks.planner_oracle import LABELS, random_formula
from comp_ltl_ros.logic.formula import conjunction, parse_formula
from comp_ltl_ros.logic.splitting import alternatives

NAMES = {*LABELS, *"abcdefgh"}


def split(text):
    return alternatives(parse_formula(text, NAMES))


def means_the_same(text, options):
    joined = " | ".join(f"({conjunction(option)})" for option in options)
    return spot.are_equivalent(str(parse_formula(text, NAMES)), joined)


@pytest.mark.parametrize(
    "text",
    [
        "F(a & F b & F c & F d)",
        "F(a & X(F b & F c & F d))",
        "F(e & F(a & F b & F c & F d))",
        "!G(a -> (G !b | G !c | G !d))",
        "G(a -> (F b & F c & F d))",
        "!F(a & (G !b | G !c | G !d))",
        "G((G !b | G !c | G !d) -> !a)",
        "!e U (a & F b & F c & F d)",
        "((a -> F b) & (b -> F c) & (c -> F(d | e))) U f",
        "((a -> F b) & (b -> F c) & (c -> F d)) W f",
        "f R ((a -> F b) & (b -> F c) & (c -> F d))",
        "(a & F b & F c & F d) M !e",
        "!(((a & G !b) | (b & G !c) | (c & G !d)) R !f)",
    ],
)
def test_a_large_conjunct_is_split_from_within(text):
    options = split(text)
    assert [len(option) for option in options] == [3]
    assert means_the_same(text, options)


@pytest.mark.parametrize(
    "text", ["F(a & F b & F c)", "G(a -> (F b & F c))", "F(a & (!b U c) & (!d U e) & F f)"]
)
def test_a_conjunct_that_is_small_or_cannot_be_split_stays_as_written(text):
    assert split(text) == [[parse_formula(text, NAMES)]]


def test_long_patrols_joined_by_or_are_apart():
    patrol = "GF(!a U (b & (!c U (d & (!e U (f & (!g U {})))))))"
    assert len(split(f"{patrol.format('a')} | {patrol.format('h')}")) == 2


def test_random_formulas_keep_their_meaning():
    random, were_split = np.random.default_rng(0), 0
    for _ in range(150):
        first, *rest = (random_formula(random, depth=1) for _ in range(4))
        wide = " & ".join(f"{random.choice(['F', 'F', 'GF', 'X', '!G', ''])}({part})" for part in rest)
        sides = random.permutation([f"({first})", f"{random.choice(['', '', '!'])}({wide})"])
        operator = random.choice(["U", "W", "R", "M", "->", "|", "&"])
        text = f"{random.choice(['', 'F', 'G', '!', '!F'])}({sides[0]} {operator} {sides[1]})"
        options = split(text)
        were_split += len(options[0]) > 1
        assert means_the_same(text, options), text
    assert were_split > 40
