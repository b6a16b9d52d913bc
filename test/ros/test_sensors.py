"""What the nodes make of poses and scans, within one process."""

import math

import numpy as np
import pytest

from comp_ltl_ros.nodes.poses import position_error


def covariance(xx, xy, yy):
    matrix = np.eye(6) * 1e6  # as drivers fill in what they do not measure
    matrix[:2, :2] = [[xx, xy], [xy, yy]]
    return matrix.ravel()


def test_the_reported_error_is_three_deviations_along_the_worst_axis():
    assert position_error(covariance(0.01, 0, 0.04)) == pytest.approx(0.6)
    assert position_error(covariance(0.02, 0.02, 0.02)) == pytest.approx(0.6)
    assert position_error(covariance(-1, 0, 0)) == 0
    assert math.isnan(position_error(covariance(math.nan, 0, 0)))
