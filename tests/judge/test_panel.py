import subprocess
import sys
from dataclasses import replace

import pytest

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.events import Usage
from skilljudge.core.results.records import Outcome
from skilljudge.judge.panel import judge_readiness, tally
from tests.judge.grading import PROOF, SPECS, grade, grade_all, in_turn, questions, said, statuses
from tests.support.judges import error, fail_all, pass_all, verdict

SPEC = SPECS[1]
VIEW = said(PROOF)
TEXTS = ("Rounds ties to even", "Does not use floats", "Names the mode")


def test_grading_again_sends_nothing_and_costs_nothing(judge, spec):
    [first], [again] = (grade_all(spec, [VIEW], questions(*TEXTS)) for _ in range(2))
    assert len(judge.requests) == 1
    assert again.outcomes == first.outcomes
    assert (first.usage, again.usage) == (Usage(1100, 1000, 20), Usage())


def test_a_cached_run_imports_no_sdk(judge):
    grade(SPEC, VIEW, *TEXTS)
    script = f"""
import asyncio, sys
from pathlib import Path
from skilljudge.judge.base import *
from skilljudge.judge.panel import *
panel = open_panel(Config(judge={SPEC!r}), Cache(Path("cache.sqlite")), 1)
print(asyncio.run(panel.grade({VIEW!r}, {questions(*TEXTS)!r})).outcomes["b1"].status)
print({{"openai", "anthropic", "jinja2", "genai_prices"}} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["pass", "set()"], done.stderr


def test_editing_one_assertion_asks_only_about_it(judge):
    grade(SPEC, VIEW, *TEXTS)
    grade(SPEC, VIEW, TEXTS[0], "Does not use doubles", TEXTS[2])
    assert judge.requests[1].assertions == {"b2": "Does not use doubles"}


def test_reordering_asks_nothing_and_verdicts_follow_their_assertions(judge):
    judge.answer = in_turn([verdict("b1", "fail"), verdict("b2", "pass"), verdict("b3", "pass", PROOF)])
    grade(SPEC, VIEW, *TEXTS)
    assert statuses(grade(SPEC, VIEW, *reversed(TEXTS))) == ["pass", "pass", "fail"]
    assert len(judge.requests) == 1


def test_whatever_bears_on_a_verdict_is_in_its_key(judge, project):
    (project / "system.md").write_text("Be strict.")
    asked = questions(TEXTS[0])
    grade_all(SPEC, [VIEW, said(PROOF, "More."), replace(VIEW, query="Another query")], asked)
    grade_all("openai:other", [VIEW], asked)
    grade_all(SPEC, [VIEW], asked, judging={"prompts": project})
    grade_all(SPEC, [VIEW], [replace(asked[0], forbids=True)])
    grade_all(SPEC, [VIEW], [replace(asked[0], fail_examples=("Rounds up",))])
    assert len(judge.requests) == 7


@pytest.mark.parametrize("trouble", ["Looks fine to me.", error(400), error(500)])
def test_errors_are_never_cached(judge, trouble):
    judge.answer = in_turn(trouble)
    assert statuses(grade(SPEC, VIEW, TEXTS[0])) == ["error"]
    judge.answer = pass_all
    assert statuses(grade(SPEC, VIEW, TEXTS[0])) == ["pass"]


def test_a_first_reply_is_kept_when_the_second_ask_breaks(judge):
    judge.answer = in_turn([verdict("b1", "pass")], error(400))
    assert statuses(grade(SPEC, VIEW, TEXTS[0])) == ["error"]
    judge.requests.clear()
    judge.answer = pass_all
    assert statuses(grade(SPEC, VIEW, TEXTS[0])) == ["pass"]
    assert [asked.is_second_ask for asked in judge.requests] == [True]


def test_identical_requests_in_flight_are_bought_once(judge):
    judgements = grade_all(SPEC, [VIEW] * 5, questions(TEXTS[0], TEXTS[0]))
    assert [list(asked.assertions.values()) for asked in judge.requests] == [[TEXTS[0]]]
    assert all(statuses(each.outcomes.values()) == ["pass", "pass"] for each in judgements)
    assert sum(each.usage.output_tokens or 0 for each in judgements) == 20


def test_votes_stop_once_settled_and_each_is_cached_on_its_own(judge):
    [outcome] = grade(SPEC, VIEW, TEXTS[0], votes=3)
    assert (outcome.details["votes"], len(judge.requests)) == (["pass", "pass"], 2)
    grade(SPEC, VIEW, TEXTS[0], votes=5)
    assert len(judge.requests) == 3


def test_a_split_goes_to_the_majority_and_is_shown(judge):
    judge.answer = in_turn([verdict("b1", "pass", PROOF), verdict("b2", "pass")], fail_all, pass_all)
    outcomes = grade(SPEC, VIEW, *TEXTS[:2], votes=3)
    assert statuses(outcomes) == ["pass", "pass"]
    assert outcomes[0].reason.endswith("(votes: 2 pass, 1 fail)")
    assert outcomes[0].evidence[0].quote == PROOF


def test_an_unproven_vote_does_not_count(judge):
    judge.answer = in_turn(fail_all, [verdict("b1", "pass", "an invented quote")])
    [outcome] = grade(SPEC, VIEW, TEXTS[0], votes=3)
    assert (outcome.status, outcome.details["votes"]) == ("fail", ["fail", "unverified", "unverified"])


def test_two_judges_that_disagree_give_no_verdict(judge):
    judge.answer = lambda asked: pass_all(asked) if asked.protocol == "openai" else fail_all(asked)
    [outcome] = grade(SPECS, VIEW, TEXTS[0])
    assert (outcome.status, outcome.details["voters"]) == ("unverified", list(SPECS))


def test_a_majority_is_screening_only_if_it_needs_the_screening_judge():
    firm, screened, against = Outcome("pass"), Outcome("pass", screening=True), Outcome("fail")
    assert not tally([screened, firm]).screening
    assert tally([screened, firm, against]).screening


def test_votes_mark_the_transcript_for_the_providers_cache(judge):
    grade(SPECS[0], VIEW, TEXTS[0], votes=3)
    first, second = (asked.body["messages"][0]["content"][0] for asked in judge.requests)
    assert first == second
    assert "cache_control" in first
    assert TEXTS[0] not in first["text"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("antropic:x", 'Did you mean "anthropic"'), ("openai", "needs a model"), ("local:big", "takes no model")],
)
def test_a_wrong_spec_says_what_is_right(spec, message):
    with pytest.raises(InputError, match=message):
        judge_readiness(spec, Config())


def test_readiness_needs_a_key_or_a_server_and_shows_no_secret(monkeypatch):
    assert judge_readiness(SPEC, Config()).mend == "export OPENAI_API_KEY=..."
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:8080")
    assert not judge_readiness(SPEC, Config()).ready
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:hunter2@127.0.0.1:8080/v1")
    readiness = judge_readiness(SPEC, Config())
    assert (readiness.ready, readiness.detail) == (True, "served at 127.0.0.1:8080")
