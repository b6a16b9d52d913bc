"""Errands as the arrays that the compiled ordering reads, with a column for each site."""

from typing import NamedTuple

import numpy as np

from comp_ltl_ros.planning.errands import Errands
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

_NEAREST_SUPPLIES = 6  # sites of each action that a job may use for its counters


class Lists(NamedTuple):
    first: Indices  # where each list starts; one more for the end
    items: Indices


class Tables(NamedTuple):
    """The errands by site. The jobs' tables are stacked. The last job asks only for `shared` to be done."""

    distances: Floats
    distances_to: Floats  # their transpose, which is quicker to read that way
    closed: bool
    first_row: Indices  # of each job; one more for the end
    moves: np.ndarray  # by row and site
    helps: Flags
    done: Flags  # by row
    leads_to: Indices  # by row: the set of states that more visits can reach
    shared: np.ndarray  # by state and site
    shared_done: Flags
    watches: Flags  # by job and site
    watchers: Lists  # for each site, the jobs that it moves
    options: Lists  # for each job, the sites that it may insert
    at_risk: Lists  # for each job, the others that those can harm
    owner: Indices  # for each site, the one job that wants it, or -1
    spare: Flags  # for each site, whether it is a supply that no job wants
    remoteness: Floats  # for each job, the cost between its farthest options
    neighbours: Indices  # for each site, all sites by distance


def site_tables(errands: Errands, visits: Indices, distances: Floats, closed: bool) -> Tables:
    """Return the tables for the sites at which these visits are made."""
    jobs, shared = errands.jobs, errands.shared.moves[:, visits]
    moves = [job.moves[:, visits] for job in jobs] + [np.zeros((1, len(visits)), np.int64)]
    helps = [job.table.helps[:, job.columns[visits]] for job in jobs] + [np.zeros((1, len(visits)), bool)]
    watches = np.array([(own != np.arange(len(own))[:, None]).any(axis=0) for own in moves])
    harms = np.array([job.harmed_by[visits] for job in jobs], np.float32).reshape(-1, len(visits))
    wanted, both_ways = errands.wanted[:, visits], distances[:-1, :-1] + distances[:-1, :-1].T

    supplies, effects = errands.supplies[:, visits], errands.shared.columns[visits]
    options = np.vstack([wanted, supplies[-1]])
    for number in np.flatnonzero(supplies[:-1].any(axis=1) & wanted.any(axis=1)):
        nearest = np.argsort(both_ways[wanted[number]].min(axis=0))
        for effect in np.unique(effects[supplies[number]]):
            fitting = supplies[number] & (effects == effect)
            options[number, nearest[fitting[nearest]][:_NEAREST_SUPPLIES]] = True
    at_risk = (options @ harms.T > 0) & ~np.eye(len(options), len(jobs), dtype=bool)
    alone = (wanted.sum(axis=0) == 1) & ~supplies[:-1].any(axis=0)
    return Tables(
        distances,
        np.ascontiguousarray(distances.T),
        closed,
        np.cumsum([0, *map(len, moves)]),
        np.ascontiguousarray(np.vstack(moves), np.int8),
        np.ascontiguousarray(np.vstack(helps)),
        np.concatenate([*(job.table.done for job in jobs), [True]]),
        np.concatenate([_leads_to(own) for own in moves]),
        np.ascontiguousarray(shared, np.int8),
        errands.shared.table.done,
        watches,
        _lists(watches.T),
        _lists(options),
        _lists(at_risk),
        np.where(alone, options.argmax(axis=0), -1),
        wanted.sum(axis=0) == 0,
        np.array([both_ways[np.ix_(own, own)].max(initial=0) for own in options]),
        np.argsort(both_ways - np.diag(np.diag(both_ways)), axis=1),
    )


def _lists(flags: Flags) -> Lists:
    return Lists(np.cumsum([0, *flags.sum(axis=1)]), np.ascontiguousarray(np.nonzero(flags)[1]))


def _leads_to(moves: Indices) -> Indices:
    reach = np.eye(len(moves), len(moves) + 1, dtype=bool)
    reach[np.arange(len(moves))[:, None], moves] = True
    return np.asarray(np.linalg.matrix_power(reach[:, :-1], len(moves)) @ (1 << np.arange(len(moves))))
