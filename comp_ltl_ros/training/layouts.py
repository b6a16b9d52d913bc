"""Random arenas to train in: small and crowded, so that most steps teach something."""

import math
from typing import Any

import numpy as np
import shapely

SIDE = 6.0


def random_layout(random: np.random.Generator, radius: float) -> dict[str, Any]:
    """Return the content of an arena file for a robot of that radius."""
    side = SIDE + 6 * radius
    obstacles = [_shape(random, side, 0.02, 0.7) for _ in range(random.integers(0, 9))]
    for _ in range(random.integers(0, 4)):
        obstacles += _barrier(random, side, 2 * radius)
    regions = [_shape(random, side, 0.08, 1.2) for _ in range(random.integers(3, 12))]
    for _ in range(random.integers(0, 3)):
        regions += _barrier(random, side, 0.0)
    return {
        "bounds": [0, 0, side, side],
        "obstacles": obstacles,
        "regions": [{"name": f"r{index}", **shape} for index, shape in enumerate(regions)],
    }


def _shape(random: np.random.Generator, side: float, least: float, most: float) -> dict[str, Any]:
    """Return a disc, a box or a star."""
    x, y = random.uniform(0, side, 2).tolist()
    width, height = np.exp(random.uniform(math.log(least), math.log(most), 2)).tolist()
    match random.integers(3):
        case 0:
            return {"circle": [x, y, width]}
        case 1:
            return {"rectangle": [x - width, y - height, x + width, y + height]}
    count = int(random.integers(3, 9))
    angles = (np.arange(count) + random.uniform(0, 0.45, count)) * math.tau / count + random.uniform(0, 7)
    corners = complex(x, y) + max(width, height) * random.uniform(0.3, 1.6, count) * np.exp(1j * angles)
    return {"polygon": np.column_stack([corners.real, corners.imag]).tolist()}


def _barrier(random: np.random.Generator, side: float, body: float) -> list[dict[str, Any]]:
    """Return a straight wall with gaps that only just let a body of that width through."""
    thickness = float(np.exp(random.uniform(math.log(0.04), math.log(0.8))))
    centre, direction = complex(*random.uniform(1, side - 1, 2)), np.exp(1j * random.uniform(0, math.pi))
    pieces, start = [], -side / 2 - random.uniform(0, 2)
    while start < side / 2:
        end = start + random.uniform(0.6, 3.5)
        box = shapely.get_coordinates(shapely.box(start, 0, end, thickness)) @ [1, 1j] * direction + centre
        pieces.append({"polygon": np.column_stack([box.real, box.imag]).tolist()})
        start = end + body + 0.102 + random.exponential(0.12)
    return pieces
