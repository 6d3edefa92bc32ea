"""The agents by name."""

from skilljudge.agents.api.agent import Api
from skilljudge.agents.base import Agent
from skilljudge.agents.claude import Claude
from skilljudge.agents.codex import Codex
from skilljudge.agents.command import Command
from skilljudge.agents.copilot import Copilot
from skilljudge.agents.gemini import Gemini
from skilljudge.agents.opencode import OpenCode
from skilljudge.agents.reference import Nop, Oracle
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.trial import AgentSpec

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
    return AGENTS.get(spec.name, Command)(spec, config)
