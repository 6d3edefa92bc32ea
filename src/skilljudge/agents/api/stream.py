"""The `api` agent's transcript, in the form of Claude Code's stream. Each line is saved as it happens."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from skilljudge.agents.api.chats import Move, result_block
from skilljudge.agents.base import Recording, Stop
from skilljudge.core.config import Config
from skilljudge.core.events import Usage
from skilljudge.core.tools import Answer
from skilljudge.llm.base import Json, Reply, total_usage
from skilljudge.llm.prices import cost_of

_SUBTYPES = {"completed": "success", "limit": "error_max_turns"}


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
