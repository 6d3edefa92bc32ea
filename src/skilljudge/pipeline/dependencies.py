"""What a launch and a grading depend on. Whatever is reused is reused by these digests, and by no others.

They are the same on every machine, and are stored in run folders and baselines. So an input may be added only where
it is not at its default, or else all that users have stored goes stale.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from skilljudge.core.config import AgentConfig, Config
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import AgentSpec, Scenario

_GRADING_SETTINGS = {"tiers", "strict", "toolchains", "machine", "sandbox"}
_EXPECTATIONS = ("expected_behavior", "machine_checkable", "checks", "expect")


def launch_inputs(config: Config, scenario: Scenario, agent: AgentSpec) -> dict[str, str]:
    """A short digest of each thing, the skills apart, that decides what an agent does."""
    settings = config.agents.get(agent.name) or AgentConfig()
    inputs = {
        "the query": (scenario.query, scenario.user.follow_ups),
        **scenario.environment.launch_inputs(agent.name),
        "the turn limit": scenario.max_turns or config.max_turns,
        "the agent's settings": (str(agent), settings.args, settings.skill_descriptions, settings.scripted),
        **scenario.tools.launch_inputs(config),
    }
    return {name: digest(value)[:16] for name, value in inputs.items()}


def criteria_digest(config: Config, scenario: Scenario, judges: str | None) -> str:
    """Of everything but the transcript that a result depends on. `judges` is their fingerprint, if they are asked."""
    settings = config.model_dump(mode="json", include=_GRADING_SETTINGS, exclude_defaults=True)
    return digest(_as_written(scenario), *scenario.environment.grading_inputs(), settings, judges)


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
