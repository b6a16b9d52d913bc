"""Nav2 maps and masks."""

import json
import math

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image
from small_arenas import word_of

from comp_ltl_ros.cli.main import main
from comp_ltl_ros.errors import InputError, LimitError, NoPlanError
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import load_arena, parse_arena
from comp_ltl_ros.world.occupancy import read_map
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS
from judge.maps import MapFile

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
        ({"mode": "scale"}, [0, -1, 50, 100, 100]),
        ({"mode": "scale", "free_thresh": 0.196}, [0, -1, 56, 100, 100]),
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
    with pytest.raises(InputError, match=r"image: there is no file .*lost\.pgm; write `image: PATH`"):
        read_map(save(GREYS, image="lost.pgm"))
    with pytest.raises(InputError, match="cannot read the map image"):
        read_map(save(b"P5\n50 50\n255\nshort"))
    with pytest.raises(InputError, match="no cell is free"):
        parse_arena({"map": str(save(GREYS * 0))})


@pytest.mark.parametrize("side", [10_000, 100_000])
def test_a_giant_image_is_refused_from_its_header(save, side):
    with pytest.raises(LimitError, match="limit of"):
        read_map(save(f"P5\n{side} {side}\n255\n".encode()))


def banded(grey):
    """Return a floor of 6 x 3 m with a band across it from x = 2.5 to 3.5."""
    pixels = np.full((30, 60), 254, np.uint8)
    pixels[:, 25:35] = grey
    return pixels


def reason_for(content, formula, start=(1, 1)):
    with pytest.raises(NoPlanError) as caught:
        Planner(build_roadmap(parse_arena(content), PRESETS["ball"])).plan(formula, start)
    return str(caught.value)


GOAL = {"name": "b", "circle": [5, 1, 0.4]}


def masked(file):
    return {"bounds": [0, 0, 6, 3], "regions": [GOAL, {"name": "keepout", "mask": str(file)}]}


@pytest.mark.parametrize("mode", ["trinary", "scale"])
@pytest.mark.parametrize("free_thresh", [0.196, 0.25])
def test_no_plan_crosses_unmapped_grey(save, mode, free_thresh):
    file = save(banded(205), mode=mode, free_thresh=free_thresh)
    assert "walled off" in reason_for({"map": str(file), "regions": [GOAL]}, "F b")


@pytest.mark.parametrize(
    ("ground", "mode", "warning"),
    [
        ((0, 0), "scale", ""),
        ((0, 0), "trinary", ""),
        ((205, 255), "scale", ""),
        ((205, 255), "trinary", ""),
        ((140, 255), "trinary", "17 square metres of"),
    ],
)
def test_unknown_cells_are_no_part_of_a_mask(save, ground, mode, warning):
    pixels = np.full((30, 60, 2), ground, np.uint8)
    pixels[:10, 20:30] = (0, 255)
    arena = parse_arena(masked(save(pixels, "mask.png", mode=mode)))
    assert arena.regions[1].area.bounds == pytest.approx((2, 2, 3, 3))
    assert [text[: len(warning)] for text in arena.warnings] == ([warning] if warning else [])


def test_a_mask_that_marks_nothing_forbids_nothing(save):
    arena = parse_arena(masked(save(banded(205))))
    assert "marks no cell" in arena.warnings[0]
    planner = Planner(build_roadmap(arena, PRESETS["ball"]))
    assert word_of(planner.plan("F b & G !keepout", (1, 1)).legs) == "b"


def test_light_grey_in_a_mask_is_named_only_where_it_is_the_cause(save):
    note = "light grey in the mask of keepout, only a cost in Nav2, counts here"
    pixels = banded(175)
    pixels[10:, 25:35] = 0  # the straight way is black, and the way round is grey
    content = masked(save(pixels, mode="scale"))
    assert "only a cost in Nav2" in parse_arena(content).warnings[0]
    assert note in reason_for(content, "F b & G !keepout")
    assert note in reason_for(content, "F b & G !keepout", (3, 2.5))
    assert note not in reason_for(content, "F b & G !keepout", (3, 1))
    pixels[:, 30] = 0
    assert note not in reason_for(masked(save(pixels, mode="scale")), "F b & G !keepout")


def test_a_colour_is_occupied_if_either_its_mean_or_its_luma_is(save):
    blue, green, yellow = (50, 50, 255), (0, 255, 0), (255, 255, 0)
    pixels = np.array([[blue, green, yellow]], np.uint8)
    assert read_map(save(pixels, "map.png")).cells.tolist() == [[100, 100, -1]]


