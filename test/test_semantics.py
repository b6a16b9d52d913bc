"""What formulas mean on words, as the monitor judges them."""

import numpy as np
import pytest
from small_arenas import letter

from benchmarks import oracle
from benchmarks.planner_oracle import LABELS, random_formula
from comp_ltl_ros.logic.formula import parse_formula
from comp_ltl_ros.logic.monitor import build_monitor

# _ is bare floor. What follows a colon repeats for ever; with no colon the robot stops on the last letter.
VERDICTS = {
    "F a & G !b": {"_ a": True, "_ b _ a": False},
    "GF a": {"_ a": True, "_ a _": False},
    "GF a & GF !a": {"_ a": False, ": _ a": True},
    "GF a & GF b": {": _ a _ b": True, "_ a _ b": False},
    "!a U b": {"_ b": True, "_ a _ b": False, "_ ab": True},
    "a U b": {"_ a b": False, "a b": True, "a _ b": False},
    "G a": {"a": True, "a _ a": False},
    "FG a": {"_ a": True, ": _ a": False},
    "F !a": {"a _": True},
    "G !b": {"_": True},
    "G(a -> F b)": {"_": True, "_ a _ b _ a": False, "_ a _ b": True},
    "G(a -> X b)": {"_ a _ b": False, "_ a b": True},
    "G(a -> (a U ((!a & !c) U b)))": {"_ a _ b": True},
    "X a": {"_ a": True},
    "F(a & X a)": {"_ a": True},
    "F(a & F(!a & F a))": {"_ a": False, "_ a _ a": True},
}


def monitor_after(formula, word):
    monitor = build_monitor(parse_formula(formula, LABELS))
    for one in word:
        monitor = monitor.after(one)
    return monitor


@pytest.mark.parametrize(
    ("formula", "word", "satisfied"),
    [(formula, word, verdict) for formula, words in VERDICTS.items() for word, verdict in words.items()],
)
def test_verdict(formula, word, satisfied):
    prefix, _, cycle = (list(map(letter, part.split())) for part in word.partition(":"))
    monitor = monitor_after(formula, prefix)
    assert (monitor.satisfied_by_repeating(cycle) if cycle else monitor.satisfied_by_staying) == satisfied


@pytest.mark.parametrize(
    ("formula", "word"),
    [("G !b", "_ b"), ("G a", "a _"), ("!a U b", "_ a"), ("G(a -> X b)", "_ a _"), ("!(F a | F b)", "_ b")],
)
def test_a_violation_is_seen_at_its_letter_and_not_before(formula, word):
    letters = list(map(letter, word.split()))
    assert not monitor_after(formula, letters[:-1]).violated
    assert monitor_after(formula, letters).violated


def test_a_repeated_letter_is_not_a_next_one():
    assert monitor_after("X a", map(letter, "__a")).satisfied_by_staying


def test_split_automata_agree_with_spot_on_the_whole_formula():
    random = np.random.default_rng(0)
    wide = "(F a & F b & G !c & GF d) | !(FG a -> G(b & F c & X d))"
    ordered = "G(F(a & X b & F(c & F d)) & X(F b & G !(a & c & d)))"
    for formula in [*[wide, ordered] * 30, *(random_formula(random) for _ in range(300))]:
        codes = np.cumsum(random.integers(1, 16, 7)) % 16  # no letter follows itself
        word = [oracle.letter_of(code, LABELS) for code in codes]
        monitor = monitor_after(formula, word[:4])
        assert monitor.satisfied_by_staying == oracle.satisfies(formula, word[:3], word[3:4]), formula
        assert monitor.satisfied_by_repeating(word[4:]) == oracle.satisfies(formula, word[:4], word[4:]), (
            formula
        )
