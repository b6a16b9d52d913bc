"""Arena and robot files as people write them."""

import json
from pathlib import Path

import pytest

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.files import write_whole
from comp_ltl_ros.logic.graded import load_tasks
from comp_ltl_ros.world.arena import EXAMPLES, load_arena
from comp_ltl_ros.world.arena_file import json_schema
from comp_ltl_ros.world.occupancy import read_map
from comp_ltl_ros.world.robot import load_robot

HEAD = "bounds: [0, 0, 10, 10]\nstart: [1, 1]\n"
CLEAN = HEAD + "regions:\n  - labels: [kitchen]\n    rectangle: [2, 2, 4, 4.5]\n"


@pytest.fixture
def read(tmp_path):
    def read(content, load=load_arena):
        file = tmp_path / "my arena.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(file)

    return read


def region(text):
    return f"{HEAD}regions:\n  - {{{text}}}\n"


@pytest.mark.parametrize(
    "content",
    [
        region("labels: kitchen, rectangle: [2, 2, 4, 4.5]"),
        region("name: kitchen, labels: , rectangle: [2, 2, 4, 4.5]"),
        region("labels: [kitchen], rectangle: [4, 4.5, 2, 2]"),
        region("labels: [kitchen], rectangle: [2000e-3, '2', +4., \"4.5\"]"),
        region("labels: [kitchen], polygon: [[2, 2], [2, 4.5], [4, 4.5], [4, 2]]"),
        region("labels: [kitchen], polygon: [[2, 2], [4, 2], [4, 4.5], [2, 4.5], [2, 2]]"),
        region("<<: {labels: [hall], rectangle: [&two 2, *two, 4, 4.5]}, labels: [kitchen]"),
        CLEAN.replace("\n", "  # why\r\n"),
        "\ufeff" + CLEAN,
        "---\n" + CLEAN + "obstacles:\nevents: ~\n---\n",
        CLEAN.encode("utf-16"),
        '{"bounds":[10,10,0,0],"start":[1,1],"regions":[{"name":"kitchen","rectangle":[2,2,4,4.5]}]}',
    ],
)
def test_other_ways_to_write_the_same_arena(read, content):
    arena, clean = read(content), read(CLEAN)
    assert (arena.bounds, arena.start, arena.propositions) == (clean.bounds, (1, 1, 0), {"kitchen"})
    assert arena.regions[0].area.equals(clean.regions[0].area)


def test_labels_are_the_text_as_typed(read):
    arena = read(region("name: 1.10, labels: [on, no, 010, 1, null, 12:30], circle: [3, 3, 1]"))
    assert arena.propositions == {"on", "no", "010", "1", "null", "12:30", "1.10"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("labels", "lables"), r"line 4, regions\[0\].lables: unknown key; did you mean labels"),
        (CLEAN + "start: [2, 2]", "line 6, start: this key is repeated"),
        (
            CLEAN + "  - {name: a, circle: [1,1,1]}\n" * 2,
            r"line 7, regions\[2\].name: two regions are named a",
        ),
        (
            region("name: a, polygon: [[0,0], [2,2], [2,0], [0,2]]"),
            r"line 4, regions\[0\]: .*itself at \(1, 1\)",
        ),
        (region("name: a, circle: [1, .nan, 1]"), r"line 4, regions\[0\].circle\[1\]: .*number"),
        (region("name: a, circle: [1, NaN, 1]"), r"circle\[1\]: .*finite"),
        (region("name: a, circle: [1, 1, -1]"), "line 4.*radius must be positive"),
        (region("name: a, circle: [1, 1, 0,5]"), "x, y, radius.*4 numbers"),
        (region("name: a, rectangle: [1, 1, 1, 2]"), "no area"),
        (region("name: a"), "exactly one of"),
        (region("circle: [1, 1, 1]"), "needs a name or a label"),
        (region("name: !a b, circle: [1, 1, 1]"), "tag"),
        (CLEAN.replace("[kitchen]", "a, b"), r"in brackets: \[a, b\]"),
        (CLEAN + "events: [kitchen]", "line 6.*already the name or label"),
        (CLEAN + "obstacles: [{circle: [1, 1, 0.5]}]", "line 2, start: .*inside a wall"),
        (CLEAN.replace("[1, 1]", "[11, 1]"), "outside the arena, which spans x from 0 to 10"),
        (CLEAN.replace("    rect", "\trect"), "line 5.*not tabs"),
        (CLEAN.replace("kitchen", "küche").encode("latin-1"), "save it as UTF-8"),
        (CLEAN.replace("start: ", "start:\xa0"), "no-break spaces"),
        ("```yaml\n" + CLEAN, "line 1.*```yaml"),
        (CLEAN + "! frame: odom", "line 6.*tag"),
        ("regions: []", "needs `bounds"),
        (CLEAN + "image: plan.png", "line 6, image: unknown key"),
        (b"\x16\0\0\0\0\0\0\0serialization::archive", "a binary file, not a YAML file"),
        ("# nothing\n", "empty"),
        ("just words", "key: value"),
        ("a: &loop [*loop]", "anchor"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(read, content, message):
    with pytest.raises(InputError, match=r"my arena\.yaml.*" + message):
        read(content)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "content",
    [
        BOMB,
        "a: " + "[" * 100_000,
        CLEAN + "#" * 9_000_000,
        HEAD + "obstacles: [&one {circle: [5, 5, 1]}" + ", *one" * 6000 + "]",
        HEAD + "obstacles: [&one {circle: [5000, 5, 900]}" + ", *one" * 1000 + "]",
        "bounds: [0, 0, 20000, 15000]",
    ],
    ids=["aliases", "nesting", "bytes", "shapes", "vertices", "width"],
)
def test_limits(read, content):
    with pytest.raises(LimitError, match="limit of"):
        read(content)


