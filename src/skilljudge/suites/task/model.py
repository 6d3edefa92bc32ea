"""A task: an environment to work in and a script that grades what is left there, with the digests of its parts."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from skilljudge.core.config import Strict
from skilljudge.core.errors import InputError

VERIFIER = "verifier"  # the id of its check
_OUR_TAG = re.compile(r".*:env-([0-9a-f]{16})(?:-[\w.-]+)?")


class Resources(Strict):
    """What a task asks for. None is not stated."""

    cpus: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    memory_mb: int | None = None
    storage_mb: int | None = None
    gpus: int | None = None


class Phase(Strict):
    """How the agent, the reference solution or the verifier is run."""

    timeout: float | None = None
    network: bool = True
    env: dict[str, str] = Field(default={})  # a value may be `${NAME}` or `${NAME:-default}`
    folder: str | None = None  # the name of its folder, in the task and in the sandbox alike
    user: str | None = Field(default=None, exclude=True)  # it counts only in a container


class Task(Strict):
    """The fields down to `approximations` are public, through `skilljudge.tasks`."""

    id: str
    folder: Path
    instruction: str = ""
    image: str | None = None
    snapshot: str | None = None
    rootfs: str | None = None  # text, as it names a folder of whichever machine runs the trial
    cwd: str = "/app"
    env: dict[str, str] = Field(default={})
    resources: Resources = Field(default_factory=Resources)
    timeout: float | None = None
    approximations: tuple[str, ...] = ()  # how a sandbox that is not the task's own image differs from it

    mended_by_image: tuple[str, ...] = ()  # those of `approximations` that do not hold in its image
    mended_by_container: tuple[str, ...] = ()  # and those that do not hold in a container
    agent: Phase = Field(default_factory=Phase)
    solution: Phase = Field(default_factory=Phase)
    verifier: Phase = Field(default_factory=Phase)
    skills_dir: str | None = None  # where the task expects its skills in the sandbox
    must_load: bool = False  # its author named skills that must load; otherwise they are only on offer

    @property
    def environment(self) -> Path:
        return self.folder / "environment"


def digest_in(image: str | None) -> str | None:
    """Of what went into an image, if it is one that we built."""
    found = _OUR_TAG.fullmatch(image or "")
    return found[1] if found else None


def script_command(script: str) -> list[str]:
    """Runs one of a task's scripts with all its output in one stream. With no `#!` line, it is taken for Bash."""
    return ["/bin/sh", "-c", 'read -r l < "$0"; case $l in "#!"*) exec "$0" 2>&1;; esac; exec bash "$0" 2>&1', script]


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
            content = bytes(file.readlink()) if file.is_symlink() else file_digest(file)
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


def file_digest(file: Path) -> bytes:
    found = file.stat()
    return _content(file, found.st_size, found.st_ctime_ns)


@lru_cache(maxsize=100_000)  # each trial asks, and a task's data may be large
def _content(file: Path, _size: int, _changed: int) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
