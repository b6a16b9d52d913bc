"""The work that a site offers: its counters, its actions, and where the robot stops for them."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from comp_ltl_ros.logic.formula import Formula

if TYPE_CHECKING:
    from comp_ltl_ros.world.arena import Arena

STOP_DISTANCE, STOP_ANGLE = 0.05, 0.1  # metres and radians within which a robot stands at a stop

Counts = tuple[int, ...]  # in the order of the arena's counters


class Stop(NamedTuple):
    """Where the robot stands in a region, and which way it faces if that matters."""

    x: float
    y: float
    yaw: float | None = None


class Counter(NamedTuple):
    """A whole number from 0 to `max`. Its name is true while it is above 0."""

    name: str
    start: int
    max: int
    shared: bool = False  # whether the site has one, or each robot its own


class Action(NamedTuple):
    """Work that the robot does at rest, where `at` and `needs` hold."""

    name: str
    at: Formula
    needs: Formula
    changes: tuple[tuple[str, int], ...] = ()  # what it adds to each counter
    seconds: float = 0.0
    recharge: bool = False


def start_counts(arena: "Arena") -> Counts:
    return tuple(counter.start for counter in arena.counters)


def names_above_zero(arena: "Arena", counts: Counts) -> frozenset[str]:
    return frozenset(counter.name for counter, count in zip(arena.counters, counts, strict=True) if count)


def counts_after(arena: "Arena", action: Action, letter: Collection[str], counts: Counts) -> Counts | None:
    """Return the counts after an action, or None if it cannot be done with these labels and events."""
    true = names_above_zero(arena, counts).union(letter)
    if not (action.at.holds_in(true) and action.needs.holds_in(true)):
        return None
    changes = dict(action.changes)
    after = tuple(count + changes.get(c.name, 0) for c, count in zip(arena.counters, counts, strict=True))
    return after if all(0 <= count <= c.max for c, count in zip(arena.counters, after, strict=True)) else None
