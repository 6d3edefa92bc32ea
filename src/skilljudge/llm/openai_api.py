"""OpenAI's chat completions, which is also what compatible servers speak, and its Responses API."""

from collections.abc import Mapping
from typing import Any, ClassVar

import orjson

from skilljudge.core.errors import FatalError
from skilljudge.core.events import Usage
from skilljudge.llm.base import Json, Reply, Request, Stop
from skilljudge.llm.provider import EVERY_ITEM, BatchResults, Provider, count, read_json, stop_of
from skilljudge.llm.retries import Failure, QueueFull, Transient

_ENDPOINT = "/v1/chat/completions"
_ENDED = ("completed", "failed", "expired", "cancelled")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "tool_calls", "completed"), "done"),
    # Servers of open models and gateways pass on their own words for a whole reply.
    **dict.fromkeys(("eos", "eos_token", "stop_sequence", "end_turn", "tool_use"), "done"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "cut_off"),
    "content_filter": "refused",
}


def _content(request: Request) -> str | list[Json]:
    if not request.pictures:
        return request.text
    parts: list[Json] = []
    for label, picture in request.pictures:
        parts += [{"type": "text", "text": label}, {"type": "image_url", "image_url": {"url": picture.url}}]
    return [*parts, {"type": "text", "text": request.text}]


class OpenAI(Provider):
    sdk = "openai"
    client_class = "AsyncOpenAI"
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables: ClassVar = {"OPENAI_API_KEY": "api_key"}
    path = "/chat/completions"
    batch_items = 50_000
    batch_bytes = 200_000_000

    def body(self, request: Request, plain: bool) -> Json:
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": _content(request)}]
        if plain:
            return {"model": self.model, "messages": messages, "max_tokens": request.max_tokens}
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        return {
            "model": self.model,
            "messages": messages,
            "max_completion_tokens": request.max_tokens,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }

    def _reply(self, payload: Json) -> Reply:
        choice, used = payload["choices"][0], payload.get("usage") or {}
        self._raise_error_in(choice)
        stop, reason = stop_of(choice, "finish_reason", _STOPS)
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        cached = count(used.get("prompt_tokens_details"), "cached_tokens")
        usage = Usage(count(used, "prompt_tokens"), cached, count(used, "completion_tokens"))
        if message.get("refusal") and stop != "broken":
            stop = "refused"
        thinking = message.get("reasoning_content") or message.get("reasoning")
        return Reply(text, stop, usage, stop_reason=reason, thinking=thinking if isinstance(thinking, str) else "")

    async def submit(self, bodies: Mapping[str, Json]) -> str:
        items = ({"custom_id": id, "method": "POST", "url": _ENDPOINT, "body": body} for id, body in bodies.items())
        lines = b"".join(orjson.dumps(item) + b"\n" for item in items)
        with self.session() as client:
            file = await client.files.create(file=("requests.jsonl", lines), purpose="batch")
            batch = {"input_file_id": file.id, "endpoint": _ENDPOINT, "completion_window": "24h"}
            return str(read_json(await client.post("/batches", body=batch, cast_to=bytes))["id"])

    async def collect(self, batch: str) -> BatchResults | None:
        with self.session() as client:
            state = read_json(await client.get(f"/batches/{batch}", cast_to=bytes))
            if state["status"] not in _ENDED:
                return None
            if state["status"] == "failed":
                errors = (state.get("errors") or {}).get("data") or [{"message": "the batch failed"}]
                return {EVERY_ITEM: self._batch_failure(errors[0])}
            results: BatchResults = {}
            for file in filter(None, (state.get("error_file_id"), state.get("output_file_id"))):
                lines = (await client.get(f"/files/{file}/content", cast_to=bytes)).splitlines()
                results |= {item["custom_id"]: self._result(item) for item in map(read_json, filter(None, lines))}
            return results

    def _result(self, item: Json) -> Json | Failure | FatalError:
        if not (response := item.get("response")):
            return self._batch_failure(item.get("error"))
        if response["status_code"] != 200:
            return self.failure(response["status_code"], response.get("body"))
        return dict(response["body"])

    def _batch_failure(self, error: Any) -> Failure | FatalError:
        """An error without a status, such as an expiry, is worth another batch unless it is fatal."""
        failure = self.failure(400, error)
        if isinstance(failure, FatalError | QueueFull):
            return failure
        return Transient(str(failure).removeprefix("HTTP 400: "))


class OpenAIResponses(OpenAI):
    """The one API on which OpenAI's newer models both reason and call tools. Only the `api` agent needs it."""

    path = "/responses"

    def _reply(self, payload: Json) -> Reply:
        parts = [part for item in payload["output"] if item["type"] == "message" for part in item["content"]]
        text = "".join(part["text"] for part in parts if part["type"] == "output_text")
        used = payload.get("usage") or {}
        cached = count(used.get("input_tokens_details"), "cached_tokens")
        written = count(used.get("input_tokens_details"), "cache_write_tokens") or 0
        usage = Usage(count(used, "input_tokens"), cached, count(used, "output_tokens"))
        stop, reason = stop_of(payload, "status", _STOPS)
        if details := payload.get("incomplete_details"):
            stop, reason = stop_of(details, "reason", _STOPS)
        return Reply(text, stop, usage, written, reason)
