"""What LTL formulas say of words. Formulas are text in Spot's syntax, and a letter is the set of true names.

Spot parses every formula. `holds` then applies the definition of LTL directly, with no automaton.
"""

from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import spot

Word = Sequence[Set[str]]
_CACHED_FORMULAS = 4096


def names_in(formula: str) -> frozenset[str]:
    return frozenset(atom.ap_name() for atom in spot.atomic_prop_collect(parse(formula)))


def holds(formula: str, prefix: Word, cycle: Word) -> bool:
    """Say whether the word prefix + cycle + cycle + ... satisfies the formula."""
    if not cycle:
        raise ValueError("the cycle needs at least one letter")
    word = [*prefix, *cycle]
    following = [*range(1, len(word)), len(prefix)]

    def until(left: list[bool], right: list[bool]) -> list[bool]:
        truth = list(right)
        for _ in range(2):  # the second sweep carries truth around the cycle
            for i in reversed(range(len(word))):
                truth[i] = right[i] or (left[i] and truth[following[i]])
        return truth

    def negated(truth: list[bool]) -> list[bool]:
        return [not value for value in truth]

    def truth_of(node: _Node) -> list[bool]:
        """Return whether a subformula holds from each position of the word."""
        parts = [truth_of(child) for child in node.children]
        match node.kind:
            case "tt" | "ff":
                return [node.kind == "tt"] * len(word)
            case "ap":
                return [node.name in letter for letter in word]
            case "Not":
                return negated(parts[0])
            case "And":
                return [all(values) for values in zip(*parts, strict=True)]
            case "Or":
                return [any(values) for values in zip(*parts, strict=True)]
            case "X":
                return [parts[0][i] for i in following]
            case "U":
                return until(*parts)
            case "R":
                return negated(until(*map(negated, parts)))
        raise ValueError(f"not LTL: {formula}")

    return truth_of(_syntax_tree(formula))[0]


def holds_at_rest(formula: str, word: Word) -> bool:
    """Say whether a finite word satisfies the formula if its last letter lasts for ever."""
    return holds(formula, word[:-1], word[-1:])


def conjuncts(formula: spot.formula) -> list[spot.formula]:
    return list(formula) if formula.kindstr() == "And" else [formula]


def joined(formulas: Iterable[str]) -> str:
    return " & ".join(f"({formula})" for formula in formulas)


def can_still_hold(formula: str, word: Word) -> bool:
    """Say whether some continuation of a finite word satisfies the formula."""
    automaton = _automaton(formula)
    states = automaton.start
    for letter in word:
        states = automaton.step(states, letter)
    return bool(states)


@lru_cache(maxsize=_CACHED_FORMULAS)
def parse(formula: str) -> spot.formula:
    try:
        return spot.formula(formula)
    except spot.parse_error as error:
        raise ValueError(f"Spot cannot read the formula:{error}") from None


class _Node(NamedTuple):
    """A subformula in plain Python, which is quicker to walk than Spot's."""

    kind: str
    name: str
    children: tuple["_Node", ...]


@lru_cache(maxsize=_CACHED_FORMULAS)
def _syntax_tree(formula: str) -> _Node:
    def convert(node: spot.formula) -> _Node:
        name = node.ap_name() if node.kindstr() == "ap" else ""
        return _Node(node.kindstr(), name, tuple(map(convert, node)))

    # Rewrites <->, F, G, ->, M, W and xor with the operators that `holds` knows.
    return convert(spot.unabbreviate(parse(formula), "eFGiMW^"))


class _Automaton:
    """A formula's Büchi automaton, less the states from which it accepts nothing."""

    def __init__(self, formula: str) -> None:
        self._graph = spot.translate(parse(formula), "small", "low")
        self._variables = {atom.ap_name(): self._graph.register_ap(atom) for atom in self._graph.ap()}
        components = spot.scc_info(self._graph)
        self._useful = frozenset(filter(components.is_useful_state, range(self._graph.num_states())))
        self._steps: dict[tuple[frozenset[int], frozenset[str]], frozenset[int]] = {}
        self.start = self._useful & {self._graph.get_init_state_number()}

    def step(self, states: frozenset[int], letter: Set[str]) -> frozenset[int]:
        """Return the states that the letter leads to from any of the given ones."""
        key = states, frozenset(self._variables.keys() & letter)
        if key not in self._steps:
            valuation = spot.buddy.bddtrue
            for name, variable in self._variables.items():
                valuation &= (spot.buddy.bdd_ithvar if name in letter else spot.buddy.bdd_nithvar)(variable)
            edges = (edge for state in states for edge in self._graph.out(state))
            self._steps[key] = self._useful.intersection(
                edge.dst for edge in edges if (edge.cond & valuation) != spot.buddy.bddfalse
            )
        return self._steps[key]


@lru_cache(maxsize=_CACHED_FORMULAS)
def _automaton(formula: str) -> _Automaton:
    return _Automaton(formula)
