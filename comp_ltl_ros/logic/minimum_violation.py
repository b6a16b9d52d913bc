"""The minimum-violation rewards of Comp-LTL, for learning world value functions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from comp_ltl_ros.logic.algebra import Bounds


@dataclass(frozen=True)
class Hierarchy:
    """Rewards from the best to the worst. The methods take flags, or arrays of them."""

    goal: float  # for ending at the goal, if the task wants it
    step: float
    bad_step: float  # for entering a region on the way
    bad_end: float  # for ending at the goal, if the task does not want it
    worst_end: float  # for ending anywhere else

    def __post_init__(self) -> None:
        if not self.goal > 0 > self.step > self.bad_step > self.bad_end > self.worst_end:
            raise ValueError(f"only the goal's reward may be positive, and each must beat the next: {self}")

    @property
    def bounds(self) -> Bounds:
        """The rewards of `false` and `true` for ending at a goal."""
        return Bounds(self.bad_end, self.goal)

    def for_moving(self, trespasses: ArrayLike) -> NDArray[np.float64]:
        """Return the reward of a move.

        Values compose exactly only if what trespasses is the same for all tasks: entering any region but
        the goal.
        """
        return np.where(trespasses, self.bad_step, self.step)

    def for_ending(self, at_goal: ArrayLike, wanted: ArrayLike) -> NDArray[np.float64]:
        return np.where(at_goal, np.where(wanted, self.goal, self.bad_end), self.worst_end)


def geometric_hierarchy(eta: float, step: float, goal: float) -> Hierarchy:
    """Return Table 5, in which entering a region costs as much as `eta` steps."""
    return Hierarchy(goal, step, eta * step, eta**2 * step, eta**3 * step)


TABLE_6 = Hierarchy(goal=2.0, step=-0.1, bad_step=-1.0, bad_end=-1.5, worst_end=-2.0)
TABLE_7 = geometric_hierarchy((2.0 / 0.005) ** (1 / 3), step=-0.005, goal=2.0)
