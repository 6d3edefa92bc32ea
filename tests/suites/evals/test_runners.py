"""The files of promptfoo, waza and Vally."""

from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.suites import ids, load, read, refusal, rules, texts, write_skill


def reasons(scenario):
    return " ".join(item.reason for item in scenario.unsupported)


def test_promptfoo_tests_stand_alone():
    tests = [{"description": "Oolong", "vars": {"prompt": "Q"}, "assert": [{"type": "llm-rubric", "value": "Says A"}]}]
    (scenario,) = read(tests, "evals/quality.yaml")
    assert (scenario.id, scenario.query, texts(scenario), reasons(scenario)) == ("quality/oolong", "Q", ["Says A"], "")


def test_promptfoo_config_fills_its_prompts_and_reads_the_files_that_it_names_once():
    put(Path("evals/ask.txt"), "Steep {{ tea }} {{how}}.\n")
    put(Path("evals/more.yaml"), [{"vars": {"tea": ["oolong", "mate"], "how": "cold"}}])
    put(Path("evals/rows.csv"), 'tea,__expected1,__expected2\nchai,"contains-any: milk, cream",grade: Is kind\n')
    config = {
        "prompts": ["file://ask.txt"],
        "defaultTest": {"vars": {"how": "hot"}, "assert": [{"type": "icontains", "value": "{{tea}}"}]},
        "tests": [{"vars": {"tea": "sencha"}}, "file://more.yaml", "file://rows.csv"],
    }
    put(Path("evals/promptfooconfig.yaml"), config)
    suite = load()
    assert (suite.problems, suite.passed_over) == ((), ())
    queries = ["Steep sencha hot.", "Steep oolong cold.", "Steep mate cold.", "Steep chai hot."]
    assert [scenario.query for scenario in suite.scenarios] == queries
    chai = suite.scenarios[-1]
    assert rules(chai) == [
        {"type": "contains", "value": "chai", "ignore_case": True},
        {"type": "matches", "pattern": "milk|cream"},
    ]
    assert texts(chai) == ["Is kind"]


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ({"type": "contains", "value": "a", "transform": "output.trim()"}, "transform"),
        ({"type": "contains", "value": "{{ tea | upper }}"}, "computed_value"),
        ({"type": "javascript", "value": "output.length > 3"}, "javascript"),
        ({"type": "assert-set", "threshold": 0.5, "assert": [{"type": "contains", "value": "a"}]}, "assert_set"),
    ],
)
def test_promptfoo_assertion_that_means_something_else_is_not_run(check, named):
    (scenario,) = read([{"vars": {"prompt": "Q"}, "assert": [check]}])
    assert not scenario.rules
    assert named in reasons(scenario)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [("{% if a %}A{% endif %}", "uses more than {{name}}"), ("{{b}}", '"b" is missing'), ("file://x.txt", "no file")],
)
def test_promptfoo_prompt_that_cannot_be_filled_is_refused(prompt, cause):
    assert cause in refusal({"prompts": [prompt], "tests": [{"vars": {"a": "A"}}]})


def test_file_outside_the_project_is_not_taken_into_a_prompt(tmp_path_factory):
    outside = put(tmp_path_factory.mktemp("other") / "private.txt", "private")
    assert "outside the project" in refusal([{"vars": {"prompt": f"file://{outside}"}}])


def test_waza_tasks_get_the_graders_and_fixtures_of_their_suite():
    grader = {"type": "text", "name": "calm", "config": {"not_contains": ["boil"], "regex_match": ["^Steep"]}}
    spec = {"skill": "tea", "config": {"timeout_seconds": 90}, "graders": [grader], "tasks": ["tasks/*.yaml"]}
    put(Path("evals/eval.yaml"), spec)
    put(Path("evals/fixtures/menu.txt"), "sencha")
    inputs = {"prompt": "Q", "files": [{"path": "menu.txt"}]}
    expected = {"output_contains": ["two"], "behavior": {"max_tool_calls": 5, "max_iterations": 2}}
    put(Path("evals/tasks/green.yaml"), {"id": "green", "inputs": inputs, "expected": expected})
    put(Path("evals/tasks/git.yaml"), {"id": "git", "inputs": {"prompt": "R"}, "expected": {"should_trigger": False}})
    put(Path("evals/tasks/off.yaml"), {"id": "off", "enabled": False, "inputs": {"prompt": "S"}})
    git, green = load().scenarios
    assert (git.id, git.must_not_load) == ("eval/git", ("tea",))
    assert (green.id, green.skills, green.timeout) == ("eval/green", ("tea",), 90)
    assert green.environment.files[0].source.read_text() == "sencha"
    assert [(rule["type"], rule.get("value") or rule["pattern"]) for rule in rules(green)] == [
        ("lacks", "boil"),
        ("matches", "(?-m:^Steep)"),
        ("max_calls", 5),
        ("contains", "two"),
    ]
    assert reasons(green) == 'the key "max_iterations" is not supported'


