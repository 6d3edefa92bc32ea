import time
from email.utils import formatdate

import pytest

from skilljudge.core.errors import FatalError
from skilljudge.llm.retries import Rejected, TooLong, Transient, classify
from tests.judge.grading import PROOF, grade, grade_all, in_turn, questions, said
from tests.support.judges import Http, pass_all, response_to

ASSERTION = "Rounds ties to even"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"type": "exceed_context_size_error", "message": "try a shorter one"}}, TooLong),
        (429, {"error": {"message": "Request too large for this model on tokens per min"}}, TooLong),
        (429, {"message": "Too many tokens, please wait before trying again."}, Transient),
        (429, [{"error": {"message": "You exceeded your current quota. Please retry in 12s."}}], Transient),
        (422, {"detail": [{"msg": "Extra inputs", "input": "my credit balance and context window"}]}, Rejected),
        (502, "<html>Bad gateway</html>", Transient),
    ],
)
def test_an_error_is_known_by_what_the_server_says_of_it(status, body, kind):
    assert type(classify(status, body)) is kind


def test_retry_after_may_be_a_date():
    assert 100 < classify(429, None, {"retry-after": formatdate(time.time() + 300, usegmt=True)}).wait <= 300
    assert classify(429, None, {"retry-after": "soon"}).wait is None


def ending(reason, **beside):
    """A reply that passes everything, and ends for this reason."""

    def answer(asked):
        response = response_to(asked, pass_all(asked))
        if asked.protocol == "anthropic":
            response.body["stop_reason"] = reason
        else:
            response.body["choices"][0] |= {"finish_reason": reason, **beside}
        return response

    return answer


@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "pause_turn", "error", "abort", "next_years", None])
def test_a_reply_with_an_unknown_stop_reason_is_an_error_and_is_not_saved(judge, spec, reason):
    judge.answer = ending(reason)
    (outcome,) = grade(spec, said(PROOF), ASSERTION)
    assert (outcome.status, f'"{reason or "null"}"' in outcome.reason) == ("error", True)
    judge.answer = pass_all
    assert grade(spec, said(PROOF), ASSERTION)[0].status == "pass"


@pytest.mark.parametrize("reason", ["eos", "eos_token", "STOP", "end_turn"])
def test_other_servers_words_for_a_whole_reply_are_known(judge, reason):
    judge.answer = ending(reason)
    assert grade("openai:m", said(PROOF), ASSERTION)[0].status == "pass"


def test_an_error_beside_a_reply_is_treated_as_its_code_says(judge):
    judge.answer = in_turn(ending("error", error={"code": 502, "message": "Provider disconnected"}), pass_all)
    assert (grade("openai:m", said(PROOF), ASSERTION)[0].status, len(judge.requests)) == ("pass", 2)


def gemini_429(quota, advice="", delay="0s"):
    message = f"You exceeded your current quota, please check your plan and billing details. {'More. ' * 60}{advice}"
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}, {"retryDelay": delay}]
    return Http(429, [{"error": {"code": 429, "message": message, "details": details[: 2 if delay else 1]}}])


@pytest.mark.parametrize("how", [{"advice": "Please retry in 300.5ms.", "delay": None}, {"delay": "0.3005s"}])
def test_geminis_limit_per_minute_is_waited_out(judge, how):
    limit = gemini_429("PerMinute", **how)
    assert classify(429, limit.body).wait == pytest.approx(0.3005)
    judge.answer = in_turn(limit, pass_all)
    assert grade("openai:m", said(PROOF), ASSERTION)[0].status == "pass"


def test_geminis_limit_per_day_stops_the_run(judge):
    judge.answer = in_turn(gemini_429("PerDay", "Please retry in 1s."))
    with pytest.raises(FatalError, match="quota"):
        grade("openai:m", said(PROOF), ASSERTION)
    assert len(judge.requests) == 1


def test_credit_that_is_only_held_by_other_requests_is_waited_for(judge):
    judge.answer = in_turn(Http(402, {"error": {"message": "In-flight budget"}}, {"Retry-After": "0"}), pass_all)
    assert grade("openai:m", said(PROOF), ASSERTION)[0].status == "pass"


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (403, {"code": 403, "message": "Forbidden", "metadata": {"reasons": ["x"], "flagged_input": "credit balance"}}),
        (403, {"code": 403, "message": "Request blocked: prompt injection patterns detected"}),
        (200, {"code": 403, "message": "This model requires moderation. Your input was flagged."}),
        (400, {"code": "content_filter", "message": "The response was filtered."}),
    ],
)
def test_a_moderated_input_is_that_trials_error_alone(judge, status, error):
    judge.answer = lambda asked: Http(status, {"error": error}) if "Rude" in asked.prompt else pass_all(asked)
    graded = grade_all("openai:m", [said("Rude words."), said(PROOF)], questions(ASSERTION), concurrency=1)
    assert ([each.outcomes["b1"].status for each in graded], len(judge.requests)) == (["error", "pass"], 2)
