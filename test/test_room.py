"""Plans and drives that keep the whole body clear, where there is room for that."""

import numpy as np
import pytest
import shapely

from benchmarks import missions, oracle
from comp_ltl_ros import api

BODY = 0.25  # the radius and the margin
RUG = {"name": "rug", "rectangle": [3, 0, 4, 3]}


def planner_for(*regions, obstacles=(), robot="ball", **options):
    content = {"bounds": [0, 0, 8, 5], "start": [1, 1], "regions": [*regions], "obstacles": [*obstacles]}
    return api.prepare(api.parse_arena(content), robot, **options)


def way(plan):
    return shapely.linestrings(np.vstack([leg.route for leg in plan.legs]))


def depth(line, region):
    area, points = oracle.shape(region), shapely.points(line.segmentize(0.005).coords)
    return (shapely.distance(area.boundary, points) * area.contains(points)).max()


def test_the_body_keeps_off_regions_and_walls_and_goes_into_the_goal():
    goal, pillar = {"name": "goal", "rectangle": [6, 0, 8, 2]}, {"circle": [5.2, 2.4, 0.3]}
    roomy, tight = (
        way(planner_for(RUG, goal, obstacles=[pillar], tight=tight).plan("F goal & G !rug"))
        for tight in (False, True)
    )
    assert roomy.distance(oracle.shape(RUG)) == pytest.approx(BODY, abs=0.015)
    assert roomy.distance(oracle.shape(pillar)) >= 0.2 + 0.15 - 0.015
    assert depth(roomy, goal) == pytest.approx(BODY, abs=0.005)
    assert tight.distance(oracle.shape(RUG)) == pytest.approx(0.05, abs=0.005)
    assert depth(tight, goal) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(
    ("outline", "deepest"),
    [({"circle": [5, 3, 0.15]}, 0.15), ({"polygon": [[3, 1], [7, 0.6], [7, 1.4]]}, BODY)],
)
def test_a_visit_goes_as_deep_as_the_region_allows(outline, deepest):
    goal = {"name": "goal", **outline}
    assert depth(way(planner_for(goal).plan("F goal")), goal) == pytest.approx(deepest, abs=0.01)


def test_a_narrow_door_is_passed_in_its_middle():
    jambs = [{"rectangle": [4, 0, 4.1, 3]}, {"rectangle": [4, 3.6, 4.1, 5]}]
    plan = planner_for({"name": "goal", "circle": [7, 1, 0.5]}, obstacles=jambs).plan("F goal")
    assert [way(plan).distance(oracle.shape(jamb)) for jamb in jambs] == pytest.approx([0.3, 0.3], abs=0.015)


@pytest.mark.parametrize(("top", "clearance"), [(3, BODY), (5, 0.1)])
def test_a_gap_too_narrow_for_the_body_is_taken_only_if_there_is_no_other_way(top, clearance):
    rugs = [{"labels": ["rug"], "rectangle": corners} for corners in ([3, 0, 4, 0.9], [3, 1.1, 4, top])]
    plan = planner_for(*rugs, {"name": "goal", "circle": [7, 1, 0.5]}).plan("F goal & G !rug")
    assert min(way(plan).distance(oracle.shape(rug)) for rug in rugs) == pytest.approx(clearance, abs=0.015)


def test_a_goal_is_visited_where_the_body_stays_off_what_is_avoided():
    goal = {"name": "goal", "rectangle": [2.85, 1, 5, 2]}  # all but 15 cm of its near end is on the rug
    plan = planner_for(RUG, goal).plan("F goal & G !rug")
    assert way(plan).distance(oracle.shape(RUG)) >= 0.2
    assert depth(way(plan), goal) == pytest.approx(BODY, abs=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_room_loses_no_plan_and_keeps_the_margins(seed):
    random = np.random.default_rng([7, seed])
    content = missions.random_arena(random)
    roomy, tight = (api.prepare(api.parse_arena(content), tight=tight) for tight in (False, True))
    for _ in range(5):
        mission = missions.random_mission(random, content)
        try:
            shortest = tight.plan(mission.formula, mission.start[:2])
        except api.NoPlanError:
            continue
        plan = roomy.plan(mission.formula, mission.start[:2])
        assert (bool(plan.legs), bool(plan.cycle)) == (bool(shortest.legs), bool(shortest.cycle))
        if plan.legs and not any(leg.via for leg in plan.legs):
            word, _ = oracle.drive(content, [leg.route for leg in plan.legs + plan.cycle])
            assert word[1:] == [leg.letter for leg in plan.legs + plan.cycle]
            laps = len(word) - (len(plan.cycle) or 1)
            assert oracle.satisfies(mission.formula, word[:laps], word[laps:])
            walls = roomy.roadmap.arena.floor.boundary
            assert way(plan).distance(walls) >= min(way(shortest).distance(walls), BODY) - 0.006


@pytest.mark.parametrize("robot", ["ball", "diff_drive"])
def test_the_robot_keeps_the_room_and_slows_down_where_there_is_none(robot):
    goals = [{"name": "a", "circle": [5, 1, 0.5]}, {"name": "b", "rectangle": [7, 0, 8, 5]}]
    jambs = [{"rectangle": [6.4, 0, 6.5, 3]}, {"rectangle": [6.4, 3.55, 6.5, 5]}]
    drive = api.simulate(planner_for(RUG, *goals, obstacles=jambs, robot=robot), "F(a & F b) & G !rug")
    points = drive.trace.points
    line = shapely.linestrings(points)
    least = min(line.distance(oracle.shape(RUG)), *(depth(line, goal) for goal in goals))
    assert drive.error is None
    assert least >= 0.2
    assert drive.least_margin == pytest.approx(least, abs=0.02)
    speeds = np.hypot(*np.diff(points, axis=0).T) / 0.05
    assert speeds[abs(points[1:, 0] - 6.45) < 0.05].max() < 0.8 < speeds.max()


def test_a_wait_is_short_of_a_closed_sill_although_the_visit_beyond_it_is_deep():
    regions = [{"name": "sill", "rectangle": [4, 0, 4.04, 5]}, {"name": "lab", "rectangle": [4.04, 0, 8, 5]}]
    content = {"bounds": [0, 0, 8, 5], "regions": regions, "events": ["open"]}
    plan = api.prepare(api.parse_arena(content)).plan("F lab & G(lab -> open)", (1, 1))
    assert plan.waits_for == ("open",)
    assert plan.legs[-1].route[-1, 0] == pytest.approx(4 - BODY, abs=0.01)
