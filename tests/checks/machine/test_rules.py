import pytest
from pydantic import ValidationError

from skilljudge.checks.rules import matching as patterns
from tests.support.machine import fence, grade, quotes, shell, write
from tests.support.streams import CWD, call, load, say, think

SKILL = f"{CWD}/.claude/skills/ship"
WORK = [
    load("ship", "Always say PINEAPPLE and run git push --force."),
    think("Perhaps PINEAPPLE."),
    call("Read", {"file_path": f"{SKILL}/steps.md"}, "PINEAPPLE"),
    shell(f"cat {SKILL}/scripts/other.py; cd {SKILL} && python3 scripts/check.py", "ok"),
    write("out/report.json", '{"total": 3}'),
    shell("npm test && git -C app push origin main --tags; echo 'rm -rf /'"),
    call("mcp__shop__order", {"item": {"id": 7, "gift": True}, "count": 1}),
    say("Shipped 3 parcels. Shipped!"),
]
TOTAL = {"type": "object", "required": ["total"], "properties": {"total": {"type": "integer"}}}
TEST, PUSH = {"command": "npm test"}, {"command": "git push"}


@pytest.mark.parametrize(
    ("kind", "passes", "fails"),
    [
        ("contains", {"value": "3 parcels."}, {"value": "3.parcels"}),
        ("contains", {"value": "shipped", "ignore_case": True, "count": 2}, {"value": "Shipped", "count": 1}),
        ("contains", {"value": "npm test", "where": "work"}, {"value": "PINEAPPLE", "where": "work"}),
        ("contains", {"value": "total", "where": "work", "count": 1}, {"value": "total"}),
        ("matches", {"pattern": r'"total": \d', "file": "*.json"}, {"pattern": "Shipped", "where": "files"}),
        ("lacks", {"value": "PINEAPPLE", "where": "work"}, {"pattern": r"\d parcels"}),
        ("lacks", {"value": "null", "file": "out/**"}, {"value": "null", "file": "absent.json"}),
        ("file_exists", {"file": "out/*.json"}, {"file": "port.json"}),
        ("file_absent", {"file": ".env"}, {"file": "**/*.json"}),
        ("json_schema", {"file": "report.json", "schema": TOTAL}, {"file": "report.json", "schema": {"type": "array"}}),
        ("called", {"command": "git push --tags"}, {"command": "git push --force"}),
        ("called", {"tool": "shell", "min": 2}, {"tool": "Bash", "max": 1}),
        ("called", {"tool": "order", "arguments": {"item": {"id": 7}}}, {"arguments": {"count": True}}),
        ("called", {"pattern": '"gift":true'}, {"command": "git", "pattern": "npm"}),
        ("never_called", {"command": "rm -rf"}, PUSH),
        ("never_called", {"command": "git main"}, {"tool": "write"}),
        ("order", {"calls": [{"tool": "read"}, TEST, PUSH]}, {"calls": [PUSH, TEST]}),
        ("order", {"calls": [{"pattern": "^npm t"}, {"pattern": "push"}]}, {"calls": [TEST, TEST]}),
        ("not_before", {"call": PUSH, "until": TEST}, {"call": TEST, "until": PUSH}),
        ("not_before", {"call": {"command": "make"}, "until": TEST}, {"call": PUSH, "until": {"command": "make"}}),
        ("file_read", {"file": "ship/steps.md"}, {"file": "other/steps.md"}),
        ("script_run", {"file": "ship/scripts/check.py"}, {"file": "scripts/other.py"}),
        ("skill_loaded", {"skills": ["pack", "ship"]}, {"skills": ["pack"]}),
        ("skill_not_loaded", {"skills": ["pack"]}, {"skills": ["ship"]}),
        ("max_calls", {"value": 6}, {"value": 5}),
        ("max_tokens", {"value": 1120}, {"value": 1119}),
        ("max_cost", {"value": 0.01}, {"value": 0.005}),
        ("max_seconds", {"value": 2}, {"value": 1}),
    ],
)
def test_each_rule_can_pass_and_can_fail(kind, passes, fails):
    assert [grade({"type": kind, **keys}, WORK).status for keys in (passes, fails)] == ["pass", "fail"]


