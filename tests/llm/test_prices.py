import re
from typing import get_args

import pytest
from anthropic.types import Model
from openai.types import ChatModel

from skilljudge.core.config import Config
from skilljudge.core.events import Usage
from skilljudge.llm.base import cost_of, total_usage
from tests.support.environment import REPO

USED = Usage(input_tokens=100_000, cached_tokens=40_000, output_tokens=10_000)


def test_cached_tokens_are_priced_apart_and_the_config_wins():
    config = Config(prices={"gpt-4o": {"input": 10, "output": 100, "cached": 1}})
    assert cost_of("gpt-4o", USED, config) == pytest.approx(0.6 + 0.04 + 1)


def test_a_known_model_has_its_published_price():
    assert cost_of("claude-sonnet-4-5", USED, Config()) == pytest.approx(0.18 + 0.012 + 0.15)
    assert cost_of("claude-sonnet-4-5", USED, Config(), cache_writes=60_000) == pytest.approx(0.225 + 0.012 + 0.15)


def test_an_unknown_price_or_use_is_none_and_never_zero():
    assert cost_of("my-own-model", USED, Config()) is None
    assert cost_of("openai/my-own-model", USED, Config()) is None
    assert cost_of("gpt-4o", Usage(), Config()) is None


@pytest.mark.parametrize(
    ("name", "listed_as"),
    [
        ("openai/gpt-5.5", "gpt-5.5"),
        ("azure/gpt-5.5", "gpt-5.5"),
        ("openrouter/openai/gpt-5.5", "gpt-5.5"),
        ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
        ("models/gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)
def test_a_gateways_name_for_a_model_has_a_price(name, listed_as):
    used = Usage(input_tokens=1000, output_tokens=100)
    assert cost_of(name, used, Config()) == pytest.approx(cost_of(listed_as, used, Config()))
    assert cost_of(name, used, Config()) > 0


def test_a_sum_with_an_unknown_part_is_unknown_and_what_is_free_changes_nothing():
    priced = Usage(10, 0, 1, 0.5)
    assert total_usage([priced, Usage()]).cost_usd == 0.5
    assert total_usage([priced, USED]).cost_usd is None


def test_the_docs_name_only_models_that_the_sdks_list():
    listed = {*get_args(get_args(Model)[0]), *get_args(ChatModel)}
    text = " ".join(page.read_text() for page in [REPO / "README.md", *REPO.glob("docs/**/*.md")])
    named = set(re.findall(r"(?:anthropic|openai|claude|codex):((?:claude|gpt)-[\w.-]*\w)", text))
    assert named and named <= listed
