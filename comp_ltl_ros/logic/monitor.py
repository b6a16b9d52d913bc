"""The run-time monitor: how far a word has come towards satisfying a formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from comp_ltl_ros.logic.automaton import Automaton, build_automaton
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.splitting import alternatives


class Obligation(NamedTuple):
    """One conjunct, and the states that its automaton may be in. With none, it has been violated."""

    automaton: Automaton
    states: frozenset[int]

    def after(self, letter: frozenset[str]) -> "Obligation":
        moves = self.automaton.react(letter).moves
        return Obligation(self.automaton, frozenset(target for s in self.states for target, _ in moves[s]))

    def met_by_staying(self, letter: frozenset[str]) -> bool:
        return not self.states.isdisjoint(self.automaton.react(letter).stays)


@dataclass(frozen=True, eq=False)
class Monitor:
    """The formula holds if every obligation of one alternative is met."""

    formula: Formula
    alternatives: tuple[tuple[Obligation, ...], ...]
    letter: frozenset[str] | None = None  # the last one read
    letters_read: int = 0

    def after(self, letter: frozenset[str]) -> "Monitor":
        """Return the monitor that has also read this letter. A repeat is no new letter."""
        if letter == self.letter:
            return self
        moved = tuple(tuple(part.after(letter) for part in option) for option in self.alternatives)
        return replace(self, alternatives=moved, letter=letter, letters_read=self.letters_read + 1)

    @property
    def violated(self) -> bool:
        """Whether the word so far has broken the formula, whatever follows."""
        return not any(all(part.states for part in option) for option in self.alternatives)

    @property
    def satisfied_by_staying(self) -> bool:
        """Whether the formula holds if the last letter repeats for ever."""
        letter = self.letter
        return letter is not None and any(
            all(part.met_by_staying(letter) for part in option) for option in self.alternatives
        )

    def satisfied_by_repeating(self, cycle: Sequence[frozenset[str]]) -> bool:
        """Say whether the formula holds if these letters follow, round and round."""
        return any(
            all(part.states & part.automaton.states_accepting(cycle) for part in option)
            for option in self.alternatives
        )


def build_monitor(formula: Formula, checkpoint: Callable[[], None] = lambda: None) -> Monitor:
    """Return a monitor that has read nothing yet. `checkpoint` may raise to give up."""

    def obligation(part: Formula) -> Obligation:
        checkpoint()
        automaton = build_automaton(part, checkpoint)
        return Obligation(automaton, frozenset([automaton.machine.start]))

    return Monitor(formula, tuple(tuple(map(obligation, option)) for option in alternatives(formula)))
