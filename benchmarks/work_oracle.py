"""A brute-force planner for sites with work. It shares no code with the package.

It lists every state of a mission, and keeps at each node every way there that no other beats in cost,
time and battery at once.
"""

import functools
import heapq
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import spot

from benchmarks.oracle import automaton_of, has_run, letter_bdd
from benchmarks.work_floor import COST, DRIVING, HALTS, METRES, RECHARGES, STANDING, Place
from judge.actions import RESERVE
from judge.laps import recurring_goals
from judge.ltl import Word, holds_at_rest, joined
from judge.rules import first_outside_breach

GAIN = 0.03  # the seconds or metres that a dearer way must save to be kept
NONE = frozenset()


class Pace(NamedTuple):
    """How long a robot is taken to need, beside its actions and dwells."""

    factor: float  # on the time at the highest speed allowed
    halt: float  # seconds for the start, and for each stop or action
    stretch: float = 1.0  # on the metres that drain the battery


TOP_SPEED = Pace(1.0, 0.0)


class Monitor:
    """Follows every run of a formula's Büchi automaton at once."""

    def __init__(self, formula):
        self._automaton = automaton_of(formula)
        self.start = frozenset([self._automaton.get_init_state_number()])
        self.step, self.can_rest = functools.cache(self._step), functools.cache(self._can_rest)

    def _step(self, states, letter):
        condition = letter_bdd(self._automaton, letter)
        edges = (edge for state in states for edge in self._automaton.out(state))
        return frozenset(edge.dst for edge in edges if (edge.cond & condition) != spot.buddy.bddfalse)

    def _can_rest(self, states, letter):
        moved = spot.make_twa_graph(self._automaton, spot.twa_prop_set.all())
        for state in states:
            moved.set_init_state(state)
            if has_run(moved, [letter], [(0, 0)]):
                return True
        return False


monitor_of = functools.lru_cache(maxsize=512)(Monitor)


@functools.cache
def _is_true(expression, letter):
    return holds_at_rest(expression, [letter])


class State(NamedTuple):
    """All of a search state but the node."""

    place: Place
    counts: tuple[int, ...]
    runs: tuple  # for each formula, its monitor's states on the true word and on the word of served visits
    owed: frozenset[int]  # the regions whose stop or dwell this visit has yet to serve
    passed: frozenset[int]  # those that it does not serve, and whose labels then earn nothing
    open: frozenset[int]  # the deadlines that are not met yet


@dataclass(frozen=True)
class Question:
    """A mission, and where it stands."""

    formula: str
    point: tuple[float, float]
    within: tuple[tuple[float, str], ...] = ()  # the seconds that are left
    prefer: tuple[tuple[float, str], ...] = ()
    range: float = math.inf
    battery: float = 1.0
    past: tuple[Word, Word] = (
        (),
        (),
    )  # the true word so far, and that of served visits; X would misread them
    counts: tuple[int, ...] | None = None
    closed: tuple[str, ...] = ()
    barred: tuple[tuple[str, str], ...] = ()  # an action, and a label where it never works


