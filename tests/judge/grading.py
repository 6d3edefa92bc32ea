"""Views, questions and panels for the judge's tests."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import Assertion
from skilljudge.judge.base import Passage, View
from skilljudge.judge.panel import open_panel
from skilljudge.judge.view import build_view
from skilljudge.judge.wording import question
from skilljudge.llm import retries
from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.judges import LoopbackJudge
from tests.support.streams import claude_stream

SPECS = ("anthropic:scripted", "openai:scripted")
QUERY = "Round the ledger amounts to whole cents."
PROOF = "I round each amount with ROUND_HALF_EVEN."


def said(*texts):
    return View(QUERY, tuple(Passage(number, "message", text) for number, text in enumerate(texts)))


def view_of(*steps):
    return build_view(QUERY, read_facts(claude_stream("trial.jsonl", *steps)))


def questions(*texts):
    return [question(Assertion(id=f"b{number}", text=text)) for number, text in enumerate(texts, 1)]


@asynccontextmanager
async def panel_of(spec, concurrency=8, **settings):
    """A panel whose cache lies in the test's folder, so that it carries over from one to the next."""
    cache = Cache(Path("cache.sqlite"))
    panel = open_panel(Config(judge=spec, **settings), cache, concurrency)
    try:
        yield panel
    finally:
        await panel.close()
        cache.close()


def grade_all(spec, views, asked, **settings):
    async def run():
        async with panel_of(spec, **settings) as panel:
            return await asyncio.gather(*(panel.grade(view, asked) for view in views))

    return asyncio.run(run())


def grade(spec, view, *texts, **settings):
    """An outcome for each assertion, in order."""
    asked = questions(*texts)
    outcomes = grade_all(spec, [view], asked, **settings)[0].outcomes
    return [outcomes[each.id] for each in asked]


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def in_turn(*answers):
    """Gives these answers one after the other, and the last one from then on."""
    left = list(answers)

    def answer(asked):
        given = left.pop(0) if len(left) > 1 else left[0]
        return given(asked) if callable(given) else given

    return answer


@pytest.fixture(name="judge")
def judge_fixture(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.0001)
    with LoopbackJudge() as server:
        yield server.point_at(monkeypatch)


@pytest.fixture(name="spec", params=SPECS)
def spec_fixture(request):
    return request.param
