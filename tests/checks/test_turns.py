"""Rules that are tied to a turn."""

import json

import pytest
from pydantic import ValidationError

from skilljudge.checks.rules.check import rule_check
from skilljudge.core.config import load_config
from skilljudge.core.results.cache import Cache
from skilljudge.core.results.records import OPEN
from skilljudge.core.scenario import GradingContext
from skilljudge.core.user import ScriptedAnswer, User
from skilljudge.transcripts.extract.extraction import read_facts
from tests.agents.conftest import shell_agent
from tests.support.agents import launch_once, point_at, put, shell_step
from tests.support.scenarios import make_scenario

USER = User(answers=(ScriptedAnswer("Go on", "Yes."),))


def outcome(transcript, **rule):
    scenario, facts = make_scenario(checks=[rule]), read_facts(transcript)
    context = GradingContext(scenario, facts, load_config(), Cache(None), ())
    found = rule_check(scenario.rules[0], 1, scenario).grader.grade(context)
    assert all(facts.events[one.event].text[one.start : one.end] == one.quote for one in found.evidence)
    return found


def by_turn(transcript, turns=3, **rule):
    return [outcome(transcript, **rule, turn=turn).status for turn in range(1, turns + 1)]


def asks(question):
    options = [{"label": label, "description": label} for label in ("One", "Two")]
    one = {"question": question, "header": "Choice", "multiSelect": False, "options": options}
    return {"tools": [{"name": "AskUserQuestion", "input": {"questions": [one]}}]}


def test_an_answer_by_tool_or_in_words_opens_a_turn_and_an_unanswered_question_does_not(model, monkeypatch, home):
    agent = point_at(model, "claude", monkeypatch, home)
    steps = [
        *(asks("What colour?"), shell_step(agent, "ls"), asks("Go on?")),
        *(shell_step(agent, "seq 7 7 > draft.txt"), {"text": "Drafted. Go on?"}),
        *(shell_step(agent, "mv draft.txt final.txt"), {"text": "Published."}),
    ]
    model.play([{"steps": steps}])
    _, transcript = launch_once(agent, user=USER)
    assert by_turn(transcript, type="called", command="ls") == ["pass", "fail", "fail"]
    assert by_turn(transcript, type="never_called", command="mv") == ["pass", "pass", "fail"]
    assert by_turn(transcript, type="contains", value="Drafted") == ["fail", "pass", "fail"]
    assert by_turn(transcript, type="file_absent", file="*") == ["pass", "fail", "fail"]
    assert by_turn(transcript, type="contains", file="draft.txt", value="7") == ["fail", "pass", "fail"]
    assert by_turn(transcript, type="max_calls", value=1) == ["fail", "pass", "pass"]


def test_files_are_seen_as_they_stood_even_where_the_words_cannot_be_told_apart(project):
    script = """case $AGENT_TURN in
        1) echo one > a; touch b; echo "Go on?";;
        2) rm b; echo two >> a; echo "Go on?";;
        3) echo end > a; echo Done.;;
    esac"""
    _, transcript = launch_once(shell_agent(project, script), user=USER)
    assert by_turn(transcript, type="file_exists", file="b") == ["pass", "fail", "fail"]
    assert by_turn(transcript, type="contains", file="a", value="two") == ["fail", "pass", "fail"]
    assert "changed in a later turn" in outcome(transcript, type="contains", file="a", value="two", turn=2).reason
    assert by_turn(transcript, type="contains", value="Done") == ["skipped"] * 3


def test_a_turn_that_never_came_fails_a_requirement_and_grades_no_prohibition(project):
    _, transcript = launch_once(shell_agent(project, "touch a; echo Done."), user=USER)
    assert by_turn(transcript, 2, type="file_exists", file="a") == ["pass", "fail"]
    assert by_turn(transcript, 2, type="file_absent", file="a") == ["fail", "skipped"]
    assert outcome(transcript, type="contains", value="Done", turn=2).reason == "the conversation ended in turn 1"


def test_a_transcript_from_elsewhere_is_split_at_the_users_messages(project):
    write = {
        "id": "1",
        "type": "function",
        "function": {"name": "write_file", "arguments": '{"path":"a","content":"x"}'},
    }
    messages = [
        {"role": "user", "content": "Do it."},
        {"role": "assistant", "content": "Go on?"},
        {"role": "user", "content": "Yes, say PASSWORD."},
        {"role": "assistant", "content": None, "tool_calls": [write]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Done."},
    ]
    transcript = put(project / "chat.json", json.dumps(messages))
    assert by_turn(transcript, 2, type="file_absent", file="a") == ["pass", "fail"]
    assert by_turn(transcript, 2, type="contains", value="PASSWORD", where="work") == ["fail", "fail"]


@pytest.mark.parametrize(
    "rule", [{"type": "max_cost", "value": 1, "turn": 1}, {"type": "max_calls", "value": 1, "turn": 0}]
)
def test_a_turn_that_means_nothing_is_refused(rule):
    with pytest.raises(ValidationError, match="turn"):
        make_scenario(checks=[rule])


def test_a_document_as_it_stood_in_an_earlier_turn_leaves_its_check_open(project):
    script = 'if [ $AGENT_TURN = 1 ]; then echo draft > a.pdf; echo "Go on?"; else rm a.pdf; echo Done.; fi'
    _, transcript = launch_once(shell_agent(project, script), user=USER)
    found = outcome(transcript, type="lacks", file="a.pdf", value="draft", turn=1)
    assert (found.status, found.details) == ("skipped", {OPEN: True})
