"""The product for a site with work. Beside the automata's states it carries counters, stops and deadlines."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.automaton import Reaction
from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.planning.crossings import Kind, Reader, Word, keeps_writing, reader_for
from comp_ltl_ros.planning.problem import Problem, Work
from comp_ltl_ros.planning.product import Numbering, Product, check_branches
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.work import Action, Counts, counts_after, names_above_zero

MAX_NAMED_COUNTERS = 8  # in one conjunct

Regions = frozenset[int]
Readings = frozenset[tuple[tuple[Obligation, ...], ...]]  # a monitor's alternatives, for each possible word


class Arrival(NamedTuple):
    """What entering a place means, but for the counters."""

    kind: Kind
    action: Action | None = None
    inside: Regions = frozenset()  # the regions whose stop matters to the mission
    serves: Regions = frozenset()  # the one of them whose stop is made here
    may_end: bool = True  # a plan that ends in any region with a stop ends at that stop


class Standing(NamedTuple):
    """The part of a state that is no automaton's."""

    counts: Counts
    owed: Regions  # whose stop the robot must make before it leaves
    served: Regions  # whose stop it has made on this visit
    deadlines: tuple[Readings | None, ...]  # None for one that has been met


def product_for(obligations: Sequence[Obligation], problem: Problem) -> Product:
    return WorkProduct(obligations, problem, problem.work) if problem.work else Product(obligations, problem)


def useful_actions(arena: Arena, formulas: Iterable[Formula], *, recharging: bool) -> frozenset[Action]:
    """Return the actions that can matter to some formulas. With an X in them, any letter can."""
    formulas = list(formulas)
    if any(map(_has_next, formulas)):
        return frozenset(arena.actions)
    names, useful = set[str]().union(*(formula.names for formula in formulas)), set[Action]()
    while (
        new := {
            action
            for action in arena.actions
            if action.name in names or names & dict(action.changes).keys() or (recharging and action.recharge)
        }
        - useful
    ):
        useful |= new
        names = names.union(*(a.at.names | a.needs.names | dict(a.changes).keys() for a in new))
    return frozenset(useful)


def _has_next(formula: Formula) -> bool:
    return formula.op == "X" or any(map(_has_next, formula.args))


def stops_wanted(arena: Arena, part: Obligation, regions: Iterable[int]) -> Regions:
    """Return those of some regions whose names can earn a conjunct progress."""
    machine = part.automaton.machine
    wanted = part.automaton.formula.names_wanted() if machine.states > 1 or machine.marks else frozenset()
    return frozenset(number for number in regions if arena.regions[number].propositions & wanted)


def without_stops(arena: Arena, part: Obligation, letter: Letter, regions: Regions) -> Letter:
    """Return a letter without what a conjunct wants of some regions, in which the robot has not stopped."""
    names = frozenset[str]().union(*(arena.regions[number].propositions for number in regions))
    return letter - (names & part.automaton.formula.names_wanted())


def first_stops(arena: Arena, monitor: Monitor, inside: Regions) -> Regions:
    """Return those of the regions that a mission starts in on which its first letter's progress rests."""
    letter, owed = monitor.letter or frozenset(), set[int]()
    for part in itertools.chain(*monitor.alternatives) if inside and monitor.letters_read == 1 else ():
        automaton, wanted = part.automaton, stops_wanted(arena, part, inside)
        both = (
            automaton.react(own).moves[automaton.machine.start]
            for own in (letter, without_stops(arena, part, letter, wanted))
        )
        owed |= wanted if len(set(both)) > 1 else set()
    return frozenset(owed)


class _Conjunct:
    """One conjunct's automaton over the arrivals, for each way that the counters which it names may stand."""

    def __init__(self, part: Obligation, arrivals: Sequence[Arrival], arena: Arena) -> None:
        names = part.automaton.names
        self._counters = names.intersection(counter.name for counter in arena.counters)
        if len(self._counters) > MAX_NAMED_COUNTERS:
            limit = f"more than the limit of {MAX_NAMED_COUNTERS} counters"
            raise LimitError(f"{part.automaton.formula} names {limit}; write it as smaller parts joined by &")
        wanted = stops_wanted(arena, part, frozenset[int]().union(*(a.inside for a in arrivals)))
        self.wanted = [arrival.inside & wanted for arrival in arrivals]
        harmful = part.automaton.formula.names_wanted(False) & part.automaton.formula.names_wanted()
        self._never_harmed = not any(arena.regions[number].propositions & harmful for number in wanted)
        kinds: Numbering[Kind] = Numbering()
        seen = [arrival.kind.seen_through(names) for arrival in arrivals]
        self._in_full = list(map(kinds, seen))
        self._in_passing = [
            kinds(_with(kind, frozenset(), kind.letter - without_stops(arena, part, kind.letter, regions)))
            if regions
            else number
            for kind, regions, number in zip(seen, self.wanted, self._in_full, strict=True)
        ]
        valuations = [
            frozenset(true)
            for size in range(len(self._counters) + 1)
            for true in itertools.combinations(self._counters, size)
        ]
        self._first = {true: index * len(kinds.keys) for index, true in enumerate(valuations)}
        self.reader = reader_for(part, [_with(kind, true) for true in valuations for kind in kinds.keys])

    def reaction(self, arrival: int, counters: Letter) -> Reaction:
        return self.reader.reactions[self._first[counters & self._counters] + self._in_full[arrival]]

    def may_stay(self, arrival: int) -> bool:
        return any(self.reaction(arrival, counters).stays for counters in self._first)

    def moves_in_passing(self, state: int, arrival: int, counters: Letter) -> list[tuple[int, int, bool]]:
        """Return a state's moves in a region before its stop, each with whether it makes that stop owed."""
        passing = self.reader.reactions[self._first[counters & self._counters] + self._in_passing[arrival]]
        anyway, moves = dict(passing.moves[state]), []
        in_full = self.reaction(arrival, counters).moves[state]
        if self._never_harmed:  # so whatever succeeds with the visit ignored succeeds with it too
            earned = [(t, marks, True) for t, marks in in_full if t not in anyway or marks & ~anyway[t]]
            return [*((target, marks, False) for target, marks in anyway.items()), *earned]
        for target, marks in in_full:
            if target in anyway:
                moves.append((target, marks & anyway[target], False))
            if target not in anyway or marks & ~anyway[target]:
                moves.append((target, marks, True))
        return moves


