"""`--executor ray`: agents and compilers on an existing cluster, each as the local executor would run it."""

import asyncio
import io
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skilljudge.agents.base import Trial
from skilljudge.core.config import Config, data_folder
from skilljudge.core.errors import InputError, install_command
from skilljudge.core.files.paths import write_whole
from skilljudge.core.metadata import metadata_path
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Check, GradingContext, Scenario
from skilljudge.core.skills.model import Skill, plugin_files, staged_files
from skilljudge.pipeline.executor import Launch, LocalExecutor

_LOST_WORKER_RETRIES = 5

# By absolute path: a file's content and mode, a link's target, or None for a folder.
Files = Mapping[str, tuple[bytes, int] | str | None]


class _Lost(Exception):
    """The cluster could not do a piece of work."""


class RayExecutor:
    def __init__(self, config: Config, skills: Sequence[Skill]) -> None:
        try:
            import ray
        except ImportError:
            raise InputError(f"--executor ray needs Ray. Install it with: {install_command('ray')}") from None
        self._config, self._undo = config, ExitStack()
        if not ray.is_initialized():
            try:
                ray.init(address="auto", log_to_driver=False, logging_level=logging.ERROR)
            except ConnectionError:
                raise InputError("no Ray cluster was found. Set RAY_ADDRESS, or start one: ray start --head") from None
            self._undo.enter_context(redirect_stdout(sys.stderr))  # Ray prints news of lost nodes
            self._undo.callback(ray.shutdown)
        self._ray, self._skills = ray, skills
        self._suite = ray.put(suite_files(config, skills))
        remote = ray.remote(num_cpus=1, max_retries=_LOST_WORKER_RETRIES)
        self._launch, self._examine = remote(_launch), remote(_examine)
        self.capacity = max(1, int(ray.cluster_resources().get("CPU", 1)))

    async def launch(
        self, trial: Trial, digest: str | None, transcript: Path, agent_done: Callable[[], None]
    ) -> Launch:
        others = [skill for skill in trial.skills if skill not in self._skills]  # of another version
        try:
            answer: tuple[Launch, bytes, str] = await self._call(self._launch, trial.scenario, (trial, digest), others)
        except _Lost as error:
            return Launch(fatal=str(error))
        launch, stream, metadata = answer
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.write_bytes(stream)
        write_whole(metadata_path(transcript), metadata)
        return launch

    async def examine(self, context: GradingContext, checks: Sequence[Check]) -> Mapping[str, Outcome]:
        value = context.scenario, context.facts, context.skills, checks
        try:
            return dict(await self._call(self._examine, context.scenario, value))
        except _Lost as error:
            return {check.id: Outcome.broke("toolchain", str(error)) for check in checks}

    def close(self) -> None:
        self._undo.close()

    async def _call(self, task: Any, scenario: Scenario, value: object, skills: Sequence[Skill] = ()) -> Any:
        files = {**scenario_files(scenario), **_skill_files(skills)}
        packed = pack_value((self._config, value))
        reference = task.remote(version("skilljudge"), self._suite, files, packed)
        try:
            return await reference
        except asyncio.CancelledError:
            self._ray.cancel(reference)
            raise
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            raise _Lost(f"a Ray worker could not do this: {str(cause).strip().splitlines()[-1]}") from None


@contextmanager
def _unpacked(sender: str, suite: Files, fixtures: Files, packed: bytes) -> Iterator[tuple[Config, Cache, Any]]:
    if sender != version("skilljudge"):
        raise InputError(f"it has skilljudge {version('skilljudge')}, and the command has {sender}")
    with tempfile.TemporaryDirectory() as mirror:
        unpack_files({**suite, **fixtures}, Path(mirror))
        config, value = unpack_value(packed, Path(mirror))
        cache = Cache(data_folder() / "worker-cache.sqlite" if config.cache else None)
        try:
            yield config, cache, value
        finally:
            cache.close()


def _launch(*packed: Any) -> tuple[Launch, bytes, str]:
    with _unpacked(*packed) as (config, cache, (trial, digest)):
        transcript = config.state_folder() / "trial.jsonl"
        launch = asyncio.run(LocalExecutor(config, cache).launch(trial, digest, transcript, lambda: None))
        return launch, transcript.read_bytes(), metadata_path(transcript).read_text(encoding="utf-8")


def _examine(*packed: Any) -> Mapping[str, Outcome]:
    with _unpacked(*packed) as (config, cache, (scenario, facts, skills, checks)):
        context = GradingContext(scenario, facts, config, cache, skills)
        return asyncio.run(LocalExecutor(config, cache).examine(context, checks))


# A worker shares no disk with the command, so values travel with the files behind them.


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
    return {str(config.root): None, **{str(file): _content(file) for file in scripts}, **_skill_files(skills)}


def _skill_files(skills: Iterable[Skill]) -> Files:
    skills = list(skills)
    files = [file for skill in skills for file in staged_files(skill)]
    plugins = {(skill.plugin.name, skill.plugin.folder): skill.plugin for skill in skills if skill.plugin}
    files += [file for plugin in plugins.values() for file in plugin_files(plugin, ()).values()]
    return {str(file): _content(file) for file in files}


def scenario_files(scenario: Scenario) -> Files:
    """What its workspace starts with, or a task's parts. The scenario's file holds the answers, and stays here."""
    sources = [*scenario.environment.sources(), *(file for server in scenario.tools.servers for file in server.files())]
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
