"""From what a user asks for to a mission and its first state."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.mission.definition import PATIENCE, Mission, Part
from comp_ltl_ros.mission.labeler import Point
from comp_ltl_ros.mission.outlook import with_deadlines_met
from comp_ltl_ros.mission.progress import Intent, begin
from comp_ltl_ros.mission.state import MissionState, Phase
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.robot import Robot
from comp_ltl_ros.world.work import Counts

MAX_EXTRAS = 100  # deadlines, wishes and added formulas of one mission


@dataclass(frozen=True)
class Request:
    """A mission as it was typed, or an addition to a running one."""

    formula: str
    laps: int = 0  # of a patrol; 0 is for ever, and in an addition leaves them as they are
    within: tuple[tuple[float, str], ...] = ()  # seconds, and the formula to meet by then
    prefer: tuple[tuple[float, str], ...] = ()  # metres, and the formula that is worth them


def read_mission(
    planner: Planner,
    request: Request,
    added: Iterable[Request] = (),
    *,
    patience: float = PATIENCE,
    cancelled: Callable[[], bool] | None = None,
) -> Mission:
    """Translate a request, and those that were added to it. This can take a while."""
    first, *extras = _parts(planner, request, cancelled)
    mission = ready(Mission(planner.roadmap, first.monitor, request.laps, patience, tuple(extras)))
    for addition in added:
        mission = with_added(planner, mission, addition, cancelled)
    return mission


def with_added(
    planner: Planner, mission: Mission, request: Request, cancelled: Callable[[], bool] | None = None
) -> Mission:
    """Return the mission that also asks for this. `carry_over` gives its state."""
    extras = (*mission.extras, *_parts(planner, request, cancelled))
    return ready(replace(mission, laps=request.laps or mission.laps, extras=extras))


def ready(mission: Mission) -> Mission:
    """Check a mission's limits, and translate its rules now so that no later decision waits for that."""
    if len(mission.extras) > MAX_EXTRAS:
        raise LimitError(f"a mission may have {MAX_EXTRAS} deadlines, wishes and added formulas at most")
    _ = mission.options, [rule.leaving for rule in mission.rules if rule.breach]
    return mission


def first_state(
    mission: Mission,
    letter: Letter,
    point: Point,
    time: float,
    *,
    counts: Counts | None = None,
    battery: float = 1.0,
    acting: Intent | None = None,
    awaits_answer: bool = False,
) -> MissionState:
    """Begin a mission on the labeler's letter. The counts default to the arena's at its start.

    `acting` is an action that the last mission left open. This one waits for its outcome: from the server if
    it `awaits_answer`, and otherwise from the user.
    """
    progress = replace(begin(mission, letter, point, time, counts), acting=acting)
    phase = Phase.PLANNING if acting is None else Phase.ACTING if awaits_answer else Phase.UNSURE
    progress = with_deadlines_met(mission, progress, time)
    return MissionState(progress, point, time, phase, battery=battery, awaits_answer=phase is Phase.ACTING)


def state_at(mission: Mission, point: Sequence[float] | None = None, battery: float = 1.0) -> MissionState:
    """Begin a mission that has no labeler, at a point or else at the arena's start. No event is on."""
    roadmap = mission.roadmap
    check_battery(roadmap.robot, battery)
    x, y, _ = roadmap.start_pose(point)
    return first_state(
        mission, roadmap.cells.letters[roadmap.cells.locate((x, y))], (x, y), 0.0, battery=battery
    )


def check_battery(robot: Robot, fraction: float) -> None:
    """Raise an InputError unless a user may give this as the battery at the start."""
    if not 0 <= fraction <= 1:
        raise InputError(f"the battery is a fraction from 0 to 1, not {fraction:g}")
    if fraction < 1 and not robot.range:
        raise InputError("a battery needs a robot file with a `range`, the metres that a full one lasts")


def _parts(planner: Planner, request: Request, cancelled: Callable[[], bool] | None) -> list[Part]:
    for pairs, what, unit in (
        (request.within, "a deadline", "seconds"),
        (request.prefer, "a wish", "metres"),
    ):
        for amount, text in pairs:
            if not 0 <= amount < math.inf:
                raise InputError(f"{what} takes 0 or more {unit}, but {text} has {amount:g}")
    return [
        Part(planner.read(request.formula, cancelled)),
        *(Part(planner.read(text, cancelled), seconds=seconds) for seconds, text in request.within),
        *(Part(planner.read(text, cancelled), metres=metres) for metres, text in request.prefer),
    ]
