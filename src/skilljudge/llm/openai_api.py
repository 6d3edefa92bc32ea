"""OpenAI's chat completions, which is also what compatible servers speak."""

from collections.abc import Mapping
from typing import Any, ClassVar

import orjson

from skilljudge.core.errors import FatalError
from skilljudge.core.events import Usage
from skilljudge.llm.base import Json, Reply, Request, Stop
from skilljudge.llm.provider import EVERY_ITEM, BatchResults, Provider, count, read_json
from skilljudge.llm.retries import Failure, Transient

_ENDPOINT = "/v1/chat/completions"
_ENDED = ("completed", "failed", "expired", "cancelled")
_STOPS: dict[str | None, Stop] = {"length": "cut_off", "content_filter": "refused"}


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
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": request.text}]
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
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        cached = count(used.get("prompt_tokens_details"), "cached_tokens")
        usage = Usage(count(used, "prompt_tokens"), cached, count(used, "completion_tokens"))
        stop: Stop = "refused" if message.get("refusal") else _STOPS.get(choice.get("finish_reason"), "done")
        thinking = message.get("reasoning_content") or message.get("reasoning")
        return Reply(text, stop, usage, thinking=thinking if isinstance(thinking, str) else "")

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
        return failure if isinstance(failure, FatalError) else Transient(str(failure).removeprefix("HTTP 400: "))
