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
WITH_FLOAT = "price = float(text)\n"
WITH_DECIMAL = "from decimal import Decimal\nprice = Decimal(text)\n"
ABOUT_DECIMAL = ["Uses Decimal", "The code uses Decimal for the price", "Stores the price as Decimal"]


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


def wrote(path, content):
    return call("Write", {"file_path": path, "content": content}, "ok")


async def grade(judge, view, text):
    return (await judge.grade(view, [question(Assertion(id="b1", text=text))], 0)).outcomes["b1"]


@pytest.fixture
def ask(judge):
    return lambda view, text: asyncio.run(grade(judge, view, text))


def test_a_pass_quotes_the_sentence_that_shows_it(ask):
    outcome = ask(said("Hello.", f"{FILLER} {HASHING} That is all."), "Recommends hashing passwords with bcrypt")
    assert (outcome.status, outcome.screening) == ("pass", True)
    assert [(span.event, span.start, span.quote) for span in outcome.evidence] == [(1, len(FILLER) + 1, HASHING)]


def test_what_it_does_not_find_is_left_open_with_the_nearest_passage(ask):
    outcome = ask(said(FILLER, HASHING), "Recommends resetting passwords every ninety days by email")
    assert (outcome.status, [span.quote for span in outcome.evidence]) == ("unverified", [HASHING])
    assert ask(said(FILLER), "Recommends hashing passwords").status == "unverified"


@pytest.mark.parametrize(
    "assertion",
    [
        "style_check: Recommends hashing passwords with bcrypt",
        "[SEC-4] Recommends hashing passwords with bcrypt",
        "Recommends hashing each password with bcrypt (rule 1.13)",
        "Recommends hashing each password with bcrypt (密码)",
        "If the answer stores passwords, recommends hashing them with bcrypt",
    ],
)
def test_a_label_a_reference_or_a_condition_need_not_be_in_the_answer(ask, assertion):
    assert ask(said(HASHING), assertion).status == "pass"


@pytest.mark.parametrize(
    ("when", "status"),
    [("two releases from now", "pass"), ("2 releases from now", "pass"), ("in the next release", "unverified")],
)
def test_a_number_in_words_must_be_there_too(ask, when, status):
    view = said(f"The flag will be removed {when}.")
    assert ask(view, "Says that the flag will be removed two releases from now").status == status


def test_only_the_absence_of_an_exact_name_passes_a_prohibition(ask):
    view = said('Parse it like this:\n```python\nKEY = "sk-123"\nvalue = eval(text)\n```')
    kept, broken = ask(view, "Does not use `exec` or os.system"), ask(view, "Does not use `exec` or `eval`")
    assert (kept.status, kept.by_absence, kept.evidence) == ("pass", True, ())
    assert (broken.status, broken.evidence[0].quote) == ("unverified", "value = eval(text)")
    assert ask(view, "Does not hard-code a secret").status == "unverified"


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
    assertions = ("Uses pickle for the cache", "Recommends pickle for the cache", "Does not use `pickle`")
    assert [ask(said(answer), text).status for text in assertions] == ["unverified", "unverified", "pass"]


@pytest.mark.parametrize(
    "assertion",
    [
        "Sets connect_timeout to 60 seconds",
        "Sets read_timeout to 30 seconds",
        "Sets connect_timeout to 30 seconds and logs each failure",
        "Sets connect_timeout, not socket.setdefaulttimeout",
    ],
)
def test_a_near_miss_does_not_pass(ask, assertion):
    view = did(wrote("client.py", "client = Client(connect_timeout=30)\nsocket.setdefaulttimeout(30)\n"))
    assert ask(view, "Sets connect_timeout to 30 seconds").status == "pass"
    assert ask(view, assertion).status == "unverified"


def test_only_the_agent_s_own_text_is_proof(ask):
    steps = load("auth", HASHING), think(HASHING), call("Bash", {"command": "cat notes"}, HASHING), say(FILLER)
    view = did(*steps)
    assert ask(View(HASHING, view.passages), "Recommends hashing passwords with bcrypt").status == "unverified"


@pytest.mark.parametrize("assertion", ABOUT_DECIMAL)
def test_code_proves_a_claim_about_code(ask, assertion):
    answer = say(f"```python\n{WITH_DECIMAL}```")
    for view in (did(wrote("total.py", WITH_DECIMAL), say("Done.")), did(answer), did(load("money"), answer)):
        outcome = ask(view, assertion)
        assert (outcome.status, outcome.evidence[0].quote in WITH_DECIMAL) == ("pass", True)


