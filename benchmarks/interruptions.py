"""Random dwells, events and pauses for the driving benchmark. None of them makes a mission impossible."""

from dataclasses import replace

import shapely

from benchmarks.missions import GOALS, MARGIN
from benchmarks.oracle import shape
from comp_ltl_ros.sim.mission import EventChange, Pause
from judge.ltl import can_still_hold

UNNAMED, CLOSED, READY = EVENTS = ("noise", "closed", "ready")
FLIP_INTERVALS, PAUSE_LENGTHS, PAUSE_INTERVALS = (0.3, 5), (0.1, 3), (0.5, 10)  # seconds, least and most
WAITS = (1, 20)  # seconds for which a named event holds the robot up
DWELLS = (0.5, 6)  # seconds
REACTION_TIME = 0.5  # seconds that the robot is given before it must brake


def with_dwells_and_events(random, arena):
    """Return the content of an arena file with the events, and a dwell in a third of its goal regions."""
    regions = [
        region | {"dwell": random.uniform(*DWELLS)}
        if region["labels"][0] in GOALS and random.random() < 1 / 3
        else region
        for region in arena["regions"]
    ]
    return arena | {"regions": regions, "events": list(EVENTS)}


def flips(random, duration):
    """Return changes of the event that no formula names."""
    changes, time = [], 0.0
    while (time := time + random.uniform(*FLIP_INTERVALS)) < duration:
        changes.append(EventChange(time, UNNAMED, len(changes) % 2 == 0))
    return changes


def pauses(random, duration):
    """Return pauses at random moments. A third of the missions get none, so that flips also act alone."""
    found, time = [], 0.0
    if random.random() < 1 / 3:
        return found
    while (time := time + random.uniform(*PAUSE_INTERVALS)) < duration:
        found.append(Pause(time, seconds := random.uniform(*PAUSE_LENGTHS)))
        time += seconds
    return found


def name_an_event(random, mission, arena, robot):
    """Return the mission, perhaps with a condition on an event, and that event's changes.

    About a third get a label that is closed for a while, and up to a third a goal that must be ready.
    """
    kind, goal = random.integers(3), str(random.choice(mission.goals))
    if kind == 0 and (latest := _latest_closing(arena, goal, mission.start, robot)) is not None:
        closes = random.uniform(0, latest)
        changes = [
            EventChange(closes, CLOSED, True),
            EventChange(closes + random.uniform(*WAITS), CLOSED, False),
        ]
        return replace(mission, formula=f"({mission.formula}) & G({CLOSED} -> !{goal})"), changes
    # If the mission must visit the goal anyway, the robot can wait there. A patrol's laps might end first.
    if kind == 1 and not mission.patrol and not can_still_hold(f"({mission.formula}) & G !{goal}", []):
        changes = [EventChange(random.uniform(*WAITS), READY, True)]
        return replace(mission, formula=f"({mission.formula}) & F({goal} & {READY})"), changes
    return mission, []


def _latest_closing(arena, label, start, robot):
    """Return the last time at which the robot can surely stop short of a label. None if it starts there."""
    areas = [shape(region) for region in arena["regions"] if label in region["labels"]]
    distance = shapely.distance(shapely.Point(start[:2]), areas).min() - 2 * MARGIN
    if distance <= 0:
        return None
    stopping_time = REACTION_TIME + robot.max_speed / robot.max_acceleration
    return max(distance / robot.max_speed - stopping_time, 0.0)
