"""Decisions on an inexact pose. Only the poses that are sure write letters."""

import math

from comp_ltl_ros.mission import doubt, foresight
from comp_ltl_ros.mission.binding import with_unsure_rules_announced
from comp_ltl_ros.mission.conjuncts import violated_conjuncts
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.labeler import Point, Reading
from comp_ltl_ros.mission.reading import read_letter
from comp_ltl_ros.mission.state import Tick
from comp_ltl_ros.mission.violations import uncertainty

ERROR_STEP = 0.05  # metres; plans allow for a reported error in such steps, as each takes a new roadmap


def locate(decision: Decision, tick: Tick) -> None:
    """Take in how far off the pose may be."""
    state, mission = decision.state, decision.mission
    error = max(tick.reported_error, mission.roadmap.pose_error)
    if not error and not state.progress.doubts:
        return
    decision.set(pose_error=error)
    if is_first := not state.progress.doubts:
        progress = doubt.with_first_doubts(mission, state.progress, state.point, error)
        decision.set(progress=with_unsure_rules_announced(mission, progress))
    _move(decision, tick.point, tick.time)
    if decision.ended:
        return
    if error > max(state.planned_error, mission.roadmap.pose_error):
        decision.set(planned_error=ERROR_STEP * math.ceil(error / ERROR_STEP))
        decision.replan()
    elif is_first and not _weigh_doubts(decision, tick.point):
        progress = decision.state.progress
        if progress.has_announced_rules or doubt.must_settle(mission, progress, tick.point):
            decision.replan()


def read_in_doubt(decision: Decision, reading: Reading) -> None:
    """Take only the events and the position from a letter, since its labels rest on the reported pose."""
    mission, events = decision.mission, reading.letter & decision.mission.events
    _move(decision, reading.point, reading.time)
    progress, point = decision.state.progress, decision.state.point
    if not decision.ended and events != progress.letter & mission.events:
        decision.set(progress=doubt.after_event(mission, progress, events))
        if not _weigh_doubts(decision, point):
            sure = Reading(decision.labels | events, reading.time, decision.state.sure_at or point)
            read_letter(decision, sure)
            decision.set(point=point)
            _weigh_doubts(decision, point, unanimous=True)


def _move(decision: Decision, point: Point, time: float) -> None:
    state, mission = decision.state, decision.mission
    progress = doubt.after_move(mission, state.progress, state.point, point, state.pose_error)
    if (labels := doubt.sure_labels(mission, progress)) is not None:
        decision.set(sure_at=point)
    if progress is state.progress:
        return
    decision.set(progress=progress)
    if _weigh_doubts(decision, point):
        return
    if labels is not None:
        read_letter(decision, Reading(labels | progress.letter & mission.events, time, point))
    state = decision.state
    if _weigh_doubts(decision, point, unanimous=True) or labels is None:
        return
    if any(d.states != state.progress.states for d in progress.doubts):
        decision.outdate_search()
        if not (state.itinerary and foresight.still_serves(mission, state.progress, state.itinerary)):
            decision.replan()


def _weigh_doubts(decision: Decision, point: Point, *, unanimous: bool = False) -> bool:
    """End the mission if a possible word violates the formula, and say whether it has ended.

    If all do, the letter that is read next names the cause better. So that ends it only if `unanimous`.
    """
    doubts = decision.state.progress.doubts
    broken = {d: parts for d in doubts if (parts := violated_conjuncts(decision.mission, d.states))}
    if broken and (unanimous or len(broken) < len(doubts)) and not decision.ended:
        decision.end(uncertainty(point, decision.state.pose_error, broken))
    return decision.ended
