"""What the planner hands to the executor."""

from dataclasses import dataclass

from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Floats, path_length
from comp_ltl_ros.world.work import Stop

Rank = tuple[
    bool, float, float
]  # lower is better: whether it is endless, the cost of a lap, and of the prefix


@dataclass(frozen=True, eq=False)
class Leg:
    """One step of a plan: drive into a neighbouring place and enter nothing else."""

    task: str  # the composed skill, such as "blue & box"
    letter: Letter  # the labels of the place entered
    route: Floats  # from the end of the leg before to this leg's entry point
    # Letters that may or may not be read before `letter`: thin strips, and the stretches between them.
    via: tuple[Letter, ...] = ()
    actions: tuple[str, ...] = ()  # done in order, at rest at the route's end
    stop: Stop | None = None  # if the route ends at a region's stop, where the robot comes to rest
    enters: bool = True  # or else it stays in its place, and its route may have no length

    @property
    def rests(self) -> bool:
        return bool(self.actions) or self.stop is not None

    @property
    def length(self) -> float:
        return path_length(self.route)


@dataclass(frozen=True, eq=False)
class Plan:
    """Legs to drive once, and for an endless mission legs to repeat after them."""

    prefix: tuple[Leg, ...]
    cycle: tuple[Leg, ...] = ()
    optimal: bool = True  # whether the search has shown that no other plan on the roadmap costs less
    waits_for: tuple[str, ...] = ()  # events that must change before the mission can go on after the prefix
    label_skills: tuple[str, ...] = ()  # the pruned abstraction's skills; each may take several legs
    ends_at_border: bool = False  # whether the last leg enters nothing, and stops short of a closed border
    estimated_seconds: float = 0.0  # of the prefix, with its dwells and actions
    cycle_seconds: float = 0.0
    given_up: tuple[str, ...] = ()  # the wishes that it does not meet
    rank: Rank = (False, 0.0, 0.0)  # of its cost, with those wishes

    @property
    def actions(self) -> tuple[str, ...]:
        """The names of the actions in order: the prefix's, and then one lap's."""
        return tuple(action for leg in self.legs for action in leg.actions)

    @property
    def skills(self) -> tuple[str, ...]:
        """The composed tasks of the plan, in order."""
        return self.label_skills or tuple(leg.task for leg in self.legs)

    @property
    def legs(self) -> tuple[Leg, ...]:
        return self.prefix + self.cycle

    @property
    def length(self) -> float:
        """Metres of the prefix, which is all of a finite mission."""
        return sum((leg.length for leg in self.prefix), 0.0)

    @property
    def cycle_length(self) -> float:
        return sum((leg.length for leg in self.cycle), 0.0)
