"""A child process that translates formulas with Spot: one JSON line in, one out.

Spot cannot be interrupted and can exhaust the memory, so it runs where it can be killed.
"""

import json
import resource
import signal
import sys
from collections.abc import Iterator
from typing import Any

import spot


def cubes(guard: Any, atom_of: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Yield a guard's conjunctions as bit masks of the atoms that must hold and that must not."""
    buddy = spot.buddy
    remaining = spot.minato_isop(guard)
    while (cube := remaining.next()) != buddy.bddfalse:
        true = false = 0
        while cube != buddy.bddtrue:
            bit = 1 << atom_of[buddy.bdd_var(cube)]
            if buddy.bdd_low(cube) == buddy.bddfalse:
                true, cube = true | bit, buddy.bdd_high(cube)
            else:
                false, cube = false | bit, buddy.bdd_low(cube)
        yield true, false


def translate(text: str) -> dict[str, Any]:
    """Return a generalised Büchi automaton, with no dead end, for a formula over p0, p1, ..."""
    # Asking for a small automaton takes time that doubles with each atom.
    size = "small" if len(spot.atomic_prop_collect(spot.formula(text))) <= 6 else "any"
    automaton = spot.scc_filter(spot.translate(text, "generalizedbuchi", size, "low"), True)
    atom_of = {automaton.register_ap(atom): int(atom.ap_name()[1:]) for atom in automaton.ap()}
    edges = [
        (edge.src, edge.dst, sum(1 << mark for mark in edge.acc.sets()), *cube)
        for edge in automaton.edges()
        for cube in cubes(edge.cond, atom_of)
    ]
    return {
        "states": automaton.num_states(),
        "start": automaton.get_init_state_number(),
        "marks": automaton.num_sets(),
        "edges": [] if automaton.is_empty() else edges,
    }


def serve(seconds: int, memory: int) -> None:
    """Answer until standard input closes. The alarm ends a long translation even if the parent is gone."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (memory if hard < 0 else min(memory, hard), hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    translate("F p0")  # the first translation is slow
    for line in sys.stdin:
        signal.alarm(seconds)
        try:
            answer = translate(json.loads(line))
        except RuntimeError as error:
            answer = {"error": str(error).splitlines()[0]}
        print(json.dumps(answer), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]))
