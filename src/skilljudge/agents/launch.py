"""Launching one trial."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.aftermath import write_up
from skilljudge.agents.base import Agent, Recording, Stop, Underway
from skilljudge.agents.preparation import set_up
from skilljudge.agents.table import find_agent
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.metadata import Metadata, metadata_path
from skilljudge.core.readiness import Readiness
from skilljudge.core.trial import AgentSpec, Trial
from skilljudge.sandbox.changes import Snapshot
from skilljudge.sandbox.confine import uses_bubblewrap
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.workspace import new_folders


@dataclass(frozen=True)
class Launched:
    """A trial whose agent has stopped."""

    workspace: Path
    metadata: Metadata
    rate_limited: bool  # it is worth another try after a wait
    fatal: str | None  # why no later trial of this agent can work
    setup_failed: bool = False  # the scenario is at fault, and the agent never ran


def agent_readiness(spec: AgentSpec | str, config: Config) -> Readiness:
    """Whether this agent is installed and logged in."""
    agent = find_agent(spec, config)
    try:
        return agent.readiness()
    except InputError as error:
        return Readiness(str(spec), False, str(error))


@asynccontextmanager
async def launch(trial: Trial, config: Config, transcript: Path) -> AsyncIterator[Launched]:
    """Run the trial into `transcript`, with its metadata beside it. The workspace lasts until the block ends."""
    agent = find_agent(trial.agent, config)
    confined = uses_bubblewrap(config.sandbox)
    transcript.parent.mkdir(parents=True, exist_ok=True)
    metadata_path(transcript).unlink(missing_ok=True)
    async with new_folders([Path.home(), config.root]) as folders:
        with transcript.open("wb") as file:
            underway = Underway(trial, config, folders, transcript, Recording(file), confined)
            launched, _ = await attempt(agent, underway, lambda: set_up(underway, agent.skills_folder))
        yield launched


async def attempt(
    agent: Agent, underway: Underway, prepare: Callable[[], Awaitable[Snapshot]]
) -> tuple[Launched, Stop]:
    """Set the trial up, let the agent work, and save what it left."""
    snapshot = None
    try:
        underway.agent_version = await in_thread(agent.version)
        snapshot = await prepare()
        underway.started = time.monotonic()
        stop = await agent.work(underway)
    except InputError as error:
        # Before the snapshot the scenario is at fault; after it, the user's settings for this agent.
        stop = Stop("error", str(error), fatal=snapshot is not None)
    except asyncio.CancelledError:
        write_up(agent, underway, Stop("interrupted", "the run was stopped"), None)
        raise
    metadata, stop = await in_thread(lambda: write_up(agent, underway, stop, snapshot))
    fatal = (metadata.ending_reason or "it cannot start") if stop.fatal else None
    return Launched(underway.folders.workspace, metadata, stop.rate_limited, fatal, setup_failed=snapshot is None), stop
