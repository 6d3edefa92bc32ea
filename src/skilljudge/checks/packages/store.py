"""Folders that are made once for all of a user's projects, whichever thread or command asks first."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from skilljudge.config import data_folder
from skilljudge.results.cache import digest

_DONE = ".complete"


def shelf(kind: str) -> Path:
    return data_folder().resolve() / "packages" / "v1" / kind


def stored(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """The folder for this key. `fill` works in its final place, since installers write paths into their files."""
    folder = shelf(kind) / digest(key)[:20]
    if not (folder / _DONE).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / _DONE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    fill(folder)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
                (folder / _DONE).touch()
    return folder
