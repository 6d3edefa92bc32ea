"""Folders that are made once for all of a user's projects, whichever thread or command asks first."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from skilljudge.checks.interruption import POLL_SECONDS, stop_if_abandoned
from skilljudge.core.config import data_folder
from skilljudge.core.results.cache import digest

_DONE = ".complete"


def shelf(kind: str) -> Path:
    return data_folder().resolve() / "packages" / "v1" / kind


def stored(kind: str, key: object, fill: Callable[[Path], None]) -> Path:
    """The folder for this key. `fill` works in its final place, since installers write paths into their files."""
    folder = shelf(kind) / digest(key)[:20]
    while not (folder / _DONE).exists():
        stop_if_abandoned()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=POLL_SECONDS):
            if not (folder / _DONE).exists():
                _make(folder, fill)
    return folder


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)  # what a killed command left
    folder.mkdir()
    try:
        fill(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _DONE).touch()
