"""Arenas and planners for tests, written as briefly as their cases."""

import functools

from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS


def planner_for(bounds, regions, obstacles=(), events=(), **settings):
    """`regions` maps labels, parted by spaces, to a rectangle's four numbers or a circle's three."""
    content = {
        "bounds": bounds,
        "regions": [{"labels": labels.split(), **shape(numbers)} for labels, numbers in regions.items()],
        "obstacles": [shape(numbers) for numbers in obstacles],
        "events": list(events),
    }
    return Planner(build_roadmap(parse_arena(content), PRESETS["ball"]), **settings)


def shape(numbers):
    return {"circle" if len(numbers) == 3 else "rectangle": numbers}


def grid_arena(picture, legend="", start=None):
    """Each character is 1 m square: # wall, . floor, S start, a letter a label, a digit as in the legend."""
    meanings = dict(entry.split("=") for entry in legend.split())
    rows = picture.split("/")
    content = {"bounds": [0, -len(rows), len(rows[0]), 0], "obstacles": [], "regions": []}
    for row, line in enumerate(rows):
        for column, character in enumerate(line):
            square = {"rectangle": [column, -row - 1, column + 1, -row]}
            if character == "#":
                content["obstacles"].append(square)
            elif character == "S":
                start = row, column
            elif character != ".":
                content["regions"].append({"labels": list(meanings.get(character, character)), **square})
    return content | {"start": [start[1] + 0.5, -start[0] - 0.5]}


@functools.cache
def grid_planner(picture, legend="", start=None, abstraction="cells"):
    arena = parse_arena(grid_arena(picture, legend, start))
    return Planner(build_roadmap(arena, PRESETS["ball"]), abstraction=abstraction), arena.start[:2]


def letter(text):
    return frozenset(text.strip("_"))


def word_of(legs):
    return " ".join("".join(sorted(leg.letter)) or "_" for leg in legs)
