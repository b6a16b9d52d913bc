"""What a mission asks, and where. An added formula or an edited arena makes a new `Mission`."""

import hashlib
import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import shapely

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.logic.automaton import Automaton, build_automaton
from comp_ltl_ros.logic.formula import Formula, conjunction
from comp_ltl_ros.logic.monitor import Monitor, Obligation
from comp_ltl_ros.logic.rules import breach_of
from comp_ltl_ros.logic.splitting import conjuncts
from comp_ltl_ros.world.arena import Region
from comp_ltl_ros.world.cells import ONE_BORDER, Letter
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Point
from comp_ltl_ros.world.work import Action

PATIENCE = 300.0  # seconds
MAX_ALTERNATIVES = 256

# These stand in for the states of a rule's automaton, while that has yet to read its first letter.
IN_BREACH = frozenset([-1])  # every letter so far has broken the rule
ANNOUNCED = frozenset([-2])  # the rule is new, and binds once the robot has been able to stop

Options = tuple[tuple[int, ...], ...]  # a formula's alternatives, each as numbers of a mission's conjuncts


class Part(NamedTuple):
    """One of a mission's formulas, before any letter."""

    monitor: Monitor
    seconds: float | None = None  # within which it must be met, if it is a deadline
    metres: float | None = None  # that it is worth, if it is only a wish


@dataclass(frozen=True, eq=False)
class Rule:
    """One conjunct of the site's rules."""

    formula: Formula

    @cached_property
    def breach(self) -> Formula | None:
        """The letters that break it at once."""
        return breach_of(self.formula)

    @cached_property
    def kept(self) -> Obligation:
        return _obligation(self.formula)

    @cached_property
    def leaving(self) -> Obligation:
        """What it asks of a robot in breach: to get out, and keep it from then on."""
        assert self.breach is not None
        return _obligation(Formula("U", (self.breach, self.formula)))


@dataclass(frozen=True, eq=False)
class Mission:
    roadmap: Roadmap  # the rules of its arena are part of the mission
    monitor: Monitor  # of the first formula, before any letter
    laps: int = 0  # of a patrol; 0 is for ever
    patience: float = PATIENCE  # seconds to wait for an event
    extras: tuple[Part, ...] = ()  # deadlines, wishes and added formulas, in the order in which they came

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return (Part(self.monitor), *self.extras)

    @cached_property
    def deadlines(self) -> tuple[int, ...]:
        """The numbers of the parts that are deadlines."""
        return tuple(number for number, part in enumerate(self.parts) if part.seconds is not None)

    @cached_property
    def wishes(self) -> tuple[int, ...]:
        return tuple(number for number, part in enumerate(self.parts) if part.metres is not None)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        found = (part for rule in self.roadmap.arena.rules for part in conjuncts(rule))
        return tuple(map(Rule, dict.fromkeys(found)))

    @cached_property
    def formula(self) -> Formula:
        """All that the user asks for, without the wishes and the site's rules."""
        asked = (part.monitor.formula for part in self.parts if part.metres is None)
        return conjunction(dict.fromkeys(asked))

    @cached_property
    def conjuncts(self) -> tuple[Obligation, ...]:
        """Those of each part's alternatives and then the rules, in one row, before any letter."""
        shared: dict[Formula, Automaton] = {}
        row = [
            Obligation(shared.setdefault(automaton.formula, automaton), states)
            for part in self.parts
            for automaton, states in itertools.chain(*part.monitor.alternatives)
        ]
        row += [rule.kept._replace(states=IN_BREACH) if rule.breach else rule.kept for rule in self.rules]
        return tuple(row)

    @cached_property
    def first_rule(self) -> int:
        """Where the rules begin among the conjuncts."""
        return len(self.conjuncts) - len(self.rules)

    @cached_property
    def options_of_parts(self) -> tuple[Options, ...]:
        numbers = itertools.count()
        return tuple(
            tuple(tuple(next(numbers) for _ in option) for option in part.monitor.alternatives)
            for part in self.parts
        )

    @cached_property
    def options(self) -> Options:
        """The alternatives of the whole mission, which has no need of its wishes."""
        needed = [own for number, own in enumerate(self.options_of_parts) if number not in self.wishes]
        if math.prod(map(len, needed)) > MAX_ALTERNATIVES:
            raise LimitError(f"together the formulas have more than {MAX_ALTERNATIVES} large alternatives")
        rules = range(self.first_rule, len(self.conjuncts))
        return tuple(tuple(itertools.chain(*choice, rules)) for choice in itertools.product(*needed))

    @cached_property
    def digest(self) -> str:
        """Of the automata, since the numbers of their states mean nothing in another translation."""
        groups = [option for part in self.parts for option in part.monitor.alternatives]
        groups += [(rule.kept,) for rule in self.rules]
        spelt = [
            [(list(map(str, one.automaton.atoms)), one.states, one.automaton.machine.edges) for one in group]
            for group in groups
        ]
        return hashlib.sha256(repr(spelt).encode()).hexdigest()[:16]

    @cached_property
    def names(self) -> frozenset[str]:
        """Those that any part, rule or action speaks of."""
        formulas = [*(part.monitor.formula for part in self.parts), *self.roadmap.arena.rules]
        formulas += [formula for action in self.actions.values() for formula in (action.at, action.needs)]
        return frozenset[str]().union(*(formula.names for formula in formulas))

    @cached_property
    def events(self) -> frozenset[str]:
        """The names that change without the robot moving: the arena's events, counters and actions."""
        return self.roadmap.arena.propositions - self.roadmap.arena.labels

    @cached_property
    def actions(self) -> dict[str, Action]:
        return {action.name: action for action in self.roadmap.arena.actions}

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.roadmap.arena.regions

    @cached_property
    def dwells(self) -> frozenset[int]:
        """The numbers of the regions with a dwell."""
        return frozenset(number for number, region in enumerate(self.regions) if region.dwell)

    @cached_property
    def stops(self) -> frozenset[int]:
        return frozenset(number for number, region in enumerate(self.regions) if region.stop)

    def resting_regions_at(self, letter: Letter, point: Point) -> frozenset[int]:
        """Return the regions with a dwell or a stop that hold a point at which a letter was read."""
        return frozenset(
            number
            for number in self.dwells | self.stops
            if self.regions[number].propositions <= letter
            and shapely.dwithin(self.regions[number].area, shapely.points(point[0], point[1]), 2 * ONE_BORDER)
        )


def _obligation(formula: Formula) -> Obligation:
    automaton = build_automaton(formula, lambda: None)
    return Obligation(automaton, frozenset([automaton.machine.start]))
