"""The missions' record as users read it: the answers of `status` and `history`, as JSON objects."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from comp_ltl_ros.errors import InputError
from comp_ltl_ros.record.store import Rows, reading

FILE = "missions.sqlite"
SCHEMA = """
    CREATE TABLE IF NOT EXISTS missions (
        id INTEGER PRIMARY KEY, formula TEXT, laps INTEGER, started REAL, phase TEXT, laps_done INTEGER,
        code TEXT, message TEXT);
    CREATE TABLE IF NOT EXISTS entries (mission INTEGER, time REAL, kind TEXT, text TEXT, labels TEXT);
    CREATE INDEX IF NOT EXISTS entries_of_mission ON entries (mission);
    CREATE TABLE IF NOT EXISTS snapshot (id INTEGER PRIMARY KEY, content BLOB);
    CREATE TABLE IF NOT EXISTS work (id INTEGER PRIMARY KEY, content BLOB, shown TEXT)
"""
MOST_MISSIONS, MOST_ENTRIES = 1_000, 10_000  # in one answer; the latest are given


@dataclass(frozen=True)
class Summary:
    """A row of the table of missions."""

    id: int
    formula: str
    laps: int
    started: float  # seconds since 1970
    phase: str
    laps_done: int = 0
    code: str | None = None  # the name of its error code, once it has ended
    message: str = ""  # why it has ended, or is paused

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def summaries(rows: Rows, most: int = MOST_MISSIONS) -> list[Summary]:
    """Return the latest missions, oldest first."""
    return [Summary(*row) for row in rows("SELECT * FROM missions ORDER BY id DESC LIMIT ?", most)][::-1]


def summary_of(rows: Rows, mission: int) -> Summary:
    for row in rows("SELECT * FROM missions WHERE id = ?", min(mission, 2**63 - 1)):
        return Summary(*row)
    raise InputError(f"the record has no mission {mission}; `comp-ltl history` lists them")


def word_of(rows: Rows, mission: int) -> list[list[str]]:
    query = "SELECT labels FROM entries WHERE mission = ? AND labels NOT NULL ORDER BY rowid DESC LIMIT ?"
    return list(json.loads(f"[{','.join(labels for (labels,) in rows(query, mission, MOST_ENTRIES)[::-1])}]"))


def entries_of(rows: Rows, mission: int) -> list[dict[str, Any]]:
    query = "SELECT time, kind, text FROM entries WHERE mission = ? ORDER BY rowid DESC LIMIT ?"
    latest = rows(query, mission, MOST_ENTRIES)
    return [{"time": time, "kind": kind, "text": text} for time, kind, text in reversed(latest)]


def status(rows: Rows, latest: Summary | None) -> dict[str, Any]:
    if latest is None:
        return {"id": None, "formula": "", "phase": "idle", "word": []}
    return latest.fields() | {"word": word_of(rows, latest.id)}


def history(rows: Rows, latest: Summary | None, mission: int | None) -> dict[str, Any]:
    """Return one mission with its entries, or all without. `latest` may be newer than its row."""
    if mission is None:
        earlier = [summary for summary in summaries(rows) if latest is None or summary.id < latest.id]
        return {"missions": [summary.fields() for summary in (*earlier, latest) if summary]}
    summary = latest if latest and latest.id == mission else summary_of(rows, mission)
    return status(rows, summary) | {"entries": entries_of(rows, mission)}


def work_of(rows: Rows) -> dict[str, Any]:
    """Return the counters, the closings and the open action. A file of format 1 has none."""
    has_table = rows("SELECT name FROM sqlite_master WHERE name = 'work'")
    for (shown,) in rows("SELECT shown FROM work WHERE json_valid(shown)") if has_table else ():
        return dict(json.loads(shown))
    return {"counters": {}, "closings": []}


def with_warning(answer: dict[str, Any], warning: str) -> dict[str, Any]:
    return answer | {"warning": warning} if warning else answer


def left_behind(folder: Path, question: Callable[[Rows, Summary | None], dict[str, Any]]) -> dict[str, Any]:
    """Answer `status` or `history` from the record of a planner that is not running."""
    with reading(folder / FILE) as (rows, warning):
        latest = next(iter(summaries(rows, 1)), None)
        if latest and latest.code is None:
            latest = replace(latest, phase="paused", message="the planner node is not running")
        return with_warning(question(rows, latest) | work_of(rows), warning)
