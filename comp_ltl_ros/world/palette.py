"""The colour of each region, the same in Gazebo and RViz."""

from PIL import ImageColor

from comp_ltl_ros.world.arena import Arena

Colour = tuple[float, float, float]

SPARE = ("steelblue", "darkorange", "seagreen", "indianred", "mediumpurple", "goldenrod", "teal", "orchid")


def region_colours(arena: Arena) -> list[Colour]:
    """Return red, green and blue from 0 to 1: of a label that names a colour, else one for each kind."""
    kinds: dict[str, int] = {}
    colours = []
    for region in arena.regions:
        words = (*region.labels, region.name or "")
        name = next((word.lower() for word in words if word.lower() in ImageColor.colormap), None)
        red, green, blue, *_ = ImageColor.getrgb(
            name or SPARE[kinds.setdefault(words[0], len(kinds)) % len(SPARE)]
        )
        colours.append((red / 255, green / 255, blue / 255))
    return colours
