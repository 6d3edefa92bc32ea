"""An agent CLI with the user's login and nothing else of theirs, for uses other than a trial."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.program import CliAgent
from skilljudge.agents.table import find_agent
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.sandbox.redact import Secrets
from skilljudge.sandbox.workspace import new_folders, start_repository


@dataclass(frozen=True)
class CleanCli:
    program: str
    env: dict[str, str]
    cwd: Path  # empty, and removed afterwards
    secrets: Secrets  # scrubs what the CLI prints


@asynccontextmanager
async def clean_cli(name: str, config: Config) -> AsyncIterator[CleanCli]:
    """The CLI in a new home, for the length of the block. A token that it renews goes back to the user."""
    agent = find_agent(name, config)
    if not isinstance(agent, CliAgent) or (program := agent.program()) is None:
        raise InputError(f"{name} is not installed. See: skilljudge doctor")
    async with new_folders([Path.home(), config.root]) as folders, agent.at_home(folders, Secrets()) as home:
        start_repository(folders.workspace)
        yield CleanCli(program, home.env, folders.workspace, home.secrets)
