"""The scratch pad of one decision, and what driven and monitored missions do alike."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission import doubt, steps
from comp_ltl_ros.mission.binding import can_bind, with_rules_bound
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.outlook import remainder, with_deadlines_met
from comp_ltl_ros.mission.progress import Progress
from comp_ltl_ros.mission.state import Effect, Followed, Halt, MissionState, Note, Phase, Tick
from comp_ltl_ros.world.cells import Letter, spell

MAX_FRUITLESS_PLANS = 3


class Decision(ABC):
    """Collects the next state and the effects. The abstract methods depend on who drives the robot."""

    def __init__(self, mission: Mission, state: MissionState) -> None:
        self.mission, self.state, self.effects = mission, state, list[Effect]()

    @abstractmethod
    def go_on(self, *, at_rest: bool = False) -> None:
        """Start on whatever is next."""

    @abstractmethod
    def tick(self, before: MissionState, tick: Tick) -> None:
        """React to a new pose, which is in the state already."""

    def moved(self, reading: Reading, before: MissionState) -> None:
        """React to the robot being in another cell."""
        self.replan()

    def events_mattered(self) -> None:
        self.replan()

    @property
    def ended(self) -> bool:
        return self.state.phase is Phase.ENDED

    @property
    def labels(self) -> Letter:
        return self.state.progress.letter - self.mission.events

    @property
    def may_stay(self) -> bool:
        """Whether the mission is done if the robot stays where it is."""
        mission, progress = self.mission, self.state.progress
        if progress.owed or progress.has_open_deadlines or progress.has_announced_rules:
            return False
        return remainder(mission, progress).satisfied_by_staying and doubt.may_all_stay(mission, progress)

    def achieve(self, progress: Progress, time: float | None = None) -> None:
        """Take on new progress, and tick off the deadlines that it meets."""
        time = self.state.now if time is None else time
        self.set(progress=with_deadlines_met(self.mission, progress, time))

    def bind_rules(self) -> None:
        if can_bind(self.mission, self.state.progress):
            self.achieve(with_rules_bound(self.mission, self.state.progress))

    def replan(self) -> None:
        """Give the plan up. A new one is made at once, or after the pause, the dwell or the action."""
        self.drop_plan()
        phase = self.state.phase
        if phase is not Phase.PAUSED and not (phase is Phase.DWELLING and self.state.progress.dwelt):
            self.go_on()

    def retry(self, cause: str, code: Code = Code.STALLED) -> None:
        self.set(fruitless_plans=self.state.fruitless_plans + 1)
        if self.state.fruitless_plans < MAX_FRUITLESS_PLANS:
            self.replan()
        else:
            self.end(MissionError(f"{cause}, after {MAX_FRUITLESS_PLANS} plans", code))

    def drop_plan(self) -> None:
        state = self.state
        if state.itinerary is not None:
            self.effects.append(Followed(steps.followed_part(state.itinerary, self.labels, state.point)))
        self.set(itinerary=None)
        self.outdate_search()

    def hold(self, phase: Phase) -> None:
        self.set(phase=phase)
        self.outdate_search()
        self.effects.append(Halt())

    def end(self, error: MissionError | None) -> None:
        self.hold(Phase.ENDED)
        if error and (intent := self.state.progress.acting):
            error = type(error)(f"{error}; the outcome of {intent.action} was not known yet", error.code)
        self.set(error=error)

    def outdate_search(self) -> None:
        self.set(revision=self.state.revision + 1)

    def note(self, kind: str, text: str) -> None:
        self.effects.append(Note(self.state.now, kind, text))

    def note_letter(self, letter: Letter, time: float) -> None:
        self.set(letter_time=time)
        self.effects.append(Note(time, "letter", spell(letter), letter))

    def set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
