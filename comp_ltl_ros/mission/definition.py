"""What a mission asks, and where. None of it changes while the mission runs."""

from dataclasses import dataclass
from functools import cached_property

import shapely

from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.world.arena import Region
from comp_ltl_ros.world.cells import ONE_BORDER, Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Point

PATIENCE = 300.0  # seconds


@dataclass(frozen=True, eq=False)
class Mission:
    roadmap: Roadmap
    monitor: Monitor  # of the formula, before any letter
    laps: int = 0  # of a patrol; 0 is for ever
    patience: float = PATIENCE  # seconds to wait for an event

    @cached_property
    def conjuncts(self) -> tuple[Obligation, ...]:
        """Those of all the formula's alternatives, in one row."""
        return tuple(part for option in self.monitor.alternatives for part in option)

    @cached_property
    def names(self) -> frozenset[str]:
        return self.monitor.formula.names

    @cached_property
    def events(self) -> frozenset[str]:
        return frozenset(self.roadmap.arena.events)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.roadmap.arena.regions

    def dwell_regions_at(self, letter: Letter, point: Point) -> frozenset[int]:
        """Return the numbers of the regions with a dwell that hold a point at which a letter was read."""
        return frozenset(
            number
            for number in self._dwell_regions
            if self.regions[number].propositions <= letter
            and shapely.dwithin(self.regions[number].area, shapely.points(point[0], point[1]), 2 * ONE_BORDER)
        )

    @cached_property
    def _dwell_regions(self) -> list[int]:
        return [number for number, region in enumerate(self.regions) if region.dwell]
