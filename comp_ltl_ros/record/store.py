"""An SQLite file that knows whether it holds everything that its node has written.

A failed write never stops a node. It removes an empty file beside the database, which a full disk still
allows, so that the next start knows that the record is out of date.
"""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from comp_ltl_ros.errors import Code, InputError, MissionError

FORMAT = 2
LOCK_TIMEOUT = 5.0  # seconds to wait for a node that is still shutting down

Rows = Callable[..., list[Any]]  # runs a query with its values

_SETTINGS = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = 1024;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -128;
"""


def default_folder(domain: int, namespace: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home.joinpath("comp_ltl", f"domain_{domain}", *namespace.split("/"))


class Store:
    """One process at a time has it open.

    `trouble` says what is wrong now. `lost` says why what was found at the start cannot be relied on.
    Each statement of the `schema` must leave what exists alone, as it also brings an older file up to date.
    """

    def __init__(self, path: Path, schema: str) -> None:
        self.path, self.found = path, os.access(path, os.F_OK)
        self.trouble, self.lost = "", _out_of_date(path) if self.found else ""
        self._mark, self._marked, self._on_disk = _mark_of(path), not self.lost, True
        try:
            self._database = self._open_or_replace(schema)
        except (OSError, sqlite3.Error) as error:
            self._on_disk = False
            self._note_failure(error)
            self.lost = self.lost or self.trouble * self.found
            self._database = _open(":memory:", schema, new=True)

    def close(self) -> None:
        self._database.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        return _rows(self._database, self.path, query, *values)

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """Make one transaction, which must bring the record wholly up to date.

        Any transaction survives the death of the process. A `durable` one also survives a power cut.
        """
        try:
            with self._database:
                yield self._database
            if self._on_disk:
                if durable:
                    self._database.execute("PRAGMA wal_checkpoint").fetchall()
                if not self._marked:
                    self._mark.touch()
                self._marked, self.trouble = True, ""
        except (OSError, sqlite3.Error) as error:
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        self.trouble = f"the record {self.path} cannot be written ({error}), so a restart would lose it"
        self._marked = False
        with suppress(OSError):
            self._mark.unlink()

    def _open_or_replace(self, schema: str) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.found:
            self._mark.touch()
        try:
            return _open(self.path, schema, new=not self.found)
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # the subclasses are for other causes than damage
                raise
            kept = self.path.with_suffix(".damaged")
            self.lost = f"the record {self.path} is damaged ({error}), and was moved to {kept.name}"
            self._mark.unlink(missing_ok=True)
            self._marked = False
            Path(f"{self.path}-wal").unlink(missing_ok=True)
            self.path.replace(kept)
            return _open(self.path, schema, new=True)


class InUseError(InputError):
    """A running node has the record."""


@contextmanager
def reading(path: Path) -> Iterator[tuple[Rows, str]]:
    """Open the record that a node has left behind. Yield its queries, and why it is out of date if it is."""
    try:
        database = _open(path, None, timeout=0)
    except sqlite3.Error as error:
        raise _unreadable(path, error) from None
    with closing(database):
        yield partial(_rows, database, path), _out_of_date(path)


def with_checksum(content: bytes) -> bytes:
    """SQLite notices a damaged page, but not a changed value."""
    return zlib.crc32(content).to_bytes(4) + content


def checked(stored: object) -> bytes | None:
    """Undo `with_checksum`, or return None if the content has changed."""
    return stored[4:] if isinstance(stored, bytes) and with_checksum(stored[4:]) == stored else None


def _mark_of(path: Path) -> Path:
    return path.with_suffix(".complete")


def _out_of_date(path: Path) -> str:
    marked = os.access(_mark_of(path), os.F_OK)
    return "" if marked else f"the record {path} is out of date, because it could not be written"


def _rows(database: sqlite3.Connection, path: Path, query: str, *values: object) -> list[Any]:
    try:
        return database.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> MissionError:
    return MissionError(f"the record {path} cannot be read: {error}", Code.BAD_RECORD)


def _open(
    path: Path | str, schema: str | None, *, new: bool = False, timeout: float = LOCK_TIMEOUT
) -> sqlite3.Connection:
    """Open and lock a database. With a `schema`, it is brought up to the present format."""
    database = sqlite3.connect(path, timeout=timeout)
    try:
        database.executescript(_SETTINGS)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(
                f"the record {path} has format {version}, and this release reads {FORMAT}; "
                "upgrade, or set the parameter state_dir to another folder"
            )
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if (version < 1 and not new) or verdict != "ok":
            raise sqlite3.DatabaseError("it is empty" if version < 1 else "its pages do not fit together")
        if schema is not None and version < FORMAT:
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT}; COMMIT")
            database.execute("PRAGMA wal_checkpoint").fetchall()
    except BaseException as error:
        database.close()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            hint = "each robot needs a namespace, a domain or a state_dir of its own"
            raise InUseError(f"another node is using the record {path}; {hint}") from None
        raise
    return database
