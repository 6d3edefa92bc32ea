"""What a model is asked, and what it costs."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal, Protocol

from skilljudge.core.config import Config
from skilljudge.core.events import Usage

Json = dict[str, Any]
Stop = Literal["done", "cut_off", "refused", "context_full"]

_MILLION = 1_000_000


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
        return f"{self.prefix}\n\n{self.prompt}" if self.prefix else self.prompt


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop
    usage: Usage
    cache_writes: int = 0  # input tokens that were written to the provider's cache
    thinking: str = ""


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


def cost_of(model: str | None, usage: Usage, config: Config, cache_writes: int = 0) -> float | None:
    """Dollars, by the config's `[prices]` or else the published price. None when the price or the use is unknown."""
    if not model or usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    if price := config.prices.get(model):
        cached_price = price.input if price.cached is None else price.cached
        fresh = usage.input_tokens - cached
        return (fresh * price.input + cached * cached_price + usage.output_tokens * price.output) / _MILLION
    if not _is_listed(model):
        return None
    import genai_prices

    used = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=cache_writes,
        output_tokens=usage.output_tokens,
    )
    try:
        return float(genai_prices.calc_price(used, model).total_price)
    except ValueError:  # counts that contradict each other
        return None


@cache
def _is_listed(model: str) -> bool:
    import genai_prices

    try:
        genai_prices.calc_price(genai_prices.Usage(), model)
    except LookupError:
        return False
    return True
