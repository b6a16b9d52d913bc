"""Every decision of a mission, as a pure function: no clock, thread, planner or robot is touched here."""

from dataclasses import replace

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission import acting, locating
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.driving import Driving
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.monitoring import Monitoring
from comp_ltl_ros.mission.reading import read_guess, read_letter
from comp_ltl_ros.mission.state import (
    Acted,
    Arrived,
    Battery,
    Blocked,
    Changed,
    Effect,
    Fail,
    Input,
    MissionState,
    Pause,
    Phase,
    Planned,
    Resume,
    Tick,
)
from comp_ltl_ros.mission.violations import braking_time
from comp_ltl_ros.world.work import names_above_zero


def advance(mission: Mission, state: MissionState, happening: Input) -> tuple[MissionState, list[Effect]]:
    """Return a mission's next state, and what has to be done for it, in order."""
    decision, driving = Driving(mission, state), state.phase is Phase.DRIVING
    match happening:
        case Planned(plan, state.revision) if driving or state.phase is Phase.PLANNING:
            decision.consider(plan)
        case Arrived() if driving:
            decision.arrive()
        case Blocked(obstacle_found) if driving:
            decision.block(obstacle_found)
        case Battery(fraction):
            decision.set(battery=fraction, battery_checked=max(fraction, state.battery_checked))
            decision.check_battery()
        case _:
            _take(decision, happening)
    return decision.state, decision.effects


def monitor(mission: Mission, state: MissionState, happening: Input) -> tuple[MissionState, list[Effect]]:
    """Like `advance`, for a robot that something else drives. It never asks for a plan, drive or action."""
    _take(decision := Monitoring(mission, state), happening)
    return decision.state, decision.effects


def _take(decision: Decision, happening: Input) -> None:
    paused = decision.state.phase is Phase.PAUSED
    match happening:
        case Acted():
            acting.take_answer(decision, happening)
        case _ if decision.ended:
            pass
        case Tick():
            _tick(decision, happening)
        case Reading():
            _read(decision, happening)
        case Changed(cause):
            _change(decision, cause)
        case Pause(cause) if not paused:
            decision.hold(Phase.PAUSED)
            decision.note("paused", cause)
        case Resume() if paused:
            decision.note("resumed", "")
            decision.go_on()
        case Fail(error):
            decision.end(error)


def _tick(decision: Decision, tick: Tick) -> None:
    locating.locate(decision, tick)
    if decision.ended:
        return
    before, mission = decision.state, decision.mission
    yaw = None if mission.roadmap.robot.drive == "force" else tick.yaw  # a ball faces no way
    decision.set(point=tick.point, yaw=yaw, time=tick.time, letter_time=None)
    # A robot that this mission drives is brought to rest before a new rule binds. Any other has time to.
    is_braking = before.phase is Phase.DRIVING and before.itinerary is None
    if not is_braking and tick.time >= before.binds_at:
        decision.bind_rules()
    if before.progress.has_open_deadlines:
        decision.achieve(decision.state.progress)
    for number, due in zip(mission.deadlines, decision.state.progress.due, strict=True):
        if due is not None and tick.time > due:
            part = mission.parts[number]
            cause = f"{part.monitor.formula} was not met within {part.seconds:g} s"
            decision.end(MissionError(cause, Code.DEADLINE_MISSED))
            return
    decision.tick(before, tick)


def _read(decision: Decision, reading: Reading) -> None:
    progress = decision.state.progress
    if counters := names_above_zero(decision.mission.roadmap.arena, progress.counts):
        reading = replace(reading, letter=reading.letter | counters)
    if progress.doubts:
        locating.read_in_doubt(decision, reading)
    elif reading.guessed:
        read_guess(decision, reading)
    else:
        read_letter(decision, reading)


def _change(decision: Decision, cause: str) -> None:
    state = decision.state
    decision.note("changed", cause)
    decision.achieve(state.progress)
    decision.set(binds_at=state.now + braking_time(decision.mission.roadmap.robot), fruitless_plans=0)
    decision.drop_plan()
    if state.phase is not Phase.PAUSED:
        decision.go_on()
