"""When two launches are the same launch, and where a launch's files go."""

import hashlib
import re
from pathlib import Path

from skilljudge.agents.tools.toolbox import is_live
from skilljudge.agents.trial import AgentSpec
from skilljudge.config import AgentConfig, Config
from skilljudge.results.cache import digest
from skilljudge.scenarios.model import Fixture, Scenario
from skilljudge.scenarios.tasks.versions import task_versions


def launch_inputs(config: Config, scenario: Scenario, agent: AgentSpec) -> dict[str, str]:
    """A short digest of each thing, the skills apart, that decides what an agent does. The same on every machine."""
    settings = config.agents.get(agent.name) or AgentConfig()
    parts = {
        "the query": (scenario.query, scenario.follow_ups),
        "the files": ([_fixture(fixture) for fixture in scenario.files], scenario.setup),
        "the turn limit": scenario.max_turns or config.max_turns,
        "the agent's settings": (str(agent), settings.args, settings.skill_descriptions, settings.scripted),
        **_tools(config, scenario),
        **task_versions(scenario.task, agent.name),
    }
    return {name: digest(value)[:16] for name, value in parts.items()}


def _tools(config: Config, scenario: Scenario) -> dict[str, object]:
    """What both arms get of the bundles. An installed one is no skill of the suite's, so its release stands for it."""
    if not scenario.bundles:
        return {}
    return {
        "the tools": [(one.tool, one.description, one.parameters, one.release) for one in scenario.bundles],
        "the mocks": ([mock.model_dump(mode="json") for mock in scenario.mocks], is_live(scenario, config)),
    }


def _fixture(fixture: Fixture) -> tuple[str, object]:
    source = fixture.source
    if source is None:
        return fixture.target, fixture.content
    files = sorted(source.rglob("*")) if source.is_dir() else [source]
    return fixture.target, [(file.relative_to(source).as_posix(), _content(file)) for file in files if file.is_file()]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_name(agent: str) -> str:
    """A name that any file system takes, and that no other agent has."""
    plain = agent.replace(":", "_")
    if "_" not in agent and re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,80}", plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9.-]+', '_', agent)[:60]}-{digest(agent)[:6]}"
