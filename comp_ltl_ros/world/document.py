"""YAML files, read into validated models, with errors that point to a line."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from comp_ltl_ros.errors import InputError, LimitError

MAX_BYTES = 8_000_000
MAX_DEPTH = 20
MAX_VALUES = 1_000_000  # counted with aliases expanded

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=pydantic.BaseModel)


class Section(pydantic.BaseModel):
    """A mapping in a user's file. An unknown key is an error, since it is usually a typo."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


@dataclass(frozen=True)
class Document:
    """A file's content. Scalars stay text until a model says what they are, so `no` is not False."""

    content: Any
    name: str
    lines: dict[Place, int] = field(default_factory=dict)

    def error(self, place: Place, cause: str) -> InputError:
        """Return the error for a fault at a place such as ("regions", 2, "circle")."""
        known = (place[:size] for size in range(len(place), 0, -1) if place[:size] in self.lines)
        line = self.lines.get(next(known, ()))
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
        where = self.name + (f", line {line}" if line and place else "") + (f", {path}" if path else "")
        return InputError(f"{where}: {cause}")

    def validate(self, model: type[Model]) -> Model:
        """Return the content as the model, or raise the error for its first fault."""
        try:
            return model.model_validate(self.content)
        except pydantic.ValidationError as error:
            # A misspelt key also makes the right one missing; the misspelling is the cause.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            raise self.error(fault["loc"], _describe(fault, model)) from None


def read_document(path: str | Path) -> Document:
    """Read a YAML file within the limits on its size."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    builder = _Builder(Document(None, str(path)), yaml.parse(data, yaml.CBaseLoader))
    try:
        return Document(builder.root(), str(path), builder.document.lines)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # newer libyaml looks ahead into a limit of its own
            raise _too_deep(str(path)) from None
        mark = error.problem_mark
        where = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        line = b"".join(data.splitlines()[mark.line : mark.line + 1]) if mark else b""
        advice = f" in {line[:60].decode(errors='replace')!r}"
        advice += "; indent with spaces, not tabs" if b"\t" in line else ""
        advice += "; the file has no-break spaces, so retype them" if "\xa0".encode() in data else ""
        raise InputError(f"{path}{where}: not valid YAML: {error.problem}{advice}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: not UTF-8 text at byte {error.position}; save it as UTF-8") from None


def _too_deep(name: str) -> LimitError:
    return LimitError(f"{name} is nested deeper than the limit of {MAX_DEPTH}")


class _Builder:
    """Turns YAML events into lists, dicts and text, which a loader would do without the limits."""

    def __init__(self, document: Document, events: Iterator[Any]) -> None:
        self.document = document
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def root(self) -> Any:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        contents = [content for _ in starts if (content := self.value(next(self.events), ()))]
        if len(contents) != 1:
            raise self.document.error((), "holds several YAML documents" if contents else "the file is empty")
        return contents[0]

    def value(self, event: Any, place: Place) -> Any:
        self.document.lines.setdefault(place, event.start_mark.line + 1)
        before = self.values
        self.values += 1
        if len(place) > MAX_DEPTH:
            raise _too_deep(self.document.name)
        if self.values > MAX_VALUES:
            raise LimitError(f"{self.document.name} holds more than the limit of {MAX_VALUES:,} values")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.document.error(place, f"*{event.anchor} comes before the end of its anchor")
            content, size = self.anchors[event.anchor]
            self.values += size
            return content
        self.refuse_tag(event, place)
        if isinstance(event, yaml.ScalarEvent):
            content = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            content = [self.value(item, (*place, index)) for index, item in enumerate(self.children())]
        else:
            content = self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = (content, self.values - before)
        return content

    def refuse_tag(self, event: Any, place: Place) -> None:
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise self.document.error(place, f"YAML reads {event.tag} as a tag; put the text in quotes")

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, place: Place) -> dict[str, Any]:
        content: dict[str, Any] = {}
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent) or key.start_mark is None:
                raise self.document.error(place, "a key must be plain text")
            here = (*place, key.value)
            self.document.lines[here] = key.start_mark.line + 1
            self.refuse_tag(key, here)
            if key.value in content:
                raise self.document.error(here, "this key is repeated")
            event = next(self.events)
            value = self.value(event, here)
            blank = isinstance(event, yaml.ScalarEvent) and not event.style and value in ("", "~", "null")
            content[key.value] = None if blank else value
        merged = content.pop("<<", None) or []
        for parent in merged if isinstance(merged, list) else [merged]:
            if not isinstance(parent, dict):
                raise self.document.error((*place, "<<"), "only mappings can be merged")
            content = parent | content
        return {key: value for key, value in content.items() if value is not None}


def _describe(fault: Any, model: type[pydantic.BaseModel]) -> str:
    """Say what a validation fault means to someone who edits the file."""
    match fault["type"]:
        case "extra_forbidden":
            schema = model.model_json_schema()
            sections = [schema, *schema.get("$defs", {}).values()]
            keys = {key for section in sections for key in section.get("properties", {})}
            close = difflib.get_close_matches(str(fault["loc"][-1]).lower(), keys - {fault["loc"][-1]}, 1)
            return "unknown key" + (f"; did you mean {close[0]}?" if close else "")
        case "missing":
            return "this is missing"
        case "model_type" | "dict_type":
            return "expected `key: value` lines"
        case "value_error":
            return str(fault["ctx"]["error"])
    message = fault["msg"].replace("Input should", "should").replace("valid tuple", "list in [brackets]")
    return f"{message}, not {fault['input'][:40]!r}" if isinstance(fault["input"], str) else str(message)
