"""A trial's toolbox as an MCP server on loopback.

It runs in our own process, outside the agent's sandbox, so the agent can reach the canned results only by calling.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server

from skilljudge.agents.tools.toolbox import Toolbox
from skilljudge.core.skills.bundle import MCP_SERVER


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C is the command's to handle


class ToolServer:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.listed = False  # a client has asked for the tools

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yields its URL, which other users of the machine cannot guess."""
        path = f"/{secrets.token_hex(16)}"
        server: Server[Any] = Server(MCP_SERVER, version="1", on_list_tools=self._list, on_call_tool=self._call)
        app = server.streamable_http_app(streamable_http_path=path, json_response=True, stateless_http=True)
        http = _Http(uvicorn.Config(app, log_config=None, log_level="critical", ws="none", timeout_graceful_shutdown=1))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            running = asyncio.ensure_future(http.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
            finally:
                http.should_exit = True
                await running

    async def _list(self, _context: Any, _parameters: Any) -> types.ListToolsResult:
        self.listed = True
        tools = [
            types.Tool(name=bundle.tool, description=bundle.description, input_schema=bundle.parameters)
            for bundle in self._toolbox.bundles
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, _context: Any, parameters: types.CallToolRequestParams) -> types.CallToolResult:
        answer = await self._toolbox.call(parameters.name, parameters.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=answer.text)], is_error=answer.failed)