def test_a_robot_file_takes_the_presets_limits_where_it_gives_none(read):
    robot = read("drive: differential\nradius: '0.105'\nmax_speed: 22e-2\n", load_robot)
    assert (robot.radius, robot.max_speed, robot.max_turn_rate) == (0.105, 0.22, 2.0)
    with pytest.raises(InputError, match="max_speed: this is missing"):
        read("drive: force\nradius: 0.1\n", load_robot)
    with pytest.raises(InputError, match="only a thrust drive may have a mass_offset"):
        read("drive: differential\nradius: 0.1\nmax_speed: 1\nmass_offset: 0.02\n", load_robot)
    with pytest.raises(InputError, match="mass_offset must lie within the radius"):
        read("drive: thrust\nradius: 0.1\nmax_speed: 1\nmass_offset: -2\n", load_robot)
    with pytest.raises(InputError, match="neither a file nor one of ball"):
        load_robot("tank")


FILES = {
    "an arena file": (CLEAN, load_arena, "arena:="),
    "a robot file": ("drive: DIFFERENTIAL\nradius: 0.1\nmax_speed: 1", load_robot, "--robot "),
    "a file of graded tasks": (
        "bounds: [0, 2]\ntasks: {tea: {kitchen: 1}}",
        lambda file: load_tasks(file, load_arena("home_errands")),
        "--tasks ",
    ),
    "a Nav2 map file": ("image: depot.pgm\nresolution: 0.05", read_map, "map: "),
    "a ROS parameter file": ("/**: {ros__parameters: {margin: 0.1}}", None, "params_file:="),
}


@pytest.mark.parametrize(
    ("given", "wanted"), [(a, b) for a in FILES for b in FILES if a != b and FILES[b][1]]
)
def test_a_file_of_another_kind_is_named_with_its_use(read, given, wanted):
    content, _, use = FILES[given]
    with pytest.raises(InputError, match=f"this is {given}, not {wanted}; .*`{use}/.*my arena.yaml`"):
        read(content, FILES[wanted][1])


def test_a_tilde_is_the_home_folder_and_a_drive_is_in_any_case(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    loaded = []
    for content, load, _ in list(FILES.values())[:3]:
        write_whole("~/file.yaml", content)
        assert (tmp_path / "file.yaml").read_text() == content
        loaded.append(load("~/file.yaml"))
    arena, robot, tasks = loaded
    assert (arena.propositions, robot.drive, list(tasks.graded)) == ({"kitchen"}, "differential", ["tea"])


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_examples_load_by_name(path):
    arena = load_arena(path.stem)
    assert arena.regions
    assert arena.start


def test_the_published_schema_is_the_models():
    published = Path(__file__).parents[1] / "docs" / "arena.schema.json"
    assert json.loads(published.read_text()) == json_schema(), "see docs/arenas.md for how to write it anew"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    file = tmp_path / "trace.csv"
    write_whole(file, "old")

    def run_out_of_room(path, data):
        path.write_text("ha")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", run_out_of_room)
    with pytest.raises(InputError, match="No space left"):
        write_whole(file, "half")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
