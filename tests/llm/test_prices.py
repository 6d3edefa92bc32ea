import pytest

from skilljudge.core.config import Config
from skilljudge.core.events import Usage
from skilljudge.llm.base import cost_of

USED = Usage(input_tokens=100_000, cached_tokens=40_000, output_tokens=10_000)


def test_cached_tokens_are_priced_apart_and_the_config_wins():
    config = Config(prices={"gpt-4o": {"input": 10, "output": 100, "cached": 1}})
    assert cost_of("gpt-4o", USED, config) == pytest.approx(0.6 + 0.04 + 1)


def test_a_known_model_has_its_published_price():
    assert cost_of("claude-sonnet-4-5", USED, Config()) == pytest.approx(0.18 + 0.012 + 0.15)
    assert cost_of("claude-sonnet-4-5", USED, Config(), cache_writes=60_000) == pytest.approx(0.225 + 0.012 + 0.15)


def test_an_unknown_price_or_use_is_none_and_never_zero():
    assert cost_of("my-own-model", USED, Config()) is None
    assert cost_of("gpt-4o", Usage(), Config()) is None
