"""When two launches are the same launch, and where a launch's files go."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from skilljudge.core.config import AgentConfig, Config
from skilljudge.core.results.cache import digest
from skilljudge.core.scenario import Scenario
from skilljudge.core.trial import AgentSpec


def launch_inputs(config: Config, scenario: Scenario, agent: AgentSpec) -> dict[str, str]:
    """A short digest of each thing, the skills apart, that decides what an agent does. The same on every machine."""
    settings = config.agents.get(agent.name) or AgentConfig()
    parts = {
        "the query": (scenario.query, scenario.user.follow_ups),
        **scenario.environment.launch_inputs(agent.name),
        "the turn limit": scenario.max_turns or config.max_turns,
        "the agent's settings": (str(agent), settings.args, settings.skill_descriptions, settings.scripted),
        **scenario.tools.launch_inputs(config),
    }
    return {name: digest(value)[:16] for name, value in parts.items()}


def as_written(scenario: Scenario) -> dict[str, Any]:
    """What a scenario says, as format version 1 spelled it. A key at its default is left out, so that one which a
    later version adds makes nothing stale."""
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


def folder_name(agent: str) -> str:
    """A name that any file system takes, and that no other agent has."""
    plain = agent.replace(":", "_")
    if "_" not in agent and re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,80}", plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9.-]+', '_', agent)[:60]}-{digest(agent)[:6]}"
