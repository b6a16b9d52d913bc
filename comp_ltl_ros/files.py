"""Paths as users write them, and output files that are written whole or not at all."""

import os
from pathlib import Path

from comp_ltl_ros.errors import InputError


def user_path(path: str | Path) -> Path:
    """Expand a leading `~`, which no shell does inside a file or after `:=`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111, as Path would refuse a file named ~draft.yaml


def write_whole(path: str | Path, content: str | bytes) -> None:
    """Replace the file in one step, so that a crash leaves the old one in place."""
    data = content.encode() if isinstance(content, str) else content
    path = user_path(path)
    target = Path(os.path.realpath(path))
    draft = target.parent / f".comp-ltl-{os.getpid()}.part"
    try:
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            path.write_bytes(data)
            return
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
