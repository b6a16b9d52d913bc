"""Why there is no plan, in the user's terms."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.automaton import build_automaton
from comp_ltl_ros.logic.formula import Formula, conjunction, negation
from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.reach import why_out_of_reach
from comp_ltl_ros.planning.search import Search, meet, small_conflict
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import trace_back
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Flags, Point

_MOST_SUBSETS = 300  # tried in search of a conflict smaller than the first one found
_FEW_PARTS = 8  # for more, one automaton of them all may be too large to ask about

Item = TypeVar("Item")


def why_no_plan(
    roadmap: Roadmap, problem: Problem, monitor: Monitor, point: Point, checkpoint: Checkpoint
) -> str:
    """Explain a mission for which the search found no run."""
    assert monitor.letter is not None
    case = _Case(roadmap, problem, monitor.letter, monitor.letters_read == 1, point, checkpoint)
    reasons = []
    with contextlib.suppress(LimitError):  # the answer stands even if explaining it takes too long
        for option in monitor.alternatives[:4]:
            reasons.append(case.explain(option))
    return "no plan: " + ("; and ".join(dict.fromkeys(reasons)) or "no route satisfies the formula")


class _Case:
    def __init__(
        self,
        roadmap: Roadmap,
        problem: Problem,
        letter: Letter,
        at_start: bool,
        point: Point,
        checkpoint: Checkpoint,
    ) -> None:
        self.roadmap, self.problem, self.letter, self.at_start = roadmap, problem, letter, at_start
        self.point, self.checkpoint = point, checkpoint

    def explain(self, obligations: Sequence[Obligation]) -> str:
        suspects = len(obligations) > _FEW_PARTS and small_conflict(
            self.problem, obligations, self.checkpoint
        )
        conflict = _smallest(suspects or obligations, self.impossible)
        parts = [part.automaton.formula for part in conflict]
        listed = " and ".join(
            f"({part})" if len(part.args) > 1 and len(parts) > 1 else str(part) for part in parts
        )
        whole = [part.automaton.formula for part in obligations]
        for some in (parts, whole):
            if len(some) <= _FEW_PARTS and self.contradictory(some):
                culprits = conjunction(_smallest(some, self.contradictory))
                return f"the formula contradicts itself: nothing satisfies {culprits}"
        if not conflict[0].states:
            return self.already_violated(parts[0])
        cause = self.out_of_reach(conflict)
        if len(parts) == 1:
            return cause or f"no route in this arena satisfies {listed}"
        return f"{listed} conflict in this arena: {cause or 'without any one, the rest of them could be met'}"

    def impossible(self, obligations: Sequence[Obligation]) -> bool:
        if all(part.met_by_staying(self.letter) for part in obligations):
            return False
        return meet(self.problem, obligations, self.checkpoint) is None

    def contradictory(self, parts: Sequence[Formula]) -> bool:
        return not build_automaton(conjunction(parts), self.checkpoint, exact=True).machine.edges

    def already_violated(self, part: Formula) -> str:
        where = f"in {_spell(self.letter)}" if self.letter else "on bare floor"
        if not self.at_start:
            return f"the word driven so far violates {part}; the robot is {where}"
        reason = f"the start already violates {part}: the robot stands {where}"
        if part.op == "G":
            return f"{reason}. To get there and then keep to it, write {Formula('F', (part,))}"
        if part.op == "U":
            meant = Formula("F", (conjunction([part.args[0], part]),))
            alone = Formula("F", part.args[1:])
            return f"{reason}. Write {meant} to get to {part.args[0]} first, or just {alone}"
        return f"{reason}. To get there, write {Formula('F', (part,))}" if part.is_boolean else reason

    def out_of_reach(self, conflict: Sequence[Obligation]) -> str | None:
        """Name conditions that the conflict needs but that the robot cannot get to, each with its cause."""
        if len(conflict) > _FEW_PARTS:
            return None
        reached = np.zeros(len(self.problem.graph.place), bool)
        if self.problem.starts:
            search = Search(self.problem, conflict, self.checkpoint)
            search.run()
            reached = search.reached_nodes()
        met = {
            self.letter,
            *(self.problem.letters[place] for place in np.unique(self.problem.graph.place[reached])),
        }
        atoms = dict.fromkeys(atom for part in conflict for atom in part.automaton.atoms)
        missed = [c for atom in atoms for c in (atom, negation(atom)) if not any(map(c.holds_in, met))]
        parts = [part.automaton.formula for part in conflict]

        def needed(conditions: Sequence[Formula]) -> bool:
            return self.contradictory([*parts, *(Formula("G", (negation(c),)) for c in conditions)])

        if not missed or not needed(missed):
            return None
        return "; and ".join(
            self.cause(condition, conflict, reached) for condition in _smallest(missed, needed)
        )

    def cause(self, condition: Formula, conflict: Sequence[Obligation], reached: Flags) -> str:
        graph, letters = self.problem.graph, self.problem.letters
        cost, parent = self.problem.spread(np.ones(len(letters), bool))
        cost[~np.array([condition.holds_in(letter) for letter in letters], bool)[graph.place]] = np.inf
        if not np.isfinite(cost).any():
            events = self.letter.intersection(self.roadmap.arena.events)
            cause = why_out_of_reach(self.roadmap, self.point, condition, events)
            return f"{condition} is out of reach: {cause}"
        barrier = letters[
            graph.place[next(n for n in trace_back(parent, int(np.argmin(cost))) if not reached[n])]
        ]
        rules = [part for part in conflict if not part.after(barrier).states] or conflict
        where = _spell(barrier) if barrier else "bare floor"
        way = (
            f"getting there means entering {where}"
            if condition.holds_in(barrier)
            else f"the way there crosses {where}"
        )
        rule = conjunction([part.automaton.formula for part in rules])
        return f"{condition} is out of reach: {way}, which is forbidden by {rule}"


def _spell(letter: Letter) -> str:
    return " & ".join(sorted(letter))


def _smallest(items: Sequence[Item], fails: Callable[[Sequence[Item]], bool]) -> list[Item]:
    """Return a smallest subset that fails. Among very many items, it may only be one that cannot shrink."""
    for size in range(1, 3):
        for subset in itertools.islice(
            itertools.combinations(items, size), _MOST_SUBSETS if size > 1 else None
        ):
            if size < len(items) and fails(subset):
                return list(subset)
    kept = list(items)
    for item in items:
        rest = [other for other in kept if other is not item]
        if rest and fails(rest):
            kept = rest
    smaller = itertools.chain(*(itertools.combinations(items, size) for size in range(3, len(kept))))
    return next((list(subset) for subset in itertools.islice(smaller, _MOST_SUBSETS) if fails(subset)), kept)
