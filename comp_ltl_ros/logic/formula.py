"""LTL formulas as trees, and the parser that builds them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.tokens import (
    MAX_NESTING,
    OPERATOR_WORDS,
    PREFIX,
    Token,
    syntax_error,
    tokenize,
    too_deep,
)

TEMPORAL = frozenset("FGXURWM")
MAX_LENGTH = 20_000
_BINDING = {"->": 1, "<->": 1, "|": 2, "^": 3, "&": 4, "U": 5, "R": 5, "W": 5, "M": 5}
_BARE_NAME = re.compile(r"[a-z_][A-Za-z0-9_]*|@\d+")


class Formula(NamedTuple):
    """`op` is "name", "true", "false", or one of ! & | -> <-> F G X U R W M. & and | take many `args`."""

    op: str
    args: tuple["Formula", ...] = ()
    name: str = ""

    def __str__(self) -> str:
        """Spell the formula with no reliance on precedence, in a way that Spot reads too."""
        if self.op == "name":
            bare = _BARE_NAME.fullmatch(self.name) and self.name.lower() not in {*OPERATOR_WORDS, "xor"}
            return self.name if bare else f'"{self.name}"'
        parts = [f"({arg})" if len(arg.args) > 1 else str(arg) for arg in self.args]
        if len(parts) != 1:
            return f" {self.op} ".join(parts) or self.op
        joined = self.op == "!" or parts[0][0] == "(" or self.args[0].op in TEMPORAL
        return self.op + ("" if joined else " ") + parts[0]

    @property
    def names(self) -> frozenset[str]:
        return frozenset([self.name] if self.name else []).union(*[arg.names for arg in self.args])

    @property
    def is_boolean(self) -> bool:
        """Whether one letter decides the formula."""
        return self.op not in TEMPORAL and all([arg.is_boolean for arg in self.args])  # noqa: C419

    def names_wanted(self, true: bool = True) -> frozenset[str]:
        """Return the names whose being true can help to make the formula true, or else false."""
        if self.op == "name":
            return frozenset([self.name] * true)
        if self.op == "<->":
            return self.names
        negated = [self.op in ("!", "->") and index == 0 for index in range(len(self.args))]
        return frozenset().union(
            *[arg.names_wanted(true != flip) for arg, flip in zip(self.args, negated, strict=True)]
        )

    def holds_in(self, letter: Collection[str]) -> bool:
        """Evaluate a Boolean formula on a letter."""
        if self.op == "name":
            return self.name in letter
        values = [arg.holds_in(letter) for arg in self.args]
        match self.op:
            case "!":
                return not values[0]
            case "&" | "true":
                return all(values)
            case "|" | "false":
                return any(values)
            case "->":
                return values[0] <= values[1]
            case "<->":
                return values[0] == values[1]
        raise ValueError(f"{self} is not Boolean")


def proposition(name: str) -> Formula:
    return Formula("name", (), name)


def negation(formula: Formula) -> Formula:
    return formula.args[0] if formula.op == "!" else Formula("!", (formula,))


def conjunction(parts: Collection[Formula]) -> Formula:
    return Formula("&", tuple(parts)) if len(parts) > 1 else next(iter(parts), Formula("true"))


def parse_formula(text: str, names: Collection[str]) -> Formula:
    """Read an LTL formula over the given propositions."""
    return _Parser(_tokens(text, names, places=False)).formula()


def parse_task(text: str, names: Collection[str]) -> Formula:
    """Read a Boolean task over the given propositions and place numbers such as `@12`."""
    tokens = _tokens(text, names, places=True)
    for token in tokens:
        if token.kind in TEMPORAL:
            raise syntax_error(
                token.column, f"a task is Boolean and cannot use the temporal operator {token.kind}"
            )
    return _Parser(tokens).formula()


def _tokens(text: str, names: Collection[str], places: bool) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise LimitError(f"the formula has {len(text):,} characters, more than the limit of {MAX_LENGTH:,}")
    return tokenize(text, names, places)


class _Parser:
    """Precedence climbing, with Spot's precedence."""

    def __init__(self, tokens: list[Token]) -> None:
        self.rest = tokens[::-1]

    def formula(self) -> Formula:
        formula = self.expression(0, 0)
        self.expect("end", "an operator such as &, | or U")
        return formula

    def expression(self, weakest: int, depth: int) -> Formula:
        left = self.operand(depth)
        while (binding := _BINDING.get(op := self.rest[-1].kind, -1)) >= weakest:
            self.rest.pop()
            if op in "&|":
                sides = (left, self.expression(binding + 1, depth + 1))
                left = Formula(
                    op, tuple(arg for side in sides for arg in (side.args if side.op == op else [side]))
                )
            elif op == "^":  # exclusive or, which takes two levels of the tree
                left = negation(Formula("<->", (left, self.expression(binding, depth + 2))))
            else:
                left = Formula(op, (left, self.expression(binding, depth + 1)))
        return left

    def operand(self, depth: int) -> Formula:
        token = self.rest.pop()
        if depth > MAX_NESTING:
            raise too_deep(token.column)
        if token.kind == "name":
            return proposition(token.text)
        if token.kind in ("true", "false"):
            return Formula(token.kind)
        if token.kind in PREFIX:
            return Formula(token.kind, (self.operand(depth + 1),))
        if token.kind != "(":
            raise syntax_error(token.column, f"expected a name, ( or one of ! F G X, but found {token}")
        inner = self.expression(0, depth + 1)
        self.expect(")", f"an operator, or ) to close the ( at column {token.column}")
        return inner

    def expect(self, kind: str, description: str) -> None:
        token = self.rest.pop()
        if token.kind != kind:
            raise syntax_error(token.column, f"expected {description}, but found {token}")
