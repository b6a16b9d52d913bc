"""Missions of many errands, whose product is too large to search: reduce, order, route and check."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning import exact_order
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.planning.errands import Errands, Order, Reduction
from comp_ltl_ros.planning.itinerary import following
from comp_ltl_ros.planning.ordering import good_order
from comp_ltl_ros.planning.problem import Problem, Run
from comp_ltl_ros.planning.sites import Sites, arrivals, distances_between, grouped
from comp_ltl_ros.planning.tour_routes import Router
from comp_ltl_ros.world.shapes import Indices

_FEW_STATES = 64  # the search of such a product is quicker than an ordering
_PROVABLE_STATES, _PROVABLE_LAP_STATES = 1000, 256  # and that of these is still worth its time
_FEW_VISITS = 4  # a plan so short is found soon, however large the product
_MOST_ENTRIES = 600  # for an exact order
_EXACT_EFFORT = 1.2e9  # bounds entries x nodes x jobs squared for it


class Tour(NamedTuple):
    """What has come of an order of visits."""

    run: Run | None  # it has been checked
    ordered: tuple[Problem, list[Obligation]] | None  # what to search for one that keeps to the order
    left_out: list[Obligation]  # the conjuncts that the order does not heed
    worth_searching: (
        bool  # whether a search of the whole product may well prove a plan best, or find a better
    )
    endless: bool  # whether it is certain that no plan stops


def tours(problem: Problem, obligations: Sequence[Obligation], checkpoint: Checkpoint) -> Iterator[Tour]:
    """Yield the tours to try, the most promising first. A small mission has none."""
    if math.prod(map(_size, obligations)) <= _FEW_STATES:
        return
    reduction, tried = Reduction(problem, obligations), set()
    attempts = [(False, False), (False, True), (True, False), (True, True)]
    for closed, cautious in attempts if reduction.may_end else [*attempts[2:], attempts[1]]:
        errands = (reduction.to_repeat if closed else reduction.to_finish)(cautious=cautious)
        small = not closed and errands.size <= _FEW_STATES
        if small and not cautious:
            return
        if small or (closed, len(errands.left_out)) in tried:
            continue
        tried.add((closed, len(errands.left_out)))
        if orders := _orders(reduction, errands, closed, cautious, checkpoint):
            left_out = list(
                dict.fromkeys(part for order in orders if order for part in order.errands.left_out)
            )
            run = None if problem.budget else Router(reduction, obligations, checkpoint).run(*orders)
            worth_searching = _is_provable(*orders) and not (run and run.optimal)
            if not run and not closed:  # an order may suit the visits that it leaves out badly
                worth_searching |= any(part not in reduction.unread for part in left_out)
            ordered = None if run else following(reduction, obligations, *orders)
            yield Tour(run, ordered, left_out, worth_searching, not reduction.may_end)


def _size(part: Obligation) -> int:
    """Return about how many times larger a conjunct makes the search."""
    machine = part.automaton.machine
    every = (1 << machine.marks) - 1
    settled = {edge.source for edge in machine.edges if edge[1:] == (edge.source, every, 0, 0)}
    if settled & part.states:
        return 1
    recurs = not settled and any(edge.marks != every for edge in machine.edges)
    return machine.states << machine.marks * recurs


def _orders(
    reduction: Reduction, errands: Errands, closed: bool, cautious: bool, checkpoint: Checkpoint
) -> tuple[Order, Order | None] | None:
    """Return the order of a plan that stops, or else that of the way to a lap and that of the lap."""
    order = _order(reduction, errands, closed, checkpoint)
    if not order or not order.visits:
        return None
    if not closed:
        return order, None
    if len(errands.shared.table) == 1:  # or else the lap has to begin with the counts as they are now
        costs = arrivals(reduction.problem, None, np.ones(len(errands.passable), bool)).costs
        order = order.turned(int(np.argmin([costs[nodes].min() for nodes in order.nodes])))
    way = _order(reduction, reduction.to_reach(order.visits, cautious=cautious), False, checkpoint)
    return (way, order) if way else None


def _order(reduction: Reduction, errands: Errands, closed: bool, checkpoint: Checkpoint) -> Order | None:
    if all(job.table.done[0] for job in (*errands.jobs, errands.shared)):
        return Order(errands, [], [], proven=False)
    problem, jobs = reduction.problem, len(errands.jobs)
    made = reduction.visit_at[problem.graph.place[reduction.entries]]
    kept = np.append(errands.wanted.any(axis=0) | errands.supplies[-1], False)[made]
    kept &= errands.passable[problem.graph.place[reduction.entries]]
    nodes, made = reduction.entries[kept], made[kept]
    if not len(nodes):
        return None
    proven = (
        0 < jobs <= exact_order.MOST_JOBS
        and len(nodes) <= min(_MOST_ENTRIES, _EXACT_EFFORT / jobs**2 / len(problem.graph.place))
        and exact_order.is_small(errands.wanted[:, made], closed)
        and reduction.is_exact(errands, closed=closed)
    )
    sites = Sites(list(nodes[:, None]), made) if proven else grouped(problem.graph, nodes, made)
    distances = distances_between(problem, sites, errands.passable, closed, checkpoint)
    chosen: Indices | None
    if proven:
        chosen = exact_order.exact_order(distances, errands.wanted[:, made], closed)
    else:
        chosen = good_order(errands, sites.visits, distances, closed, checkpoint)
    if chosen is None:
        return None
    return Order(errands, sites.visits[chosen].tolist(), [sites.nodes[site] for site in chosen], proven)


def _is_provable(way: Order, lap: Order | None) -> bool:
    if lap is None:
        return way.errands.size <= _PROVABLE_STATES or len(way.visits) <= _FEW_VISITS
    return way.errands.size <= _PROVABLE_STATES and lap.errands.size <= _PROVABLE_LAP_STATES
