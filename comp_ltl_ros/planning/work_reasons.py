"""Why there is no plan, where a site's work is the cause. That is shown by a plan without the cause."""

from collections.abc import Iterator
from dataclasses import replace

from comp_ltl_ros.logic.formula import Formula
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.query import Query
from comp_ltl_ros.planning.search import best_run
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.waypoints import room_at
from comp_ltl_ros.planning.work_product import useful_actions
from comp_ltl_ros.world.arena import Arena, Region
from comp_ltl_ros.world.roadmap import Roadmap
from comp_ltl_ros.world.work import start_counts

_MORE = 8  # by which a counter's range is widened, to see if that is what it lacks


def why_no_work(query: Query, monitor: Monitor) -> str | None:
    """Return the one thing about the counters, actions, stops or one-way regions that leaves no plan."""
    for cause, arena, eased in _easings(query, monitor):
        system = query.system
        if (arena.regions, arena.actions) != (system.roadmap.arena.regions, system.roadmap.arena.actions):
            system = TransitionSystem(replace(system.roadmap, arena=arena), system.detour)
        problem = replace(eased, system=system).problem_with_changes(monitor)
        problem = replace(problem, work=problem.work and replace(problem.work, arena=arena))
        if monitor.satisfied_by_staying or best_run(problem, monitor, query.checkpoint):
            return cause
    return None


def room_wanted(roadmap: Roadmap) -> str:
    """End the sentence about a stop that has too little room."""
    walls, borders = roadmap.robot.radius + roadmap.margin, roadmap.border_margin
    return f"must be {walls:g} m from walls and {borders:g} m from the borders of regions"


def _easings(query: Query, monitor: Monitor) -> Iterator[tuple[str, Arena, Query]]:
    """Yield causes, each with the arena and the query that are rid of it."""
    roadmap, terms = query.system.roadmap, query.terms
    arena, formula = roadmap.arena, monitor.formula
    if terms.barred:
        names = " and ".join(sorted({name for name, _ in terms.barred}))
        yield f"{names} keeps failing", arena, replace(query, terms=replace(terms, barred=frozenset()))
    for region in arena.regions:
        if region.stop and room_at(roadmap, region.stop) is None:
            yield (
                f"the stop of {region.title}, at ({region.stop.x:g}, {region.stop.y:g}), "
                + room_wanted(roadmap),
                _without(arena, "stop", [region]),
                replace(query, terms=replace(terms, owed_stops=frozenset())),
            )

    useful = useful_actions(arena, [formula], recharging=False)
    counts = start_counts(arena) if terms.counts is None else terms.counts
    for index, counter in enumerate(arena.counters):
        changes = {
            a.name: by for a in arena.actions if a in useful and (by := dict(a.changes).get(counter.name))
        }
        wider = tuple(c._replace(max=c.max + _MORE) if c is counter else c for c in arena.counters)
        if any(by > 0 for by in changes.values()):
            yield (
                f"{counter.name} holds at most {counter.max}, which is too little",
                replace(arena, counters=wider),
                query,
            )
        if counts[index] or not changes or counter.name not in formula.names:
            more = tuple(count + _MORE * (place == index) for place, count in enumerate(counts))
            raising = " or ".join(name for name, by in changes.items() if by > 0)
            refill = f"{raising} cannot be done in time to raise it" if raising else "no action raises it"
            if changes or any(counter.name in own.names for own in (formula, *(a.needs for a in useful))):
                eased = replace(query, terms=replace(terms, counts=more))
                yield (
                    f"{counter.name} is {counts[index]}, which is too little, and {refill}",
                    replace(arena, counters=wider),
                    eased,
                )
    for action in (a for a in arena.actions if a in useful and a.needs != Formula("true")):
        actions = tuple(a._replace(needs=Formula("true")) if a is action else a for a in arena.actions)
        yield (
            f"{action.name} needs {action.needs}, which cannot be had at {action.at}",
            replace(arena, actions=actions),
            query,
        )

    for key, cause in (
        ("one_way", "the way leads against the one-way {}"),
        ("stop", "the robot cannot make the stop of {}"),
    ):
        regions = [region for region in arena.regions if getattr(region, key) is not None]
        eased = replace(query, terms=replace(terms, owed_stops=frozenset()))
        for some in [*([region] for region in regions), *[regions] * (len(regions) > 1)]:
            yield (
                cause.format(" or ".join(region.title for region in some)),
                _without(arena, key, some),
                eased,
            )


def _without(arena: Arena, key: str, regions: list[Region]) -> Arena:
    """Return the arena in which some regions have no `stop`, or no `one_way`."""
    cleared = (
        (replace(region, stop=None) if key == "stop" else replace(region, one_way=None))
        if region in regions
        else region
        for region in arena.regions
    )
    return replace(arena, regions=tuple(cleared))
