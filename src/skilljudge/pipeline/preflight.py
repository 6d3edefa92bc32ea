"""What must be ready before anything is spent."""

import logging
from collections.abc import Iterable, Sequence

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.readiness import Readiness
from skilljudge.core.scenario import Scenario
from skilljudge.core.trial import AgentSpec
from skilljudge.judge.panel import judge_readiness
from skilljudge.suites.governed.offer import why_not_offered
from skilljudge.suites.project import Project
from skilljudge.suites.task.spec import task_of

log = logging.getLogger(__name__)


def _said(item: Readiness) -> str:
    return f"{item.name}: {item.detail}" + (f". To mend it: {item.mend}" if item.mend else "")


def _require(items: Iterable[Readiness]) -> None:
    if missing := [_said(item) for item in items if not item.ready]:
        raise InputError("\n".join(missing))


def require_judges(project: Project, scenarios: Sequence[Scenario]) -> None:
    config = project.config
    if "behavior" in config.tiers and any(project.checklist(scenario).questions for scenario in scenarios):
        _require(judge_readiness(spec, config) for spec in config.judge)


def require_launch(project: Project, scenarios: Sequence[Scenario], agents: Sequence[AgentSpec]) -> None:
    """Agents, sandbox and toolchains. A missing compiler only skips its checks, unless `strict` is on."""
    from skilljudge.agents.launch import agent_readiness
    from skilljudge.agents.program import ProgramAgent
    from skilljudge.agents.table import find_agent
    from skilljudge.agents.tools.serving import require_mcp
    from skilljudge.checks.machine import toolchain_readiness
    from skilljudge.sandbox.confine import sandbox_readiness
    from skilljudge.sandbox.task_sandbox import task_sandbox_readiness

    config = project.config
    if config.executor != "local":  # what counts is installed on the workers, which say so at their first trial
        for agent in agents:
            find_agent(agent, config)
        return
    _require(agent_readiness(agent, config) for agent in agents)
    for agent in agents if any(scenario.tools.bundles for scenario in scenarios) else ():
        if isinstance(find_agent(agent, config), ProgramAgent):
            require_mcp(agent.name)
    if agents and any(task_of(scenario) for scenario in scenarios):
        _require([task_sandbox_readiness()])
    if config.sandbox == "bubblewrap":
        _require([sandbox_readiness(config.sandbox)])
    toolchains = toolchain_readiness(config, scenarios) if "machine" in config.tiers else []
    if config.strict:
        _require(toolchains)
    for item in toolchains:
        if not item.ready:
            log.warning("Some machine checks will be skipped. %s", _said(item))


def obstacle(project: Project, scenario: Scenario, with_skills: bool) -> InputError | None:
    """Why launching this scenario would only waste money."""
    if problem := why_not_offered(scenario, project.skills) or _environment_obstacle(project.config, scenario):
        return problem
    known = [name for skill in project.skills_of(scenario) for name in skill.names]
    known += [name for bundle in scenario.tools.bundles for name in bundle.names]
    for name in scenario.skills if with_skills and not scenario.negative else ():
        if name not in known and name.rpartition(":")[2] not in known:
            way_out = suggest(name, known) if known else "No skills were found: name their folder with --skills."
            return InputError(f'unknown skill "{name}". {way_out}', scenario.source)
    for fixture in scenario.environment.files:
        if fixture.source and not fixture.source.exists():
            return InputError(f'"files" names {display_path(fixture.source)}, which does not exist', scenario.source)
    if not project.checklist(scenario).checks:
        return InputError(
            f'{scenario.id} has nothing to check. Give it "skills" or "expected_behavior".', scenario.source
        )
    return None


def _environment_obstacle(config: Config, scenario: Scenario) -> InputError | None:
    problem = scenario.environment.obstacle(config, [AgentSpec.parse(agent).name for agent in config.agent])
    return InputError(str(problem), scenario.source) if problem and not problem.path else problem
