"""What every judge is given, and what it gives."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from skilljudge.core.events import Evidence, Picture, Source, ToolKind, Usage
from skilljudge.core.results.records import Outcome
from skilljudge.core.scenario import Question
from skilljudge.sandbox.redact import Secrets

Role = Literal["message", "call", "file", "output", "user"]
Subject = Literal["words", "actions", "files", "output"]  # the parts of a trial that an assertion can be about

FILLER = frozenset(
    """a an and are as at be but by can do for from has have here i if in is it its me my not of on or s so that the
    then there these this to was we were which will with you your""".split()  # noqa: SIM905
)

_SOURCES: dict[Role, Source] = {"message": "said", "call": "done", "file": "done"}


@dataclass(frozen=True, slots=True)
class Passage:
    """A stretch of one event that a judge may see: the event's text from `start` on, unchanged."""

    event: int
    role: Role
    text: str
    start: int = 0
    label: str = ""  # a tool's name or a file's path
    tool: ToolKind | None = None  # of a call
    picture: Picture | None = None  # the text is then its label, by which a judge cites it

    @property
    def own(self) -> bool:
        """The agent itself wrote or did this, so it can be proof."""
        return self.role in _SOURCES

    @property
    def is_tool_output(self) -> bool:
        """Other text that can only support a quote has a label, which says what it is."""
        return self.role == "output" and not self.label

    def excerpt(self, start: int, end: int) -> "Passage":
        return replace(self, text=self.text[start:end], start=self.start + start)

    def excerpts(self, spans: Iterable[tuple[int, int]]) -> list["Passage"]:
        """These spans of the text in order, joined where they touch."""
        joined: list[list[int]] = []
        for start, end in sorted(spans):
            if joined and start <= joined[-1][1] + 1:
                joined[-1][1] = max(joined[-1][1], end)
            else:
                joined.append([start, end])
        return [self.excerpt(start, end) for start, end in joined]

    def evidence(self, start: int, end: int) -> Evidence:
        """Evidence for a span of this passage's text."""
        source = "seen" if self.picture else _SOURCES.get(self.role, "output")
        return Evidence(self.event, self.start + start, self.start + end, self.text[start:end], source)


@dataclass(frozen=True)
class Gap:
    """Something that a view does not show, so that not finding a thing there proves nothing."""

    what: str
    hides: frozenset[Subject]
    presumed: bool = False  # it is taken to matter unless the wording or the judge says that it does not
    firm: bool = False  # no judge may wave it aside for an assertion that is plainly about what it hides
    names: tuple[str, ...] = ()  # of the documents and pictures that it hides


@dataclass(frozen=True)
class View:
    """All that a judge may see of a trial."""

    query: str
    passages: tuple[Passage, ...]
    gaps: tuple[Gap, ...] = ()
    answer_only: bool = False  # a plain answer, handed in as the whole of the work

    def masked(self, secrets: Secrets) -> "View":
        if not secrets:
            return self
        passages = (replace(one, text=secrets.mask(one.text), label=secrets.mask(one.label)) for one in self.passages)
        return replace(self, query=secrets.mask(self.query), passages=tuple(passages))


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
