"""Start-up work that would otherwise fall on the first goal."""

from comp_ltl_ros.logic.translator import start_translator
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.arena import parse_arena
from comp_ltl_ros.world.roadmap import build_roadmap
from comp_ltl_ros.world.robot import PRESETS


def warm_up() -> None:
    """Start Spot and load the kernels by making a tiny plan. After an install this compiles them."""
    start_translator()
    arena = parse_arena({"bounds": [0, 0, 2, 1], "regions": [{"name": "a", "rectangle": [1, 0, 2, 1]}]})
    Planner(build_roadmap(arena, PRESETS["ball"], roomy=True)).plan("GF a & GF !a", (0.5, 0.22))
