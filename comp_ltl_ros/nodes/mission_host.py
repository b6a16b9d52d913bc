"""Joins a mission's runner to the labeler, the executor and the record. A mission can outlive its goal."""

from collections.abc import Callable, Iterable

from comp_ltl_ros.errors import NODE_GONE, Code, MissionError
from comp_ltl_ros.logic.monitor import Monitor
from comp_ltl_ros.mission.definition import Mission
from comp_ltl_ros.mission.progress import begin
from comp_ltl_ros.mission.runner import Runner
from comp_ltl_ros.mission.state import Fail, Input, MissionState, Pause, Phase, Planned, Resume, Tick
from comp_ltl_ros.nodes.arena_node import ArenaNode, Outage
from comp_ltl_ros.nodes.executor_link import ExecutorLink
from comp_ltl_ros.nodes.goals import Workers, spawn
from comp_ltl_ros.nodes.markers import PlanDisplay
from comp_ltl_ros.nodes.messages import LEASE_LOST, NOT_READY, roadmap_digest
from comp_ltl_ros.nodes.parameters import parameter
from comp_ltl_ros.nodes.word_feed import WordFeed
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.planning.planner import Planner
from comp_ltl_ros.record.missions import MissionRecord
from comp_ltl_ros.world.cells import Letter


class MissionHost:
    """Has one mission at most. When a node is lost, that is `held`: paused until someone resumes it.

    `on_stop` is called when a mission ends or is held, and `on_pose` for each good pose.
    """

    def __init__(
        self,
        node: ArenaNode,
        planner: Planner,
        *,
        on_stop: Callable[[Runner, MissionError | None], None],
        on_pose: Callable[[], None],
    ) -> None:
        self.runner: Runner | None = None
        self.held = False
        self.record, self.display = MissionRecord(node.state_dir), PlanDisplay(node)
        self.feed = WordFeed(
            node, on_reading=self._handle, on_pose=self._tick, on_restart=self.interrupt, on_break=self.end
        )
        self._link: ExecutorLink | None = None
        if parameter(node, "executor") != "none":
            digest = roadmap_digest(planner.roadmap)
            self._link = ExecutorLink(node, digest, on_report=self._proceed, on_lost=self._lose_executor)
        self._node, self._planner, self._on_stop, self._on_pose = node, planner, on_stop, on_pose
        self._patience = parameter(node, "patience")
        self._replanner, self._outage = Workers(node, 1), Outage(node)
        self._shown: Plan | None = None
        if left := self.record.unfinished(planner, self._patience):
            self.feed.continue_after(left.cursor, left.state.progress.letter)
            self.runner, self.held = self._runner_for(left.mission, left.state, left.word), True
            node.get_logger().info(f"paused, until `comp-ltl resume`: {left.mission.monitor.formula}")

    @property
    def active(self) -> bool:
        return self.runner is not None and not self.held

    @property
    def only_monitors(self) -> bool:
        """Whether something else drives the robot."""
        return self._link is None

    def fault(self, *, drives: bool = True) -> MissionError | None:
        return self.feed.fault() or (self._link.fault() if drives and self._link else None)

    def watch(self) -> None:
        fault = self.fault()
        if self.active and self._outage.too_long(fault) and fault:
            # The loss of a node can hold up the others' messages, so it is the likelier cause.
            self.interrupt((self._link and self._link.fault()) or fault)

    def start(self, formula: str, monitor: Monitor, laps: int, plan: Plan | None) -> None:
        """Begin a mission, once the last has ended. Without a `plan` from here, one is made."""
        feed, mission = self.feed, Mission(self._planner.roadmap, monitor, laps, self._patience)
        state = MissionState(begin(mission, feed.letter, feed.point), feed.point, feed.time)
        self.record.begin(formula, mission, state, feed.cursor)
        self.runner, self._outage = self._runner_for(mission, state), Outage(self._node)
        self.runner.handle(self._latest_pose())  # which may be too near to a border for that plan
        if plan:
            self.runner.handle(Planned(plan, state.revision))
        self._proceed()

    def pause(self) -> str:
        formula = self.running_formula()
        self._handle(Pause())
        return f"paused {formula}"

    def resume(self) -> str:
        self._node.inputs.catch_up()
        formula = self.running_formula()
        if (fault := self.fault()) and (self.held or fault.code in NODE_GONE):
            raise MissionError(f"{NOT_READY}{fault}")
        if self.held:
            self.held, self._outage = False, Outage(self._node)
        self._handle(Resume())
        return f"resumed {formula}"

    def interrupt(self, error: MissionError) -> None:
        """Hold the mission if the error is the loss of a node, and otherwise end it."""
        if error.code not in NODE_GONE:
            self.end(error)
        elif self.runner and not self.held:
            self.held = True
            self.runner.handle(Pause(str(error)))
            hint = "the mission is paused, and `comp-ltl resume` goes on with it"
            self._stopped(self.runner, MissionError(f"{error}; {hint}", error.code))

    def end(self, error: MissionError) -> None:
        self._handle(Fail(error))

    def running_formula(self) -> str:
        if self.runner:
            return str(self.runner.mission.monitor.formula)
        last, lost = self.record.latest, self.record.store.lost
        cause = lost or (last and last.code != Code.OK.name and f"the last one has ended: {last.message}")
        raise MissionError("no mission is running" + (f"; {cause}" if cause else ""))

    def _lose_executor(self, error: MissionError) -> None:
        """The lease is withheld while the feed has a fault. If it runs out then, that fault is the cause."""
        self.interrupt((str(error) == LEASE_LOST and self.feed.fault()) or error)

    def _runner_for(self, mission: Mission, state: MissionState, word: Iterable[Letter] = ()) -> Runner:
        return Runner(
            mission,
            state,
            self._planner,
            self._link,
            word=word,
            background=self._in_background,
            on_change=lambda state, notes: self.record.update(state, notes, self.feed.cursor),
        )

    def _tick(self) -> None:
        self._on_pose()
        self._handle(self._latest_pose())

    def _latest_pose(self) -> Tick:
        return Tick(self.feed.point, self.feed.time, self.feed.reported_error)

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
