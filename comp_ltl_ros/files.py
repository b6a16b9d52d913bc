"""Output files that are written whole or not at all."""

import os
from pathlib import Path

from comp_ltl_ros.errors import InputError


def write_whole(path: str | Path, content: str | bytes) -> None:
    """Replace the file in one step, so that a crash leaves the old one in place."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.parent / f".comp-ltl-{os.getpid()}.part"
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device must not be replaced
            Path(path).write_bytes(data)
            return
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
