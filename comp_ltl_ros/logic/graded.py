"""Graded tasks: named rewards for ending in an arena's regions, and the file that defines them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, TypeAdapter

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.logic.algebra import Bounds, compose
from comp_ltl_ros.logic.formula import Formula, parse_task, proposition
from comp_ltl_ros.world.arena import EXAMPLES, Arena
from comp_ltl_ros.world.arena_file import Name
from comp_ltl_ros.world.document import Document, Place, Section, read_document
from comp_ltl_ros.world.shapes import Flags, Floats

MAX_REWARD = 1e6
_ROUNDING = 1e-9  # of the span of the bounds

Grades = Mapping[Formula, float]  # the reward for ending where a condition holds; the highest counts


@dataclass(frozen=True, eq=False)
class TaskSet:
    """What the names in a task are worth, in metres. A proposition earns the upper bound where it holds."""

    bounds: Bounds
    graded: Mapping[str, Grades] = field(default_factory=dict)
    metres_per_reward: float = 1.0

    def parse(self, text: str, arena: Arena) -> Formula:
        return parse_task(text, arena.propositions.union(self.graded))

    def primitives(self, task: Formula, goals: Sequence[Collection[str]]) -> dict[str, Floats]:
        """Return the rewards of each name in a task, for goals at which the given names hold."""
        return {name: self._primitive(name, goals) for name in task.names}

    def rewards(self, task: Formula, goals: Sequence[Collection[str]]) -> Floats:
        """Return the composed task's reward for ending at each goal."""
        composed = compose(task, self.primitives(task, goals).__getitem__, self.bounds)
        return np.broadcast_to(composed, len(goals))

    def wanted(self, rewards: Floats) -> Flags:
        """Say which rewards are worth any drive. The lower bound is not, however near its goal."""
        return rewards > self.bounds.low + _ROUNDING * (self.bounds.high - self.bounds.low)

    def _primitive(self, name: str, goals: Sequence[Collection[str]]) -> Floats:
        grades = self.graded.get(name, {proposition(name): self.bounds.high}).items()
        earned = ([reward for condition, reward in grades if condition.holds_in(goal)] for goal in goals)
        return np.array([max(rewards, default=self.bounds.low) for rewards in earned], float)


BOOLEAN = TaskSet(Bounds(-1e6, 0.0))  # wide enough to hold a plan's preference among entry points


def _rising_pair(bounds: list[float]) -> list[float]:
    if len(bounds) != 2 or bounds[0] >= bounds[1]:
        raise ValueError("expected [lowest reward, highest reward], such as [0, 1]")
    return bounds


Reward = Annotated[float, Field(ge=-MAX_REWARD, le=MAX_REWARD, allow_inf_nan=False)]


class TaskFile(Section):
    """Graded tasks over the names of one arena."""

    bounds: Annotated[list[Reward], AfterValidator(_rising_pair)] = Field(
        [0.0, 1.0], description="the lowest and the highest reward"
    )
    metres_per_reward: float = Field(
        20.0, gt=0, le=MAX_REWARD, description="the drive that a reward of 1 more is worth"
    )
    tasks: dict[str, dict[str, Reward]] = Field(description="for each task, conditions and their rewards")


def load_tasks(source: str | Path | None, arena: Arena) -> TaskSet:
    """Read a file of graded tasks, or the shipped example of that name. With none, tasks are Boolean."""
    if source is None:
        return BOOLEAN
    examples = {path.stem: path for path in (EXAMPLES / "tasks").glob("*.yaml")}
    document = read_document(source if Path(source).is_file() else examples.get(str(source), source))
    _refuse_blanks(document)
    file = document.validate(TaskFile)
    graded: dict[str, Grades] = {}
    for key in file.tasks:
        try:
            name = TypeAdapter(Name).validate_python(key)
        except ValueError:
            raise document.error(("tasks", key), "no task expression could spell this name") from None
        if name in arena.propositions or name in graded:
            owner = "another task" if name in graded else "a region or event"
            raise document.error(("tasks", key), f"{owner} already has this name; choose another")
        graded[name] = _grades(document, file, key, arena)
    return TaskSet(Bounds(*(file.metres_per_reward * b for b in file.bounds)), graded, file.metres_per_reward)


def _refuse_blanks(document: Document) -> None:
    """A document drops keys that have no value, which here would silently make a region worthless."""
    for place in document.lines:
        if place[:1] == ("tasks",) and len(place) <= 3 and "<<" not in place:
            parent = document.content
            for step in place[:-1]:
                parent = parent[step]
            if isinstance(parent, dict) and parent.get(place[-1], {}) == {}:
                cause = "give a reward, such as 0.4" if len(place) == 3 else "this lists nothing"
                raise document.error(place, cause)


def _grades(document: Document, file: TaskFile, task: str, arena: Arena) -> Grades:
    (low, high), grades = file.bounds, {}
    for text, reward in file.tasks[task].items():
        place = ("tasks", task, text)
        condition = _condition(document, place, text, arena)
        if condition in grades:
            raise document.error(place, f"{condition} already has a reward in this task")
        if not low <= reward <= high:
            cause = f"{reward:g} is not between {low:g} and {high:g}; set `bounds: [lowest, highest]`"
            raise document.error(place, cause)
        grades[condition] = file.metres_per_reward * reward
    return grades


def _condition(document: Document, place: Place, text: str, arena: Arena) -> Formula:
    try:
        condition = proposition(text) if text in arena.propositions else parse_task(text, arena.propositions)
    except InputError as error:
        raise document.error(place, str(error).removeprefix("formula, ")) from None
    if others := sorted(condition.names - arena.propositions.difference(arena.events)):
        raise document.error(place, f"{others[0]} is not the name or label of a region")
    return condition
