"""The work oracle, on a corridor whose answers can be worked out by hand."""

import math

import pytest

from benchmarks.work_floor import Floor
from benchmarks.work_oracle import Oracle, Pace, Question


def strip(name, left, right, bottom=0, **keys):
    return {"name": name, "rectangle": [left, bottom, right, 2], **keys}


# The robot starts at x = 4.05. The marsh covers the upper half of the way from there to the ward.
START = (4.05, 1.55)
SITE = {
    "bounds": [0, 0, 10, 2],
    "obstacles": [],
    "regions": [
        strip("store", 0, 1, stop=[0.55, 1.55]),
        strip("dock", 2, 3),
        strip("marsh", 5, 8, 1),
        strip("ward", 9, 10),
    ],
    "rules": [],
    "counters": {"cargo": {"max": 1}},
    "actions": {
        "load": {"at": "store", "changes": {"cargo": 1}, "seconds": 2},
        "deliver": {"at": "ward", "changes": {"cargo": -1}},
        "charge": {"at": "dock", "recharge": True, "seconds": 10},
    },
}
ROUND_THE_MARSH = math.hypot(0.9, 0.6) + 4.1


def oracle(formula, marsh=(), rules=(), **terms):
    regions = [region | dict(marsh) if region["name"] == "marsh" else region for region in SITE["regions"]]
    return Oracle(Floor(SITE | {"regions": regions, "rules": rules}), Question(formula, START, **terms))


@pytest.mark.parametrize(
    ("formula", "terms", "cost"),
    [
        ("F ward", {}, 5),
        ("F store & F ward", {}, 3.5 + 8.5),  # a visit is made at the stop
        ("F deliver", {}, 3.5 + 2 + 8.5),
        ("F(deliver & X F deliver)", {}, 14 + 2 + 2 * 8.5),
        ("F(load & X(!deliver U load))", {}, math.inf),  # there is room for one
        ("F deliver", {"barred": [("load", "store")]}, math.inf),
        ("F ward", {"rules": ["G !marsh"]}, ROUND_THE_MARSH),
        ("F ward", {"closed": ["marsh"]}, ROUND_THE_MARSH),
        ("F ward", {"marsh": {"one_way": 0}}, 5),
        ("F ward", {"marsh": {"one_way": math.pi}}, ROUND_THE_MARSH),
        ("F ward", {"marsh": {"cost": 1.01, "max_speed": 0.99}}, 5.06),
        ("F ward", {"marsh": {"cost": 3}}, ROUND_THE_MARSH),
        ("F ward", {"prefer": [(2, "F dock")]}, 5 + 2),
        ("F ward", {"prefer": [(3, "F dock")]}, 5 + 2.2),
        ("F ward & F dock", {"within": [(5.1, "F ward")]}, 5 + 6.1),
        ("F ward", {"within": [(4.9, "F ward")]}, math.inf),
        ("F ward", {"within": [(5.05, "F ward")], "marsh": {"cost": 3}}, 5 + 2 * 3),  # dear, but in time
        ("F ward", {"range": 10, "battery": 0.61}, 5),
        ("F ward", {"range": 10, "battery": 0.59}, 5 + 2.2 + 10),
        ("F ward", {"range": 6}, 5),
        ("F ward", {"range": 6, "battery": 0.5}, math.inf),
    ],
)
def test_errands(formula, terms, cost):
    assert oracle(formula, **terms).finite() == pytest.approx(cost, abs=0.03)


def test_a_slower_pace_misses_a_deadline():
    errand = oracle("true", within=[(17, "F deliver")])
    assert errand.finite(Pace(factor=1.1, halt=0.5)) == pytest.approx(14)
    assert errand.finite(Pace(factor=1.1, halt=0.7)) == math.inf


def test_patrols():
    assert oracle("GF load & GF deliver").patrol() == pytest.approx(2 + 2 * 8.5)
    assert oracle("GF load & GF deliver", prefer=[(4, "GF charge")]).patrol() == pytest.approx(19 + 4)
    assert oracle("GF load & GF deliver", rules=["G !dock"]).patrol() == math.inf
