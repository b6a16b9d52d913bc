"""The state of a running mission, what can happen to it, and what it can ask for."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from comp_ltl_ros.errors import MissionError
from comp_ltl_ros.mission.conjuncts import States
from comp_ltl_ros.mission.labeler import Point, Reading
from comp_ltl_ros.mission.progress import Intent, Progress
from comp_ltl_ros.mission.steps import Drive, Itinerary
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.world.cells import Letter


class Phase(Enum):
    """What a mission is doing. It moves the robot only while it is `DRIVING`."""

    PLANNING = "planning"
    DRIVING = "driving"
    MONITORING = "monitoring"  # something else drives
    DWELLING = "dwelling"
    ACTING = "acting"
    UNSURE = "unsure"  # whether an action was done; it waits to be told
    WAITING = "waiting"
    PAUSED = "paused"
    ENDED = "ended"


class Failure(NamedTuple):
    """Of an action with these labels, that many times in a row."""

    action: str
    labels: Letter
    message: str  # the server's last
    attempts: int


@dataclass(frozen=True, eq=False)
class MissionState:
    """Only `progress` is needed to take a mission up again. The rest is how it is being carried out."""

    progress: Progress
    point: Point  # where the robot is; the progress's letter is true there
    time: float  # of the latest pose
    phase: Phase = Phase.PLANNING
    yaw: float | None = None  # if it is reported, and the robot can turn
    letter_time: float | None = None  # of a letter that has come since that pose
    error: MissionError | None = None  # why it has ended, unless in success
    pose_error: float = 0.0  # metres by which the point may be off now
    planned_error: float = 0.0  # and the most that plans allow for
    sure_at: Point | None = None  # with an inexact pose: the latest point at which the letter was certain
    itinerary: Itinerary | None = None
    stop: float = 0  # the position in the itinerary that the executor is driving to
    plans: int = 0  # adopted so far
    patrols: bool | None = None  # whether laps end it, as no stop can satisfy the formula; None until known
    revision: int = 0  # changes whenever a plan still being made goes out of date
    rests_at: Point | None = None  # where the dwell under way began
    dwells_in: frozenset[int] = frozenset()  # and the regions that it serves
    rests_since: float = 0.0  # while monitoring: since when the robot has stayed there
    waits_for: tuple[str, ...] = ()
    waited: float = 0.0  # seconds, for those events
    event_times: tuple[tuple[str, float], ...] = ()  # when each event last changed
    along_jump: States | None = None  # the automata's states, had the robot driven the line of a jump
    may_switch: bool = True  # to a shorter plan; once between two achievements, so that it cannot dither
    fruitless_plans: int = 0  # in a row, with no region entered and no obstacle found
    blockages: int = 0  # in a row, with no region entered
    awaits_answer: bool = False  # whether the server can still tell the outcome of the open action
    failure: Failure | None = None  # of the action that is being tried again
    retry_at: float = 0.0
    barred: tuple[Failure, ...] = ()  # actions that plans go round
    binds_at: float = 0.0  # by when a robot could have stopped for the rules that were announced last
    battery: float = 1.0  # the fraction that is left
    battery_checked: float = 1.0  # and that was when the plan was last held against it

    @property
    def now(self) -> float:
        return self.time if self.letter_time is None else self.letter_time


@dataclass(frozen=True)
class Tick:
    """A new pose that wrote no letter."""

    point: Point
    time: float
    reported_error: float = 0.0  # metres by which the localiser says that it may be off
    yaw: float | None = None  # without it, the executor is trusted to face a stop's way


@dataclass(frozen=True)
class Planned:
    """The answer to a `Search`."""

    plan: Plan | MissionError
    revision: int


@dataclass(frozen=True)
class Arrived:
    """The executor has driven its legs, and the robot is at rest."""


@dataclass(frozen=True)
class Blocked:
    """The robot makes no progress."""

    obstacle_found: bool


@dataclass(frozen=True)
class Pause:
    cause: str = ""


@dataclass(frozen=True)
class Resume:
    pass


@dataclass(frozen=True)
class Fail:
    error: MissionError


class Outcome(Enum):
    """Of an action. Each value ends the sentence about it in the history."""

    DONE = "was done"
    FAILED = "failed"
    NOT_DONE = "was not done"  # and that is no fault of the action's, so it is simply asked for again
    UNKNOWN = "has an unknown outcome"


@dataclass(frozen=True)
class Acted:
    """The answer to a `Perform`. After an unknown outcome, the user's verdict is another."""

    outcome: Outcome
    message: str = ""


@dataclass(frozen=True)
class Battery:
    fraction: float


@dataclass(frozen=True)
class Changed:
    """The mission has been carried over to an added formula or an edited arena."""

    cause: str


Input = Reading | Tick | Planned | Arrived | Blocked | Pause | Resume | Fail | Acted | Battery | Changed


@dataclass(frozen=True)
class Perform:
    """Store the state, then ask the server for this action, and answer with `Acted`."""

    intent: Intent


@dataclass(frozen=True)
class Search:
    """Plan from the present progress, and answer with `Planned`."""


@dataclass(frozen=True)
class Halt:
    """Brake, and forget the legs."""


@dataclass(frozen=True)
class Followed:
    """A plan was given up, after this much of it."""

    plan: Plan


@dataclass(frozen=True)
class Note:
    """A line for the mission's history."""

    time: float
    kind: str  # letter, event, plan, action, changed, paused, resumed or ending
    text: str
    letter: Letter | None = None  # if it is the next of the word


Effect = Drive | Halt | Search | Perform | Followed | Note
