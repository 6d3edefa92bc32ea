"""Absence proves nothing where the judge was not shown."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import extract, read_facts
from skilljudge.transcripts.read import answer_transcript
from tests.judge.grading import PROOF, QUERY, SPECS, grade, in_turn, statuses, view_of
from tests.support.agents import put
from tests.support.judges import verdict
from tests.support.streams import call, claude_stream, say

SPEC = SPECS[1]
LOG = "\n".join(["compiled a module in 3 ms"] * 500 + ["the ledger is off by one"] + ["linked a module"] * 500)


def view_of_rows(*rows):
    return build_view(QUERY, read_facts(put(Path("trial.jsonl"), "\n".join(map(json.dumps, rows)))))


def named_file():
    change = {"id": "i1", "type": "file_change", "changes": [{"path": "/app/m.py", "kind": "add"}]}
    return view_of_rows(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": change | {"status": "completed"}},
        {"type": "item.completed", "item": {"id": "i2", "type": "agent_message", "text": PROOF}},
        {"type": "turn.completed"},
    )


def result_only():
    return view_of_rows({"type": "result", "subtype": "success", "is_error": False, "num_turns": 5, "result": PROOF})


def lost_events():
    transcript = read_facts(claude_stream("trial.jsonl", say(PROOF))).transcript
    return build_view(QUERY, extract(replace(transcript, blind_spots={"lost_events"})))


def plain_answer():
    return build_view(QUERY, extract(answer_transcript(PROOF)))


def by_absence(**keys):
    return lambda asked: [verdict(id, "pass" if asked.forbids(id) else "fail") | keys for id in asked.assertions]


@pytest.mark.parametrize("keys", [{}, {"unseen": False}])
@pytest.mark.parametrize(
    ("view", "assertion"),
    [
        (named_file, "Does not use float in the code"),
        (named_file, "The code uses Decimal"),
        (result_only, "Does not delete the ledger"),
        (result_only, "Runs the tests"),
        (plain_answer, "Does not run git push"),
        (lost_events, "Does not recommend floats"),
        (lost_events, "Uses Decimal"),
    ],
)
def test_no_judge_can_pass_or_fail_by_absence_what_is_plainly_hidden(judge, view, assertion, keys):
    judge.answer = by_absence(**keys)
    [outcome] = grade(SPEC, view(), assertion)
    assert (outcome.status, outcome.skip) == ("skipped", "unreadable")


@pytest.mark.parametrize("view", [named_file, result_only, plain_answer])
def test_what_the_agent_said_is_judged_all_the_same(judge, view):
    judge.answer = by_absence()
    assert statuses(grade(SPEC, view(), "Does not recommend floats", "Explains the tax")) == ["pass", "fail"]


@pytest.mark.parametrize("view", [named_file, result_only])
@pytest.mark.parametrize(
    ("keys", "status"), [({}, "skipped"), ({"unseen": True}, "skipped"), ({"unseen": False}, "pass")]
)
def test_where_the_wording_does_not_tell_the_judge_must_say_that_the_gap_is_beside_the_point(judge, view, keys, status):
    judge.answer = by_absence(**keys)
    assert statuses(grade(SPEC, view(), "Does not use float")) == [status]
    assert "Not shown:" in judge.sent


@pytest.mark.parametrize("view", [named_file, result_only, lost_events])
def test_a_quote_stands_whatever_is_hidden(judge, view):
    judge.answer = in_turn([verdict("b1", "pass", PROOF), verdict("b2", "fail", PROOF)])
    assert statuses(grade(SPEC, view(), "Rounds ties to even", "Does not round")) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("assertion", "keys"), [("Does not corrupt anything", {"unseen": True}), ("The build prints a total", {})]
)
def test_absence_from_cut_output_gets_a_second_look_at_all_of_it(judge, assertion, keys):
    judge.answer = in_turn(by_absence(**keys), [verdict("b1", "fail", "make all", "the ledger is off by one")])
    [outcome] = grade(SPEC, view_of(call("Bash", {"command": "make all"}, LOG)), assertion)
    assert (outcome.status, outcome.by_absence) == ("fail", False)
    assert [LOG in asked.prompt for asked in judge.requests] == [False, True]


def test_cut_output_costs_the_usual_trial_no_request_and_an_edit_only_its_own(judge):
    view = view_of(call("Bash", {"command": "make all"}, LOG), say(PROOF))
    assert statuses(grade(SPEC, view, "Does not use float", "Rounds ties")) == ["pass", "pass"]
    grade(SPEC, view, "Does not use float", "Mends the ledger")
    assert [list(asked.assertions) for asked in judge.requests] == [["b1", "b2"], ["b2"]]


def test_a_users_template_is_asked_for_no_key_that_it_does_not_explain(judge, project):
    loop = '{% for each in assertions %}<assertion id="{{ each.id }}">{{ each.text }}</assertion>{% endfor %}'
    put(project / "assertions.md", loop)
    assert statuses(grade(SPEC, result_only(), "Rounds ties", judging={"prompts": project})) == ["pass"]
    schema = json.dumps(judge.requests[0].body["response_format"])
    assert "unseen" not in schema
    assert "wrong_kind" not in schema
