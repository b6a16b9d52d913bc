"""A plan as a list of steps, and how far along it the robot is. Dropping this loses no progress."""

import math
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import shapely
from shapely.ops import substring

from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import Intent, Progress
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Floats, Point, path_length
from comp_ltl_ros.world.work import Stop, counts_after

AT_START = 0.15  # metres from the start of a leg within which it is driven whole
ON_ROUTE = 0.3  # metres from a leg's route within which the robot can rejoin it


@dataclass(frozen=True)
class Dwell:
    """Stay at rest for as long as these regions ask. With none, it is only a stop."""

    regions: frozenset[int]


@dataclass(frozen=True)
class Act:
    """Have an action done, at rest where the plan has it."""

    action: str
    labels: Letter
    point: tuple[float, float]
    stop: Stop | None


@dataclass(frozen=True)
class Wait:
    """Stay at rest until one of these events changes."""

    events: tuple[str, ...]


Step = Leg | Dwell | Act | Wait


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
    laps: int = 0  # of the patrol, after which it ends; 0 if laps do not end it

    def at(self, position: int) -> Step:
        beyond = position - len(self.once)
        return self.once[position] if beyond < 0 else self.repeated[beyond % len(self.repeated)]

    @property
    def step(self) -> Step | None:
        """The step under way, unless all are done."""
        return self.at(self.position) if self.position < self.end else None

    def stepped(self) -> "Itinerary":
        return replace(self, position=self.position + 1)

    def at_next_entry(self) -> "Itinerary":
        """Step past a leg that only leads on within its cell. No letter and no stop tells that it is done."""
        leg = self.step
        return self.stepped() if isinstance(leg, Leg) and not (leg.enters or leg.rests) else self

    def legs(self, start: int, stop: int) -> tuple[Leg, ...]:
        """Return the legs among the steps between two positions."""
        return tuple(step for step in map(self.at, range(start, stop)) if isinstance(step, Leg))

    @property
    def leg_index(self) -> int:
        """Where the leg being driven, or else the one driven last, stands in the plan's legs."""
        last = int(min(self.position, self.end - 1))
        earlier = (step for step in map(self.at, range(last, -1, -1)) if isinstance(step, Leg))
        return next(map(self.plan.legs.index, earlier), 0)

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


def intent_of(
    mission: Mission, progress: Progress, step: Act, point: tuple[float, float], time: float
) -> Intent | None:
    """Return what a step asks of the server, or None if the present letter and counts do not allow it."""
    action, arena = mission.actions[step.action], mission.roadmap.arena
    is_there = progress.letter - mission.events == step.labels
    if not is_there or counts_after(arena, action, progress.letter, progress.counts) is None:
        return None
    return Intent(action.name, step.labels, point, time, action.changes)


def metres_to_recharge(mission: Mission, itinerary: Itinerary, point: Point) -> float:
    """Return the planned metres from a point to the next recharge, or else to the end."""
    horizon = max(itinerary.position, len(itinerary.once)) + len(itinerary.repeated)
    metres = -_along(itinerary.step.route, point) if isinstance(itinerary.step, Leg) else 0.0
    for step in map(itinerary.at, range(itinerary.position, horizon)):
        if isinstance(step, Act) and mission.actions[step.action].recharge:
            break
        metres += step.length if isinstance(step, Leg) else 0.0
    return metres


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
    if legs and legs[-1].actions:
        earlier = map(itinerary.at, range(itinerary.position - 1, -1, -1))
        done = sum(1 for _ in takewhile(lambda step: isinstance(step, Act), earlier))
        legs = (*legs[:-1], replace(legs[-1], actions=legs[-1].actions[:done]))
    if _tail_of_last_leg(itinerary, point) is not None:
        route = legs[-1].route
        legs = (*legs[:-1], replace(legs[-1], route=_part_of(route, 0, _along(route, point))))
    elif isinstance(leg, Leg) and (metres := _along(leg.route, point)) > AT_START:
        task = leg.task if labels == leg.letter and leg.rests else legs[-1].task if legs else "true"
        legs += (Leg(task, labels, _part_of(leg.route, 0, metres)),)
    waits_for = plan.waits_for if isinstance(leg, Wait) else ()
    return Plan(legs, optimal=plan.optimal, waits_for=waits_for, estimated_seconds=plan.estimated_seconds)


def _tail_of_last_leg(itinerary: Itinerary, point: Point) -> Floats | None:
    """Return what is left of the last leg done, if the robot is still on it.

    A leg counts as done at the border of its region, but its path may go on to the far side.
    """
    done, leg = itinerary.legs(max(itinerary.position - 2, 0), itinerary.position), itinerary.step
    if not done or done[-1].rests or not isinstance(leg, Leg):
        return None
    routes = [_line(route) for route in (done[-1].route, leg.route)]
    behind, ahead = shapely.distance(routes, shapely.points(point[0], point[1]))
    if behind + AT_START >= ahead:
        return None
    return _part_of(done[-1].route, _along(done[-1].route, point), done[-1].length)


def _line(route: Floats) -> shapely.Geometry:
    return shapely.linestrings(route) if path_length(route) else shapely.points(route[0])


def _along(route: Floats, point: Point) -> float:
    if not path_length(route):
        return 0.0
    return float(shapely.line_locate_point(shapely.linestrings(route), shapely.points(point[0], point[1])))


def _part_of(route: Floats, start: float, end: float) -> Floats:
    part = substring(shapely.linestrings(route), start, end) if path_length(route) else _line(route)
    points = shapely.get_coordinates(part)
    return np.vstack([points, points]) if len(points) == 1 else points
