"""Every word that the robot may have written, when its pose may be off by some metres.

Near a border it may be on either side. Within one approach to a border it is taken to cross each way at most
once, as its odometry shows no wavering.
"""

from dataclasses import replace

from comp_ltl_ros.mission.conjuncts import met_by_staying, states_after
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import Doubt, Progress
from comp_ltl_ros.world.cells import Letter
from comp_ltl_ros.world.shapes import Point

CLEARED = 0.015  # metres beyond the error at which a cell stops being possible, so that noise changes nothing


def with_first_doubts(mission: Mission, progress: Progress, point: Point, error: float) -> Progress:
    """Begin to doubt. A first letter that was read near a border may be wrong, and is no part of a lap."""
    labels, events = progress.letter - mission.events, progress.letter & mission.events
    possible = set(mission.roadmap.cells.letters_near(point, point, error))
    if progress.letters_read > 1 or possible <= {labels}:
        return replace(progress, doubts=frozenset([Doubt(progress.states, labels)]))
    start = tuple(part.states for part in mission.conjuncts)
    doubts = frozenset(Doubt(states_after(mission, start, other | events), other) for other in possible)
    credit, secured = (
        one._replace(lap=(frozenset(),) * len(start), laps=0) for one in (progress.credit, progress.secured)
    )
    return replace(progress, doubts=doubts, credit=credit, secured=secured)


def after_move(mission: Mission, progress: Progress, start: Point, end: Point, error: float) -> Progress:
    """Return the progress with the doubts after a straight move."""
    doubts, events = progress.doubts, progress.letter & mission.events
    for origin in (start, end):
        before = {doubt.labels for doubt in doubts}
        near = mission.roadmap.cells.letters_near(origin, end, error + CLEARED)
        possible = {labels for labels, gap in near.items() if gap <= error or labels in before} or before
        if possible != before:
            doubts = _spread(mission, doubts, frozenset(possible), events)
        if len(possible) == 1:
            break
    return progress if doubts is progress.doubts else replace(progress, doubts=doubts)


def after_event(mission: Mission, progress: Progress, events: Letter) -> Progress:
    """Return the progress with the doubts after the events have changed to these."""
    read = frozenset(
        d._replace(states=states_after(mission, d.states, d.labels | events)) for d in progress.doubts
    )
    return replace(progress, doubts=_spread(mission, read, frozenset(d.labels for d in read), events))


def sure_labels(mission: Mission, progress: Progress) -> Letter | None:
    """Return the labels at the robot's true position, if they are known."""
    possible = {doubt.labels for doubt in progress.doubts} or {progress.letter - mission.events}
    return possible.pop() if len(possible) == 1 else None


def may_all_stay(mission: Mission, progress: Progress) -> bool:
    """Say whether staying satisfies the formula, wherever the robot truly is."""
    return all(verdict for _, verdict in _outlooks(mission, progress))


def must_settle(mission: Mission, progress: Progress, point: Point) -> bool:
    """Say whether the robot is so near to a border that what to do next depends on the side."""
    if sure_labels(mission, progress) is not None:
        return False
    cells = mission.roadmap.cells
    has_crossed = cells.letters[cells.locate(point)] != progress.letter - mission.events
    return has_crossed or bool(progress.owed) or len(_outlooks(mission, progress)) > 1


def _outlooks(mission: Mission, progress: Progress) -> set[tuple[object, bool]]:
    events = progress.letter & mission.events
    return {(d.states, met_by_staying(mission, d.states, d.labels | events)) for d in progress.doubts}


def _spread(
    mission: Mission, doubts: frozenset[Doubt], possible: frozenset[Letter], events: Letter
) -> frozenset[Doubt]:
    """Let each word go on through the possible cells. One whose cell is possible no more must leave it."""
    found, waiting = set(doubts), list(doubts)
    while waiting:
        states, labels, left = waiting.pop()
        for entered in possible - {labels} - (left if labels in possible else frozenset()):
            doubt = Doubt(
                states_after(mission, states, entered | events), entered, (left | {labels}) & possible
            )
            if doubt not in found:
                found.add(doubt)
                waiting.append(doubt)
    return frozenset(d._replace(left=d.left & possible - {d.labels}) for d in found if d.labels in possible)
