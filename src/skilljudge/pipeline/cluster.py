"""`--executor ray`: agents and compilers on an existing cluster, each as the local executor would run it."""

import asyncio
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skilljudge.core.config import Config, data_folder
from skilljudge.core.errors import InputError
from skilljudge.core.files.write import write_whole
from skilljudge.core.metadata import metadata_path
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import Check, GradingContext, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.pipeline.executor import Job, LocalExecutor, Performed
from skilljudge.pipeline.transfer import Files, pack_value, scenario_files, suite_files, unpack_files, unpack_value

_LOST_WORKER_RETRIES = 5


class _Lost(Exception):
    """The cluster could not do a piece of work."""


class RayExecutor:
    def __init__(self, config: Config, skills: Sequence[Skill]) -> None:
        try:
            import ray
        except ImportError:
            raise InputError("--executor ray needs Ray. Install it with: pip install ray") from None
        self._config, self._undo = config, ExitStack()
        if not ray.is_initialized():
            try:
                ray.init(address="auto", log_to_driver=False, logging_level=logging.ERROR)
            except ConnectionError:
                raise InputError("no Ray cluster was found. Set RAY_ADDRESS, or start one: ray start --head") from None
            self._undo.enter_context(redirect_stdout(sys.stderr))  # Ray prints news of lost nodes
            self._undo.callback(ray.shutdown)
        self._ray = ray
        self._suite = ray.put(suite_files(config, skills))
        remote = ray.remote(num_cpus=1, max_retries=_LOST_WORKER_RETRIES)
        self._perform, self._examine = remote(_perform), remote(_examine)
        self.capacity = max(1, int(ray.cluster_resources().get("CPU", 1)))

    async def perform(self, job: Job, transcript: Path, agent_done: Callable[[], None]) -> Performed:
        try:
            answer: tuple[Performed, bytes, str] = await self._call(self._perform, job.trial.scenario, job)
        except _Lost as error:
            return Performed(fatal=str(error))
        performed, stream, metadata = answer
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.write_bytes(stream)
        write_whole(metadata_path(transcript), metadata)
        return performed

    async def examine(self, context: GradingContext, checks: Sequence[Check]) -> Mapping[str, Outcome]:
        value = context.scenario, context.facts, context.skills, checks
        try:
            return dict(await self._call(self._examine, context.scenario, value))
        except _Lost as error:
            return {check.id: Outcome.broke("toolchain", str(error)) for check in checks}

    def close(self) -> None:
        self._undo.close()

    async def _call(self, task: Any, scenario: Scenario, value: object) -> Any:
        packed = pack_value((self._config, value))
        reference = task.remote(version("skilljudge"), self._suite, scenario_files(scenario), packed)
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


def _perform(*parcel: Any) -> tuple[Performed, bytes, str]:
    with _unpacked(*parcel) as (config, cache, job):
        transcript = config.state_folder() / "trial.jsonl"
        performed = asyncio.run(LocalExecutor(config, cache).perform(job, transcript, lambda: None))
        return performed, transcript.read_bytes(), metadata_path(transcript).read_text(encoding="utf-8")


def _examine(*parcel: Any) -> Mapping[str, Outcome]:
    with _unpacked(*parcel) as (config, cache, (scenario, facts, skills, checks)):
        context = GradingContext(scenario, facts, config, cache, skills)
        return asyncio.run(LocalExecutor(config, cache).examine(context, checks))
