"""Every decision of a mission, as a pure function: no clock, thread, planner or robot is touched here."""

import math
from dataclasses import replace
from typing import Any

from comp_ltl_ros.errors import Code, MissionError, NoPlanError
from comp_ltl_ros.mission import doubt, steps
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Point, Reading, is_jump
from comp_ltl_ros.mission.progress import (
    Progress,
    after_dwell,
    dwell_seconds,
    read,
    remainder,
    states_after,
    violated_conjuncts,
)
from comp_ltl_ros.mission.state import (
    Arrived,
    Blocked,
    Effect,
    Fail,
    Followed,
    Halt,
    Input,
    MissionState,
    Note,
    Pause,
    Phase,
    Planned,
    Resume,
    Search,
    Tick,
)
from comp_ltl_ros.mission.steps import Drive, Dwell, Itinerary, Wait
from comp_ltl_ros.mission.violations import uncertainty, violation
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.cells import spell

MAX_FRUITLESS_PLANS = 3
MAX_BLOCKAGES = 50
WORTH_SWITCHING = 0.5  # metres that a new plan must save to replace one that still serves
ERROR_STEP = 0.05  # metres; plans allow for a reported error in such steps, as each takes a new roadmap
DISTURBED = 0.05  # metres from where it came to rest, at which a dwelling robot counts as being moved


def advance(mission: Mission, state: MissionState, happening: Input) -> tuple[MissionState, list[Effect]]:
    """Return a mission's next state, and what has to be done for it, in order."""
    return Decision(mission, state).outcome(happening)


