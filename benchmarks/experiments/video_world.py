"""The video game: six objects at random places, seen as 84 x 84 pixels."""

import itertools
from dataclasses import replace

import numpy as np

from benchmarks.experiments.grid import FLOOR, build_grid

SIDE, PIXELS = 10, 84
WALLS = {(3, 5), (4, 4), (4, 5), (5, 3), (5, 4), (6, 4)}  # row and column
COLOURS = {"white": (240, 240, 230), "blue": (50, 110, 240), "purple": (170, 60, 200)}
OBJECTS = tuple(itertools.product(COLOURS, ("circle", "square")))
BOARD = build_grid([p for p in itertools.product(range(1, SIDE - 1), repeat=2) if p not in WALLS], {})

_GROUND, _STONE, _PLAYER = (25, 30, 25), (110, 100, 90), (250, 200, 40)
_FINE = 5  # samples along a pixel; a cell is 8.4 pixels wide, so sprites differ from cell to cell
_WINDOW = 10  # pixels that hold any cell


def random_layouts(random, count):
    """Return rows of distinct cells: those of the objects, then the player's."""
    return random.random((count, len(BOARD.points))).argsort(axis=1)[:, : len(OBJECTS) + 1]


def grid_of(layout):
    letters = dict(zip(layout[:-1].tolist(), map(frozenset, OBJECTS), strict=True))
    return replace(BOARD, letters=tuple(letters.get(cell, FLOOR) for cell in range(len(BOARD.points))))


def _cover(point, inside):
    """Return the pixels of a window round a cell, and how much of each a shape covers."""
    corner = np.minimum(np.array(point) * PIXELS // SIDE, PIXELS - _WINDOW)
    fine = (np.arange(_WINDOW * _FINE) + 0.5) / _FINE
    down, across = (abs((c + fine) * SIDE / PIXELS - p - 0.5) for c, p in zip(corner, point, strict=True))
    cover = inside(down[:, None], across).reshape(_WINDOW, _FINE, _WINDOW, _FINE).mean(axis=(1, 3))
    rows, columns = corner[:, None] + np.arange(_WINDOW)
    return (rows[:, None] * PIXELS + columns).ravel(), cover.reshape(-1, 1).astype(np.float32)


def _sprite(inside):
    return tuple(map(np.array, zip(*(_cover(point, inside) for point in BOARD.points), strict=True)))


def _background():
    picture = np.full((PIXELS * PIXELS, 3), _STONE, float)
    for pixels, cover in zip(*_sprite(lambda u, v: np.maximum(u, v) < 0.5), strict=True):
        picture[pixels] += cover * np.subtract(_GROUND, _STONE)
    return picture.round().astype(np.uint8)


_SHAPES = {
    "circle": _sprite(lambda u, v: np.hypot(u, v) < 0.4),
    "square": _sprite(lambda u, v: np.maximum(u, v) < 0.4),
}
_SPRITES = [(*_SHAPES[shape], COLOURS[colour]) for colour, shape in OBJECTS]
_SPRITES.append((*_sprite(lambda u, v: u + v < 0.3), _PLAYER))
_BACKGROUND = _background()


def render(layouts):
    """Return an RGB picture of each layout."""
    pictures = np.tile(_BACKGROUND, (len(layouts), 1))
    first = PIXELS * PIXELS * np.arange(len(layouts))[:, None]
    for cells, (pixels, cover, colour) in zip(layouts.T, _SPRITES, strict=True):
        under = pictures.take(where := first + pixels[cells], axis=0)
        pictures[where] = under + cover[cells] * (np.float32(colour) - under)
    return pictures.reshape(-1, PIXELS, PIXELS, 3)
