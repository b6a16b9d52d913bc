"""Decisions on actions. None is asked for while another is open, and only a confirmed one is in the word."""

import math
from dataclasses import replace

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission import resting
from comp_ltl_ros.mission.conjuncts import violated_conjuncts
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.doubt import sure_labels
from comp_ltl_ros.mission.progress import Intent, action_letters, after_action, read
from comp_ltl_ros.mission.state import Acted, Failure, Outcome, Perform, Phase
from comp_ltl_ros.mission.steps import Act, intent_of
from comp_ltl_ros.mission.violations import rule_broken
from comp_ltl_ros.world.cells import spell

MAX_ATTEMPTS = 3  # failures in a row, after which an action is barred with those labels
RETRY_AFTER = 1.0  # seconds


def ask(decision: Decision, step: Act) -> None:
    """Ask for the action of a step, now that the robot is at rest."""
    mission, state, progress = decision.mission, decision.state, decision.state.progress
    intent = intent_of(mission, progress, step, state.point, state.now)
    if sure_labels(mission, progress) is None:
        decision.retry(f"the robot cannot be sure that it is where it is to {step.action}", Code.UNCERTAIN)
    elif intent is None or not resting.is_at(state, step.stop):
        decision.retry(f"the robot does not get to where it can {step.action}")
    elif dwells := _dwells_first(decision, intent):
        decision.set(progress=replace(progress, owed=progress.owed | dwells))
        decision.go_on(at_rest=True)
    else:
        decision.set(progress=replace(progress, acting=intent), awaits_answer=True)
        decision.hold(Phase.ACTING)
        decision.note("action", f"asked for {_described(intent)}")
        decision.effects.append(Perform(intent))


def await_outcome(decision: Decision) -> None:
    """Hold the robot for the action that is open."""
    intent, phase = decision.state.progress.acting, decision.state.phase
    decision.hold(Phase.ACTING if decision.state.awaits_answer else Phase.UNSURE)
    if intent and decision.state.phase is Phase.UNSURE and phase is not Phase.UNSURE:
        decision.note("action", f"waits to be told whether {_described(intent)} was done")


def take_answer(decision: Decision, answer: Acted) -> None:
    """Take in the outcome of the open action. A mission that is paused or has ended does so too."""
    state = decision.state
    if (intent := state.progress.acting) is None:
        return
    decision.set(awaits_answer=False)
    said = f": {answer.message}" if answer.message else ""
    decision.note("action", f"{_described(intent)} {answer.outcome.value}{said}")
    if answer.outcome is Outcome.DONE:
        # A late verdict speaks of where the action was asked for. The robot may have been moved since.
        _confirm(decision, intent._replace(labels=decision.labels) if state.awaits_answer else intent)
    elif answer.outcome is not Outcome.UNKNOWN:
        decision.set(progress=replace(state.progress, acting=None))
    tries_again = answer.outcome is Outcome.FAILED and _count_failure(decision, intent, answer.message)
    if decision.state.phase in (Phase.PAUSED, Phase.ENDED):
        return
    if tries_again:
        decision.hold(Phase.ACTING)
        decision.set(retry_at=state.now + RETRY_AFTER)
    else:
        decision.go_on(
            at_rest=state.awaits_answer and math.dist(intent.point, state.point) <= resting.DISTURBED
        )


def _dwells_first(decision: Decision, intent: Intent) -> frozenset[int]:
    """Return the dwells that an action's letter would owe. They come first, so nothing can take it back."""
    mission, progress = decision.mission, decision.state.progress
    named, _ = action_letters(mission, progress, intent)
    return resting.served_here(decision, read(mission, progress, named, intent.point).owed & mission.dwells)


def _confirm(decision: Decision, intent: Intent) -> None:
    mission, state = decision.mission, decision.state
    for letter in action_letters(mission, state.progress, intent):
        decision.note_letter(letter, state.now)
    decision.achieve(after_action(mission, state.progress, intent, state.sure_at or state.point))
    decision.set(failure=None, fruitless_plans=0, may_switch=True)
    if (action := mission.actions.get(intent.action)) and action.recharge:
        decision.set(battery=1.0, battery_checked=1.0)
    if decision.ended:
        return
    step = state.itinerary and state.itinerary.step
    if broken := violated_conjuncts(mission, decision.state.progress.states):
        cause = f"{_described(intent)} was done, which violates {rule_broken(mission, broken)}"
        decision.end(MissionError(cause, Code.VIOLATED))
    elif state.itinerary and isinstance(step, Act) and (step.action, step.labels) == intent[:2]:
        decision.set(itinerary=state.itinerary.stepped())
    else:
        decision.drop_plan()


def _count_failure(decision: Decision, intent: Intent, message: str) -> bool:
    """Say whether to try again. If not, the action is barred there, and the plan is given up."""
    last = decision.state.failure
    earlier = last.attempts if last and last[:2] == intent[:2] else 0
    failure = Failure(intent.action, intent.labels, message, earlier + 1)
    decision.set(failure=failure)
    if failure.attempts >= MAX_ATTEMPTS and not decision.ended:
        decision.set(barred=(*decision.state.barred, failure), failure=None, fruitless_plans=0)
        decision.drop_plan()
    return failure.attempts < MAX_ATTEMPTS


def _described(intent: Intent) -> str:
    return f"{intent.action} in {spell(intent.labels)}" if intent.labels else f"{intent.action} on bare floor"
