"""Reads a plan's word ahead of the robot: which steps it takes, where it ends, and if it still serves."""

import math
from dataclasses import replace

from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.outlook import remainder, served_in_lap
from comp_ltl_ros.mission.progress import Intent, Progress, action_letters, after_action, after_rest, read
from comp_ltl_ros.mission.steps import Act, Dwell, Itinerary, Step, Wait, intent_of
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.work import Stop


def lay_steps(mission: Mission, progress: Progress, plan: Plan, *, first: bool) -> Itinerary:
    """Put each leg's stop and actions after it, and a dwell wherever the plan's word will owe one.

    Only a mission's `first` plan knows its home. No patrol does more work just to get back there.
    """
    parts: list[list[Step]] = [[], []]
    for part, legs in zip(parts, (plan.prefix, plan.cycle), strict=True):
        for leg in legs:
            progress = _foreseen(mission, _dwelt_anywhere(mission, progress), leg)
            may_owe = progress.owed | progress.inside & mission.stops  # a later lap may owe more
            dwell = Dwell(_served_at(mission, may_owe & mission.dwells, leg.stop))
            x, y = leg.route[-1]
            after: list[Step] = [dwell] if dwell.regions or leg.stop else []
            after += [Act(action, leg.letter, (x, y), leg.stop) for action in leg.actions]
            for step in after:
                progress = _foreseen(mission, progress, step)
            part += [leg, *after]
    once, repeated = parts
    once += [Wait(plan.waits_for)] * bool(plan.waits_for)
    comes_home = first and not any(leg.rests for leg in plan.legs)
    homecoming = len(once) + mission.laps * len(repeated) if comes_home else 0
    return Itinerary(plan, tuple(once), tuple(repeated), homecoming, math.inf if repeated else len(once))


def with_end(mission: Mission, progress: Progress, itinerary: Itinerary) -> Itinerary:
    """Work out at which position the word will have completed a patrol's laps."""
    size, start, wanted = len(itinerary.repeated), len(itinerary.once), itinerary.laps
    position, seen = itinerary.position, dict[object, tuple[int, int]]()
    while size or position < start:
        step = itinerary.at(position)
        progress = progress if isinstance(step, Dwell) else _dwelt_anywhere(mission, progress)
        after, at_home = _foreseen(mission, progress, step), position >= itinerary.homecoming or not size
        is_done = progress.laps >= wanted and not progress.owed & mission.dwells
        if is_done and (at_home or after.credit.laps > progress.laps):
            break
        position, progress, laps = position + 1, after, after.credit.laps
        if size and position >= start and (position - start) % size == 0:
            # Once the progress repeats from cycle to cycle, skip to the last lap.
            standing = after.states, after.credit._replace(laps=0), after.counts
            then, laps_then = seen.setdefault(standing, (position, laps))
            if then != position and laps == laps_then:
                return replace(itinerary, end=math.inf)
            skipped = max(wanted - laps - 1, 0) // (laps - laps_then) if then != position else 0
            position += skipped * (position - then)
            credit, secured = (
                one._replace(laps=one.laps + skipped * (laps - laps_then))
                for one in (after.credit, after.secured)
            )
            progress = replace(after, credit=credit, secured=secured)
    return replace(itinerary, end=position)


def up_to_last_gain(mission: Mission, progress: Progress, itinerary: Itinerary) -> Itinerary:
    """End a patrol's plan with the last step of its prefix that serves the lap under way."""
    end, served = itinerary.end, sum(served_in_lap(mission, progress.secured, progress.letter))
    for position in range(itinerary.position, int(min(itinerary.end, len(itinerary.once)))):
        step, laps, before = itinerary.at(position), progress.laps, served
        progress = progress if isinstance(step, Dwell) else _dwelt_anywhere(mission, progress)
        progress = _foreseen(mission, progress, step)
        if progress.laps > laps:
            return itinerary
        served = sum(served_in_lap(mission, progress.secured, progress.letter))
        end = position + 1 if served > before else end
    return replace(itinerary, end=end)


def still_serves(mission: Mission, progress: Progress, itinerary: Itinerary) -> bool:
    """Say whether the rest of a plan satisfies the formula, if the events stay as they are now."""
    if itinerary.plan.waits_for:
        return False
    monitor, start = remainder(mission, progress), max(itinerary.position, len(itinerary.once))
    cycle: list[Letter] = []
    for position in range(itinerary.position, start + len(itinerary.repeated)):
        step, letters = itinerary.at(position), tuple[Letter, ...]()
        if isinstance(step, Leg):
            if step.via:  # only the planner weighs every way of reading a thin strip
                return False
            letters = (step.letter | progress.letter & mission.events,)
        elif isinstance(step, Act):
            if (intent := intent_of(mission, progress, step, step.point, 0.0)) is None:
                return False
            letters = action_letters(mission, progress, intent)
            progress = replace(progress, counts=intent.applied(mission.roadmap.arena, progress.counts))
        for letter in letters:
            if position < start:
                monitor = monitor.after(letter)
            elif letter != progress.letter:
                cycle.append(letter)
            progress = replace(progress, letter=letter)
    return monitor.satisfied_by_repeating(cycle) if cycle else monitor.satisfied_by_staying


def _foreseen(mission: Mission, progress: Progress, step: Step) -> Progress:
    """Return the progress after a step that goes as planned."""
    match step:
        case Leg():
            letter = step.letter | (progress.letter & mission.events)
            if letter != progress.letter:
                progress = read(mission, progress, letter, step.route[-1])
            return after_rest(
                mission, progress, _served_at(mission, progress.inside - mission.dwells, step.stop)
            )
        case Dwell(regions):
            return after_rest(mission, progress, regions & progress.owed)
        case Act(action, labels, point, stop):
            intent = Intent(action, labels, point, 0.0, mission.actions[action].changes)
            progress = after_action(mission, progress, intent, point)
            return after_rest(mission, progress, _served_at(mission, progress.owed, stop))
    return progress


def _dwelt_anywhere(mission: Mission, progress: Progress) -> Progress:
    """Serve the dwells that need no stop. The robot makes those before it drives on, whatever the plan."""
    return after_rest(mission, progress, progress.owed - mission.stops)


def _served_at(mission: Mission, regions: frozenset[int], stop: Stop | None) -> frozenset[int]:
    return frozenset(number for number in regions if mission.regions[number].stop in (None, stop))
