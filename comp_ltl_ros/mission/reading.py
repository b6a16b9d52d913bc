"""Decisions on the labeler's letters: what they achieve, and whether they end the mission."""

from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.mission.conjuncts import states_after, violated_conjuncts
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.outlook import remainder
from comp_ltl_ros.mission.progress import Progress, read
from comp_ltl_ros.mission.state import Note
from comp_ltl_ros.mission.violations import violation


def read_letter(decision: Decision, reading: Reading) -> None:
    before, mission = decision.state, decision.mission
    decision.set(along_jump=None)
    if not (changed := reading.letter ^ before.progress.letter):
        return
    progress = read(mission, before.progress, reading.letter, reading.point)
    events = sorted(changed.intersection(mission.roadmap.arena.events))
    times = dict(before.event_times) | dict.fromkeys(events, reading.time)
    decision.achieve(progress, reading.time)
    decision.set(point=reading.point, event_times=tuple(times.items()))
    for event in events:
        value = "on" if event in reading.letter else "off"
        decision.effects.append(Note(reading.time, "event", f"{event} {value}"))
    decision.note_letter(reading.letter, reading.time)

    if broken := violated_conjuncts(mission, progress.states):
        decision.end(violation(mission, before, reading, broken))
    elif progress.credit.states != progress.states and remainder(mission, progress).violated:
        missed = "its dwell was over" if before.progress.owed & mission.dwells else "it had made its stop"
        cause = f"the robot left a region before {missed}, and cannot make that visit up any more"
        decision.end(NoPlanError(f"{cause} without violating {mission.formula}"))
    elif not changed <= mission.events:
        decision.moved(reading, before)
    elif changed & mission.names or _standing(progress) != _standing(before.progress):
        decision.events_mattered()


def read_guess(decision: Decision, reading: Reading) -> None:
    """Take a letter from the line of a jump. It can violate the formula, but earns no progress."""
    state, mission = decision.state, decision.mission
    states = states_after(mission, state.along_jump or state.progress.states, reading.letter)
    decision.set(along_jump=states)
    if broken := violated_conjuncts(mission, states):
        decision.note_letter(reading.letter, reading.time)
        decision.end(violation(mission, state, reading, broken))
    else:
        decision.replan()


def _standing(progress: Progress) -> object:
    """Return what a plan depends on. An event that the formula does not name can change it only through X."""
    return progress.states, progress.credit.states, progress.credit.laps, progress.owed
