"""Paths that come from a scenario or an agent, which may lead anywhere."""

import os
import stat
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real


def inside(folder: Path, relative: str | Path) -> Path:
    """The place of `relative` below the folder. One that leaves it, by `..`, a root or a symlink, is refused."""
    if "\0" in str(relative):
        raise InputError(f"{str(relative)!r} is not a path")
    if Path(relative).is_absolute() or not real(folder / relative).is_relative_to(real(folder)):
        raise InputError(f'"{relative}" leads outside the workspace')
    return folder / relative


def read_plain_file(folder: Path, relative: str | Path, limit: int) -> bytes | None:
    """A regular file's content; None if it is longer than `limit`, is no such file, or is reached by a symlink."""
    path = real(folder) / relative
    try:
        if real(path) != path or not stat.S_ISREG(path.lstat().st_mode):
            return None
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(limit) if os.fstat(file.fileno()).st_size <= limit else None
    except (OSError, ValueError):
        return None
