"""A site's rules, as they bind a robot that may start in breach of them."""

from collections.abc import Iterable

from comp_ltl_ros.logic.automaton import build_automaton
from comp_ltl_ros.logic.formula import Formula, conjunction, negation
from comp_ltl_ros.logic.splitting import conjuncts


def kept_from(rules: Iterable[Formula], letter: frozenset[str]) -> list[Formula]:
    """Return the rules' conjuncts for a word that begins with this letter.

    One that the letter breaks at once holds only from when the robot is out of that breach.
    """
    parts = dict.fromkeys(part for rule in rules for part in conjuncts(rule))
    return [
        Formula("U", (breach, part)) if (breach := breach_of(part)) and breach.holds_in(letter) else part
        for part in parts
    ]


def breach_of(part: Formula) -> Formula | None:
    """Return the Boolean formula of the letters that break a conjunct `G ...` whatever the other letters."""
    if part.op != "G":
        return None
    if part.args[0].is_boolean:
        return negation(part.args[0])
    automaton = build_automaton(part, lambda: None)
    ways_on = [
        conjunction(
            [atom for bit, atom in enumerate(automaton.atoms) if edge.true >> bit & 1]
            + [negation(atom) for bit, atom in enumerate(automaton.atoms) if edge.false >> bit & 1]
        )
        for edge in automaton.machine.edges
        if edge.source == automaton.machine.start
    ]
    return conjunction([negation(way) for way in ways_on]) if ways_on else None
