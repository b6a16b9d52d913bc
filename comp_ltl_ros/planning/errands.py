"""The reduction of a mission to errands: visits, the jobs that they serve, and the counters that they change.

It knows no distances. It takes the robot to cross bare floor between visits and to pass nothing that matters,
so a route made from it has to be checked.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.crossings import Word
from comp_ltl_ros.planning.jobs import (
    FAILED,
    Atoms,
    Columns,
    Job,
    Table,
    both,
    explore,
    no_job,
    to_finish,
    to_repeat,
)
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.product import Numbering
from comp_ltl_ros.planning.sites import arrivals
from comp_ltl_ros.planning.work_product import useful_actions
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Flags, Indices
from comp_ltl_ros.world.work import Action, Counts, counts_after

NO_VISIT = -1

_FEW_JOBS = 6  # a job that shares its visits with fewer is no rule for them all


class Visit(NamedTuple):
    """Going to a place with this letter, and perhaps doing an action there."""

    letter: Letter
    action: Action | None = None

    @property
    def word(self) -> Word:
        """What it writes once the robot is there."""
        return (self.letter | {self.action.name}, self.letter) if self.action else (self.letter,)


class Errands(NamedTuple):
    """A list of visits does the errands if it takes every job, and `shared`, to a state that is done."""

    jobs: list[Job]
    shared: Job  # the counters, and the rules that concern most of the jobs
    wanted: Flags  # by job and visit: whether the job may ask for it
    supplies: Flags  # likewise, those that `shared` may then need, such as loading; a last row has them all
    passable: Flags  # for each place
    left_out: list[Obligation]  # the conjuncts that no job stands for

    @property
    def size(self) -> int:
        """About how many states a search of the jobs' product would meet."""
        return math.prod(
            max(len(table), 2 ** len(parts) // 2) for table, _, parts in (*self.jobs, self.shared)
        )


class Order(NamedTuple):
    """Visits that do some errands."""

    errands: Errands
    visits: list[int]
    nodes: list[Indices]  # of each visit's site
    proven: bool  # whether no order is better

    def turned(self, first: int) -> "Order":
        visits, nodes = self.visits, self.nodes
        return self._replace(visits=visits[first:] + visits[:first], nodes=nodes[first:] + nodes[:first])


class _Noticing(NamedTuple):
    job: Job
    visits: Flags  # those that matter to it more than the floor does


class _View(NamedTuple):
    """The visits as one conjunct sees them."""

    part: Obligation
    columns: Indices  # for each visit
    words: tuple[Atoms, ...]  # for each column
    floor: Atoms  # the letter that most places have

    @property
    def idle(self) -> Flags:
        """For each visit, whether the conjunct cannot tell it from the floor."""
        return np.array([word == self.floor for word in self.words])[self.columns]

    def words_of(self, visits: Flags) -> Columns:
        """Return the words of some visits, each from the robot's entering the place."""
        used = set(self.columns[visits].tolist())
        whole = (word if len(word) == 1 else (word[-1], *word) for word in self.words)
        return tuple(word if column in used else None for column, word in enumerate(whole))

    def exactly(self) -> Table | None:
        """Return the table that reads just the visits' words, with no floor between them."""
        return to_finish(self.part.automaton.machine, self.part.states, self.words, ())


class Reduction:
    """A mission's conjuncts, read against what can be visited in one problem."""

    def __init__(self, problem: Problem, obligations: Sequence[Obligation]) -> None:
        self.problem = problem
        self.visits, self.visit_at, self.passing = _find_visits(problem, obligations)
        work = problem.work
        counters = {counter.name for counter in work.arena.counters} if work else set()
        # The search keeps deadlines, and is free to meet them early only if their visits are in no order.
        timed = {
            part.automaton.formula
            for deadline in (work.deadlines if work else ())
            for option in deadline.monitor.alternatives
            for part in option
        }
        self._views: list[_View] = []
        self.unread: list[Obligation] = []  # the conjuncts that are left to the search in any case
        places = np.bincount(self.passing[:, 0], minlength=len(self.visits))
        for part in obligations:
            if part.automaton.names & counters or part.automaton.formula in timed:
                self.unread.append(part)
            else:
                self._views.append(_view(part, self.visits, places))

    @functools.cached_property
    def entries(self) -> Indices:
        """Those that the robot can get to without breaking a conjunct for certain."""
        allowed = np.ones(len(self.visits), bool)
        for part, columns, words, _ in self._views:
            allowed &= np.array([any(part.automaton.machine.react(word[0]).moves) for word in words])[columns]
        return np.flatnonzero(np.isfinite(arrivals(self.problem, None, self.places_allowed(allowed)).costs))

    @functools.cached_property
    def may_end(self) -> bool:
        """False if it is certain that no run which stops meets the conjuncts."""
        jobs = []
        for view in self._views:
            if table := view.exactly():
                jobs.append(Job(table, view.columns))
        last = _may_cease(jobs, len(self.visits))
        return all(_finishing(job, last)[0] for job in jobs)

    @functools.cached_property
    def keeps_counters(self) -> bool:
        """False if no order heeds the counters, as when they have too many values for a table."""
        return len(self._counters(closed=False).table) > 1

    def places_allowed(self, visits: Flags) -> Flags:
        """Return the places that can be passed with only these visits. Rows of visits give rows of places."""
        return np.asarray(visits[..., self.passing].all(axis=-1))

    def to_finish(self, *, cautious: bool) -> Errands:
        """Return the errands of a plan that stops. If `cautious`, no job forbids a visit only at times."""

        def table(view: _View, columns: Columns) -> Table | None:
            return to_finish(view.part.automaton.machine, view.part.states, columns, view.floor)

        return self._errands(table, cautious, closed=False)

    def to_repeat(self, *, cautious: bool) -> Errands:
        """Return the errands of a lap. What can be done once and for all is left to the way there."""
        jobs = []
        for view in self._views:
            table = view.exactly()
            if table and np.append(table.done, False)[table.moves[:, view.columns[view.idle]]].any():
                jobs.append(Job(table, view.columns))
        once = _may_cease(jobs, len(self.visits))

        def lap(view: _View, columns: Columns) -> Table | None:
            return to_repeat(view.part.automaton.machine, _reached(view, once), columns, view.floor)

        return self._errands(lap, cautious, closed=True)

    def to_reach(self, lap: Sequence[int], *, cautious: bool) -> Errands:
        """Return the errands of the way to a lap of visits."""

        def table(view: _View, columns: Columns) -> Table | None:
            automaton, states = view.part
            word = [letter for visit in lap for letter in self._written(view, visit)]
            ending = automaton.machine.states_accepting(word)
            return to_finish(automaton.machine, states, columns, view.floor, ending)

        return self._errands(table, cautious, closed=True)

    def is_exact(self, errands: Errands, *, closed: bool) -> bool:
        """Say whether the mission asks only for single visits in any order, and to avoid some places."""
        single = all(len(job.table) == 2 and not job.harmed_by.any() for job in errands.jobs)
        plain = single and len(errands.shared.table) == 1 and not errands.left_out and not self.problem.work
        return plain and all(_ignores_order(view, closed) for view in self._views)

    def _written(self, view: _View, visit: int) -> Atoms:
        word = view.words[view.columns[visit]]
        return (*word[1:], *word, *view.floor)

    def _errands(
        self, table_for: Callable[[_View, Columns], Table | None], cautious: bool, closed: bool
    ) -> Errands:
        allowed = np.ones(len(self.visits), bool)
        for view in self._views:
            table = table_for(view, view.words_of(np.ones(len(self.visits), bool)))
            if table and not table.hopeless:
                allowed &= (table.moves != FAILED).any(axis=0)[view.columns]
        places = np.unique(self.problem.graph.place[self.entries])
        offered = allowed & np.isin(np.arange(len(allowed)), self.visit_at[places])
        met = offered | (allowed & np.isin(np.arange(len(allowed)), self.passing[places]))

        jobs, left_out = [], list(self.unread)
        for view in self._views:
            least, table = (table_for(view, view.words_of(visits)) for visits in (offered, met))
            if not table or not least or least.hopeless:
                left_out.append(view.part)
                continue
            job = Job(table, view.columns, (view.part,))
            if cautious and (job.harmed_by & met).any():
                left_out.append(view.part)
            elif (noticed := (job.helped_by | job.harmed_by) & met).any():
                jobs.append(_Noticing(job, noticed & ~view.idle))
        shares = _with_shared(_merged(jobs), self._counters(closed), offered)
        return Errands(*shares, self.places_allowed(allowed), left_out)

    def _counters(self, closed: bool) -> Job:
        """Return the job of keeping the counters in range, and if `closed`, of ending as they began."""
        work, nothing = self.problem.work, no_job(len(self.visits))
        if work is None:
            return nothing
        effects: Numbering[Visit | None] = Numbering()
        columns = [
            effects(action and Visit(letter & (action.at.names | action.needs.names), action))
            for letter, action in self.visits
        ]

        def step(counts: Counts, column: int) -> Counts | None:
            visit = effects.keys[column]
            return (
                counts_after(work.arena, visit.action, visit.letter, counts)
                if visit and visit.action
                else counts
            )

        table = explore(
            work.counts, step, lambda counts: not closed or counts == work.counts, len(effects.keys)
        )
        return Job(table, np.array(columns)) if table else nothing


def _find_visits(problem: Problem, obligations: Sequence[Obligation]) -> tuple[list[Visit], Indices, Indices]:
    """Return the visits, the one that each place offers, and for each place those made in passing it."""
    work, formulas = problem.work, [part.automaton.formula for part in obligations]
    actions = useful_actions(work.arena, formulas, recharging=False) if work else frozenset()
    names = frozenset[str]().union(
        *(part.automaton.names for part in obligations), *(a.at.names | a.needs.names for a in actions)
    )
    visits: Numbering[Visit] = Numbering()
    passing = [[visits(Visit(letter & names))] for letter in problem.letters]
    visit_at = [own for [own] in passing]
    for place, words in problem.crossings.items():
        passing[place] += [
            visits(Visit(letter & names)) for letter in sorted(set().union(*words), key=sorted)
        ]
    if work:
        for place, regions in work.inside.items():  # there, only the stop counts as a visit
            if any(work.arena.regions[number].propositions & names for number in regions):
                visit_at[place] = NO_VISIT
        for place, (action, _) in work.halts.items():
            letter = problem.letters[place]
            possible = not action or (
                action in actions and (action.name, letter & work.arena.labels) not in work.barred
            )
            visit_at[place] = visits(Visit(letter & names, action)) if possible else NO_VISIT
    width = max(map(len, passing))
    return visits.keys, np.array(visit_at), np.array([row + row[:1] * (width - len(row)) for row in passing])


def _view(part: Obligation, visits: Sequence[Visit], places: Indices) -> _View:
    """`places` says how many have each visit's letter."""
    automaton, names = part.automaton, part.automaton.names
    seen: Numbering[tuple[Letter, str]] = Numbering()
    numbers = np.array([seen((letter & names, action.name if action else "")) for letter, action in visits])
    words = [
        tuple(map(automaton.atoms_in, (letter | {action}, letter) if action else (letter,)))
        for letter, action in seen.keys
    ]
    distinct = sorted(set(words))  # so that conjuncts of one shape share their tables
    columns = np.array([distinct.index(word) for word in words])[numbers]
    return _View(part, columns, tuple(distinct), distinct[int(np.bincount(columns, places).argmax())])


def _ignores_order(view: _View, closed: bool) -> bool:
    """Say whether a conjunct asks only to meet one of some letters and to avoid others, in any word."""
    machine, states = view.part.automaton.machine, view.part.states
    table = to_repeat(machine, states, view.words, ()) if closed else view.exactly()
    if table is None or (after_floor := table.moves[0, view.words.index(view.floor)]) == FAILED:
        return False
    harmless = not table.harms[:, table.moves[0] != FAILED].any() and len(np.unique(table.moves, axis=0)) <= 2
    forbidden = (table.moves[:, table.moves[0] == FAILED] == FAILED).all()
    return bool(harmless and forbidden and (table.moves[after_floor] == table.moves[0]).all())


def _may_cease(jobs: Sequence[Job], visits: int) -> Flags:
    """Return the visits that can be made for a last time. In a ring of `G(a -> F b)`, none of its own can."""
    may, before = np.zeros(visits, bool), -1
    while before != (before := int(may.sum())):
        fine = np.ones(visits, bool)
        for job in jobs:
            fine &= np.asarray(_finishing(job, may)[job.table.moves].any(axis=0))[job.columns]
        may = fine
    return may


def _finishing(job: Job, visits: Flags) -> Flags:
    """Return for each state, and then for FAILED, whether some of these visits finish the job from there."""
    moves = job.table.moves[:, np.unique(job.columns[visits])]
    states, before = np.append(job.table.done, False), -1
    while before != (before := int(states.sum())):
        states[:-1] |= states[moves].any(axis=1)
    return states


def _reached(view: _View, visits: Flags) -> frozenset[int]:
    """Return the states to which some of these visits take a conjunct's automaton."""
    machine, states = view.part.automaton.machine, set(view.part.states)
    letters = {atoms for column in np.unique(view.columns[visits]).tolist() for atoms in view.words[column]}
    waiting = list(states)
    while waiting:
        state = waiting.pop()
        new = {target for atoms in letters for target, _ in machine.react(atoms).moves[state]} - states
        states |= new
        waiting += new
    return frozenset(states)


def _merged(jobs: list[_Noticing]) -> list[_Noticing]:
    """Join jobs that notice the same visit, where one table is smaller than two: `F a` and `G(a -> F b)`."""
    kept = dict(enumerate(jobs))
    home = list(range(len(jobs)))  # the job that each has become part of
    groups = (tuple(np.flatnonzero(column).tolist()) for column in np.array([own for _, own in jobs]).T)
    for group in sorted(dict.fromkeys(group for group in groups if len(group) > 1), key=len):
        first, *others = sorted({home[number] for number in group}, key=lambda n: kept[n].visits.sum())
        for other in others:
            (one, own), (two, more) = kept[first], kept[other]
            if (job := both(one, two)) and len(job.table) < len(one.table) + len(two.table):
                kept[first] = _Noticing(job, own | more)
                del kept[other]
                home = [first if number == other else number for number in home]
    return list(kept.values())


def _with_shared(jobs: list[_Noticing], counters: Job, offered: Flags) -> tuple[list[Job], Job, Flags, Flags]:
    """Return the errands' first fields. Rules for most jobs go with the counters, if that stays small."""
    noticed = np.array([own for _, own in jobs], bool).reshape(-1, len(offered))
    rare = noticed[:, noticed.sum(axis=0) <= _FEW_JOBS].astype(np.float32)
    is_rule = (rare @ rare.T > 0).sum(axis=1) > max(len(jobs) // 2, _FEW_JOBS)
    rules = list(itertools.compress(jobs, is_rule))
    shared: Job | None = counters
    for rule, _ in rules:
        shared = shared and both(shared, rule)
    if not shared:
        shared, rules, is_rule = counters, [], is_rule & False
    for_rules = np.any([offered & False, *(job.helped_by & own & offered for job, own in rules)], axis=0)
    on_offer = for_rules | (counters.helped_by & offered)
    own_jobs = list(itertools.compress(jobs, ~is_rule))
    wanted = np.array([job.helped_by & own & offered for job, own in own_jobs], bool).reshape(
        -1, len(offered)
    )
    supplies = [_supplies(job, own, shared, on_offer) for (job, _), own in zip(own_jobs, wanted, strict=True)]
    return (
        [job for job, _ in own_jobs],
        shared,
        wanted,
        np.array([*supplies, np.any([for_rules, *supplies], axis=0)]),
    )


def _supplies(job: Job, wanted: Flags, shared: Job, on_offer: Flags) -> Flags:
    """Return those of the visits on offer that a job needs beside its own, to leave `shared` as it began."""
    own = set(zip(job.columns[wanted].tolist(), shared.columns[wanted].tolist(), strict=True))
    if _balances(job.table, shared.table, own, None):
        return on_offer & False
    effects = np.unique(shared.columns[on_offer]).tolist()
    enough = [effect for effect in effects if _balances(job.table, shared.table, own, effect)]
    return on_offer & np.isin(shared.columns, enough or effects)


def _balances(table: Table, shared: Table, columns: set[tuple[int, int]], supply: int | None) -> bool:
    """Say whether some pairs of columns, and one more of `shared`, finish a table and bring `shared` back."""
    waiting, seen = [(0, 0)], {(0, 0)}
    for state, common in waiting:
        if state and table.done[state] and common == 0:
            return True
        onward = [(table.moves.item(state, own), other) for own, other in columns if table.helps[state, own]]
        for target, column in onward + ([] if supply is None else [(state, supply)]):
            if FAILED not in (after := (target, shared.moves.item(common, column))) and after not in seen:
                seen.add(after)
                waiting.append(after)
    return False
