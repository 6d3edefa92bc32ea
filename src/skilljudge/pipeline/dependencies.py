"""What a launch and a grading depend on. Whatever is reused is reused by these digests, and by no others.

They are stored in run folders and baselines, and are the same on every machine that runs a task in the same way.
The first release knew fewer inputs. What it stored is taken to match in the others, and is stamped with them
when it is first reused.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from skilljudge.checks.machine import checker_versions
from skilljudge.core.config import AgentConfig, Config
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import AgentSpec, Scenario, Selection
from skilljudge.judge.user import JudgeAsUser

_GRADING_SETTINGS = {"tiers", "strict", "toolchains", "machine", "sandbox", "container"}
_EXPECTATIONS = ("expected_behavior", "machine_checkable", "checks", "expect")


_PROGRAM = "the agent's program or environment"


def launch_inputs(config: Config, scenario: Scenario, agent: AgentSpec) -> dict[str, str]:
    """A short digest of each thing, the skills apart, that decides what an agent does."""
    settings = config.agents.get(agent.name) or AgentConfig()
    inputs = {
        "the query": (scenario.query, scenario.user.follow_ups),
        **scenario.environment.launch_inputs(agent.name),
        "the turn limit": scenario.max_turns or config.max_turns,
        "the agent's settings": (str(agent), settings.args, settings.skill_descriptions, settings.scripted),
        **scenario.tools.launch_inputs(config),
        _PROGRAM: _program(config, agent),
    }
    if image := scenario.environment.image_inputs(config):
        inputs["the image or container"] = image
    if scenario.user.takes_questions:
        inputs["the user"] = scenario.user.as_written()
    if scenario.user.brief:
        inputs["the model that plays the user"] = str(JudgeAsUser(config))
    return {name: digest(value)[:16] for name, value in inputs.items()}


def _program(config: Config, agent: AgentSpec) -> dict[str, object]:
    from skilljudge.agents.table import find_agent

    return find_agent(agent, config).launch_inputs() if agent.name in config.agents else {}


def first_release_inputs(inputs: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in inputs.items() if name != _PROGRAM}


def is_of_first_release(inputs: Mapping[str, str]) -> bool:
    return _PROGRAM not in inputs


def changed_inputs(recorded: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    if is_of_first_release(recorded):
        now = first_release_inputs(now)
    return [name for name in {**now, **recorded} if recorded.get(name) != now.get(name)]


def criteria_digest(config: Config, scenario: Scenario, judges: str | None, first_release: bool = False) -> str:
    """Of what a scenario is graded by. `judges` is their fingerprint, if they are asked."""
    settings = config.model_dump(mode="json", include=_GRADING_SETTINGS, exclude_defaults=True)
    parts = [_as_written(scenario), *scenario.environment.grading_inputs(), settings, judges]
    parts += checker_versions(scenario, config)
    if not first_release and (scenario.machine_checkable or scenario.rules):
        parts += [fixture.version() for fixture in scenario.environment.files]
    return digest(*parts)


def suite_digest(selection: Selection, scenario: Scenario) -> str:
    """Of what the rest of the suite adds to a result: which skills there are, and so how the checks are read."""
    names = [skill.names for skill in selection.skills_of(scenario)]
    checks = [(check.id, check.tier, check.skilled_only, check.forbids, check.question) for check in scenario.checks]
    prices = selection.config.model_dump(mode="json", include={"prices"})
    tools = scenario.tools.launch_inputs(selection.config)  # calls are graded against their schemas
    return digest(names, selection.skill_names, checks, prices, tools)


def assertions_digest(scenario: Scenario) -> str:
    """Of what is expected, whoever grades it."""
    return digest({key: value for key, value in _as_written(scenario).items() if key in _EXPECTATIONS})


def _as_written(scenario: Scenario) -> dict[str, Any]:
    keys = {
        "skills": scenario.skills,
        "negative": scenario.negative,
        "must_not_load": scenario.must_not_load,
        "expected_behavior": _dumps(scenario.expected_behavior),
        "machine_checkable": scenario.machine_checkable,
        "checks": _dumps(scenario.rules),
        "unsupported": _dumps(scenario.unsupported),
        "setup": scenario.environment.setup,
        "follow_ups": scenario.user.follow_ups,
        "packages": scenario.packages,
        "timeout": scenario.timeout,
        "max_turns": scenario.max_turns,
    }
    given = {key: value for key, value in keys.items() if value}
    return {"id": scenario.id, "query": scenario.query, **given, **scenario.tools.as_written()}


def _dumps(values: Iterable[BaseModel]) -> list[dict[str, Any]]:
    return [value.model_dump(mode="json", exclude_defaults=True) for value in values]
