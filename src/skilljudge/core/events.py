"""A transcript's events, the same for every format, and the evidence that points into them."""

from dataclasses import dataclass
from typing import Any, Literal, Self

Ending = Literal["completed", "limit", "error", "interrupted", "unknown"]
ToolKind = Literal["shell", "read", "write", "edit", "skill", "subagent", "question", "other"]
EventKind = Literal[
    "user",  # a user's turn
    "message",  # the agent's words
    "thinking",
    "tool_call",
    "tool_result",
    "skill",  # a skill's text, put before the model by the harness
    "file",  # a file that the agent created or changed, as it ended
    "verifier",  # what a task's verifier printed, and its reward
    "notice",  # the harness speaking: errors, retries, injected context
    "unknown",  # an event type that the reader does not know
]
BlindSpot = Literal[
    "tool_events",
    "file_contents",
    "forced_loads",
    "subagent_calls",
    "lost_events",  # the stream says or shows that events were dropped
]
Source = Literal["said", "done", "seen", "output"]

_SOURCES: dict[EventKind, Source] = {"message": "said", "tool_call": "done", "file": "done"}


@dataclass(frozen=True, slots=True)
class Edit:
    """One replacement in a file."""

    old: str
    new: str
    replace_all: bool = False


@dataclass(frozen=True, slots=True)
class Change:
    """What a call did to one file. With neither `content` nor `diff`, the transcript does not say how it reads."""

    path: str
    deleted: bool = False
    content: str | None = None
    diff: str | None = None  # hunks, each opening with `@@`
    moved_to: str | None = None


@dataclass(slots=True)
class ToolResult:
    """How a call went. Its output is the text of the `tool_result` event numbered `event`."""

    event: int
    ok: bool
    exit_code: int | None = None
    denied: bool = False  # the harness refused the call
    # Of a shell that outlives its commands: whether it stayed where this one left it, or the harness took it back.
    shell_folder: Literal["kept", "reset"] | None = None


@dataclass(slots=True)
class ToolCall:
    """A call under the vendor's name, and what it means in our terms."""

    id: str
    name: str
    kind: ToolKind
    arguments: dict[str, Any]
    command: str | None = None  # shell
    cwd: str | None = None  # shell
    path: str | None = None  # read, write, edit
    content: str | None = None  # write
    edits: tuple[Edit, ...] = ()  # edit
    patch: str | None = None  # edit
    skill: str | None = None  # skill
    result: ToolResult | None = None  # None: it never came back
    changes: tuple[Change, ...] = ()  # edit: a patch, or the harness's report of one, file by file
    original: str | None = None  # edit: the file before it, where the harness reports that


@dataclass(frozen=True, slots=True)
class Picture:
    """At a size that models take."""

    media_type: str
    data: str  # base64
    width: int
    height: int

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


@dataclass(frozen=True, slots=True)
class Product:
    """A document's text or a picture, or why the file gave neither."""

    text: str | None = None
    picture: Picture | None = None
    problem: str | None = None  # such as "it is empty"
    uncalculated: bool = False  # a workbook whose formulas were saved without their results
    kept: str | None = None  # the file itself in base64, where nothing was installed that could read it


@dataclass(slots=True)
class Event:
    """One thing that happened. Evidence points into `text`."""

    number: int  # its index among the transcript's events
    kind: EventKind
    text: str  # for a call: its arguments with strings as they were written, not JSON-escaped
    call: ToolCall | None = None  # on a call, on its result, and on a skill's text unless the load was forced
    path: str | None = None  # file
    skill: str | None = None  # skill
    subagent: str | None = None  # set when a subagent, not the main agent, is at work
    early_answer: bool = False  # message: it closed the turn, and then a background task woke the agent again
    product: Product | None = None  # file: a document, whose text the event has, or a picture, whose label it has


@dataclass(frozen=True, slots=True)
class Evidence:
    """A span of one event. `quote` is always the event's own text from `start` to `end`."""

    event: int
    start: int
    end: int
    quote: str
    # The agent said it or did it; a judge saw it in the picture that the quote names; or a tool put it out.
    source: Source = "said"

    @classmethod
    def of(cls, event: Event, start: int = 0, end: int | None = None) -> Self:
        """A span of the event; by default its first 300 characters."""
        end = min(len(event.text), start + 300 if end is None else end)
        return cls(event.number, start, end, event.text[start:end], _SOURCES.get(event.kind, "output"))


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run consumed. What a format does not state is None, never 0."""

    input_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
