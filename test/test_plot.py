"""A picture shows each plan that was followed. Its text stays on the page and hides no region."""

import itertools

import numpy as np
import pytest
import shapely
from matplotlib.backends.backend_agg import FigureCanvasAgg

from comp_ltl_ros.cli import animation, plot
from comp_ltl_ros.cli.main import main
from comp_ltl_ros.cli.plot import arena_axes, draw_plans
from comp_ltl_ros.planning.plan import Leg, Plan
from comp_ltl_ros.world.arena import parse_arena

GOALS = [f"F station_{number}" for number in range(24)]


def drawn(bounds, regions=(), title=""):
    """Return the arena and its laid-out axes."""
    arena = parse_arena({"bounds": bounds, "regions": list(regions)})
    axes = arena_axes(arena, title)
    FigureCanvasAgg(axes.figure).draw()
    return arena, axes


def on_the_page(text):
    return shapely.box(*text.figure.bbox.extents).contains(shapely.box(*text.get_window_extent().extents))


@pytest.mark.parametrize("bounds", [[0, 0, 17, 17], [0, 0, 2, 30], [0, 0, 30, 2]])
@pytest.mark.parametrize("title", [" & ".join(GOALS), "W" * 150], ids=["24 goals", "one long word"])
def test_a_long_title_is_shown_whole(bounds, title):
    _, axes = drawn(bounds, title=title)
    assert "".join(axes.get_title().split()) == "".join(title.split())
    assert on_the_page(axes.title)


def test_an_endless_title_is_cut_short():
    _, axes = drawn([0, 0, 5, 5], title=" & ".join(GOALS * 100))
    assert axes.get_title().endswith("…")
    assert on_the_page(axes.title)


@pytest.mark.parametrize("bounds", [[0, 0, 30, 30], [0, 0, 3, 30]])
def test_a_label_lies_inside_a_large_region_and_beside_a_small_one(bounds):
    centres = [(0.3, 0.3), (0.8, 0.4), (1.5, 10), (2, 10.3), (1.6, 10.8), (2.7, 29.7)]
    small = [{"name": f"charger_{i}", "circle": [*centre, 0.2]} for i, centre in enumerate(centres)]
    arena, axes = drawn(bounds, [{"name": "hall", "rectangle": [0, 15, 3, 25]}, *small])
    to_metres = axes.transData.inverted()
    boxes = {
        text.get_text(): shapely.box(*np.ravel(to_metres.transform(text.get_window_extent())))
        for text in axes.texts
    }
    hall, *chargers = arena.regions
    assert hall.area.contains(boxes["hall"])
    for charger in chargers:
        assert boxes[charger.name].distance(charger.area) < 3
        assert not any(box.intersects(charger.area) for box in boxes.values())
    assert not any(one.intersects(other) for one, other in itertools.combinations(boxes.values(), 2))
    assert all(map(on_the_page, axes.texts))


def test_every_plan_is_drawn_and_each_kind_is_named_once():
    routes = [[[x, 0], [x + 1, 1]] for x in range(4)]
    first, second, prefix, cycle = ((Leg("a", frozenset("a"), np.array(route)),) for route in routes)
    _, axes = drawn([0, 0, 5, 5])
    draw_plans(axes, [Plan(first), Plan(()), Plan(second), Plan(prefix, cycle)])
    assert [line.get_xydata().tolist() for line in axes.lines if line.get_linestyle() == "--"] == routes
    assert axes.get_legend_handles_labels()[1] == ["earlier plans", "planned", "planned cycle"]


TWO_WAYS = """
bounds: [0, 0, 10, 5]
start: [1, 1]
obstacles: [{rectangle: [5, 2, 7, 3]}]
regions:
  - {name: corridor, rectangle: [5, 0, 7, 2]}
  - {name: bypass, rectangle: [5, 3, 7, 5]}
  - {name: goal, circle: [9, 1, 0.5]}
events: [closed]
"""


@pytest.mark.parametrize(("module", "file"), [(plot, "run.png"), (animation, "run.gif")])
def test_a_replanned_run_shows_each_plan_as_far_as_it_was_followed(module, file, tmp_path, monkeypatch):
    lines = {}

    def draw_and_keep(axes, plans):
        draw_plans(axes, plans)
        lines.update({line.get_label(): shapely.LineString(line.get_xydata()) for line in axes.lines[::2]})

    monkeypatch.setattr(module, "draw_plans", draw_and_keep)
    (arena := tmp_path / "arena.yaml").write_text(TWO_WAYS)
    mission = ["F goal & G(closed -> !corridor)", "--event", "2", "closed", "on"]
    assert main(["run", str(arena), *mission, "--plot", str(tmp_path / file)]) == 0
    earlier, last = lines["earlier plans"], lines["planned"]
    assert earlier.length > 1
    assert shapely.Point(earlier.coords[-1]).distance(last) < 0.3
    assert shapely.Point(last.coords[-1]).distance(shapely.Point(9, 1)) < 0.5
    assert not shapely.box(5, 0, 7, 2).intersects(earlier | last)


@pytest.mark.parametrize(
    "bounds", [[0, 0, 10, 5], [0, 0, 10, 10], [0, 0, 5, 9], [0, 0, 30, 2], [0, 0, 2, 30]]
)
@pytest.mark.parametrize("plans", [1, 2])
def test_the_legend_pushes_no_text_off_the_page(bounds, plans, tmp_path, monkeypatch):
    saved, route = [], np.array([[1, 1], [1.5, 1.5]])
    monkeypatch.setattr(plot, "save", lambda axes, file: saved.append(axes))
    legs = (Leg("a", frozenset("a"), route),)
    plot.plot_run(
        tmp_path, parse_arena({"bounds": bounds, "regions": []}), [Plan(legs, legs)] * plans, route, "F a"
    )
    (axes,) = saved
    FigureCanvasAgg(axes.figure).draw()
    (legend,) = axes.figure.legends
    assert all(map(on_the_page, [axes.title, axes.xaxis.label, axes.yaxis.label, legend]))
    assert not legend.get_window_extent().overlaps(axes.xaxis.label.get_window_extent())
