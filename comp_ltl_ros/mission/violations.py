"""Says what broke a formula: the robot's motion, or an event."""

from collections.abc import Mapping, Sequence

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.formula import conjunction
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.mission.conjuncts import states_after, violated_conjuncts
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Point, Reading
from comp_ltl_ros.mission.progress import Doubt
from comp_ltl_ros.mission.state import MissionState
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.robot import Robot

REACTION_TIME = 0.3  # seconds from an event to the start of braking


def braking_time(robot: Robot) -> float:
    """Return the seconds from an event until a robot at top speed can be at rest."""
    return REACTION_TIME + robot.max_speed / robot.max_acceleration


def rule_broken(mission: Mission, broken: Sequence[Obligation]) -> str:
    """Spell the conjuncts that were broken, and say so if they are the site's."""
    formulas = dict.fromkeys(part.automaton.formula for part in broken)
    is_the_sites = formulas.keys() <= {rule.formula for rule in mission.rules}
    return "the site's rule " * is_the_sites + str(conjunction(formulas))


def violation(
    mission: Mission, before: MissionState, reading: Reading, broken: Sequence[Obligation]
) -> MissionError:
    """Return the error for a letter that has broken some conjuncts."""
    labels, events = reading.letter - mission.events, reading.letter & mission.events
    place = spell(labels) if labels else "bare floor"
    changed = reading.letter ^ before.progress.letter

    def change_of(event: str) -> str:
        return f"the event {event} turned {'on' if event in events else 'off'}"

    names = frozenset[str]().union(*(part.automaton.names for part in broken))
    recent = {e: reading.time - then for e, then in before.event_times if e in names}
    code = Code.VIOLATED_BY_EVENT
    if reading.guessed:
        cause, code = f"a jump of the pose crossed {place}", Code.VIOLATED
    elif changed <= mission.events:
        cause = " and ".join(map(change_of, sorted(changed)))
        if (
            not violated_conjuncts(mission, states_after(mission, before.progress.states, events))
            or not labels
        ):
            cause += f" while the robot was {'in' if labels else 'on'} {place}"
    elif recent and min(recent.values()) <= braking_time(mission.roadmap.robot):
        event = min(recent, key=recent.__getitem__)
        cause = (
            f"{change_of(event)} too late for the robot to stop, and {recent[event]:.1f} s later it entered "
        )
        cause += place
    else:
        cause, code = f"the robot entered {place}", Code.VIOLATED
    return MissionError(f"{cause}, which violates {rule_broken(mission, broken)}", code)


def uncertainty(point: Point, error: float, broken: Mapping[Doubt, Sequence[Obligation]]) -> MissionError:
    """Return the error for a formula that some of the words that may be true have broken."""
    doubt = min(broken, key=lambda doubt: (len(doubt.left), spell(doubt.labels)))  # the shortest word
    rule = conjunction(dict.fromkeys(part.automaton.formula for part in broken[doubt]))
    place = f"in {spell(doubt.labels)}" if doubt.labels else "on bare floor"
    where = f"its pose ({point[0]:.2f}, {point[1]:.2f}) may be {error:.2g} m off"
    return MissionError(
        f"the robot may have been {place}, which would violate {rule}: {where}", Code.UNCERTAIN
    )
