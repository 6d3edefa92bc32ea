"""Paths, which may lead anywhere if a scenario or an agent gave them, and writing that a crash cannot tear."""

import os
import stat
from pathlib import Path

from skilljudge.core.errors import InputError


def absolute(path: Path) -> Path:
    """The path from the root, with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def real(path: Path) -> Path:
    """Where the path leads. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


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


def write_whole(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Write a file so that a crash leaves the old content or the new, never a part. The umask applies to `mode`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def append_line(path: Path, line: bytes) -> None:
    """Add a line to a file. A last line that a crash cut short is ended first, so that it spoils no other."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
        file.write(line + b"\n")
