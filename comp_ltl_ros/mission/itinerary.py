"""How far along a plan the robot is, and what it should drive next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import shapely

from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.shapes import path_length


@dataclass(frozen=True, eq=False)
class Orders:
    """Legs to drive without a stop: `prefix`, then `cycle` `laps` times (0: for ever), then come to rest."""

    prefix: tuple[Leg, ...] = ()
    cycle: tuple[Leg, ...] = ()
    laps: int = 0


class Itinerary:
    """A plan's legs in the order driven, with the cycle repeated `laps` times (None: for ever)."""

    def __init__(self, plan: Plan, arena: Arena, laps: int | None) -> None:
        self.plan = plan
        self.driven = 0  # legs whose letter has been seen
        self._legs = (*plan.prefix, *plan.cycle)
        self._events = frozenset(arena.events)
        self._laps = laps
        repeated = math.inf if laps is None else laps
        self._total = len(plan.prefix) + (repeated * len(plan.cycle) if plan.cycle else 0)
        self._ordered = 0.0  # what `driven` will be when the latest orders are carried out
        self._dwells = [_dwell_after(leg, arena) for leg in self._legs]

    @property
    def leg_index(self) -> int:
        """Where the leg being driven stands in the plan's prefix and cycle; at the end, the last one."""
        return self._index(int(max(min(self.driven, self._total - 1), 0)))

    @property
    def laps_driven(self) -> float:
        return max(self.driven - len(self.plan.prefix), 0) / len(self.plan.cycle) if self.plan.cycle else 0.0

    @property
    def dwell(self) -> float:
        """The seconds to stay where the last leg ended."""
        return self._dwells[self._index(self.driven - 1)]

    @property
    def orders_seen(self) -> bool:
        return self.driven >= self._ordered

    @property
    def finished(self) -> bool:
        return self.driven >= self._total

    def distance_left(self, point: Sequence[float]) -> float:
        """Return the planned metres from a point of the present leg to the end, or to an endless lap's."""
        if self.finished:
            return 0.0
        index = self.leg_index
        route = shapely.linestrings(self._legs[index].route)
        ahead = route.length - route.project(shapely.Point(point))
        later_laps = self._laps - 1 - int(self.laps_driven) if self._laps else 0
        later_legs = self._legs[index + 1 : None if self._laps != 0 else len(self.plan.prefix)]
        return float(
            ahead + sum(path_length(leg.route) for leg in later_legs) + later_laps * self.plan.cycle_length
        )

    def advance(self, letter: frozenset[str]) -> bool:
        """Count a leg as driven if this is the letter that it should write, and say whether it was."""
        if (
            self.orders_seen
            or self._legs[self._index(self.driven)].letter - self._events != letter - self._events
        ):
            return False
        self.driven += 1
        return True

    def next_orders(self, *, stay: bool = False) -> Orders:
        """Return the legs up to the next dwell, or to the end. With `stay`, none."""
        legs: list[Leg] = []
        self._ordered = self.driven
        while not stay and self._ordered < self._total:
            index = self._index(self.driven + len(legs))
            if index == len(self.plan.prefix) and not any(self._dwells[index:]):
                self._ordered = self._total
                return Orders(tuple(legs), self.plan.cycle, self._laps or 0)
            legs.append(self._legs[index])
            self._ordered += 1
            stay = self._dwells[index] > 0
        return Orders(tuple(legs))

    def _index(self, step: int) -> int:
        prefix = len(self.plan.prefix)
        return (
            step if step < prefix or not self.plan.cycle else prefix + (step - prefix) % len(self.plan.cycle)
        )


def _dwell_after(leg: Leg, arena: Arena) -> float:
    """Return the longest dwell among the regions that the leg enters."""
    return max(
        (
            region.dwell
            for region in arena.regions
            if region.dwell
            and shapely.intersects_xy(region.area, *leg.route[-1])
            and not shapely.intersects_xy(region.area, *leg.route[0])
        ),
        default=0.0,
    )
