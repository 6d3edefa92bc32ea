"""Launching one trial: set its environment up, run its agent, and save what happened."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.base import Agent, Environment, OpensEnvironment, Recording, Stop, Trial, TrialError, final_stop
from skilljudge.agents.container_workspace import open_container_workspace
from skilljudge.agents.workspace import open_workspace
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.files.paths import real
from skilljudge.core.metadata import Metadata, metadata_path, write_metadata
from skilljudge.core.skills.model import skills_version
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.redact import config_secrets
from skilljudge.transcripts.recover import recover, session_log


@dataclass(frozen=True)
class LaunchResult:
    """A trial whose agent has stopped."""

    workspace: Path | None
    end_state: object
    metadata: Metadata
    rate_limited: bool  # it is worth another try after a wait
    fatal: str | None  # why no later trial of this agent can work
    setup_failed: bool = False  # the scenario is at fault, and the agent never ran


def agent_readiness(agent: Agent) -> Readiness:
    """Whether this agent is installed and logged in."""
    try:
        return agent.readiness()
    except InputError as error:
        return Readiness(str(agent.spec), False, str(error))


@asynccontextmanager
async def launch(trial: Trial, config: Config, transcript: Path) -> AsyncIterator[LaunchResult]:
    """Run the trial into `transcript`, with its metadata beside it. The workspace lasts until the block ends."""
    transcript.parent.mkdir(parents=True, exist_ok=True)
    metadata_path(transcript).unlink(missing_ok=True)
    out = Recording(transcript, _first_metadata(trial), config_secrets(config, trial.scenario))
    async with _open_environment(trial, config, out) as environment:
        try:
            with out.writing():
                stop, was_set_up = await _run(trial, environment, out)
        except asyncio.CancelledError:
            _stop_clock(out)
            _save(out, Stop("interrupted", "the run was stopped"))
            raise
        _stop_clock(out)
        try:
            if was_set_up:
                stop = await in_thread(lambda: _examine(trial, environment, out, stop))
                await environment.finish(stop)
        finally:
            metadata = _save(out, stop)
        fatal = (metadata.ending_reason or "it cannot start") if stop.fatal else None
        yield LaunchResult(
            environment.workspace,
            environment.end_state,
            metadata,
            stop.rate_limited,
            fatal,
            setup_failed=not was_set_up,
        )


def _first_metadata(trial: Trial) -> Metadata:
    return Metadata(
        scenario=trial.scenario.id,
        arm=trial.arm.name,
        agent=str(trial.agent.spec),
        trial=trial.number,
        query=trial.scenario.query,
        follow_ups=list(trial.scenario.user.follow_ups),
        scripted=trial.agent.options.scripted,
        suite_skills=[name for skill in trial.skills for name in skill.names],
    )


def _open_environment(trial: Trial, config: Config, out: Recording) -> AbstractAsyncContextManager[Environment]:
    spec = trial.scenario.environment
    if isinstance(spec, OpensEnvironment):
        return spec.open(trial, config, out)
    if config.sandbox == "docker":
        return open_container_workspace(trial, config, out)
    return open_workspace(trial, config, out)


async def _run(trial: Trial, environment: Environment, out: Recording) -> tuple[Stop, bool]:
    """How the trial ended, and whether it got as far as the agent."""
    try:
        out.metadata.agent_version = await in_thread(trial.agent.version)
        await environment.set_up()
    except InputError as error:
        return Stop("error", str(error)), False
    out.start_clock()
    try:
        return await trial.agent.run(trial, environment, out), True
    except TrialError as error:
        return Stop("error", str(error)), True
    except InputError as error:  # the user's settings for this agent are at fault
        return Stop("error", str(error), fatal=True), True


def _stop_clock(out: Recording) -> None:
    if "seconds" not in out.metadata.model_fields_set:
        out.metadata.seconds = round(out.elapsed, 3)


def _examine(trial: Trial, environment: Environment, out: Recording, stop: Stop) -> Stop:
    """Add to the metadata what the workspace and the agent's logs show. Returns the ending, now that it is known."""
    stream = out.read_if_readable()
    if trial.arm.skills:
        out.metadata.skills_version = skills_version(trial.arm.skills)
    environment.record_changes(stream)
    if stream and environment.workspace and (logs := _logs(trial.agent, environment.folders.home)):
        log = session_log(trial.agent.spec.name, stream, logs, out.metadata.stopped_early)
        out.metadata.recovered, out.metadata.recovered_spots = recover(stream, log)
        if log and not stream.model:
            out.metadata.model = log.model
        if log and out.metadata.stopped_early and not stream.usage.input_tokens:
            out.metadata.usage = log.usage
    return final_stop(stop, stream, trial.agent)


def _logs(agent: Agent, home: Path) -> list[Path]:
    """The agent could write here. If it left a link or a pipe among the logs, none of them is trusted."""
    logs = sorted(agent.logs(home))
    return logs if all(real(path) == path and path.is_file() for path in logs) else []


def _save(out: Recording, stop: Stop) -> Metadata:
    metadata = out.metadata
    metadata.ending, metadata.ending_reason = stop.ending, stop.reason
    whole = metadata.model_dump_json()
    scrubbed = out.secrets.scrub(whole)
    if scrubbed != whole:
        metadata = Metadata.model_validate_json(scrubbed)
    write_metadata(out.path, metadata)
    return metadata
