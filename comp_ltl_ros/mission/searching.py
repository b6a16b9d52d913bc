"""Asks the planner for what is left of a mission."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from comp_ltl_ros.errors import Code, LimitError, MissionError, NoPlanError
from comp_ltl_ros.mission.binding import with_rules_bound
from comp_ltl_ros.mission.conjuncts import obligations
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.doubt import must_settle, sure_labels
from comp_ltl_ros.mission.outlook import remainder, remainder_with_lap
from comp_ltl_ros.mission.state import Failure, MissionState
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.planning.terms import Deadline, Terms, Wish
from comp_ltl_ros.world.cells import spell

Cancelled = Callable[[], bool] | None


def plan_for(planner: Planner, mission: Mission, state: MissionState, cancelled: Cancelled = None) -> Plan:
    """Plan the rest of a mission, or raise a MissionError that says why there is no plan.

    A stop that is owed is passed by if the mission can do without what it earns, and is cheaper so.
    """
    progress, plans = state.progress, list[Plan]()
    if progress.owed and progress.owed <= mission.stops:
        passing = replace(progress, credit=progress.secured, owed=frozenset())
        with suppress(NoPlanError):
            if not remainder(mission, passing).violated:
                plans.append(_plan_as_owed(planner, mission, replace(state, progress=passing), cancelled))
    if not (plans and plans[0].legs):
        return _plan_as_owed(planner, mission, state, cancelled)
    with suppress(NoPlanError, LimitError):
        plans.insert(0, _plan_as_owed(planner, mission, state, cancelled, optional=True))
    # A patrol's visit counts towards the lap, which the cost of a plan's prefix does not show.
    return min(plans, key=lambda plan: plan.rank[:2] if plan.cycle else plan.rank)


def _plan_as_owed(
    planner: Planner, mission: Mission, state: MissionState, cancelled: Cancelled, *, optional: bool = False
) -> Plan:
    progress = with_rules_bound(mission, state.progress)
    monitor, terms = remainder(mission, progress), _terms(mission, replace(state, progress=progress))
    patrol = remainder_with_lap(mission, progress) if state.plans else None

    def search(terms: Terms) -> Plan:
        return planner.plan(
            monitor, state.point, cancelled, patrol=patrol, terms=replace(terms, optional=optional)
        )

    try:
        return search(terms)
    except NoPlanError:
        if state.barred:
            search(replace(terms, barred=frozenset()))  # raises the cause, unless that is the failures
            raise _no_other_way(state.barred[-1]) from None
        raise


def next_plan(planner: Planner, mission: Mission, state: MissionState, cancelled: Cancelled = None) -> Plan:
    """Like `plan_for`, but a robot first gets clear of a border that it is unsure of, or out of a breach."""
    progress = state.progress
    if progress.has_announced_rules and (settling := planner.settle(state.point)):
        return settling
    try:
        plan = plan_for(planner, mission, state, cancelled)
    except NoPlanError:
        if state.plans and progress.in_breach:
            with suppress(NoPlanError):
                return _way_out(planner, mission, state, cancelled)
        raise
    acts_here = bool(plan.legs) and bool(plan.legs[0].actions) and not plan.legs[0].length
    if must_settle(mission, progress, state.point) or (acts_here and sure_labels(mission, progress) is None):
        return planner.settle(state.point) or plan
    return plan


def _terms(mission: Mission, state: MissionState) -> Terms:
    progress = state.progress
    deadlines = (
        Deadline(due - state.now, remainder(mission, progress, part))
        for part, due in zip(mission.deadlines, progress.due, strict=True)
        if due is not None
    )
    # Such a patrol drives only the prefix of each plan, so that must serve the wishes too.
    left_of = remainder_with_lap if state.patrols and mission.roadmap.robot.range else remainder
    wishes = (
        Wish(part.metres, left_of(mission, progress, number))
        for number, part in enumerate(mission.parts)
        if part.metres is not None
    )
    return Terms(
        counts=progress.counts,
        battery=state.battery,
        laps=mission.laps and max(mission.laps - progress.laps, 1),
        deadlines=tuple(deadlines),
        wishes=tuple(wishes),
        owed_stops=progress.owed & mission.stops,
        served_stops=(progress.inside if progress.in_breach else progress.served) & mission.stops,
        barred=frozenset((failure.action, failure.labels) for failure in state.barred),
    )


def _way_out(planner: Planner, mission: Mission, state: MissionState, cancelled: Cancelled) -> Plan:
    """Plan only to leave a closed region, and to break nothing that bare floor would satisfy."""
    progress = state.progress
    monitor, rules = remainder(mission, progress), obligations(mission, progress.states)[mission.first_rule :]
    leaving = [rule.leaving for rule in mission.rules if rule.breach and rule.leaving in rules]
    alternatives = tuple(
        (*(part for part in option if part.met_by_staying(progress.letter & mission.events)), *leaving)
        for option in monitor.alternatives
    )
    terms = replace(_terms(mission, state), deadlines=(), wishes=())
    return planner.plan(replace(monitor, alternatives=alternatives), state.point, cancelled, terms=terms)


def _no_other_way(failure: Failure) -> MissionError:
    place = f"in {spell(failure.labels)}" if failure.labels else "on bare floor"
    said = f" ({failure.message})" if failure.message else ""
    cause = f"{failure.action} failed {failure.attempts} times {place}{said}, and there is no other way"
    return MissionError(cause, Code.ACTION_FAILED)
