"""A transcript's events, the same for every format."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from skilljudge.core.metadata import Metadata

Ending = Literal["completed", "limit", "error", "interrupted", "unknown"]
ToolKind = Literal["shell", "read", "write", "edit", "skill", "subagent", "other"]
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
BlindSpot = Literal["tool_events", "file_contents", "forced_loads", "subagent_calls"]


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


@dataclass(frozen=True, slots=True)
class Usage:
    """What a run consumed. What a format does not state is None, never 0."""

    input_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(slots=True)
class Transcript:
    """A trial's events, and what its file says of the whole."""

    format: str
    events: list[Event]
    ending: Ending
    ending_reason: str | None = None
    final_answer: str | None = None
    query: str | None = None
    agent: str | None = None  # the CLI that wrote it
    model: str | None = None
    cwd: str | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float | None = None
    seconds_to_first_call: float | None = None
    retries: int | None = None
    skills_offered: list[str] | None = None
    blind_spots: set[BlindSpot] = field(default_factory=set)  # what may have happened unseen in this transcript
    metadata: "Metadata | None" = None
    session: str | None = None  # the CLI's own id for the conversation
    turn_starts: list[int] = field(default_factory=list)  # where a user's later turns, not in the file, would stand
    stands_alone: bool = True  # no file but its own and its metadata could add to it
