"""What must be ready before anything is spent."""

import logging
from collections.abc import Iterable, Sequence

from skilljudge.agents.base import Agent
from skilljudge.core.config import Config
from skilljudge.core.environment import REFERENCE_AGENTS
from skilljudge.core.errors import InputError
from skilljudge.core.readiness import Readiness
from skilljudge.core.scenario import Scenario
from skilljudge.judge.panel import judge_readiness
from skilljudge.pipeline.plan import Plan

log = logging.getLogger(__name__)


def check_readiness(plan: Plan) -> None:
    """Agents, environments, toolchains and judges."""
    config = plan.config
    scenarios = list({series.scenario.id: series.scenario for series in plan.series}.values())
    specs = dict.fromkeys(series.agent for series in plan.series if plan.launches(series))
    agents = [plan.agent(spec) for spec in specs]
    if config.executor == "local":  # else what counts is installed on the workers, which say so at their first trial
        _require_launch(config, scenarios, agents)
        _require_toolchains(config, scenarios)
    if any(agent.name not in REFERENCE_AGENTS for agent in plan.agents):
        require_judges(config, scenarios)


def require_judges(config: Config, scenarios: Sequence[Scenario]) -> None:
    if "behavior" in config.tiers and any(scenario.questions for scenario in scenarios):
        _require(judge_readiness(spec, config) for spec in config.judge)


def _require_launch(config: Config, scenarios: Sequence[Scenario], agents: Sequence[Agent]) -> None:
    from skilljudge.agents.launch import agent_readiness
    from skilljudge.agents.program import ProgramAgent
    from skilljudge.agents.tools.serving import require_mcp
    from skilljudge.sandbox.confine import sandbox_readiness

    _require(agent_readiness(agent) for agent in agents)
    if any(scenario.tools for scenario in scenarios):
        for agent in agents:
            if isinstance(agent, ProgramAgent):
                require_mcp(agent.spec.name)
    if agents:
        kinds = {type(scenario.environment): scenario.environment for scenario in scenarios}
        _require(item for environment in kinds.values() for item in environment.readiness(config))
    if config.sandbox != "auto":
        _require([sandbox_readiness(config.sandbox)])


def _require_toolchains(config: Config, scenarios: Sequence[Scenario]) -> None:
    """A missing compiler only skips its checks, unless `strict` is on."""
    from skilljudge.checks.machine import toolchain_readiness

    if "machine" not in config.tiers:
        return
    toolchains = toolchain_readiness(config, scenarios)
    if config.strict:
        _require(toolchains)
    for item in toolchains:
        if not item.ready:
            log.warning("Some machine checks will be skipped. %s", item)


def _require(items: Iterable[Readiness]) -> None:
    if missing := [str(item) for item in items if not item.ready]:
        raise InputError("\n".join(missing))
