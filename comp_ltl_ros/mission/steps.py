"""A plan as a list of steps, and how far along it the robot is. Dropping this loses no progress."""

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import Progress, after_dwell, read, remainder
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Floats, Point

AT_START = 0.15  # metres from the start of a leg within which it is driven whole
ON_ROUTE = 0.3  # metres from a leg's route within which the robot can rejoin it


@dataclass(frozen=True)
class Dwell:
    """Stay at rest for as long as the regions here ask."""


@dataclass(frozen=True)
class Wait:
    """Stay at rest until one of these events changes."""

    events: tuple[str, ...]


Step = Leg | Dwell | Wait


@dataclass(frozen=True, eq=False)
class Drive:
    """Legs to drive without a stop: `prefix`, then `cycle` `laps` times (0: for ever), then come to rest."""

    prefix: tuple[Leg, ...] = ()
    cycle: tuple[Leg, ...] = ()
    laps: int = 0


@dataclass(frozen=True, eq=False)
class Itinerary:
    """The steps `once`, then `repeated` round and round. A position counts the steps done."""

    plan: Plan
    once: tuple[Step, ...]
    repeated: tuple[Step, ...]
    homecoming: int  # a patrol whose laps are done drives on to this position, to end where it began
    end: float
    position: int = 0

    def at(self, position: int) -> Step:
        beyond = position - len(self.once)
        return self.once[position] if beyond < 0 else self.repeated[beyond % len(self.repeated)]

    @property
    def step(self) -> Step | None:
        """The step under way, unless all are done."""
        return self.at(self.position) if self.position < self.end else None

    def stepped(self) -> "Itinerary":
        return replace(self, position=self.position + 1)

    def legs(self, start: int, stop: int) -> tuple[Leg, ...]:
        """Return the legs among the steps between two positions."""
        return tuple(step for step in map(self.at, range(start, stop)) if isinstance(step, Leg))

    @property
    def leg_index(self) -> int:
        """Where the leg being driven, or else the one driven last, stands in the plan's legs."""
        last = int(min(self.position, self.end - 1))
        return next((self.plan.legs.index(leg) for leg in self.legs(max(last - 2, 0), last + 1)[::-1]), 0)

    def next_stop(self) -> float:
        """Return the position at which the robot must next be at rest."""
        horizon = int(min(self.end, max(self.position, len(self.once)) + len(self.repeated)))
        return next((p for p in range(self.position, horizon) if not isinstance(self.at(p), Leg)), self.end)

    def distance_left(self, point: Point) -> float:
        """Return the planned metres from a point to the end, or to that of an endless patrol's cycle."""
        size, end = len(self.repeated), self.end
        if math.isinf(end):
            end = len(self.once) + size * (max(self.position - len(self.once), 0) // size + 1)
        cycles = max(int(end) - max(self.position, len(self.once)), 0) // size if size else 0
        ahead = sum(leg.length for leg in self.legs(self.position, int(end) - cycles * size))
        behind = _along(self.step.route, point) if isinstance(self.step, Leg) else 0.0
        return max(ahead + cycles * self.plan.cycle_length - behind, 0.0)


def lay_steps(mission: Mission, progress: Progress, plan: Plan, *, first: bool) -> Itinerary:
    """Put a dwell wherever the plan's word will owe one. Only a mission's `first` plan knows its home."""
    parts: list[list[Step]] = [[], []]
    for part, legs in zip(parts, (plan.prefix, plan.cycle), strict=True):
        for leg in legs:
            progress = _after_leg(mission, after_dwell(progress), leg)
            part += [leg, Dwell()] if progress.owed else [leg]
    once, repeated = parts
    once += [Wait(plan.waits_for)] * bool(plan.waits_for)
    homecoming = len(once) + mission.laps * len(repeated) if first else 0
    return Itinerary(plan, tuple(once), tuple(repeated), homecoming, math.inf if repeated else len(once))


def with_end(mission: Mission, progress: Progress, itinerary: Itinerary) -> Itinerary:
    """Work out at which position the word will have completed a patrol's laps."""
    size, start = len(itinerary.repeated), len(itinerary.once)
    position, seen = itinerary.position, dict[object, tuple[int, int]]()
    while size or position < start:
        step, laps = itinerary.at(position), progress.credit.laps
        after = _after_leg(mission, after_dwell(progress), step) if isinstance(step, Leg) else progress
        at_home = position >= itinerary.homecoming or not size
        if laps >= mission.laps and not isinstance(step, Dwell) and (at_home or after.credit.laps > laps):
            break
        position, progress, laps = position + 1, after, after.credit.laps
        if size and position >= start and (position - start) % size == 0:
            # Once the progress repeats from cycle to cycle, skip to the last lap.
            then, laps_then = seen.setdefault((after.states, after.credit._replace(laps=0)), (position, laps))
            if then != position and laps == laps_then:
                return replace(itinerary, end=math.inf)
            skipped = max(mission.laps - laps - 1, 0) // (laps - laps_then) if then != position else 0
            position += skipped * (position - then)
            credit = after.credit._replace(laps=laps + skipped * (laps - laps_then))
            progress = replace(after, credit=credit)
    return replace(itinerary, end=position)


def still_serves(mission: Mission, progress: Progress, itinerary: Itinerary) -> bool:
    """Say whether the rest of a plan satisfies the formula, if the events stay as they are now."""
    if itinerary.plan.waits_for:
        return False
    monitor, events = remainder(mission, progress), progress.letter & mission.events
    start = max(itinerary.position, len(itinerary.once))
    ahead = itinerary.legs(itinerary.position, start + len(itinerary.repeated))
    if any(leg.via for leg in ahead):  # only the planner weighs every way of reading a thin strip
        return False
    for leg in itinerary.legs(itinerary.position, start):
        monitor = monitor.after(leg.letter | events)
    cycle = [leg.letter | events for leg in itinerary.legs(start, start + len(itinerary.repeated))]
    return monitor.satisfied_by_repeating(cycle) if cycle else monitor.satisfied_by_staying


def next_drive(mission: Mission, itinerary: Itinerary, point: Point) -> Drive | None:
    """Return the legs from a point up to the next stop, or None if the robot is too far off the first."""
    leg, size, stop = itinerary.step, len(itinerary.repeated), itinerary.next_stop()
    assert isinstance(leg, Leg)
    if math.dist(point, leg.route[0]) > AT_START:
        rest, cells = _part_of(leg.route, _along(leg.route, point), leg.length), mission.roadmap.cells
        if (tail := _tail_of_last_leg(itinerary, point)) is not None:
            rest = np.vstack([tail[:-1], leg.route])
        if math.dist(point, rest[0]) > ON_ROUTE or cells.locate(point) != cells.locate(rest[0]):
            return None
        leg = replace(leg, route=rest)
    after = itinerary.position + 1
    start = max(after, len(itinerary.once))
    if math.isinf(stop):
        return Drive((leg, *itinerary.legs(after, start)), itinerary.legs(start, start + size))
    laps = max(int(stop) - start, 0) // size if size else 0
    start = int(stop) - laps * size
    return Drive((leg, *itinerary.legs(after, start)), itinerary.legs(start, start + size * (laps > 0)), laps)


def followed_part(itinerary: Itinerary, labels: Letter, point: Point) -> Plan:
    """Return as much of a plan as the robot drove, before it gave it up at a point with these labels."""
    plan = itinerary.plan
    if plan.cycle and itinerary.position >= len(itinerary.once) + len(itinerary.repeated):
        return plan
    legs, leg = itinerary.legs(0, itinerary.position), itinerary.step
    if _tail_of_last_leg(itinerary, point) is not None:
        route = legs[-1].route
        legs = (*legs[:-1], replace(legs[-1], route=_part_of(route, 0, _along(route, point))))
    elif isinstance(leg, Leg) and (metres := _along(leg.route, point)) > AT_START:
        legs += (Leg(legs[-1].task if legs else "true", labels, _part_of(leg.route, 0, metres)),)
    return Plan(legs, optimal=plan.optimal, waits_for=plan.waits_for if isinstance(leg, Wait) else ())


def _tail_of_last_leg(itinerary: Itinerary, point: Point) -> Floats | None:
    """Return what is left of the last leg done, if the robot is still on it.

    A leg counts as done at the border of its region, but its path may go on to the far side.
    """
    done, leg = itinerary.legs(max(itinerary.position - 2, 0), itinerary.position), itinerary.step
    if not done or not isinstance(leg, Leg):
        return None
    routes = [shapely.linestrings(route) for route in (done[-1].route, leg.route)]
    behind, ahead = shapely.distance(routes, shapely.points(point[0], point[1]))
    if behind + AT_START >= ahead:
        return None
    return _part_of(done[-1].route, _along(done[-1].route, point), done[-1].length)


def _after_leg(mission: Mission, progress: Progress, leg: Leg) -> Progress:
    letter = leg.letter | (progress.letter & mission.events)
    return progress if letter == progress.letter else read(mission, progress, letter, leg.route[-1])


def _along(route: Floats, point: Point) -> float:
    return float(shapely.line_locate_point(shapely.linestrings(route), shapely.points(point[0], point[1])))


def _part_of(route: Floats, start: float, end: float) -> Floats:
    points = shapely.get_coordinates(substring(shapely.linestrings(route), start, end))
    return np.vstack([points, points]) if len(points) == 1 else points