class Oracle:
    """The states of one mission, and the links between them."""

    def __init__(self, floor, question):
        self._floor, self._question, self._site = floor, question, floor.site
        self._place, self._from_start = floor.locate(question.point)
        self._letters, self._step = functools.cache(self._letters_at), functools.cache(self._step_all)
        self._possible = functools.cache(self._possible_actions)

    def finite(self, pace=TOP_SPEED):
        """Return the least cost of a plan that stops, with the wishes that it gives up."""
        starts, graph, ends = self._errand
        still = [self._given_up(state) for state in starts if not state.owed and self._can_rest(state, 0)]
        return min([graph.least(self._first_labels(starts, pace), ends, pace), *still])

    def patrol(self, pace=TOP_SPEED):
        """Return the least cost of a cycle. One `GF` goal must be `load`, at a stop.

        With a battery the cycle begins with `charge`, and may end anywhere in the same place.
        """
        first_action = "load" if self._question.range == math.inf else "charge"
        goals = " & ".join(f"F({goal})" for goal in recurring_goals(self._question.formula))
        wishes = [f"F({recurring_goals(wish)[0]})" for _, wish in self._question.prefer]
        starts = self._starts("true", [])
        graph, first = self._graph(starts), self._first_labels(starts, pace)
        loaded = {
            after for state in graph.states for name, after in self._actions(state) if name == first_action
        }
        stops = {state: self._floor.standing_nodes(state.place, state.place.regions) for state in loaded}
        reached = {
            (state.place, state.counts): nodes
            for state, nodes in stops.items()
            if graph.least(first, {state: (nodes, 0)}, pace) < math.inf
        }
        self._watch([goals, *wishes, joined(["true", *self._rules()])])
        runs = tuple((monitor.start,) * 2 for monitor in self._monitors)
        anchors = {State(*key, runs, NONE, NONE, NONE): nodes for key, nodes in reached.items()}
        graph, best = self._graph(list(anchors)), math.inf
        for anchor, nodes in anchors.items():
            ends = {
                state: (nodes, self._given_up(state))
                for state in graph.states
                if state[:2] == anchor[:2] and not state.owed | state.passed and self._can_rest(state, 0)
            }
            best = min(best, graph.least([(anchor, node, 0, 0, -graph.reach) for node in nodes], ends, pace))
        return best

    @functools.cached_property
    def _errand(self):
        """The first states, the graph, and for each state that may be the last its nodes and its price."""
        question = self._question
        hard = joined([question.formula, *(formula for _, formula in question.within)])
        starts = self._starts(hard, [wish for _, wish in question.prefer])
        graph = self._graph(starts)
        ends = {
            state: (self._floor.standing_nodes(state.place, state.place.regions), self._given_up(state))
            for state in graph.states
            if not state.owed | state.open and self._can_rest(state, 0)
        }
        return starts, graph, ends

    def _rules(self):
        return [*self._site["rules"], *(f"G !{name}" for name in self._question.closed)]

    def _watch(self, formulas):
        """Set the formulas of `State.runs`: the mission, the wishes, the deadlines and last the rules."""
        self._monitors = [monitor_of(formula) for formula in formulas]
        self._step.cache_clear()

    def _starts(self, formula, wishes):
        """Return the first states. A rule that is broken there must be left, though by any way."""
        question, place = self._question, self._place
        counts = question.counts or tuple(c.get("start", 0) for c in self._site["counters"].values())
        letter = self._letters(place, counts, NONE)[0]
        rules = [f"!({r[1:]}) U {r}" if first_outside_breach(r, [letter]) else r for r in self._rules()]
        self._watch([formula, *wishes, *(duty for _, duty in question.within), joined(["true", *rules])])
        runs = [(monitor.start,) * 2 for monitor in self._monitors]
        for index, monitor in enumerate(self._monitors[:-1]):
            runs[index] = tuple(functools.reduce(monitor.step, word, monitor.start) for word in question.past)
        before = State(place, counts, tuple(runs), NONE, NONE, frozenset(range(len(question.within))))
        return self._enter(before, place, place.regions)

    def _first_labels(self, starts, pace):
        question, rates = self._question, self._place.rates
        used = (RESERVE - question.battery) * question.range
        return [
            (
                state,
                node,
                way * rates[COST],
                pace.halt + pace.factor * way * rates[DRIVING],
                used + pace.stretch * way,
            )
            for state in starts
            for node, way in enumerate(self._from_start.tolist())
            if way < math.inf
        ]

    def _graph(self, starts):
        states, rows = {state: number for number, state in enumerate(starts)}, []
        waiting = list(states)
        for state in waiting:
            rows.append([(len(rows), self._floor.drives[state.place])])
            for after, link in self._successors(state):
                if after not in states:
                    states[after] = len(states)
                    waiting.append(after)
                rows[-1].append((states[after], link))
        within = self._question.within
        limits = [min((within[index][0] for index in state.open), default=math.inf) for state in states]
        return Graph(self._floor, states, rows, np.array(limits, float), (1 - RESERVE) * self._question.range)

    def _successors(self, state):
        floor, place = self._floor, state.place
        for other, link in floor.crossings[place].items():
            if state.owed <= other.regions:
                yield from (
                    (after, link) for after in self._enter(state, other, other.regions - place.regions)
                )
        for number in state.owed:
            yield self._settled(state._replace(owed=state.owed - {number})), floor.rests[place, number]
        yield from ((after, floor.actions[place, name]) for name, after in self._actions(state))

    def _enter(self, state, place, new_regions):
        """Return the states on entering a place: each new stop or dwell is either owed or passed."""
        new = [n for n in new_regions if not self._site["regions"][n].keys().isdisjoint(("stop", "dwell"))]
        states = []
        for size in range(len(new) + 1):
            for owed in itertools.combinations(new, size):
                passed = (state.passed & place.regions).union(new).difference(owed)
                if runs := self._step(state.runs, self._letters(place, state.counts, passed)):
                    after = State(place, state.counts, runs, state.owed.union(owed), passed, state.open)
                    states.append(self._settled(after))
        return states

    def _actions(self, state):
        """Yield each action that can be done, and the state after its two letters."""
        if not (state.owed or state.passed):
            for name, counts in self._possible(state.place, state.counts):
                during = self._step(state.runs, self._letters(state.place, counts, NONE, name))
                if runs := during and self._step(during, self._letters(state.place, counts, NONE)):
                    yield name, self._settled(State(state.place, counts, runs, NONE, NONE, state.open))

    def _possible_actions(self, place, before):
        letter, counters, found = self._letters(place, before, NONE)[0], self._site["counters"], []
        for name, action in self._site["actions"].items():
            changes = action.get("changes", {})
            counts = tuple(count + changes.get(key, 0) for key, count in zip(counters, before, strict=True))
            if (
                _is_true(f"({action['at']}) & ({action.get('needs', 'true')})", letter)
                and all(0 <= count <= c["max"] for count, c in zip(counts, counters.values(), strict=True))
                and not any(name == barred and label in letter for barred, label in self._question.barred)
            ):
                found.append((name, counts))
        return found

    def _letters_at(self, place, counts, passed, *action):
        """Return the true letter, and the letter without the regions that are only passed."""
        facts = frozenset(itertools.compress(self._site["counters"], counts)).union(action)
        return self._floor.labels(place.regions) | facts, self._floor.labels(place.regions - passed) | facts

    def _step_all(self, runs, letters):
        """Return the runs after a letter, or None if it breaks the mission or a rule."""
        runs = tuple(
            tuple(map(one.step, run, letters)) for one, run in zip(self._monitors, runs, strict=True)
        )
        return runs if all(runs[0]) and all(runs[-1]) else None

    def _settled(self, state):
        """Close the deadlines that a state meets."""
        if not state.open or state.owed:
            return state
        first = 1 + len(self._question.prefer)
        return state._replace(open=frozenset(i for i in state.open if not self._can_rest(state, first + i)))

    def _can_rest(self, state, index):
        """Say whether staying satisfies a formula. The mission, whose index is 0, includes the rules."""
        letters = self._letters(state.place, state.counts, state.passed)
        indices = (0, -1) if index == 0 else (index,)
        return all(all(map(self._monitors[i].can_rest, state.runs[i], letters)) for i in indices)

    def _given_up(self, state):
        wishes = enumerate(self._question.prefer, 1)
        return sum(metres for index, (metres, _) in wishes if not self._can_rest(state, index))


