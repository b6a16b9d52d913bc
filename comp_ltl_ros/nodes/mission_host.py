"""Joins a mission's runner to the other nodes, the user's server and the record. It can outlive its goal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from comp_ltl_ros.errors import NODE_GONE, Code, MissionError
from comp_ltl_ros.mission.carrying import carried_counts
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.labeler import Reading
from comp_ltl_ros.mission.request import Request, first_state
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import (
    Acted,
    Battery,
    Fail,
    Input,
    MissionState,
    Pause,
    Phase,
    Planned,
    Resume,
    Tick,
)
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.battery import BatterySource
from comp_ltl_ros.nodes.executor_link import ExecutorLink
from comp_ltl_ros.nodes.goals import Workers, spawn
from comp_ltl_ros.nodes.markers import PlanDisplay
from comp_ltl_ros.nodes.messages import LEASE_LOST, NOT_READY
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.perform_link import PerformLink
from comp_ltl_ros.nodes.word_feed import LETTERS_LOST, WordFeed
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.record.missions import MissionRecord
from comp_ltl_ros.record.site import Site
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter

CURABLE = (*NODE_GONE, Code.NO_ACTION_SERVER)  # these end a goal, but only hold its mission


class Move(NamedTuple):
    """All that is needed to go on in another arena."""

    site: Site
    planner: Planner
    mission: Mission | None  # the running one, in that arena
    cause: str


class MissionHost:
    """Has one mission at most. When a node is lost, that is `held`: paused until someone resumes it.

    `on_stop` is called when a mission ends or is held, `on_pose` for each good pose, and `on_change` when
    the arena begins or ceases to be `changing`.
    """

    def __init__(
        self,
        node: ArenaNode,
        planner: Planner,
        record: MissionRecord,
        *,
        on_stop: Callable[[Runner, MissionError | None], None],
        on_pose: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        self.runner: Runner | None = None
        self.held = self.changing = False
        self.planner, self.record, self.display = planner, record, PlanDisplay(node)
        self.patience, self.battery = parameter(node, "patience"), BatterySource(node)
        self.feed = WordFeed(
            node, on_reading=self._read, on_pose=self._tick, on_restart=self.interrupt, on_break=self.end
        )
        self.server = PerformLink(node, self.battery, on_answer=self._take_answer, on_fault=self.interrupt)
        self._link: ExecutorLink | None = None
        if parameter(node, "executor") != "none":
            self._link = ExecutorLink(
                node, planner.roadmap, on_report=self._proceed, on_lost=self._lose_executor
            )
        self._node, self._on_stop, self._on_pose, self._on_change = node, on_stop, on_pose, on_change
        self._replanner, self._outage = Workers(node, 1), Outage(node)
        self._shown: Plan | None = None
        self._move: Move | None = None
        self._user_paused = False
        if left := record.unfinished(planner, self.patience):
            self.feed.continue_after(left.cursor, left.state.progress.letter.difference(record.work.counters))
            self.runner, self.held = self._runner_for(left.mission, left.state, left.word), True
            node.get_logger().info(f"paused, until `comp-ltl resume`: {left.mission.formula}")
        self.server.follow(record.work.action)

    @property
    def active(self) -> bool:
        return self.runner is not None and not self.held

    @property
    def only_monitors(self) -> bool:
        """Whether something else drives the robot."""
        return self._link is None

    def fault(self, *, drives: bool = True) -> MissionError | None:
        fault = self.feed.fault() or self.record.work.fault()
        if fault or self._link is None:
            return fault
        return (self._link.fault() if drives else None) or self.battery.fault()

    def is_down(self, name: str) -> bool:
        """Say whether the labeler or the executor is missing."""
        if name == "region_labeler":
            return self.feed.is_silent
        return self._link is None or self._link.fault() is not None

    def watch(self) -> None:
        self.server.watch(self.feed.time)
        fault = None if self.changing else self.fault()
        if self.active and self._outage.too_long(fault) and fault:
            # The loss of a node can hold up the others' messages, so it is the likelier cause.
            self.interrupt((self._link and self._link.fault()) or fault)

    def first_state(self, mission: Mission, asked: float) -> MissionState:
        """Return the state in which a mission would begin now. Its deadlines count from `asked`."""
        feed, work, level = self.feed, self.record.work, self.battery.level
        state = first_state(
            mission,
            feed.letter,
            feed.point,
            feed.time,
            counts=work.counts,
            battery=1.0 if level is None else level,
            acting=work.action.intent if work.action else None,
            awaits_answer=work.awaits_answer,
        )
        spent = max(feed.time - asked, 0.0)
        due = tuple(None if time is None else time - spent for time in state.progress.due)
        return replace(state, progress=replace(state.progress, due=due))

    def start(self, request: Request, mission: Mission, state: MissionState, plan: Plan | None) -> None:
        """Begin a mission, once the last has ended. Without a `plan` from here, one is made."""
        self.record.begin(request, mission, state, self.feed.cursor)
        self.runner, self._outage = self._runner_for(mission, state), Outage(self._node)
        self._user_paused = False
        self.runner.handle(self._latest_pose())  # which may be too near to a border for that plan
        if plan:
            self.runner.handle(Planned(plan, state.revision))
        self._proceed()

    def add(self, addition: Request, mission: Mission) -> None:
        """Go on with the mission that `with_added` has made of the running one."""
        assert self.runner is not None
        self.record.amend(mission, addition)
        self.runner.change(mission, f"{addition.formula} was added")
        self._proceed()

    def pause(self) -> str:
        formula, self._user_paused = self.running_formula(), True
        self._handle(Pause())
        self.server.withdraw()
        return f"paused {formula}"

    def resume(self) -> str:
        self._node.inputs.catch_up()
        formula = self.running_formula()
        if self.changing:
            raise MissionError(f"{NOT_READY}the arena is changing")
        if (fault := self.fault()) and (self.held or fault.code in NODE_GONE):
            raise MissionError(f"{NOT_READY}{fault}")
        if self.held:
            self.held, self._outage = False, Outage(self._node)
        self._user_paused = False
        self._handle(Resume())
        return f"resumed {formula}"

    def interrupt(self, error: MissionError) -> None:
        """Hold the mission if the error is the loss of a node or a server, and otherwise end it."""
        if error.code not in CURABLE:
            self.end(error)
        elif self.runner and not self.held:
            self.held = True
            self.runner.handle(Pause(str(error)))
            self.server.withdraw()
            hint = "the mission is paused, and `comp-ltl resume` goes on with it"
            self._stopped(self.runner, MissionError(f"{error}; {hint}", error.code))

    def end(self, error: MissionError) -> None:
        self._handle(Fail(error))

    def running_formula(self) -> str:
        if self.runner:
            return str(self.runner.mission.formula)
        last, lost = self.record.latest, self.record.store.lost
        cause = lost or (last and last.code != Code.OK.name and f"the last one has ended: {last.message}")
        raise MissionError("no mission is running" + (f"; {cause}" if cause else ""))

    def check_fit(self, arena: Arena) -> None:
        """Raise an InputError unless the counters can be carried over to another arena."""
        carried_counts(self._node.arena, arena, self.record.work.counts)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Keep the robot at rest, and let no mission begin, while the arena changes."""
        self.changing = True
        self._on_change()
        self._handle(Pause("the arena is changing"))
        try:
            yield
        finally:
            self.changing, self._move, self._outage = False, None, Outage(self._node)
            if not (self.held or self._user_paused):
                self._handle(Resume())
            self._on_change()

    def expect(self, move: Move) -> None:
        """Go over to another arena: with a mission at the labeler's first letter there, or else at once."""
        self._move = move
        if self.runner is None:
            self._make_move(move, None)

    def _make_move(self, move: Move, reading: Reading | None) -> None:
        try:
            self.check_fit(move.site.arena)
        except MissionError as error:  # an action has succeeded since the last check
            self.end(error)
        self._node.site, self.planner, self._move = move.site, move.planner, None
        if self._link:
            self._link.mapped = move.planner.roadmap
        self.record.move_to(move.site, move.mission if self.runner else None)
        if self.runner and move.mission:
            self.runner.change(move.mission, move.cause, move.planner, reading)
            self._proceed()

    def _read(self, reading: Reading) -> None:
        if self._move and self.feed.arena == self._move.site.arena.digest:
            self._make_move(self._move, reading)
        elif self.feed.arena == self._node.arena.digest:
            self._handle(reading)
        else:
            self.end(MissionError(LETTERS_LOST, Code.NODE_LOST))

    def _take_answer(self, answer: Acted) -> None:
        self.record.note_answer(answer, self._node.arena, self.feed.time)
        self._handle(answer)

    def _lose_executor(self, error: MissionError) -> None:
        """The lease is withheld while the feed has a fault. If it runs out then, that fault is the cause."""
        self.interrupt((str(error) == LEASE_LOST and self.feed.fault()) or error)

    def _runner_for(self, mission: Mission, state: MissionState, word: Iterable[Letter] = ()) -> Runner:
        return Runner(
            mission,
            state,
            self.planner,
            self._link,
            word=word,
            background=self._in_background,
            on_change=lambda state, notes: self.record.update(state, notes, self.feed.cursor),
            perform=lambda _intent: self.server.request(self.record.work.action),
        )

    def _tick(self) -> None:
        self._on_pose()
        if self.runner and (level := self.battery.level) is not None and level != self.runner.state.battery:
            self.runner.handle(Battery(level))
        self._handle(self._latest_pose())

    def _latest_pose(self) -> Tick:
        feed, is_ball = self.feed, self._node.robot.drive == "force"
        return Tick(feed.point, feed.time, feed.reported_error, None if is_ball else feed.yaw)

    def _handle(self, happening: Input) -> None:
        if self.runner:
            self.runner.handle(happening)
            self._proceed()

    def _proceed(self) -> None:
        if (runner := self.runner) is None:
            return
        if not self.feed.fault():
            runner.proceed()
        if runner.state.phase is Phase.ENDED:
            self.runner, self.held = None, False
            self.server.abandon()
            self._stopped(runner, runner.error)
        elif runner.plan and runner.plan is not self._shown and not self.held:
            self._shown = runner.plan
            self.display.show(runner.plan)

    def _stopped(self, runner: Runner, error: MissionError | None) -> None:
        self._shown = None
        self.display.show(Plan(()))
        self._on_stop(runner, error)

    def _in_background(self, work: Callable[[], Callable[[], None]]) -> None:
        runner = self.runner

        async def search() -> None:
            (await self._replanner.run(work))()
            self._proceed()

        spawn(self._node, search, lambda error: self.end(error) if self.runner is runner else None)
