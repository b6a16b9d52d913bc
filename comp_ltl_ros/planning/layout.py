"""From a run to a plan. A run is cut wherever the robot must be at a given point, such as a stop."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.planning.legs import legs_along, legs_round, route_along, standing_leg
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.planning.problem import Halt, Run
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.visits import Aims, deep_point, link
from comp_ltl_ros.world.shapes import Floats, Indices
from comp_ltl_ros.world.taut import OVER_STRIPS, Route
from comp_ltl_ros.world.ways import Foothold


class _Course(NamedTuple):
    """A route, and the halts along it, each with its corner."""

    route: Route
    halts: list[tuple[int, Halt]]


@dataclass(frozen=True, eq=False)
class Layout:
    """Lays out the runs of one problem. `breach` has the places that the robot must first get out of."""

    system: TransitionSystem
    footholds: list[Foothold]
    breach: Collection[int] = ()

    def plan(self, run: Run, formula: Formula) -> Plan:
        """Return the plan that drives a run. The formula says what is visited and what is avoided."""
        system, aims = self.system, Aims.of(formula)
        if run.cycle is None:
            return Plan(self._legs(self._from_start(run.prefix), aims, ends_freely=True), optimal=run.optimal)
        prefix = self._from_start(run.prefix)
        if not (prefix.halts or self.breach or system.roadmap.zones or self._course(run.cycle).halts):
            return Plan(*legs_round(system, prefix.route, route_along(system, run.cycle), aims), run.optimal)

        anchor = self._anchor(run.cycle, aims)
        prefix = self._from_start(np.r_[run.prefix, run.cycle[1 : anchor + 1]])
        cycle = self._course(np.r_[run.cycle[anchor:], run.cycle[1 : anchor + 1]])
        at_stop = (
            cycle.halts
            and cycle.halts[-1][0] == len(cycle.route.place) - 1
            and cycle.halts[-1][1].stop is not None
        )
        if (
            system.roadmap.roomy
            and len(cycle.route.entries)
            and not at_stop
            and not system.roadmap.zones.is_one_way_at(cycle.route.points[0])
        ):
            first = cycle.route.pick([0])
            way_in = link(system.roadmap, first, deep_point(system.roadmap, first, aims.avoided))
            prefix, cycle = (
                c._replace(route=c.route.then(way_in.pick(slice(1, None)))) for c in (prefix, cycle)
            )
            cycle = _led_by(way_in.pick(slice(None, 0, -1)), cycle)
        return Plan(self._legs(prefix, aims), self._legs(cycle, aims, escapes=False), run.optimal)

    def _anchor(self, cycle: Indices, aims: Aims) -> int:
        """Return where a lap is to begin: just after its first halts, or else at its first visit."""
        system, nodes = self.system, cycle.tolist()
        halts = [index for index, node in enumerate(nodes[:-1]) if node in system.halt_at]
        if halts:
            return next((index + 1 for index in halts if index + 2 not in halts), halts[0] + 1)
        places = system.graph.place[cycle].tolist()
        plain = [index for index, node in enumerate(nodes) if system.nodes.cell[node] != OVER_STRIPS]
        entries = [index for index in plain if index == 0 or places[index] != places[index - 1]]
        return next((index for index in entries if system.letters[places[index]] & aims.wanted), plain[0])

    def _course(self, path: Indices) -> _Course:
        system = self.system
        if not system.halt_at:
            return _Course(route_along(system, path), [])
        nodes, halts = list[int](), []
        for node in path.tolist():
            if node in system.halt_at:
                halts.append((len(nodes) - 1, system.halt_at[node]))
            elif node != system.here and nodes[-1:] != [node]:
                nodes.append(node)
        if nodes:
            return _Course(route_along(system, np.array(nodes, np.int64)), halts)
        return _Course(self._own_foothold.route.pick([-1]), [(0, halt) for _, halt in halts])

    @property
    def _own_foothold(self) -> Foothold:
        return next(foothold for foothold in self.footholds if not foothold.crosses)

    def _from_start(self, path: Indices) -> _Course:
        course = self._course(path)
        if path[0] == self.system.here:
            foothold = self._own_foothold
        else:
            foothold = next(
                foothold for foothold in self.footholds if foothold.place == course.route.place[0]
            )
        return _led_by(foothold.route, course)

    def _legs(
        self, course: _Course, aims: Aims, *, ends_freely: bool = False, escapes: bool = True
    ) -> tuple[Leg, ...]:
        """Return the legs of a course. One that `ends_freely` may end anywhere in its last place."""
        system, roadmap, legs = self.system, self.system.roadmap, list[Leg]()
        way_out = self._way_out(course.route) if escapes else None
        for part, is_last in _parts(course, way_out):
            if legs and len(part.route.place):
                part = self._from_point(legs[-1].route[-1], part)
            route, halts = part
            stop = next((halt.stop for _, halt in halts if halt.stop is not None), None)
            slides = stop is None and (
                ends_freely if is_last else not roadmap.zones.is_one_way_at(route.points[-1])
            )
            actions: dict[int, list[str]] = {}  # by the number of legs before them
            for corner, halt in halts:
                done = int(np.searchsorted(route.entries, corner, "right"))
                done = max(done, 1) if halt.stop is not None else done
                actions.setdefault(done, []).extend([halt.action.name] if halt.action else [])
            new = list(legs_along(system, route, aims, rests=slides, visits=[done - 1 for done in actions]))
            if stop is not None:
                new = new or [standing_leg(system, route)]
                new[-1] = replace(new[-1], stop=roadmap.arena.regions[stop].stop)
            if 0 in actions:
                if not legs:
                    legs.append(standing_leg(system, route.pick(slice(1 + int(np.argmax(route.place >= 0))))))
                    new[:1] = [_begun_at(leg, legs[0].route) for leg in new[:1]]
                legs[-1] = replace(legs[-1], actions=(*legs[-1].actions, *actions[0]))
            legs += [
                replace(leg, actions=tuple(actions[n])) if n in actions else leg
                for n, leg in enumerate(new, 1)
            ]
        return _without_idle_legs(legs)

    def _way_out(self, route: Route) -> int | None:
        """Return the corner at which a route is out of the breach that it starts in."""
        if not self.breach:
            return None
        return next((int(entry) for entry in route.entries if route.place[entry] not in self.breach), None)

    def _from_point(self, point: Floats, course: _Course) -> _Course:
        """Begin a course at another point of its first place."""
        first = course.route.pick([0])
        if np.allclose(point, first.points[0], rtol=0, atol=1e-9):
            return course._replace(route=course.route.pinned(0))
        return _led_by(link(self.system.roadmap, first, point).pick(slice(None, 0, -1)), course)


def _led_by(way: Route, course: _Course) -> _Course:
    return _Course(way.then(course.route), [(corner + len(way.place), halt) for corner, halt in course.halts])


def _parts(course: _Course, way_out: int | None) -> Iterator[tuple[_Course, bool]]:
    """Cut a course at its stops and at the way out of a breach. Yield each part, and if it is the last."""
    route, halts = course
    stops = {corner for corner, halt in halts if halt.stop is not None}
    cuts = sorted({*stops, len(route.place) - 1, *([] if way_out is None else [way_out])})
    for first, last in zip([-1, *cuts], cuts, strict=False):
        start = max(first, 0)
        own = [(corner - start, halt) for corner, halt in halts if first < corner <= last]
        yield _Course(route.pick(slice(start, last + 1)), own), last == cuts[-1]


def _begun_at(leg: Leg, driven: Floats) -> Leg:
    """Return a leg without the step from the margins into its place, which another leg has driven."""
    if np.allclose(driven[0], driven[-1]):
        return leg
    return replace(leg, route=np.vstack([driven[-1], leg.route[1 + np.allclose(leg.route[1], driven[-1]) :]]))


def _without_idle_legs(legs: Sequence[Leg]) -> tuple[Leg, ...]:
    """Join each leg that enters nothing and does not rest to its neighbour."""
    kept: list[Leg] = []
    for leg in legs:
        if leg.enters or leg.rests:
            kept.append(leg)
        elif kept and not kept[-1].rests:
            kept[-1] = replace(kept[-1], route=np.vstack([kept[-1].route, leg.route[1:]]))
        elif leg.length > 1e-6:
            kept.append(leg)
    return tuple(kept)
