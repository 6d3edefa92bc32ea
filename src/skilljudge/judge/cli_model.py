"""A judge model reached through the user's logged-in agent CLI, in an empty folder and a new home."""

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from skilljudge.core.config import Config
from skilljudge.core.errors import FatalError, InputError, Readiness
from skilljudge.core.events import Usage
from skilljudge.llm.anthropic_api import picture_blocks
from skilljudge.llm.base import Json, Request, cost_of
from skilljudge.llm.provider import count
from skilljudge.llm.retries import Failure, Rejected, Retrier, TimedOut, TooLong, Transient, classify

if TYPE_CHECKING:
    from skilljudge.agents.table import CleanCli

_MOST_AT_ONCE = 4  # each is a process of some hundred megabytes
_PLAN_IS_SPENT = re.compile(r"usage limit|(?:hit|reached) your [\w' -]{0,30}(?<!rate )limit", re.I)
_CONNECTION = re.compile(r"connect|timed out|stream (?:closed|ended)|malformed", re.I)


@dataclass(frozen=True)
class _Call:
    arguments: list[str]
    stdin: str
    env: dict[str, str]


@dataclass(frozen=True)
class _Result:
    text: str
    usage: Usage
    error: str | None = None
    status: int | None = None


def _claude_call(request: Request, cli: "CleanCli") -> _Call:
    formats, stdin = ["--output-format", "json"], request.text
    if request.pictures:
        formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        content = [*picture_blocks(request), {"type": "text", "text": request.text}]
        stdin = orjson.dumps({"type": "user", "message": {"role": "user", "content": content}}).decode() + "\n"
    arguments = [
        *("-p", *formats, "--tools", "", "--safe-mode", "--strict-mcp-config"),
        *("--no-session-persistence", "--disable-slash-commands", f"--system-prompt={request.system}"),
        *("--json-schema", orjson.dumps(request.schema).decode()),
    ]
    # With attachments on, an @path in the transcript would send that file. Retries are ours, so a 401 stops at once.
    return _Call(arguments, stdin, {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_MAX_RETRIES": "0"})


def _claude_result(events: list[Json]) -> _Result | None:
    if not (result := next((event for event in reversed(events) if event.get("type") == "result"), None)):
        return None
    used = result.get("usage")
    parts = [count(used, f"{kind}input_tokens") or 0 for kind in ("cache_read_", "cache_creation_", "")]
    usage = Usage(sum(parts), parts[0], count(used, "output_tokens"), result.get("total_cost_usd"))
    said = str(result.get("result") or " ".join(map(str, result.get("errors") or [])))
    if result.get("is_error"):
        return _Result("", usage, said or str(result.get("subtype")), result.get("api_error_status"))
    structured = result.get("structured_output")
    return _Result(said if structured is None else orjson.dumps(structured).decode(), usage)


def _codex_call(request: Request, cli: "CleanCli") -> _Call:
    schema = Path(cli.env["HOME"]) / "schema.json"
    schema.write_bytes(orjson.dumps(request.schema))
    settings = (
        *("agents.enabled=false", 'web_search="disabled"', "project_doc_max_bytes=0", "features.shell_tool=false"),
        *("features.view_image=false", "skills.include_instructions=false", "skills.bundled.enabled=false"),
    )
    images = []
    for number, (_, picture) in enumerate(request.pictures, 1):
        file = schema.with_name(f"picture-{number}.{picture.media_type.partition('/')[2]}")
        file.write_bytes(base64.b64decode(picture.data))
        images.append(f"--image={file}")
    arguments = [
        *("exec", *images, "--json", "--sandbox", "read-only", "--skip-git-repo-check", "--ephemeral"),
        *(word for setting in settings for word in ("-c", setting)),
        *("--output-schema", str(schema), "-"),
    ]
    return _Call(arguments, f"{request.system}\n\n{request.text}", {})


def _codex_result(events: list[Json]) -> _Result | None:
    text = ""
    for event in events:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(said)}}:
                text = said
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                return _Result("", Usage(), message)
            case {"type": "turn.completed"}:
                counts = (count(event.get("usage"), f"{kind}_tokens") for kind in ("input", "cached_input", "output"))
                return _Result(text, Usage(*counts))
    return None


_CLIS: dict[str, tuple[Callable[[Request, "CleanCli"], _Call], Callable[[list[Json]], _Result | None]]] = {
    "claude": (_claude_call, _claude_result),
    "codex": (_codex_call, _codex_result),
}


class CliModel:
    def __init__(self, spec: str, config: Config, concurrency: int) -> None:
        self._name, _, self._model = spec.partition(":")
        self._config = config
        self._retrier = Retrier(f"judge {spec}", config.judging.requests or min(concurrency, _MOST_AT_ONCE))
        variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL") if self._name == "claude" else ("OPENAI_BASE_URL",)
        self.identity = repr([*map(os.environ.get, variables), config.agents.get(self._name)])

    async def ask(self, request: Request, bill: list[Usage]) -> str:
        return await self._retrier.call(lambda: self._attempt(request, bill))

    async def close(self) -> None:
        """Nothing outlives a request."""

    async def _attempt(self, request: Request, bill: list[Usage]) -> str:
        from skilljudge.agents.table import clean_cli
        from skilljudge.agents.turn import last_words
        from skilljudge.sandbox.process import run_process

        prepare, read = _CLIS[self._name]
        timeout = self._config.judging.timeout
        try:
            async with clean_cli(self._name, self._config) as cli:
                call = prepare(request, cli)
                argv = [cli.program, *call.arguments, *([f"--model={self._model}"] if self._model else [])]
                done = await run_process(
                    argv, cwd=cli.cwd, env=cli.env | call.env, stdin=call.stdin.encode(), timeout=timeout
                )
        except InputError as error:
            raise FatalError(str(error)) from None
        if (result := read(_events(done.stdout))) is None:
            if done.timed_out:
                raise TimedOut(f"no reply within {timeout:g} s")
            said = last_words(cli.secrets.scrub(done.stderr or done.stdout), 200)
            raise _failure(f"{self._name} exited with code {done.exit_code} and no reply. {said}".strip(), None)
        cost = result.usage.cost_usd or cost_of(self._model, result.usage, self._config)
        if result.usage.input_tokens or not result.error:  # an attempt that was turned away is free
            bill.append(replace(result.usage, cost_usd=cost))
        if result.error:
            raise _failure(last_words(cli.secrets.scrub(result.error), 300), result.status)
        return result.text


def cli_readiness(spec: str, config: Config) -> Readiness:
    from skilljudge.agents.table import find_agent

    return replace(find_agent(spec, config).readiness(), name=f"judge {spec}")


def _events(output: str) -> list[Json]:
    events = []
    for line in output.split("\n"):
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError:
            continue
        events += [event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict)]
    return events


def _failure(message: str, status: int | None) -> Failure | FatalError:
    from skilljudge.agents.base import failure, status_in

    status = status or status_in(message)
    stop = failure(message, status)
    if stop.fatal or _PLAN_IS_SPENT.search(message):
        return FatalError(message)
    if isinstance(classify(status or 400, message), TooLong):
        return TooLong(message)
    if stop.rate_limited or (status or 0) >= 500 or _CONNECTION.search(message):
        return Transient(message, throttled=stop.rate_limited)
    return Rejected(message) if status == 400 else Failure(message)