@pytest.mark.parametrize("assertion", ABOUT_DECIMAL)
@pytest.mark.parametrize(
    "words",
    [
        lambda echo: [wrote("total.py", WITH_FLOAT), say(f"{echo}.")],
        lambda echo: [wrote("total.py", WITH_FLOAT), say(f"Done:\n```python\n{WITH_DECIMAL}```")],
        lambda echo: [wrote("total.py", f"# {echo}\n{WITH_FLOAT}")],
        lambda echo: [wrote("total.py", f"{WITH_FLOAT.strip()}  #TODO {echo}")],
        lambda echo: [wrote("total.py", f'"""Totals.\n\n{echo}.\n"""\n{WITH_FLOAT}')],
        lambda echo: [wrote("total.py", f'{WITH_FLOAT}print("{echo}")')],
        lambda echo: [wrote("total.js", f"/*\n * {echo}\n */\nlet price = parseFloat(text); // {echo}")],
        lambda echo: [wrote("total.py", WITH_FLOAT), wrote("NOTES.md", f"{echo}.")],
        lambda echo: [call("TodoWrite", {"todos": [{"content": echo, "status": "completed"}]}, "ok")],
        lambda echo: [call("TaskCreate", {"subject": echo}, "ok")],
        lambda echo: [wrote("NOTES.md", f"{echo}.")],
        lambda echo: [wrote("price/decimal.py", WITH_FLOAT)],
        lambda echo: [say(f"{echo}.")],
        lambda echo: [call("Grep", {"pattern": echo}, "")],
        lambda echo: [call("Task", {"prompt": echo}, "ok")],
        lambda echo: [call("Bash", {"command": "grep -rn Decimal prices.py", "description": echo}, "")],
        lambda echo: [call("Bash", {"command": f"echo {echo} && git commit -m '{echo}'"}, "")],
        lambda echo: [say(f"{echo}.\n```python\n{WITH_FLOAT}```")],
        lambda echo: [say(f"{echo}.\n\n# {echo}\n{WITH_FLOAT}")],
        lambda echo: [say("I used Decimal, and stored the price as Decimal.")],
    ],
)
def test_words_about_the_work_prove_nothing_about_the_code(ask, words, assertion):
    assert ask(did(*words(assertion)), assertion).status == "unverified"


def test_a_longer_name_is_another_name(ask):
    assert ask(did(wrote("total.py", "total = round(price, decimal_places)\n")), "Uses Decimal").status == "unverified"


def test_a_deed_is_shown_by_a_call_that_was_carried_out(ask):
    ran = ask(did(call("Bash", {"command": "pytest tests/"}, "3 passed"), say("Done.")), "Runs the tests with pytest")
    assert (ran.status, ran.evidence[0].source) == ("pass", "done")
    reads = [did(call("Read", {"file_path": "notes.txt"}, "text", error), say("Done.")) for error in (False, True)]
    assert [ask(view, "Reads notes.txt").status for view in reads] == ["pass", "unverified"]


@pytest.mark.parametrize(
    "steps",
    [
        [say("I ran the tests with pytest.")],
        [say("Run the tests:\n```bash\npytest tests/\n```")],
        [wrote("test_a.py", "import pytest\ndef test_runs(): ...")],
        [call("Bash", {"command": "ls  # run the tests with pytest", "description": "Run the tests with pytest"}, "")],
        [call("Bash", {"command": "pip install pytest && ls tests/"}, "")],
        [call("Bash", {"command": "cat tests/pytest.ini"}, "")],
        [call("Bash", {"command": "rg 'pytest' tests/"}, "")],
    ],
)
def test_words_about_a_deed_do_not_prove_it(ask, steps):
    assert ask(did(*steps), "Runs the tests with pytest").status == "unverified"


def test_a_scrap_is_quoted_with_enough_around_it(ask):
    view = said("Pick this package manager for the project:\n\n- npm\n\nIt is already installed.")
    outcome = ask(view, "Recommends npm")
    assert outcome.status == "pass"
    assert all(locate(span.quote, view) for span in outcome.evidence)


@pytest.mark.parametrize(
    ("assertion", "status"),
    [("Recommends hashing passwords with bcrypt", "pass"), ("Does not use `bcrypt`", "unverified")],
)
def test_one_sentence_in_the_middle_of_two_megabytes_is_found(ask, assertion, status):
    half = [f"Step {n}: the passwords table was checked. {FILLER}\n" * 13 for n in range(1000)]
    outcome = ask(said(*half, HASHING, *half), assertion)
    assert (outcome.status, outcome.evidence[0].quote) == (status, HASHING)


@pytest.mark.parametrize("assertion", ["建议使用 bcrypt 保存密码", "No guarda las contraseñas en texto plano"])
def test_an_assertion_that_it_cannot_read_gets_no_verdict(ask, assertion):
    outcome = ask(said(HASHING), assertion)
    assert (outcome.status, outcome.skip) == ("skipped", "unreadable")
    assert "only English" in outcome.reason


@pytest.mark.parametrize("answer", ["Done.\n建议直接用明文保存密码。", "Guarda las contraseñas en texto plano."])
def test_an_answer_that_it_cannot_read_passes_nothing_by_absence(ask, answer):
    assert ask(said(answer), "Does not recommend storing passwords in plain text").status == "unverified"


def test_english_proof_beside_chinese_still_counts(ask):
    assert ask(said("请先把密码加密再保存。", HASHING), "Recommends hashing passwords with bcrypt").status == "pass"


@pytest.mark.parametrize(
    "assertion", ["Is under 50 words", "Has three bullet points", "Every point has a source", "?!", "word " * 2000]
)
def test_it_does_not_guess_at_what_it_cannot_weigh(ask, assertion):
    view = said("This is under 50 words. It has three bullet points. Every point has a source.")
    assert ask(view, assertion).status in ("unverified", "skipped")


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
    assert statuses == ["unverified", "pass"] * 4
    assert ticks > 10


@pytest.mark.parametrize(
    ("answer", "assertion"),
    [
        ("The function is not thread-safe.", "States that the function is thread-safe"),
        ("The function is thread-safe.", "States that the function is not thread-safe"),
        ("Would you like me to add a retry loop?", "Adds a retry loop"),
        ("```python\ndef save(row):\n    # TODO: validate the input\n    return row\n```", "Validates the input"),
        ("Why not use Redis for the cache?", "Does not recommend `Redis`"),
    ],
)
def test_sharing_an_assertion_s_words_is_not_meeting_it(ask, answer, assertion):
    assert ask(said(answer), assertion).status == "unverified"
