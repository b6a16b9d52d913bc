"""Leads a plan round the gaps in which the robot's body would be over a region that it is to avoid.

The search knows only the margins. So its plan is checked, each such gap is made dear, and it searches again.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.visits import Aims, body_clearance
from comp_ltl_ros.world.rays import Segments
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.shapes import Flags, Floats, Indices

WORTH = 30.0  # metres of detour that keeping the body off such a region is worth
MOST_LEGS = 60  # that are planned in all further searches together
MOST_SEARCHES = 5
SPACING = 0.04  # metres between the points of a route that are checked
SAME_GAP = 0.15  # metres


class Gap(NamedTuple):
    point: Floats  # of the route
    across: Floats  # from the region to that point
    cell: int | None  # that of a visit, if the gap lies in it or reaches into it
    overlap: float  # metres by which the body lacks room
    reach: float = 1.0  # metres from the point within which entering that cell is dear too

    def is_apart_from(self, others: "list[Gap]") -> bool:
        return all(math.dist(self.point, other.point) > SAME_GAP for other in others)


def round_narrows(
    system: TransitionSystem,
    aims: Aims,
    start: Floats,
    search: Callable[[Problem], Plan | None],
    problem: Problem,
) -> Plan | None:
    """Return the plan that keeps the body off best. With a deadline or a battery at stake, the shortest."""
    first = best = search(problem)
    if first is None or problem.budget or not system.roadmap.roomy:
        return first
    gaps, dear = list(_gaps(system.roadmap, aims, first)), list[Gap]()
    least = _overlap(gaps)
    for _ in range(min(MOST_LEGS // max(len(first.legs), 1), MOST_SEARCHES)):
        # The way to a visit's deep point is no part of the run. If a toll has missed it, all entries get one.
        whole = {None, *(gap.cell for gap in dear if gap.reach == math.inf)}
        new = [gap for gap in gaps if gap.is_apart_from(dear)]
        if not (new := new or [gap._replace(reach=math.inf) for gap in gaps if gap.cell not in whole]):
            break
        problem, dear = _with_dear(system, start, problem, new), dear + new
        if (other := search(problem)) is None:
            break
        gaps = list(_gaps(system.roadmap, aims, other))
        if (overlap := _overlap(gaps)) < least - SPACING / 4 or not gaps:
            best, least = replace(other, rank=first.rank), overlap
    return best


def _overlap(gaps: list[Gap]) -> float:
    """Return the sum of the overlaps. A gap that several legs pass counts once."""
    return sum(gap.overlap for index, gap in enumerate(gaps) if gap.is_apart_from(gaps[:index]))


def _gaps(roadmap: Roadmap, aims: Aims, plan: Plan) -> Iterator[Gap]:
    """Yield the worst point of each stretch that lacks room, except one that the robot starts in."""
    cells, legs, body = roadmap.cells, plan.legs, body_clearance(roadmap)
    if not legs:
        return
    letters = [cells.letters[cells.locate(legs[0].route[0])], *(leg.letter for leg in legs)]
    kept_within, starts_over = aims.wanted.intersection(*letters), True
    for index, leg in enumerate(legs if aims.avoided or kept_within else ()):
        line = shapely.linestrings(leg.route)
        avoided = aims.avoided.difference(*letters[max(index - 1, 0) : index + 3], *leg.via)
        near = [
            cells.areas[cell]
            for cell in cells.near(line, body).tolist()
            if cells.letters[cell] & avoided or kept_within - cells.letters[cell]
        ]
        if not near:
            starts_over = False
            continue
        points = shapely.points(
            shapely.get_coordinates(line.segmentize(SPACING)) if leg.length else leg.route
        )
        distances = shapely.distance(np.array(near)[:, None], points)
        overlaps = body - distances.min(axis=0)
        for first, end in np.flatnonzero(np.diff(overlaps > 0, prepend=False, append=False)).reshape(-1, 2):
            worst = first + int(overlaps[first:end].argmax())
            if (first or not starts_over) and overlaps[worst] < body:
                link = shapely.shortest_line(near[int(distances[:, worst].argmin())], points[worst])
                region, point = shapely.get_coordinates(link)
                cell = cells.locate(leg.route[-1] if end == len(points) else point)
                visited = cell if cells.letters[cell] & aims.wanted - kept_within else None
                yield Gap(point, point - region, visited, float(overlaps[worst]))
        starts_over &= bool((overlaps > 0).all())


def _with_dear(system: TransitionSystem, start: Floats, problem: Problem, gaps: list[Gap]) -> Problem:
    """Return the problem with a toll on each move through one of some gaps."""
    graph, nodes, body = problem.graph, system.nodes, body_clearance(system.roadmap)
    points = nodes.points.copy()
    if system.here >= 0:
        points[system.here :] = start

    def passes(origins: Floats, targets: Indices, enters: Flags | bool) -> Flags:
        ends, found = points[targets], np.zeros(len(targets), bool)
        moves = Segments(*origins.T, *(ends - origins).T)
        for gap in gaps:
            gate = gap.across * (1 + body / np.hypot(*gap.across))
            found |= moves.seen_from(*gap.point - gap.across).crossed_by(*gate)
            if gap.cell is not None:
                close = np.hypot(*(points - gap.point).T) < gap.reach
                found |= enters & (close & (nodes.cell == gap.cell))[targets]
        return found

    source = graph.source
    dear = passes(points[source], graph.target, graph.place[source] != graph.place[graph.target])
    starts = [
        own._replace(costs=own.costs + WORTH * passes(start[None], own.nodes, own.writes_letter))
        for own in problem.starts
    ]
    return replace(problem, graph=graph._replace(cost=graph.cost + WORTH * dear), starts=starts)
