"""Where agents and compilers run. Judging and recording always stay with the command."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import write_metadata
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Check, GradingContext
from skilljudge.pipeline.eligibility import breakage, leak, left_out
from skilljudge.transcripts.extract.extraction import read_facts

if TYPE_CHECKING:
    from skilljudge.agents.base import Trial


@dataclass(frozen=True)
class Launch:
    """A launch that is over. Its transcript and metadata are on disk."""

    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    rate_limited: bool = False
    fatal: str | None = None
    bad_setup: str | None = None  # the scenario's files or set-up command broke, and the agent never ran


class Executor(Protocol):
    capacity: int  # how many agents to run at once, unless `jobs` says

    async def launch(
        self, trial: "Trial", digest: str | None, transcript: Path, agent_done: Callable[[], None]
    ) -> Launch:
        """Run the trial, and grade its slow checks while its environment lasts. `digest` is of what it depends on."""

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

    async def launch(
        self, trial: "Trial", digest: str | None, transcript: Path, agent_done: Callable[[], None]
    ) -> Launch:
        from skilljudge.agents.launch import launch

        config, scenario, arm = self._config, trial.scenario, trial.arm.name
        async with launch(trial, config, transcript) as launched:
            if launched.rate_limited or launched.fatal:
                return Launch(rate_limited=launched.rate_limited, fatal=launched.fatal)
            if launched.setup_failed:
                return Launch(bad_setup=launched.metadata.ending_reason)
            write_metadata(transcript, launched.metadata.model_copy(update={"launch_digest": digest}))
            agent_done()
            asked = (check for check in scenario.checks if not left_out(check, arm, str(trial.agent.spec), config))
            checks = [check for check in asked if check.slow]
            if not checks:
                return Launch()
            try:
                facts = read_facts(transcript)
            except InputError:
                return Launch()  # grading reads it again, and reports this
            if breakage(facts) or leak(facts, scenario, arm, ()):
                checks = [check for check in checks if check.needs == "end_state"]
            skills = trial.skills
            context = GradingContext(
                scenario, facts, config, self._cache, skills, launched.workspace, launched.end_state
            )
            return Launch(await self.examine(context, checks))

    async def examine(self, context: GradingContext, checks: Sequence[Check]) -> Mapping[str, Outcome]:
        from skilljudge.checks.interruption import interruptible

        outcomes = {}
        for check in checks:
            async with self._cores:
                with interruptible():
                    outcomes[check.id] = await asyncio.to_thread(grade_safely, check, context)
        return outcomes

    def close(self) -> None:
        pass
