"""What a plan must respect beside its formula."""

from dataclasses import dataclass
from typing import NamedTuple

from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.work import Counts

BATTERY_RESERVE = 0.1  # the fraction under which no plan takes the battery


class Deadline(NamedTuple):
    """A part of the mission. It is met once staying would satisfy it, and no dwell or stop is owed."""

    seconds: float  # that are left
    monitor: Monitor


class Wish(NamedTuple):
    """A formula that is no part of the mission, and is worth that many metres (a lap, on a patrol)."""

    metres: float
    monitor: Monitor


@dataclass(frozen=True)
class Terms:
    """The monitors here have read the same word as the mission's. Regions are given by their numbers."""

    counts: Counts | None = None  # by default, those that the arena starts with
    battery: float = 1.0  # the fraction that is left
    laps: int = 0  # that a patrol has left to drive; 0 is for ever
    deadlines: tuple[Deadline, ...] = ()
    wishes: tuple[Wish, ...] = ()
    owed_stops: frozenset[int] | None = None  # by default, those that the mission's first letter owes
    served_stops: frozenset[int] = frozenset()  # the regions in which the robot has stopped on this visit
    barred: frozenset[tuple[str, Letter]] = frozenset()  # actions not to try, with the labels where not
    optional: bool = False  # whether another plan would do, so this may not be late or use the reserve
