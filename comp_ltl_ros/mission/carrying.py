"""Carries a running mission over to an added formula or an edited arena."""

from dataclasses import replace

from comp_ltl_ros.errors import Code, InputError
from comp_ltl_ros.mission.binding import with_states
from comp_ltl_ros.mission.conjuncts import States, states_after
from comp_ltl_ros.mission.definition import ANNOUNCED, IN_BREACH, Mission
from comp_ltl_ros.mission.progress import Credit, due_from
from comp_ltl_ros.mission.request import ready
from comp_ltl_ros.mission.state import MissionState
from comp_ltl_ros.world.arena import Arena, Region
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.work import Counts


def moved_to(mission: Mission, roadmap: Roadmap) -> Mission:
    """Return the same mission in another arena, under that one's rules. `carry_over` gives its state."""
    used = frozenset[str]().union(*(part.monitor.formula.names for part in mission.parts))
    if lost := sorted(used - roadmap.arena.propositions):
        cause = f"the running mission speaks of {', '.join(lost)}, which the arena would no longer have"
        raise InputError(cause, Code.UNKNOWN_NAME)
    return ready(replace(mission, roadmap=roadmap))


def carried_counts(old: Arena, new: Arena, counts: Counts) -> Counts:
    """Return the counts in an edited arena. A new counter has its start."""
    known = {counter.name: count for counter, count in zip(old.counters, counts, strict=True)}
    for counter in new.counters:
        if (count := known.get(counter.name, 0)) > counter.max:
            raise InputError(f"the counter {counter.name} is at {count}, over its new max of {counter.max}")
    return tuple(known.get(counter.name, counter.start) for counter in new.counters)


def carry_over(old: Mission, new: Mission, state: MissionState) -> MissionState:
    """Return the state of a mission that `with_added` or `moved_to` has made of the running one.

    An added formula begins with the present letter. A new rule is only announced, until `with_rules_bound`.
    """
    progress, sources = state.progress, _sources(old, new)
    unread = tuple(part.states for part in new.conjuncts)

    def states_of(states: States, letter: Letter) -> States:
        fresh = states_after(new, unread, letter)
        return tuple(
            states[source] if source is not None else ANNOUNCED if unread[n] == IN_BREACH else fresh[n]
            for n, source in enumerate(sources)
        )

    def credit_of(credit: Credit, letter: Letter) -> Credit:
        lap = tuple(frozenset() if source is None else credit.lap[source] for source in sources)
        return credit._replace(states=states_of(credit.states, letter), lap=lap)

    numbers = _region_numbers(old, new, progress.inside)
    inside, served, owed = (
        frozenset(numbers[region] for region in regions if region in numbers)
        for regions in (progress.inside, progress.served, progress.owed)
    )
    letter = progress.letter
    inside |= new.resting_regions_at(letter, state.point)
    # What an added formula gains from the robot being here still needs this region's dwell or stop.
    bare = letter.difference(*(new.regions[number].propositions for number in inside - served))
    credit, secured = credit_of(progress.credit, letter), credit_of(progress.secured, letter)
    unearned = credit_of(progress.secured, bare)
    gains = [
        n
        for n, part in enumerate(new.conjuncts)
        if unearned.states[n] != secured.states[n] and (letter - bare) & part.automaton.formula.names_wanted()
    ]
    if gains:
        states = tuple((unearned if n in gains else secured).states[n] for n in range(len(sources)))
        secured, owed = secured._replace(states=states), inside - served
    carried = replace(
        with_states(old, progress, states_of),
        credit=credit,
        secured=secured if owed else credit,
        inside=inside,
        served=served,
        owed=owed,
        dwelt=progress.dwelt if owed else 0.0,
        counts=carried_counts(old.roadmap.arena, new.roadmap.arena, progress.counts),
        due=(*progress.due, *due_from(new, state.now)[len(progress.due) :]),
    )
    patrols = state.patrols if new.extras is old.extras else None
    return replace(state, progress=carried, patrols=patrols, along_jump=None)


def _sources(old: Mission, new: Mission) -> list[int | None]:
    """Return for each of the new conjuncts the number of the old one that it goes on from, if any.

    A rule with no memory counts as new if a region that it names has moved, perhaps onto the robot.
    """
    moved = _moved_names(old.roadmap.arena, new.roadmap.arena)
    kept = {
        rule.formula: number
        for number, rule in enumerate(old.rules, old.first_rule)
        if not (rule.breach and rule.formula.args[0].is_boolean and rule.formula.names & moved)
    }
    added = [None] * (new.first_rule - old.first_rule)
    return [*range(old.first_rule), *added, *(kept.get(rule.formula) for rule in new.rules)]


def _moved_names(old: Arena, new: Arena) -> Letter:
    if old.regions is new.regions:
        return frozenset()
    before, after = (
        {(name, region.area.wkb) for region in arena.regions for name in region.propositions}
        for arena in (old, new)
    )
    return frozenset(name for name, _ in before ^ after)


def _region_numbers(old: Mission, new: Mission, regions: frozenset[int]) -> dict[int, int]:
    """Return the new numbers of those regions that still have a dwell or a stop."""

    def key(region: Region) -> object:
        return region.name or (region.propositions, region.area.wkb)

    numbers = {key(new.regions[number]): number for number in new.dwells | new.stops}
    return {number: numbers[found] for number in regions if (found := key(old.regions[number])) in numbers}
