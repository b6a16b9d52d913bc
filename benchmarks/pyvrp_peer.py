"""Solves one robot's pickups and deliveries with PyVRP, in a Python that has it. JSON in, the length out."""

import json
import math
import sys

import pyvrp

SCALE = 1000  # PyVRP takes whole numbers


def solve(start, pickups, deliveries, room, seconds):
    """With one pickup, that is a depot for all the deliveries. The tour may end anywhere."""
    model = pyvrp.Model()
    points = [start, *pickups, *deliveries]
    places, end = [model.add_location(*point) for point in points], model.add_location(*start)
    for here, point in zip(places, points, strict=True):
        model.add_edge(here, end, 0)
        for there, other in zip(places, points, strict=True):
            model.add_edge(here, there, round(SCALE * math.dist(point, other)))
    first, last = model.add_depot(places[1] if len(pickups) == 1 else places[0]), model.add_depot(end)
    if len(pickups) == 1:
        for place in places[2:]:
            model.add_client(place, delivery=1)
        # PyVRP does better with a vehicle for each trip than with one that reloads.
        model.add_vehicle_type(len(deliveries), capacity=room, start_depot=first, end_depot=first)
    else:
        for pickup, delivery in zip(places[1:], places[1 + len(pickups) :], strict=False):
            model.add_shipment(pickup, delivery, amount=1)
    model.add_vehicle_type(capacity=room, start_depot=first, end_depot=last)
    result = model.solve(pyvrp.stop.MaxRuntime(seconds), seed=0, display=False)
    assert result.is_feasible()
    return result.cost() / SCALE + (math.dist(start, pickups[0]) if len(pickups) == 1 else 0)


if __name__ == "__main__":
    print(solve(**json.load(sys.stdin)))