@pytest.mark.parametrize("mode", ["trinary", "scale", "raw"])
@pytest.mark.parametrize("negate", [0, 1])
def test_the_judge_reads_every_pixel_alike(save, mode, negate):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 256, 4), np.uint8)
    pixels[:2, :, :3] = np.arange(256)[:, None]
    pixels[1:, :, 3] = 255
    file = save(pixels, "map.png", mode=mode, negate=negate, free_thresh=0.196)
    cells, judged = read_map(file).cells, MapFile(file, turned=True).read()
    centres = (np.indices(cells.shape)[::-1].reshape(2, -1).T + 0.5) / 10
    assert (judged.covers(centres) == (cells > 0).ravel()).all()
    inner = np.flatnonzero(np.pad(np.ones((2, 254), bool), 1))  # the judge takes the rim for a wall
    assert np.array_equal(~judged.near_solid(centres[inner], 0), cells.ravel()[inner] == 0)


@pytest.mark.parametrize(
    ("keys", "bounds"),
    [({}, (-3, 0, 0, 6)), ({"map_yaw": "apply"}, (-3, 0, 0, 6)), ({"map_yaw": "Ignore"}, (0, 0, 6, 3))],
)
def test_map_yaw_says_whether_maps_and_masks_are_turned(save, tmp_path, capsys, keys, bounds):
    floor = save(banded(254), origin=[0, 0, math.pi / 2])
    mask = save(banded(254) * 0, "mask.pgm", origin=[0, 0, math.pi / 2])
    content = {"map": floor.name, "regions": [{"name": "k", "mask": mask.name}], **keys}
    (file := tmp_path / "arena.yaml").write_text(yaml.safe_dump(content))
    arena = load_arena(file)
    assert arena.bounds == arena.regions[0].area.bounds == pytest.approx(bounds)
    assert main(["check", str(file), "--json"]) == 0
    warnings = json.loads(capsys.readouterr().out)["warnings"]
    assert ["AMCL" in text and "`map_yaw: ignore`" in text for text in warnings] == ([] if keys else [True])


def test_only_a_yaw_that_moves_something_is_in_doubt(save):
    assert not parse_arena({"map": str(save(banded(0), origin=[0, 0, -1e-6]))}).yaw_doubt
    assert "yaw of 0.01 rad" in parse_arena(masked(save(banded(0), origin=[0, 0, 0.01]))).yaw_doubt


def test_an_image_in_the_place_of_its_map_file(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(GREYS, "other.pgm")
    file = save(GREYS).rename("depot.yaml")
    with pytest.raises(InputError, match=r"map: map\.pgm is an image, not a map file.*: `map: depot.yaml`$"):
        parse_arena({"map": "map.pgm"})
    with pytest.raises(InputError, match=r"regions\[1\]\.mask: .*`mask: depot\.yaml`"):
        parse_arena(masked("map.pgm"))
    with pytest.raises(InputError, match=r"an image, not an arena file.*`map: depot\.yaml`"):
        load_arena("map.pgm")
    file.unlink()
    with pytest.raises(InputError, match="in that file") as caught:
        parse_arena({"map": "map.pgm"})
    line, offered = str(caught.value).split("`")[1::2]
    (tmp_path / line.removeprefix("map: ")).write_text(offered.replace("METRES_PER_PIXEL", "0.5"))
    assert parse_arena(yaml.safe_load(line)).floor.area == 0.25


@pytest.mark.parametrize("image", ["/srv/old/map.pgm", r"C:\maps\map.pgm", "Map.PGM", "map.png"])
def test_a_moved_image_is_answered_with_the_line_to_write(save, image):
    with pytest.raises(InputError, match=r"line \d, image: there is no file .*write `image: map\.pgm`"):
        read_map(save(GREYS, image=image))


@pytest.mark.parametrize("name", ["old/map.yaml", "map", "map.yml"])
def test_a_moved_map_file_is_answered_with_the_line_to_write(save, name):
    with pytest.raises(InputError, match=r"map: there is no file .*write `map: map\.yaml`"):
        parse_arena({"map": name}, save(GREYS).parent)


def test_a_tilde_is_the_home_folder_in_every_key(save, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save(banded(0), image="~/map.pgm")
    arena = parse_arena(masked("~/map.yaml") | {"map": "~/map.yaml"})
    assert (arena.floor.area, arena.regions[1].area.area) == pytest.approx((15, 3))
