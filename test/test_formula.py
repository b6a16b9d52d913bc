"""Formulas as people type them."""

import numpy as np
import pytest
import spot

from benchmarks.planner_oracle import LABELS, random_formula
from comp_ltl_ros.errors import Code, InputError, LimitError
from comp_ltl_ros.logic.formula import parse_formula, parse_task

NAMES = {"a", "b", "kitchen", "Fridge", "Goal", "Xray", "room-1", "küche", "ward 3", "floor/2"}


@pytest.mark.parametrize(
    ("typed", "understood"),
    [
        ("F Fridge", 'F "Fridge"'),
        ("F Goal", 'F "Goal"'),
        ("F(Xray)", 'F "Xray"'),
        ("FFridge", 'F "Fridge"'),
        ("F room-1", 'F "room-1"'),
        ("room-1->F a", '"room-1" -> F a'),
        ("F küche", 'F "küche"'),
        ("F ku\u0308che", 'F "küche"'),
        ('F "ward 3"', 'F "ward 3"'),
        ("F “ward 3”", 'F "ward 3"'),
        ("F ‘ward 3’", 'F "ward 3"'),
        ("GFa & GFb", "GF a & GF b"),
        ("[]<>a && []<>b", "GF a & GF b"),
        ("□◇a ∧ □◊b", "GF a & GF b"),
        ("always eventually a and always eventually b", "GF a & GF b"),
        ("F Kitchen", "F kitchen"),
        ("F a AND F b", "F a & F b"),
        ("a->F b", "a -> F b"),
        ("\ufeffF\r\n\ta\u00a0", "F a"),
        ("~a || ¬b => ○a ↔ not next b", "(!a | !b) -> (X a <-> !X b)"),
        ("!a until b", "!a U b"),
        ("a UFb", "a U F b"),
        (r"a/\b \/ a", "(a & b) | a"),
        (r"F floor/2\/b", 'F "floor/2" | b'),
        ("a V b", "a R b"),
        ("a VFb", "a R F b"),
        ("F a XOR b", "!(F a <-> b)"),
        ("a --> b implies (a iff b)", "a -> (b -> (a <-> b))"),
        ("X[2] a", "XX a"),
        ("Gtrue | false", "G true | false"),
    ],
)
def test_spellings(typed, understood):
    assert str(parse_formula(typed, NAMES)) == understood


@pytest.mark.parametrize(
    ("typed", "column", "cause"),
    [
        ("", 1, "found the end"),
        ("F (a", 5, "to close the ( at column 3"),
        ("F a b", 5, "expected an operator"),
        ("U a b", 1, "found 'U'"),
        ("{a;b}<>-> a", 1, "not part of LTL"),
        ("a=0", 2, "not part of LTL"),
        ('F "ward 3', 3, "never closed"),
        ("F a)", 4, "found ')'"),
        ("F a /* why */", 5, "unknown name"),
        ("F kitchn", 3, "did you mean kitchen"),
        ("F ward 3", 3, 'did you mean "ward 3"'),
        ("F 1", 3, "true and false"),
        ("f a", 1, "capitals"),
        ("F \x00", 3, "unknown name"),
        ("F \udc80", 3, "unknown name"),
    ],
)
def test_errors_name_the_column_and_the_cause(typed, column, cause):
    with pytest.raises(InputError) as caught:
        parse_formula(typed, NAMES)
    assert f"column {column}:" in str(caught.value)
    assert cause in str(caught.value)
    assert caught.value.code in (Code.BAD_FORMULA, Code.UNKNOWN_NAME)


@pytest.mark.parametrize(
    "typed",
    [
        "X[100000] a",
        "X[" + "9" * 5000 + "] a",
        "!" * 30_000 + "a",
        "F " * 5000 + "a",
        "F" * 5000 + "a",
        "(" * 5000 + "a" + ")" * 5000,
        "a U " * 3000 + "b",
        "a xor " * 100 + "b",
        "X[150]" * 3000 + "a",
        "F a & " * 200_000 + "F a",
    ],
    ids=lambda typed: typed[:12],
)
def test_limits(typed):
    with pytest.raises(LimitError, match="limit of"):
        parse_formula(typed, NAMES)


def test_a_word_with_two_readings_is_an_error():
    with pytest.raises(InputError, match='could be "LAB" or "Lab"'):
        parse_formula("F lab", {"Lab", "LAB"})
    with pytest.raises(InputError, match='could be F "ridge" or "fridge"'):
        parse_formula("Fridge", {"ridge", "fridge"})


def test_names_spelt_like_operators_or_numbers():
    names = {"F", "until", "0", "true"}
    formula = parse_formula('F "F" & ("until" until 0) & "true"', names)
    assert formula.names == names
    assert str(parse_formula('GF "F" & Ftrue', names)) == 'GF "F" & F true'
    assert parse_formula(str(formula), names) == formula


def test_words_that_join_two_operands_stay_free_as_names():
    names = {"V", "xor", "release"}
    formula = parse_formula("F V V xor xor F release", names)
    assert str(formula) == '!((F "V" R "xor") <-> F release)'
    assert parse_formula(str(formula), names) == formula


@pytest.mark.parametrize("other", ["|", "&", "->", "<->", "U", "V", "xor", "^", "/\\", "\\/"])
def test_xor_and_v_bind_as_in_spot(other):
    for op in ("xor", "V"):
        for typed in (f"a {op} b {other} kitchen", f"a {other} b {op} kitchen"):
            assert spot.are_equivalent(str(parse_formula(typed, NAMES)), typed), typed


def test_a_task_is_boolean_and_may_name_a_place():
    assert parse_task("a & !@12", NAMES).names == {"a", "@12"}
    with pytest.raises(InputError, match="temporal operator F"):
        parse_task("F a", NAMES)
    with pytest.raises(InputError, match="unknown name"):
        parse_formula("F @12", NAMES)


def test_precedence_and_echo_are_spots():
    random = np.random.default_rng(1)
    for _ in range(500):
        typed = random_formula(random).replace("(", " ").replace(")", " ")
        formula = parse_formula(typed, LABELS)
        assert spot.formula(str(formula)) == spot.formula(typed), typed
        assert parse_formula(str(formula), LABELS) == formula


def test_any_jumble_is_read_or_refused():
    random = np.random.default_rng(2)
    pieces = [*NAMES, *"FGXURWM!&|()[]<>-=\"“'@ 01\n", "true", "until", "X[3]", "->", "<->", "é", "ß", "İ"]
    read = 0
    for _ in range(5000):
        try:
            formula = parse_formula("".join(random.choice(sorted(pieces), random.integers(1, 6))), NAMES)
        except InputError:
            continue
        read += 1
        assert parse_formula(str(formula), NAMES) == formula
    assert read > 100
