"""Comp-LTL's own transition system: edges carry symbols, pruned until it is deterministic."""

from collections import defaultdict

import networkx as nx

from comp_ltl_ros.errors import LimitError
from comp_ltl_ros.planning.deadline import Checkpoint
from comp_ltl_ros.world.cells import Letter

MAX_PLACES = 1000


def label_edges(places: nx.DiGraph, checkpoint: Checkpoint) -> nx.DiGraph:
    """Give each edge the `symbols` of every state that it brings closer (Algorithm 1)."""
    if len(places) > MAX_PLACES:
        raise LimitError(
            f"the pruned abstraction has a limit of {MAX_PLACES} places; this arena has {len(places)}"
        )
    symbols: dict[tuple[int, int], set[str]] = {edge: set() for edge in places.edges}
    for goal, letter in places.nodes(data="letter"):
        checkpoint()
        hops = nx.single_source_shortest_path_length(places.reverse(copy=False), goal)
        for (source, target), carried in symbols.items():
            if target in hops and hops[source] > hops[target]:
                carried |= letter
    system = nx.DiGraph()
    system.add_nodes_from(places.nodes(data=True))
    system.add_edges_from((*edge, {"symbols": frozenset(carried)}) for edge, carried in symbols.items())
    return system


def prune(system: nx.DiGraph, checkpoint: Checkpoint) -> nx.DiGraph:
    """Return the deterministic system of Algorithm 2. Each state lists its places as `members`."""
    pruned = _merge_bisimilar(system)
    for symbol in sorted(frozenset().union(*(letter for _, letter in pruned.nodes(data="letter")))):
        checkpoint()
        _keep_nearest(pruned, symbol)
    for source, _, edge in pruned.edges(data=True):
        edge["symbols"] -= pruned.nodes[source]["letter"]  # Case 3: the skill would stay where it is
    pruned.remove_edges_from(
        [(source, target) for source, target, on in pruned.edges(data="symbols") if not on]
    )
    return pruned


def _merge_bisimilar(system: nx.DiGraph) -> nx.DiGraph:
    """Case 1. States merge only if they have equal letters and equal moves into merged states."""
    letters: dict[int, Letter] = dict(system.nodes(data="letter"))
    block, count = dict.fromkeys(system, 0), -1
    while count != (count := len(set(block.values()))):
        first: dict[object, int] = {}
        moves = {
            state: frozenset((on, block[target]) for _, target, on in system.edges(state, data="symbols"))
            for state in system
        }
        block = {
            state: first.setdefault((letters[state], block[state], moves[state]), state) for state in system
        }
    members = defaultdict(list)
    for state in system:
        members[block[state]].append(state)
    merged = nx.DiGraph()
    merged.add_nodes_from(
        (state, {"letter": letters[state], "members": group}) for state, group in members.items()
    )
    for source, target, on in system.edges(data="symbols"):
        before = merged.get_edge_data(block[source], block[target], {"symbols": frozenset()})["symbols"]
        merged.add_edge(block[source], block[target], symbols=before | on)
    return merged


def _keep_nearest(system: nx.DiGraph, symbol: str) -> None:
    """Case 2 (Algorithm 3). Of a state's edges with the symbol, only one that is strictly nearest keeps it.

    Distance is by minimum violation: the fewest labelled states entered, then the fewest edges.
    """

    def toll(state: int) -> int:
        return 1 + len(system) * bool(system.nodes[state]["letter"])

    goals = [state for state, letter in system.nodes(data="letter") if symbol in letter]
    onward = nx.multi_source_dijkstra_path_length(
        system.reverse(copy=False), goals, weight=lambda s, *_: toll(s)
    )
    for state in system:
        rivals = {t: toll(t) + onward[t] for _, t, on in system.edges(state, data="symbols") if symbol in on}
        for target, distance in rivals.items():
            if any(other != target and rivals[other] <= distance for other in rivals):
                system.edges[state, target]["symbols"] -= {symbol}
