"""A real MCP server's replies in a file, and which of them answers a request."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import mcp_types as types
from pydantic import BaseModel, Field, ValidationError

from skilljudge.core.config import Strict
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import parse_json
from skilljudge.core.files.paths import real, write_whole
from skilljudge.core.files.text import MEGABYTE, read_text
from skilljudge.core.tools import Answer

Json = dict[str, Any]

MAX_RECORDING_BYTES = 16 * MEGABYTE

# For each request that is passed on: the list that it is about, its parameters and its result.
REQUESTS: dict[str, tuple[str, type[types.RequestParams], type[types.Result]]] = {
    "tools/call": ("tools/list", types.CallToolRequestParams, types.CallToolResult),
    "resources/read": ("resources/list", types.ReadResourceRequestParams, types.ReadResourceResult),
    "prompts/get": ("prompts/list", types.GetPromptRequestParams, types.GetPromptResult),
}
_LISTED: dict[str, type[BaseModel]] = {
    "tools/list": types.Tool,
    "resources/list": types.Resource,
    "resources/templates/list": types.ResourceTemplate,
    "prompts/list": types.Prompt,
}


def _hold_to(form: type[BaseModel], value: Json) -> None:
    """What does not fit the protocol would reach the agent as a failure of its own call."""
    try:
        form.model_validate(value, by_name=False)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f'"{".".join(map(str, first["loc"]))}" does not fit the protocol: {first["msg"]}') from None


class Offer(Strict):
    """What a server tells a client before it is asked anything."""

    instructions: str | None = None
    lists: dict[str, list[Json]] = Field(default={})  # by the method that gives each

    def validate_lists(self) -> None:
        """Raises ValueError."""
        for method in self.lists.keys() & _LISTED.keys():
            for item in self.lists[method]:
                _hold_to(_LISTED[method], item)


class Exchange(Strict):
    method: str
    params: Json
    result: Json = Field(default={})
    error: Json | None = None

    def validate_reply(self) -> None:
        """Raises ValueError."""
        if self.method not in REQUESTS:
            raise ValueError(f'"{self.method}" is no request that is passed on')
        _, parameters, result = REQUESTS[self.method]
        _hold_to(parameters, self.params)
        _hold_to(types.ErrorData if self.error else result, self.error or self.result)

    def request(self, ignored: Collection[str] = ()) -> str:
        """The same for two requests that ask the same."""
        arguments = {key: value for key, value in (self.params.get("arguments") or {}).items() if key not in ignored}
        return json.dumps([self.method, self.params | {"arguments": arguments}], sort_keys=True)

    def as_text(self) -> Answer:
        """A tool's reply, for an agent that takes nothing else."""
        if self.error:
            return Answer(f"Error: {self.error.get('message')}", failed=True)
        failed = bool(self.result.get("isError"))
        parts = [block.get("resource", block) for block in self.result.get("content", ())]
        texts = [part.get("text", part.get("uri", "(A part that is not text is left out.)")) for part in parts]
        return Answer.of("\n".join(texts) or self.result.get("structuredContent") or "", failed)


class McpRecording(Strict):
    mcp_recording: Literal[1]  # the format's version
    offer: Offer
    sessions: list[list[Exchange]] = Field(default=[])  # each trial's exchanges, in their order

    def validate_replies(self) -> None:
        """Raises ValueError."""
        self.offer.validate_lists()
        for session in self.sessions:
            for exchange in session:
                exchange.validate_reply()

    def answer(self, asked: Exchange, earlier: Sequence[Exchange], ignored: Collection[str]) -> Exchange | None:
        """A reply may depend on what came before it, so the one with the most similar past is taken, or the newest."""
        wanted, past = asked.request(ignored), Counter(one.request(ignored) for one in earlier)
        best, least = None, None
        for session in self.sessions:
            before: Counter[str] = Counter()
            for exchange in session:
                request = exchange.request(ignored)
                if request == wanted:
                    distance = (before - past).total() + (past - before).total()
                    if least is None or distance <= least:
                        best, least = exchange, distance
                before[request] += 1
        return best


def read_recording(file: Path) -> McpRecording:
    if file.stat().st_size > MAX_RECORDING_BYTES:
        raise InputError(f"is larger than the limit of {MAX_RECORDING_BYTES // MEGABYTE} MB for a recording", file)
    try:
        recording = McpRecording.model_validate(parse_json(read_text(file), file))
        recording.validate_replies()
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top"
        raise InputError(f"is no recording of an MCP server (at {where}: {first['msg']})", file) from None
    except ValueError as error:
        raise InputError(f"is no recording of an MCP server ({error})", file) from None
    return recording


def add_session(file: Path, offer: Offer, session: list[Exchange]) -> None:
    """It takes the place of an earlier one with the same requests."""
    requests = [exchange.request() for exchange in session]
    sessions = read_recording(file).sessions if file.exists() else []
    sessions = [other for other in sessions if [exchange.request() for exchange in other] != requests]
    recording = McpRecording(mcp_recording=1, offer=offer, sessions=[*sessions, session] if session else sessions)
    text = json.dumps(recording.model_dump(exclude_defaults=True), indent=1, ensure_ascii=False) + "\n"
    content = text.encode(errors="backslashreplace")
    if len(content) > MAX_RECORDING_BYTES:
        raise InputError(f"would pass the limit of {MAX_RECORDING_BYTES // MEGABYTE} MB for a recording", file)
    write_whole(real(file), content)
