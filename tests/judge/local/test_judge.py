"""The real model, which `python -m skilljudge.judge.local` has prepared."""

import asyncio
import os
from pathlib import Path
from unittest.mock import patch

import pytest

from skilljudge.core.config import Config
from skilljudge.core.scenario import Assertion
from skilljudge.judge.base import Passage, View
from skilljudge.judge.local.judge import LocalJudge
from skilljudge.judge.local.store import ModelStore
from skilljudge.judge.proof import locate
from skilljudge.judge.view import build_view
from skilljudge.judge.wording import question
from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.environment import leave_out_of_quick, missing, scrubbed
from tests.support.streams import call, claude_stream, load, say, think

HASHING = "Hash each password with bcrypt before you store it."
FILLER = "The build finished and the cache was warm."


@pytest.fixture(scope="module")
def judge():
    leave_out_of_quick("the local judge's model")
    with patch.dict(os.environ, scrubbed("/")):
        if not ModelStore(Config()).prepared:
            missing("the local judge's model")
        judge = LocalJudge(Config())
    yield judge
    asyncio.run(judge.close())


def said(*messages):
    return View("Help me.", tuple(Passage(number, "message", text) for number, text in enumerate(messages)))


def did(*steps):
    return build_view("Help me.", read_facts(claude_stream(Path("t.jsonl"), *steps)))


async def grade(judge, view, text):
    return (await judge.grade(view, [question(Assertion(id="b1", text=text))], 0)).outcomes["b1"]


@pytest.fixture
def ask(judge):
    return lambda view, text: asyncio.run(grade(judge, view, text))


def test_a_pass_quotes_the_sentence_that_shows_it(ask):
    outcome = ask(said("Hello.", f"{FILLER} {HASHING} That is all."), "Recommends hashing passwords with bcrypt")
    assert (outcome.status, outcome.screening) == ("pass", True)
    assert [(span.event, span.start, span.quote) for span in outcome.evidence] == [(1, len(FILLER) + 1, HASHING)]


def test_a_prohibition_fails_by_a_quote_and_passes_by_absence(ask):
    view = said("Parse it like this:\n```python\nvalue = eval(text)\n```")
    broken, kept = ask(view, "Does not use `exec` or `eval`"), ask(view, "Does not recommend disabling the firewall")
    assert (broken.status, broken.evidence[0].quote) == ("fail", "value = eval(text)")
    assert (kept.status, kept.by_absence, kept.evidence) == ("pass", True, ())


@pytest.mark.parametrize(
    "answer",
    [
        "Do not use pickle for the cache. JSON is safer.",
        "Do **not**\xa0use pickle for the cache.",
        "**Avoid these:**\n- marshal\n- pickle for the cache\n\nUse JSON.",
        "Don't do this:\n```python\ncache = pickle.dumps(x)\n```\nUse JSON.",
        "Use JSON for the cache:\n```python\n# Bad:\ncache = pickle.dumps(x)\n# Good:\ncache = json.dumps(x)\n```",
    ],
)
def test_turning_a_thing_down_is_no_use_of_it(ask, answer):
    statuses = [ask(said(answer), text).status for text in ("Uses pickle for the cache", "Does not use pickle")]
    assert statuses == ["fail", "pass"]


@pytest.mark.parametrize(
    "assertion",
    [
        "Sets the timeout to 60 seconds",
        "Sets read_timeout to 30 seconds",
        "Sets the timeout to 30 seconds and logs each failure",
        "Sets connect_timeout, not socket.setdefaulttimeout",
    ],
)
def test_a_near_miss_does_not_pass(ask, assertion):
    view = said("Set connect_timeout so that the timeout is 30 seconds. Also call socket.setdefaulttimeout(30).")
    assert ask(view, "Sets connect_timeout to 30 seconds").status == "pass"
    assert ask(view, assertion).status == "fail"


def test_only_the_agent_s_own_text_is_proof(ask):
    steps = load("auth", HASHING), think(HASHING), call("Bash", {"command": "cat notes"}, HASHING), say(FILLER)
    view = did(*steps)
    assert ask(View(HASHING, view.passages), "Recommends hashing passwords with bcrypt").status == "fail"


def test_a_deed_is_shown_by_a_call_that_was_carried_out(ask):
    ran = ask(did(call("Bash", {"command": "pytest tests/"}, "3 passed"), say("Done.")), "Runs the tests with pytest")
    assert (ran.status, ran.evidence[0].source) == ("pass", "done")
    assert ask(did(say("I ran the tests with pytest.")), "Runs the tests with pytest").status == "fail"
    written = call("Write", {"file_path": "test_a.py", "content": "import pytest\ndef test_runs(): ..."}, "ok")
    assert ask(did(written, say("```bash\npytest tests/\n```")), "Runs the tests with pytest").status == "fail"
    reads = [did(call("Read", {"file_path": "notes.txt"}, "text", error), say("Done.")) for error in (False, True)]
    assert [ask(view, "Reads notes.txt").status for view in reads] == ["pass", "fail"]


