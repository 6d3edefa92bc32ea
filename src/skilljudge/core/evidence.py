"""Evidence: a span of one event."""

from dataclasses import dataclass
from typing import Literal, Self

from skilljudge.core.events import Event, EventKind

Source = Literal["said", "done", "output"]

_SOURCES: dict[EventKind, Source] = {"message": "said", "tool_call": "done", "file": "done"}


@dataclass(frozen=True, slots=True)
class Evidence:
    """`quote` is always the event's own text from `start` to `end`."""

    event: int
    start: int
    end: int
    quote: str
    source: Source = "said"  # the agent said it, the agent did it, or a tool or the harness put it out

    @classmethod
    def of(cls, event: Event, start: int = 0, end: int | None = None) -> Self:
        """A span of the event; by default its first 300 characters."""
        end = min(len(event.text), start + 300 if end is None else end)
        return cls(event.number, start, end, event.text[start:end], _SOURCES.get(event.kind, "output"))
