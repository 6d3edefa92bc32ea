"""Reading the files that a test has put in its project."""

from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from skilljudge.core.skills.model import load_skills
from skilljudge.suites.read import load_scenarios, read_scenario_file
from tests.support.agents import put


def write_skill(folder, header=None, body="Do it well.\n"):
    name = Path(folder).name
    header = f"name: {name}\ndescription: Works on {name}." if header is None else header
    return put(Path(folder, "SKILL.md"), f"---\n{header}\n---\n{body}")


def load(**flags):
    config = load_config(**flags)
    return load_scenarios(config, load_skills(config))


def ids(**flags):
    suite = load(**flags)
    assert not suite.problems
    return [scenario.id for scenario in suite.scenarios]


def read(content, name="scenarios/case.json"):
    path = put(Path(name), content)
    config = load_config()
    return read_scenario_file(path, config, load_skills(config))


def refusal(content, name="scenarios/case.json"):
    with pytest.raises(InputError) as raised:
        read(content, name)
    return str(raised.value)


def texts(scenario):
    return [assertion.text for assertion in scenario.expected_behavior]


def rules(scenario):
    return [rule.model_dump(mode="json", by_alias=True, exclude_defaults=True) for rule in scenario.rules]
