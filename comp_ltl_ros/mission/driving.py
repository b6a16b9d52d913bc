"""The decisions of a mission that drives the robot: when to plan, and which step is next."""

import math
from dataclasses import replace

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission import acting, doubt, foresight, resting, steps
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.labeler import Reading, is_jump
from comp_ltl_ros.mission.progress import after_rest
from comp_ltl_ros.mission.state import MissionState, Phase, Search, Tick
from comp_ltl_ros.mission.steps import Act, Drive, Dwell, Itinerary, Step, Wait
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.terms import BATTERY_RESERVE
from comp_ltl_ros.world.cells import spell

MAX_BLOCKAGES = 50
WORTH_SWITCHING = 0.5  # metres that a new plan must save to replace one that still serves
BATTERY_STEP = 0.01  # of a full battery; the plan is checked each time that this much has been used


class Driving(Decision):
    def tick(self, before: MissionState, tick: Tick) -> None:
        state, mission = self.state, self.mission
        seconds = max(tick.time - before.time, 0.0)
        if is_jump(before.point, tick.point, seconds, mission.roadmap.robot.max_speed):
            self.replan()
        elif state.phase is Phase.DWELLING:
            if math.dist(state.rests_at or tick.point, tick.point) > resting.DISTURBED:
                self.go_on()  # the dwell goes on once the robot is at rest again
            else:
                resting.dwell(self, seconds)
        elif state.phase is Phase.ACTING and not state.progress.acting and tick.time >= state.retry_at:
            self.go_on()
        elif state.phase is Phase.WAITING:
            self.set(waited=state.waited + seconds)
            if self.state.waited >= mission.patience:
                cause = f"waited {mission.patience:g} s for {' or '.join(state.waits_for)} to change"
                self.end(MissionError(cause, Code.OUT_OF_PATIENCE))

    def moved(self, reading: Reading, before: MissionState) -> None:
        """Follow the robot into another cell. The plan stays only if it foresaw that."""
        state, mission, earlier = self.state, self.mission, before.progress
        seconds, top_speed = reading.time - before.time, mission.roadmap.robot.max_speed
        jumped = is_jump(before.point, reading.point, seconds, top_speed)
        achieved = state.progress.credit.states != earlier.credit.states or state.progress.laps > earlier.laps
        self.set(fruitless_plans=0, blockages=0, may_switch=state.may_switch or achieved)
        self.outdate_search()
        itinerary = state.itinerary and state.itinerary.at_next_entry()
        leg = itinerary and itinerary.step
        skipped_dwell = earlier.owed - mission.stops - state.progress.inside
        if jumped or not isinstance(leg, Leg) or (reading.letter ^ earlier.letter) & mission.events:
            self.replan()
        elif self.labels == leg.letter and itinerary and (leg.via or not skipped_dwell):
            self.set(itinerary=itinerary if leg.rests else itinerary.stepped())  # that one is done at its end
            self._stop_for_dwell()
        elif self.labels not in leg.via:
            self.replan()

    def events_mattered(self) -> None:
        """Keep a plan that still serves, and meanwhile look for a shorter one."""
        state, itinerary = self.state, self.state.itinerary
        self.outdate_search()
        mission, progress = self.mission, state.progress
        has_terms = mission.wishes or progress.has_open_deadlines  # which only the planner can weigh
        if not itinerary or has_terms or not foresight.still_serves(mission, progress, itinerary):
            self.replan()
            return
        if self._follow(itinerary).end != itinerary.end and state.phase is Phase.DRIVING:
            self.go_on()
        self._stop_for_dwell()
        if self.state.phase is Phase.DRIVING and state.may_switch:
            self.effects.append(Search())

    def check_battery(self) -> None:
        """Look for another plan if this one would eat into the reserve, and stop if it would use that up."""
        state = self.state
        if state.phase is Phase.DRIVING and state.battery <= state.battery_checked - BATTERY_STEP:
            self.set(battery_checked=state.battery)
            if (left := self._battery_left) < 0:
                self.replan()
            elif left < BATTERY_RESERVE:
                self.effects.append(Search())

    def consider(self, plan: Plan | MissionError) -> None:
        """Take the answer to a search."""
        state = self.state
        if state.itinerary is not None:
            if isinstance(plan, Plan) and self._is_better(plan, state.itinerary):
                self.drop_plan()
                self.set(may_switch=False)
                self._adopt(plan)
        elif state.phase is not Phase.PLANNING:
            return
        elif isinstance(plan, Plan):
            self._adopt(plan)
        else:
            self.end(plan)

    def arrive(self) -> None:
        while (itinerary := self.state.itinerary) and itinerary.position < self.state.stop:
            leg = itinerary.step
            if isinstance(leg, Leg) and leg.letter != self.labels:
                self.retry("the robot stops short of the region that it drives to")
                return
            if isinstance(leg, Leg) and leg.stop and not resting.is_at(self.state, leg.stop):
                self.retry("the robot does not come to rest at the stop ({:g}, {:g})".format(*leg.stop))
                return
            self.set(itinerary=itinerary.stepped())  # no letter tells that a leg within one cell is done
        self.go_on(at_rest=True)

    def block(self, obstacle_found: bool) -> None:
        self.set(blockages=self.state.blockages + 1)
        if obstacle_found and self.state.blockages <= MAX_BLOCKAGES:
            self.replan()
        else:
            self.retry("the robot makes no progress")

    def go_on(self, *, at_rest: bool = False) -> None:
        """Start on whatever is next. All but a leg need the robot at rest first, and so does a new rule."""
        if at_rest:
            self.bind_rules()
            resting.make_stops(self)
        step, dwells = self._next_step(), resting.dwells_due(self)
        progress, itinerary = self.state.progress, self.state.itinerary
        if progress.acting:
            acting.await_outcome(self)
        elif progress.has_announced_rules and itinerary is None and not at_rest:
            self._drive(Drive(), 0)
        elif itinerary is None and not (self.state.patrols and self._laps_done_after(dwells)):
            self.hold(Phase.PLANNING)
            self.effects.append(Search())
        elif itinerary and isinstance(step, Leg) and not dwells:
            if drive := steps.next_drive(self.mission, itinerary, self.state.point):
                self._drive(drive, itinerary.next_stop())
            else:
                self.drop_plan()
                self.go_on()
        elif not at_rest:
            self._drive(Drive(), itinerary.position if itinerary else 0)
        elif dwells:
            self.hold(Phase.DWELLING)
            self.set(rests_at=self.state.point, dwells_in=dwells)
        else:
            self._go_on_at_rest(step)

    def _go_on_at_rest(self, step: Step | None) -> None:
        state, progress = self.state, self.state.progress
        if isinstance(step, Act):
            acting.ask(self, step)
        elif self._laps_done_after(frozenset()) or self.may_stay:
            self.end(None)
        elif isinstance(step, Wait):
            self.hold(Phase.WAITING)
        elif progress.has_announced_rules or doubt.must_settle(self.mission, progress, state.point):
            self.retry("the robot cannot get far enough from a border to be sure of its side", Code.UNCERTAIN)
        elif step is None and state.itinerary and self._is_cut_short(state.itinerary.plan):
            self.retry("the patrol gets no further")  # each region, stop and action resets the count of tries
        else:
            self.retry("the plan was driven, but its word does not complete the mission")

    def _next_step(self) -> Step | None:
        """Pass over the steps that ask for nothing: a dwell that is not owed, and a leg of no length."""
        while itinerary := self.state.itinerary:
            match step := itinerary.step:
                case Dwell(regions) if not regions & self.state.progress.owed:
                    self.set(itinerary=itinerary.stepped())
                case Leg(enters=False, stop=None, length=0):
                    self.set(itinerary=itinerary.stepped())
                case _:
                    return step
        return None

    def _laps_done_after(self, dwells: frozenset[int]) -> bool:
        """Say whether a patrol is over once these dwells are made."""
        if not self._counts_laps or self.state.progress.has_open_deadlines:
            return False
        progress = after_rest(self.mission, self.state.progress, dwells)
        return progress.laps >= self.mission.laps and not progress.owed & self.mission.dwells

    @property
    def _counts_laps(self) -> bool:
        return self.mission.laps > 0 and self.state.patrols is not False

    @property
    def _battery_left(self) -> float:
        """The fraction that the plan leaves at its next recharge, or else at its end."""
        state, full_range = self.state, self.mission.roadmap.robot.range
        if not (state.itinerary and full_range):
            return 1.0
        return (
            state.battery - steps.metres_to_recharge(self.mission, state.itinerary, state.point) / full_range
        )

    def _stop_for_dwell(self) -> None:
        """Stop for a dwell that is owed, unless the executor is about to stop in this cell anyway."""
        state, itinerary = self.state, self.state.itinerary
        if itinerary and state.phase is Phase.DRIVING and state.progress.owed - self.mission.stops:
            leg = itinerary.step
            rests_here = isinstance(leg, Leg) and leg.rests and leg.letter == self.labels
            if itinerary.position != state.stop and not rests_here:
                self.go_on()

    def _is_better(self, plan: Plan, present: Itinerary) -> bool:
        if plan.waits_for:
            return False
        if self._battery_left < BATTERY_RESERVE:
            return True
        if present.plan.cycle:
            return not plan.cycle or plan.cycle_length < present.plan.cycle_length - WORTH_SWITCHING
        return not plan.cycle and plan.length < present.distance_left(self.state.point) - WORTH_SWITCHING

    def _adopt(self, plan: Plan) -> None:
        state, mission = self.state, self.mission
        self.set(
            patrols=state.patrols if plan.waits_for else bool(plan.cycle),
            plans=state.plans + 1,
            waits_for=plan.waits_for,
            waited=state.waited if plan.waits_for == state.waits_for else 0.0,
            battery_checked=state.battery,
        )
        itinerary = foresight.lay_steps(mission, state.progress, plan, first=not state.plans)
        laps = mission.laps if self._counts_laps else 0
        if self._is_cut_short(plan):
            next_lap = state.progress.laps + 1
            laps, itinerary = min(laps or next_lap, next_lap), replace(itinerary, homecoming=0)
        self._follow(replace(itinerary, laps=laps))
        self.note("plan", _summary(plan))
        self.go_on()

    def _is_cut_short(self, plan: Plan) -> bool:
        """A patrol's cycle recharges in every lap. So it is planned anew for what the battery has left."""
        return bool(plan.cycle and self.mission.roadmap.robot.range)

    def _follow(self, itinerary: Itinerary) -> Itinerary:
        if itinerary.laps:
            itinerary = foresight.with_end(self.mission, self.state.progress, itinerary)
        if self._is_cut_short(itinerary.plan):
            itinerary = foresight.up_to_last_gain(self.mission, self.state.progress, itinerary)
        self.set(itinerary=itinerary)
        return itinerary

    def _drive(self, drive: Drive, stop: float) -> None:
        self.set(phase=Phase.DRIVING, stop=stop)
        self.effects.append(drive)


def _summary(plan: Plan) -> str:
    def through(legs: tuple[Leg, ...]) -> str:
        return " ".join(word for leg in legs for word in (*[spell(leg.letter)] * leg.enters, *leg.actions))

    parts = [f"{plan.length:.2f} m through {through(plan.prefix) or 'no border'}" if plan.prefix else "stay"]
    if plan.cycle:
        parts += [f"laps of {plan.cycle_length:.2f} m through {through(plan.cycle)}"]
    if plan.waits_for:
        parts += [f"wait for {' or '.join(plan.waits_for)}"]
    return ", then ".join(parts)