def _with(kind: Kind, added: Letter, removed: Letter = frozenset()) -> Kind:
    if not added and not removed:
        return kind
    words = frozenset(tuple(letter - removed | added for letter in word) for word in kind.words)
    return Kind(words, kind.letter - removed | added)


class WorkProduct(Product):
    """A state's key ends with the number of its standing.

    Two marks are added. A cycle must pass a state that owes no stop and has no deadline left. And if the
    battery is of concern, it must recharge.
    """

    def __init__(self, obligations: Sequence[Obligation], problem: Problem, work: Work) -> None:
        self._work, self._arena = work, work.arena
        recharging = problem.budget is not None and problem.budget.full_charge < math.inf
        formulas = [part.automaton.formula for part in obligations]
        formulas += [deadline.monitor.formula for deadline in work.deadlines]
        useful = useful_actions(work.arena, formulas, recharging=recharging)
        names = frozenset[str]().union(*(formula.names for formula in formulas))
        number: Numbering[Arrival | None] = Numbering()
        places = range(len(problem.letters))
        everywhere = frozenset[int]().union(*work.inside.values())
        parts = [
            *obligations,
            *(p for d in work.deadlines for option in d.monitor.alternatives for p in option),
        ]
        stops = work.owed.union(*(stops_wanted(work.arena, part, everywhere) for part in parts))
        arrivals = (_arrival(problem, work, place, names, useful, stops) for place in places)
        self.kind_of = np.array(list(map(number, arrivals)), np.int64)
        self._possible = [arrival is not None for arrival in number.keys]
        self._arrivals = [arrival or _NOTHING for arrival in number.keys]
        self._conjuncts = [_Conjunct(part, self._arrivals, work.arena) for part in obligations]
        readers: list[Reader] = [conjunct.reader for conjunct in self._conjuncts]
        self._writing = None
        if not any(reader.marks for reader in readers):
            readers.append(writing := keeps_writing([arrival.kind for arrival in self._arrivals]))
            self._writing = writing.reactions
        self._standings: Numbering[Standing] = Numbering()
        deadlines = tuple(frozenset([deadline.monitor.alternatives]) for deadline in work.deadlines)
        self._begin(
            readers, (self._standings(Standing(work.counts, work.owed, work.served & stops, deadlines)),)
        )
        self._settled_mark = 1 << self.marks
        self.anchor_mark = 2 << self.marks if recharging else 0
        self.marks += 1 + recharging
        self._known_reactions: dict[tuple[int, Letter], list[Reaction]] = {}
        self._known_readings: dict[tuple[Readings, int, Letter, Regions], tuple[Readings, bool]] = {}
        self._known_outcomes: dict[int, list[tuple[Standing, Letter] | None]] = {}

    @property
    def may_end(self) -> bool:
        arrivals = itertools.compress(range(len(self._arrivals)), self._possible)
        return any(all(conjunct.may_stay(arrival) for conjunct in self._conjuncts) for arrival in arrivals)

    def moves(self, state: int) -> list[list[tuple[int, int]]]:
        if state not in self._moves:
            *key, standing = self.states.keys[state]
            self._moves[state] = [
                self._arrive(key, arrival, *outcome) if outcome else []
                for arrival, outcome in enumerate(self._outcomes(standing))
            ]
        return self._moves[state]

    def goals(self, state: int) -> list[bool]:
        *key, number = self.states.keys[state]
        standing = self._standings.keys[number]
        counters = names_above_zero(self._arena, standing.counts)
        return [
            not standing.owed
            and may_end
            and all(s in own.stays for s, own in zip(key, self._reactions_to(arrival, counters), strict=True))
            for arrival, (*_, may_end) in enumerate(self._arrivals)
        ]

    def due(self, state: int) -> float:
        open_ones = self._standings.keys[self.states.keys[state][-1]].deadlines
        return min((d.seconds for d in itertools.compress(self._work.deadlines, open_ones)), default=math.inf)

    def _outcomes(self, number: int) -> list[tuple[Standing, Letter] | None]:
        """Return for each arrival the standing after it and the counters above 0, if it can be made."""
        if number not in self._known_outcomes:
            standing = self._standings.keys[number]
            self._known_outcomes[number] = [
                self._outcome(standing, arrival) if possible else None
                for arrival, possible in zip(self._arrivals, self._possible, strict=True)
            ]
        return self._known_outcomes[number]

    def _outcome(self, standing: Standing, arrival: Arrival) -> tuple[Standing, Letter] | None:
        counts: Counts | None = standing.counts
        if arrival.action:
            counts = counts_after(self._arena, arrival.action, arrival.kind.letter, standing.counts)
        if counts is None or not standing.owed <= arrival.inside:
            return None
        served = standing.served & arrival.inside | arrival.serves
        owed = standing.owed - served
        return Standing(counts, owed, served, standing.deadlines), names_above_zero(self._arena, counts)

    def _reactions_to(self, arrival: int, counters: Letter) -> list[Reaction]:
        if (reactions := self._known_reactions.get((arrival, counters))) is None:
            reactions = [conjunct.reaction(arrival, counters) for conjunct in self._conjuncts]
            reactions += [self._writing[arrival]] if self._writing else []
            self._known_reactions[arrival, counters] = reactions
        return reactions

    def _arrive(
        self, key: list[int], arrival: int, standing: Standing, counters: Letter
    ) -> list[tuple[int, int]]:
        _, action, inside, *_ = self._arrivals[arrival]
        reactions = self._reactions_to(arrival, counters)
        choices: list[Sequence[tuple[int, ...]]] = [
            own.moves[s] for s, own in zip(key, reactions, strict=True)
        ]
        owing: dict[int, Regions] = {}
        for index, conjunct in enumerate(self._conjuncts) if inside - standing.served else ():
            if regions := conjunct.wanted[arrival] - standing.served:
                owing[index] = regions
                choices[index] = conjunct.moves_in_passing(key[index], arrival, counters)
        check_branches(math.prod(map(len, choices)))
        recharged = self.anchor_mark if action and action.recharge else 0
        moves = []
        for choice in itertools.product(*choices):
            owed = standing.owed.union(*[regions for index, regions in owing.items() if choice[index][2]])
            passed = inside - standing.served - owed
            deadlines = tuple(
                [r and self._read(r, arrival, counters, owed, passed) for r in standing.deadlines]
            )
            after = self._standings(Standing(standing.counts, owed, standing.served, deadlines))
            marks = sum([move[1] << first for move, first in zip(choice, self._first_mark, strict=True)])
            marks |= recharged | (0 if owed or any(deadlines) else self._settled_mark)
            moves.append((self.states((*[move[0] for move in choice], after)), marks))
        return moves

    def _read(
        self, readings: Readings, arrival: int, counters: Letter, owed: Regions, passed: Regions
    ) -> Readings | None:
        """Return where a deadline stands after an arrival: None if that has met it.

        The regions that are `passed` without a stop earn it nothing.
        """
        if (readings, arrival, counters, passed) not in self._known_readings:
            kind = _with(self._arrivals[arrival].kind, counters)
            after = frozenset(
                tuple(
                    tuple(self._after_word(part, word, passed) for part in option) for option in alternatives
                )
                for alternatives in readings
                for word in kind.words
            )
            met = all(
                any(
                    all(part.met_by_staying(self._earned(part, kind.letter, passed)) for part in option)
                    for option in alternatives
                )
                for alternatives in after
            )
            self._known_readings[readings, arrival, counters, passed] = after, met
        after, met = self._known_readings[readings, arrival, counters, passed]
        return None if met and not owed else after

    def _after_word(self, part: Obligation, word: Word, passed: Regions) -> Obligation:
        for letter in word:
            part = part.after(self._earned(part, letter, passed))
        return part

    def _earned(self, part: Obligation, letter: Letter, passed: Regions) -> Letter:
        return without_stops(self._arena, part, letter, stops_wanted(self._arena, part, passed))


_NOTHING = Arrival(Kind(frozenset([()]), frozenset()))


def _arrival(
    problem: Problem, work: Work, place: int, names: Letter, useful: frozenset[Action], stops: Regions
) -> Arrival | None:
    """Return what entering a place means to formulas with these names and stops, if it may be entered."""
    if place in work.shut:
        return None
    letter, halt, inside = problem.letters[place], work.halts.get(place), work.inside.get(place, frozenset())
    words: frozenset[Word] = problem.crossings.get(place) or frozenset([() if halt else (letter,)])
    if halt and (action := halt.action):
        if action not in useful or (action.name, letter & work.arena.labels) in work.barred:
            return None
        words, names = (
            frozenset([(letter | {action.name}, letter)]),
            names | action.at.names | action.needs.names,
        )
    kind, stop = Kind(words, letter).seen_through(names), halt.stop if halt else None
    return Arrival(
        kind, halt.action if halt else None, inside & stops, stops & {stop}, not inside or stop is not None
    )
