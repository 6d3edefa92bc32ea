from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.suites import read, refusal, rules, texts, write_skill


def case(**keys):
    (scenario,) = read({"skill_name": "money", "evals": [{"id": 1, "prompt": "Q", **keys}]})
    return scenario


@pytest.mark.parametrize(
    "content",
    [
        {"skill_name": "money", "evals": [{"id": 7, "prompt": "Q", "expected_output": "All", "expectations": ["A"]}]},
        {"skill_name": "money", "evals": [{"id": "7", "prompt": "Q", "assertions": "A", "files": None}]},
        {"skill_name": "money", "evals": [{"id": 7, "prompt": "Q", "assertions": [{"name": "a", "description": "A"}]}]},
        {"skill_name": "money", "evals": [{"id": 7, "prompt": "Q", "expected_output": "A", "tone": "casual"}]},
        [{"id": 7, "question": "Q", "ground_truth": "All", "expected_skill": "money", "expected_behavior": ["A"]}],
        {"skill_name": "money", "version": "1", "cases": [{"id": 7, "question": "Q", "expected_behavior": ["A"]}]},
        {"skill": "money", "testCases": {"7": {"userPrompt": "Q", "rubric": ["A"]}}},
    ],
)
def test_each_dialect_gives_the_same_scenario(content):
    (scenario,) = read(content)
    assert (scenario.id, scenario.query, scenario.skills, texts(scenario)) == ("case/7", "Q", ("money",), ["A"])
    assert scenario.unsupported == ()


def test_two_lists_of_claims_both_count_but_two_prompts_are_refused():
    assert texts(case(assertions=["A", "B"], expectations=["B", "C"])) == ["A", "B", "C"]
    assert "mean the same, but differ" in refusal({"evals": [{"prompt": "A", "question": "B"}]})


def test_duplicate_case_ids_are_refused():
    assert 'duplicate id "1"' in refusal({"evals": [{"id": 1, "prompt": "A"}, {"id": "1", "prompt": "B"}]})


@pytest.mark.parametrize("keys", [{"should_trigger": False}, {"expected_skill": None}, {"expect_activation": "no"}])
def test_near_miss_bans_only_the_skill_that_the_file_is_about(keys):
    scenario = case(**keys)
    assert (scenario.negative, scenario.skills, scenario.must_not_load) == (True, (), ("money",))


def test_any_acceptable_skill_will_do_and_the_expected_script_must_run():
    scenario = case(acceptable_skills=["tax"], expected_script="round.py")
    assert scenario.skills == ()
    assert rules(scenario) == [
        {"type": "skill_loaded", "skills": ["money", "tax"]},
        {"type": "script_run", "file": "round.py"},
    ]


def test_trigger_set_takes_its_skill_from_its_folder_or_says_that_it_has_none():
    queries = [{"query": "A", "should_trigger": True}, {"query": "B", "should_trigger": False}]
    assert [item.tier for item in read(queries)[0].unsupported] == ["trigger"]
    write_skill("skills/money")
    write_skill("skills/tax")
    scenarios = read(queries, "skills/tax/evals/triggers.json")
    assert [(one.id, one.skills, one.negative) for one in scenarios] == [
        ("tax/triggers/1", ("tax",), False),
        ("tax/triggers/2", (), True),
    ]


def test_trigger_lists_are_read_alone_or_beside_cases():
    lists = {"should_trigger": ["A"], "should_not_trigger": [{"query": "B", "note": "near"}]}
    assert [(one.query, one.negative) for one in read({"skill_name": "money", **lists})] == [("A", False), ("B", True)]
    scenarios = read({"skill": "money", "trigger_tests": lists, "scenarios": [{"prompt": "C", "rubric": ["R"]}]})
    assert [(one.query, one.unsupported) for one in scenarios] == [("C", ()), ("A", ()), ("B", ())]


@pytest.mark.parametrize(
    ("assertion", "rule"),
    [
        ({"type": "output_contains", "value": "x"}, {"type": "contains", "value": "x", "ignore_case": True}),
        ({"type": "not-contains", "value": 5}, {"type": "lacks", "value": "5"}),
        ({"contains": "x"}, {"type": "contains", "value": "x"}),
        ({"type": "contains-any", "value": ["a.", "b"]}, {"type": "matches", "pattern": r"a\.|b"}),
        ({"type": "regex", "value": "a+"}, {"type": "matches", "pattern": "a+"}),
        ({"type": "file_not_contains", "path": "f", "value": "x"}, {"type": "lacks", "value": "x", "file": "f"}),
        ({"type": "file_not_exists", "path": "f"}, {"type": "file_absent", "file": "f"}),
        ({"type": "dir_exists", "path": "d/"}, {"type": "file_exists", "file": "d/**"}),
        (
            {"type": "file_matches_glob", "glob": "*.js", "content_pattern": "x", "description": "Has x"},
            {"type": "matches", "file": "*.js", "pattern": "x", "text": "Has x"},
        ),
        ({"type": "tool_not_called", "tool": "Bash"}, {"type": "never_called", "tool": "shell"}),
        ({"type": "command_ran", "command": "git push"}, {"type": "called", "command": "git push"}),
        ({"type": "not-skill-used", "value": "tax"}, {"type": "skill_not_loaded", "skills": ["tax"]}),
        ({"type": "is-json"}, {"type": "json_schema", "schema": {}}),
        ({"type": "cost", "threshold": 0.5}, {"type": "max_cost", "value": 0.5}),
        ({"type": "file_read", "file": "a.md"}, {"type": "file_read", "file": "a.md"}),
    ],
)
def test_typed_assertion_becomes_a_rule(assertion, rule):
    scenario = case(assertions=[assertion])
    assert (rules(scenario), texts(scenario), scenario.unsupported) == ([rule], [], ())


