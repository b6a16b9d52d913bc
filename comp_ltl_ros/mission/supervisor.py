"""Supervises one mission: monitors its word, asks for plans, gives orders and decides how it ends."""

import math
from collections import deque
from collections.abc import Callable
from enum import Enum

import numpy as np

from comp_ltl_ros.errors import Code, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission.blockage import unmapped, with_blockage
from comp_ltl_ros.mission.itinerary import Itinerary, Orders
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.world.cells import spell
from comp_ltl_ros.world.shapes import Point

PATIENCE = 300.0  # seconds
REACTION_TIME = 0.3  # seconds from an event to the start of braking
MAX_FRUITLESS_PLANS = 3  # in a row that brought neither a letter nor a new obstacle
MAX_BLOCKAGES = 50  # in a row with no letter between them
KEPT_LETTERS = 10_000  # so that an endless patrol's memory stays flat


class Phase(Enum):
    """What a mission is doing. The robot moves only while it is `DRIVING`."""

    PLANNING = "planning"
    DRIVING = "driving"
    DWELLING = "dwelling"
    WAITING = "waiting"
    PAUSED = "paused"
    ENDED = "ended"


class Supervisor:
    """A state machine without threads or clocks, so that the nodes and the offline run share it.

    Its driver passes on letters and time, calls `replan` in the phase `PLANNING`, and keeps the robot on
    `orders`, or braking while there are none.
    """

    def __init__(
        self,
        planner: Planner,
        monitor: Monitor,
        letter: frozenset[str],
        *,
        laps: int = 0,
        patience: float = PATIENCE,
    ) -> None:
        self.planner = planner
        self.monitor = monitor.after(letter)
        self.word = deque([letter], maxlen=KEPT_LETTERS)
        self.phase = Phase.PLANNING
        self.orders: Orders | None = None
        self.error: MissionError | None = None
        self.first_plan: Plan | None = None
        self.plan: Plan | None = None
        self.itinerary: Itinerary | None = None  # None once the plan no longer fits what has happened
        self.blockage = np.empty((0, 2))
        self.revision = 0  # changes whenever a plan still being made goes out of date
        self._alphabet: dict[frozenset[str], frozenset[str]] = {}  # one copy of each letter, for `word`
        self._mapped = planner.roadmap
        self._events = frozenset(planner.roadmap.arena.events)
        self._laps = laps
        self._earlier_laps = 0.0  # driven on plans since dropped
        self._patience = patience
        self._deadline = math.inf  # of a dwell or a wait
        self._waiting_since: float | None = None
        self._dwell_owed = 0.0
        self._event_time = -math.inf
        self._had_it_driven: Monitor | None = None  # the monitor along the line of a jump
        self._fruitless_plans = 0
        self._blockages = 0
        self._blockage_is_new = False

    @property
    def laps_driven(self) -> float:
        return self._earlier_laps + (self.itinerary.laps_driven if self.itinerary else 0.0)

    def observe(self, reading: Reading) -> None:
        """Read the next letter of the word."""
        if self.phase is Phase.ENDED:
            return
        if reading.guessed:  # it can violate the formula, but earns no progress
            self._had_it_driven = (self._had_it_driven or self.monitor).after(reading.letter)
            if self._had_it_driven.violated:
                self.word.append(reading.letter)
                self._violated("a jump of the pose crossed")
            self._drop_plan()
            return
        self._had_it_driven = None
        changed = reading.letter ^ self.word[-1]
        if not changed:
            return
        self.word.append(self._alphabet.setdefault(reading.letter, reading.letter))
        self.monitor = self.monitor.after(reading.letter)
        if changed & self._events:
            self._event_time = reading.time
        if changed - self._events:
            self._fruitless_plans = self._blockages = 0
            self._dwell_owed = 0.0
        if self.monitor.violated:
            robot = self._mapped.robot
            braking_time = REACTION_TIME + robot.max_speed / robot.max_acceleration
            self._violated("the robot entered", forced=reading.time - self._event_time <= braking_time)
        elif self.itinerary and not changed & self._events and self.itinerary.advance(reading.letter):
            self._dwell_owed = self.itinerary.dwell
        else:
            self._drop_plan()

    def replan(self, point: Point) -> None:
        """Plan from the mission's present progress, with the robot at `point`."""
        self.adopt(self.search(point)())

    def search(
        self, point: Point, cancelled: Callable[[], bool] = lambda: False
    ) -> Callable[[], tuple[Planner, Plan | MissionError]]:
        """Return the slow half of `replan`, which may run on another thread.

        Its result goes to `adopt`, unless `revision` has changed meanwhile.
        """
        planner, monitor, blockage, mapped = self.planner, self.monitor, self.blockage, self._mapped
        stale = self._blockage_is_new

        def run() -> tuple[Planner, Plan | MissionError]:
            current = planner.on(with_blockage(mapped, blockage)) if stale else planner
            try:
                return current, current.plan(monitor, point, cancelled=cancelled)
            except MissionError as error:
                return current, error

        return run

    def adopt(self, found: tuple[Planner, Plan | MissionError]) -> None:
        """Take up the result of `search`."""
        self.planner, plan = found
        self._blockage_is_new = False
        if isinstance(plan, MissionError):
            seen = "the laser found the way blocked, and now " if len(self.blockage) else ""
            self.end(type(plan)(f"{seen}{plan}", plan.code) if seen else plan)
            return
        if self.plan and plan.waits_for != self.plan.waits_for:
            self._waiting_since = None
        self.plan, self.first_plan = plan, self.first_plan or plan
        laps_left = max(math.ceil(self._laps - self._earlier_laps - 1e-9), 0) if self._laps else None
        self.itinerary = Itinerary(plan, self._mapped.arena, laps_left)
        self._go_on()

    def arrived(self, time: float) -> None:
        """Note that the orders are carried out and the robot has stopped."""
        if self.phase is not Phase.DRIVING or self.itinerary is None:
            return
        plan = self.itinerary.plan
        if not self.itinerary.orders_seen:
            self._retry("the robot stops short of the region that it drives to")
        elif self._dwell_owed:
            self._hold(Phase.DWELLING, time + self._dwell_owed)
        elif not self.itinerary.finished:
            self._go_on()
        elif plan.waits_for:
            # Counted from the first wait for these, so that an unrelated event does not renew the patience.
            self._waiting_since = time if self._waiting_since is None else self._waiting_since
            self._hold(Phase.WAITING, self._waiting_since + self._patience)
        elif plan.cycle or self.monitor.satisfied_by_staying:
            self.end(None)
        else:
            self._retry("the plan was driven, but staying here does not satisfy the formula")

    def blocked(self, returns: np.ndarray) -> None:
        """Note that the robot makes no progress. `returns` are the (k, 2) points that its laser sees."""
        if self.phase is not Phase.DRIVING:
            return
        found = unmapped(self.planner.roadmap, np.reshape(returns, (-1, 2)))
        self._blockages += 1
        if len(found) and self._blockages <= MAX_BLOCKAGES:
            self.blockage = np.concatenate([self.blockage, found])
            self._blockage_is_new = True
            self._drop_plan()
        else:
            self._retry("the robot makes no progress")

    def displaced(self) -> None:
        """Note that the pose has jumped, which may have made another plan the best."""
        self._drop_plan()

    def tick(self, time: float) -> None:
        """Let time pass."""
        if self.phase is Phase.DWELLING and time >= self._deadline:
            self._dwell_owed = 0.0
            self._go_on()
        elif self.phase is Phase.WAITING and time >= self._deadline and self.plan:
            events = " or ".join(sorted(self.plan.waits_for))
            message = f"waited {self._patience:g} s for {events} to change"
            self.end(MissionError(message, Code.OUT_OF_PATIENCE))

    def pause(self) -> None:
        """Stop the robot and keep the progress. The word is still monitored."""
        if self.phase is not Phase.ENDED:
            self._drop_plan()
            self._hold(Phase.PAUSED, math.inf)
            self._waiting_since = None

    def resume(self) -> None:
        if self.phase is Phase.PAUSED:
            self.phase = Phase.PLANNING

    def end(self, error: MissionError | None) -> None:
        """End the mission, in success if there is no error. Only the first ending counts."""
        if self.phase is not Phase.ENDED:
            self._hold(Phase.ENDED, math.inf)
            self.error = error

    def _go_on(self) -> None:
        if self.itinerary is None:
            self.phase = Phase.PLANNING
        else:
            self.phase = Phase.DRIVING
            self.orders = self.itinerary.next_orders(stay=self._dwell_owed > 0)

    def _hold(self, phase: Phase, deadline: float) -> None:
        self.phase, self.orders, self._deadline = phase, None, deadline
        self.revision += 1

    def _drop_plan(self) -> None:
        self._earlier_laps, self.itinerary = self.laps_driven, None
        self.revision += 1
        dwelling = self.phase is Phase.DWELLING and self._dwell_owed > 0
        if not dwelling and self.phase not in (Phase.PAUSED, Phase.ENDED):
            self._hold(Phase.PLANNING, math.inf)

    def _retry(self, cause: str) -> None:
        self._fruitless_plans += 1
        if self._fruitless_plans < MAX_FRUITLESS_PLANS:
            self._drop_plan()
        else:
            self.end(MissionError(f"{cause}, after {MAX_FRUITLESS_PLANS} plans", Code.STALLED))

    def _violated(self, how: str, *, forced: bool = False) -> None:
        letter, ending = self.word[-1], " ".join(map(spell, list(self.word)[-8:]))
        if forced:
            cause, code = "an event changed too late for the robot to stop, which", Code.VIOLATED_BY_EVENT
        else:
            cause, code = f"{how} {spell(letter) if letter else 'bare floor'}, which", Code.VIOLATED
        self.end(MissionError(f"{cause} violates {self.monitor.formula}; the word ends {ending}", code))
