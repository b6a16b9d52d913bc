"""All that a mission has achieved, as one value that can be stored. It comes from the word, not a plan.

The true word decides whether the formula is violated. Progress is credited more strictly: a visit to a region
with a dwell or a stop is taken back if the robot leaves before it has made that.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from comp_ltl_ros.logic.laps import Passage, extended, has_lapped
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.mission.conjuncts import NOT_BEGUN, States, holds, out_of_breach, states_after
from comp_ltl_ros.mission.definition import ANNOUNCED, IN_BREACH, Mission
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.work import Counts, names_above_zero, start_counts


class Credit(NamedTuple):
    """How far the visits that count have brought each conjunct, and the patrol."""

    states: States
    # For each conjunct, its part in the lap under way. None while it has seen no change since the last lap:
    # a robot that has merely not left a region yet has not visited it again.
    lap: tuple[frozenset[Passage] | None, ...]
    laps: int = 0
    lap_ended_on: Letter = frozenset()
    missed: tuple[
        int, ...
    ] = ()  # the wishes that a lap did not serve, once for each of two such laps at most


class Doubt(NamedTuple):
    """One of the words that a robot with an inexact pose may truly have written."""

    states: States
    labels: Letter  # of the cell in which it ends
    left: frozenset[Letter] = frozenset()  # those of the cells close by that it has been in and left


class Intent(NamedTuple):
    """An action that has been asked for, or is about to be, and whose outcome is not known yet."""

    action: str
    labels: Letter  # where it is done
    point: tuple[float, float]
    time: float
    changes: tuple[tuple[str, int], ...] = ()

    def applied(self, arena: Arena, counts: Counts) -> Counts:
        """Return the counts once it has succeeded. They stay in range, even if the arena was edited since."""
        changes = dict(self.changes)
        return tuple(
            min(max(count + changes.get(counter.name, 0), 0), counter.max)
            for counter, count in zip(arena.counters, counts, strict=True)
        )


@dataclass(frozen=True)
class Progress:
    letter: Letter  # the last one read, with the counters that are above 0
    letters_read: int
    states: States  # after the true word
    credit: Credit  # if the dwells and stops that are owed get served
    secured: Credit  # even if they do not
    inside: frozenset[int] = frozenset()  # the regions with a dwell or a stop that the robot is in
    served: frozenset[int] = frozenset()  # those of them in which it has made that on this visit
    owed: frozenset[int] = frozenset()  # and those in which it still has to
    dwelt: float = 0.0  # seconds of the dwell that is owed
    # With an inexact pose, the above is of the letters that were certain, and these are all that may be true.
    doubts: frozenset[Doubt] = frozenset()
    counts: Counts = ()
    acting: Intent | None = None
    due: tuple[float | None, ...] = ()  # when each deadline runs out, by the poses' clock; None once met

    @property
    def laps(self) -> int:
        return self.secured.laps

    @property
    def in_breach(self) -> bool:
        """Whether the robot has yet to get out of breach of a rule of the site."""
        return IN_BREACH in self.states

    @property
    def has_announced_rules(self) -> bool:
        return ANNOUNCED in self.states

    @property
    def has_open_deadlines(self) -> bool:
        return any(due is not None for due in self.due)


def begin(
    mission: Mission, letter: Letter, point: Point, time: float = 0.0, counts: Counts | None = None
) -> Progress:
    """Return the progress of a mission that has read its first letter. That is given without the counters."""
    arena, states = mission.roadmap.arena, tuple(part.states for part in mission.conjuncts)
    counts = start_counts(arena) if counts is None else counts
    letter |= names_above_zero(arena, counts)
    nothing, inside = Credit(states, (frozenset(),) * len(states)), mission.resting_regions_at(letter, point)
    before = Progress(letter, 0, states, nothing, nothing, inside, counts=counts, due=due_from(mission, time))
    return read(mission, before, letter, point)


def due_from(mission: Mission, time: float) -> tuple[float, ...]:
    """Return when each deadline runs out, if it starts at that time."""
    return tuple(time + part.seconds for part in mission.parts if part.seconds is not None)


def read(mission: Mission, progress: Progress, letter: Letter, point: Point) -> Progress:
    """Return the progress after the next letter, which was read at that point."""
    inside, states = mission.resting_regions_at(letter, point), states_after(mission, progress.states, letter)
    served = progress.served & inside
    before = progress.credit if progress.owed <= inside else progress.secured
    credit = _credited(mission, before, letter)
    secured, owed = credit, frozenset[int]()
    if unserved := inside - served:
        without = _credited(mission, progress.secured, letter, _unearned(mission, unserved, served))
        # Entering owes a dwell, unless there is a stop. Progress that rests on a region owes both.
        owed = unserved & progress.owed | (unserved - progress.inside) & (mission.dwells - mission.stops)
        if IN_BREACH in states:  # leaving comes first
            credit, owed = without, frozenset()
        elif without != credit:
            alone = {number: _unearned(mission, frozenset([number]), served) for number in unserved - owed}
            owed |= {n for n, names in alone.items() if _credited(mission, before, letter, names) != credit}
            owed = owed or unserved
        secured = without if owed else credit
    return replace(
        progress,
        letter=letter,
        letters_read=progress.letters_read + 1,
        states=states,
        credit=credit,
        secured=secured,
        inside=inside,
        served=served,
        owed=owed,
        dwelt=progress.dwelt if owed == progress.owed else 0.0,
    )


def after_rest(mission: Mission, progress: Progress, regions: frozenset[int]) -> Progress:
    """Return the progress once the robot has made the dwells and stops of these regions."""
    if regions <= progress.served:
        return progress
    served, owed, secured = progress.served | regions, progress.owed - regions, progress.secured
    if owed and owed != progress.owed:
        unearned = _unearned(mission, progress.inside - served, served)
        secured = _credited(mission, progress.secured, progress.letter, unearned)
        in_full = _credited(mission, progress.secured, progress.letter)
        if secured == in_full and secured.states == progress.credit.states:  # any one stop was enough
            owed &= mission.dwells
    dwelt = 0.0 if regions & mission.dwells else progress.dwelt
    return replace(
        progress, secured=secured if owed else progress.credit, served=served, owed=owed, dwelt=dwelt
    )


def action_letters(mission: Mission, progress: Progress, intent: Intent) -> tuple[Letter, Letter]:
    """Return the two letters that an action writes when it succeeds."""
    arena = mission.roadmap.arena
    counters = names_above_zero(arena, intent.applied(arena, progress.counts))
    unplaced = progress.letter.intersection(arena.events) | counters
    return intent.labels | unplaced | {intent.action}, progress.letter - mission.events | unplaced


def after_action(mission: Mission, progress: Progress, intent: Intent, point: Point) -> Progress:
    """Return the progress once an action has succeeded. What that earns is never taken back."""
    named, resting = action_letters(mission, progress, intent)
    progress = after_rest(mission, progress, progress.inside - mission.dwells)
    unearned, unplaced = _unearned(mission, progress.owed, progress.served), resting & mission.events

    def doubt_after(doubt: Doubt) -> Doubt:
        states = states_after(mission, doubt.states, named)
        return doubt._replace(states=states_after(mission, states, doubt.labels | unplaced))

    acted = replace(
        progress,
        letters_read=progress.letters_read + 1,
        states=states_after(mission, progress.states, named),
        credit=_credited(mission, progress.credit, named),
        secured=_credited(mission, progress.secured, named, unearned),
        doubts=frozenset(map(doubt_after, progress.doubts)),
        counts=intent.applied(mission.roadmap.arena, progress.counts),
        acting=None,
    )
    return read(mission, acted, resting, point)


def _credited(mission: Mission, credit: Credit, letter: Letter, unearned: Letter = frozenset()) -> Credit:
    """Credit a letter, except for what the `unearned` names in it would achieve."""
    states, lap, verdicts = [], [], []
    passing = letter.intersection(mission.actions)  # no robot can stay in the letter of an action
    begun = out_of_breach(mission, credit.states, letter)
    for (automaton, _), own, passages in zip(mission.conjuncts, begun, credit.lap, strict=True):
        if own in NOT_BEGUN:
            verdicts.append((own == ANNOUNCED,) * 2)
        else:
            before, seen = Obligation(automaton, own), letter
            if unearned and (automaton.machine.states > 1 or automaton.machine.marks):  # it can progress
                seen = letter - (unearned & automaton.formula.names_wanted())
            if passages is not None or automaton.react(seen) is not automaton.react(credit.lap_ended_on):
                passages = extended(passages or frozenset(), before, seen)
            part, kept = before.after(seen), seen - passing
            own = part.states
            verdicts.append((part.met_by_staying(kept), has_lapped(passages or frozenset(), part, kept)))
        states.append(own)
        lap.append(passages)

    stays, lapped = zip(*verdicts, strict=True) if verdicts else ((), ())
    if not holds(mission.options, lapped):
        return credit._replace(states=tuple(states), lap=tuple(lap))
    if holds(mission.options, stays):  # a mission that could end here is no patrol, so this is no lap
        return Credit(tuple(states), (None,) * len(lap), credit.laps, letter, credit.missed)
    missed = (wish for wish in mission.wishes if not holds(mission.options_of_parts[wish], lapped))
    all_missed = (*credit.missed, *(wish for wish in missed if credit.missed.count(wish) < 2))
    return Credit(tuple(states), (None,) * len(lap), credit.laps + 1, letter, all_missed)


def _unearned(mission: Mission, unserved: frozenset[int], served: frozenset[int]) -> Letter:
    """Return the names of some regions, but for those that a served region has too."""
    names, earned = (
        frozenset[str]().union(*(mission.regions[number].propositions for number in regions))
        for regions in (unserved, served)
    )
    return names - earned
