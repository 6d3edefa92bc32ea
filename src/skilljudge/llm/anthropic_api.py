"""Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from skilljudge.core.errors import FatalError
from skilljudge.core.events import Usage
from skilljudge.llm.base import Json, Reply, Request, Stop
from skilljudge.llm.provider import BatchResults, Provider, count, read_json, stop_of
from skilljudge.llm.retries import Failure, Transient

_BATCHES = "/v1/messages/batches"
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), "done"),
    "max_tokens": "cut_off",
    "refusal": "refused",
    "model_context_window_exceeded": "context_full",
}
# An item of a batch has an error's type, and no status.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


def picture_blocks(request: Request) -> Iterator[Json]:
    for label, picture in request.pictures:
        yield {"type": "text", "text": label}
        yield {"type": "image", "source": {"type": "base64", "media_type": picture.media_type, "data": picture.data}}


class Anthropic(Provider):
    sdk = "anthropic"
    client_class = "AsyncAnthropic"
    default_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables: ClassVar = {"ANTHROPIC_API_KEY": "api_key", "ANTHROPIC_AUTH_TOKEN": "auth_token"}
    path = "/v1/messages"
    batch_items = 100_000
    batch_bytes = 256_000_000

    def body(self, request: Request, plain: bool) -> Json:
        content: Any = request.text
        if request.cache_prefix:
            prefix = {"type": "text", "text": request.prefix, "cache_control": {"type": "ephemeral"}}
            content = [prefix, {"type": "text", "text": request.prompt}]
        elif request.pictures:
            content = [{"type": "text", "text": request.text}]
        if request.pictures:
            content = [*picture_blocks(request), *content]
        body = {
            "model": self.model,
            "max_tokens": request.max_tokens,
            "system": request.system,
            "messages": [{"role": "user", "content": content}],
        }
        return (
            body if plain else {**body, "output_config": {"format": {"type": "json_schema", "schema": request.schema}}}
        )

    def _reply(self, payload: Json) -> Reply:
        text = "".join(block["text"] for block in payload["content"] if block["type"] == "text")
        used = payload.get("usage")
        fresh, read = count(used, "input_tokens"), count(used, "cache_read_input_tokens")
        written = count(used, "cache_creation_input_tokens") or 0
        usage = Usage(None if fresh is None else fresh + (read or 0) + written, read, count(used, "output_tokens"))
        stop, reason = stop_of(payload, "stop_reason", _STOPS)
        return Reply(text, stop, usage, written, reason)

    async def submit(self, bodies: Mapping[str, Json]) -> str:
        requests = [{"custom_id": id, "params": body} for id, body in bodies.items()]
        with self.session() as client:
            return str(read_json(await client.post(_BATCHES, body={"requests": requests}, cast_to=bytes))["id"])

    async def collect(self, batch: str) -> BatchResults | None:
        with self.session() as client:
            state = read_json(await client.get(f"{_BATCHES}/{batch}", cast_to=bytes))
            if state["processing_status"] != "ended":
                return None
            # Not `results_url`: behind a gateway it names a host that the user did not choose.
            lines = (await client.get(f"{_BATCHES}/{batch}/results", cast_to=bytes)).splitlines()
            return {item["custom_id"]: self._result(item["result"]) for item in map(read_json, filter(None, lines))}

    def _result(self, result: Json) -> Json | Failure | FatalError:
        if result["type"] == "succeeded":
            return dict(result["message"])
        if result["type"] == "errored":
            error = result["error"].get("error", result["error"])
            return self.failure(_STATUSES.get(error.get("type"), 500), error)
        return Transient(f"the batch item was {result['type']}")
