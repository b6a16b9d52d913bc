"""YAML files, read into validated models, with errors that point to a line."""

import difflib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, TypeVar

import pydantic
import yaml

from comp_ltl_ros.errors import InputError, LimitError
from comp_ltl_ros.files import user_path

MAX_BYTES = 8_000_000
MAX_DEPTH = 20
MAX_VALUES = 1_000_000  # counted with aliases expanded
IMAGE_SUFFIXES = (".pgm", ".png", ".bmp", ".pbm", ".ppm", ".pnm", ".jpg", ".jpeg", ".gif", ".tif", ".tiff")
YAML_SUFFIXES = (".yaml", ".yml")

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=pydantic.BaseModel)

AnyCase = pydantic.BeforeValidator(lambda choice: str(choice).strip().lower())  # for a choice among words


class _Kind(NamedTuple):
    """A kind of YAML file that users may give in the place of another."""

    title: str
    keys: set[str]  # any of which marks it
    use: str


_KINDS = (
    _Kind("a Nav2 map file", {"image"}, "to use it, write an arena file with the line `map: {}`"),
    _Kind("a robot file", {"drive"}, "pass it as `--robot {0}` or `robot:={0}`"),
    _Kind("a file of graded tasks", {"tasks"}, "pass it as `--tasks {0}` or `tasks:={0}`"),
    _Kind("an arena file", {"map", "bounds", "regions"}, "pass it as the command's ARENA or `arena:={}`"),
    _Kind("a ROS parameter file", {"ros__parameters"}, "pass it to a launch as `params_file:={}`"),
)


class Section(pydantic.BaseModel):
    """A mapping in a user's file. An unknown key is an error, since it is usually a typo."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


@dataclass(frozen=True)
class Document:
    """A file's content. Scalars stay text until a model says what they are, so `no` is not False."""

    content: Any
    name: str
    lines: dict[Place, int] = field(default_factory=dict)
    folder: Path = Path()  # which the paths in it are relative to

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
            self._refuse_other_kind(model)
            # A misspelt key also makes the right one missing; the misspelling is the cause.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            raise self.error(fault["loc"], _describe(fault, model)) from None

    def find_file(self, place: Place, text: str, suffixes: tuple[str, ...]) -> Path:
        """Return the file named at a place. If it is missing, offer one of that name beside the document."""
        path = self.folder / user_path(text)
        if os.path.isfile(path):  # noqa: PTH113, as Path would raise in another user's home folder
            return path
        lost = PureWindowsPath(text.lower())  # splits at both kinds of slash
        beside = [file for file in files_in(self.folder, suffixes) if str(file) != self.name]
        found = [file for file in beside if file.name.lower() == lost.name]
        found += [file for file in beside if file.stem.lower() == lost.stem]
        remedy = f"write `{place[-1]}: PATH`, absolute or relative to {self.folder.absolute()}"
        if found:
            remedy = f"{found[0].name} is in this file's folder, so write `{place[-1]}: {found[0].name}`"
        raise self.error(place, f"there is no file {path}; {remedy}")

    def _refuse_other_kind(self, model: type[pydantic.BaseModel]) -> None:
        if not isinstance(self.content, dict):
            return
        keys, fields = set(self.content), model.model_fields
        if any("ros__parameters" in value for value in self.content.values() if isinstance(value, dict)):
            keys.add("ros__parameters")
        found = next((kind for kind in _KINDS if kind.keys & keys), None)
        wanted = next((kind for kind in _KINDS if kind.keys & fields.keys()), None)
        # A file that is mostly right has only a stray key.
        if found and wanted and found != wanted and 2 * len(keys & fields.keys()) <= len(keys):
            raise self.error((), f"this is {found.title}, not {wanted.title}; {found.use.format(self.name)}")


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return a folder's files that end in one of the suffixes."""
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in suffixes and file.is_file())


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_document(path: str | Path) -> Document:
    """Read a YAML file within the limits on its size."""
    path = user_path(path)
    if is_image(path):
        raise InputError(f"{path} is an image, not a YAML file")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    builder = _Builder(Document(None, str(path)), yaml.parse(data, yaml.CBaseLoader))
    try:
        return Document(builder.root(), str(path), builder.document.lines, path.parent)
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
        if b"\0\0\0\0" in data:  # which no text holds, in any encoding
            raise InputError(f"{path} is a binary file, not a YAML file") from None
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
