"""An MCP server on loopback, for an agent to call.

It runs in our own process, outside the agent's sandbox, so the agent can reach the canned results only by calling.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import mcp_types as types
import uvicorn
from mcp import MCPError
from mcp.server.lowlevel import Server

from skilljudge.agents.tools.client import LISTS
from skilljudge.agents.tools.offered import result_of
from skilljudge.agents.tools.recording import REQUESTS, Exchange, Json, Offer
from skilljudge.agents.tools.toolbox import Toolbox

_LIST_RESULTS: dict[str, type[types.Result]] = {
    "tools/list": types.ListToolsResult,
    "resources/list": types.ListResourcesResult,
    "resources/templates/list": types.ListResourceTemplatesResult,
    "prompts/list": types.ListPromptsResult,
}


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C is the command's to handle


class ToolServer:
    def __init__(self, name: str, offer: Offer, ask: Callable[[str, Json], Awaitable[Exchange]]) -> None:
        self._name, self._offer, self._ask = name, offer, ask
        self.listed = False  # a client has asked for the tools

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yields its URL, which other users of the machine cannot guess."""
        path = f"/{secrets.token_hex(16)}"
        app = self._server().streamable_http_app(streamable_http_path=path, json_response=True, stateless_http=True)
        http = _Http(uvicorn.Config(app, log_config=None, log_level="critical", ws="none", timeout_graceful_shutdown=1))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            running = asyncio.ensure_future(http.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
            finally:
                http.should_exit = True
                await running

    def _server(self) -> Server[Any]:
        server: Server[Any] = Server(self._name, version="1", instructions=self._offer.instructions)
        for method in self._offer.lists.keys() & LISTS.keys():
            server.add_request_handler(method, types.PaginatedRequestParams, partial(self._list, method))
        for method, (about, parameters, _) in REQUESTS.items():
            if about in self._offer.lists:
                server.add_request_handler(method, parameters, partial(self._pass_on, method))
        return server

    async def _list(self, method: str, _context: Any, _parameters: Any) -> types.Result:
        self.listed = self.listed or method == "tools/list"
        return _LIST_RESULTS[method].model_validate({LISTS[method][1]: self._offer.lists[method]})

    async def _pass_on(self, method: str, _context: Any, parameters: types.RequestParams) -> types.Result:
        params = parameters.model_dump(mode="json", include={"name", "arguments", "uri"}, exclude_none=True)
        exchange = await self._ask(method, params)
        if exchange.error:
            raise MCPError(**exchange.error)
        return REQUESTS[method][2].model_validate(exchange.result)


def bundle_server(name: str, toolbox: Toolbox) -> ToolServer:
    async def call(method: str, params: Json) -> Exchange:
        answer = await toolbox.call(params["name"], params.get("arguments") or {})
        return Exchange(method=method, params=params, result=result_of(answer))

    tools = [
        {"name": bundle.tool, "description": bundle.description, "inputSchema": bundle.parameters}
        for bundle in toolbox.bundles
    ]
    return ToolServer(name, Offer(lists={"tools/list": tools}), call)
