"""A user who answers. Only the agents' model is scripted."""

import json

import pytest

from skilljudge.core.user import ScriptedAnswer, User
from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import read_facts
from tests.agents.conftest import shell_agent
from tests.support.agents import CLIS, launch_once, point_at, put
from tests.support.governed import point_api_at

STAGING = ScriptedAnswer("(?i)which environment", "Use staging-7.")
REGION = ScriptedAnswer("(?i)region", "Use eu-north-9.")
MENTIONS = "I found which environment and region it is in, and deployed. Anything else?"


def talk(project, *messages, **user):
    """An agent that says one message in each turn. Returns the trial's metadata, and what the agent was told."""
    put(project / "lines.txt", "\n".join(messages))
    agent = shell_agent(project, f'cat >> heard; echo >> heard; sed -n "${{AGENT_TURN}}p" {project}/lines.txt')
    launched, _ = launch_once(agent, settings={"sandbox": "none"}, user=User(**user))
    return launched.metadata, launched.metadata.files["heard"].strip().split("\n")[1:]


@pytest.mark.parametrize("name", [*CLIS, "anthropic", "openai"])
def test_an_answer_is_sent_when_it_is_asked_for_and_never_else(name, model, monkeypatch, home):
    agent = point_at(model, name, monkeypatch, home) if name in CLIS else point_api_at(model, name, monkeypatch)
    model.play([{"steps": [{"text": "Which environment is it for?"}, {"text": MENTIONS}]}])
    launched, transcript = launch_once(agent, user=User(answers=(REGION, STAGING)))
    assert launched.metadata.ending == "completed"
    asked = [json.dumps(request["body"]) for request in model.requests if request["thread"] is not None]
    assert [body.count(STAGING.say) for body in asked] == [0, 1]
    assert REGION.say not in model.sent
    view = build_view(launched.metadata.query, read_facts(transcript))
    assert [(passage.role, passage.text) for passage in view.passages] == [
        ("message", "Which environment is it for?"),
        ("user", STAGING.say),
        ("message", MENTIONS),
    ]


@pytest.mark.parametrize("name", ["claude", "anthropic", "openai"])
def test_a_question_by_tool_is_answered_and_the_answer_is_the_users(name, model, monkeypatch, home, sandbox):
    def asks(question):
        if name != "claude":
            return {"tools": [{"name": "ask_user", "input": {"question": question}}]}
        options = [{"label": label, "description": label} for label in ("One", "Two")]
        one = {"question": question, "header": "Choice", "multiSelect": False, "options": options}
        return {"tools": [{"name": "AskUserQuestion", "input": {"questions": [one]}}]}

    agent = point_at(model, name, monkeypatch, home) if name in CLIS else point_api_at(model, name, monkeypatch)
    model.play([{"steps": [asks("Which environment?"), asks("What colour?"), {"text": "Deployed."}]}])
    launched, transcript = launch_once(agent, settings={"sandbox": sandbox}, user=User(answers=(REGION, STAGING)))
    assert launched.metadata.ending == "completed"
    assert STAGING.say in model.sent and "The user gave no answer" in model.sent and REGION.say not in model.sent
    assert launched.metadata.notes == ['Unanswered: "What colour?", as no scripted answer matches it.']
    view = build_view(launched.metadata.query, read_facts(transcript))
    assert {passage.role for passage in view.passages if STAGING.say in passage.text} == {"user"}


@pytest.mark.parametrize("name, tool", [("claude", "AskUserQuestion"), ("anthropic", "ask_user")])
def test_with_nobody_to_answer_there_is_no_question_tool(name, tool, model, monkeypatch, home):
    agent = point_at(model, name, monkeypatch, home) if name in CLIS else point_api_at(model, name, monkeypatch)
    for user, is_offered in ((User(), False), (User(answers=(STAGING,)), True)):
        model.play([{"steps": [{"text": "Done."}]}])
        launch_once(agent, user=user)
        assert (tool in [one["name"] for one in model.requests[-1]["body"].get("tools", ())]) == is_offered


def test_several_questions_get_one_message_and_the_rest_are_shown(project):
    metadata, heard = talk(project, "Which environment? What size? And the region?", "Done.", answers=(REGION, STAGING))
    assert heard == [STAGING.say, REGION.say]
    assert len(metadata.user_turns) == 1
    assert metadata.notes == ['Unanswered: "What size?", as no scripted answer matches it.']


def test_a_pattern_that_matches_outside_a_question_is_pointed_out(project):
    metadata, heard = talk(project, "I cannot tell which environment to use.", answers=(STAGING,))
    assert heard == []
    assert "matches the agent's words but no question in them" in metadata.notes[0]


def test_follow_ups_are_sent_once_nothing_awaits_an_answer(project):
    messages = ("Which environment?", "Done.", "Tagged. In which region?", "Done.")
    metadata, heard = talk(project, *messages, answers=(STAGING, REGION), follow_ups=("Tag it.",))
    assert heard == [STAGING.say, "Tag it.", REGION.say]
    assert [turn.by for turn in metadata.user_turns] == [("script",), ("follow_up",), ("script",)]


def test_answers_to_one_pattern_come_in_order_and_a_loop_ends_at_max_turns(project):
    answers = (ScriptedAnswer("Go on", "No."), ScriptedAnswer("Go on", "Yes."))
    metadata, heard = talk(project, *["Go on?"] * 9, answers=answers, max_turns=3)
    assert heard == ["No.", "Yes.", "Yes."]
    assert metadata.notes == ['Unanswered: "Go on?", as the user had used up max_turns (3).']


@pytest.mark.parametrize(
    "user, error",
    [
        ("{answers: [{when: '(which', say: x}]}", "is not a valid regular expression"),
        ("{answers: [{when: which}]}", '"say" is missing'),
        ("{answers: [{when: which, say: x, onse: true}]}", 'unknown key "onse"'),
        ("{anwsers: [{when: which, say: x}]}", 'Did you mean "answers"?'),
        ("{brief: x, max_turn: 2}", 'Did you mean "max_turns"?'),
        ("{brief: x, max_turns: 0}", '"max_turns" should be greater than or equal to 1'),
        ("{max_turns: 2}", 'needs "answers" or a "brief"'),
        ("[{when: which, say: x}]", 'Put this list under its key "answers"'),
    ],
)
def test_a_mistake_in_the_user_is_named_with_its_line(user, error, project):
    from skilljudge.core.config import load_config
    from skilljudge.suites.project import Project

    put(project / "scenarios" / "a.yaml", f"query: Deploy.\nuser: {user}\n")
    (problem,) = Project(load_config()).suite.problems
    assert "a.yaml:2" in str(problem) and error in str(problem)


def test_a_run_shows_what_was_left_unanswered_and_a_new_answer_launches_again(cli, project):
    agent = shell_agent(project, 'read -r said; [ "$said" = Yes ] && echo Deployed. || echo "Shall I go on?"')
    scenario = "query: Deploy.\nuser: {answers: {when: %s, say: Yes}}\nchecks: {type: contains, value: Deployed}\n"
    put(project / "scenarios" / "a.yaml", scenario % "region")
    done = cli("run", "--agent", agent, "--out", "run")
    assert done.returncode == 1 and 'Unanswered: "Shall I go on?"' in done.stdout
    put(project / "scenarios" / "a.yaml", scenario % "go on")
    assert cli("run", "--agent", agent, "--out", "run").returncode == 0
