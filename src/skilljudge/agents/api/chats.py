"""A conversation with tools, in each provider's form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import orjson

from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.tools import Answer
from skilljudge.llm.base import Json

_MAX_OUTPUT_TOKENS = 8192  # Anthropic wants a limit, and some of its models allow no more


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Any  # the model's own text, where that is not JSON


@dataclass(frozen=True)
class Move:
    """What a reply holds beside its text."""

    calls: Sequence[Call]
    thinking: str = ""
    refusal: str = ""


class Chat(ABC):
    adapter: ClassVar[str]  # Skillware's, for this provider

    def __init__(self, model: str, system: str, bundles: Sequence[Bundle], others: Sequence[Tool]) -> None:
        self._model, self._system = model, system
        self._tools = [*map(self._declare_bundle, bundles), *map(self._declare, others)]
        self._messages: list[Json] = []

    def say(self, text: str) -> None:
        self._messages.append({"role": "user", "content": text})

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def hear(self, payload: Json) -> Move:
        """Add a reply. It goes back whole, as providers sign a model's thinking and want the signature returned."""

    @abstractmethod
    def answer(self, results: Sequence[tuple[Call, Answer]]) -> None: ...

    @abstractmethod
    def _declare(self, tool: Tool) -> Json: ...

    def _declare_bundle(self, bundle: Bundle) -> Json:
        if not find_spec("skillware"):
            return self._declare(Tool(bundle.tool, bundle.description, bundle.parameters))
        from skillware.core.loader import SkillLoader

        mended = {"name": bundle.name, "description": bundle.description, "parameters": bundle.parameters}
        return dict(getattr(SkillLoader, self.adapter)({"manifest": bundle.manifest | mended}))

    def _shared(self) -> Json:
        return {"model": self._model, **({"tools": self._tools} if self._tools else {})}


class AnthropicChat(Chat):
    adapter = "to_claude_tool"

    def body(self) -> Json:
        system = [{"type": "text", "text": self._system, "cache_control": {"type": "ephemeral"}}]
        return {**self._shared(), "max_tokens": _MAX_OUTPUT_TOKENS, "system": system, "messages": self._messages}

    def hear(self, payload: Json) -> Move:
        blocks = [block for block in payload["content"] if block["type"] != "text" or block["text"].strip()]
        calls = [Call(one["id"], str(one["name"]), one["input"]) for one in blocks if one["type"] == "tool_use"]
        thinking = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        if blocks:  # the API refuses an empty message
            self._messages.append({"role": "assistant", "content": blocks})
        return Move(calls, thinking)

    def answer(self, results: Sequence[tuple[Call, Answer]]) -> None:
        self._messages.append({"role": "user", "content": [result_block(call.id, got) for call, got in results]})

    def _declare(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


class OpenAIChat(Chat):
    adapter = "to_openai_tool"

    def body(self) -> Json:
        return {**self._shared(), "messages": [{"role": "system", "content": self._system}, *self._messages]}

    def hear(self, payload: Json) -> Move:
        message = {key: value for key, value in payload["choices"][0]["message"].items() if value}
        calls = []
        for index, call in enumerate(message.get("tool_calls", ())):
            call["id"] = call.get("id") or f"call_{len(self._messages)}_{index}"  # some servers give none
            calls.append(Call(call["id"], str(call["function"]["name"]), _parsed(call["function"].get("arguments"))))
        self._messages.append({"role": "assistant", "content": None if calls else "", **message})
        thinking = message.get("reasoning_content") or message.get("reasoning") or ""
        return Move(calls, str(thinking), str(message.get("refusal", "")))

    def answer(self, results: Sequence[tuple[Call, Answer]]) -> None:
        self._messages += [{"role": "tool", "tool_call_id": call.id, "content": got.text} for call, got in results]

    def _declare(self, tool: Tool) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": function}


class ResponsesChat(Chat):
    adapter = "to_openai_tool"

    def body(self) -> Json:
        stateless = {"store": False, "include": ["reasoning.encrypted_content"]}
        return {**self._shared(), **stateless, "instructions": self._system, "input": self._messages}

    def hear(self, payload: Json) -> Move:
        items = payload["output"]
        asked = (item for item in items if item["type"] == "function_call")
        calls = [Call(one["call_id"], str(one["name"]), _parsed(one.get("arguments"))) for one in asked]
        parts = [part for item in items for key in ("summary", "content") for part in item.get(key) or ()]
        thinking = "\n".join(part["text"] for part in parts if part["type"] in ("summary_text", "reasoning_text"))
        refusal = "".join(part["refusal"] for part in parts if part["type"] == "refusal")
        self._messages += items
        return Move(calls, thinking, refusal)

    def answer(self, results: Sequence[tuple[Call, Answer]]) -> None:
        for call, got in results:
            self._messages.append({"type": "function_call_output", "call_id": call.id, "output": got.text})

    def _declare(self, tool: Tool) -> Json:
        # This API is strict unless told otherwise, which would make every optional argument a required one.
        return {"type": "function", **asdict(tool), "strict": False}

    def _declare_bundle(self, bundle: Bundle) -> Json:
        declared = super()._declare_bundle(bundle)
        return {"type": "function", "strict": False, **declared.get("function", declared)}


def result_block(call_id: str, answer: Answer) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, "content": answer.text, "is_error": answer.failed}


def _parsed(arguments: Any) -> Any:
    try:
        return orjson.loads(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except orjson.JSONDecodeError:
        return arguments


CHATS: dict[str, type[Chat]] = {"anthropic": AnthropicChat, "openai": OpenAIChat}
