"""A user who answers. Only the agents' model is scripted."""

import json
import re
import shutil
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.config import load_config
from skilljudge.core.events import Usage
from skilljudge.core.results.records import TrialResult
from skilljudge.core.scenario import AgentSpec
from skilljudge.core.user import ScriptedAnswer, User
from skilljudge.judge.view import build_view
from skilljudge.pipeline.budget import Budget
from skilljudge.pipeline.dependencies import launch_inputs
from skilljudge.transcripts.extract.extraction import read_facts
from tests.agents.conftest import shell_agent
from tests.support.agents import CLIS, launch_once, load_step, point_at, put, put_skill
from tests.support.environment import REPO
from tests.support.governed import point_api_at
from tests.support.scenarios import make_scenario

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
        ("{answers: [{when: version, say: 3.10}]}", '"say" should be text'),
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


BRIEF = "You want staging-7, and will not approve production."
PRICES = '[prices."player"]\ninput = 1000\noutput = 1000\n'


def played(model, monkeypatch, *replies):
    """The judge's model gives these replies. Returns the value for `--judge`."""
    point_api_at(model, "openai", monkeypatch)
    steps = [reply if isinstance(reply, dict) else {"text": json.dumps({"say": reply})} for reply in replies]
    model.play([{"toolless": True, "steps": steps}])
    return "openai:player"


def briefed(project, script, name="a", **user):
    scenario = {
        "query": "Deploy.",
        "user": {"brief": BRIEF, **user},
        "checks": [{"type": "contains", "value": "RULE-WORDS"}],
    }
    put(project / "scenarios" / f"{name}.json", scenario)
    return shell_agent(project, script, extra=PRICES)


def saved_trials():
    return [json.loads(line) for line in Path("run/results.jsonl").read_text().splitlines()]


@pytest.mark.slow
def test_a_model_answers_what_the_script_does_not_and_its_cost_is_counted(cli, project, model, monkeypatch):
    judge = played(model, monkeypatch, "Staging-7, please.", "")
    script = 'said=$(cat); [ "$AGENT_TURN" = 1 ] && echo "Which region? And where to?" || echo "RULE-WORDS" $said'
    agent = briefed(project, script, answers=[{"when": "region", "say": "North."}])
    done = cli("run", "--agent", agent, "--judge", judge, "--out", "run")
    assert done.returncode == 0, done.stdout
    assert "RULE-WORDS North. Staging-7, please." in next(Path("run").rglob("skilled-1.jsonl")).read_text()
    (trial,) = saved_trials()
    assert trial["user_usage"]["output_tokens"] == 21 + 22 and trial["settings"]["user"] == judge
    assert re.search(rf"User +cost \${trial['user_usage']['cost_usd']:.2f}", done.stdout)


def test_the_model_sees_the_chat_and_nothing_of_the_skill_the_checks_or_the_arm(project, model, monkeypatch, home):
    put_skill(project / "skills", "shipping", "DESCRIPTION-WORDS", "BODY-WORDS")
    agent = point_at(model, "claude", monkeypatch, home)
    judge = played(model, monkeypatch)
    work = [load_step("claude", "shipping") | {"thinking": "THOUGHT-WORDS"}, {"text": "Where to?"}, {"text": "Done."}]
    replies = [{"text": '{"say": "Staging-7."}'}, {"text": '{"say": ""}'}]
    model.play([{"match": BRIEF, "toolless": True, "steps": replies}, {"steps": work}])
    scenario = {"query": "Deploy.", "skills": ["shipping"], "expected_behavior": ["ASSERTION-WORDS"]}
    put(project / "scenarios" / "a.json", scenario | {"user": {"brief": BRIEF}})
    skilljudge.run(agent=agent, judge=judge, tiers=["trigger"], stop_early=False)
    to_user = [json.dumps(request["body"]) for request in model.requests if request["thread"] == BRIEF]
    to_agent = json.dumps([request["body"] for request in model.requests if request["thread"] == "main"])
    assert len(to_user) == 2 and "Where to?" in to_user[0]
    assert not re.search("-WORDS|shipping|skilled", "".join(to_user))
    assert "BODY-WORDS" in to_agent and "Staging-7." in to_agent and BRIEF not in to_agent


@pytest.mark.parametrize("judge", ["local", "none"])
def test_a_brief_with_no_language_model_is_refused_before_any_launch(judge, cli, project):
    done = cli("run", "--agent", briefed(project, f"touch {project}/ran"), "--judge", judge, "--sandbox", "none")
    assert done.returncode == 2 and "--judge" in done.stderr and not (project / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("reply", [{"text": "Sure, staging!", "repeat": True}, {"status": 401, "repeat": True}])
def test_a_user_whose_model_fails_makes_an_error_and_no_fail(reply, cli, project, model, monkeypatch):
    judge = played(model, monkeypatch, reply)
    cli("run", "--agent", briefed(project, "echo Where to?"), "--judge", judge, "--out", "run")
    (trial,) = saved_trials()
    assert trial["status"] == "error" and "the model that plays the user failed" in trial["reason"]


def test_the_users_cost_counts_toward_max_cost():
    budget = Budget(1.0)
    usage = {"usage": Usage(cost_usd=0.1), "user_usage": Usage(cost_usd=0.95)}
    budget.settle(
        TrialResult(key="a", scenario="a", arm="skilled", agent="x", ending="completed", status="pass", **usage)
    )
    assert not budget.has_money()


def test_another_model_as_the_user_is_another_launch():
    def inputs(judge, user):
        return launch_inputs(load_config(judge=judge), make_scenario(user=user), AgentSpec.parse("claude"))

    assert inputs("openai:a", User(brief=BRIEF)) != inputs("openai:b", User(brief=BRIEF))
    assert inputs("openai:a", User(answers=(STAGING,))) == inputs("openai:b", User(answers=(STAGING,)))


@pytest.mark.slow
def test_the_example_gives_what_the_docs_show(cli, project):
    shutil.copytree(REPO / "examples" / "questions", project, dirs_exist_ok=True)
    page = (REPO / "docs" / "questions.md").read_text(encoding="utf-8")
    assert (project / "scenarios" / "billing.yaml").read_text() in page
    done = cli("run", "--baseline")
    assert done.returncode == 0, done.stdout
    shown = re.search(r"```text\n(.*?)```", page, re.S)[1]
    assert [part for part in shown.split("...\n") if part not in done.stdout] == []
