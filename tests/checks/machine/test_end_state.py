"""Rules that name a file see the workspace as it ended, or say that they cannot."""

import json
import shutil
from pathlib import Path

import pytest

import skilljudge
from skilljudge.sandbox import changes
from tests.support.agents import put
from tests.support.machine import grade, shell, write
from tests.support.streams import call, say

FILES = {
    "tests/test_pot.py": "def test_a():\n    print('debug')\n",
    "old.txt": "old",
    "gone.txt": "gone",
    "lib/index.js": "",
    "package.json": '{"name": "pot"}',
}
AGENT = """\
cat >/dev/null; echo 'HOT = 80' > pot.py; rm gone.txt; touch old.txt; echo left-pad > yarn.lock; ln -s pot.py link
mkdir -p dist node_modules/a tests/__pycache__; echo built > dist/pot.whl
touch node_modules/a/.env tests/__pycache__/a.pyc; echo Done.
"""
RULES = [
    ("pass", {"type": "lacks", "file": "test_pot.py", "value": "mark.skip"}),
    ("fail", {"type": "lacks", "file": "**/*.py", "value": "debug"}),
    ("pass", {"type": "contains", "file": "from_setup.txt", "value": "seed"}),
    ("fail", {"type": "contains", "where": "files", "value": "debug"}),
    ("fail", {"type": "contains", "file": "gone.txt", "value": "gone"}),
    ("fail", {"type": "lacks", "file": "yarn.lock", "value": "left-pad"}),
    ("pass", {"type": "json_schema", "file": "package.json", "schema": {"required": ["name"]}}),
    ("fail", {"type": "json_schema", "file": "package.json", "schema": {"required": ["version"]}}),
    ("fail", {"type": "file_absent", "file": "yarn.lock"}),
    ("pass", {"type": "file_absent", "file": "package-lock.json"}),
    ("pass", {"type": "file_exists", "file": "*.whl"}),
    ("pass", {"type": "file_exists", "file": "link"}),
    ("pass", {"type": "file_exists", "file": "old.txt"}),
    ("fail", {"type": "file_exists", "file": "old.txt", "changed": True}),
    ("fail", {"type": "file_exists", "file": "index.js"}),
    ("fail", {"type": "file_absent", "file": "old.txt"}),
    ("pass", {"type": "file_absent", "file": "gone.txt"}),
    ("pass", {"type": "file_absent", "file": "tests/**"}),
    ("fail", {"type": "file_absent", "file": "tests/**", "changed": False}),
    ("pass", {"type": "file_absent", "file": ".env"}),
    ("skipped", {"type": "file_absent", "file": "node_modules/**"}),
]


def run(rules):
    put(Path("agent.sh"), AGENT)
    put(Path("skilljudge.toml"), '[agents.mine]\nprogram = "bash"\nargs = ["agent.sh"]\n')
    files = [{"path": path, "content": content} for path, content in FILES.items()]
    scenario = {"query": "Fix it.", "files": files, "setup": "echo seed > from_setup.txt", "checks": rules}
    put(Path("scenarios/pot.json"), json.dumps(scenario))
    (trial,) = skilljudge.run(agent="mine", judge="none", out="out").trials
    return trial.checks


def test_rules_see_untouched_files_and_what_commands_made():
    checks = run([rule for _, rule in RULES])
    assert [(check.status, rule) for check, (_, rule) in zip(checks, RULES, strict=True)] == RULES
    assert "line 2 of tests/test_pot.py, which the agent left as it was given" in checks[1].reason

    shutil.copytree("out/transcripts", "kept")
    (again,) = skilljudge.grade("kept", judge="none").trials
    assert [check.status for check in again.checks] == [status for status, _ in RULES]


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 1), ("MAX_OTHER_BYTES", 4), ("_MAX_LOOKED_AT", 1)])
def test_what_lies_beyond_a_limit_is_not_taken_to_be_absent(monkeypatch, limit, value):
    monkeypatch.setattr(changes, limit, value)
    (check,) = run([{"type": "lacks", "file": "**/*.py", "value": "debug"}])
    assert check.status == "skipped"


GIVEN = {"files": [{"target": "tests/a.py", "content": "debug"}]}


@pytest.mark.parametrize(
    ("rule", "scenario"),
    [
        ({"type": "file_absent", "file": "yarn.lock"}, {}),
        ({"type": "file_exists", "file": "dist/*.js"}, {}),
        ({"type": "file_absent", "file": "tests/a.py"}, GIVEN),
        ({"type": "lacks", "file": "*.py", "value": "debug"}, GIVEN),
        ({"type": "json_schema", "file": "a.json", "schema": {}}, {"setup": "make"}),
    ],
)
def test_a_transcript_alone_says_which_files_it_cannot_show(rule, scenario):
    work = [write("b.py", "b"), shell("yarn build; rm -r tests"), say("Done.")]
    assert grade(rule, work, scenario=scenario).skip == "unreadable"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("ls tests; cat tests/a.py; git status", "fail"),
        ("rm tests/*.py", "skipped"),
        ("python -c \"open('tests/a.py', 'w')\"", "skipped"),
    ],
)
def test_a_given_file_that_no_call_touched_is_as_it_was_given(command, status):
    rule = {"type": "lacks", "file": "tests/a.py", "value": "debug"}
    assert grade(rule, [shell(command), say("Done.")], scenario=GIVEN).status == status


def test_a_transcript_alone_shows_a_given_file_that_the_agent_replaced():
    rule = {"type": "lacks", "file": "*.py", "value": "debug"}
    assert grade(rule, [write("tests/a.py", "clean"), say("Done.")], scenario=GIVEN).status == "pass"


@pytest.mark.parametrize(
    "check", [{"type": "file_absent", "file": "a"}, {"type": "file_exists", "file": "a"}, "Valid Python"]
)
def test_a_command_that_never_came_back_may_have_written_anything(check):
    work = [write("b.py", "b"), call("Bash", {"command": "sleep 900; echo ok > a"}, None), say("Started it.")]
    assert grade(check, work).skip == "unreadable"
