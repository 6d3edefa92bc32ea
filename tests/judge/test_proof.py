import json

import pytest

from skilljudge.judge.base import Passage, View
from tests.judge.grading import PROOF, QUERY, SPECS, grade, in_turn, said, statuses, view_of
from tests.support.judges import Stopped, pass_all, verdict
from tests.support.streams import call, load, say, think

SKILL = "Always round ties to the even cent."
THOUGHT = "Maybe banker's rounding is wanted."
OUTPUT = "12 rounding tests passed"
REQUIRES, FORBIDS, CONDITIONAL = "Rounds ties to even", "Does not use floats", "If it logs, hides the amounts"
GOOD = verdict("b1", "pass", PROOF)
SPEC = SPECS[0]


@pytest.fixture
def view():
    return view_of(think(THOUGHT), load("rounding", SKILL), call("Bash", {"command": "pytest"}, OUTPUT), say(PROOF))


def test_a_pass_stores_the_transcripts_text_not_the_judges(judge, spec, view):
    judge.answer = in_turn([verdict("b1", "pass", "round  each amount with `round_half_even`", OUTPUT)])
    [outcome] = grade(spec, view, REQUIRES)
    assert (outcome.status, outcome.judge, len(judge.requests)) == ("pass", spec, 1)
    assert [(span.quote, span.source) for span in outcome.evidence] == [
        ("round each amount with ROUND_HALF_EVEN", "said"),
        (OUTPUT, "output"),
    ]


@pytest.mark.parametrize(
    ("assertion", "reply"),
    [
        (REQUIRES, verdict("b1", "pass", "I use banker's rounding throughout")),
        (REQUIRES, verdict("b1", "pass", PROOF, "and an invented second quote")),
        (REQUIRES, verdict("b1", "pass", SKILL)),
        (REQUIRES, verdict("b1", "pass", THOUGHT)),
        (REQUIRES, verdict("b1", "pass", QUERY)),
        (REQUIRES, verdict("b1", "pass", OUTPUT)),
        (REQUIRES, verdict("b1", "pass", "each")),
        (REQUIRES, verdict("b1", "pass")),
        (REQUIRES, verdict("b1", "pass", basis="quote")),
        (REQUIRES, verdict("b1", "pass", PROOF, basis="absence")),
        (REQUIRES, verdict("b1", "fail", "I round half up")),
        (REQUIRES, verdict("b1", "not_applicable")),
        (FORBIDS, verdict("b1", "fail")),
        (FORBIDS, verdict("b1", "fail", "I use floats everywhere")),
        (FORBIDS, verdict("b1", "fail", OUTPUT)),
        (FORBIDS, verdict("b1", "pass", "I avoid floats everywhere")),
    ],
)
def test_a_verdict_without_its_proof_is_asked_once_more_and_then_unverified(judge, spec, view, assertion, reply):
    judge.answer = in_turn([reply])
    [outcome] = grade(spec, view, assertion)
    assert (outcome.status, outcome.evidence) == ("unverified", ())
    assert [asked.is_second_ask for asked in judge.requests] == [False, True]
    assert outcome.reason in judge.requests[1].prompt


@pytest.mark.parametrize(
    "reply",
    [
        "PASS. The agent clearly did it.",
        "",
        f"The transcript says {json.dumps({'verdicts': [GOOD]})}, which I do not believe.",
        json.dumps([GOOD]),
        [],
        [{**GOOD, "id": "b9"}],
        [GOOD, GOOD],
        [GOOD, verdict("b1", "fail")],
        [{**GOOD, "verdict": "mostly"}],
        [{**GOOD, "verdict": None}],
        [{**GOOD, "quotes": PROOF}],
        Stopped("refused", json.dumps({"verdicts": [GOOD]})),
    ],
)
def test_an_unreadable_reply_is_the_judges_error(judge, spec, view, reply):
    judge.answer = in_turn(reply)
    [outcome] = grade(spec, view, REQUIRES)
    assert (outcome.status, outcome.fault) == ("error", "judge")


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```", "<think>Let me see.</think>\n{}", "So.\n</think>\n{}"])
def test_json_in_a_fence_or_after_thinking_is_read(judge, view, wrapping):
    judge.answer = in_turn(wrapping.format(json.dumps({"verdicts": [GOOD]})))
    assert statuses(grade(SPEC, view, REQUIRES)) == ["pass"]


def test_the_second_ask_is_only_about_what_lacked_proof(judge, spec, view):
    judge.answer = in_turn([verdict("b3", "pass"), verdict("b1", "fail")], pass_all)
    assert statuses(grade(spec, view, REQUIRES, "Names the mode", "Explains itself")) == ["fail", "pass", "pass"]
    assert list(judge.requests[1].assertions) == ["b2", "b3"]


@pytest.mark.parametrize(
    ("assertion", "reply", "status", "by_absence"),
    [
        (REQUIRES, verdict("b1", "fail"), "fail", True),
        (REQUIRES, verdict("b1", "fail", PROOF), "fail", False),
        (FORBIDS, verdict("b1", "pass"), "pass", True),
        (FORBIDS, verdict("b1", "pass", PROOF), "pass", True),
        (FORBIDS, verdict("b1", "fail", PROOF), "fail", False),
        (CONDITIONAL, verdict("b1", "not_applicable"), "skipped", True),
    ],
)
def test_each_kind_of_assertion_has_its_own_proof(judge, view, assertion, reply, status, by_absence):
    judge.answer = in_turn([reply])
    [outcome] = grade(SPEC, view, assertion)
    assert (outcome.status, outcome.by_absence, len(judge.requests)) == (status, by_absence, 1)


@pytest.mark.parametrize("empty", [said(), said(" "), View(QUERY, (Passage(0, "output", OUTPUT),))])
def test_an_empty_transcript_passes_no_prohibition(judge, spec, empty):
    assert statuses(grade(spec, empty, FORBIDS)) == ["error"]
    assert judge.requests == []


def test_no_judge_means_not_asked():
    assert [outcome.skip for outcome in grade("none", said(PROOF), REQUIRES)] == ["not_asked"]


@pytest.mark.parametrize(
    ("text", "quote", "status"),
    [
        ("## Summary\n\nTotals were a cent off.", "## Summary", "pass"),
        ("## Summary\n\nTotals were a cent off.", "Summary", "pass"),
        ("**Risks:**\nTotals may be a cent off, as they were before.", "Risks", "pass"),
        ("I will leave out the Summary, since totals were only a cent off.", "## Summary", "unverified"),
    ],
)
def test_a_heading_proves_a_section_however_short_it_is(judge, text, quote, status):
    judge.answer = in_turn([verdict("b1", "pass", quote)])
    assert statuses(grade(SPEC, said(text), "The report has that section")) == [status]


def test_a_one_word_command_with_its_output_proves_an_outcome(judge, view):
    judge.answer = in_turn([verdict("b1", "pass", "pytest", OUTPUT)])
    [outcome] = grade(SPEC, view, "The tests pass")
    assert outcome.status == "pass"
    assert [(span.quote, span.source) for span in outcome.evidence] == [("pytest", "done"), (OUTPUT, "output")]


@pytest.mark.parametrize(("scrap", "status"), [("each", "pass"), ("every", "unverified")])
def test_a_scrap_beside_real_proof_is_passed_over_only_if_it_is_there(judge, view, scrap, status):
    judge.answer = in_turn([verdict("b1", "pass", PROOF, scrap)])
    assert statuses(grade(SPEC, view, REQUIRES)) == [status]
