"""Start-up work that would otherwise fall on the first goal."""

from comp_ltl_ros.logic.translator import start_translator
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS


def warm_up() -> None:
    """Start Spot and load the kernels by making tiny plans. After an install this compiles them."""
    start_translator()
    arena = parse_arena({"bounds": [0, 0, 2, 1], "regions": [{"name": "a", "rectangle": [1, 0, 2, 1]}]})
    Planner(build_roadmap(arena, PRESETS["ball"], roomy=True)).plan("GF a & GF !a", (0.5, 0.22))

    # Just enough errands to be put in order.
    regions = [{"name": name, "rectangle": [x, 0, x + 1, 1]} for x, name in enumerate("abcdefg")]
    row = build_roadmap(parse_arena({"bounds": [-1, 0, 7, 1], "regions": regions}), PRESETS["ball"])
    Planner(row).plan("F(a & F b) & F(c & F d) & F(e & F f) & F(g & F a)", (-0.5, 0.5))
