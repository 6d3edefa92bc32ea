"""`api:PROVIDER:MODEL`: a model, its tools and a loop, with no harness between them."""

import asyncio
import json
import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skilljudge.agents.api.chats import CHATS, Chat, Move, ResponsesChat, Tool, result_block
from skilljudge.agents.base import Agent, Environment, Recording, Stop, Trial, TrialError
from skilljudge.agents.conversation import Conversation
from skilljudge.agents.questions import questions_of_call
from skilljudge.agents.tools.serving import mcp_servers
from skilljudge.agents.tools.toolbox import Toolbox
from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError, InputError, Readiness, suggest
from skilljudge.core.events import Usage
from skilljudge.core.files.paths import read_plain_file
from skilljudge.core.files.text import MEGABYTE, decode
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Answer
from skilljudge.llm.api_model import provider_for
from skilljudge.llm.base import Json, Reply, cost_of, total_usage
from skilljudge.llm.openai_api import OpenAI, OpenAIResponses
from skilljudge.llm.provider import Provider
from skilljudge.llm.retries import Failure, NotFound, Rejected, Retrier, TooLong, Transient

if TYPE_CHECKING:
    from skilljudge.agents.tools.offered import OfferedServer

_MOST_LISTED = 200
_LONGEST_TOOL_NAME = 64  # that both providers take

_SUBTYPES = {"completed": "success", "limit": "error_max_turns"}

log = logging.getLogger(__name__)

DEFAULT_MAX_TURNS = 50
_ROLE = "You are an assistant. Use the tools that you have where they help with the user's request."
_CUT_SHORT = {"cut_off": "the reply reached the limit on output tokens", "context_full": "the model's context is full"}
_CALLING = ("tool_calls", "tool_use")
# A rejection in these words is of what every trial sends, and not of one scenario's query.
_OF_EVERY_REQUEST = re.compile(r"support|\btools?\b|\bparam|max_tokens", re.I)


