"""Carries out what `advance` decides. The planner node and the offline run both use this one runner."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission.advance import advance, monitor
from comp_ltl_ros.mission.blockage import as_found
from comp_ltl_ros.mission.carrying import carry_over
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.executor import Executor, Stalled
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.least_margin import LeastMargin
from comp_ltl_ros.mission.outlook import given_up
from comp_ltl_ros.mission.progress import Intent
from comp_ltl_ros.mission.searching import next_plan
from comp_ltl_ros.mission.state import (
    Acted,
    Blocked,
    Changed,
    Fail,
    Followed,
    Halt,
    Input,
    MissionState,
    Note,
    Outcome,
    Perform,
    Phase,
    Planned,
    Search,
    Tick,
)
from comp_ltl_ros.mission.steps import Drive
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.cells import Letter, spell
from comp_ltl_ros.world.scan import unmapped

KEPT_LETTERS, KEPT_PLANS = 10_000, 100  # so that an endless patrol's memory stays flat

# Runs slow work, here or on another thread. The work returns a function to call on the runner's own thread.
Background = Callable[[Callable[[], Callable[[], None]]], None]


def at_once(work: Callable[[], Callable[[], None]]) -> None:
    work()()


class Runner:
    """Give it everything that happens through `handle`, and call `proceed` while the pose can be trusted.

    `on_change` is called with each new state and its notes, before the robot is set in motion for it.
    `perform` asks for an action after that, and whoever gave it hands in the answer as an `Acted`.
    Without an `executor`, something else drives, and the mission is only monitored.
    """

    def __init__(
        self,
        mission: Mission,
        state: MissionState,
        planner: Planner,
        executor: Executor | None,
        *,
        word: Iterable[Letter] = (),
        background: Background = at_once,
        on_change: Callable[[MissionState, Sequence[Note]], None] = lambda state, notes: None,
        perform: Callable[[Intent], None] | None = None,
    ) -> None:
        self.mission, self.state = mission, state
        self.word = deque(word or [state.progress.letter], maxlen=KEPT_LETTERS)
        self.first_plan: Plan | None = None
        self.plan: Plan | None = None  # the latest
        self.least_margin = LeastMargin(mission)
        self._planner, self._executor = planner, executor
        self._background, self._on_change, self._perform = background, on_change, perform
        self._dropped: deque[Plan] = deque(maxlen=KEPT_PLANS)
        self._alphabet: dict[Letter, Letter] = {}  # one copy of each letter, for `word`
        self._obstacles = self._planned_round = np.empty(
            (0, 2)
        )  # all found, and those that the planner knows
        self._next_drive: Drive | None = None
        self._wants_search = state.phase is Phase.PLANNING

    @property
    def error(self) -> MissionError | None:
        """Why the mission has failed, if it has."""
        error = self.state.error
        if error is None or error.code not in (Code.VIOLATED, Code.VIOLATED_BY_EVENT):
            return error
        return MissionError(
            f"{error}; the word ends {' '.join(map(spell, list(self.word)[-8:]))}", error.code
        )

    @property
    def followed(self) -> list[Plan]:
        """Each plan as far as the robot followed it, and the one in hand whole."""
        plans = [*self._dropped, *([self.state.itinerary.plan] if self.state.itinerary else [])]
        return plans or ([self.plan] if self.plan else [])

    @property
    def actions(self) -> list[str]:
        """The names of the actions in the word, in order."""
        return [name for letter in self.word for name in letter.intersection(self.mission.actions)]

    @property
    def given_up(self) -> tuple[str, ...]:
        """The wishes that the word does not meet."""
        patrols = self.state.progress.laps > 0 if self.state.patrols is None else self.state.patrols
        return given_up(self.mission, self.state.progress, patrols=patrols)

    def change(
        self, mission: Mission, cause: str, planner: Planner | None = None, reading: Reading | None = None
    ) -> None:
        """Go on with a mission that `with_added` or `moved_to` has made of this one.

        For another arena, give its `planner`, and what its labeler reads now. An InputError changes nothing.
        """
        self.mission, self.state = mission, carry_over(self.mission, mission, self.state)
        self.least_margin = LeastMargin(mission, self.least_margin.metres)
        if planner:
            self._planner = planner
            self._planned_round = np.empty((0, 2)) if len(self._obstacles) else self._obstacles
        self.handle(Changed(cause))
        if reading:
            self.handle(reading)

    def handle(self, happening: Input) -> None:
        self.state, effects = (advance if self._executor else monitor)(self.mission, self.state, happening)
        notes, intent = [], None
        for effect in effects:
            match effect:
                case Halt():
                    self._next_drive, self._wants_search = None, False
                    if self._executor:
                        self._executor.halt()
                case Drive():
                    self._next_drive, self._wants_search = effect, False
                case Search():
                    self._wants_search = True
                case Perform():
                    intent = effect.intent
                case Followed(plan) if plan.legs or plan.waits_for:
                    self._dropped.append(plan)
                case Note(letter=letter):
                    notes.append(effect)
                    if letter is not None:
                        self.word.append(self._alphabet.setdefault(letter, letter))
        if self.state.itinerary:
            self.plan = self.state.itinerary.plan
            self.first_plan = self.first_plan or self.plan
        if isinstance(happening, Tick):
            self.least_margin.observe(self.state)
        self._on_change(self.state, notes)
        if intent and self._perform:
            self._perform(intent)
        elif intent:
            self.handle(Acted(Outcome.NOT_DONE))
            self.handle(Fail(MissionError(f"nothing serves {intent.action}", Code.NO_ACTION_SERVER)))

    def proceed(self) -> None:
        """Take the executor's reports, plan if need be, and let the robot drive."""
        if self._executor is None:
            return
        for report in () if self._next_drive else self._executor.reports():
            if isinstance(report, Stalled):
                found = unmapped(self._planner.roadmap.arena.floor, report.returns)
                if len(found):
                    self._obstacles = np.concatenate([self._obstacles, found])
                self.handle(Blocked(obstacle_found=len(found) > 0))
            else:
                self.handle(report)
        if self._wants_search:
            self._wants_search = False
            self._search()
        if drive := self._next_drive:
            self._next_drive = None
            self._executor.start(drive, self._planner.roadmap, self._planned_round)
        if self.state.phase is Phase.DRIVING:
            self._executor.permit()

    def _search(self) -> None:
        mission, state, planner, obstacles = self.mission, self.state, self._planner, self._obstacles
        has_news = obstacles is not self._planned_round or state.planned_error > planner.roadmap.pose_error

        def outdated() -> bool:
            return self.state.revision != state.revision

        def work() -> Callable[[], None]:
            current = (
                planner.on(as_found(mission.roadmap, obstacles, state.planned_error)) if has_news else planner
            )
            plan: Plan | MissionError
            try:
                plan = next_plan(current, mission, state, outdated)
            except MissionError as error:
                cause = "the laser found the way blocked, and now " * bool(len(obstacles))
                if state.planned_error:
                    cause += (
                        f"the localiser says that its pose may be {state.planned_error:.2g} m off, and so "
                    )
                plan = type(error)(f"{cause}{error}", error.code)

            def answer() -> None:
                if self.mission is mission:
                    self._planner, self._planned_round = current, obstacles
                self.handle(Planned(plan, state.revision))

            return answer

        self._background(work)
