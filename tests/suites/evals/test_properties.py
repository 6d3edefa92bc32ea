"""Whatever a file holds, reading it gives scenarios or an InputError."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.suites.evals.checks import rule_types
from skilljudge.suites.evals.spec import CaseSpec
from skilljudge.suites.project import list_document
from skilljudge.suites.read import read_scenario_file
from tests.suites.evals.test_native import WHOLE
from tests.support.agents import put

KEYS = [
    *CaseSpec.model_fields,
    *"""prompt input evals cases scenarios assertions expected_output should_trigger should_not_trigger triggers skill
    skill_name expected_skill acceptable_skills defaults type text value pattern path source content weight role
    tool target match before after max schema graders execution context scaffold_script add_dirs must_not""".split(),  # noqa: SIM905
]
WORDS = [*rule_types(), "regex", "llm", "tool_used", "tool_order", "equals", "cost", "Skill", "../a", "(", "x" * 300]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.sampled_from(WORDS)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=5,
)
OBJECTS = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3)
TYPED = st.builds(lambda kind, rest: rest | {"type": kind}, st.sampled_from(WORDS), OBJECTS)


def read_or_refuse(name, text):
    with suppress(InputError):
        scenarios = read_scenario_file(put(Path(name), text), Config())
        assert scenarios
        assert all(".." not in scenario.id.split("/") for scenario in scenarios)
        json.dumps(list_document(scenarios, defaultdict(list)), ensure_ascii=False).encode()


@given(VALUES)
def test_arbitrary_json(value):
    read_or_refuse("a.json", json.dumps(value))


@settings(max_examples=250)
@given(OBJECTS, TYPED)
def test_arbitrary_keys_in_each_dialect(keys, typed):
    for content in (
        {"query": "Q"} | keys,
        {"query": "Q", "checks": [typed]},
        {"evals": [{"prompt": "Q", "assertions": [typed]} | keys]},
        keys | {"evals": [{"prompt": "Q"}]},
        keys | {"should_trigger": ["Q", typed]},
    ):
        read_or_refuse("a.json", json.dumps(content))
    read_or_refuse("a/case.yaml", json.dumps({"execution": {"prompt": "Q"}, "graders": [typed]} | keys))


@given(
    st.text(st.sampled_from("a1:-,;\"'[]{}&*!|>#<?%\\ \t\n"), max_size=25), st.sampled_from(["yaml", "csv", "jsonl"])
)
def test_arbitrary_text(text, suffix):
    read_or_refuse(f"a.{suffix}", text)
    read_or_refuse(f"a.{suffix}", "query" + text)


def test_every_truncation():
    for end in range(len(WHOLE)):
        read_or_refuse("a.yaml", WHOLE[:end])
