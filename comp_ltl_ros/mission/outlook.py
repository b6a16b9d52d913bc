"""What is left of a mission after its progress: of its formulas, its deadlines and its wishes."""

from dataclasses import replace
from itertools import chain

from comp_ltl_ros.logic.formula import conjunction
from comp_ltl_ros.logic.laps import has_lapped, with_lap
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission.conjuncts import by_alternative, holds, met_by_staying, obligations, states_after
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import Credit, Progress
from comp_ltl_ros.world.cells import Letter


def remainder(mission: Mission, progress: Progress, part: int | None = None) -> Monitor:
    """Return what is left to do: to satisfy the mission on each possible word and the credited one.

    With the number of a `part`, it is what is left of that alone.
    """
    letter, labels = progress.letter, progress.letter - mission.events
    doubted = (
        d.states if d.labels == labels else states_after(mission, d.states, letter) for d in progress.doubts
    )
    words = dict.fromkeys([progress.states, progress.credit.states, *doubted])
    rows = [obligations(mission, states) for states in words]
    if part is None:
        rules = (rule.automaton.formula for rule in rows[0][mission.first_rule :])
        formula, options = conjunction([mission.formula, *rules]), mission.options
    else:
        formula, options = mission.parts[part].monitor.formula, mission.options_of_parts[part]
    each = (by_alternative(options, row) for row in rows)
    alternatives = tuple(tuple(dict.fromkeys(chain(*parts))) for parts in zip(*each, strict=True))
    return Monitor(formula, alternatives, letter, progress.letters_read)


def remainder_with_lap(mission: Mission, progress: Progress, part: int | None = None) -> Monitor:
    """Return the remainder of a patrol for a plan that is to finish the lap under way first."""
    credit, options = progress.credit, mission.options if part is None else mission.options_of_parts[part]
    row, served = obligations(mission, credit.states), served_in_lap(mission, credit, progress.letter)
    owed = [row[number] for number in chain(*options) if not served[number]]
    # Turning straight back to where the last lap ended would be the shortest lap, but no patrol.
    elsewhere = [one for one in owed if not (credit.laps and one.met_by_staying(credit.lap_ended_on))]
    return with_lap(remainder(mission, progress, part), set(elsewhere or owed).__contains__)


def served_in_lap(mission: Mission, credit: Credit, letter: Letter) -> list[bool]:
    """Say of each conjunct whether it wants nothing more of the lap under way."""
    row = obligations(mission, credit.states)
    return [has_lapped(lap or frozenset(), one, letter) for one, lap in zip(row, credit.lap, strict=True)]


def with_deadlines_met(mission: Mission, progress: Progress, time: float) -> Progress:
    """Tick off each deadline that has not run out, and that staying here would satisfy."""
    if progress.owed or not progress.has_open_deadlines:
        return progress
    due = tuple(
        None if due is None or (time <= due and _is_met(mission, progress, part)) else due
        for part, due in zip(mission.deadlines, progress.due, strict=True)
    )
    return progress if due == progress.due else replace(progress, due=due)


def given_up(mission: Mission, progress: Progress, *, patrols: bool) -> tuple[str, ...]:
    """Return the wishes that the word so far does not meet.

    A patrol may miss a wish in one lap, since that can end before the wish's turn.
    """
    secured = progress.secured

    def is_kept(wish: int) -> bool:
        options, is_met = mission.options_of_parts[wish], _is_met(mission, progress, wish)
        if not patrols or (is_met and met_by_staying(mission, secured.states, frozenset(), options)):
            return is_met  # it asks nothing of later laps
        served_now = holds(options, served_in_lap(mission, secured, progress.letter))
        missed, is_broken = secured.missed.count(wish), remainder(mission, progress, wish).violated
        return missed < 2 and (served_now or missed < secured.laps) and not is_broken

    return tuple(str(mission.parts[wish].monitor.formula) for wish in mission.wishes if not is_kept(wish))


def _is_met(mission: Mission, progress: Progress, part: int) -> bool:
    """Say whether staying satisfies one part, on the secured word and on each that may be true."""
    letter, options = progress.letter, mission.options_of_parts[part]
    words = [(progress.states, letter), (progress.secured.states, letter)]
    words += [(doubt.states, doubt.labels | letter & mission.events) for doubt in progress.doubts]
    return all(met_by_staying(mission, states, last, options) for states, last in words)