def _tool(name: str, description: str, argument: str) -> Tool:
    return Tool(
        name, description, {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    )


_LOAD = _tool("load_skill", "Load a skill's instructions by its name.", "name")
_READ = _tool("read_file", "Read one of a skill's files, by the path that load_skill listed.", "path")
_ASK = _tool("ask_user", "Ask the user a question, and wait for the answer.", "question")


class Shelf:
    def __init__(self, skills: Sequence[Skill], workspace: Path, folder: str) -> None:
        self.skills = [s for s in skills if not s.bundle and s.frontmatter.get("disable-model-invocation") is not True]
        self.tools = (_LOAD, _READ) if self.skills else ()
        self._workspace, self._folder = workspace, workspace / folder

    @property
    def catalog(self) -> str:
        if not self.skills:
            return ""
        lines = (f"- {skill.name}: {' '.join(skill.description.split())}" for skill in self.skills)
        return "\n".join([f"# Skills\n\nWhen one of these fits the task, get it with {_LOAD.name} first.\n", *lines])

    def call(self, tool: str, arguments: Any) -> Answer | None:
        """None if the tool is not one of these."""
        given = arguments if isinstance(arguments, dict) else {}
        if self.skills and tool == _LOAD.name:
            return self._load(str(given.get("name")))
        if self.skills and tool == _READ.name:
            return self._read(str(given.get("path")))
        return None

    def _load(self, name: str) -> Answer:
        skill = next((skill for skill in self.skills if name in skill.names), None)
        if skill is None:
            return Answer(f"Error: unknown skill {name}.", failed=True)
        page = self._folder / skill.staged_as / skill.file_name
        answer = self._read(str(page))
        others = sorted(file for file in page.parent.rglob("*") if file.is_file() and file != page)
        if answer.failed or not others:
            return answer
        listed = (file.relative_to(self._workspace).as_posix() for file in others[:_MOST_LISTED])
        return Answer("\n".join([answer.text, f"Its other files, for {_READ.name}:", *listed]))

    def _read(self, path: str) -> Answer:
        file = Path(os.path.normpath(self._workspace / path))
        content = None
        if file.is_relative_to(self._folder) and "\0" not in path:
            content = read_plain_file(self._folder, file.relative_to(self._folder), MEGABYTE)
        if content is None or b"\0" in content:
            return Answer(f"Error: {path} is not a text file of a skill, of 1 MB or less.", failed=True)
        return Answer(decode(content))


class McpTools:
    """The tools of the trial's MCP servers. Of a result, the model gets the text."""

    def __init__(self, servers: Mapping[str, "OfferedServer"]) -> None:
        self.tools: list[Tool] = []
        self._called: dict[str, tuple[OfferedServer, str]] = {}
        for server_name, server in servers.items():
            for tool in server.offer.lists["tools/list"]:
                name = re.sub(r"[^\w-]", "_", f"{server_name}__{tool['name']}", flags=re.ASCII)
                if len(name) > _LONGEST_TOOL_NAME:
                    raise TrialError(f"the tool's name {name} is over the limit of {_LONGEST_TOOL_NAME} characters")
                self.tools.append(Tool(name, tool.get("description") or "", tool["inputSchema"]))
                self._called[name] = (server, tool["name"])
        self.instructions = "\n\n".join(filter(None, (server.offer.instructions for server in servers.values())))

    async def call(self, tool: str, arguments: Any) -> Answer | None:
        """None if the tool is not one of these."""
        if tool not in self._called:
            return None
        if not isinstance(arguments, dict):
            return Answer("Error: the arguments should be a JSON object.", failed=True)
        server, name = self._called[tool]
        exchange = await server.ask("tools/call", {"name": name, "arguments": arguments})
        return exchange.as_text()


class Stream:
    def __init__(self, out: Recording, config: Config, workspace: Path, model: str, skills: Sequence[str]) -> None:
        self._out, self._config, self._workspace = out, config, workspace
        self._model, self._skills = model, skills
        self.replies = 0
        self._bill: list[Usage] = []
        self._started = time.monotonic()

    def start_turn(self) -> None:
        self._bill, self._started = [], time.monotonic()
        self._write(type="system", subtype="init", cwd=str(self._workspace), model=self._model, skills=self._skills)

    def retried(self, cause: str) -> None:
        self._write(type="system", subtype="api_retry", error=cause)

    def reply(self, reply: Reply, move: Move) -> list[str]:
        """Returns an id for each call. They are our own, as some servers repeat theirs."""
        self.replies += 1
        ids = [f"call_{self.replies}_{index}" for index in range(len(move.calls))]
        content: list[Json] = [{"type": "thinking", "thinking": move.thinking}] if move.thinking else []
        content += [{"type": "text", "text": text} for text in (reply.text, move.refusal) if text]
        content += [
            {"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}
            for id, call in zip(ids, move.calls, strict=True)
        ]
        cost = cost_of(self._model, reply.usage, self._config, reply.cache_writes)
        self._bill.append(replace(reply.usage, cost_usd=cost))
        message = {"id": f"reply_{self.replies}", "role": "assistant", "content": content}
        self._write(type="assistant", message=message | {"usage": _stated(reply.usage)})
        return ids

    def result(self, call_id: str, answer: Answer) -> None:
        self._write(type="user", message={"role": "user", "content": [result_block(call_id, answer)]})

    def end_turn(self, stop: Stop) -> None:
        used = total_usage(self._bill)
        self._write(
            type="result",
            subtype=_SUBTYPES.get(stop.ending or "", "error_during_execution"),
            is_error=stop.ending != "completed",
            errors=[stop.reason] if stop.reason else [],
            duration_ms=round((time.monotonic() - self._started) * 1000),
            usage=_stated(used),
            total_cost_usd=used.cost_usd,
        )

    def _write(self, **row: Any) -> None:
        line = json.dumps(row | {"timestamp": datetime.now(UTC).isoformat()}, ensure_ascii=False)
        self._out.write(line.encode(errors="replace") + b"\n")


def _stated(usage: Usage) -> Json:
    """This format counts cached tokens apart from the rest of the input."""
    fresh = None if usage.input_tokens is None else usage.input_tokens - (usage.cached_tokens or 0)
    return {"input_tokens": fresh, "cache_read_input_tokens": usage.cached_tokens, "output_tokens": usage.output_tokens}


class Api(Agent):
    def readiness(self) -> Readiness:
        return self._provider().readiness(str(self.spec))

    def version(self) -> str | None:
        sdk = self._provider().sdk
        return f"{sdk} {version(sdk)}"

    async def run(self, trial: Trial, environment: Environment, out: Recording) -> Stop:
        provider, scenario = self._provider(), trial.scenario
        out.secrets.learn({name: os.environ.get(name) for name in provider.key_variables})
        if scenario.environment.files or scenario.environment.has_unlisted_files:
            log.warning("The api agent has no tools for the workspace, so it cannot see a scenario's files.")
        await out.import_off_the_clock(provider.sdk)
        if scenario.tools.bundles and find_spec("skillware"):
            await out.import_off_the_clock("skillware.core.loader")
        async with mcp_servers(environment) as servers:
            loop = _Loop(environment, provider, McpTools(servers))
            try:
                stop = await loop.converse()
            except TimeoutError:
                stop = loop.timed_out()
            finally:
                await loop.provider.close()
        for server in servers.values():
            stop = server.review(stop)
        return loop.toolbox.review(stop)

    def _provider(self) -> Provider:
        name, _, model = (self.spec.model or "").partition(":")
        if name not in CHATS or not model:
            hint = f" {suggest(name, CHATS)}" if model else ""
            raise InputError(f"it should be api:anthropic:MODEL or api:openai:MODEL.{hint}")
        provider = provider_for(f"{name}:{model}", self.config.idle_timeout)
        if provider.url in ("", OpenAI.default_url) and isinstance(provider, OpenAI):
            return OpenAIResponses(model, self.config.idle_timeout)
        return provider


class _Loop:
    def __init__(self, environment: Environment, provider: Provider, mcp: McpTools) -> None:
        trial, out, workspace = environment.trial, environment.out, environment.folders.workspace
        self._trial, self._out, self.provider = trial, out, provider
        self._conversation = Conversation(environment)
        self._asks = (_ASK,) if trial.scenario.user.takes_questions else ()
        self.toolbox, self._mcp = Toolbox(trial, out), mcp
        self._shelf = Shelf(trial.arm.skills, workspace, trial.agent.skills_folder)
        self._chat = self._new_chat()
        self._said = ""
        self._stream = Stream(
            out, trial.agent.config, workspace, provider.model, [skill.name for skill in self._shelf.skills]
        )
        self._retrier = Retrier(provider.name, 1)
        self._retrying: Transient | None = None

    def _new_chat(self) -> Chat:
        system = "\n\n".join(filter(None, (_ROLE, self._shelf.catalog, self._mcp.instructions, self.toolbox.guidance)))
        form = ResponsesChat if isinstance(self.provider, OpenAIResponses) else CHATS[self.provider.sdk]
        others = (*self._mcp.tools, *self._shelf.tools, *self._asks)
        return form(self.provider.model, system, self.toolbox.bundles, others)

    async def converse(self) -> Stop:
        async for _, text in self._conversation.turns():
            self._stream.start_turn()
            self._chat.say(text)
            self._said = text
            try:
                stop = await self._take_turn()
            except TooLong as error:
                stop = Stop("limit" if self._stream.replies else "error", f"the model's context is full ({error})")
            except Rejected as error:
                is_hopeless = not self._stream.replies and bool(_OF_EVERY_REQUEST.search(str(error)))
                stop = Stop("error", f"{self.provider.name}: {error}", fatal=is_hopeless)
            except Failure as error:
                stop = Stop("error", str(error), rate_limited=bool(self._retrying and self._retrying.throttled))
            except FatalError as error:
                stop = Stop("error", str(error), fatal=True)
            self._stream.end_turn(stop)
            if stop.ending != "completed":
                break
        return stop

    def timed_out(self) -> Stop:
        reason = f"timed out after {self._trial.timeout:g} s"
        if self._retrying:
            return Stop("interrupted", f"{reason}: {self._retrying}", rate_limited=self._retrying.throttled)
        return Stop("interrupted", reason)

    async def _take_turn(self) -> Stop:
        most = self._trial.max_turns or DEFAULT_MAX_TURNS
        for _ in range(most):
            async with self._time_left():
                reply, move = await self._retrier.call(self._ask)
            ids = self._stream.reply(reply, move)
            if reply.stop in _CUT_SHORT:  # its calls may be cut short too, so they are not made
                return Stop("limit", _CUT_SHORT[reply.stop])
            if fault := _fault(reply, move):
                return Stop("error", fault)
            if not move.calls:
                return Stop("completed")
            results = []
            for id, call in zip(ids, move.calls, strict=True):
                answer = await self._call(call.name, call.arguments)
                self._stream.result(id, answer)
                results.append((call, answer))
            if decided := self._trial.stop_if_decided(self._out):
                return decided
            self._chat.answer(results)
        return Stop("limit", f"reached the limit of {most} turns")

    def _time_left(self) -> asyncio.Timeout:
        return asyncio.timeout(self._trial.timeout - self._out.elapsed)

    async def _call(self, tool: str, arguments: Any) -> Answer:
        if self._asks and tool == _ASK.name:
            if not questions_of_call(arguments):
                return Answer('Error: "question" is missing.', failed=True)
            answers = await self._conversation.answer_call(arguments)
            return Answer("\n".join(answers.values()))
        async with self._time_left():
            answer = self._shelf.call(tool, arguments) or await self._mcp.call(tool, arguments)
            return answer or await self.toolbox.call(tool, arguments)

    async def _ask(self) -> tuple[Reply, Move]:
        if self._retrying:
            self._stream.retried(str(self._retrying))
        self._retrying = None
        try:
            payload = await self._post()
            reply = self.provider.reply(payload)
            try:
                return reply, self._chat.hear(payload)
            except (LookupError, TypeError, AttributeError):
                raise Transient("the server's reply is garbled") from None
        except Transient as error:
            self._retrying = error
            raise

    async def _post(self) -> Json:
        """A gateway gets chat completions, which all of them speak, unless its model asks for the Responses API."""
        try:
            return await self.provider.post(self._chat.body())
        except (Rejected, NotFound) as error:
            if self._stream.replies or type(self.provider) is not OpenAI or "v1/responses" not in str(error):
                raise
        await self.provider.close()
        self.provider = OpenAIResponses(self.provider.model, self._trial.agent.config.idle_timeout)
        self._chat = self._new_chat()
        self._chat.say(self._said)
        return await self.provider.post(self._chat.body())


def _fault(reply: Reply, move: Move) -> str | None:
    """Why this reply is not the model's whole work. A refusal in the model's own words is an answer like any other."""
    if reply.stop == "unstated":
        return "the server does not say why the reply ended"
    if reply.stop == "refused" and not move.refusal:
        return f'the provider\'s filter stopped the reply ("{reply.stop_reason}")'
    if reply.stop == "broken":
        return f'the reply ended with the stop reason "{reply.stop_reason}"'
    if reply.stop_reason in _CALLING and not move.calls:
        return "the reply stopped for a tool call, and holds none"
    return None
