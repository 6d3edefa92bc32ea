"""A connection to a real MCP server, for the length of a trial."""

import asyncio
import logging
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.session import ClientSession
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import RootModel

from skilljudge.agents.base import Environment
from skilljudge.agents.logins import allowed, furnish_home
from skilljudge.agents.tools.recording import Exchange, Json, Offer
from skilljudge.agents.turn import last_words
from skilljudge.core.config import CONFIG_NAME
from skilljudge.core.mcp import McpServer
from skilljudge.core.skills.plugin import ROOT_VARIABLE
from skilljudge.sandbox.process import in_thread

logging.getLogger("mcp").addHandler(logging.NullHandler())  # else it prints tracebacks of what the trial reports

START_SECONDS = 120  # `npx` and `uvx` may have to fetch it first

# For each list that a server may give, the capability that announces it and its key in a reply.
LISTS = {
    "tools/list": ("tools", "tools"),
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resources", "resourceTemplates"),
    "prompts/list": ("prompts", "prompts"),
}
_MOST_PAGES = 100
_VARIABLE = re.compile(r"\$\{([\w.]+)(?::-([^}]*))?\}")


class ServerFailure(Exception):
    """It did not start, or it broke off. The message follows its name."""


class RealServer:
    """`plugin_root` is where its plugin is installed, if it has one."""

    def __init__(self, server: McpServer, environment: Environment, plugin_root: Path | None) -> None:
        self._server, self._environment, self._plugin_root = server, environment, plugin_root
        self._session: ClientSession
        self._stderr: TextIO
        self._refusal: str | None = None  # the HTTP status that stood in the place of a reply

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Offer]:
        """The SDK ends the task that holds a connection when that fails, so it has a task of its own."""
        offer: asyncio.Future[Offer] = asyncio.get_running_loop().create_future()
        is_over = asyncio.Event()
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as self._stderr:
            holder = asyncio.ensure_future(self._hold(offer, is_over))
            try:
                awaited: list[asyncio.Future[Any]] = [offer, holder]
                seconds = min(START_SECONDS, self._environment.trial.timeout)
                await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
                if not offer.done():
                    cause = _cause(holder.exception()) if holder.done() else f"no answer in {seconds:g} s"
                    raise ServerFailure(f"did not start: {self._with_last_words(self._refusal or cause)}")
                self._refusal = None  # the SDK tries what an older server does not know
                yield offer.result()
            finally:
                is_over.set()
                if not offer.done():
                    holder.cancel()
                await asyncio.gather(holder, return_exceptions=True)

    async def ask(self, asked: Exchange) -> Exchange:
        """An error that the server sends is a reply like any other."""
        try:
            answered = asked.model_copy(update={"result": await self._request(asked.method, asked.params)})
            answered.validate_reply()
            return answered
        except MCPError as error:
            if self._refusal or not _is_reply(error):
                cause = self._refusal or last_words(_cause(error).partition("\n")[0], 200)
                raise ServerFailure(f"broke off: {self._with_last_words(cause)}") from None
            return asked.model_copy(update={"error": error.error.model_dump(exclude_none=True)})
        except (ValueError, RuntimeError) as error:
            raise ServerFailure(f"gave no valid reply: {last_words(str(error), 200)}") from None

    async def _request(self, method: str, params: Json) -> Json:
        request = types.Request[Json, str](method=method, params=params)
        result = (await self._session.send_request(request, RootModel[Json])).root
        if result.get("resultType", "complete") != "complete":
            raise RuntimeError("it asks the user for input, which is not passed on")
        return {key: value for key, value in result.items() if key not in ("_meta", "resultType")}

    async def _hold(self, offer: asyncio.Future[Offer], is_over: asyncio.Event) -> None:
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(Client(await self._transport(stack), cache=None))
            self._session = client.session
            offer.set_result(await self._offer())
            await is_over.wait()

    async def _offer(self) -> Offer:
        lists = {}
        for method, (capability, key) in LISTS.items():
            if getattr(self._session.server_capabilities, capability, None) is None:
                continue
            try:
                lists[method] = await self._whole_list(method, key)
            except MCPError as error:
                if capability == "tools" or error.code != types.METHOD_NOT_FOUND:
                    raise
        offer = Offer(instructions=self._session.instructions, lists=lists)
        offer.validate_lists()
        return offer

    async def _whole_list(self, method: str, key: str) -> list[Json]:
        items: list[Json] = []
        params: Json = {}
        for _ in range(_MOST_PAGES):
            page = await self._request(method, params)
            items += page[key]
            if not page.get("nextCursor"):
                return items
            params = {"cursor": page["nextCursor"]}
        raise ServerFailure(f"{method} has more than the limit of {_MOST_PAGES} pages")

    async def _transport(self, stack: AsyncExitStack) -> Any:
        spec, environment = self._server.spec, self._environment
        passed = allowed(environment.config.mcp_env, os.environ)
        environment.out.secrets.learn_given(passed)
        env = furnish_home(environment.folders) | passed | self._places()
        fill = _filler(env)
        if spec.url:
            headers = {name: fill(value) for name, value in spec.headers.items()}
            environment.out.secrets.learn(headers)
            if spec.type == "sse":
                return sse_client(fill(spec.url), headers)
            http = httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [self._note_refusal]})
            await stack.enter_async_context(http)
            return streamable_http_client(fill(spec.url), http_client=http)
        env = env | {name: fill(value) for name, value in spec.env.items()}
        environment.out.secrets.learn(env)
        cwd = environment.folders.workspace if self._plugin_root else self._server.project
        env["PWD"] = str(cwd)
        argv = [_program(fill(spec.command or ""), cwd, env), *map(fill, spec.args)]
        if self._plugin_root:  # it is a part of what is tested, so it sees no more than the agent does
            argv = await in_thread(lambda: environment.command_line(argv, env))
        else:
            argv = await in_thread(lambda: environment.server_command_line(argv, env, cwd))
        return stdio_client(StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=cwd), self._stderr)

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK hands on a 401 or a 503 as if the server had answered the request with an error."""
        is_json = response.headers.get("content-type", "").lower().startswith("application/json")
        is_about_request = is_json and response.status_code in (400, 404)
        if response.request.method == "POST" and response.is_error and not is_about_request:
            self._refusal = f"HTTP {response.status_code} {response.reason_phrase}"

    def _places(self) -> dict[str, str]:
        folders = self._environment.folders
        places = {"WORKSPACE": folders.workspace}
        if self._plugin_root:
            data = folders.home / ".agents" / "plugin-data" / self._plugin_root.name
            data.mkdir(parents=True, exist_ok=True)
            places |= {ROOT_VARIABLE: self._plugin_root, "CLAUDE_PLUGIN_DATA": data}
            places["CLAUDE_PROJECT_DIR"] = folders.workspace
        return {name: str(place) for name, place in places.items()}

    def _with_last_words(self, cause: str) -> str:
        size = os.fstat(self._stderr.fileno()).st_size
        end = os.pread(self._stderr.fileno(), 8192, max(0, size - 8192)).decode(errors="replace")
        said = last_words(self._environment.out.secrets.scrub(end), 300)
        return f"{cause}. It said: {said}" if said else cause


def _is_reply(error: MCPError) -> bool:
    """The SDK has subclasses for the connection's troubles, and two codes for what it could not take as a reply."""
    is_unreadable = error.code in (types.PARSE_ERROR, types.INVALID_REQUEST)
    return type(error) is MCPError and error.__cause__ is None and not is_unreadable


def _filler(variables: Mapping[str, str]) -> Callable[[str], str]:
    """Fills in `${NAME}` and `${NAME:-default}`."""

    def value_of(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name in variables or default is not None:
            return variables.get(name) or default or ""
        if not name.isidentifier():
            raise ServerFailure(f"{found[0]} is not supported. Give the scenario a server of this name in its place")
        raise ServerFailure(f'it needs {found[0]}. Export it, and put mcp_env = ["{name}"] in {CONFIG_NAME}')

    return lambda text: _VARIABLE.sub(value_of, text)


def _program(command: str, cwd: Path, env: Mapping[str, str]) -> str:
    if found := shutil.which(str(cwd / command) if os.sep in command else command, path=env["PATH"]):
        return found
    hint = '; its arguments go in "args"' if " " in command else ""
    raise ServerFailure(f'"{command}" was not found, or is not executable{hint}')


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).rstrip(".") or type(error).__name__
