"""Checks of a trace with the robot's whole body. They read regions with the judge, not with the package."""

import shapely

from benchmarks.missions import HAZARDS, MARGIN
from benchmarks.oracle import shape
from judge.ltl import names_in

SLACK = 0.02  # metres to spare, beyond the margin, with which the body counts as fitting


def shallow_visits(arena, floor, points, mission, radius):
    """Return a fault if the robot drove into a goal that its body fits, but never with all of it."""
    path, start = shapely.linestrings(points), shapely.points(points[0])
    drivable = min(shapely.get_parts(floor.buffer(-radius - MARGIN - SLACK)), key=start.distance)
    for goal in mission.goals:
        area = shapely.union_all([region.area for region in arena.regions if goal in region.propositions])
        others = [region.area for region in arena.regions if goal not in region.propositions]
        if not area.intersects(path) or area.intersects(start) or area.buffer(-radius).intersects(path):
            continue
        # Only the part that it entered counts: a way to another part may cross what the formula forbids.
        parts = area.buffer(-MARGIN) & drivable - shapely.union_all(
            shapely.buffer(shapely.boundary(others), MARGIN)
        )
        entered = [part for part in shapely.get_parts(parts) if part.dwithin(path, MARGIN)]
        room = area.buffer(-radius - MARGIN) - shapely.union_all(
            shapely.buffer(shapely.boundary(others), radius)
        )
        if room.intersects(entered).any():
            return ["the body was never wholly in a goal"]
    return []


def overlapped_hazards(arena, points, mission, radius):
    """Return a fault if the body was over a hazard that the formula names, once it had first been clear."""
    named = names_in(mission.formula).intersection(HAZARDS)
    hazards = shapely.union_all([region.area for region in arena.regions if region.propositions & named])
    over = shapely.dwithin(hazards, shapely.points(points), radius)
    return "the body was over a hazard" if not over.all() and over[over.argmin() :].any() else None


def with_wider_hazards(content, mission, radius):
    """Return the arena with the named hazards grown by the radius, except near the start."""
    named, start = names_in(mission.formula).intersection(HAZARDS), shapely.Point(mission.start[:2])
    regions = [region for region in content["regions"] if not named.intersection(region["labels"])]
    for region in (region for region in content["regions"] if named.intersection(region["labels"])):
        area = shape(region)
        wider = area | area.buffer(radius) - start.buffer(2 * radius)
        outline = shapely.get_coordinates(max(shapely.get_parts(wider), key=shapely.area).exterior)
        regions.append({"labels": region["labels"], "polygon": outline[:-1].tolist()})
    return content | {"regions": regions}
