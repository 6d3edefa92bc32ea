"""Digests of a task's parts, which tell whether a trial of it still holds. They are the same on every machine."""

import hashlib
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.suites.task.model import Phase, Task


def task_versions(task: Task, agent: str) -> dict[str, str]:
    """What a launch depends on, the skills apart. The verifier is among it, as the state that it grades is not kept."""
    settings = task.model_dump_json(include={"image", "snapshot", "cwd", "env", "timeout", "agent", "skills_dir"})
    root = Path(task.rootfs).name if task.rootfs else ""
    versions = {
        "the task's environment": _digest(settings + root, task.environment, task.environment / "skills"),
        "the task's verifier": verifier_version(task),
    }
    return versions | ({"the task's solution": _phase_version(task, task.solution)} if agent == "oracle" else {})


def verifier_version(task: Task) -> str:
    return _phase_version(task, task.verifier)


def _phase_version(task: Task, phase: Phase) -> str:
    return _digest(phase.model_dump_json(), task.folder / phase.folder) if phase.folder else ""


def _digest(settings: str, folder: Path, left_out: Path | None = None) -> str:
    digest = hashlib.sha256(settings.encode())
    try:
        for file in _files(folder, left_out) if folder.is_dir() else ():
            found = file.lstat()
            content = bytes(file.readlink()) if file.is_symlink() else _content(file, found.st_size, found.st_ctime_ns)
            digest.update(bytes(file.relative_to(folder)) + b"\0" + content)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", error.filename) from None
    return digest.hexdigest()[:16]


def _files(folder: Path, left_out: Path | None) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=os.fsencode):
        if path == left_out or path.name in ("__pycache__", ".pytest_cache", ".DS_Store"):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _files(path, left_out)


@lru_cache(maxsize=100_000)  # each trial asks, and a task's data may be large
def _content(file: Path, _size: int, _changed: int) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
