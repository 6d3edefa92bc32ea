"""What a model is asked, and what it costs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Literal, Protocol

from skilljudge.core.config import Config
from skilljudge.core.events import Picture, Usage

Json = dict[str, Any]
# `broken` is any reason that is not known to be one of the others; `unstated` is a reply with no field for one.
Stop = Literal["done", "cut_off", "refused", "context_full", "broken", "unstated"]

_MILLION = 1_000_000


@dataclass(frozen=True)
class Request:
    """One question whose answer is JSON. The user's turn is the `pictures`, `prefix`, then `prompt`."""

    system: str
    prefix: str
    prompt: str
    schema: Json
    max_tokens: int
    cache_prefix: bool = False  # it will be sent again, so it is worth a provider's fee for caching it
    sample: int = 0  # tells apart requests that are meant to be answered afresh
    pictures: tuple[tuple[str, Picture], ...] = ()  # each is sent after its label

    @property
    def text(self) -> str:
        return f"{self.prefix}\n\n{self.prompt}" if self.prefix else self.prompt


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop
    usage: Usage
    cache_writes: int = 0  # input tokens that were written to the provider's cache
    stop_reason: str = ""  # as the provider words it
    thinking: str = ""


class Model(Protocol):
    identity: str  # where it is served, since one name can mean two models

    async def ask(self, request: Request, bill: list[Usage]) -> str:
        """The reply's text. Adds to the bill whatever was used, even when it raises `Failure` or `FatalError`."""

    async def close(self) -> None: ...


def is_unpriced(usage: Usage) -> bool:
    """Something was used, at a cost that is not known. What is free, as a saved verdict is, has an empty usage."""
    return usage.cost_usd is None and usage != Usage()


def total_usage(usages: Iterable[Usage]) -> Usage:
    """The sum. What none of them states stays None, and so does a cost of which a part is unknown."""
    rows = list(usages)
    columns = ([value for row in rows if (value := getattr(row, field.name)) is not None] for field in fields(Usage))
    totals: list[Any] = [sum(column) if column else None for column in columns]
    total = Usage(*totals)
    return replace(total, cost_usd=None) if any(map(is_unpriced, rows)) else total


def cost_of(model: str | None, usage: Usage, config: Config, cache_writes: int = 0) -> float | None:
    """Dollars, by the config's `[prices]` or else the published price. None when the price or the use is unknown."""
    if not model or usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = min(usage.cached_tokens or 0, usage.input_tokens)
    if price := config.prices.get(model):
        cached_price = price.input if price.cached is None else price.cached
        fresh = usage.input_tokens - cached
        return (fresh * price.input + cached * cached_price + usage.output_tokens * price.output) / _MILLION
    if not (listing := _listing(model)):
        return None
    import genai_prices

    used = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=cache_writes,
        output_tokens=usage.output_tokens,
    )
    try:
        return float(genai_prices.calc_price(used, listing[0], provider_id=listing[1]).total_price)
    except ValueError:  # counts that contradict each other
        return None


def has_price(model: str, config: Config) -> bool:
    return model in config.prices or _listing(model) is not None


@cache
def _listing(model: str) -> tuple[str, str | None] | None:
    """The name and the seller under which its price is published. A gateway puts a prefix before the maker's name."""
    import genai_prices

    bare = model.rpartition("/")[2]
    for name, seller in ((model, None), (model, "openrouter"), (model, "litellm"), (bare, None), (bare, "aws")):
        with suppress(LookupError):
            genai_prices.calc_price(genai_prices.Usage(), name, provider_id=seller)
            return name, seller
    return None
