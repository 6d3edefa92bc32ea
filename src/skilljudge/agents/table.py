"""The agents by name, and a CLI on its own for uses other than a trial."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.acp import Acp
from skilljudge.agents.api.agent import Api
from skilljudge.agents.base import Agent
from skilljudge.agents.claude import Claude
from skilljudge.agents.codex import Codex
from skilljudge.agents.command import Command, Nop, Oracle
from skilljudge.agents.copilot import Copilot
from skilljudge.agents.gemini import Gemini
from skilljudge.agents.opencode import OpenCode
from skilljudge.agents.program import CliAgent
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.scenario import AgentSpec
from skilljudge.sandbox.redact import Secrets
from skilljudge.sandbox.workspace import new_folders, start_repository

AGENTS: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": OpenCode,
    "copilot": Copilot,
    "api": Api,
    "command": Command,
    "oracle": Oracle,
    "nop": Nop,
}


def find_agent(spec: AgentSpec | str, config: Config) -> Agent:
    """A built-in agent, or one that the config declares."""
    spec = AgentSpec.parse(spec) if isinstance(spec, str) else spec
    if spec.name not in AGENTS and spec.name not in config.agents:
        raise InputError(f'unknown agent "{spec.name}". {suggest(spec.name, {*AGENTS, *config.agents})}')
    if spec.name in config.agents and config.agents[spec.name].protocol == "acp":
        return Acp(spec, config)
    return AGENTS.get(spec.name, Command)(spec, config)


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
    async with new_folders([Path.home(), config.root]) as folders, agent.new_home(folders, Secrets()) as home:
        start_repository(folders.workspace)
        yield CleanCli(program, home.env, folders.workspace, home.secrets)
