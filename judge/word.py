"""The word of a trace: a letter for the start, and one for each change of labels or events."""

import itertools
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from judge.arena import Arena
from judge.dwells import Visit
from judge.trace import Trace

Letter = frozenset[str]
SLIVER_SAMPLES = 4  # a letter with at most this many samples may come from two borders that nearly coincide


def read_word(arena: Arena, trace: Trace, erased: Iterable[Visit] = ()) -> list[Letter]:
    """Return the word. During each visit in `erased`, that region's labels are left out.

    Erasing never removes a letter, so that `X` still counts the same changes.
    """
    samples = trace.resampled()
    inside = np.zeros((len(samples.times), len(arena.regions)), bool)
    for column, region in enumerate(arena.regions):
        inside[:, column] = region.contains(samples.points)
    counted = inside.copy()
    for visit in erased:
        during = (visit.entry <= samples.times) & (samples.times <= visit.exit)
        counted[during, arena.regions.index(visit.region)] = False

    true_labels, counted_labels = _labels(arena, inside), _labels(arena, counted)
    changes = sorted({*true_labels, *counted_labels, *_changes(samples.events)})
    pairs, true, kept = [], Letter(), Letter()
    for sample in changes:
        true, kept = true_labels.get(sample, true), counted_labels.get(sample, kept)
        events = Letter(itertools.compress(arena.events, samples.events[sample]))
        pairs.append((true | events, kept | events))
    return [letter for (_, letter), _ in itertools.groupby(pairs)]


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
