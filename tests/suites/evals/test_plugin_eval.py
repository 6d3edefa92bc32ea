import subprocess
from pathlib import Path

import pytest

from skilljudge.sandbox.workspace import place_fixtures
from tests.support.agents import put
from tests.support.suites import load, rules, texts, write_skill

CASE = Path("evals/round")


def graded(header, body=""):
    write_skill("skills/money")
    put(CASE / "prompt.md", "---\nmax_turns: 4\n---\nRound it.\n")
    put(CASE / "graders/g.md", f"---\n{header}\n---\n{body}")
    suite = load()
    assert not suite.problems
    (scenario,) = suite.scenarios
    return scenario


def test_prompt_wins_over_case_file_and_both_bring_graders():
    put(
        CASE / "case.yaml",
        'schema_version: "1.1"\nname: x\nexecution: {prompt: Old, max_turns: 9, timeout_seconds: 50, model: opus}\n'
        "graders: [{name: kind, type: llm, criteria: Is kind, weight: 2}]\n",
    )
    scenario = graded("type: llm", "Rounds to even.")
    assert (scenario.id, scenario.query, scenario.max_turns, scenario.timeout) == ("round", "Round it.", 4, 50)
    assert texts(scenario) == ["Is kind", "Rounds to even."]
    assert [(one.id, one.weight) for one in scenario.expected_behavior] == [("kind", 2), ("g", 1)]
    assert [item.text for item in scenario.unsupported] == ['model: "opus"']


@pytest.mark.parametrize(
    ("header", "rule"),
    [
        ("type: regex\npattern: a+\nflags: i", {"type": "matches", "pattern": "a+", "ignore_case": True}),
        ("type: regex\npattern: ^a\nmatch: not_contains", {"type": "lacks", "pattern": "(?-m:^a)"}),
        (
            "type: regex\npattern: a\nmatch: count:2\ntarget: {source: file, path: f}",
            {"type": "matches", "pattern": "a", "count": 2, "file": "f"},
        ),
        ("type: tool_used\ntool: Bash\nmin: 2", {"type": "called", "tool": "shell", "min": 2}),
        ("type: tool_used\ntool: Write\nmin: 0\nmax: 0", {"type": "never_called", "tool": "Write"}),
        ("type: tool_used\ntool: Skill", {"type": "called", "tool": "Skill", "skilled_only": True}),
        ("type: tool_used\ntool: Skill\ninput_match: money\nmax: 0", {"type": "skill_not_loaded", "skills": ["money"]}),
        ("type: file_exists\npath: a\nexists: false", {"type": "file_absent", "file": "a"}),
    ],
)
def test_grader_becomes_a_rule(header, rule):
    assert rules(graded(header)) == [{"id": "g", **rule}]


def test_tool_order_is_about_first_occurrences():
    found = rules(graded("type: tool_order\nbefore: Read\nafter: {tool: Edit}"))
    assert [rule["type"] for rule in found] == ["order", "not_before"]
    assert (found[1]["call"], found[1]["until"]) == ({"tool": "Edit"}, {"tool": "Read"})
    assert found[0]["id"] != found[1]["id"]


@pytest.mark.parametrize("pattern", ["money", r'"skill"\s*:\s*"(?:[\w-]+:)?money"'])
def test_grader_on_the_skill_tool_becomes_the_trigger_check(pattern):
    scenario = graded(f"type: tool_used\ntool: Skill\ninput_match: '{pattern}'")
    assert (scenario.skills, scenario.rules) == (("money",), ())


@pytest.mark.parametrize("header", ["type: baseline\nbaseline_file: b", "type: regex\npattern: a\ntarget: mock_calls"])
def test_grader_that_we_lack_is_a_skipped_check(header):
    assert [item.text for item in graded(header).unsupported] == ["g"]


def test_scaffold_finds_its_fixtures_and_leaves_nothing_of_the_case(tmp_path):
    put(CASE / "case.yaml", 'schema_version: "1.1"\nname: x\ncontext: {scaffold_script: make it.sh}\n')
    put(CASE / "make it.sh", 'cp "$(dirname "$0")/seed/a.txt" .\n')
    put(CASE / "seed/a.txt", "x")
    scenario = graded("type: llm", "Is right.")
    (workspace := tmp_path / "workspace").mkdir()
    place_fixtures(scenario.environment.files, workspace)
    subprocess.run(["sh", "-c", scenario.environment.setup], cwd=workspace, check=True)
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]
