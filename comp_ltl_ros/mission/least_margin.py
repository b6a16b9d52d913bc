"""By how many metres a mission held: the depth of its visits, and its distance from what was forbidden."""

import math

from comp_ltl_ros.mission.conjuncts import states_after, violated_conjuncts
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.state import MissionState
from comp_ltl_ros.world.cells import Letter

MOST = 1.0  # metres; a larger margin is reported as this
RESOLUTION = 0.002  # metres that the robot may move unmeasured


class LeastMargin:
    """Measures from the estimated position, less the most that this may be off."""

    def __init__(self, mission: Mission, so_far: float = MOST) -> None:
        self._mission, self._wanted = mission, mission.formula.names_wanted()
        self._least, self._depth = so_far, MOST  # the second is of the visit under way
        self._labels: Letter | None = None
        self._letter: Letter | None = None
        self._point, self._free_to_move = (math.inf, math.inf), 0.0

    @property
    def metres(self) -> float:
        return max(min(self._least, self._depth), 0.0)

    def observe(self, state: MissionState) -> None:
        mission, letter, point = self._mission, state.progress.letter, state.point
        if letter == self._letter and math.dist(point, self._point) < self._free_to_move:
            return
        labels, events = letter - mission.events, letter & mission.events
        if labels != self._labels:
            is_visit = (labels - (self._labels or frozenset())) & self._wanted
            self._least, self._depth = self.metres, 0.0 if is_visit else MOST
        near = mission.roadmap.cells.letters_near(point, point, MOST + state.pose_error)
        gaps = {other: gap - state.pose_error for other, gap in near.items() if other != labels}
        for other, gap in gaps.items():
            states = state.progress.states
            if gap < self._least and violated_conjuncts(
                mission, states_after(mission, states, other | events)
            ):
                self._least = gap
        nearest = min(gaps.values(), default=MOST)
        self._depth = max(self._depth, nearest)
        self._labels, self._letter, self._point = labels, letter, point
        self._free_to_move = max(nearest - self._least, RESOLUTION)
