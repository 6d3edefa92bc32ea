"""What every judge is given, and what it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from skilljudge.core.events import Evidence, Source, Usage
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question

Role = Literal["message", "call", "file", "output", "user"]

_SOURCES: dict[Role, Source] = {"message": "said", "call": "done", "file": "done"}


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of one event that a judge may see: the event's text from `start` on, unchanged."""

    event: int
    role: Role
    text: str
    start: int = 0
    label: str = ""  # a tool's name or a file's path

    @property
    def own(self) -> bool:
        """The agent itself wrote or did this, so it can be proof."""
        return self.role in _SOURCES

    def evidence(self, start: int, end: int) -> Evidence:
        """Evidence for a span of this passage's text."""
        source = _SOURCES.get(self.role, "output")
        return Evidence(self.event, self.start + start, self.start + end, self.text[start:end], source)


@dataclass(frozen=True)
class View:
    """All that a judge may see of a trial."""

    query: str
    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class Judgement:
    """An outcome for each question's id, its proof already verified, and what getting them cost."""

    outcomes: Mapping[str, Outcome]
    usage: Usage = field(default_factory=Usage)


class Judge(Protocol):
    name: str  # as the user gave it

    def fingerprint(self) -> str:
        """Changes whenever the same question could get another verdict. Cheap: it loads no model and no SDK."""

    async def grade(self, view: View, questions: Sequence[Question], vote: int) -> Judgement:
        """Raises `FatalError` when no later call could work either. Other trouble is an outcome."""

    async def close(self) -> None: ...
