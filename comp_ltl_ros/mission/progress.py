"""All that a mission has achieved, as one value that can be stored. It comes from the word, not a plan.

The true word decides whether the formula is violated. Progress is credited more strictly: a visit to a region
with a dwell is taken back if the robot leaves before the dwell is over.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from comp_ltl_ros.logic.laps import Passage, extended, has_lapped, with_lap
from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Point

States = tuple[frozenset[int], ...]  # of each conjunct's automaton
T = TypeVar("T")


class Credit(NamedTuple):
    """How far the visits that count have brought each conjunct, and the patrol."""

    states: States
    # For each conjunct, its part in the lap under way. None while it has seen no change since the last lap:
    # a robot that has merely not left a region yet has not visited it again.
    lap: tuple[frozenset[Passage] | None, ...]
    laps: int = 0
    lap_ended_on: Letter = frozenset()


class Doubt(NamedTuple):
    """One of the words that a robot with an inexact pose may truly have written."""

    states: States
    labels: Letter  # of the cell in which it ends
    left: frozenset[Letter] = frozenset()  # those of the cells close by that it has been in and left


@dataclass(frozen=True)
class Progress:
    letter: Letter  # the last one read
    letters_read: int
    states: States  # after the true word
    credit: Credit  # if the dwell that is owed gets served
    secured: Credit  # even if it does not
    inside: frozenset[int] = frozenset()  # the regions with a dwell that the robot is in
    served: frozenset[int] = frozenset()  # those of them in which it has stayed on this visit
    owed: frozenset[int] = frozenset()  # and those in which it still has to
    dwelt: float = 0.0  # seconds of the dwell that is owed
    # With an inexact pose, the above is of the letters that were certain, and these are all that may be true.
    doubts: frozenset[Doubt] = frozenset()

    @property
    def laps(self) -> int:
        return self.secured.laps


def begin(mission: Mission, letter: Letter, point: Point) -> Progress:
    """Return the progress of a mission that has read its first letter."""
    states = tuple(part.states for part in mission.conjuncts)
    nothing = Credit(states, (frozenset(),) * len(states))
    inside = mission.dwell_regions_at(letter, point)
    return read(mission, Progress(letter, 0, states, nothing, nothing, inside), letter, point)


def read(mission: Mission, progress: Progress, letter: Letter, point: Point) -> Progress:
    """Return the progress after the next letter, which was read at that point."""
    inside = mission.dwell_regions_at(letter, point)
    served = progress.served & inside
    left_early = not progress.owed <= inside
    credit = _credited(mission, progress.secured if left_early else progress.credit, letter)
    secured, owed = credit, frozenset[int]()
    if unserved := inside - served:
        # Entering owes a dwell. So does any progress that rests on a region in which the mission began.
        owed = unserved & progress.owed | unserved - progress.inside
        without = _credited(mission, progress.secured, letter, _names_of(mission, unserved))
        if not owed and without != credit:
            owed = unserved
        secured = without if owed else credit
    dwelt = progress.dwelt if owed == progress.owed else 0.0
    states = states_after(mission, progress.states, letter)
    count, doubts = progress.letters_read + 1, progress.doubts
    return Progress(letter, count, states, credit, secured, inside, served, owed, dwelt, doubts)


def dwell_seconds(mission: Mission, progress: Progress) -> float:
    """Return how long the dwell that is owed takes in all."""
    return max((mission.regions[number].dwell for number in progress.owed), default=0.0)


def after_dwell(progress: Progress) -> Progress:
    served = progress.served | progress.owed
    return replace(progress, secured=progress.credit, served=served, owed=frozenset(), dwelt=0.0)


def states_after(mission: Mission, states: States, letter: Letter) -> States:
    return tuple(part.after(letter).states for part in _obligations(mission, states))


def met_by_staying(mission: Mission, states: States, letter: Letter) -> bool:
    options = _by_alternative(mission, _obligations(mission, states))
    return any(all(part.met_by_staying(letter) for part in option) for option in options)


def violated_conjuncts(mission: Mission, states: States) -> list[Obligation]:
    """Return the conjuncts that have been broken, if that leaves no alternative of the formula."""
    options = _by_alternative(mission, _obligations(mission, states))
    broken = [[part for part in option if not part.states] for option in options]
    return [part for option in broken for part in option] if all(broken) else []


def remainder(mission: Mission, progress: Progress) -> Monitor:
    """Return what is left to do: to satisfy the formula on each possible word and the credited one."""
    letter, labels = progress.letter, progress.letter - mission.events
    doubted = (
        d.states if d.labels == labels else states_after(mission, d.states, letter) for d in progress.doubts
    )
    words = dict.fromkeys([progress.states, progress.credit.states, *doubted])
    each = (_by_alternative(mission, _obligations(mission, states)) for states in words)
    options = (tuple(dict.fromkeys(chain(*parts))) for parts in zip(*each, strict=True))
    return Monitor(mission.monitor.formula, tuple(options), progress.letter, progress.letters_read)


def remainder_with_lap(mission: Mission, progress: Progress) -> Monitor:
    """Return the remainder of a patrol for a plan that is to finish the lap under way first."""
    credit = progress.credit
    owed = [
        part
        for part, passages in zip(_obligations(mission, credit.states), credit.lap, strict=True)
        if not has_lapped(passages or frozenset(), part, progress.letter)
    ]
    # Turning straight back to where the last lap ended would be the shortest lap, but no patrol.
    elsewhere = [part for part in owed if not (credit.laps and part.met_by_staying(credit.lap_ended_on))]
    return with_lap(remainder(mission, progress), set(elsewhere or owed).__contains__)


def _credited(mission: Mission, credit: Credit, letter: Letter, unearned: Letter = frozenset()) -> Credit:
    """Credit a letter, except for what the `unearned` names in it would achieve."""
    states, lap, verdicts = [], [], []
    for before, passages in zip(_obligations(mission, credit.states), credit.lap, strict=True):
        automaton, seen = before.automaton, letter
        if unearned and (automaton.machine.states > 1 or automaton.machine.marks):  # or it has no progress
            seen = letter - (unearned & automaton.formula.names_wanted())
        if passages is not None or automaton.react(seen) is not automaton.react(credit.lap_ended_on):
            passages = extended(passages or frozenset(), before, seen)
        part = before.after(seen)
        states.append(part.states)
        lap.append(passages)
        verdicts.append((part.met_by_staying(seen), has_lapped(passages or frozenset(), part, seen)))

    options = _by_alternative(mission, verdicts)
    could_stay = any(all(stays for stays, _ in option) for option in options)
    if not any(all(lapped for _, lapped in option) for option in options):
        return credit._replace(states=tuple(states), lap=tuple(lap))
    # A mission that could end here is no patrol, so what it has done is no lap.
    return Credit(tuple(states), (None,) * len(lap), credit.laps + (not could_stay), letter)


def _obligations(mission: Mission, states: States) -> Iterator[Obligation]:
    return (Obligation(part.automaton, own) for part, own in zip(mission.conjuncts, states, strict=True))


def _by_alternative(mission: Mission, for_each_conjunct: Iterable[T]) -> list[tuple[T, ...]]:
    row = iter(for_each_conjunct)
    return [tuple(islice(row, len(option))) for option in mission.monitor.alternatives]


def _names_of(mission: Mission, regions: frozenset[int]) -> Letter:
    return frozenset().union(*(mission.regions[number].propositions for number in regions))
