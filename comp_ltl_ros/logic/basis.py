"""The fewest tasks from which every Boolean task over some goals can be composed."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from comp_ltl_ros.logic.algebra import Bounds
from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition
from comp_ltl_ros.world.shapes import Floats

_TRUE, _FALSE = Formula("true"), Formula("false")


@dataclass(frozen=True)
class Basis:
    """ceil(log2 `goals`) tasks. Task `bit3` wants the goals whose number has that bit set."""

    goals: int

    def __post_init__(self) -> None:
        if self.goals < 1:
            raise ValueError(f"a basis needs at least one goal, not {self.goals}")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"bit{bit}" for bit in range((self.goals - 1).bit_length()))

    def rewards(self, bounds: Bounds) -> dict[str, Floats]:
        """Return each base task's reward for each goal. The bounds may differ from goal to goal."""
        numbers, low, high = np.arange(self.goals), np.asarray(bounds.low), np.asarray(bounds.high)
        return {name: np.where(numbers >> bit & 1, high, low) for bit, name in enumerate(self.names)}

    def express(self, wanted: Collection[int]) -> Formula:
        """Return an expression of the base tasks that wants exactly these goals."""
        if strays := [goal for goal in wanted if not 0 <= goal < self.goals]:
            raise ValueError(f"the goals are numbered 0 to {self.goals - 1}, so there is no {strays[0]}")
        return self._split(frozenset(wanted), 0, len(self.names))

    def _split(self, wanted: frozenset[int], first: int, bits: int) -> Formula:
        """Express the wanted among the 2 ** `bits` numbers from `first` on, by their highest bit."""
        if bits == 0:
            return _TRUE if first in wanted else _FALSE
        clear, middle = self._split(wanted, first, bits - 1), first + 2 ** (bits - 1)
        if middle >= self.goals or (raised := self._split(wanted, middle, bits - 1)) == clear:
            return clear
        bit = proposition(self.names[bits - 1])
        cases = [
            conjunction([part for part in case if part != _TRUE])
            for case in ((negation(bit), clear), (bit, raised))
            if _FALSE not in case
        ]
        return cases[0] if len(cases) == 1 else Formula("|", tuple(cases))