class Graph:
    """Numbered states. Each has a row of (next state, link), whose first is the drive within its place."""

    def __init__(self, floor, states, rows, limits, reach):
        self.states, self._floor, self._limits, self.reach = states, floor, limits, reach
        self._rows = np.cumsum([0, *map(len, rows)])
        self._arcs = np.array([arc for row in rows for arc in row], int).reshape(-1, 2)
        self._offsets = np.cumsum([0, *(len(state.place.nodes) for state in states)])

    def least(self, first, ends, pace):
        """Return the least cost from some (state, node, cost, seconds, metres past the reserve) to an end."""
        prices = np.full(self._offsets[-1], np.inf)
        for state, (nodes, price) in ends.items():
            prices[self._offsets[self.states[state]] + nodes] = price
        if not first or not ends:
            return math.inf
        takes, floor = self._floor.takes, self._floor
        seconds = pace.factor * takes[:, DRIVING] + takes[:, STANDING] + pace.halt * takes[:, HALTS]
        edges = np.column_stack(
            [takes[:, COST], seconds, pace.stretch * takes[:, METRES], takes[:, RECHARGES]]
        )
        labels = np.array([(self.states[state], *rest) for state, *rest in first], float)
        graph = self._rows, self._arcs, self._offsets, floor.firsts, floor.targets, edges
        return _least_cost(*graph, self._limits, float(self.reach), labels, prices)


@numba.njit(cache=True)
def _least_cost(rows, arcs, offsets, firsts, targets, edges, limits, reach, first, prices):
    """Settle labels in order of cost. One is dropped if a cheaper one at its node is as good otherwise."""
    queue = [(cost, time, used, int(state), int(node), 0) for state, node, cost, time, used in first]
    heapq.heapify(queue)
    newest = np.full(len(prices), -1)  # of each node's settled labels, which are chained
    settled = [(0.0, 0.0, -1)]
    cheapest = np.full((len(prices), 3), np.inf)  # of the labels that were queued for each node
    best = np.inf
    while queue and queue[0][0] < best:
        cost, time, used, state, node, has_driven = heapq.heappop(queue)
        at = offsets[state] + node
        other = newest[at]
        while other >= 0 and (settled[other][0] > time + GAIN or settled[other][1] > used + GAIN):
            other = settled[other][2]
        if other >= 0 or time > limits[state] or used > 0:
            continue
        settled.append((time, used, newest[at]))
        newest[at], best = len(settled) - 1, min(best, cost + prices[at])
        for arc in range(rows[state] + has_driven, rows[state + 1]):
            after, link = arcs[arc, 0], arcs[arc, 1]
            for edge in range(firsts[link, node], firsts[link, node + 1]):
                new_cost, new_time, new_used = (
                    cost + edges[edge, 0],
                    time + edges[edge, 1],
                    used + edges[edge, 2],
                )
                if new_time > limits[state] or new_used > 0:
                    continue
                new_time = new_time if limits[after] < np.inf else 0.0
                new_used = -reach if edges[edge, 3] and used > -np.inf else new_used
                to = offsets[after] + targets[edge]
                if new_cost < cheapest[to, 0]:
                    cheapest[to, 0], cheapest[to, 1], cheapest[to, 2] = new_cost, new_time, new_used
                elif new_time + GAIN >= cheapest[to, 1] and new_used + GAIN >= cheapest[to, 2]:
                    continue
                heapq.heappush(
                    queue, (new_cost, new_time, new_used, after, targets[edge], int(arc == rows[state]))
                )
    return best
