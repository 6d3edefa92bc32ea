"""A trial's bundles and MCP servers, served to an agent that is a program."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

from skilljudge.agents.base import Environment, Recording, Stop
from skilljudge.agents.logins import Home
from skilljudge.agents.tools.toolbox import Toolbox
from skilljudge.core.errors import InputError, install_command
from skilljudge.core.mcp import plugin_servers, server_and_tool
from skilljudge.core.skills.bundle import MCP_SERVER, bundle_called
from skilljudge.core.skills.model import plugins_of

if TYPE_CHECKING:
    from skilljudge.agents.tools.offered import OfferedServer
    from skilljudge.agents.tools.server import ToolServer


def require_mcp(agent: str) -> None:
    if not find_spec("mcp_types"):  # it comes with the SDK from version 2 on
        raise InputError(f"{agent} gets these tools through MCP. Install its SDK with: {install_command('mcp')}")


@asynccontextmanager
async def mcp_servers(environment: Environment) -> AsyncIterator[Mapping[str, "OfferedServer"]]:
    """The scenario's and the plugins', started. The SDK is imported only if there are any."""
    trial, out = environment.trial, environment.out
    plugins = [plugin for plugin in plugins_of(trial.arm.skills) if plugin.name in environment.plugins]
    if not (trial.scenario.tools.servers or any(map(plugin_servers, plugins))):
        yield {}
        return
    require_mcp(trial.agent.spec.name)
    await out.import_off_the_clock("skilljudge.agents.tools.server")
    from skilljudge.agents.tools.offered import offered_servers

    async with offered_servers(environment, plugins) as servers:
        out.start_clock()
        yield servers


@dataclass(frozen=True)
class Served:
    """With no servers, this does nothing."""

    agent: str
    out: Recording
    toolbox: Toolbox
    offered: Mapping[str, "OfferedServer"] = field(default_factory=dict)
    servers: Mapping[str, "ToolServer"] = field(default_factory=dict)  # one for each of those, and one for the bundles
    urls: Mapping[str, str] = field(default_factory=dict)

    def hand_over(self, home: Home, connect: Callable[[Home, Mapping[str, str], str], list[str]]) -> list[str]:
        """Tell the agent of the tools, once its home is prepared. Returns more arguments for its program."""
        if not self.servers:
            return []
        if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in home.env):
            direct = [home.env.get("no_proxy") or home.env.get("NO_PROXY"), "127.0.0.1"]
            home.env |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, direct)))
        return connect(home, self.urls, self.toolbox.guidance)

    def review(self, stop: Stop, must_connect: bool) -> Stop:
        """A trial is no measurement if the agent never got the tools, or if it called them unseen."""
        stop = self.toolbox.review(stop)
        for server in self.offered.values():
            stop = server.review(stop)
        if not self.servers or stop.ending not in (None, "completed", "limit"):
            return stop
        for name in self.servers if must_connect else ():
            if not self.servers[name].listed:
                return Stop("error", f'{self.agent} never connected to the MCP server "{name}", so it lacked its tools')
        if (unseen := self._unseen_calls()) > 0:
            return Stop("error", f"the tools answered {unseen} more calls than the transcript shows")
        return stop

    def _unseen_calls(self) -> int:
        """A plugin's own server does not count, as its hooks may call it."""
        watched = [server for server in self.offered.values() if not server.is_a_plugins]
        answered = self.toolbox.calls + sum(server.calls for server in watched)
        try:
            transcript = self.out.read()
        except InputError:
            return answered
        if "subagent_calls" in transcript.blind_spots:
            return 0  # they are recovered from its logs, or else the checks say that they cannot see
        names = [event.call.name for event in transcript.events if event.kind == "tool_call" and event.call]
        servers = [server.name for server in watched]
        seen = [name for name in names if bundle_called(name, self.toolbox.bundles) or server_and_tool(name, servers)]
        return answered - len(seen)


@asynccontextmanager
async def serving_tools(environment: Environment) -> AsyncIterator[Served]:
    agent, out = environment.trial.agent.spec.name, environment.out
    toolbox = Toolbox(environment.trial, out)
    async with mcp_servers(environment) as offered, AsyncExitStack() as stack:
        if not (toolbox.bundles or offered):
            yield Served(agent, out, toolbox)
            return
        require_mcp(agent)
        await out.import_off_the_clock("skilljudge.agents.tools.server")
        from skilljudge.agents.tools.server import ToolServer, bundle_server

        servers = {name: ToolServer(name, server.offer, server.ask) for name, server in offered.items()}
        if toolbox.bundles:
            servers[MCP_SERVER] = bundle_server(MCP_SERVER, toolbox)
        urls = {name: await stack.enter_async_context(server.serving()) for name, server in servers.items()}
        yield Served(agent, out, toolbox, offered, servers, urls)
