"""Any program that speaks the Agent Client Protocol. It runs once for the whole conversation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

from pydantic import ValidationError

from skilljudge.agents.base import Environment, Stop, Trial, TrialError, failure, final_stop
from skilljudge.agents.command import Command
from skilljudge.agents.conversation import Conversation
from skilljudge.agents.logins import Home
from skilljudge.agents.questions import questions_of_call
from skilljudge.agents.turn import Json, Pipe
from skilljudge.core.config import CONFIG_NAME
from skilljudge.core.errors import InputError, Readiness, install_command, suggest
from skilljudge.sandbox.process import in_thread
from skilljudge.transcripts.formats.acp import error_of

if TYPE_CHECKING:
    from acp.core import ClientSideConnection
    from acp.schema import NewSessionResponse, PermissionOption, ToolCallUpdate

_SERVERS = "AGENT_MCP_SERVERS"
_LOGIN_NEEDED = -32000


class Acp(Command):
    may_answer_plainly = False
    must_connect = True

    def readiness(self) -> Readiness:
        if not find_spec("acp"):
            return Readiness(str(self.spec), False, "the protocol's package is not installed", install_command("acp"))
        return super().readiness()

    def launch_inputs(self) -> dict[str, object]:
        return super().launch_inputs() | {"protocol": "acp"}

    def arguments(self, trial: Trial, home: Home, turn: int) -> list[str]:
        return self.extra_arguments()

    def connect_tools(self, home: Home, urls: Mapping[str, str], guidance: str) -> list[str]:
        if guidance:
            raise TrialError(f"{self.spec.name} speaks ACP, through which it cannot be given a bundle's guidance")
        home.env[_SERVERS] = json.dumps(urls)
        return []

    async def converse(self, program: str, for_tools: Sequence[str], environment: Environment, home: Home) -> Stop:
        trial, out = environment.trial, environment.out
        await out.import_off_the_clock("acp")
        servers = json.loads(home.env.get(_SERVERS, "{}"))
        argv = [program, *self.arguments(trial, home, 0)]
        stop = await self.run_once(argv, partial(_talk, environment, servers), environment, home)
        return stop if stop.ending else Stop("error", "exited before the conversation was over", left_state=True)


async def _talk(environment: Environment, servers: Mapping[str, str], pipe: Pipe) -> None:
    import acp

    client = _Client(environment, pipe)
    connection = acp.connect_to_agent(cast("acp.Client", client), _Transport(environment, pipe))
    try:
        session = await client.open_session(connection, servers)
        stop = await client.take_turns(connection, session)
    except acp.RequestError as error:
        stop = client.stop_after(error.to_error_obj())
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        stop = Stop("error", f"gave a reply that does not fit the protocol ({cause})")
    finally:
        await connection.close()
    pipe.progress.hopeless = pipe.progress.hopeless or stop  # it is a server, so it is ended and not waited for


class _Transport:
    """The program's own lines are recorded as they come. This adds ours."""

    def __init__(self, environment: Environment, pipe: Pipe) -> None:
        self._out, self._pipe = environment.out, pipe

    async def send(self, message: Json) -> None:
        if "method" in message:
            self._out.write(json.dumps(message).encode() + b"\n")
        await self._pipe.send(message)

    async def receive(self) -> Json | None:
        """Only requests and replies: what it reports on the way is read from the transcript."""
        while (message := await self._pipe.receive()) is not None and "id" not in message:
            pass
        return message

    async def close(self) -> None:
        await self._pipe.close()


