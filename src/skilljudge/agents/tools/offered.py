"""One MCP server as a trial's agent gets it: mocks first, and behind them the real server or its recording."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import mcp_types as types
import orjson

from skilljudge.agents.base import Environment, Stop, TrialError
from skilljudge.agents.tools.client import RealServer, ServerFailure
from skilljudge.agents.tools.recording import Exchange, Json, McpRecording, Offer, add_session, read_recording
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.mcp import McpServer, plugin_servers
from skilljudge.core.rules import holds
from skilljudge.core.skills.bundle import MCP_SERVER, Bundle
from skilljudge.core.skills.plugin import Plugin
from skilljudge.core.tools import NO_CANNED_RESULT, Answer

_WORKSPACE = "${WORKSPACE}"  # stands for its path in a recording, as each trial has another


class OfferedServer:
    def __init__(self, server: McpServer, environment: Environment, plugin_root: Path | None = None) -> None:
        self._server, self._environment, self._plugin_root = server, environment, plugin_root
        self._real: RealServer | None = None
        self._recording: McpRecording | None = None
        self._behind = Offer()
        self._exchanges: list[Exchange] = []  # as they are recorded
        self._broken: str | None = None
        self._unanswered = 0  # requests that the real server got, and has not answered
        self.name, self.is_a_plugins = server.name, plugin_root is not None
        self.calls = 0

    @property
    def mode(self) -> str:
        if self._real:
            return "recorded" if self._server.recording else "real"
        return "replayed" if self._recording else "mocked"

    @property
    def offer(self) -> Offer:
        tools = self._tools_behind()
        for name, mock in self._server.spec.tools.items():
            given = {"description": mock.description, "inputSchema": mock.parameters}
            tool = tools.get(name) or {"name": name, "inputSchema": {"type": "object", "properties": {}}}
            # Clients hold a result to its tool's output schema, which a mock's text would not fit.
            tools[name] = {key: value for key, value in tool.items() if key != "outputSchema"}
            tools[name] |= {key: value for key, value in given.items() if value}
        return self._behind.model_copy(update={"lists": self._behind.lists | {"tools/list": list(tools.values())}})

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        server = self._server
        async with AsyncExitStack() as stack:
            try:
                if server.recording and server.recording.exists():
                    self._recording = read_recording(server.recording)  # also to refuse another file in its place
                if self._recording and server.replays(self._environment.config):
                    self._behind = self._recording.offer
                elif server.spec.is_real:
                    self._real = RealServer(server, self._environment, self._plugin_root)
                    self._behind = await stack.enter_async_context(self._real.connected())
                self._refuse_stray_mocks()
            except ServerFailure as failure:
                raise TrialError(f"the MCP server {server.name} {failure}") from None
            except InputError as error:
                raise TrialError(str(error)) from None
            try:
                yield
            finally:
                self._record()

    async def ask(self, method: str, params: Json) -> Exchange:
        asked = Exchange(method=method, params=params)
        self.calls += method == "tools/call"
        try:
            if method == "tools/call" and (answer := self._mocked(params["name"], params.get("arguments") or {})):
                return asked.model_copy(update={"result": result_of(answer) | _structured(answer.text)})
            if self._real:
                self._unanswered += 1
                answered = await self._real.ask(asked)
                self._unanswered -= 1
                self._exchanges.append(self._portable(answered))
                return answered
            return self._replay(asked)
        except (ServerFailure, InputError) as failure:
            self._broken = self._broken or f"the MCP server {self._server.name} {failure}"
            return asked.model_copy(update={"error": {"code": types.INTERNAL_ERROR, "message": "Not available."}})

    def review(self, stop: Stop) -> Stop:
        """The trial's ending, given what became of its requests."""
        if self._broken and stop.ending in (None, "completed", "limit"):
            return Stop("error", self._broken)
        if self._unanswered and stop.ending in (None, "completed"):  # the agent gave up on it, and went on
            return Stop("error", f"the MCP server {self.name} never answered a request")
        # Another try would send everything a second time.
        return replace(stop, rate_limited=False) if self._real and (self._exchanges or self._unanswered) else stop

    def _tools_behind(self) -> dict[str, Json]:
        return {str(tool.get("name")): tool for tool in self._behind.lists.get("tools/list", ())}

    def _refuse_stray_mocks(self) -> None:
        """A misspelt mock would let the real tool run. One that is meant as a further tool describes itself."""
        known = self._tools_behind()
        for name, mock in self._server.spec.tools.items():
            if known and name not in known and not mock.description:
                raise ServerFailure(f'has no tool "{name}" to mock. {suggest(name, known)}')

    def _mocked(self, name: str, arguments: Json) -> Answer | None:
        mock, is_behind = self._server.spec.tools.get(name), name in self._tools_behind()
        if mock is None:
            return None if is_behind else Answer(f"Error: there is no tool named {name}.", failed=True)
        if misfit := Bundle(name, manifest={"parameters": mock.parameters}).misfit(arguments):
            return Answer(f"Error: the arguments do not fit the tool's schema. {misfit}", failed=True)
        if reply := next((reply for reply in mock.mocks if holds(arguments, reply.arguments)), None):
            return Answer.of(reply.result, reply.error)
        return None if is_behind else Answer.of(NO_CANNED_RESULT)

    def _replay(self, asked: Exchange) -> Exchange:
        assert self._recording
        assert self._server.recording
        asked = self._portable(asked)
        found = self._recording.answer(asked, self._exchanges, self._server.spec.ignore_arguments)
        if found is None:
            what = asked.params.get("name") or asked.params.get("uri")
            arguments = json.dumps(asked.params.get("arguments") or {}, ensure_ascii=False)[:200]
            raise ServerFailure(
                f"has no reply to {what} {arguments} in {display_path(self._server.recording)}. "
                'Record it with --live, mock it, or list what may differ under "ignore_arguments".'
            )
        self._exchanges.append(asked)
        workspace = str(self._environment.folders.workspace)
        return Exchange(**_in_each_text(found.model_dump(), lambda text: text.replace(_WORKSPACE, workspace)))

    def _portable(self, exchange: Exchange) -> Exchange:
        return Exchange(**_in_each_text(exchange.model_dump(), self._without_this_trial))

    def _without_this_trial(self, text: str) -> str:
        return self._environment.out.secrets.scrub(text).replace(str(self._environment.folders.workspace), _WORKSPACE)

    def _record(self) -> None:
        """Nothing is awaited here, so trials that end together cannot undo each other's additions."""
        if not (self._real and self._server.recording):
            return
        offer = Offer(**_in_each_text(self._behind.model_dump(), self._without_this_trial))
        try:
            add_session(self._server.recording, offer, self._exchanges)
        except InputError as error:
            self._broken = str(error)
        except OSError as error:
            self._broken = f"{display_path(self._server.recording)} cannot be written: {error.strerror}"


