"""A transcript, and what the agent did in it, as checks want that."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from skilljudge.core.code_blocks import CodeBlock, code_blocks
from skilljudge.core.events import BlindSpot, Ending, Event, Evidence, Usage

if TYPE_CHECKING:
    from skilljudge.core.metadata import Metadata  # pydantic is slow to import

Route = Literal["skill tool", "forced", "read tool", "shell read", "search", "tool call"]

_PROMISE = re.compile(r"\b(?:wait|background|launched|started|running)", re.IGNORECASE)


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
    usage_by_model: dict[str, Usage] = field(default_factory=dict)  # where the CLI chose among several
    seconds: float | None = None
    seconds_to_first_call: float | None = None
    retries: int | None = None
    skills_offered: list[str] | None = None
    blind_spots: set[BlindSpot] = field(default_factory=set)  # what may have happened unseen in this transcript
    metadata: "Metadata | None" = None
    session: str | None = None  # the CLI's own id for the conversation
    turn_starts: list[int] = field(default_factory=list)  # where a user's later turns, not in the file, would stand
    stands_alone: bool = True  # no file but its own and its metadata could add to it
    stamps: list[object] = field(default_factory=list, compare=False)  # by event: its time, as the format gives it

    @property
    def answers(self) -> list[Event]:
        """Each message with which the main agent closed the user's last turn. Background tasks make it several."""
        last = next((e for e in reversed(self.events) if e.kind == "message" and not e.subagent), None)
        return [*(e for e in self.events if e.early_answer and e is not last), last] if last else []

    @property
    def answer(self) -> Event | None:
        """The likeliest of the answers: a later one may be the real one, or only nod at a task that has ended.

        This is a guess, and for showing. A rule looks at all of them.
        """
        if not (answers := self.answers):
            return None
        main = answers[0]
        for later in answers[1:]:
            did_more = any(e.kind == "tool_call" and not e.subagent for e in self.events[main.number : later.number])
            if did_more or len(later.text) > 2 * len(main.text) or _PROMISE.search(main.text[-200:]):
                main = later
        return main


def same_skill(seen: str, wanted: str) -> bool:
    """Whether a skill as the agent named it is the wanted one: `plugin:skill` satisfies `skill`."""
    return seen == wanted or seen.rpartition(":")[2] == wanted


@dataclass(frozen=True, slots=True)
class SkillUse:
    """One attempt to load a skill, and how we know of it."""

    name: str
    outcome: Literal["loaded", "failed", "denied"]
    how: Route
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class FileRead:
    """A successful read, by a tool or a shell command."""

    path: str
    evidence: Evidence
    own: bool = False  # the agent had written the file itself


@dataclass(frozen=True, slots=True)
class WrittenFile:
    """A file that the agent created or changed, as it ended."""

    path: str  # as `Facts.files` has it
    relative: str  # below the agent's working folder where it lies there, else the same as `path`
    content: str | None  # None: the transcript does not show it
    event: int  # its closing `file` event
    authored: bool = False  # the agent's calls spell it out from its first line, so it is no copy of another file


@dataclass(frozen=True, slots=True)
class Command:
    """A shell command that the agent ran."""

    command: str
    exit_code: int | None
    event: int


@dataclass
class Facts:
    """A transcript, with its closing `file` events, and what was extracted from it."""

    transcript: Transcript
    skill_uses: list[SkillUse] = field(default_factory=list)
    reads: list[FileRead] = field(default_factory=list)
    files: dict[str, WrittenFile] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)
    skill_text: set[int] = field(default_factory=set)  # the events in which a skill's text was recognised

    @cached_property
    def code_blocks(self) -> list[CodeBlock]:
        """The fenced blocks of the main agent's messages. Few checks want them, so they are parsed on first use."""
        said = (event for event in self.events if event.kind == "message" and not event.subagent)
        return [block for event in said for block in code_blocks(event.text, event.number)]

    @property
    def events(self) -> list[Event]:
        return self.transcript.events

    @property
    def calls(self) -> list[Event]:
        return [event for event in self.events if event.kind == "tool_call"]

    @property
    def loaded_names(self) -> list[str]:
        return list(dict.fromkeys(use.name for use in self.skill_uses if use.outcome == "loaded"))

    @property
    def answer(self) -> Event | None:
        return self.transcript.answer

    @property
    def produced_nothing(self) -> bool:
        return not any(
            event.kind in ("tool_call", "file") or (event.kind == "message" and event.text.strip())
            for event in self.events
        )

    def load_of(self, skill: str) -> SkillUse | None:
        return next((use for use in self.skill_uses if use.outcome == "loaded" and same_skill(use.name, skill)), None)
