"""The decisions of a mission whose robot something else drives. Nothing is planned: the word alone counts."""

import math
from dataclasses import replace

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.mission import acting, resting
from comp_ltl_ros.mission.conjuncts import violated_conjuncts
from comp_ltl_ros.mission.decision import Decision
from comp_ltl_ros.mission.state import MissionState, Phase, Tick
from comp_ltl_ros.mission.violations import rule_broken
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import STOPPED_TIME

AT_REST = 0.01  # metres; a robot that stays this near to one point for STOPPED_TIME is at rest


class Monitoring(Decision):
    """Reads letters as a driven mission does, and tells from the poses when the robot is at rest."""

    def tick(self, before: MissionState, tick: Tick) -> None:
        phase = self.state.phase
        allowed_move = resting.DISTURBED if phase is Phase.DWELLING else AT_REST
        if phase is Phase.PLANNING:
            self._begin()
        elif phase not in (Phase.MONITORING, Phase.DWELLING):
            return
        elif math.dist(before.rests_at or before.point, tick.point) > allowed_move:
            self.go_on()
        elif phase is Phase.DWELLING:
            resting.dwell(self, max(tick.time - before.time, 0.0))
        elif tick.time - before.rests_since >= STOPPED_TIME:
            self.go_on(at_rest=True)

    def go_on(self, *, at_rest: bool = False) -> None:
        """End the mission or start a dwell if it is time to. A patrol ends without a stop."""
        if at_rest:
            self.bind_rules()
            resting.make_stops(self)
        state, progress = self.state, self.state.progress
        if progress.acting:
            acting.await_outcome(self)
        elif 0 < self.mission.laps <= progress.laps and not progress.has_open_deadlines:
            self.end(None)
        elif not at_rest:
            self.hold(Phase.MONITORING)
            self.set(rests_at=state.point, rests_since=state.now)
        elif regions := resting.dwells_due(self):
            stood = state.time - state.rests_since if state.phase is Phase.MONITORING else 0.0
            progress = replace(progress, dwelt=progress.dwelt + stood)
            self.set(phase=Phase.DWELLING, progress=progress, dwells_in=regions)
        elif self.may_stay:
            self.end(None)
        else:
            self.set(phase=Phase.MONITORING, rests_since=state.time)

    def _begin(self) -> None:
        progress = self.state.progress
        if broken := violated_conjuncts(self.mission, progress.states):
            rule = rule_broken(self.mission, broken)
            cause = f"the mission begins with {spell(progress.letter)}, which violates {rule}"
            self.end(MissionError(cause, Code.VIOLATED))
        else:
            self.go_on()
