"""Lower bounds on driving cost, from distances to a few landmarks and the triangle inequality."""

from typing import NamedTuple

import numpy as np
from numba import njit

from comp_ltl_ros.world.graph import Graph, spread
from comp_ltl_ros.world.shapes import Floats

COUNT = 16


class Landmarks(NamedTuple):
    distances: np.ndarray  # by node and landmark
    toll: Floats  # for each node, what entering its place there costs beyond the distance


def place_landmarks(metric: Graph, toll: Floats) -> Landmarks:
    """Put landmarks round the edge of a symmetric graph, where they give the best bounds."""
    distances = np.zeros((len(metric.place), COUNT), np.float32)
    if len(metric.place):
        everywhere = np.ones(metric.place.max() + 1, bool)
        remoteness = np.diff(metric.first) * (metric.place == np.bincount(metric.place).argmax())
        for index in range(-1, COUNT):  # the first is only a start, and the last overwrites it
            field = spread(metric, np.array([remoteness.argmax()]), np.zeros(1), everywhere)[0]
            distances[:, index] = field = np.where(np.isfinite(field), field, 0)
            remoteness = np.log1p(field) + (remoteness if index > 0 else 0)
    return Landmarks(distances, toll)


@njit(inline="always")
def least_distance(distances: np.ndarray, one: int, other: int) -> float:
    most = np.float32(0)
    for landmark in range(COUNT):
        most = max(most, abs(distances[one, landmark] - distances[other, landmark]))
    return float(most)
