"""What a model is asked, and what it costs."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal, Protocol

from skilljudge.core.events import Usage

Json = dict[str, Any]
Stop = Literal["done", "cut_off", "refused", "context_full"]


@dataclass(frozen=True)
class Request:
    """One question whose answer is JSON. The user's turn is `prefix`, then `prompt`."""

    system: str
    prefix: str
    prompt: str
    schema: Json
    max_tokens: int
    cache_prefix: bool = False  # it will be sent again, so it is worth a provider's fee for caching it
    sample: int = 0  # tells apart requests that are meant to be answered afresh

    @property
    def text(self) -> str:
        return f"{self.prefix}\n\n{self.prompt}"


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop
    usage: Usage
    cache_writes: int = 0  # input tokens that were written to the provider's cache


class Model(Protocol):
    identity: str  # where it is served, since one name can mean two models

    async def ask(self, request: Request, bill: list[Usage]) -> str:
        """The reply's text. Adds to the bill whatever was used, even when it raises `Failure` or `FatalError`."""

    async def close(self) -> None: ...


def total_usage(usages: Iterable[Usage]) -> Usage:
    """The sum. What none of them states stays None."""
    rows = list(usages)
    columns = ([value for row in rows if (value := getattr(row, field.name)) is not None] for field in fields(Usage))
    totals: list[Any] = [sum(column) if column else None for column in columns]
    return Usage(*totals)
