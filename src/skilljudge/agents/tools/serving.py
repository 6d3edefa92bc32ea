"""A trial's bundles, served to an agent that is a program."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from skilljudge.agents.base import Environment, Recording, Stop
from skilljudge.agents.logins import Home
from skilljudge.agents.tools.toolbox import Toolbox
from skilljudge.core.errors import InputError
from skilljudge.core.skills.bundle import MCP_SERVER, bundle_called

if TYPE_CHECKING:
    from skilljudge.agents.tools.server import ToolServer


def require_mcp(agent: str) -> None:
    if not find_spec("mcp_types"):  # it comes with the SDK from version 2 on
        raise InputError(
            f"{agent} gets bundles through MCP, and its SDK is not installed. "
            "Run pip install mcp, or use --agent api:PROVIDER:MODEL"
        )


@dataclass(frozen=True)
class Served:
    """With no server, the scenario has no bundles, and this does nothing."""

    agent: str
    out: Recording
    toolbox: Toolbox
    server: "ToolServer | None" = None
    url: str = ""

    def hand_over(self, home: Home, connect: Callable[[Home, Mapping[str, str], str], list[str]]) -> list[str]:
        """Tell the agent of the tools, once its home is prepared. Returns more arguments for its program."""
        if self.server is None:
            return []
        if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in home.env):
            direct = [home.env.get("no_proxy") or home.env.get("NO_PROXY"), "127.0.0.1"]
            home.env |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, direct)))
        return connect(home, {MCP_SERVER: self.url}, self.toolbox.guidance)

    def review(self, stop: Stop, must_connect: bool) -> Stop:
        """A trial is no measurement if the agent never got the tools, or if it called them unseen."""
        stop, agent = self.toolbox.review(stop), self.agent
        if self.server is None or stop.ending not in (None, "completed", "limit"):
            return stop
        if must_connect and not self.server.listed:
            return Stop("error", f"{agent} never connected to the MCP server, so it had none of the tools")
        if (unseen := self._unseen_calls()) > 0:
            return Stop("error", f"the tools answered {unseen} more calls than the transcript shows")
        return stop

    def _unseen_calls(self) -> int:
        try:
            transcript = self.out.read()
        except InputError:
            return self.toolbox.calls
        if "subagent_calls" in transcript.blind_spots:
            return 0  # they are recovered from its logs, or else the checks say that they cannot see
        calls = (event.call for event in transcript.events if event.kind == "tool_call" and event.call)
        return self.toolbox.calls - sum(bundle_called(call.name, self.toolbox.bundles) is not None for call in calls)


@asynccontextmanager
async def serving_tools(environment: Environment) -> AsyncIterator[Served]:
    trial, out = environment.trial, environment.out
    toolbox = Toolbox(trial, out)
    if not toolbox.bundles:
        yield Served(trial.agent.spec.name, out, toolbox)
        return
    require_mcp(trial.agent.spec.name)
    await out.import_off_the_clock("skilljudge.agents.tools.server")
    from skilljudge.agents.tools.server import ToolServer

    server = ToolServer(toolbox)
    async with server.serving() as url:
        yield Served(trial.agent.spec.name, out, toolbox, server, url)
