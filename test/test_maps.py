"""Nav2 maps and masks."""

import math

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image
from small_arenas import word_of

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.occupancy import read_map
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS

USUAL = {"resolution": 0.1, "origin": [0, 0, 0], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.25}
GREYS = np.array([[254, 205, 140, 0, 50]], np.uint8)


@pytest.fixture
def save(tmp_path):
    def save(pixels, name="map.pgm", **keys):
        if isinstance(pixels, bytes):
            (tmp_path / name).write_bytes(pixels)
        else:
            Image.fromarray(pixels).save(tmp_path / name)
        file = (tmp_path / name).with_suffix(".yaml")
        file.write_text(yaml.safe_dump({"image": name} | USUAL | keys))
        return file

    return save


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        ({}, [0, -1, -1, 100, 100]),
        ({"negate": 1}, [100, 100, -1, 0, 0]),
        ({"negate": True, "mode": "Trinary", "made_by": "a mapper"}, [100, 100, -1, 0, 0]),
        ({"mode": "scale"}, [0, 0, 50, 100, 100]),
        ({"mode": "raw"}, [-1, -1, -1, 0, 50]),
    ],
)
def test_modes(save, keys, cells):
    assert read_map(save(GREYS, **keys)).cells.tolist() == [cells]


@pytest.mark.parametrize(
    ("pixels", "name"),
    [
        (GREYS, "map.png"),
        (np.dstack([GREYS] * 3), "map.png"),
        (GREYS.astype(np.uint16) * 257, "map.png"),
        (b"P5\n# CREATOR: a mapper\n5 1\n255\n" + GREYS.tobytes(), "map.pgm"),
        (b"P2\r\n5 1\r\n255\r\n254 205 140 0 50\r\n", "map.pgm"),
    ],
)
def test_image_formats(save, pixels, name):
    assert read_map(save(pixels, name)).cells.tolist() == [[0, -1, -1, 100, 100]]


def test_a_transparent_cell_is_unknown(save):
    pixels = np.array([[[254, 255], [254, 0]]], np.uint8)
    assert read_map(save(pixels, "map.png", mode="scale")).cells.tolist() == [[0, -1]]


def test_the_top_row_is_the_far_one_and_the_origin_turns_the_map(save):
    pixels = np.array([[0, 0, 254], [0, 0, 0]], np.uint8)
    area = read_map(save(pixels, origin=[5, 1, math.pi / 2])).free_area()
    assert area.bounds == pytest.approx((4.8, 1.2, 4.9, 1.3))


def test_the_area_is_exactly_the_free_cells(save):
    free = np.random.default_rng(0).random((40, 50)) < 0.6
    area = read_map(save(free[::-1] * np.uint8(254))).free_area()
    rows, columns = np.indices(free.shape)
    assert area.is_valid
    assert area.area == pytest.approx(free.sum() * 0.01)
    assert (shapely.contains_xy(area, (columns + 0.5) / 10, (rows + 0.5) / 10) == free).all()


def test_a_plan_goes_round_walls_and_a_keepout_mask(save):
    floor = np.full((60, 60), 254, np.uint8)
    floor[15:45, 29:31] = 0
    keepout = floor.copy()  # painted over the map, so it holds the wall too
    keepout[45:, 25:35] = 0
    regions = [{"name": "a", "circle": [5, 1, 0.3]}, {"name": "k", "mask": save(keepout, "mask.pgm").name}]
    file = save(floor)
    planner = Planner(
        build_roadmap(parse_arena({"map": file.name, "regions": regions}, file.parent), PRESETS["ball"]), 0
    )
    assert word_of(planner.plan("F a", (1, 1)).legs) == "k _ a"
    (leg,) = planner.plan("F a & G !k", (1, 1)).legs
    assert leg.route[:, 1].max() == pytest.approx(4.75, abs=0.01)


def test_faults_name_their_cause(save):
    with pytest.raises(InputError, match=r"map\.yaml, line \d+, resolution: should be greater than 0"):
        read_map(save(GREYS, resolution=0))
    with pytest.raises(InputError, match=r"map image .*lost\.pgm: No such file"):
        read_map(save(GREYS, image="lost.pgm"))
    with pytest.raises(InputError, match="cannot read the map image"):
        read_map(save(b"P5\n50 50\n255\nshort"))
    with pytest.raises(InputError, match="no cell is free"):
        parse_arena({"map": str(save(GREYS * 0))})


@pytest.mark.parametrize("side", [10_000, 100_000])
def test_a_giant_image_is_refused_from_its_header(save, side):
    with pytest.raises(LimitError, match="limit of"):
        read_map(save(f"P5\n{side} {side}\n255\n".encode()))
