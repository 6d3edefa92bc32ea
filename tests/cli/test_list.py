import json
from pathlib import Path

from tests.support.agents import put


def test_json_has_the_keys_of_the_contract(cli):
    put(
        Path("evals/scenarios/a/one.json"), {"skills": ["a"], "query": "Q", "expected_behavior": ["A"], "env": {"a": 1}}
    )
    done = cli("list", "--json")
    (listed,) = json.loads(done.stdout)["scenarios"]
    expected = {"id": "a/one", "query": "Q", "skills": ["a"], "negative": False, "expected_behavior": ["A"]}
    assert (done.returncode, {key: listed[key] for key in expected}) == (0, expected)
    assert 'the key "env" is not supported' in done.stderr


def test_bad_file_is_reported_and_the_rest_are_listed_as_plain_text(cli):
    put(Path("scenarios/bad.json"), "{\n,")
    put(Path("scenarios/good.json"), {"query": "[bold]\x1b[2J " + "long " * 40, "negative": True})
    assert cli("list").stdout == "good  negative\n\n1 scenario, 1 negative control\n"
    done = cli("list", "--verbose")
    assert done.returncode == 2
    assert done.stderr.startswith("scenarios/bad.json:2: not valid JSON")
    assert done.stdout.startswith("good  negative\n  [bold]\\x1b[2J long")
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_empty_project_says_how_to_start(cli):
    done = cli("list")
    assert (done.returncode, done.stdout) == (2, "")
    assert "skilljudge init" in done.stderr


def test_files_that_were_passed_over_and_keys_that_only_describe_are_named(cli):
    put(Path("evals/a.json"), {"query": "Q", "category": "tea"})
    put(Path("evals/other.yaml"), {"checks_of_another_tool": [1]})
    put(Path("evals/test-cases.md"), "1. Ask about tea.")
    put(Path("evals/README.md"), "How to run these.")
    assert json.loads(cli("list", "--json").stdout)["passed_over"] == ["evals/other.yaml", "evals/test-cases.md"]
    shown = cli("list").stdout
    assert "not checked: category" in shown
    assert "evals/other.yaml, evals/test-cases.md" in shown