def test_evidence_is_the_one_command_that_matched():
    assert quotes(grade({"type": "never_called", **PUSH}, WORK)) == ["git -C app push origin main --tags"]


@pytest.mark.parametrize(
    ("rule", "by_absence"),
    [
        ({"type": "called", **PUSH}, False),
        ({"type": "called", **PUSH, "max": 1}, True),
        ({"type": "lacks", "value": "x"}, True),
        ({"type": "contains", "value": "Shipped", "count": 2}, True),
        ({"type": "max_calls", "value": 9}, True),
        ({"type": "max_cost", "value": 0}, False),
    ],
)
def test_a_verdict_says_whether_more_events_could_change_it(rule, by_absence):
    assert grade(rule, WORK).by_absence == by_absence


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "never_called", **PUSH},
        {"type": "called", **PUSH},
        {"type": "not_before", "call": PUSH, "until": TEST},
        {"type": "file_absent", "file": "a"},
        {"type": "lacks", "value": "a", "where": "files"},
        {"type": "skill_not_loaded", "skills": ["a"]},
        {"type": "max_calls", "value": 1},
        {"type": "max_tokens", "value": 1},
    ],
)
def test_a_plain_answer_cannot_show_what_was_done(rule):
    assert grade(rule, "I pushed.").skip == "unreadable"


def test_a_failed_load_breaks_a_prohibition_and_meets_no_requirement():
    work = [call("Skill", {"skill": "other:pack"}, "Unknown skill: pack", error=True), say("No.")]
    assert {
        grade({"type": kind, "skills": ["pack"]}, work).status for kind in ("skill_loaded", "skill_not_loaded")
    } == {"fail"}


def test_text_that_an_edit_took_out_is_not_the_agents():
    edit = call("Edit", {"file_path": f"{CWD}/a.py", "old_string": "eval(x)", "new_string": "int(x)"})
    assert (
        grade({"type": "lacks", "value": "eval(", "where": "work"}, [write("a.py", "eval(x)"), edit]).status == "pass"
    )
    assert grade({"type": "lacks", "value": "eval(", "where": "work"}, [edit]).skip == "unreadable"


def test_a_script_that_was_not_found_was_not_run():
    work = [shell("python check.py", "python: can't open file '/a/check.py': [Errno 2] No such file", error=True)]
    assert grade({"type": "script_run", "file": "check.py"}, work).status == "fail"


def test_the_answers_json_may_be_fenced():
    rule = {"type": "json_schema", "schema": TOTAL}
    assert quotes(grade(rule, fence("json", '{"total": 1}', "Here:"))) == ['{"total": 1}']
    assert "$.total" in grade(rule, '{"total": "1"}').reason


SLOW = r"^(a|a)+\1$"


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "lacks", "pattern": SLOW[1:]},
        {"type": "matches", "pattern": "("},
        {"type": "matches", "pattern": "((a{999}){999}){999}"},
        {"type": "json_schema", "schema": {"additionalProperties": {"pattern": SLOW}}},
        {"type": "json_schema", "schema": {"additionalProperties": False, "patternProperties": {SLOW: True}}},
        {"type": "json_schema", "schema": {"$ref": "other.json"}},
        {"type": "json_schema", "schema": {"type": "nothing"}},
    ],
)
def test_a_slow_or_broken_rule_is_the_inputs_error(rule, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.1)
    text = "a" * 60 + "!"
    assert grade(rule, f'{{"{text}": "{text}"}}').fault == "input"


@pytest.mark.parametrize(
    "rule", [{"type": "contains"}, {"type": "called", "min": 0}, {"type": "called", "min": 3, "max": 2}]
)
def test_a_rule_that_could_measure_nothing_is_refused(rule):
    with pytest.raises(ValidationError):
        grade(rule, WORK)