class Decision:
    """The scratch pad of one call of `advance`."""

    def __init__(self, mission: Mission, state: MissionState) -> None:
        self.mission, self.state, self.effects = mission, state, list[Effect]()

    def outcome(self, happening: Input) -> tuple[MissionState, list[Effect]]:
        if self.state.phase is not Phase.ENDED:
            self._take(happening)
        return self.state, self.effects

    def _take(self, happening: Input) -> None:
        phase = self.state.phase
        match happening:
            case Tick():
                self._locate(happening)
                if self.state.phase is not Phase.ENDED:
                    self._tick(happening)
            case Reading() if self.state.progress.doubts:
                self._read_in_doubt(happening)
            case Reading(guessed=True):
                self._read_guess(happening)
            case Reading():
                self._read(happening)
            case Planned(plan, self.state.revision) if phase in (Phase.PLANNING, Phase.DRIVING):
                self._consider(plan)
            case Arrived() if phase is Phase.DRIVING:
                self._arrive()
            case Blocked(obstacle_found) if phase is Phase.DRIVING:
                self._set(blockages=self.state.blockages + 1)
                if obstacle_found and self.state.blockages <= MAX_BLOCKAGES:
                    self._replan()
                else:
                    self._retry("the robot makes no progress")
            case Pause(cause) if phase is not Phase.PAUSED:
                self._hold(Phase.PAUSED)
                self._note("paused", cause)
            case Resume() if phase is Phase.PAUSED:
                self._note("resumed", "")
                self._go_on()
            case Fail(error):
                self._end(error)

    def _locate(self, tick: Tick) -> None:
        """Take in how far off the pose may be. Unless it is exact, only poses that are sure write letters."""
        state, mission = self.state, self.mission
        error = max(tick.reported_error, mission.roadmap.pose_error)
        if not error and not state.progress.doubts:
            return
        self._set(pose_error=error)
        if is_first := not state.progress.doubts:
            self._set(progress=doubt.with_first_doubts(mission, state.progress, state.point, error))
        self._doubt_move(tick.point, tick.time)
        if self.state.phase is Phase.ENDED:
            return
        if error > max(state.planned_error, mission.roadmap.pose_error):
            self._set(planned_error=ERROR_STEP * math.ceil(error / ERROR_STEP))
            self._replan()
        elif (
            is_first
            and not self._weigh_doubts(tick.point)
            and doubt.must_settle(mission, self.state.progress, tick.point)
        ):
            self._replan()

    def _read_in_doubt(self, reading: Reading) -> None:
        """Take only the events and the position from a letter, since its labels rest on the reported pose."""
        mission, events = self.mission, reading.letter & self.mission.events
        self._doubt_move(reading.point, reading.time)
        progress, point = self.state.progress, self.state.point
        if self.state.phase is not Phase.ENDED and events != progress.letter & mission.events:
            self._set(progress=doubt.after_event(mission, progress, events))
            if not self._weigh_doubts(point):
                letter = progress.letter - mission.events | events
                self._read(Reading(letter, reading.time, self.state.sure_at or point))
                self._set(point=point)
                self._weigh_doubts(point, unanimous=True)

    def _doubt_move(self, point: Point, time: float) -> None:
        state, mission = self.state, self.mission
        progress = doubt.after_move(mission, state.progress, state.point, point, state.pose_error)
        if (labels := doubt.sure_labels(mission, progress)) is not None:
            self._set(sure_at=point)
        if progress is state.progress:
            return
        self._set(progress=progress)
        if self._weigh_doubts(point):
            return
        if labels is not None:
            self._read(Reading(labels | progress.letter & mission.events, time, point))
        state = self.state
        if self._weigh_doubts(point, unanimous=True) or labels is None:
            return
        if any(d.states != state.progress.states for d in progress.doubts):
            self._outdate_search()
            if not (state.itinerary and steps.still_serves(mission, state.progress, state.itinerary)):
                self._replan()

    def _weigh_doubts(self, point: Point, *, unanimous: bool = False) -> bool:
        """End the mission if a possible word violates the formula, and say whether it has ended.

        If all do, the letter that is read next names the cause better. So that ends it only if `unanimous`.
        """
        doubts = self.state.progress.doubts
        broken = {d: parts for d in doubts if (parts := violated_conjuncts(self.mission, d.states))}
        if broken and (unanimous or len(broken) < len(doubts)) and self.state.phase is not Phase.ENDED:
            self._end(uncertainty(point, self.state.pose_error, broken))
        return self.state.phase is Phase.ENDED

    def _tick(self, tick: Tick) -> None:
        state, mission = self.state, self.mission
        seconds = tick.time - state.time if tick.time > state.time else 0.0
        self._set(point=tick.point, time=tick.time, letter_time=None)
        if is_jump(state.point, tick.point, seconds, mission.roadmap.robot.max_speed):
            self._replan()
        elif (
            state.phase is Phase.DWELLING and math.dist(state.rests_at or tick.point, tick.point) > DISTURBED
        ):
            self._go_on()  # the dwell goes on once the robot is at rest again
        elif state.phase is Phase.DWELLING:
            self._dwell(seconds)
        elif state.phase is Phase.WAITING:
            self._set(waited=state.waited + seconds)
            if self.state.waited >= mission.patience:
                cause = f"waited {mission.patience:g} s for {' or '.join(state.waits_for)} to change"
                self._end(MissionError(cause, Code.OUT_OF_PATIENCE))

    def _dwell(self, seconds: float) -> None:
        progress = self.state.progress
        self._set(progress=replace(progress, dwelt=progress.dwelt + seconds))
        if self.state.progress.dwelt >= (length := dwell_seconds(self.mission, progress)):
            self._note("action", f"stayed {length:g} s in {self._titles(progress.owed)}")
            self._set(progress=after_dwell(progress))
            self._go_on(at_rest=True)

    def _read_guess(self, reading: Reading) -> None:
        """Take a letter from the line of a jump. It can violate the formula, but earns no progress."""
        state = self.state
        states = states_after(self.mission, state.along_jump or state.progress.states, reading.letter)
        self._set(along_jump=states)
        if broken := violated_conjuncts(self.mission, states):
            self._note_letter(reading)
            self._end(violation(self.mission, state, reading, broken))
        else:
            self._replan()

    def _read(self, reading: Reading) -> None:
        before, mission = self.state, self.mission
        self._set(along_jump=None)
        if not (changed := reading.letter ^ before.progress.letter):
            return
        progress = read(mission, before.progress, reading.letter, reading.point)
        events = sorted(changed & mission.events)
        times = dict(before.event_times) | dict.fromkeys(events, reading.time)
        self._set(progress=progress, point=reading.point, event_times=tuple(times.items()))
        for event in events:
            value = "on" if event in reading.letter else "off"
            self.effects.append(Note(reading.time, "event", f"{event} {value}"))
        self._note_letter(reading)

        if broken := violated_conjuncts(mission, progress.states):
            self._end(violation(mission, before, reading, broken))
        elif progress.credit.states != progress.states and remainder(mission, progress).violated:
            cause = (
                "the robot left a region before its dwell was over, and cannot make that visit up any more"
            )
            self._end(NoPlanError(f"{cause} without violating {mission.monitor.formula}"))
        elif not changed <= mission.events:
            self._moved(reading, before)
        elif changed & mission.names or _standing(progress) != _standing(before.progress):
            self._events_mattered()

    def _moved(self, reading: Reading, earlier: MissionState) -> None:
        """Follow the robot into another cell. The plan stays only if it foresaw that."""
        state, labels = self.state, reading.letter - self.mission.events
        before, speed = earlier.progress, self.mission.roadmap.robot.max_speed
        jumped = is_jump(earlier.point, reading.point, reading.time - earlier.time, speed)
        achieved = state.progress.credit.states != before.credit.states or state.progress.laps > before.laps
        self._set(fruitless_plans=0, blockages=0, may_switch=state.may_switch or achieved)
        self._outdate_search()
        leg = state.itinerary and state.itinerary.step
        if jumped or not isinstance(leg, Leg) or (reading.letter ^ before.letter) & self.mission.events:
            self._replan()
        elif labels == leg.letter and state.itinerary and (before.owed <= state.progress.inside or leg.via):
            self._set(itinerary=state.itinerary.stepped())
            self._stop_for_dwell()
        elif labels not in leg.via:
            self._replan()

    def _events_mattered(self) -> None:
        """Keep a plan that still serves, and meanwhile look for a shorter one."""
        state = self.state
        self._outdate_search()
        if state.itinerary is None or not steps.still_serves(self.mission, state.progress, state.itinerary):
            self._replan()
            return
        if self._follow(state.itinerary).end != state.itinerary.end and state.phase is Phase.DRIVING:
            self._go_on()
        self._stop_for_dwell()
        if self.state.phase is Phase.DRIVING and state.may_switch:
            self.effects.append(Search())

    def _stop_for_dwell(self) -> None:
        """Stop for a dwell that is owed, unless the executor is about to stop here anyway."""
        state = self.state
        passing = state.itinerary is not None and state.itinerary.position != state.stop
        if state.progress.owed and state.phase is Phase.DRIVING and passing:
            self._go_on()

    def _consider(self, plan: Plan | MissionError) -> None:
        state = self.state
        if state.itinerary is not None:
            if isinstance(plan, Plan) and _is_shorter(plan, state.itinerary, state):
                self._drop_plan()
                self._set(may_switch=False)
                self._adopt(plan)
        elif state.phase is not Phase.PLANNING:
            return
        elif isinstance(plan, Plan):
            self._adopt(plan)
        else:
            self._end(plan)

    def _adopt(self, plan: Plan) -> None:
        state = self.state
        self._set(
            patrols=state.patrols if plan.waits_for else bool(plan.cycle),
            plans=state.plans + 1,
            waits_for=plan.waits_for,
            waited=state.waited if plan.waits_for == state.waits_for else 0.0,
        )
        self._follow(steps.lay_steps(self.mission, state.progress, plan, first=not state.plans))
        self._note("plan", _summary(plan))
        self._go_on()

    def _follow(self, itinerary: Itinerary) -> Itinerary:
        if self._counts_laps:
            itinerary = steps.with_end(self.mission, self.state.progress, itinerary)
        self._set(itinerary=itinerary)
        return itinerary

    @property
    def _counts_laps(self) -> bool:
        return self.mission.laps > 0 and self.state.patrols is not False

    def _arrive(self) -> None:
        itinerary = self.state.itinerary
        if itinerary is not None and itinerary.position < self.state.stop:
            leg = itinerary.step
            if isinstance(leg, Leg) and leg.letter != self.state.progress.letter - self.mission.events:
                self._retry("the robot stops short of the region that it drives to")
                return
            self._set(itinerary=itinerary.stepped())  # a leg up to a border writes no letter
        self._go_on(at_rest=True)

    def _go_on(self, *, at_rest: bool = False) -> None:
        """Start on whatever is next. A dwell, a wait and success all need the robot at rest first."""
        progress, itinerary, mission = self.state.progress, self.state.itinerary, self.mission
        if itinerary and isinstance(itinerary.step, Dwell) and not progress.owed:
            self._set(itinerary=(itinerary := itinerary.stepped()))
        step = itinerary and itinerary.step
        owes_dwell = progress.owed and doubt.sure_labels(mission, progress) is not None
        laps_done = self._counts_laps and progress.credit.laps >= mission.laps
        if itinerary is None and not (laps_done and self.state.patrols and (owes_dwell or not progress.owed)):
            self._hold(Phase.PLANNING)
            self.effects.append(Search())
        elif itinerary and isinstance(step, Leg) and not owes_dwell:
            if drive := steps.next_drive(mission, itinerary, self.state.point):
                self._drive(drive, itinerary.next_stop())
            else:
                self._drop_plan()
                self._go_on()
        elif not at_rest:
            self._drive(Drive(), itinerary.position if itinerary else 0)
        elif owes_dwell:
            self._hold(Phase.DWELLING)
            self._set(rests_at=self.state.point)
        elif not progress.owed and (laps_done or self._may_stay):
            self._end(None)
        elif isinstance(step, Wait):
            self._hold(Phase.WAITING)
        elif doubt.must_settle(mission, progress, self.state.point):
            self._retry(
                "the robot cannot get far enough from a border to be sure of its side", Code.UNCERTAIN
            )
        else:
            self._retry("the plan was driven, but its word does not complete the mission")

    @property
    def _may_stay(self) -> bool:
        mission, progress = self.mission, self.state.progress
        return remainder(mission, progress).satisfied_by_staying and doubt.may_all_stay(mission, progress)

    def _replan(self) -> None:
        """Give the plan up. A new one is made at once, or after the pause or the dwell."""
        self._drop_plan()
        phase = self.state.phase
        if phase is not Phase.PAUSED and not (phase is Phase.DWELLING and self.state.progress.dwelt):
            self._go_on()

    def _retry(self, cause: str, code: Code = Code.STALLED) -> None:
        self._set(fruitless_plans=self.state.fruitless_plans + 1)
        if self.state.fruitless_plans < MAX_FRUITLESS_PLANS:
            self._replan()
        else:
            self._end(MissionError(f"{cause}, after {MAX_FRUITLESS_PLANS} plans", code))

    def _drop_plan(self) -> None:
        state = self.state
        if state.itinerary is not None:
            labels = state.progress.letter - self.mission.events
            self.effects.append(Followed(steps.followed_part(state.itinerary, labels, state.point)))
        self._set(itinerary=None)
        self._outdate_search()

    def _drive(self, drive: Drive, stop: float) -> None:
        self._set(phase=Phase.DRIVING, stop=stop)
        self.effects.append(drive)

    def _hold(self, phase: Phase) -> None:
        self._set(phase=phase)
        self._outdate_search()
        self.effects.append(Halt())

    def _end(self, error: MissionError | None) -> None:
        self._hold(Phase.ENDED)
        self._set(error=error)

    def _outdate_search(self) -> None:
        self._set(revision=self.state.revision + 1)

    def _note(self, kind: str, text: str) -> None:
        self.effects.append(Note(self.state.now, kind, text))

    def _note_letter(self, reading: Reading) -> None:
        self._set(letter_time=reading.time)
        self.effects.append(Note(reading.time, "letter", spell(reading.letter), reading.letter))

    def _titles(self, regions: frozenset[int]) -> str:
        return " and ".join(self.mission.regions[number].title for number in sorted(regions))

    def _set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)


def _standing(progress: Progress) -> object:
    """Return what a plan depends on. An event that the formula does not name can change it only through X."""
    return progress.states, progress.credit.states, progress.credit.laps, progress.owed


def _is_shorter(plan: Plan, present: Itinerary, state: MissionState) -> bool:
    if plan.waits_for:
        return False
    if present.plan.cycle:
        return not plan.cycle or plan.cycle_length < present.plan.cycle_length - WORTH_SWITCHING
    return not plan.cycle and plan.length < present.distance_left(state.point) - WORTH_SWITCHING


def _summary(plan: Plan) -> str:
    parts = [f"{plan.length:.2f} m through {' '.join(spell(leg.letter) for leg in plan.prefix)}"]
    parts = parts if plan.prefix else ["stay"]
    if plan.cycle:
        parts += [
            f"laps of {plan.cycle_length:.2f} m through {' '.join(spell(leg.letter) for leg in plan.cycle)}"
        ]
    if plan.waits_for:
        parts += [f"wait for {' or '.join(plan.waits_for)}"]
    return ", then ".join(parts)
