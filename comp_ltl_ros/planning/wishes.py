"""Chooses the wishes that are worth their cost, by branch and bound over searches."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from comp_ltl_ros.errors import LimitError, NoPlanError
from comp_ltl_ros.logic.formula import conjunction
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.plan import Plan, Rank
from comp_ltl_ros.planning.terms import Wish

MAX_WISHES = 50
_MOST_SEARCHES = 200  # which settle any seven wishes


def joined(first: Monitor, second: Monitor) -> Monitor:
    """Return the monitor of both formulas, which have read the same word."""
    alternatives = tuple(
        one + other for one, other in itertools.product(first.alternatives, second.alternatives)
    )
    return replace(second, formula=conjunction([first.formula, second.formula]), alternatives=alternatives)


def with_wishes(plain: Plan, wishes: Sequence[Wish], search: Callable[[Sequence[Wish]], Plan | None]) -> Plan:
    """Return the plan whose cost is least once each wish that it gives up is added.

    `search` plans the mission with some wishes, and `plain` is its plan with none. One more wish never
    makes a plan cheaper, so the plan for those kept so far bounds all that keep more.
    """
    if len(wishes) > MAX_WISHES:
        raise LimitError(f"there are more than the limit of {MAX_WISHES} wishes")
    hopeful = sorted((w for w in wishes if not w.monitor.violated), key=lambda wish: -wish.metres)
    best: tuple[Rank, Plan, list[Wish]] = (_with_penalty(plain.rank, hopeful), plain, [])
    searches, proven = 0, True

    def attempt(kept: list[Wish]) -> Plan | None:
        nonlocal best, searches, proven
        searches += 1
        try:
            found = search(kept) if searches <= _MOST_SEARCHES else None
        except NoPlanError:
            return None
        except LimitError:
            found, searches = None, _MOST_SEARCHES + 1
        proven &= searches <= _MOST_SEARCHES and (found is None or found.optimal)
        if found:
            rank = _with_penalty(found.rank, [wish for wish in hopeful if wish not in kept])
            if (rank, -len(kept)) < (best[0], -len(best[2])):
                best = rank, found, kept
        return found

    def decide(index: int, kept: list[Wish], dropped: list[Wish], found: Plan) -> None:
        if index < len(hopeful) and _with_penalty(found.rank, dropped) <= best[0]:
            wish = hopeful[index]
            if with_it := attempt([*kept, wish]):
                decide(index + 1, [*kept, wish], dropped, with_it)
            decide(index + 1, kept, [*dropped, wish], found)

    if len(hopeful) > 2:
        attempt(hopeful)  # often the answer, and then it cuts most branches short
    decide(0, [], [], plain)
    rank, plan, kept = best
    given_up = tuple(str(wish.monitor.formula) for wish in wishes if wish not in kept)
    return replace(plan, given_up=given_up, optimal=plan.optimal and proven, rank=rank)


def _with_penalty(rank: Rank, given_up: Sequence[Wish]) -> Rank:
    (endless, lap, prefix), metres = rank, sum(wish.metres for wish in given_up)
    return (True, round(lap + metres, 2), prefix) if endless else (False, 0.0, round(prefix + metres, 6))
