"""Where agents and compilers run. Judging and recording always stay with the command."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from skilljudge.agents.base import Trial
from skilljudge.checks.interruption import interruptible
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import write_metadata
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.scenario import Check, GradingContext
from skilljudge.pipeline.eligibility import void
from skilljudge.transcripts.extract.extraction import read_facts


@dataclass(frozen=True)
class Job:
    """A trial to launch, and the checks to grade while it still has its workspace."""

    trial: Trial
    digest: str  # of what the launch depends on
    checks: tuple[Check, ...]


@dataclass(frozen=True)
class Performed:
    """A launch that is over. Its transcript and metadata are on disk."""

    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    rate_limited: bool = False
    fatal: str | None = None
    bad_setup: str | None = None  # the scenario's files or set-up command broke, and the agent never ran


class Executor(Protocol):
    capacity: int  # how many agents to run at once, unless `jobs` says

    async def perform(self, job: Job, transcript: Path, agent_done: Callable[[], None]) -> Performed: ...

    async def examine(self, context: GradingContext, checks: Sequence[Check]) -> Mapping[str, Outcome]:
        """Grade checks that start programs."""

    def close(self) -> None: ...


def grade_safely(check: Check, context: GradingContext) -> Outcome:
    """A crashed check is an error of that check, and the other checks go on."""
    try:
        return check.grader.grade(context)
    except InputError as error:
        return Outcome.broke("input", str(error))
    except Exception as error:
        return Outcome.broke("toolchain", f"the check crashed: {type(error).__name__}: {error}")


class LocalExecutor:
    """This machine."""

    capacity = 4

    def __init__(self, config: Config, cache: Cache) -> None:
        self._config, self._cache = config, cache
        self._cores = asyncio.Semaphore(min(config.jobs or os.cpu_count() or 1, os.cpu_count() or 1))

    async def perform(self, job: Job, transcript: Path, agent_done: Callable[[], None]) -> Performed:
        from skilljudge.agents.launch import launch

        trial = job.trial
        transcript.parent.mkdir(parents=True, exist_ok=True)
        async with launch(trial, self._config, transcript) as launched:
            if launched.rate_limited or launched.fatal:
                return Performed(rate_limited=launched.rate_limited, fatal=launched.fatal)
            if launched.setup_failed:
                return Performed(bad_setup=launched.metadata.ending_reason)
            write_metadata(transcript, launched.metadata.model_copy(update={"launch_digest": job.digest}))
            agent_done()
            if not job.checks:
                return Performed()
            try:
                facts = read_facts(transcript)
            except InputError:
                return Performed()  # grading reads it again, and reports this
            context = GradingContext(trial.scenario, facts, self._config, self._cache, trial.skills, launched.workspace)
            if void(context, trial.arm.name, ()):
                return Performed()
            return Performed(await self.examine(context, job.checks))

    async def examine(self, context: GradingContext, checks: Sequence[Check]) -> Mapping[str, Outcome]:
        outcomes = {}
        for check in checks:
            async with self._cores:
                with interruptible():
                    outcomes[check.id] = await asyncio.to_thread(grade_safely, check, context)
        return outcomes

    def close(self) -> None:
        pass