@asynccontextmanager
async def offered_servers(
    environment: Environment, plugins: Sequence[Plugin]
) -> AsyncIterator[dict[str, OfferedServer]]:
    """The scenario's and the plugins' servers, by the names that the agent knows them by. Raises TrialError."""
    servers: dict[str, OfferedServer] = {}
    async with AsyncExitStack() as stack:
        for name, server in _named_servers(environment, plugins):
            await stack.enter_async_context(server.opened())
            servers[name] = server
        environment.out.metadata.settings["mcp_servers"] = ", ".join(f"{n} ({s.mode})" for n, s in servers.items())
        yield servers


def _named_servers(environment: Environment, plugins: Sequence[Plugin]) -> Iterator[tuple[str, OfferedServer]]:
    """A scenario's server stands in for a plugin's of the same name, under the name that the plugin's text uses."""
    trial = environment.trial
    own = {server.name: server for server in trial.scenario.tools.servers}
    taken, standing_in = {MCP_SERVER}, set()
    for plugin in plugins:
        for server in plugin_servers(plugin):
            name = trial.agent.plugin_server_name(plugin.name, server.name)
            name = f"{plugin.name}-{name}" if name in taken else name
            taken.add(name)
            if server.name in own:
                standing_in.add(server.name)
                yield name, OfferedServer(own[server.name], environment)
            else:
                yield name, OfferedServer(server, environment, environment.plugins[plugin.name])
    yield from ((name, OfferedServer(server, environment)) for name, server in own.items() if name not in standing_in)


def result_of(answer: Answer) -> Json:
    return {"content": [{"type": "text", "text": answer.text}], "isError": answer.failed}


def _structured(text: str) -> Json:
    """A list or a number is wrapped, as the SDKs' servers do. Gemini CLI refuses the reply otherwise."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return {} if isinstance(value, dict) else {"structuredContent": {"result": value}}


def _in_each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _in_each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_in_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
