"""What a command tells its user: lines of text, or one JSON object."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from comp_ltl_ros.errors import Code, MissionError

PATIENCE = 1.5  # seconds of silence before a step says what it is doing


@contextmanager
def announced(activity: str) -> Iterator[None]:
    """Name an activity on standard error if it takes long."""
    notice = threading.Timer(PATIENCE, print, [f"{activity} ..."], {"file": sys.stderr})
    notice.start()
    try:
        yield
    finally:
        notice.cancel()


class Report:
    """Commands describe their results both ways, and only one way is printed."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._fields: dict[str, Any] = {"status": 0, "code": Code.OK.name, "message": "done", "formula": ""}

    def add(self, **fields: Any) -> None:
        """Set fields of the JSON object."""
        self._fields.update(fields)

    def drop(self, field: str) -> None:
        self._fields.pop(field)

    def say(self, line: str) -> None:
        """Print a line of the text output."""
        if not self.as_json:
            print(line, flush=True)

    def echo(self, formula: object) -> None:
        """Show the formula as it was understood."""
        self.add(formula=str(formula))
        self.say(f"formula: {formula}")

    def conclude(self, message: str) -> None:
        """Say how a command that succeeded has ended."""
        self.add(message=message)
        self.say(message)

    def finish(self, error: MissionError | None) -> int:
        """Print what is left to print, and return the exit status."""
        if error is not None:
            self.add(status=error.exit_status, code=error.code.name, message=str(error))
        if self.as_json:
            print(json.dumps(self._fields))
        elif error is not None:
            print(f"comp-ltl: {error}", file=sys.stderr)
        return 0 if error is None else error.exit_status
