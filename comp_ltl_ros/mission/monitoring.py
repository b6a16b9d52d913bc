"""The decisions of a mission whose robot something else drives. Nothing is planned: the word alone counts."""

import math
from dataclasses import replace

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.formula import conjunction
from comp_ltl_ros.mission.advance import DISTURBED, Decision
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.doubt import sure_labels
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.progress import violated_conjuncts
from comp_ltl_ros.mission.state import Effect, Input, MissionState, Phase, Tick
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.dynamics import STOPPED_TIME

AT_REST = 0.01  # metres; a robot that stays this near to one point for STOPPED_TIME is at rest


def monitor(mission: Mission, state: MissionState, happening: Input) -> tuple[MissionState, list[Effect]]:
    """Like `advance`, but it never asks for a plan or a drive."""
    return _Monitoring(mission, state).outcome(happening)


class _Monitoring(Decision):
    """Reads letters as a driven mission does, and tells from the poses when the robot is at rest."""

    def _tick(self, tick: Tick) -> None:
        state = self.state
        self._set(point=tick.point, time=tick.time, letter_time=None)
        if state.phase is Phase.PAUSED:
            return
        if state.phase is Phase.PLANNING:
            self._begin()
        elif math.dist(state.rests_at or state.point, tick.point) > self._allowed_move:
            self._go_on()
        elif state.phase is Phase.DWELLING:
            self._dwell(max(tick.time - state.time, 0.0))
        elif tick.time - state.rests_since >= STOPPED_TIME:
            self._go_on(at_rest=True)

    @property
    def _allowed_move(self) -> float:
        return DISTURBED if self.state.phase is Phase.DWELLING else AT_REST

    def _begin(self) -> None:
        progress = self.state.progress
        if broken := violated_conjuncts(self.mission, progress.states):
            rule = conjunction(dict.fromkeys(part.automaton.formula for part in broken))
            cause = f"the mission begins with {spell(progress.letter)}, which violates {rule}"
            self._end(MissionError(cause, Code.VIOLATED))
        else:
            self._go_on()

    def _moved(self, reading: Reading, earlier: MissionState) -> None:
        self._replan()

    def _events_mattered(self) -> None:
        self._replan()

    def _replan(self) -> None:
        """Start afresh to look for rest, unless the mission is paused or its dwell goes on."""
        phase = self.state.phase
        if phase is not Phase.PAUSED and not (phase is Phase.DWELLING and self.state.progress.dwelt):
            self._go_on()

    def _go_on(self, *, at_rest: bool = False) -> None:
        """End the mission or start a dwell if it is time to. A patrol ends without a stop."""
        state, progress = self.state, self.state.progress
        if 0 < self.mission.laps <= progress.laps:
            self._end(None)
        elif not at_rest:
            self._hold(Phase.MONITORING)
            self._set(rests_at=state.point, rests_since=state.now)
        elif (
            progress.owed and sure_labels(self.mission, progress) is not None
        ):  # it has stood since `rests_since`
            dwelt = progress.dwelt + state.time - state.rests_since
            self._set(phase=Phase.DWELLING, progress=replace(progress, dwelt=dwelt))
        elif not progress.owed and self._may_stay:
            self._end(None)
        else:
            self._set(phase=Phase.MONITORING, rests_since=state.time)
