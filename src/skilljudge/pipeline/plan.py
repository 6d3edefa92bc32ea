"""What a command is about to launch, and what must be ready before anything is spent."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skilljudge.agents.base import Agent, Trial
from skilljudge.analysis.baseline import LEAD
from skilljudge.analysis.changes import FIRST_PAIRS, MOST_PAIRS
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, display_path, require_all, suggest
from skilljudge.core.mcp import plugin_servers
from skilljudge.core.results.records import BASELINE, SKILLED
from skilljudge.core.results.run_folder import INFO_NAME, BaselineRecord
from skilljudge.core.scenario import REFERENCE_AGENTS, AgentSpec, Arm, Check, Scenario, Selection
from skilljudge.core.skills.model import plugins_of
from skilljudge.judge.panel import needs_a_judge, require_judges
from skilljudge.judge.user import JudgeAsUser
from skilljudge.pipeline.baselines import require_writable, reusable_record
from skilljudge.pipeline.eligibility import left_out
from skilljudge.pipeline.store import kept_trials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Series:
    """The trials of one scenario by one agent in one arm."""

    scenario: Scenario
    agent: AgentSpec
    arm: Arm
    recorded: BaselineRecord | None = None  # its trials are reused
    kept: int = 0  # how many of its trials an earlier comparison bought
    held: frozenset[int] = frozenset()  # the trials that the run folder holds; looked up only for a dry run


@dataclass(frozen=True)
class Plan:
    command: str
    selection: Selection
    agents: tuple[AgentSpec, ...]
    arms: tuple[Arm, ...]
    series: tuple[Series, ...]
    trials: int = 1  # for each series; with `until_settled`, the first round
    problems: tuple[tuple[Scenario | None, InputError], ...] = ()  # each becomes an error, and is not launched
    own_agent: Agent | None = None  # one that the command brings, in place of those that the config names
    # Given the runner once the series are done, it chooses further arms by how the trials go.
    schedule: Callable[[Any], Awaitable[None]] | None = None
    further_judge_calls: int = 0  # that the schedule makes
    regrades: bool = False  # only saved transcripts are graded, and nothing is launched

    @property
    def config(self) -> Config:
        return self.selection.config

    @property
    def has_baseline(self) -> bool:
        return any(arm.name == BASELINE for arm in self.arms)

    @property
    def versions(self) -> list[str]:
        """The arms with other versions of the skills, which the skilled arm is compared with check by check."""
        return [arm.name for arm in self.arms if arm.name not in (SKILLED, BASELINE)]

    @property
    def comparisons(self) -> int:
        compared = (series.scenario for series in self.series if series.arm.name in self.versions)
        return sum(check.tier in self.config.tiers for scenario in compared for check in scenario.checks)

    @property
    def most_trials(self) -> int | None:
        """For each series, where more are added until something is settled."""
        compares = self.versions or (self.schedule and len(self.arms) == 1)
        if compares and "max_trials" not in self.config.model_fields_set:
            return MOST_PAIRS
        return self.config.max_trials if compares or self.config.until_settled else None

    @property
    def records_baselines(self) -> bool:
        """A `run` without skills, as --dataset asks for, is no baseline to keep."""
        return self.command == "baseline" or len(self.arms) > 1

    @property
    def is_judged(self) -> bool:
        scenarios = [series.scenario for series in self.series if series.agent.name not in REFERENCE_AGENTS]
        return needs_a_judge(self.config, scenarios)

    def agent(self, spec: AgentSpec) -> Agent:
        from skilljudge.agents.table import find_agent

        return self.own_agent or find_agent(spec, self.config)

    def trial(self, series: Series, number: int) -> Trial:
        skills = [*self.selection.skills_of(series.scenario)]
        skills += [skill for arm in self.arms if arm.name != SKILLED for skill in arm.skills]
        agent, stops_at = self.agent(series.agent), self._stops_at(series)
        user_model = JudgeAsUser(self.config) if series.scenario.user.brief else None
        return Trial(series.scenario, agent, series.arm, number, tuple(skills), stops_at, user_model)

    def _stops_at(self, series: Series) -> tuple[Check, ...]:
        """With other checks left out it is stopped only if asked, as its transcript may be graded for them later."""
        checks = series.scenario.checks
        triggers = tuple(check for check in checks if check.tier == "trigger")
        is_asked = self.config.stop_early and all(check.needs != "end_state" for check in checks)
        return triggers if series.arm.name != BASELINE and (triggers == checks or is_asked) else ()

    def numbers(self, series: Series) -> list[int]:
        """The trials that a series starts with. Recorded ones beyond those asked for are free, so they count."""
        recorded = {trial.trial for trial in series.recorded.trials} if series.recorded else set()
        fresh = [number for number in range(1, self.trials + 1) if number not in recorded]
        return sorted([*recorded, *fresh[: max(0, self.trials - len(recorded))]])

    def launches(self, series: Series) -> int:
        if self.regrades:
            return 0
        stored = [trial.trial for trial in series.recorded.trials] if series.recorded else range(1, series.kept + 1)
        return len(set(self.numbers(series)).difference(stored, series.held))

    def as_json(self) -> dict[str, Any]:
        config = self.config
        rows = [self._row(series) for series in self.series]
        with_baseline = {series.scenario.id for series in self.series if series.arm.name == BASELINE}
        broken = {scenario.id for scenario, _ in self.problems if scenario}
        exempt = [scenario.id for scenario in self.selection.scenarios if scenario.id not in with_baseline | broken]
        return {
            "agents": [str(agent) for agent in self.agents],
            "judges": list(config.judge),
            "series": rows,
            "exempt": exempt if self.has_baseline else [],
            "problems": [str(problem) for _, problem in self.problems],
            "max_trials": self.most_trials,
            **{key: sum(row[key] for row in rows) for key in ("launches", "reused")},
            "judge_calls": sum(row["judge_calls"] for row in rows) + self.further_judge_calls,
        }

    def _row(self, series: Series) -> dict[str, Any]:
        config, launches = self.config, self.launches(series)
        judged = (check for check in series.scenario.checks if check.question)
        is_judged = any(not left_out(check, series.arm.name, str(series.agent), config) for check in judged)
        judges = [judge for judge in config.judge if judge != "none" and is_judged]
        return {
            "scenario": series.scenario.id,
            "agent": str(series.agent),
            "arm": series.arm.name,
            "launches": launches,
            "reused": len(self.numbers(series)) - launches,
            "judge_calls": launches * len(judges) * config.votes,
        }


def plan_run(selection: Selection, baseline: bool = False, others: Sequence[Arm] = ()) -> Plan:
    """The skilled arm, beside any others and a baseline, of which a recorded one is reused."""
    dataset = selection.config.dataset
    if selection.config.stop_early and set(selection.config.tiers) != {"trigger"}:
        raise InputError("--stop-early ends a trial before its work is done, so it needs --tiers trigger")
    if dataset in ("default", "extra"):
        if baseline:
            raise InputError(f"--dataset {dataset} is without skills, so --baseline has nothing to compare it with")
        if others:
            raise InputError(f"--dataset {dataset} is without skills, so there are no versions of them to compare")
        return _plan("run", selection, [Arm(BASELINE, guided=False)], trials=1, reuse=False)
    arms = [Arm(SKILLED, selection.skills, guided=True), *others]
    if baseline:
        selection = replace(
            selection, scenarios=tuple(_for_tiers(one, selection.config) for one in selection.scenarios)
        )
        arms.append(Arm(BASELINE, compared_with=SKILLED, guided=False))
    return _plan("run", selection, arms, trials=LEAD if baseline else FIRST_PAIRS if others else 1, reuse=True)


def _for_tiers(scenario: Scenario, config: Config) -> Scenario:
    """No baseline is launched that could measure nothing in the tiers that were asked for."""
    is_measured = any(check.tier in config.tiers and not check.skilled_only for check in scenario.checks)
    return replace(scenario, needs_baseline=is_measured)


def plan_baseline(selection: Selection, reuse: bool = False) -> Plan:
    return _plan("baseline", selection, [Arm(BASELINE, guided=False)], trials=LEAD, reuse=reuse)


def plan_with_agent(command: str, selection: Selection, agent: Agent) -> Plan:
    """One trial of each scenario, by an agent that the command brings."""
    arm = Arm(SKILLED, guided=True)
    series = tuple(Series(scenario, agent.spec, arm) for scenario in selection.scenarios)
    return Plan(command, selection, (agent.spec,), (arm,), series, own_agent=agent)


def _plan(command: str, selection: Selection, arms: Sequence[Arm], trials: int, reuse: bool) -> Plan:
    config = selection.config
    trials = config.trials or trials
    if config.until_settled:
        trials = min(max(trials, LEAD), config.max_trials)
    agents = tuple(dict.fromkeys(AgentSpec.parse(agent) for agent in config.agent))
    problems: list[tuple[Scenario | None, InputError]] = []
    series: list[Series] = []
    for scenario in selection.scenarios:
        if obstacle := _obstacle(selection, scenario, agents, arms):
            problems.append((scenario, obstacle))
        else:
            each = (_series(selection, scenario, agent, arm, reuse) for agent in agents for arm in arms)
            series += filter(None, each)
    if problems and len(problems) == len(selection.scenarios):
        raise problems[0][1]
    problems += [(None, problem) for problem in selection.unreadable]
    return Plan(command, selection, agents, tuple(arms), tuple(series), trials, tuple(problems))


def _series(selection: Selection, scenario: Scenario, agent: AgentSpec, arm: Arm, reuse: bool) -> Series | None:
    if arm.name == SKILLED:
        own = scenario.environment.skills
        return Series(scenario, agent, replace(arm, skills=own) if own else arm)
    if arm.name != BASELINE:
        if scenario.environment.skills:  # it brings its own, of which there is no other version
            return None
        return Series(scenario, agent, arm, kept=kept_trials(selection.config, scenario, agent, arm))
    if scenario.exempt:
        return None
    # Read in any case: a record that we could not replace is refused before its replacement is paid for.
    record = reusable_record(selection.config, scenario, agent)
    return Series(scenario, agent, arm, record if reuse else None)


def _obstacle(
    selection: Selection, scenario: Scenario, agents: Sequence[AgentSpec], arms: Sequence[Arm]
) -> InputError | None:
    """Why launching this scenario would only waste money."""
    if obstacle := selection.obstacles.get(scenario.id):
        return obstacle
    if obstacle := scenario.environment.obstacle(selection.config, [agent.name for agent in agents]):
        return obstacle if obstacle.path else InputError(obstacle.cause, scenario.source)
    for server in scenario.tools.servers:
        if cause := server.obstacle(selection.config):
            return InputError(cause, scenario.source)
    if not scenario.negative and any(arm.name == SKILLED for arm in arms):
        known = [name for skill in selection.skills_of(scenario) for name in skill.names]
        known += [name for bundle in scenario.tools.bundles for name in bundle.names]
        for name in scenario.skills:
            if name not in known and name.rpartition(":")[2] not in known:
                way_out = suggest(name, known) if known else "No skills were found: name their folder with --skills."
                return InputError(f'unknown skill "{name}". {way_out}', scenario.source)
    for fixture in scenario.environment.files:
        if fixture.source and not fixture.source.exists():
            return InputError(f'"files" names {display_path(fixture.source)}, which does not exist', scenario.source)
    if not scenario.checks:
        cause = f'{scenario.id} has nothing to check. Give it "skills" or "expected_behavior".'
        return InputError(cause, scenario.source)
    return None


def check_readiness(plan: Plan) -> None:
    """Agents, environments, toolchains and judges."""
    config = plan.config
    if plan.regrades and not (config.out and (config.out / INFO_NAME).is_file()):
        raise InputError("--regrade needs --out, with the folder of an earlier run", config.out)
    scenarios = list({series.scenario.id: series.scenario for series in plan.series}.values())
    specs = dict.fromkeys(series.agent for series in plan.series if plan.launches(series))
    agents = [plan.agent(spec) for spec in specs]
    for series in plan.series:
        if series.arm.name == BASELINE and plan.records_baselines and plan.launches(series):
            require_writable(config, series.scenario, series.agent)
    if config.executor == "local":  # else what counts is installed on the workers, which say so at their first trial
        _require_launch(config, scenarios, agents)
        _require_toolchains(config, scenarios)
    _require_plugins(plan)
    if plan.is_judged:
        require_judges(config, scenarios)
        _warn_of_unpriced_judges(config, scenarios)
    if any(series.scenario.user.brief and plan.launches(series) for series in plan.series):
        JudgeAsUser(config).require()


def _require_plugins(plan: Plan) -> None:
    """Each must be readable. What an agent will lack of one is said before anything is spent."""
    from skilljudge.agents.plugins import shortfalls
    from skilljudge.agents.tools.serving import require_mcp

    series = [one for one in plan.series if plan.launches(one) and plugins_of(one.arm.skills)]
    if any(one.scenario.environment.self_contained for one in series):
        log.warning("A task gets a plugin's skills, and none of its other parts.")
    launched = {(one.agent, one.arm.name): one.arm for one in series if not one.scenario.environment.self_contained}
    for (spec, _), arm in launched.items():
        for plugin in plugins_of(arm.skills):
            if plugin.unreadable:
                raise plugin.unreadable
            if plugin_servers(plugin) and plan.config.executor == "local":
                require_mcp(spec.name)
        for shortfall in shortfalls(plan.agent(spec), arm.skills):
            log.warning("%s", shortfall)


def _warn_of_unpriced_judges(config: Config, scenarios: Sequence[Scenario]) -> None:
    """Only a warning, as saved verdicts cost nothing, and a run that has them all keeps any limit."""
    if config.max_cost is None or not needs_a_judge(config, scenarios):
        return
    from skilljudge.llm.api_model import PROVIDERS
    from skilljudge.llm.base import has_price

    for spec in config.judge:
        name, _, model = spec.partition(":")
        if name in PROVIDERS and not has_price(model, config):
            log.warning(
                "--max-cost will stop the run at the judge's first answer, as %s has no known price. "
                'Leave the flag out, or put "input" and "output" (dollars for a million tokens) '
                'under [prices."%s"] in skilljudge.toml',
                spec,
                model,
            )


def _require_launch(config: Config, scenarios: Sequence[Scenario], agents: Sequence[Agent]) -> None:
    from skilljudge.agents.launch import agent_readiness
    from skilljudge.agents.program import ProgramAgent
    from skilljudge.agents.tools.serving import require_mcp
    from skilljudge.sandbox.confine import sandbox_readiness

    require_all(agent_readiness(agent) for agent in agents)
    for agent in agents:
        if any(one.tools.servers or (one.tools and isinstance(agent, ProgramAgent)) for one in scenarios):
            require_mcp(agent.spec.name)
    if agents:
        kinds = {type(scenario.environment): scenario.environment for scenario in scenarios}
        require_all(item for environment in kinds.values() for item in environment.readiness(config))
    if config.sandbox != "auto":
        require_all([sandbox_readiness(config.sandbox)])


def _require_toolchains(config: Config, scenarios: Sequence[Scenario]) -> None:
    """A missing compiler only skips its checks, unless `strict` is on."""
    from skilljudge.checks.machine import toolchain_readiness

    if "machine" not in config.tiers:
        return
    toolchains = toolchain_readiness(config, scenarios)
    if config.strict:
        require_all(toolchains)
    for item in toolchains:
        if not item.ready:
            log.warning("Some machine checks will be skipped. %s", item)