class _Client:
    """It offers no files and no terminal, so the agent does all with its own tools, inside the sandbox."""

    def __init__(self, environment: Environment, pipe: Pipe) -> None:
        self._environment, self._progress = environment, pipe.progress
        self._agent, self._out = environment.trial.agent, environment.out
        self._conversation = Conversation(environment)

    async def open_session(self, connection: "ClientSideConnection", servers: Mapping[str, str]) -> str:
        from acp import PROTOCOL_VERSION
        from acp.schema import HttpMcpServer

        name = self._agent.spec.name
        greeting = await connection.initialize(PROTOCOL_VERSION)
        if greeting.protocol_version != PROTOCOL_VERSION:
            raise InputError(f"{name} speaks version {greeting.protocol_version} of ACP, not {PROTOCOL_VERSION}")
        if greeting.agent_info:
            self._out.metadata.agent_version = greeting.agent_info.version
        transports = greeting.agent_capabilities and greeting.agent_capabilities.mcp_capabilities
        if servers and not (transports and transports.http):
            raise TrialError(f"{name} takes no MCP servers over HTTP, so it cannot be given the scenario's tools")
        session = await connection.new_session(
            self._out.metadata.workspace or str(self._environment.folders.workspace),  # a task has its own place
            mcp_servers=[HttpMcpServer(type="http", name=key, url=url, headers=[]) for key, url in servers.items()],
        )
        await self._choose_model(connection, session)
        return session.session_id

    async def _choose_model(self, connection: "ClientSideConnection", session: "NewSessionResponse") -> None:
        spec, options = self._agent.spec, self._agent.options
        if not spec.model or any("{model}" in word for word in options.args):
            return
        way_out = f'pass it as "{{model}}" in the args of [agents.{spec.name}] in {CONFIG_NAME}'
        for option in session.config_options or ():
            if option.category == "model" and option.type == "select":
                choices = [choice.value for group in option.options for choice in getattr(group, "options", [group])]
                if spec.model not in choices:
                    raise InputError(
                        f'{spec.name} offers no model "{spec.model}". {suggest(spec.model, choices)} Or {way_out}'
                    )
                await connection.set_config_option(option.id, session.session_id, spec.model)
                return
        raise InputError(f"{spec.name} offers no choice of model through ACP: {way_out}")

    async def take_turns(self, connection: "ClientSideConnection", session: str) -> Stop:
        from acp.schema import TextContentBlock

        stop = Stop()
        async for _, text in self._conversation.turns():
            await connection.prompt(session, [TextContentBlock(type="text", text=text)])
            stop = final_stop(Stop(), await in_thread(self._out.read_if_readable), self._agent)
            if stop.ending != "completed":
                break
        return stop

    def stop_after(self, error: Json) -> Stop:
        """Some agents give the provider's HTTP status as the error's code."""
        code, reason = error["code"], error_of(error)
        if code == _LOGIN_NEEDED:
            way_out = f"Name its key in the pass_env of [agents.{self._agent.spec.name}] in {CONFIG_NAME}"
            return replace(failure(f"{reason.rstrip('.')}. {way_out}"), fatal=True)
        return failure(reason, code if code in range(400, 600) else None)

    async def request_permission(
        self, session_id: str, tool_call: "ToolCallUpdate", options: list["PermissionOption"], **_: Any
    ) -> Json:
        """Every tool is approved, as it is for the other agents."""
        offered = {option.kind: option.option_id for option in reversed(options)}
        chosen = offered.get("allow_once") or offered.get("allow_always")
        if chosen is None:
            self._progress.hopeless = Stop("error", f'asked about "{tool_call.title}" with no way to allow it')
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": chosen}} | await self._answers(tool_call.raw_input)

    async def _answers(self, arguments: object) -> Json:
        """Qwen Code asks its questions as a permission, and takes the answers by their positions."""
        questions = questions_of_call(arguments)
        if not (questions and isinstance(arguments, dict) and "questions" in arguments):
            return {}
        try:
            answers = await self._conversation.answer_call(arguments)
        except (TrialError, InputError) as error:  # raised here, it would only be reported to the agent
            self._progress.hopeless = Stop("error", str(error), fatal=isinstance(error, InputError))
            return {}
        return {"answers": {str(position): answers[question.text] for position, question in enumerate(questions)}}
