"""What tokens cost."""

from functools import cache

from skilljudge.core.config import Config
from skilljudge.core.events import Usage

_MILLION = 1_000_000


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