def test_waza_trigger_tests():
    content = {"skill": "tea", "should_trigger_prompts": [{"prompt": "Q"}], "should_not_trigger_prompts": ["R"]}
    assert [(one.query, one.skills, one.negative) for one in read(content)] == [("Q", ("tea",), False), ("R", (), True)]


@pytest.mark.parametrize(
    ("kind", "config", "rule"),
    [
        ("output-matches", {"pattern": "two"}, {"type": "matches", "pattern": "two"}),
        ("output-not-contains", {"substring": "a"}, {"type": "lacks", "value": "a", "ignore_case": True}),
        ("file-contains", {"path": "a", "value": "b"}, {"type": "contains", "value": "b", "file": "a"}),
        ("skill-invocation", {"required": ["tea"]}, {"type": "skill_loaded", "skills": ["tea"]}),
        ("token-budget", {"max": 9}, {"type": "max_tokens", "value": 9}),
        (
            "file",
            {"content_patterns": [{"path": "a", "must_match": ["b"]}]},
            {"type": "matches", "pattern": "b", "file": "a"},
        ),
        (
            "tool-calls",
            {"disallowed": [{"name": "(?i)^(bash|powershell)$", "command": "rm "}]},
            {"type": "never_called", "tool": "shell", "pattern": "rm "},
        ),
    ],
)
def test_grader_with_its_operands_under_config(kind, config, rule):
    (scenario,) = read({"stimuli": [{"name": "a", "prompt": "Q", "graders": [{"type": kind, "config": config}]}]})
    assert (rules(scenario), reasons(scenario)) == ([rule], "")


def test_vally_environment_and_limits():
    put(Path("evals/menu.txt"), "sencha")
    environment = {"files": [{"src": "menu.txt", "dest": "docs/menu.txt"}], "commands": ["git init"]}
    stimulus = {"name": "a", "turns": ["Q", "R"], "constraints": {"max_turns": 4}, "rubric": ["Says A"]}
    content = {"defaults": {"timeout": "2m"}, "agent_environment": environment, "stimuli": [stimulus]}
    (scenario,) = read(content, "evals/eval.yaml")
    assert (scenario.query, scenario.user.follow_ups, scenario.timeout, scenario.max_turns) == ("Q", ("R",), 120, 4)
    assert (scenario.environment.files[0].target, scenario.environment.setup) == ("docs/menu.txt", "git init")


def test_skill_that_a_grader_bans_need_not_load():
    write_skill("skills/tea")
    grader = {"type": "skill-invocation", "config": {"disallowed": ["tea"]}}
    put(Path("evals/eval.yaml"), {"stimuli": [{"name": "a", "prompt": "Q", "graders": [grader]}]})
    assert ids() == ["eval/a"]
    assert load().scenarios[0].skills == ()


def test_ban_on_a_pattern_of_tools_is_named_and_not_passed():
    grader = {"type": "tool-calls", "config": {"disallowed": ["azure-.*|bash"]}}
    (scenario,) = read({"stimuli": [{"prompt": "Q", "graders": [grader]}]})
    assert not scenario.rules
    assert "named by the pattern" in reasons(scenario)


def test_name_with_a_separate_accent_gives_the_usual_id():
    assert read({"stimuli": [{"name": "The\u0301 vert", "prompt": "Q", "rubric": ["A"]}]})[0].id == "case/thé-vert"
