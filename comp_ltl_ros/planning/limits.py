"""Plans that keep their deadlines and never drain the battery.

The search counts the least that each edge can take. The plan that is laid out from its run takes more, so it
is checked, and the search is repeated with less to spend until a plan passes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from comp_ltl_ros.errors import NoPlanError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.planning.budget import Budget
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.problem import Problem
from comp_ltl_ros.planning.schedule import stretches, when_met
from comp_ltl_ros.planning.system import TransitionSystem
from comp_ltl_ros.planning.terms import BATTERY_RESERVE, Terms

STILL_IN_TIME = 1.1  # a mission under way goes on while its estimate is within this many times a deadline
SPARE_TIME = 1.05  # a plan is preferred that keeps its deadlines even if it takes this many times as long
SPARE_CHARGE = 1.06  # a plan must last even if the robot drives this many times as far
_TO_THE_PLUG = 0.3  # metres that a robot may move to recharge, even with its battery under the reserve
_MOST_TRIES = 10


@dataclass(frozen=True, eq=False)
class Limits:
    """`search` returns the best plan for a problem. The monitor has read the mission's word so far."""

    system: TransitionSystem
    problem: Problem
    monitor: Monitor
    terms: Terms
    search: Callable[[Problem], Plan | None]

    def best(self) -> Plan | None:
        """Return the best plan within the limits, or None if there is none even without them.

        Raises NoPlanError if it is the limits that leave none.
        """
        found = self.search(self.problem)
        if found and self._range:
            whole = not (found.cycle or found.waits_for)
            if not whole or max(self._shares_used(found, BATTERY_RESERVE)) * SPARE_CHARGE > 1:
                found = self._lasting(math.inf) or self._without_recharging(found)
        return self._in_time(found) if found and self.terms.deadlines else found

    @property
    def _range(self) -> float:
        return self.system.roadmap.robot.range or 0.0

    @property
    def _under_way(self) -> bool:
        return self.monitor.letters_read > 1

    @property
    def _makes_do(self) -> bool:
        """A mission that has begun goes on with less to spare than it would start with."""
        return self._under_way and not self.terms.optional

    def _in_time(self, found: Plan) -> Plan:
        """Bisect on the share of each deadline that the search may spend."""
        too_little, quickest = 0.0, found
        lateness, enough = self._lateness(found)
        share = enough / max(lateness * SPARE_TIME, 1e-9) * 0.995
        for _ in range(_MOST_TRIES):
            if lateness * SPARE_TIME <= 1 or enough - too_little < 0.01 * enough:
                break
            if (tried := self._lasting(share)) is None:
                too_little = share
                share = (too_little + enough) / 2
                continue
            late, least = self._lateness(tried)
            if late < lateness:
                quickest, lateness = tried, late
            enough = min(share, least)
            share = max(enough / max(late * SPARE_TIME, 1.01), (too_little + enough) / 2 * bool(too_little))
        if lateness > (STILL_IN_TIME if self._makes_do else 1):
            self._refuse_deadline(quickest)
        return quickest

    def _lateness(self, plan: Plan) -> tuple[float, float]:
        """Return the greatest share of a deadline that a plan takes: as estimated, and at the least."""
        shares = [
            [seconds / max(deadline.seconds, 1e-3) for seconds in self._when_met(plan, deadline.monitor)]
            for deadline in self.terms.deadlines
        ]
        return max(share for share, _ in shares), max(least for _, least in shares)

    def _when_met(self, plan: Plan, monitor: Monitor) -> tuple[float, float]:
        assert self.problem.work is not None
        return when_met(self.system.roadmap, plan, monitor, self.problem.work.counts)

    def _lasting(self, time_share: float) -> Plan | None:
        """Return the best plan that the battery lasts for, in that share of each deadline."""
        if not self._range:
            return self._spending(time_share, math.inf, math.inf)
        allowances = [(SPARE_CHARGE, BATTERY_RESERVE)]
        allowances += [(1.0, BATTERY_RESERVE), (1.0, BATTERY_RESERVE / 2)] * self._makes_do
        for spare, reserve in allowances:
            charges = [charge / spare for charge in self._charges(reserve)]
            for _ in range(_MOST_TRIES):
                if (found := self._spending(time_share, *charges)) is None:
                    break
                overruns = [share * spare for share in self._shares_used(found, reserve)]
                if max(overruns) <= 1:
                    return found
                charges = [
                    c * 0.98 / over if over > 1 else c for c, over in zip(charges, overruns, strict=True)
                ]
        return None

    def _spending(self, time_share: float, charge: float, full_charge: float) -> Plan | None:
        problem, work = self.problem, self.problem.work
        assert work is not None
        deadlines = [d._replace(seconds=max(d.seconds, 1e-3) * time_share) for d in self.terms.deadlines]
        work = replace(work, deadlines=tuple(deadlines) if time_share < math.inf else ())
        return self.search(replace(problem, work=work, budget=Budget(charge, full_charge)))

    def _charges(self, reserve: float) -> tuple[float, float]:
        """Return the metres that may be driven now, and after a recharge."""
        now = (self.terms.battery - reserve) * self._range
        return now if now > 0 else _TO_THE_PLUG, (1 - reserve) * self._range

    def _shares_used(self, plan: Plan, reserve: float) -> tuple[float, float]:
        """Return the share of its charge that a plan drives before it recharges, and the most after that."""
        (now, full), (first, *later) = self._charges(reserve), stretches(self.system.roadmap.arena, plan)
        return first / now, max(later, default=0.0) / full

    def _without_recharging(self, plan: Plan) -> Plan:
        """Return a patrol whose last laps the battery lasts for, or else refuse the mission."""
        laps = self.terms.laps - self._under_way  # the prefix then finishes the lap that has begun
        metres = plan.length + max(laps, 0) * plan.cycle_length
        if (
            plan.cycle
            and self.terms.laps
            and metres * (1 if self._makes_do else SPARE_CHARGE) <= self._charges(BATTERY_RESERVE)[0]
        ):
            return plan
        now = max(self.terms.battery - BATTERY_RESERVE, 0) * self._range
        needs = (
            "the patrol never ends"
            if plan.cycle and not self.terms.laps
            else f"the mission needs {metres:.1f} m"
        )
        chargers = [action.name for action in self.system.roadmap.arena.actions if action.recharge]
        remedy = (
            f"no route gets to {' or '.join(chargers)} often enough" if chargers else "no action recharges"
        )
        raise NoPlanError(
            f"no plan: the robot's range of {self._range:g} m is too short: its battery, at "
            f"{self.terms.battery:.0%}, lasts {now:.1f} m before it is down to a tenth, {needs}, and {remedy}"
        )

    def _refuse_deadline(self, plan: Plan) -> None:
        times = [(self._when_met(plan, d.monitor)[0], d) for d in self.terms.deadlines]
        seconds, (allowed, monitor) = max(times, key=lambda pair: pair[0] / max(pair[1].seconds, 1e-3))
        left = " that are left" * self._under_way
        earliest = (
            f"the earliest that can be had{' beside the other deadlines' * (len(times) > 1)} "
            f"is {math.ceil(seconds * 10) / 10:g} s"
            if seconds < math.inf
            else "it goes on for ever, and a deadline needs a formula that can be finished"
        )
        raise NoPlanError(
            f"no plan: {monitor.formula} misses its deadline of {allowed:.4g} s{left}; {earliest}"
        )
