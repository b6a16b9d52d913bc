"""Reads an arena file's rules, counters and actions, and checks them against its names."""

from collections.abc import Collection

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.logic.formula import Formula, parse_formula
from comp_ltl_ros.world.arena_file import ArenaFile
from comp_ltl_ros.world.document import Document, Place
from comp_ltl_ros.world.work import Action, Counter


def read_work(
    document: Document, file: ArenaFile, labels: Collection[str]
) -> tuple[tuple[Formula, ...], tuple[Counter, ...], tuple[Action, ...]]:
    """Return the rules, counters and actions of a file whose regions have these labels."""
    kinds = dict.fromkeys(labels, "a region") | dict.fromkeys(file.events, "an event")
    for key, kind, entries in (
        ("counters", "a counter", file.counters),
        ("actions", "an action", file.actions),
    ):
        for name in entries:
            if name in kinds:
                raise document.error((key, name), f"{name} is already the name of {kinds[name]}")
            kinds[name] = kind

    def formula(text: str, place: Place) -> Formula:
        try:
            return parse_formula(text, kinds)
        except InputError as error:
            raise document.error(place, str(error)) from None

    def condition(text: str, place: Place) -> Formula:
        parsed = formula(text, place)
        if not parsed.is_boolean:
            raise document.error(place, "this must be Boolean, with no temporal operator")
        if named := sorted(parsed.names.intersection(file.actions)):
            raise document.error(
                place, f"{named[0]} is an action; to remember that it was done, use a counter"
            )
        return parsed

    actions = []
    for name, entry in file.actions.items():
        for counter, change in entry.changes.items():
            place = ("actions", name, "changes", counter)
            if counter not in file.counters:
                raise document.error(place, f"there is no counter {counter}; add it under `counters`")
            if abs(change) > (most := file.counters[counter].max):
                raise document.error(
                    place, f"{counter} runs from 0 to {most}, so it cannot change by {change}"
                )
        at, needs = (condition(getattr(entry, key), ("actions", name, key)) for key in ("at", "needs"))
        actions.append(Action(name, at, needs, tuple(entry.changes.items()), entry.seconds, entry.recharge))
    rules = tuple(formula(text, ("rules", index)) for index, text in enumerate(file.rules))
    counters = tuple(
        Counter(name, entry.start, entry.max, entry.shared) for name, entry in file.counters.items()
    )
    return rules, counters, tuple(actions)
