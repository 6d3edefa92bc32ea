import json
import re

import pytest
from jsonschema import Draft202012Validator

from docs.write_schema import scenario_schema
from skilljudge.core.files.data import parse_json, parse_yaml
from skilljudge.scenarios.schema import SCHEMA_FILE
from tests.support.environment import REPO
from tests.support.suites import read

CASE = {"$schema": "s", "query": "Q", "skills": "a", "expected_behavior": ["A", {"text": "B", "weight": 2}]}


def fits(data):
    return Draft202012Validator(json.loads(SCHEMA_FILE.read_text())).is_valid(data)


def test_shipped_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_text()) == scenario_schema(), "run make docs"
    Draft202012Validator.check_schema(scenario_schema())


@pytest.mark.parametrize("data", [CASE, [CASE], {"skills": ["a"], "scenarios": [CASE]}])
def test_what_the_schema_accepts_is_read(data):
    assert fits(data)
    assert read(data)[0].query == "Q"


@pytest.mark.parametrize("keys", [{"negativ": True}, {"timeout": 0}, {"checks": [{"type": "contans"}]}])
def test_schema_flags_mistakes(keys):
    assert not fits(CASE | keys)


def test_examples_in_the_docs_fit_and_are_read_whole():
    examples = re.findall(r"```(json|yaml)\n(.*?)```", (REPO / "docs/reference/scenarios.md").read_text(), re.DOTALL)
    assert examples
    for language, text in examples:
        assert fits((parse_json if language == "json" else parse_yaml)(text, REPO))
        assert not any(scenario.unsupported for scenario in read(text, f"example.{language}"))
