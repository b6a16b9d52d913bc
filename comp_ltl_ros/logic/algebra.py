"""The task algebra: one set of operators for rewards and for world value functions.

Or is `max`, and is `min`, and not is `MAX + MIN - x`, for any values between the bounds. They may be
numbers, or numpy arrays or torch tensors of any shape.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, TypeAlias

from comp_ltl_ros.logic.formula import Formula

Values: TypeAlias = Any  # a number, a numpy array or a torch tensor


@dataclass(frozen=True, eq=False)
class Bounds:
    """The values of the worst task and of the best, which are `false` and `true`."""

    low: Values
    high: Values


def disjunction(one: Values, other: Values) -> Values:
    if isinstance(one, Real):
        return max(one, other) if isinstance(other, Real) else other.clip(min=one)
    return one.clip(min=other)


def conjunction(one: Values, other: Values) -> Values:
    if isinstance(one, Real):
        return min(one, other) if isinstance(other, Real) else other.clip(max=one)
    return one.clip(max=other)


def negation(values: Values, bounds: Bounds) -> Values:
    return bounds.high + bounds.low - values


def compose(task: Formula, primitive: Callable[[str], Values], bounds: Bounds) -> Values:
    """Return the values of a task expression, given those of each name in it."""
    if task.op == "name":
        return primitive(task.name)
    parts = [compose(part, primitive, bounds) for part in task.args]
    match task.op:
        case "true":
            return bounds.high
        case "false":
            return bounds.low
        case "!":
            return negation(parts[0], bounds)
        case "&":
            return reduce(conjunction, parts)
        case "|":
            return reduce(disjunction, parts)
        case "->":
            return disjunction(negation(parts[0], bounds), parts[1])
        case "<->":
            neither = conjunction(negation(parts[0], bounds), negation(parts[1], bounds))
            return disjunction(conjunction(parts[0], parts[1]), neither)
    raise ValueError(f"{task} is not a Boolean expression")


def world_values(task: Formula, reach: Values, reward: Callable[[str], Values], bounds: Bounds) -> Values:
    """Compose the world value functions of tasks that differ only in the reward for ending at each goal.

    `reach` is the return of getting to each goal, which all such tasks share.
    """
    return compose(task, lambda name: reach + reward(name), Bounds(reach + bounds.low, reach + bounds.high))
