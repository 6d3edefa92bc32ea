"""What an agent did, as checks want it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from skilljudge.core.events import Event, Transcript
from skilljudge.core.evidence import Evidence


def same_skill(seen: str, wanted: str) -> bool:
    """Whether a skill as the agent named it is the wanted one: `plugin:skill` satisfies `skill`."""
    return seen == wanted or seen.rpartition(":")[2] == wanted


@dataclass(frozen=True, slots=True)
class SkillUse:
    """One attempt to load a skill, and how we know of it."""

    name: str
    outcome: Literal["loaded", "failed", "denied"]
    how: Literal["skill tool", "forced", "read tool", "shell read", "tool call"]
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


@dataclass(frozen=True, slots=True)
class CodeBlock:
    """A fenced block in one of the agent's messages."""

    language: str | None
    path: str | None  # from its first-line comment, else from the heading above it
    code: str
    event: int
    line: int  # the line of the event's text, from 0, on which the code starts
    lead_in: str = ""  # the heading and the paragraph just above it


@dataclass
class Facts:
    """A transcript, with its closing `file` events, and what was extracted from it."""

    transcript: Transcript
    skill_uses: list[SkillUse] = field(default_factory=list)
    reads: list[FileRead] = field(default_factory=list)
    files: dict[str, WrittenFile] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)

    @cached_property
    def code_blocks(self) -> list[CodeBlock]:
        """The fenced blocks of the main agent's messages. Few checks want them, so they are parsed on first use."""
        from skilljudge.transcripts.extract.blocks import code_blocks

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
        """The main agent's last message."""
        return next((e for e in reversed(self.events) if e.kind == "message" and not e.subagent), None)

    @property
    def produced_nothing(self) -> bool:
        return not any(
            event.kind in ("tool_call", "file") or (event.kind == "message" and event.text.strip())
            for event in self.events
        )

    def load_of(self, skill: str) -> SkillUse | None:
        return next((use for use in self.skill_uses if use.outcome == "loaded" and same_skill(use.name, skill)), None)
