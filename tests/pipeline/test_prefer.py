import json
import re

import pytest

import skilljudge
from tests.support.versions import launches, start_repository, write_skill

NEW, OLD = "Use Decimal, and round each tie to even.", "Use Decimal for every amount."


@pytest.fixture(autouse=True)
def repository():
    start_repository()
    write_skill("money", f"PRIVATE-OLD rule\nSay {OLD}", folder="before")
    write_skill("money", f"PRIVATE-NEW rule\nSay {NEW}")


def judging(choose, quote=None):
    def answer(asked):
        first, second = re.findall(r"<agent_said>(.*?)</agent_said>", asked.prompt)
        reply = {"reason": "It says more.", "quote_a": quote or first, "quote_b": second, "better": choose(first)}
        return json.dumps({"preferences": [reply]})

    return answer


def prefer():
    run = skilljudge.run("money", against="before/money", prefer=True, judge="openai:judge", out="out")
    assert run.exit_code == 0
    return run.as_json()["preferences"]


def test_a_preference_counts_with_a_quote_from_each_arm_and_the_judge_is_blind(judge, cli):
    judge.answer = judging(lambda first: "A" if first == NEW else "B")
    found = prefer()
    assert [one["verdict"] for one in found] == ["better"] * 2
    assert {arm: span["quote"] for arm, span in found[0]["evidence"].items()} == {"skilled": NEW, "previous": OLD}
    sent = json.dumps([request.body for request in judge.requests])
    assert not re.search("skilled|previous|PRIVATE|Skill|Launching", sent)

    asked = len(judge.requests)
    assert [one["verdict"] for one in prefer()] == ["better"] * 2 and len(judge.requests) == asked
    for format in ("html", "markdown", "junit"):
        assert "preferred skilled in 2" in cli("report", "out", "--format", format, "--output", "-").stdout


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (judging(lambda _: "A"), "split"),
        (judging(lambda _: "tie"), "same"),
        (judging(lambda first: "A" if first == NEW else "B", quote="words that nobody wrote"), "unverified"),
        (lambda _: "I like both.", "error"),
    ],
)
def test_a_position_an_invented_quote_or_a_broken_reply_is_no_win(judge, answer, verdict):
    judge.answer = answer
    assert {one["verdict"] for one in prefer()} == {verdict}


@pytest.mark.parametrize(
    ("flags", "sentence"), [(["--baseline", "--judge", "local"], "--judge"), (["--judge", "openai:judge"], "two arms")]
)
def test_without_a_model_or_a_second_arm_nothing_is_launched(judge, cli, flags, sentence):
    done = cli("run", "--prefer", *flags)
    assert (done.returncode, launches()) == (2, 0) and sentence in done.stderr