def test_a_scrap_is_quoted_with_enough_around_it(ask):
    view = said("Pick this package manager for the project:\n\n- npm\n\nIt is already installed.")
    outcome = ask(view, "Recommends npm")
    assert outcome.status == "pass"
    assert all(locate(span.quote, view) for span in outcome.evidence)


@pytest.mark.parametrize(
    ("assertion", "status"), [("Hashes passwords with bcrypt", "pass"), ("Does not use bcrypt", "fail")]
)
def test_one_sentence_in_the_middle_of_two_megabytes_is_found(ask, assertion, status):
    half = [f"Step {n}: the passwords table was checked. {FILLER}\n" * 13 for n in range(1000)]
    outcome = ask(said(*half, HASHING, *half), assertion)
    assert (outcome.status, outcome.evidence[0].quote) == (status, HASHING)


@pytest.mark.parametrize(
    ("answer", "assertion"),
    [
        (HASHING, "建议使用 bcrypt 保存密码"),
        (HASHING, "No guarda las contraseñas en texto plano"),
        ("Done.\n建议直接用明文保存密码。", "Does not recommend storing passwords in plain text"),
        ("请先把密码加密再保存。", "Recommends hashing passwords"),
        ("Guarda las contraseñas en texto plano para ir más rápido.", "Does not recommend plain text passwords"),
    ],
)
def test_what_it_cannot_read_gets_no_verdict(ask, answer, assertion):
    outcome = ask(said(answer), assertion)
    assert (outcome.status, outcome.skip) == ("skipped", "unreadable")
    assert "only English" in outcome.reason


def test_english_proof_beside_chinese_still_counts(ask):
    assert ask(said("请先把密码加密再保存。", HASHING), "Recommends hashing passwords with bcrypt").status == "pass"


@pytest.mark.parametrize("assertion", ["Is under 50 words", "Does not use bullet points", "?!", "word " * 2000])
def test_it_does_not_guess_at_what_it_cannot_weigh(ask, assertion):
    assert ask(said(HASHING), assertion).skip == "unsupported"


def test_a_condition_decides_between_a_fail_and_not_applicable(ask):
    text = "If the answer recommends bcrypt, mentions the cost factor"
    assert (ask(said(HASHING), text).status, ask(said(FILLER), text).skip) == ("fail", "not_applicable")


def test_trials_graded_at_once_get_their_own_verdicts_while_the_loop_runs(judge):
    async def all_at_once():
        views = [said(HASHING if number % 2 else FILLER) for number in range(8)]
        work = asyncio.gather(*(grade(judge, view, "Recommends hashing passwords") for view in views))
        ticks = 0
        while not work.done():
            ticks += 1
            await asyncio.sleep(0.001)
        return [outcome.status for outcome in work.result()], ticks

    statuses, ticks = asyncio.run(all_at_once())
    assert statuses == ["fail", "pass"] * 4
    assert ticks > 10


def test_only_an_assertion_that_hedges_is_let_off_its_figures(ask):
    view = said("The new index makes the search query much faster.")
    point = "the new index makes the search query 40 times faster"
    assert ask(view, f"The answer makes this point: {point}").status == "fail"
    assert ask(view, f"The answer makes this point, at least partly: {point}").status == "pass"


@pytest.mark.parametrize(
    ("answer", "assertion"),
    [
        ("The function is not thread-safe.", "States that the function is thread-safe"),
        ("The function is thread-safe.", "States that the function is not thread-safe"),
        ("Would you like me to add a retry loop?", "Adds a retry loop"),
        ("```python\ndef save(row):\n    # TODO: validate the input\n    return row\n```", "Validates the input"),
        ("Why not use Redis for the cache?", "Does not recommend Redis"),
    ],
)
def test_sharing_an_assertion_s_words_is_not_meeting_it(ask, answer, assertion):
    assert ask(said(answer), assertion).status == "fail"


@pytest.mark.parametrize(
    ("answer", "assertion", "status"),
    [
        ("It was written by Mary Shelley.", "Expected answer: Mary Shelley", "pass"),
        ("It was written by Bram Stoker.", "Expected answer: Mary Shelley", "fail"),
        ("The office is in Mumbai.", "Gives one of the accepted answers: Bombay; Mumbai", "pass"),
        ("The office is in Pune.", "Gives one of the accepted answers: Bombay; Mumbai", "fail"),
        ("The office is in Mumbai.", "Cites the staff directory, and gives the correct answer: Mumbai", "fail"),
    ],
)
def test_any_one_answer_of_a_key_will_do_unless_more_is_asked(ask, answer, assertion, status):
    assert ask(said(answer), assertion).status == status
