"""What an edge can be to a corridor, and compiled distances to edges. Points are complex numbers."""

import math

import numpy as np
from numba import njit

from comp_ltl_ros.world.rays import TINY
from comp_ltl_ros.world.shapes import Floats

WALL = 0  # a solid, or a border that must not be crossed
PORTAL = 1  # the piece of border through which the leg enters its target
OPEN = 2  # another piece of border that may be crossed, such as the next leg's portal

compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def edge_gaps(edges: Floats, points: np.ndarray) -> np.ndarray:
    """Return the vector from each point to the nearest point of each of the (4, k) edges."""
    gaps = np.empty((len(points), edges.shape[1]), np.complex128)
    for n, point in enumerate(points):
        for k in range(edges.shape[1]):
            gaps[n, k] = nearest_point(
                complex(edges[0, k], edges[1, k]) - point, complex(edges[2, k], edges[3, k])
            )
    return gaps


@compiled
def nearest_point(start: complex, along: complex) -> complex:
    """Return a segment's nearest point to the origin."""
    share = -(start.real * along.real + start.imag * along.imag) / (squared_length(along) + TINY)
    share = min(max(share, 0.0), 1.0)
    return complex(start.real + share * along.real, start.imag + share * along.imag)


@compiled
def squared_length(vector: complex) -> float:
    return vector.real**2 + vector.imag**2


@compiled
def length(vector: complex) -> float:
    return math.sqrt(squared_length(vector))
