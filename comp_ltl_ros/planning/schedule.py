"""When things happen along a plan, and how far it drives between two recharges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.timing import driving_seconds
from comp_ltl_ros.world.arena import Arena, Region
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Floats
from comp_ltl_ros.world.work import Action, Counts, counts_after, names_above_zero


class _Moment(NamedTuple):
    """The robot is at the end of a leg with any dwell served, or has finished an action there."""

    leg: int
    action: Action | None
    seconds: float  # as estimated
    least_seconds: float  # if it drove at the highest speed allowed throughout


def timed(roadmap: Roadmap, plan: Plan) -> Plan:
    """Return the plan with the seconds that its prefix and its cycle will take."""
    moments = _moments(roadmap, plan.legs, ends_at_rest=not plan.cycle)
    ends = {moment.leg + 1: moment.seconds for moment in moments} | {0: 0.0}
    prefix = ends[len(plan.prefix)]
    return replace(plan, estimated_seconds=prefix, cycle_seconds=ends[len(plan.legs)] - prefix)


def when_met(roadmap: Roadmap, plan: Plan, monitor: Monitor, counts: Counts) -> tuple[float, float]:
    """Return the seconds after which a plan has met a deadline's formula: as estimated, and at the least.

    If a plan that waits for an event has not met it by then, that is the time until it waits.
    """
    arena, legs = roadmap.arena, (*plan.legs, *plan.cycle)
    moments = list(_moments(roadmap, legs, with_least=True))
    events = (monitor.letter or frozenset()).intersection(arena.events)
    wanted = monitor.formula.names_wanted() - monitor.formula.names_wanted(False)
    with_stop = [region for region in arena.regions if region.stop and region.propositions & wanted]
    for moment in moments:
        stops = {
            r: _stop_of_stay(r, legs, moment.leg) for r in _regions_at(with_stop, legs[moment.leg].route[-1])
        }
        letter = legs[moment.leg].letter | events
        if moment.action:
            counts = counts_after(arena, moment.action, letter, counts) or counts
        passed = wanted & frozenset().union(
            *(region.propositions for region, leg in stops.items() if leg is None)
        )
        letter = letter - passed | names_above_zero(arena, counts)
        monitor = (monitor.after(letter | {moment.action.name}) if moment.action else monitor).after(letter)
        if monitor.satisfied_by_staying:
            served = max([moment.leg, *filter(None, stops.values())])
            return max(moment[2:], next(other[2:] for other in moments if other.leg == served))
    if plan.waits_for or monitor.satisfied_by_staying:
        return moments[-1][2:] if moments else (0.0, 0.0)
    return math.inf, math.inf


def stretches(arena: Arena, plan: Plan) -> list[float]:
    """Return the metres that a plan drives before its first recharge, and after each."""
    recharges, metres = {action.name for action in arena.actions if action.recharge}, [0.0]
    for leg in (*plan.legs, *plan.cycle):
        metres[-1] += leg.length
        metres += [0.0] * (not recharges.isdisjoint(leg.actions))
    return metres


def _moments(
    roadmap: Roadmap, legs: Sequence[Leg], *, with_least: bool = False, ends_at_rest: bool = True
) -> Iterator[_Moment]:
    actions = {action.name: action for action in roadmap.arena.actions}
    with_dwell = [region for region in roadmap.arena.regions if region.dwell and not region.stop]
    at_stops = {region.stop: region.dwell for region in roadmap.arena.regions if region.stop}
    seconds = least = 0.0
    inside = _regions_at(with_dwell, legs[0].route[0]) if legs else []
    drives = driving_seconds(roadmap, legs, ends_at_rest=ends_at_rest)
    for index, (leg, driving) in enumerate(zip(legs, drives, strict=True)):
        before, inside = inside, _regions_at(with_dwell, leg.route[-1])
        dwell = max((region.dwell for region in inside if region not in before), default=0.0)
        seconds += driving + dwell + (at_stops[leg.stop] if leg.stop else 0.0)
        if with_least:
            least += dwell + float(np.sum(roadmap.zones.along(leg.route).seconds))
        yield _Moment(index, None, seconds, least)
        for action in (actions[name] for name in leg.actions):
            seconds, least = seconds + action.seconds, least + action.seconds
            yield _Moment(index, action, seconds, least)


def _regions_at(regions: Sequence[Region], point: Floats) -> list[Region]:
    return [region for region in regions if shapely.contains_xy(region.area, *point)]


def _stop_of_stay(region: Region, legs: Sequence[Leg], index: int) -> int | None:
    """Return the leg that makes a region's stop during the stay that a leg ends in, if one does."""
    for step in (-1, 1):
        for other in range(index, len(legs) if step > 0 else -1, step):
            if not region.propositions <= legs[other].letter:
                break
            if legs[other].stop == region.stop:
                return other
    return None
