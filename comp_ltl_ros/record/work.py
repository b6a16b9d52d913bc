"""What outlives missions: the counters, the closings, and an action whose outcome is still open."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from comp_ltl_ros.errors import Code, InputError, MissionError
from comp_ltl_ros.mission.progress import Intent, Progress
from comp_ltl_ros.record.site import Closing, Site
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.work import Counts


@dataclass(frozen=True)
class OpenAction:
    intent: Intent
    began: float  # its mission's start, by the poses' clock
    goal_id: uuid.UUID = field(default_factory=uuid.uuid4)  # of the one goal that ever asks for it
    unknown: bool = False  # whether the server can no longer be relied on to tell the outcome


@dataclass(frozen=True)
class Work:
    counters: dict[str, int | None] = field(default_factory=dict)  # None where a value has been lost
    closings: tuple[Closing, ...] = ()
    action: OpenAction | None = None

    @property
    def counts(self) -> Counts:
        """The values in the arena's order. They mean something only if there is no `fault`."""
        return tuple(count or 0 for count in self.counters.values())

    @property
    def awaits_answer(self) -> bool:
        return self.action is not None and not self.action.unknown

    def fault(self) -> MissionError | None:
        if names := [name for name, count in self.counters.items() if count is None]:
            cause = f"the record has no value that fits the counter {', '.join(names)}"
            return MissionError(f"{cause}; set each with `comp-ltl counter NAME VALUE`", Code.BAD_RECORD)
        return None

    def fields(self) -> dict[str, Any]:
        """Return what `status` and `history` show of it."""
        closings = [{"name": closing.name, **closing.shape} for closing in self.closings]
        shown: dict[str, Any] = {"counters": self.counters, "closings": closings}
        if action := self.action:
            name, labels = action.intent.action, sorted(action.intent.labels)
            shown["action"] = {"name": name, "labels": labels, "unknown": action.unknown}
        return shown

    def at(self, site: Site, *, lost: bool = False) -> "Work":
        """Return the work at another site. A new counter has its start, unless the values are `lost`."""
        counters: dict[str, int | None] = {}
        for counter in site.arena.counters:
            count = None if lost else self.counters.get(counter.name, counter.start)
            counters[counter.name] = count if count is not None and count <= counter.max else None
        return Work(counters, site.closings, None if lost else self.action)

    def after(self, arena: Arena, progress: Progress, began: float) -> "Work":
        """Take the counts and the open action from the mission that began at that time."""
        action = self.action
        if progress.acting != (action and action.intent):
            action = progress.acting and OpenAction(progress.acting, began)
        names = (counter.name for counter in arena.counters)
        return Work(dict(zip(names, progress.counts, strict=True)), self.closings, action)

    def settled(self, arena: Arena, *, done: bool) -> "Work":
        """Close the open action."""
        assert self.action is not None
        counts = self.action.intent.applied(arena, self.counts) if done else self.counts
        pairs = zip(self.counters.items(), counts, strict=True)
        return Work({name: None if old is None else new for (name, old), new in pairs}, self.closings)

    def with_count(self, arena: Arena, name: str, value: int) -> "Work":
        limits = {counter.name: counter.max for counter in arena.counters}
        if name not in limits:
            known = f"its counters are {', '.join(limits)}" if limits else "it has no counters"
            raise InputError(f"the arena has no counter {name}; {known}", Code.UNKNOWN_NAME)
        if not 0 <= value <= limits[name]:
            raise InputError(f"{name} counts from 0 to {limits[name]}, so it cannot be {value}")
        return replace(self, counters=self.counters | {name: value})