@pytest.mark.parametrize(
    "assertion",
    [{"type": "llm-rubric", "value": "Is kind"}, {"type": "code", "description": "Is kind"}, {"text": "Is kind"}],
)
def test_assertion_that_is_a_sentence_is_judged(assertion):
    assert texts(case(assertions=[assertion])) == ["Is kind"]


@pytest.mark.parametrize(
    "keys",
    [
        {"assertions": [{"type": "command_succeeds", "command": "make", "description": "It builds"}]},
        {"assertions": [{"type": "javascript", "value": "output.length > 3"}]},
        {"assertions": [{"type": "file_contains", "value": "x"}]},
        {"environment": {"A": "1"}},
        {"setup": "The user has a repository"},
        {"timeout": "soon"},
        {"files": [["a"]]},
    ],
)
def test_what_cannot_be_honoured_is_one_skipped_check_and_a_warning(keys, caplog):
    scenario = case(**keys)
    assert (len(scenario.unsupported), scenario.rules, scenario.environment.setup, texts(scenario)) == (1, (), None, [])
    assert scenario.unsupported[0].reason in caplog.text


def test_ids_of_other_tools_are_mended_to_be_unique_and_safe():
    assertions = [{"id": own, "text": f"Claim {n}"} for n, own in enumerate(["ok", "ok", "m1", "a b"])]
    assert [one.id for one in case(assertions=assertions).expected_behavior] == ["ok", "b2", "b3", "b4"]


def test_list_of_things_not_to_do_is_a_list_of_prohibitions():
    assert [one.forbids for one in case(must_not=["Deletes the file"]).expected_behavior] == [True]


def test_defaults_setup_and_further_turns_are_honoured():
    turns = [{"role": "user", "content": "A"}, {"role": "user", "content": "B"}]
    setup = {"files": [{"path": "a", "content": "x"}], "commands": ["git init"]}
    (scenario,) = read({"defaults": {"timeout_sec": 60}, "cases": [{"input": turns, "setup": setup}]})
    assert (scenario.query, scenario.user.follow_ups, scenario.timeout, scenario.environment.setup) == (
        "A",
        ("B",),
        60,
        "git init",
    )
    assert scenario.environment.files[0].content == "x"


def test_nvidia_case_gets_all_files_unless_it_names_none():
    put(Path("evals/files/a.txt"), "x")
    cases = [{"question": "Q", "expected_skill": "a"}, {"question": "Q", "expected_skill": "a", "files": None}]
    assert [len(one.environment.files) for one in read(cases, "evals/evals.json")] == [1, 0]


def test_csv_row_is_a_case():
    text = (
        "ID;Query;Skills;Expected behaviour;Assertion 2;Negative\r\n"
        'a;"Round; then sum";money, tax;"- First\n- Second";Third;FALSE\r\n'
        'b;Hello;;"[""Greets""]";;TRUE\r\n'
    )
    first, second = read(text, "cases.csv")
    assert (first.id, first.query, first.skills, first.negative) == (
        "cases/a",
        "Round; then sum",
        ("money", "tax"),
        False,
    )
    assert sorted(texts(first)) == ["First", "Second", "Third"]
    assert (second.negative, texts(second), second.unsupported) == (True, ["Greets"], ())


def test_bad_csv_row_names_its_line():
    assert refusal("prompt,should_trigger\nA,true\nB,maybe\n", "a.csv").startswith("a.csv:3:")


def test_second_list_may_count_from_one_again():
    content = {"evals": [{"id": 1, "prompt": "A"}], "trigger_evals": [{"id": 1, "query": "B", "should_trigger": False}]}
    assert [one.id for one in read(content)] == ["case/1", "case/1-2"]


def test_claims_may_be_grouped():
    scenario = case(expected_behavior={"must": ["Asks"], "must_not": ["Guesses"]})
    assert [one.forbids for one in scenario.expected_behavior] == [None, True]
