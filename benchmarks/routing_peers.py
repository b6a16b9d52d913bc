"""Solves one robot's pickups and deliveries with PyVRP or OR-Tools, in a Python that has them.

It reads the task as JSON and prints the length. The time is CPU time, and the tour may end anywhere.
"""

import json
import math
import sys
import time

SCALE = 1000  # both take whole numbers


def with_pyvrp(start, pickups, deliveries, room, seconds):
    """With one pickup, that is a depot for all the deliveries."""
    import pyvrp

    model = pyvrp.Model()
    load = 1 if len(pickups) == 1 else SCALE  # with pairs, its penalty for a load of 1 stays too small
    points = [start, *pickups, *deliveries]
    places, end = [model.add_location(*point) for point in points], model.add_location(*start)
    for here, point in zip(places, points, strict=True):
        model.add_edge(here, end, 0)
        for there, other in zip(places, points, strict=True):
            model.add_edge(here, there, round(SCALE * math.dist(point, other)))
    first, last = model.add_depot(places[1] if len(pickups) == 1 else places[0]), model.add_depot(end)
    if len(pickups) == 1:
        for place in places[2:]:
            model.add_client(place, delivery=load)
        # PyVRP does better with a vehicle for each trip than with one that reloads.
        model.add_vehicle_type(len(deliveries), capacity=room * load, start_depot=first, end_depot=first)
    else:
        for pickup, delivery in zip(places[1:], places[1 + len(pickups) :], strict=False):
            model.add_shipment(pickup, delivery, amount=load)
    model.add_vehicle_type(capacity=room * load, start_depot=first, end_depot=last)
    limit = time.process_time() + seconds
    result = model.solve(lambda _: time.process_time() > limit, seed=0, display=False)
    assert result.is_feasible()
    return result.cost() / SCALE + (math.dist(start, pickups[0]) if len(pickups) == 1 else 0)


def with_ortools(start, pickups, deliveries, room, seconds):
    """Only for pairs, by guided local search. This is the interface of OR-Tools 10."""
    from ortools.routing import enums_pb2
    from ortools.routing.python import routing

    points = [start, *pickups, *deliveries]
    manager = routing.IndexManager(len(points), 1, 0)
    model = routing.Model(manager)
    costs = [[0] + [round(SCALE * math.dist(point, other)) for other in points[1:]] for point in points]
    model.set_arc_cost_evaluator_of_all_vehicles(model.register_transit_matrix(costs))
    loads = model.register_unary_transit_vector([0] + [1] * len(pickups) + [-1] * len(deliveries))
    model.add_dimension(loads, 0, room, True, "load")
    for pickup in range(1, len(pickups) + 1):
        model.add_pickup_and_delivery(
            manager.node_to_index(pickup), manager.node_to_index(pickup + len(pickups))
        )
    limit = time.process_time() + seconds
    finish = model.solver.finish_current_search
    model.add_at_solution_callback(lambda: finish() if time.process_time() > limit else None)
    settings = routing.default_routing_search_parameters()
    settings.first_solution_strategy = enums_pb2.FirstSolutionStrategy.PARALLEL_CHEAPEST_INSERTION
    settings.local_search_metaheuristic = enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    settings.time_limit.seconds = 20 * seconds
    return model.solve_with_parameters(settings).objective_value() / SCALE


if __name__ == "__main__":
    print({"pyvrp": with_pyvrp, "ortools": with_ortools}[sys.argv[1]](**json.load(sys.stdin)))
