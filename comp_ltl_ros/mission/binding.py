"""When a rule of the site begins to bind: once the robot could stop, and is sure whether it is in breach."""

from collections.abc import Callable
from dataclasses import replace

from comp_ltl_ros.mission.conjuncts import States, states_after
from comp_ltl_ros.mission.definition import ANNOUNCED, Mission
from comp_ltl_ros.mission.progress import Progress
from comp_ltl_ros.world.cells import Letter


def can_bind(mission: Mission, progress: Progress) -> bool:
    """Say whether there are announced rules, and it is sure which of them the robot is in breach of."""
    return progress.has_announced_rules and all(
        progress.states[number] != ANNOUNCED for number in _unsure_rules(mission, progress)
    )


def with_rules_bound(mission: Mission, progress: Progress) -> Progress:
    """Let the announced rules bind from the present letter on. A robot in breach gives up its dwell."""
    if not progress.has_announced_rules:
        return progress
    unread = tuple(part.states for part in mission.conjuncts)

    def bound(states: States, letter: Letter) -> States:
        fresh = states_after(mission, unread, letter)
        return tuple(new if own == ANNOUNCED else own for own, new in zip(states, fresh, strict=True))

    progress = with_states(mission, progress, bound)
    if progress.in_breach:
        return replace(progress, credit=progress.secured, owed=frozenset(), dwelt=0.0)
    return progress


def with_unsure_rules_announced(mission: Mission, progress: Progress) -> Progress:
    """Put off the rules that a mission may or may not have started in breach of."""
    if progress.letters_read > 1 or not (unsure := _unsure_rules(mission, progress)):
        return progress

    def announced(states: States, _letter: Letter) -> States:
        return tuple(ANNOUNCED if number in unsure else own for number, own in enumerate(states))

    return with_states(mission, progress, announced)


def with_states(mission: Mission, progress: Progress, change: Callable[[States, Letter], States]) -> Progress:
    """Change the states of the true, the credited and each possible word, given the letter that ends it."""
    letter, events = progress.letter, progress.letter & mission.events
    credit, secured = (
        one._replace(states=change(one.states, letter)) for one in (progress.credit, progress.secured)
    )
    doubts = frozenset(d._replace(states=change(d.states, d.labels | events)) for d in progress.doubts)
    return replace(
        progress, states=change(progress.states, letter), credit=credit, secured=secured, doubts=doubts
    )


def _unsure_rules(mission: Mission, progress: Progress) -> list[int]:
    """Return the numbers of the rules that some of the possible letters break at once, and some do not."""
    letters = {doubt.labels | progress.letter & mission.events for doubt in progress.doubts}
    return [
        number
        for number, rule in enumerate(mission.rules, mission.first_rule)
        if rule.breach and len(set(map(rule.breach.holds_in, letters))) > 1
    ]
