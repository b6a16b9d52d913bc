"""The check of a run that no search of the product has vouched for, with the conjuncts' own automata."""

from collections.abc import Hashable, Sequence

import numpy as np

from comp_ltl_ros.logic.automaton import accepting, moves_on
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.crossings import Kind, reader_for
from comp_ltl_ros.planning.problem import Halt, Problem, Run, Work
from comp_ltl_ros.planning.product import Numbering
from comp_ltl_ros.planning.work_product import stops_wanted, without_stops
from comp_ltl_ros.world.shapes import Indices
from comp_ltl_ros.world.work import Counts, counts_after, names_above_zero

Regions = frozenset[int]

_PASSING = Halt(None, None)


def satisfies(problem: Problem, obligations: Sequence[Obligation], run: Run) -> bool:
    """Say whether a run meets the obligations, however its strips are read, and keeps counters and stops."""
    place = problem.graph.place
    start = next(start for start in problem.starts if place[start.nodes[0]] == place[run.prefix[0]])
    first = [int(place[run.prefix[0]]) if start.crossing is None else start.crossing] * start.writes_letter
    lap = [] if run.cycle is None else place[run.cycle[entering(problem, run.cycle)]].tolist()
    # The first lap may differ from the later ones, and a stay in a region may last into the next.
    places = first + place[run.prefix[entering(problem, run.prefix)]].tolist() + lap * 3
    repeated = slice(len(places) - 2 * len(lap), len(places) - len(lap))
    if not places:
        return False

    counts: list[Counts] | None = None
    unserved: list[Regions] | None = []
    if work := problem.work:
        counts, unserved = _counts(problem, work, places), _unserved(work, places, ends=not lap)
        if counts is None or (lap and counts[-1] != counts[-1 - len(lap)]):
            return False
    if unserved is None:
        return False
    names = frozenset[str]().union(*(part.automaton.names for part in obligations))
    kinds: Numbering[Kind] = Numbering()
    word = [
        kinds(_kind(problem, own, counts[n] if counts else None).seen_through(names))
        for n, own in enumerate(places)
    ]
    unstopped = frozenset[int]().union(*unserved)
    for part in obligations:
        if not _accepts(part, kinds.keys, word, repeated):
            return False
        if work and (wanted := stops_wanted(work.arena, part, unstopped)):  # passing these earns no credit
            credited = [
                kinds(_in_passing(work, part, kinds.keys[number], regions)) if regions & wanted else number
                for number, regions in zip(word, unserved, strict=True)
            ]
            if not _accepts(part, kinds.keys, credited, repeated):
                return False
    return True


def entering(problem: Problem, path: Indices) -> Indices:
    """Return the positions on a path at which it enters a place."""
    return np.flatnonzero((np.diff(problem.graph.place[path]) != 0) & ~problem.in_crossing[path[:-1]]) + 1


def _counts(problem: Problem, work: Work, places: list[int]) -> list[Counts] | None:
    """Return the counts after each place, or None if an action cannot be done."""
    counts, each = work.counts, []
    for place in places:
        if action := work.halts.get(place, _PASSING).action:
            if (after := counts_after(work.arena, action, problem.letters[place], counts)) is None:
                return None
            counts = after
        each.append(counts)
    return each


def _unserved(work: Work, places: list[int], ends: bool) -> list[Regions] | None:
    """Return for each place the regions round it whose stop that stay leaves out; None if one is owed."""
    inside = [work.inside.get(place, frozenset()) for place in places]
    stops = [{work.halts.get(place, _PASSING).stop} - {None} for place in places]
    unserved, served, ahead = [], work.served, frozenset[int]()
    for regions, stop in zip(inside, stops, strict=True):
        served = regions & (served | stop)
        unserved.append(regions - served)
    for index in reversed(range(len(places))):
        ahead = inside[index] & (ahead | stops[index])
        unserved[index] -= ahead
    skips_dwell = any(work.arena.regions[number].dwell for regions in unserved for number in regions)
    return None if skips_dwell or work.owed - ahead or (ends and inside[-1] and not stops[-1]) else unserved


def _kind(problem: Problem, place: int, counts: Counts | None) -> Kind:
    work = problem.work
    counters = names_above_zero(work.arena, counts) if work and counts else frozenset()
    letter = problem.letters[place] | counters
    if work and (halt := work.halts.get(place)):
        return Kind(frozenset([(letter | {halt.action.name}, letter) if halt.action else ()]), letter)
    words = problem.crossings.get(place) or [(letter,)]
    return Kind(frozenset(tuple(own | counters for own in word) for word in words), letter)


def _in_passing(work: Work, part: Obligation, kind: Kind, regions: Regions) -> Kind:
    words = frozenset(
        tuple(without_stops(work.arena, part, own, regions) for own in word) for word in kind.words
    )
    return Kind(words, without_stops(work.arena, part, kind.letter, regions))


def _accepts(part: Obligation, kinds: Sequence[Kind], word: list[int], repeated: slice) -> bool:
    """Say whether a conjunct holds if a stretch of the word repeats for ever, or else its last letter."""
    names, seen = part.automaton.names, Numbering[Hashable]()
    numbers = [seen(_gist(kind, names)) for kind in kinds]
    reader = reader_for(part, [kinds[numbers.index(number)] for number in range(len(seen.keys))])
    reactions, states = [reader.reactions[numbers[kind]] for kind in word], reader.initial
    for moves, _ in reactions[: repeated.start]:
        states = frozenset([target for state in states for target, _ in moves[state]])
    if lap := reactions[repeated]:
        return bool(states & accepting(moves_on(len(lap[0].moves), lap), reader.marks))
    return bool(states & reactions[-1].stays)


def _gist(kind: Kind, names: frozenset[str]) -> Hashable:
    """Return what tells a kind from others for a conjunct with these names. Most kinds have only one word."""
    word, *others = kind.words
    return kind if others else (len(word), kind.letter & names, word[0] & names if word else None)
