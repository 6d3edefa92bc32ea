"""An MCP server of a scenario or a plugin: real, mocked, or replayed from a recording."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from skilljudge.core.config import Config, Strict
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.skills.model import Skill, plugins_of
from skilljudge.core.skills.plugin import Plugin


class McpReply(Strict):
    """A scripted reply. The first that covers a call answers it."""

    arguments: dict[str, Any] = Field(default={}, description="Arguments that the call has, among others.")
    result: Any = Field(description="What the tool returns: text, or any JSON value.")
    error: bool = Field(default=False, description="Whether the call fails, with the result as its message.")


class McpTool(Strict):
    """A mocked tool. With the name of a real server's tool, it answers the calls that its mocks cover."""

    description: str | None = Field(default=None, description="What the model is told of it.")
    parameters: dict[str, Any] | None = Field(default=None, description="The JSON Schema of its arguments.")
    mocks: tuple[McpReply, ...] = Field(default=(), description="Its scripted replies.")


class Connection(Strict):
    """How a real server is reached, in the keys of `.mcp.json`."""

    type: Literal["stdio", "http", "streamable-http", "sse"] | None = Field(
        default=None, description="Needed only for `sse`."
    )
    command: str | None = Field(default=None, description="The program of a real server. It starts in the project.")
    args: tuple[str, ...] = Field(default=(), description="Its arguments.")
    env: dict[str, str] = Field(default={}, description="Its variables. `${NAME}` takes one that `mcp_env` names.")
    url: str | None = Field(default=None, description="The address of a real server that is already running.")
    headers: dict[str, str] = Field(default={}, description="Sent with each request to `url`.")

    @property
    def is_real(self) -> bool:
        return bool(self.command or self.url)


class ServerSpec(Connection):
    """An MCP server that every arm gets."""

    tools: dict[str, McpTool] = Field(default={}, description="Mocked tools, by name.")
    recording: str | None = Field(
        default=None, description="A JSON file of the real server's replies. `--live` writes it; other runs replay it."
    )
    ignore_arguments: tuple[str, ...] = Field(
        default=(), description="Arguments that need not be as they were recorded, such as free text."
    )

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.command and self.url:
            raise ValueError('a server has a "command" or a "url", and not both')
        if not (self.is_real or self.tools or self.recording):
            raise ValueError('a server needs a "command", a "url", mocked "tools" or a "recording"')
        return self


@dataclass(frozen=True)
class McpServer:
    name: str
    spec: ServerSpec
    project: Path  # where its command starts
    recording: Path | None = None

    def replays(self, config: Config) -> bool:
        return self.recording is not None and not (config.live and self.spec.is_real)

    def files(self) -> list[Path]:
        """Its recording, and the project's files that its command names."""
        return [*filter(None, [self.recording]), *self._scripts()]

    def _scripts(self) -> list[Path]:
        words = [word for word in (self.spec.command or "", *self.spec.args) if not Path(word).is_absolute()]
        return [self.project / word for word in words if os.path.isfile(self.project / word)]  # noqa: PTH113

    def version(self, config: Config) -> object:
        """What its replies depend on, as far as we can tell. The same on every machine."""
        if self.recording and self.replays(config):
            keys, files = {"tools", "ignore_arguments"}, [self.recording]
        else:
            keys, files = {*Connection.model_fields, "tools"}, self._scripts()
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
        return self.name, self.spec.model_dump(mode="json", include=keys, exclude_defaults=True), contents

    def obstacle(self, config: Config) -> str | None:
        """Why no trial could have it."""
        if self.recording is None:
            return None
        if self.replays(config) and not self.recording.is_file():
            way_out = "Run once with --live to make it" if self.spec.is_real else 'Give it a "command" or a "url"'
            return f"the MCP server {self.name} has no recording at {display_path(self.recording)}. {way_out}."
        if not self.replays(config) and config.executor != "local":
            return f"the MCP server {self.name} can be recorded only on this machine. Leave --executor out."
        return None


def server_and_tool(name: str, servers: Iterable[str]) -> tuple[str, str] | None:
    """Which of these servers a tool's name belongs to, and the tool's own name, whichever CLI joined the two."""
    for server in sorted(servers, key=len, reverse=True):
        prefix = rf"(?:mcp_)?(?:plugin_\w+?_)?{plain_name(server)}_"
        if found := re.fullmatch(rf"{prefix}(\w+)", plain_name(name)):
            return server, found[1]
    return None


def plain_name(name: str) -> str:
    """CLIs differ in which marks they keep in a name."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower())


def plugin_server_names(skills: Iterable[Skill]) -> list[str]:
    names: list[str] = []
    for plugin in plugins_of(skills):
        with suppress(InputError):  # no trial is launched with it, then
            names += plugin.mcp_servers()
    return names


def plugin_servers(plugin: Plugin) -> list[McpServer]:
    """Keys that only tune a CLI are passed over."""
    servers = []
    for name, settings in plugin.mcp_servers().items():
        given = settings if isinstance(settings, dict) else {}
        try:
            spec = ServerSpec.model_validate({key: given[key] for key in Connection.model_fields if key in given})
        except ValidationError as error:
            first = error.errors()[0]
            cause = f'"{first["loc"][0]}": {first["msg"]}' if first["loc"] else 'it needs a "command" or a "url"'
            raise InputError(f"the MCP server {name} of this plugin cannot be used: {cause}", plugin.folder) from None
        servers.append(McpServer(name, spec, plugin.folder))
    return servers
