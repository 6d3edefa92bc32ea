"""What every command that grades sets up and takes down: cache, judges, executor and run folder."""

from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from skilljudge.core.concurrency import until_signalled
from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import Scenario
from skilljudge.judge.panel import open_panel
from skilljudge.pipeline.executor import Executor, LocalExecutor
from skilljudge.pipeline.finished import Finished
from skilljudge.pipeline.grading import Grading
from skilljudge.pipeline.recorder import Recorder
from skilljudge.suites.project import Project

CACHE_NAME = "cache.sqlite"
_DEFAULT_REQUESTS = 8


@dataclass
class Bench:
    project: Project
    grading: Grading
    executor: Executor
    recorder: Recorder
    cache: Cache
    requests: int  # most judge requests in flight
    stops: list[str] = field(default_factory=list)  # why planned trials were not done

    async def carry_out(self, work: Coroutine[Any, Any, None], scenarios: Iterable[Scenario], trials: int) -> Finished:
        """Do the work, and close the run with whatever it got to."""
        self.recorder.start((self.project.checklist(scenario).info() for scenario in scenarios), trials)
        interrupted = await until_signalled(work)
        reasons = ["interrupted"] * interrupted + [self.grading.judge_failure or "", *self.stops]
        self.recorder.finish("; ".join(dict.fromkeys(filter(None, reasons))) or None)
        return Finished(self.recorder.folder, self.recorder.trials, self.project.config, interrupted)


@asynccontextmanager
async def open_bench(project: Project, command: str, retry_errors: bool, **info: Any) -> AsyncIterator[Bench]:
    config = project.config
    requests = config.judging.requests or config.jobs or _DEFAULT_REQUESTS
    async with AsyncExitStack() as stack:
        cache = Cache(config.state_folder() / CACHE_NAME if config.cache else None)
        stack.callback(cache.close)
        panel = open_panel(config, cache, requests, retry_errors)
        stack.push_async_callback(panel.close)
        judges = panel.names if "behavior" in config.tiers else ()
        recorder = Recorder(config, command, retry_errors, judges=judges, suite_skills=project.skill_names, **info)
        stack.callback(recorder.close)
        executor = _open_executor(config.model_copy(update={"out": recorder.folder.path}), project, cache)
        stack.callback(executor.close)
        yield Bench(project, Grading(project, panel, executor, cache), executor, recorder, cache, requests)


def _open_executor(config: Config, project: Project, cache: Cache) -> Executor:
    if config.executor == "local":
        return LocalExecutor(config, cache)
    from skilljudge.pipeline.cluster import RayExecutor

    return RayExecutor(config, project.skills)
