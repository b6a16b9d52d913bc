"""A site's rules and closings. A robot that finds itself in breach must leave, and then keep the rule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from judge.arena import Arena, Region, read_shape
from judge.exits import shortest_exit
from judge.ltl import Word, can_still_hold, conjuncts, holds_at_rest, parse
from judge.trace import Trace
from judge.word import Reading, read_timed_word

REACTION_TIME, BRAKING = 0.2, 1.0  # seconds and m/s² that a robot is allowed after a closing
EXIT_ALLOWANCE, EXIT_FACTOR = 0.3, 1.1  # metres on top of the shortest way out, and a factor on it

BROKEN_RULE = "the word breaks a rule of the site"
ENTERED_CLOSED = "the robot entered a closed region, or stayed in one"
LINGERED = "the robot did not leave by the shortest way"


class Closing(NamedTuple):
    time: float
    name: str
    shape: dict[str, Any] | None = None  # of a new region, as in an arena file
    opened: float = math.inf


class _Rule(NamedTuple):
    formula: str
    since: float
    until: float
    fault: str


def site_rules(arena: Arena) -> list[str]:
    return [str(part) for rule in arena.rules for part in conjuncts(parse(rule))]


def first_outside_breach(rule: str, word: Word) -> int:
    """Return the index from which a rule binds, which is the word's length if the breach never ends."""
    if parse(rule).kindstr() != "G":
        return 0
    return next((index for index, letter in enumerate(word) if can_still_hold(rule, [letter])), len(word))


def keeps(rule: str, word: Word, *, at_rest: bool) -> bool:
    """Say whether a word keeps a rule. Unless it ends at rest, it need only be able to."""
    binding = word[first_outside_breach(rule, word) :]
    if not binding:
        return not at_rest
    return holds_at_rest(rule, binding) if at_rest else can_still_hold(rule, binding)


def rule_faults(
    arena: Arena, formula: str, trace: Trace, closings: Sequence[Closing], radius: float, *, at_rest: bool
) -> list[str]:
    if not arena.rules and not closings:
        return []
    new = [Region(c.name, frozenset([c.name]), read_shape(c.shape), 0.0) for c in closings if c.shape]
    arena = replace(arena, regions=(*arena.regions, *new))
    readings, end = read_timed_word(arena, trace), trace.times[-1]
    rules = [_Rule(rule, trace.times[0], math.inf, BROKEN_RULE) for rule in site_rules(arena)]
    rules += [_Rule(f'G !"{c.name}"', c.time, c.opened, ENTERED_CLOSED) for c in closings if c.time < end]
    faults = set()
    for rule in rules:
        braking = _braking_distance(trace, rule.since)
        binding = _from_last_unavoidable(rule, readings, trace, braking)
        word = [reading.letter for reading in binding]
        if not keeps(rule.formula, word, at_rest=at_rest and rule.until > end):
            faults.add(rule.fault)
        elif outside := first_outside_breach(rule.formula, word):
            left = binding[outside].time if outside < len(word) else min(rule.until, end)
            since = max(rule.since, binding[0].time)
            spare = trace.metres_at(left) - trace.metres_at(since) - 2 * braking - EXIT_ALLOWANCE
            past = [reading.letter for reading in readings if reading.time <= since]
            others = [(formula, past), *_others_in_force(rules, rule, since, past)]
            point = trace.at(np.array([since])).points[0]
            if (
                spare > 0
                and shortest_exit(arena, rule.formula, others, point, radius, spare) * EXIT_FACTOR < spare
            ):
                faults.add(LINGERED)
            if _works_in_breach(arena, binding[:outside], since):
                faults.add(LINGERED)
    return sorted(faults)


def _braking_distance(trace: Trace, time: float) -> float:
    speed = (trace.metres_at(time) - trace.metres_at(time - 0.1)) / 0.1
    return speed * REACTION_TIME + speed**2 / (2 * BRAKING)


def _from_last_unavoidable(
    rule: _Rule, readings: list[Reading], trace: Trace, braking: float
) -> list[Reading]:
    """Return the readings while a rule is in force. One that is too near to brake for starts a breach."""
    first = 0
    if rule.since > trace.times[0]:
        first = max(index for index, reading in enumerate(readings) if reading.time <= rule.since)
    binding = [reading for reading in readings[first:] if reading.time < rule.until]
    for index, reading in enumerate(binding):
        if index and trace.metres_at(reading.time) >= trace.metres_at(rule.since) + braking:
            break
        if not can_still_hold(rule.formula, [reading.letter]):
            return binding[index:]
    return binding


def _others_in_force(rules: list[_Rule], own: _Rule, time: float, past: Word) -> Iterator[tuple[str, Word]]:
    """Yield each other rule that a way out must keep, and the word that it has read."""
    for rule in rules:
        if rule is not own and rule.since <= time < rule.until:
            word = past if rule.fault == BROKEN_RULE else past[-1:]
            yield rule.formula, word[first_outside_breach(rule.formula, word) :]


def _works_in_breach(arena: Arena, breach: list[Reading], since: float) -> bool:
    """Say whether an action that did not end a breach was begun during it."""
    return any(
        time - arena.actions[name].seconds > since + REACTION_TIME
        for time, letter in breach
        for name in letter & arena.actions.keys()
    )
