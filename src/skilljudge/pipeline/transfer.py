"""Values and the files behind them, packed for a machine that shares no disk with this one."""

import io
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from skilljudge.core.config import Config
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.stage import staged_files
from skilljudge.suites.task.spec import task_of

# By absolute path: a file's content and mode, a link's target, or None for a folder.
Files = Mapping[str, tuple[bytes, int] | str | None]


class _Packer(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return str(value) if isinstance(value, Path) and value.is_absolute() else None


class _Unpacker(pickle.Unpickler):
    mirror: Path

    def persistent_load(self, path: str) -> Path:
        return _mirrored(path, self.mirror)


def _mirrored(path: str, mirror: Path) -> Path:
    return mirror.joinpath(*Path(os.path.normpath(path)).parts[1:])


def pack_value(value: object) -> bytes:
    stream = io.BytesIO()
    _Packer(stream).dump(value)
    return stream.getvalue()


def unpack_value(data: bytes, mirror: Path) -> Any:
    """The value, with each absolute path in it moved below `mirror`, where `unpack_files` puts the files."""
    unpacker = _Unpacker(io.BytesIO(data))
    unpacker.mirror = mirror
    return unpacker.load()


def unpack_files(files: Files, mirror: Path) -> None:
    for name, entry in files.items():
        path = _mirrored(name, mirror)
        (path if entry is None else path.parent).mkdir(parents=True, exist_ok=True)
        if isinstance(entry, tuple):
            path.write_bytes(entry[0])
            path.chmod(entry[1])
        elif entry is not None and not os.path.lexists(path):
            path.symlink_to(entry)


def suite_files(config: Config, skills: Iterable[Skill]) -> Files:
    """The skills as an agent gets them, and the project's scripts that the config names."""
    words = [word for agent in config.agents.values() for word in (agent.program or "", *agent.args)]
    words += [word for toolchain in config.toolchains.values() for word in toolchain.command]
    scripts = [config.root / word for word in words if not os.path.isabs(word) and os.path.isfile(config.root / word)]  # noqa: PTH113, PTH117
    files = [*scripts, *(file for skill in skills for file in staged_files(skill))]
    return {str(config.root): None, **{str(file): _content(file) for file in files}}


def scenario_files(scenario: Scenario) -> Files:
    """What its workspace starts with, or a task's parts. The scenario's file holds the answers, and stays here."""
    sources = [fixture.source for fixture in scenario.environment.files if fixture.source]
    if task := task_of(scenario):
        sources += [task.folder / name for name in ("environment", task.verifier.folder, task.solution.folder) if name]
    return dict(entry for source in sources for entry in _below(source))


def _below(path: Path) -> Iterator[tuple[str, tuple[bytes, int] | str | None]]:
    if path.is_file():
        yield str(path), _content(path)
    elif path.is_dir():
        yield str(path), None
        for entry in path.iterdir():
            yield from [(str(entry), str(entry.readlink()))] if entry.is_symlink() else _below(entry)


def _content(file: Path) -> tuple[bytes, int]:
    return file.read_bytes(), file.stat().st_mode & 0o777 | 0o600
