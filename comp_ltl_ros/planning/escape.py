"""The shortest way out of a breach of the site's rules. The search begins where that ends."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.logic.rules import breach_of
from comp_ltl_ros.logic.splitting import conjuncts
from comp_ltl_ros.planning.crossings import Word
from comp_ltl_ros.planning.problem import Problem, Start
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.graph import trace_back
from comp_ltl_ros.world.shapes import Flags

AS_SHORT = 0.1  # metres by which ways out into different places may differ, for the search to choose


class Escape(NamedTuple):
    problem: Problem  # which starts at the exits, and has the ways there as its `leads`
    places: frozenset[int] = frozenset()  # those in breach
    word: Word = ()  # that the robot writes before it is out

    def read_by(self, monitor: Monitor) -> Monitor:
        return reduce(Monitor.after, self.word, monitor)


class _Exit(NamedTuple):
    metres: float
    start: Start
    lead: list[int]  # the nodes before the start's
    places: list[int]  # that are entered, of which the last is out of breach


def escape(arena: Arena, problem: Problem, monitor: Monitor) -> Escape:
    """Return the problem after the shortest way out that does not break the mission. With none, it stays."""
    letter = monitor.letter or frozenset()
    possible = [breach_of(part) for rule in arena.rules for part in conjuncts(rule)]
    if not (breaches := [breach for breach in possible if breach and breach.holds_in(letter)]):
        return Escape(problem)
    facts = letter - arena.labels
    is_in = np.array([any(breach.holds_in(own | facts) for breach in breaches) for own in problem.letters])

    def word_of(places: list[int]) -> Word:
        words = (max(problem.crossings.get(place, [(problem.letters[place],)]), key=len) for place in places)
        return tuple(own | facts for word in words for own in word)

    chosen: dict[int, _Exit] = {}
    for way in _exits(problem, is_in):
        first = next(iter(chosen.values()), way)
        if way.metres > first.metres + AS_SHORT:
            break
        is_new = way.places[-1] not in chosen and way.places[:-1] == first.places[:-1]
        if is_new and not reduce(Monitor.after, word_of(way.places), monitor).violated:
            chosen[way.places[-1]] = way
    if not (ways := list(chosen.values())):
        return Escape(problem)
    leads = {int(way.start.nodes[0]): np.array(way.lead, np.int64) for way in ways if way.lead}
    problem = replace(problem, starts=[way.start for way in ways], leads=leads)
    return Escape(problem, frozenset(np.flatnonzero(is_in).tolist()), word_of(ways[0].places[:-1]))


def _exits(problem: Problem, is_in: Flags) -> Iterator[_Exit]:
    """Yield the ways out, the shortest first."""
    graph, passable = problem.graph, is_in.copy()
    passable[list(problem.work.halts if problem.work else ())] = False
    by_metres = graph._replace(cost=problem.uses[:, 1].clip(0))
    starts = [start._replace(costs=start.uses[:, 1]) for start in problem.starts if start.uses is not None]
    inner = [start for start in starts if is_in[graph.place[start.nodes[0]]]]
    metres, parent = replace(problem, graph=by_metres, starts=inner).spread(passable)
    nearest = [
        (0.0, -1 - number)  # the robot is on the border already
        for number, start in enumerate(starts)
        if not is_in[graph.place[start.nodes[0]]]
    ]
    outside = np.flatnonzero(np.isfinite(metres) & ~is_in[graph.place])
    for length, node in sorted([*nearest, *zip(metres[outside].tolist(), outside.tolist(), strict=True)]):
        if node < 0:
            start = problem.starts[-1 - node]
            yield _Exit(length, start, [], [start.crossing or int(graph.place[start.nodes[0]])])
            continue
        path = trace_back(parent, node)
        origin = next(start for start in inner if path[0] in start.nodes)
        entered = [
            int(graph.place[b])
            for a, b in itertools.pairwise(path)
            if graph.place[a] != graph.place[b] and not problem.in_crossing[a]
        ]
        entered = [origin.crossing or int(graph.place[path[0]])] * origin.writes_letter + entered
        crossing = entered[-1] if problem.in_crossing[node] else None
        if crossing is not None:
            path.append(int(graph.target[graph.first[node]]))
        start = Start(np.array(path[-1:]), np.array([length]), True, crossing, np.array([[0.0, length]]))
        yield _Exit(length, start, path[:-1], entered)
