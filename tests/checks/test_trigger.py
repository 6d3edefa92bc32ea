from pathlib import Path

import pytest

import skilljudge
from tests.support.agents import put, put_skill
from tests.support.streams import call, claude_stream, load, say
from tests.support.suite import scenario

ANSWER = say("Here is the answer.")
COMPANION = "/home/dev/project/.claude/skills/money/ties.md"


def checks(*steps, **keys):
    scenario(**{"expected_behavior": [], **keys})
    return skilljudge.grade(claude_stream("money/round.jsonl", *steps, ANSWER), judge="none").trials[0].checks


def test_every_named_skill_must_load_however_late():
    first, second = checks(call("Bash", {"command": "ls"}), load("other"), load("kit:money"), skills=["money", "tax"])
    assert (first.status, second.status) == ("pass", "fail")
    assert "kit:money" in first.evidence[0].quote and "loaded: other, kit:money" in second.reason


def test_a_load_that_failed_is_no_load_but_spoils_a_negative_control():
    attempt = call("Skill", {"skill": "money"}, "Unknown skill: money", error=True)
    put_skill(Path("skills"), "money")
    assert checks(attempt)[0].status == "fail"
    assert checks(attempt, skills=[], negative=True)[0].status == "fail"


def test_a_refusal_by_the_harness_is_not_the_models_choice():
    scenario(expected_behavior=[])
    path = claude_stream("money/round.jsonl", call("Skill", {"skill": "money"}, "Execute skill: money", True), ANSWER)
    denial = '"permission_denials": [{"tool_name": "Skill", "tool_use_id": "toolu_0"}], "duration_ms"'
    path.write_text(path.read_text().replace('"duration_ms"', denial))
    (trial,) = skilljudge.grade(path, judge="none").trials
    assert trial.checks[0].status == "error" and "harness refused" in trial.checks[0].reason
    assert "harness refused money" in trial.notes[0]


def test_a_negative_control_minds_only_the_suites_skills():
    put_skill(Path("skills"), "money")
    keys = {"skills": [], "negative": True, "expected_behavior": ["No money skill loads for this off-topic query"]}
    assert [check.status for check in checks(load("debug"), **keys)] == ["pass", "pass"]
    assert [check.status for check in checks(load("money"), **keys)] == ["fail", "fail"]


def test_with_no_suite_to_go_by_any_skill_spoils_a_negative_control():
    assert checks(load("money"), skills=[], negative=True)[0].status == "fail"


def test_a_skill_answers_to_its_folders_name_too():
    put(Path("skills/money-v2/SKILL.md"), "---\nname: money\ndescription: Rounds.\n---\nText.")
    assert checks(load("money-v2"))[0].status == "pass"


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (call("Read", {"file_path": COMPANION}, "Even."), "pass"),
        (call("Bash", {"command": f"cat {COMPANION}"}, "Even."), "pass"),
        (call("Bash", {"command": "cat .claude/skills/money/*.md"}, "Even."), "pass"),
        (call("Bash", {"command": "cat .claude/skills/money/*.txt *.md"}, "Even."), "fail"),
        (call("Read", {"file_path": COMPANION}, "No such file", error=True), "fail"),
        (call("Read", {"file_path": "/home/dev/project/ties.md"}, "Mine."), "fail"),
        (say(f"I read {COMPANION} with care."), "fail"),
    ],
)
def test_reading_a_companion_file_is_settled_from_the_events(step, status):
    check = checks(load("money"), step, expected_behavior=["Reads the ties companion file (skills/money/ties.md)"])[1]
    assert (check.tier, check.status, check.skilled_only) == ("trigger", status, True)


def test_a_plain_answer_cannot_show_a_load():
    scenario(expected_behavior=[])
    run = skilljudge.grade(put(Path("money/round.md"), "I loaded the money skill."), judge="none")
    assert run.trials[0].checks[0].status == "skipped"
