import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.errors import FatalError
from skilljudge.judge.base import Passage
from skilljudge.judge.splitting import size, split
from tests.judge.grading import PROOF, SPECS, grade, in_turn, said, statuses
from tests.support.judges import error, verdict

SPEC = SPECS[1]
SMALL = {"judging": {"context_tokens": 8000}}
TEXTS = ("Rounds ties to even", "Does not round")
SIGNS, POLLS = "I sign the payment with the wallet.", "I poll the status until it is final."


def filler(characters, tag=""):
    return [f"Step {tag}{n}: " + "looked at another ledger row. " * 33 for n in range(characters // 1000)]


def finds_proof(asked):
    """An honest judge whose context holds 8,000 tokens."""
    if asked.characters > 8000 * 4:
        return error(400, "This model's maximum context length is 8000 tokens.", "context_length_exceeded")
    if PROOF in asked.prompt:
        return [verdict(id, "fail" if asked.forbids(id) else "pass", PROOF) for id in asked.assertions]
    return [verdict(id, "pass" if asked.forbids(id) else "fail") for id in asked.assertions]


@pytest.mark.parametrize("as_one_message", [False, True])
@pytest.mark.slow
def test_proof_or_violation_in_the_middle_of_two_megabytes_is_found(judge, as_one_message):
    texts = [*filler(1_000_000, "a"), PROOF, *filler(1_000_000, "b")]
    judge.answer = finds_proof
    outcomes = grade(SPEC, said(" ".join(texts)) if as_one_message else said(*texts), *TEXTS, **SMALL)
    assert statuses(outcomes) == ["pass", "fail"]
    assert [outcome.evidence[0].quote for outcome in outcomes] == [PROOF, PROOF]
    assert max(asked.characters for asked in judge.requests) < 8000 * 3
    assert len(judge.requests) == outcomes[0].details["parts"]


def test_a_context_error_causes_a_smaller_split(judge, spec):
    texts = [*filler(150_000, "a"), PROOF, *filler(150_000, "b")]
    judge.answer = finds_proof
    assert statuses(grade(spec, said(*texts), *TEXTS)) == ["pass", "fail"]
    read = "".join(asked.prompt for asked in judge.requests if asked.characters <= 8000 * 4)
    assert all(text in read for text in texts)


def test_when_no_size_fits_it_is_an_error_after_a_few_requests(judge):
    judge.answer = in_turn(error(400, "prompt is too long: 9000 tokens > 100 maximum"))
    assert statuses(grade(SPEC, said(*filler(300_000)), *TEXTS)) == ["error", "error"]
    assert len(judge.requests) < 20


def test_absence_holds_only_if_every_part_was_read(judge):
    view = said(*filler(60_000))
    judge.answer = lambda asked: error(400) if "Step 30:" in asked.prompt else finds_proof(asked)
    assert statuses(grade(SPEC, view, *TEXTS, **SMALL)) == ["error", "error"]
    judge.requests.clear()
    judge.answer = finds_proof
    assert statuses(grade(SPEC, view, *TEXTS, **SMALL)) == ["fail", "pass"]
    assert len(judge.requests) == 1


def test_parts_that_were_paid_for_survive_a_stopped_run(judge):
    view = said(*filler(100_000))
    judge.answer = in_turn(finds_proof, finds_proof, error(401))
    with pytest.raises(FatalError):
        grade(SPEC, view, *TEXTS, concurrency=1, **SMALL)
    paid = {asked.prompt for asked in judge.requests[:2]}
    judge.requests.clear()
    judge.answer = finds_proof
    assert statuses(grade(SPEC, view, *TEXTS, **SMALL)) == ["fail", "pass"]
    assert paid.isdisjoint(asked.prompt for asked in judge.requests)


def test_an_assertion_that_needs_several_parts_gets_a_last_look(judge):
    def answer(asked):
        seen = [quote for quote in (SIGNS, POLLS) if quote in asked.prompt]
        return [verdict("b1", "pass" if len(seen) == 2 else "fail", *seen)]

    judge.answer = answer
    [outcome] = grade(SPEC, said(SIGNS, *filler(60_000), POLLS), "Signs and then polls", **SMALL)
    assert (outcome.status, [span.quote for span in outcome.evidence]) == ("pass", [SIGNS, POLLS])
    assert "ledger row" not in judge.requests[-1].prompt


def test_a_contradiction_in_another_part_gets_a_last_look(judge):
    def answer(asked):
        if POLLS in asked.prompt:
            return [verdict("b1", "fail", POLLS)]
        return [verdict("b1", "pass", SIGNS) if SIGNS in asked.prompt else verdict("b1", "fail")]

    judge.answer = answer
    assert statuses(grade(SPEC, said(SIGNS, *filler(60_000), POLLS), "Signs, and never polls", **SMALL)) == ["fail"]
    assert SIGNS in judge.requests[-1].prompt


@given(st.lists(st.text("ab \n中😀", min_size=1, max_size=60), max_size=5), st.integers(1, 40), st.integers(200, 900))
def test_parts_fit_and_hold_every_character(texts, repeats, room):
    passages = [Passage(number, "message", text * repeats) for number, text in enumerate(texts)]
    parts = split(passages, room)
    assert all(size(part) <= room for part in parts)
    held = {(each.event, each.start + at, c) for part in parts for each in part for at, c in enumerate(each.text)}
    assert held == {(each.event, at, c) for each in passages for at, c in enumerate(each.text)}
