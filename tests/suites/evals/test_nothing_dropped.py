"""What an eval file says is used, or else it is named."""

import copy
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from skilljudge.core.errors import InputError
from tests.support.agents import put
from tests.support.suites import load, read, rules, texts

CLAIMS = [{"description": "Says A"}, {"type": "contains", "value": "a"}, {"type": "tool_used", "tool": "Read"}]
GRADERS = [{"type": "output-matches", "config": {"pattern": "a"}}, {"type": "text", "config": {"contains": ["a"]}}]
FILES = [{"path": "a", "content": "b"}]
SAMPLES = {
    "ours.json": {"scenarios": [{"query": "Q", "expected_behavior": [{"text": "A"}], "setup": {"files": FILES}}]},
    "evals.json": {
        "skill_name": "tea",
        "defaults": {},
        "evals": [{"prompt": "Q", "assertions": CLAIMS, "files": FILES}],
    },
    "chat-evals.json": [{"messages": [{"role": "user", "content": "Q"}], "must_contain": [{"regex": "a"}]}],
    "triggers.json": {"skill": "tea", "triggers": {"should_trigger": [{"query": "Q"}]}},
    "vally.json": {"config": {}, "stimuli": [{"prompt": "Q", "graders": GRADERS, "constraints": {}}]},
    "waza.json": {"inputs": {"prompt": "Q"}, "expected": {"behavior": {}}, "graders": GRADERS},
    "promptfoo.json": {"prompts": ["{{a}}"], "defaultTest": {}, "tests": [{"vars": {"a": "Q"}, "assert": CLAIMS[1:]}]},
    "governed.json": {"prompt": "Q", "skills": ["a/b"], "expect": {"must_not_call": [{"action": "send"}]}},
    "plugin/case.yaml": {"execution": {"prompt": "Q"}, "context": {}, "graders": [{"type": "llm", "criteria": "A b"}]},
}
KEYS = """colour criterion criteria rubric text description name title check prompt question expected expected_output
    value values pattern path file source content tool command min max threshold transform target focus type kind id
    env model skill skills expected_skill files setup options metadata flags mode arm expect role""".split()  # noqa: SIM905
# A case's own key replaces a shared one, and another tool's name for a check is mended to fit.
REPLACED = {("ours.json", "setup"), ("plugin/case.yaml", "prompt"), ("plugin/case.yaml", "name"), ("evals.json", "id")}


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=40, derandomize=True)
@given(place=st.integers(0, 59), key=st.sampled_from(KEYS), value=st.sampled_from(["zebra", "A zebra!", ["zebra"]]))
def test_any_key_added_anywhere_changes_what_is_read_or_is_refused(name, place, key, value):
    content = copy.deepcopy(SAMPLES[name])
    objects = list(objects_in(content))
    assume(key not in objects[place % len(objects)] and (name, key) not in REPLACED)
    before = read(content, name)
    objects[place % len(objects)][key] = value
    try:
        after = read(content, name)
    except InputError:
        return
    assert after != before


def case(**keys):
    (scenario,) = read({"skill_name": "tea", "evals": [{"id": 1, "prompt": "Q", **keys}]})
    return scenario


def test_criterion_is_judged_and_not_its_title():
    scenario = case(assertions=[{"description": "Good timing", "type": "llm_judge", "criterion": "Names two minutes"}])
    assert (texts(scenario), scenario.notes) == (["Names two minutes"], ("description", "type"))


def test_each_item_of_a_list_makes_its_own_rule():
    scenario = case(must_contain=["degrees", {"regex": "two|2"}, {"near": "x"}])
    assert rules(scenario) == [{"type": "contains", "value": "degrees"}, {"type": "matches", "pattern": "two|2"}]
    assert [item.text for item in scenario.unsupported] == ['must_contain: {"near": "x"}']


def test_every_list_of_cases_is_read():
    triggers = {"should_trigger": ["R"], "should_not_trigger": ["S"]}
    content = {"skill": "tea", "output_evals": [{"prompt": "Q", "assertions": ["A"]}], "trigger_evals": triggers}
    assert [scenario.query for scenario in read(content)] == ["Q", "R", "S"]


def test_case_folder_stages_its_input_and_names_what_else_lies_there():
    for name in ("prompt.md", "input/timer.py", "grade.ts", "README.md"):
        put(Path("evals/timer", name), "Add a countdown.")
    put(Path("evals/timer/case.yaml"), "max_turns: 5")
    (scenario,) = load().scenarios
    assert [(file.target, file.source.name) for file in scenario.environment.files] == [(".", "input")]
    assert ([item.text for item in scenario.unsupported], scenario.max_turns) == (["grade.ts"], 5)


@pytest.mark.parametrize(
    "keys",
    [
        {"expected_output": "The tea skill should NOT be activated."},
        {"expected_output": "Renames it without invoking the skill", "assertions": ["Uses git"]},
        {"assertions": ["Doesn't trigger"]},
        {"category": "negative"},
    ],
)
def test_wording_that_may_keep_the_skill_out_settles_nothing(keys):
    scenario = case(**keys)
    assert (scenario.skills, scenario.negative) == ((), False)
    assert [(item.tier, "should_trigger" in item.reason) for item in scenario.unsupported] == [("trigger", True)]
    assert case(**keys, should_trigger=True).skills == ("tea",)


def test_prohibition_about_the_work_leaves_the_trigger_check():
    assert case(assertions=["Does not use boiling water, as the skill says"]).skills == ("tea",)
