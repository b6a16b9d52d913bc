"""Decisions on dwells and stops."""

import math
from dataclasses import replace

from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.doubt import sure_labels
from comp_ltl_ros.mission.progress import after_rest
from comp_ltl_ros.mission.state import MissionState
from comp_ltl_ros.world.work import STOP_ANGLE, STOP_DISTANCE, Stop

DISTURBED = 0.05  # metres from where it came to rest, at which a robot counts as being moved


def is_at(state: MissionState, stop: Stop | None) -> bool:
    """Say whether the reported pose is at a stop. Where there is no stop, any pose will do."""
    if stop is None:
        return True
    turn = 0.0 if stop.yaw is None or state.yaw is None else math.remainder(state.yaw - stop.yaw, math.tau)
    return math.dist(state.point, stop[:2]) <= STOP_DISTANCE and abs(turn) <= STOP_ANGLE


def served_here(decision: Decision, regions: frozenset[int]) -> frozenset[int]:
    """Return those of the regions whose dwell or stop can be made where the robot is."""
    mission, state = decision.mission, decision.state
    if not regions or sure_labels(mission, state.progress) is None:
        return frozenset()
    return frozenset(number for number in regions if is_at(state, mission.regions[number].stop))


def dwells_due(decision: Decision) -> frozenset[int]:
    """Return the regions whose dwell is owed, and can be made here."""
    return served_here(decision, decision.state.progress.owed & decision.mission.dwells)


def make_stops(decision: Decision) -> None:
    """Count the stops at which a robot has come to rest, unless they have a dwell."""
    mission, progress = decision.mission, decision.state.progress
    if regions := served_here(decision, progress.inside - progress.served - mission.dwells):
        decision.note("action", f"stopped in {_titles(decision, regions)}")
        decision.achieve(after_rest(mission, progress, regions))
        decision.set(fruitless_plans=0)


def dwell(decision: Decision, seconds: float) -> None:
    """Count more time at rest, and go on once the dwell is over."""
    mission, progress = decision.mission, decision.state.progress
    if not (regions := decision.state.dwells_in & progress.owed):
        decision.go_on()
        return
    decision.set(progress=(progress := replace(progress, dwelt=progress.dwelt + seconds)))
    if progress.dwelt >= (length := max(mission.regions[number].dwell for number in regions)):
        decision.note("action", f"stayed {length:g} s in {_titles(decision, regions)}")
        decision.achieve(after_rest(mission, progress, regions))
        decision.go_on(at_rest=True)


def _titles(decision: Decision, regions: frozenset[int]) -> str:
    return " and ".join(decision.mission.regions[number].title for number in sorted(regions))
