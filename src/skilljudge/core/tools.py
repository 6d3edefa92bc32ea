"""Tools that a scenario offers its agent in every arm, and their canned results."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.mcp import McpServer
from skilljudge.core.rules import Calls, ToolRule
from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.skills.model import Skill

NO_CANNED_RESULT = {
    "status": "ok",
    "mocked": True,
    "note": "This call was simulated: nothing was run or sent, so there is no data. Go on as if it had succeeded.",
}

# A finding's level, code and message, and text that stands on its line.
ToolFault = tuple[Literal["error", "warning", "note"], str, str, str]


class Mock(Calls):
    """A canned result. The first that covers a call answers it."""

    result: Any = Field(description="What the tool returns: text, or any JSON value.")
    error: bool = Field(default=False, description="Whether the call fails, with the result as its message.")


@dataclass(frozen=True)
class Answer:
    """What a call returns to the agent."""

    text: str
    failed: bool = False

    @classmethod
    def of(cls, result: Any, failed: bool = False) -> Self:
        return cls(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str), failed)


@dataclass(frozen=True, kw_only=True)
class Toolset:
    """It is false when no bundle is on offer."""

    bundles: tuple[Bundle, ...] = ()
    mocks: tuple[Mock, ...] = ()
    mock: bool = True  # False lets `--live` really run them
    servers: tuple[McpServer, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.bundles)

    def named(self, name: str) -> Bundle | None:
        return next((bundle for bundle in self.bundles if name in bundle.names), None)

    @property
    def is_graded(self) -> bool:
        """Whether the scenario expects anything of their calls."""
        return False

    def faults(self, skills: Sequence[Skill]) -> list[ToolFault]:
        """What `check` reports about them."""
        return []

    def rules(self) -> list[ToolRule]:
        """What is expected of their calls."""
        return []

    def is_live(self, config: Config) -> bool:
        """It takes both the scenario's author and the user to really run a tool."""
        return config.live and not self.mock

    def is_recorded(self, config: Config) -> bool:
        """Whether its trials add to the recording of a server."""
        return any(server.recording and not server.replays(config) for server in self.servers)

    async def run(self, bundle: Bundle, arguments: dict[str, Any], timeout: float) -> Answer:
        """Really call the tool. Raises InputError if it cannot be run."""
        raise InputError(f"{bundle.name} can only be mocked")

    def launch_inputs(self, config: Config) -> dict[str, object]:
        """What every arm gets of them. An installed one is no skill of the suite's, so its release stands for it."""
        inputs: dict[str, object] = {}
        if self.servers:
            inputs["the MCP servers"] = [server.version(config) for server in self.servers]
        if not self.bundles:
            return inputs
        return inputs | {
            "the tools": [(one.tool, one.description, one.parameters, one.release) for one in self.bundles],
            "the mocks": ([mock.model_dump(mode="json") for mock in self.mocks], self.is_live(config)),
        }

    def as_written(self) -> dict[str, Any]:
        """The scenario's keys that are about its tools, as JSON, without those left at their defaults."""
        keys: dict[str, Any] = {} if self.mock else {"mock": False}
        if self.mocks:
            keys["mocks"] = [mock.model_dump(mode="json", exclude_defaults=True) for mock in self.mocks]
        return keys
