"""Reads letters with all of a mission's automata at once."""

from collections.abc import Sequence
from typing import TypeVar

from comp_ltl_ros.logic.automaton import Automaton, Edge, Machine
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.mission.definition import ANNOUNCED, IN_BREACH, Mission, Options
from comp_ltl_ros.world.cells import Letter

States = tuple[frozenset[int], ...]  # of each conjunct's automaton
T = TypeVar("T")

NOT_BEGUN = (IN_BREACH, ANNOUNCED)
_NOTHING = Obligation(
    Automaton(Formula("true"), (), Machine(1, 0, 0, (Edge(0, 0, 0, 0, 0),))), frozenset([0])
)


def obligations(mission: Mission, states: States) -> list[Obligation]:
    """Return what each conjunct asks of the rest of the word."""
    row = [Obligation(part.automaton, own) for part, own in zip(mission.conjuncts, states, strict=True)]
    for number, rule in enumerate(mission.rules, mission.first_rule):
        if states[number] in NOT_BEGUN:
            row[number] = rule.leaving if states[number] == IN_BREACH else _NOTHING
    return row


def out_of_breach(mission: Mission, states: States, letter: Letter) -> States:
    """Start the automaton of each rule that was in breach until this letter, which it has yet to read."""
    rules = (
        rule.kept.states if own == IN_BREACH and rule.breach and not rule.breach.holds_in(letter) else own
        for rule, own in zip(mission.rules, states[mission.first_rule :], strict=True)
    )
    return (*states[: mission.first_rule], *rules)


def states_after(mission: Mission, states: States, letter: Letter) -> States:
    return tuple(
        own if own in NOT_BEGUN else Obligation(part.automaton, own).after(letter).states
        for part, own in zip(mission.conjuncts, out_of_breach(mission, states, letter), strict=True)
    )


def met_by_staying(mission: Mission, states: States, letter: Letter, options: Options | None = None) -> bool:
    """Say whether repeating a letter satisfies the mission, or the part that has these options."""
    choices = by_alternative(options or mission.options, obligations(mission, states))
    return any(all(part.met_by_staying(letter) for part in option) for option in choices)


def violated_conjuncts(mission: Mission, states: States) -> list[Obligation]:
    """Return the conjuncts that have been broken, if that leaves no alternative of the mission."""
    options = by_alternative(mission.options, obligations(mission, states))
    broken = [[part for part in option if not part.states] for option in options]
    return [part for option in broken for part in option] if all(broken) else []


def holds(options: Options, verdicts: Sequence[bool]) -> bool:
    """Say whether the verdict on every conjunct of some alternative is true."""
    return any(all(verdicts[number] for number in option) for option in options)


def by_alternative(options: Options, for_each_conjunct: Sequence[T]) -> list[tuple[T, ...]]:
    return [tuple(for_each_conjunct[number] for number in option) for option in options]
