"""The word of a trace: a letter for the start, one for each change of labels or events, two for an action."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judge.arena import Arena
from judge.dwells import Visit
from judge.trace import Trace

Letter = frozenset[str]
SLIVER_SAMPLES = 4  # a letter with at most this many samples may come from two borders that nearly coincide


class Reading(NamedTuple):
    time: float
    letter: Letter


def read_word(arena: Arena, trace: Trace, erased: Iterable[Visit] = ()) -> list[Letter]:
    return [reading.letter for reading in read_timed_word(arena, trace, erased)]


def counts_of(arena: Arena, trace: Trace) -> NDArray[np.int_]:
    """Return what the counters must be at the start and after each of the trace's actions."""
    changes = [
        [arena.actions[name].changes.get(counter.name, 0) for counter in arena.counters]
        for _, name in trace.actions
    ]
    return np.cumsum([[counter.start for counter in arena.counters], *changes], axis=0, dtype=int)


def read_timed_word(arena: Arena, trace: Trace, erased: Iterable[Visit] = ()) -> list[Reading]:
    """Return the word. During each visit in `erased`, that region's labels are left out.

    Erasing never removes a letter, so that `X` still counts the same changes.
    """
    samples = trace.resampled()
    inside = arena.inside(samples.points)
    counted = inside.copy()
    for visit in erased:
        during = (visit.entry <= samples.times) & (samples.times <= visit.exit)
        counted[during, arena.regions.index(visit.region)] = False

    true_labels, counted_labels = _labels(arena, inside), _labels(arena, counted)
    changes = sorted({*true_labels, *counted_labels, *_changes(samples.events)})
    readings, true, kept, last = [], Letter(), Letter(), None
    for sample in changes:
        true, kept = true_labels.get(sample, true), counted_labels.get(sample, kept)
        events = Letter(itertools.compress(arena.events, samples.events[sample]))
        if (true, kept, events) != last:
            readings.append(Reading(float(samples.times[sample]), kept | events))
        last = true, kept, events
    return _with_actions(arena, trace, readings)


def _with_actions(arena: Arena, trace: Trace, readings: list[Reading]) -> list[Reading]:
    """Add the counters above 0 to each letter, and each action's two letters."""
    names = [counter.name for counter in arena.counters]
    counters = (Letter(itertools.compress(names, row > 0)) for row in counts_of(arena, trace))
    word, surroundings, above_zero = [], Letter(), next(counters)
    # The sort is stable, so an action comes after a change of the same time.
    changes: list[tuple[float, Letter | str]] = [*readings, *trace.actions]
    for time, change in sorted(changes, key=lambda entry: entry[0]):
        if isinstance(change, str):
            above_zero = next(counters)
            word.append(Reading(time, surroundings | above_zero | {change}))
        else:
            surroundings = change
        word.append(Reading(time, surroundings | above_zero))
    return word


def _labels(arena: Arena, inside: NDArray[np.bool_]) -> dict[int, Letter]:
    """Return the labels from each sample at which they change. `inside` has a column for each region."""
    runs: list[tuple[int, Letter]] = []
    for sample in _changes(inside):
        regions = itertools.compress(arena.regions, inside[sample])
        letter = Letter().union(*(region.propositions for region in regions))
        if not runs or letter != runs[-1][1]:
            runs.append((sample, letter))

    # Regions that were drawn to touch may overlap or miss by a hair. That sliver is no letter.
    kept = runs[:1]
    for (start, letter), (end, after) in itertools.pairwise(runs[1:]):
        before = kept[-1][1]
        if end - start > SLIVER_SAMPLES or before == after or letter not in (before & after, before | after):
            kept.append((start, letter))
    return dict([*kept, runs[-1]])


def _changes(rows: NDArray[np.bool_]) -> list[int]:
    """Return 0 and the index of each row that differs from the one before."""
    return [0, *(np.flatnonzero(np.any(rows[1:] != rows[:-1], axis=1)) + 1).tolist()]
