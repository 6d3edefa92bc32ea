"""Who answers the agent after the query, and the record of what they were asked and said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from skilljudge.core.events import Usage

DEFAULT_USER_TURNS = 5


@dataclass(frozen=True)
class ScriptedAnswer:
    when: str  # a regular expression, sought in each of the agent's questions
    say: str


@dataclass(frozen=True)
class User:
    """As a scenario describes them. With nothing given, nobody answers."""

    follow_ups: tuple[str, ...] = ()  # sent whatever the agent says
    answers: tuple[ScriptedAnswer, ...] = ()
    brief: str | None = None  # for a model, which answers what the script does not
    max_turns: int = DEFAULT_USER_TURNS  # how often the script and the model may answer

    @property
    def takes_questions(self) -> bool:
        return bool(self.answers or self.brief)

    @property
    def lines(self) -> tuple[str, ...]:
        """All that the scenario spells out for them to say."""
        return (*self.follow_ups, *(answer.say for answer in self.answers))

    def as_written(self) -> dict[str, object] | None:
        """The scenario's `user`."""
        if not self.takes_questions:
            return None
        answers = [{"when": answer.when, "say": answer.say} for answer in self.answers]
        return {"answers": answers, "brief": self.brief, "max_turns": self.max_turns}


@dataclass(frozen=True)
class UserTurn:
    """One thing that the user said after the query."""

    text: str
    by: tuple[Literal["follow_up", "script", "model"], ...]  # none: a question by tool got no answer
    by_tool: bool = False  # it is the result of the agent's call, and no message
    # What the agent had created or changed since the user last spoke. None: it was not looked at.
    files: dict[str, str | None] | None = None
    gone: tuple[str, ...] = ()  # those of its earlier files that it had since removed or put back as they were


@dataclass(frozen=True)
class ChatMessage:
    """What a person in the chat would have seen."""

    speaker: Literal["user", "agent"]
    text: str


class UserModel(Protocol):
    """The model that plays a user. It is given these arguments, and nothing else of the trial."""

    async def reply(self, brief: str, chat: Sequence[ChatMessage], bill: list[Usage]) -> str | None:
        """The user's next words, or None if nothing awaits an answer. Raises `Failure` or `FatalError`."""
