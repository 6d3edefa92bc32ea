import asyncio

import pytest

from skilljudge.core.errors import FatalError, InputError
from skilljudge.llm import batches
from skilljudge.llm.api_model import PROVIDERS
from tests.judge.grading import PROOF, grade, grade_all, in_turn, panel_of, questions, said, statuses
from tests.support.batches import BatchJudge
from tests.support.judges import DROP, error, pass_all, verdict

VIEWS = [said(f"{PROOF} This is trial {number}.") for number in range(5)]
ASKED = questions("Rounds ties to even")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(batches, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(batches, "FIRST_POLL_SECONDS", 0.01)


@pytest.fixture
def server(monkeypatch):
    with BatchJudge() as judge:
        yield judge.point_at(monkeypatch)


def graded(spec, **settings):
    return [judgement.outcomes["b1"] for judgement in grade_all(spec, VIEWS, ASKED, batch=True, **settings)]


def sizes(server):
    return [len(batch.items) for batch in server.batches]


def stop_while_waiting(spec, server, after_batches=1):
    async def run():
        async with panel_of(spec, batch=True) as panel:
            grading = asyncio.gather(*(panel.grade(view, ASKED) for view in VIEWS))
            while server.polls < after_batches:
                await asyncio.sleep(0.01)
            grading.cancel()
            await asyncio.gather(grading, return_exceptions=True)

    asyncio.run(run())
    server.held = False


def test_all_trials_go_in_one_batch_matched_by_id_at_half_price(server, spec):
    prices = {"scripted": {"input": 1000, "output": 0}}
    judgements = grade_all(spec, VIEWS, ASKED, batch=True, prices=prices, concurrency=1)
    assert sizes(server) == [5]
    assert [each.outcomes["b1"].evidence[0].quote for each in judgements] == [view.passages[0].text for view in VIEWS]
    assert judgements[0].usage.cost_usd == pytest.approx(0.55)
    grade_all(spec, VIEWS, ASKED)
    assert len(server.requests) == 5


@pytest.mark.parametrize(("limit", "value"), [("batch_items", 2), ("batch_bytes", 6500)])
def test_batches_keep_within_the_providers_limits(server, spec, monkeypatch, limit, value):
    monkeypatch.setattr(PROVIDERS[spec.partition(":")[0]], limit, value)
    assert statuses(graded(spec)) == ["pass"] * 5
    assert sizes(server) == [2, 2, 1]


def test_a_stopped_command_collects_its_batch_later(server, spec):
    server.held = True
    stop_while_waiting(spec, server)
    assert statuses(graded(spec)) == ["pass"] * 5
    assert sizes(server) == [5]


def test_a_command_stopped_during_the_second_ask_buys_neither_batch_again(server, spec):
    def prose_and_hold(asked):
        server.held = True
        return "Looks fine."

    server.answer = in_turn(prose_and_hold, pass_all)
    stop_while_waiting(spec, server, after_batches=2)
    assert statuses(graded(spec)) == ["pass"] * 5
    assert sizes(server) == [5, 1]


def test_a_batch_that_the_server_forgot_is_sent_again(server, spec):
    server.held = True
    stop_while_waiting(spec, server)
    server.forgotten.add("batch_0")
    assert statuses(graded(spec)) == ["pass"] * 5
    assert sizes(server) == [5, 5]


def test_only_expired_failed_and_unproven_items_are_sent_again(server, spec):
    server.answer = in_turn(DROP, error(500), [verdict("b1", "pass", "an invented quote")], pass_all)
    assert statuses(graded(spec)) == ["pass"] * 5
    assert sizes(server) == [5, 3]


@pytest.mark.parametrize("trouble", [DROP, "Looks fine."])
def test_an_item_that_never_succeeds_is_an_error_that_the_next_run_tries_afresh(server, spec, trouble):
    server.answer = in_turn(trouble)
    assert statuses(graded(spec)) == ["error"] * 5
    server.answer = pass_all
    assert statuses(graded(spec)) == ["pass"] * 5


def test_the_votes_that_a_majority_needs_share_a_batch(server, spec):
    assert statuses(graded(spec, votes=3)) == ["pass"] * 5
    assert sizes(server) == [10]


def test_an_unknown_model_in_a_batch_stops_the_run(server, spec):
    server.answer = in_turn(error(404, "model: scripted"))
    with pytest.raises(FatalError, match="no such model"):
        graded(spec)


def test_a_server_without_batches_says_so(judge, spec):
    with pytest.raises(FatalError, match="leave out --batch"):
        graded(spec)


def test_a_judge_without_batches_is_refused():
    with pytest.raises(InputError, match="--batch needs"):
        grade("claude", VIEWS[0], "Rounds ties to even", batch=True)


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("limit", [1, 2, 4])
def test_batches_shrink_and_take_turns_until_they_fit_the_accounts_queue(server, limit, at_once):
    server.queue_limit, server.refuses_at_once = limit, at_once
    assert statuses(graded("openai:scripted")) == ["pass"] * 5
    refused = [len(batch.items) for batch in server.batches if batch.refused]
    assert (refused, len(server.requests)) == ([5, 2] if limit == 1 else [5], 5)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_queue_with_no_room_at_all_stops_the_run_and_the_next_one_carries_on(server, at_once):
    server.queue_limit, server.refuses_at_once = 0, at_once
    with pytest.raises(FatalError, match="leave out --batch"):
        graded("openai:scripted")
    assert sizes(server) == [5, 2, 1]
    server.queue_limit = 5
    assert statuses(graded("openai:scripted")) == ["pass"] * 5
