"""Why there is no plan, in the user's terms."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import shapely

from comp_ltl_ros.errors import LimitError, NoPlanError
from comp_ltl_ros.logic.automaton import build_automaton
from comp_ltl_ros.logic.formula import Formula, conjunction, negation
from comp_ltl_ros.logic.monitor import Monitor, Obligation, build_monitor
from comp_ltl_ros.logic.splitting import conjuncts
from comp_ltl_ros.planning.advice import TryPlan, advise, advise_on_next
from comp_ltl_ros.planning.deadline import Checkpoint, start_deadline
from comp_ltl_ros.planning.halts import may_hold
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.query import Query
from comp_ltl_ros.planning.reach import why_out_of_reach
from comp_ltl_ros.planning.search import Search, meet, small_conflict
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.work_reasons import why_no_work
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.graph import trace_back
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Flags, Floats, Indices, Point, polygons

_MOST_SUBSETS = 300  # tried in search of a conflict smaller than the first one found
_TIME_SHARE = 0.2  # of the limit on planning: for the causes in the work, and again for all others
_FEW_PARTS = 8  # for more, one automaton of them all may be too large to ask about

Item = TypeVar("Item")


def why_no_plan(query: Query, monitor: Monitor, cancelled: Callable[[], bool] | None) -> str:
    """Explain a mission for which the search found no run."""
    query = replace(query, terms=replace(query.terms, deadlines=(), wishes=()))
    with contextlib.suppress(LimitError):
        query = replace(query, checkpoint=start_deadline(cancelled, _TIME_SHARE))
        if query.is_trapped(monitor):
            return (
                "no plan: the robot is in breach of a site's rule or a closing and must leave by the "
                "shortest way, after which the mission cannot be done"
            )
        if not monitor.violated and (cause := why_no_work(query, monitor)):
            return f"no plan: {cause}"

    letter, checkpoint = monitor.letter or frozenset(), start_deadline(cancelled, _TIME_SHARE)
    query = replace(query, checkpoint=checkpoint)

    def try_plan(formula: Formula) -> Plan | None:
        with contextlib.suppress(LimitError, NoPlanError):
            return query.best_plan(build_monitor(formula, checkpoint).after(letter))
        return None

    # Events may change here, or one that is merely off for now would get the blame.
    problem = query.problem_with_changes(monitor)
    case = _Case(query.system, problem, letter, monitor.letters_read == 1, query.point, try_plan, checkpoint)
    reasons = []
    with contextlib.suppress(LimitError):  # the answer stands even if explaining it takes too long
        for option in monitor.alternatives[:4]:
            reasons.append(case.with_rules_named(case.explain(option)))
    return "no plan: " + ("; and ".join(dict.fromkeys(reasons)) or "no route satisfies the formula")


@dataclass(frozen=True, eq=False)
class _Case:
    system: TransitionSystem
    problem: Problem
    letter: Letter  # the one read last
    at_start: bool  # whether it is the first
    point: Point
    try_plan: TryPlan
    checkpoint: Checkpoint

    @property
    def roadmap(self) -> Roadmap:
        return self.system.roadmap

    def explain(self, obligations: Sequence[Obligation]) -> str:
        conflict = [part for part in obligations if not part.states][:1] or self.find_conflict(obligations)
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
            return self.already_violated(parts[0], obligations)
        needs, reached = self.unmet_needs(conflict)
        if not needs or any(np.isfinite(self.costs_to(condition)).any() for condition in needs):
            for missed, outcome in ((True, "read"), (False, "missed")):
                if strip := self.strip_in_the_way(conflict, missed=missed):
                    return f"{strip}, and {conjunction(parts)} would fail if its letter is {outcome}"
        if self.at_start and (advice := advise_on_next(self.roadmap.arena, whole, self.try_plan)):
            return (
                f"{listed} cannot be met: X means the very next letter, and on leaving a region that is "
                f"the floor around it. To allow floor before the next region named, write {advice}"
            )
        cause = "; and ".join(filter(None, (self.cause(condition, conflict, reached) for condition in needs)))
        if len(parts) == 1:
            return cause or f"no route in this arena satisfies {listed}"
        return f"{listed} conflict in this arena: {cause or 'without any one, the rest of them could be met'}"

    def with_rules_named(self, reason: str) -> str:
        """Add which of the conjuncts in a reason are the site's, since the user did not write those."""
        rules = dict.fromkeys(str(part) for rule in self.roadmap.arena.rules for part in conjuncts(rule))
        named = [rule for rule in rules if re.search(rf"{re.escape(rule)}(?!\w)", reason)]
        return f"{reason}; the site's rules include {' and '.join(named)}" if named else reason

    def find_conflict(self, obligations: Sequence[Obligation]) -> list[Obligation]:
        many = len(obligations) > _FEW_PARTS
        suspects = many and small_conflict(self.problem, obligations, self.checkpoint)
        return _smallest(suspects or obligations, self.impossible)

    def impossible(self, obligations: Sequence[Obligation]) -> bool:
        if all(part.met_by_staying(self.letter) for part in obligations):
            return False
        return meet(self.problem, obligations, self.checkpoint) is None

    def contradictory(self, parts: Sequence[Formula]) -> bool:
        return not build_automaton(conjunction(parts), self.checkpoint, exact=True).machine.edges

    def already_violated(self, part: Formula, obligations: Sequence[Obligation]) -> str:
        labels = self.labels(self.letter)
        where = f"in {_spell(labels)}" if labels else "on bare floor"
        for event in sorted(part.names.intersection(self.roadmap.arena.events)):
            where += f", and the event {event} is {'on' if event in self.letter else 'off'}"
        where += self.grey_note(self.letter, part, self.point)
        if not self.at_start:
            return f"the word driven so far violates {part}; the robot is {where}"
        reason = f"the start already violates {part}: the robot stands {where}"
        advice = advise(self.roadmap.arena, obligations, self.letter, self.try_plan)
        return f"{reason}. To let it put that right first, write {advice}" if advice else reason

    def labels(self, letter: Letter) -> Letter:
        return letter & self.roadmap.arena.labels

    def strip_in_the_way(self, conflict: Sequence[Obligation], *, missed: bool) -> str | None:
        """Name a strip on a run that would meet the conflict if all strips were missed, or all read."""
        problem, pick = self.problem, min if missed else max
        certain = {place: frozenset([pick(words, key=len)]) for place, words in problem.crossings.items()}
        if not certain or not (run := meet(replace(problem, crossings=certain), conflict, self.checkpoint)):
            return None
        path, points = run.once_round, self.system.nodes.points
        crossed = [(s.crossing, self.point) for s in problem.starts if s.crossing and path[0] in s.nodes]
        crossed += [
            (problem.graph.place[n], points[n % len(points)]) for n in path[problem.in_crossing[path]]
        ]

        def spoils(place: int) -> bool:
            one_in_doubt = replace(problem, crossings=certain | {place: problem.crossings[place]})
            return meet(one_in_doubt, conflict, self.checkpoint) is None

        names = frozenset().union(*(part.automaton.names for part in conflict))
        crossed.sort(key=lambda crossing: not any(names & letter for letter in self.strips_of(crossing[0])))
        place, (x, y, *_) = next((crossing for crossing in crossed if spoils(crossing[0])), crossed[0])
        strips = " and ".join(_spell(letter) or "bare floor" for letter in self.strips_of(place))
        margins = "the pose_error and room to steer" if self.roadmap.pose_error else "the margin"
        return (
            f"the way crosses a strip of {strips} near ({x:.1f}, {y:.1f}) "
            f"that is thinner than {2 * self.roadmap.border_margin:g} m (twice {margins})"
        )

    def strips_of(self, place: int) -> list[Letter]:
        """Return the labels of the strips that a place stands for, if any."""
        longest = max(self.problem.crossings.get(place, [()]), key=len)
        return list(dict.fromkeys(map(self.labels, longest[:-1])))

    def unmet_needs(self, conflict: Sequence[Obligation]) -> tuple[list[Formula], Flags]:
        """Return conditions that the conflict needs and the robot cannot get to, and the nodes in reach."""
        reached = np.zeros(len(self.problem.graph.place), bool)
        if len(conflict) > _FEW_PARTS:
            return [], reached
        if self.problem.starts:
            search = Search(self.problem, conflict, self.checkpoint)
            search.run()
            reached = search.reached_nodes()
        places = np.unique(self.problem.graph.place[reached]).tolist()
        atoms = dict.fromkeys(atom for part in conflict for atom in part.automaton.atoms)
        conditions = (condition for atom in atoms for condition in (atom, negation(atom)))
        missed = [c for c in conditions if not (c.holds_in(self.letter) or self.holds_in(c, places).any())]
        parts = [part.automaton.formula for part in conflict]

        def needed(conditions: Sequence[Formula]) -> bool:
            return self.contradictory([*parts, *(Formula("G", (negation(c),)) for c in conditions)])

        return _smallest(missed, needed) if missed and needed(missed) else [], reached

    @cached_property
    def from_start(self) -> tuple[Floats, Indices]:
        """Each node's cost with no regard to the formula, and the node before it."""
        return self.problem.spread(np.ones(len(self.problem.letters), bool))

    def holds_in(self, condition: Formula, places: Iterable[int]) -> Flags:
        """Say of each place whether a condition holds on entering it, for some values of the counters."""
        halts = self.problem.work.halts if self.problem.work else {}
        counters = [counter.name for counter in self.roadmap.arena.counters]
        letters = [
            self.problem.letters[place].union(
                [action.name] if place in halts and (action := halts[place].action) else []
            )
            for place in places
        ]
        verdicts = {letter: may_hold(condition, letter, counters) for letter in set(letters)}
        return np.array([verdicts[letter] for letter in letters], bool)

    def costs_to(self, condition: Formula) -> Floats:
        """Return the cost of each node, or infinity where the condition does not hold."""
        holds = self.holds_in(condition, range(len(self.problem.letters)))
        return np.where(holds[self.problem.graph.place], self.from_start[0], np.inf)

    def cause(self, condition: Formula, conflict: Sequence[Obligation], reached: Flags) -> str:
        graph, letters = self.problem.graph, self.problem.letters
        cost, (anywhere, parent) = self.costs_to(condition), self.from_start
        if not np.isfinite(cost).any():
            for action in (a for a in self.roadmap.arena.actions if a.name in condition.names_wanted()):
                possible = Formula("&", (action.at, action.needs))
                if np.isfinite(self.costs_to(possible)).any():
                    return (
                        f"{condition} never holds: {action.name} is done only at {action.at}, or at its stop"
                    )
                why = why_out_of_reach(self.roadmap, self.point, possible)
                return f"{action.name} is done at {action.at}, which is out of reach: {why}"
            reachable = {
                self.labels(letters[place]) for place in np.unique(graph.place[np.isfinite(anywhere)])
            }
            if any(may_hold(condition, labels, self.roadmap.arena.events) for labels in reachable):
                return f"{condition} needs more events to change than the planner tries at once"
            return f"{condition} is out of reach: {why_out_of_reach(self.roadmap, self.point, condition)}"
        path = trace_back(parent, int(np.argmin(cost)))
        if (step := next((index for index, node in enumerate(path) if not reached[node]), None)) is None:
            return ""
        before, barrier = (
            letters[graph.place[path[step - 1]]] if step else self.letter,
            letters[graph.place[path[step]]],
        )
        events = barrier - self.labels(barrier)
        counters = self.letter.intersection(counter.name for counter in self.roadmap.arena.counters)
        for strip in self.strips_of(graph.place[path[step]]):
            if not all(part.after(strip | events).states for part in conflict):
                barrier = strip | events
        rules = [part for part in conflict if not part.after(barrier | counters).states] or conflict
        where = _spell(self.labels(barrier)) or "bare floor"
        if before == barrier:
            return ""
        if self.labels(before) == self.labels(barrier):
            way = f"getting there needs a change of {_spell(before ^ barrier)}"
        elif may_hold(condition, self.labels(barrier), self.roadmap.arena.events):
            way = f"getting there means entering {where}"
        else:
            way = f"the way there crosses {where}"
        rule = conjunction([part.automaton.formula for part in rules])
        points = self.system.nodes.points
        note = self.grey_note(barrier, rule, points[path[-1] % len(points)])
        return f"{condition} is out of reach: {way}, which is forbidden by {rule}{note}"

    def grey_note(self, letter: Letter, rule: Formula, goal: Point) -> str:
        """Return a remark if a mask in the letter bars the way to the goal only with its light grey."""
        for region in self.roadmap.arena.regions:
            if region.cost_mask and region.propositions <= letter and region.propositions & rule.names:
                open_to_nav2 = self.roadmap.free.difference(region.cost_mask.occupied_area())
                ends = shapely.points([self.point[:2], goal[:2]])
                if any(shapely.dwithin(p, ends, self.roadmap.margin).all() for p in polygons(open_to_nav2)):
                    return f" (light grey in the mask of {region.title}, only a cost in Nav2, counts here)"
        return ""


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
