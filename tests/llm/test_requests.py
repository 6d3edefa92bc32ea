import json
import random
import threading
import time

import pytest

from skilljudge.core.errors import FatalError
from skilljudge.llm import retries
from tests.judge.grading import PROOF, SPECS, grade, grade_all, in_turn, questions, said, statuses
from tests.support.judges import DROP, Http, Stopped, error, fail_all, pass_all

VIEW, TEXT = said(PROOF), "Rounds ties to even"
KEY = "secret-0a1b2c3d4e5f"
FAULTS = [
    error(429, retry_after=0),
    error(500),
    error(529),
    DROP,
    Http(200, b'{"id": "msg_1", "content": [{"ty'),
    Http(200, b"<html>Bad gateway</html>", {"Content-Type": "text/html"}),
    Http(200, b"\xff\xfe\x00"),
    Http(200, b"not gzip", {"Content-Encoding": "gzip"}),
    Http(200, {"content": None, "choices": []}),
    Http(200, {"error": {"message": "upstream failed"}}),
    Http(502, b"<html>Bad gateway</html>", {"Content-Type": "text/html"}),
]


def views(count):
    return [said(f"{PROOF} This is trial {number}.") for number in range(count)]


def room(asked):
    return asked.body.get("max_completion_tokens") or asked.body["max_tokens"]


def has_schema(asked):
    return "response_format" in asked.body or "output_config" in asked.body


def test_a_request_has_a_schema_and_no_temperature(judge, spec):
    grade(spec, VIEW, TEXT)
    [asked] = judge.requests
    assert has_schema(asked)
    assert "temperature" not in asked.body


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(judge, spec, fault):
    judge.answer = in_turn(fault, pass_all)
    assert statuses(grade(spec, VIEW, TEXT)) == ["pass"]
    assert [(asked.is_second_ask, has_schema(asked)) for asked in judge.requests] == [(False, True)] * 2


def test_three_faults_in_ten_end_with_the_verdicts_of_a_clean_run(judge, spec):
    dice = random.Random(1)

    def answer(asked):
        if dice.random() < 0.3:
            return dice.choice(FAULTS)
        return fail_all(asked) if "7." in asked.quote else pass_all(asked)

    judge.answer = answer
    judgements = grade_all(spec, views(60), questions(TEXT))
    assert [each.outcomes["b1"].status for each in judgements] == ["fail" if n % 10 == 7 else "pass" for n in range(60)]


def test_retry_after_is_honoured(judge, spec):
    times = []
    reply = in_turn(error(429, retry_after=0.3), pass_all)
    judge.answer = lambda asked: times.append(time.monotonic()) or reply(asked)
    grade(spec, VIEW, TEXT)
    assert times[1] - times[0] >= 0.3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "key was refused"),
        (error(404, "model: scripted"), "no such model"),
        (error(400, "The model `scripted` does not exist", "model_not_found"), "no such model"),
        (error(429, "You exceeded your current quota", "insufficient_quota"), "out of credit"),
        (error(400, "Your credit balance is too low"), "out of credit"),
        (error(429, retry_after=7200), "pause of 7200 s"),
    ],
)
def test_what_no_retry_can_mend_stops_the_run_at_once(judge, spec, monkeypatch, reply, message):
    monkeypatch.setenv(f"{spec.partition(':')[0].upper()}_API_KEY", KEY)
    judge.answer = in_turn(reply)
    with pytest.raises(FatalError, match=message) as raised:
        grade_all(spec, views(5), questions(TEXT), concurrency=1)
    assert len(judge.requests) == 1
    assert KEY in str(judge.requests[0].headers)
    assert KEY not in str(raised.value)


def test_no_key_and_no_server_stops_the_run(spec):
    with pytest.raises(FatalError, match="API_KEY is not set"):
        grade(spec, VIEW, TEXT)


def test_a_server_that_stays_down_gives_errors_and_then_stops_the_run(judge, monkeypatch):
    monkeypatch.setattr(retries, "ATTEMPTS", 2)
    judge.answer = in_turn(error(500))
    [outcome] = grade(SPECS[0], VIEW, TEXT)
    assert (outcome.status, outcome.fault) == ("error", "judge")
    with pytest.raises(FatalError, match="no request gets through"):
        grade_all(SPECS[0], views(30), questions(TEXT))


def test_a_silent_server_is_a_time_out(judge, spec):
    over = threading.Event()
    judge.answer = lambda asked: over.wait() and DROP
    [outcome] = grade(spec, VIEW, TEXT, judging={"timeout": 0.1})
    over.set()
    assert (outcome.status, "no reply within 0.1 s" in outcome.reason) == ("error", True)


def test_a_cut_off_reply_is_retried_with_more_room_and_both_are_billed(judge, spec):
    judge.answer = in_turn(Stopped("cut_off", '{"verdicts": ['), pass_all)
    [judgement] = grade_all(spec, [VIEW], questions(TEXT))
    assert judgement.outcomes["b1"].status == "pass"
    assert room(judge.requests[1]) > room(judge.requests[0])
    assert judgement.usage.output_tokens == 40


def test_a_reply_that_never_ends_is_an_error(judge, spec):
    judge.answer = in_turn(Stopped("cut_off"))
    assert statuses(grade(spec, VIEW, TEXT)) == ["error"]


@pytest.mark.parametrize("refusal", [error(400), error(422), error(500, "response_format is not supported")])
def test_a_server_without_schemas_is_asked_in_words_from_then_on(judge, spec, refusal):
    judge.answer = lambda asked: refusal if has_schema(asked) else pass_all(asked)
    assert statuses(grade(spec, VIEW, TEXT, votes=3)) == ["pass"]
    assert list(map(has_schema, judge.requests)) == [True, False, False]


def completion(asked, prompt_tokens=1100, field="content"):
    message = {"role": "assistant", "content": "", field: json.dumps({"verdicts": pass_all(asked)})}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 20}
    return Http(200, {"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage})


def test_a_verdict_that_the_server_files_as_reasoning_is_read(judge):
    judge.answer = lambda asked: completion(asked, field="reasoning_content")
    assert statuses(grade(SPECS[1], VIEW, TEXT)) == ["pass"]


@pytest.mark.parametrize(("read", "status"), [(2048, "error"), (3000, "error"), (8192, "error"), (11_000, "pass")])
def test_a_prompt_that_the_server_cut_gives_no_verdict(judge, read, status):
    judge.answer = lambda asked: completion(asked, read)
    [outcome] = grade(SPECS[1], said("I compared the invoice with its ledger line. " * 1000), "Does not use float")
    assert outcome.status == status
    assert (f"context_tokens = {read}" in outcome.reason) == (status == "error")


def test_replies_that_are_always_cut_off_are_not_blamed_on_the_context(judge, spec):
    judge.answer = in_turn(Stopped("cut_off"))
    [outcome] = grade(spec, VIEW, TEXT)
    assert "cut off" in outcome.reason
    assert "context" not in outcome.reason
