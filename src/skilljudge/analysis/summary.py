"""Everything that a run's trials come to. Every command ends with it, and every report is written from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from skilljudge.analysis.baseline import Verdict
from skilljudge.analysis.economics import Cost, Economics, economics, judging_cost
from skilljudge.analysis.lift import FEWEST_SCENARIOS, Lift, lift
from skilljudge.analysis.rates import Repeats, SuiteRate, Tally, repeats, suite_rate
from skilljudge.analysis.scenario_summary import ScenarioResult, summarize_scenario
from skilljudge.analysis.scores import Reward, SkillUse, reward, skill_use
from skilljudge.analysis.tool_use import ToolUse, tool_use
from skilljudge.analysis.triggers import Triggers, triggers
from skilljudge.core.results.records import RunInfo, ScenarioInfo, TrialResult

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class ArmSummary:
    trials: Tally
    by_scenario: SuiteRate | None
    repeats: Repeats | None
    skill_use: SkillUse | None
    reward: Reward | None
    tool_use: ToolUse | None


@dataclass(frozen=True, slots=True)
class AgentSummary:
    agent: str
    skilled: ArmSummary | None
    baseline: ArmSummary | None
    lift: Lift | None
    triggers: Triggers | None
    economics: tuple[Economics, ...]


@dataclass(frozen=True, slots=True)
class ScenarioSummary:
    id: str
    category: str
    baseline: Verdict | None  # the verdict that all agents share, or else undecided
    agents: tuple[ScenarioResult, ...]


@dataclass(frozen=True, slots=True)
class Caveat:
    """Something that a reader must know before trusting the figures."""

    code: str
    text: str


@dataclass(frozen=True, slots=True)
class Summary:
    skilled: Tally  # every trial of the arm, whichever agent made it
    baseline: Tally
    agents: tuple[AgentSummary, ...]
    scenarios: tuple[ScenarioSummary, ...]
    judging_cost: Cost | None
    scripted: bool
    provisional: bool  # a screening judge decided some checks
    incomplete: str | None  # why the run stopped early
    caveats: tuple[Caveat, ...]

    def results(self) -> list[tuple[ScenarioSummary, ScenarioResult]]:
        """Each scenario with each agent's result."""
        return [(scenario, result) for scenario in self.scenarios for result in scenario.agents]

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = as_json(self)
        document["totals"] = {arm: document.pop(arm) for arm in ("skilled", "baseline")}
        return document


def as_json(figures: object) -> Any:
    """Dataclasses of this package as JSON values."""
    return orjson.loads(orjson.dumps(figures, default=lambda interval: interval._asdict()))


def grouped(trials: Iterable[TrialResult], key: Callable[[TrialResult], Key]) -> dict[Key, list[TrialResult]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def summarize(info: RunInfo, trials: Iterable[TrialResult]) -> Summary:
    """Agents are never pooled: each has its own rates, verdicts and diagnoses."""
    every = list(trials)
    by_agent = dict(sorted(grouped(every, lambda trial: trial.agent).items()))
    by_scenario = grouped(every, lambda trial: trial.scenario)
    known = {scenario.id: scenario for scenario in info.scenarios}
    known |= {id: ScenarioInfo(id=id, query="") for id in by_scenario if id is not None and id not in known}
    has_baseline_arm = (
        info.command == "baseline" or info.baseline_trials is not None or any(t.arm == "baseline" for t in every)
    )
    scenarios = tuple(
        _scenario(scenario, by_scenario.get(id, ()), info.baseline_trials, has_baseline_arm)
        for id, scenario in sorted(known.items())
    )
    results = [result for scenario in scenarios for result in scenario.agents]
    agents = tuple(
        _agent(agent, own, [result for result in results if result.agent == agent], known, info.suite_skills)
        for agent, own in by_agent.items()
    )
    screening = any(check.screening for trial in every for check in trial.checks)
    return Summary(
        skilled=Tally.of(trial.status for trial in every if trial.arm == "skilled"),
        baseline=Tally.of(trial.status for trial in every if trial.arm == "baseline"),
        agents=agents,
        scenarios=scenarios,
        judging_cost=judging_cost(every),
        scripted=any(trial.scripted for trial in every),
        provisional=screening,
        incomplete=info.incomplete,
        caveats=tuple(_caveats(by_agent, agents, screening)),
    )


def _scenario(
    scenario: ScenarioInfo, trials: Sequence[TrialResult], asked: int | None, has_baseline_arm: bool
) -> ScenarioSummary:
    results = tuple(
        summarize_scenario(scenario, agent, own, asked, has_baseline_arm)
        for agent, own in sorted(grouped(trials, lambda trial: trial.agent).items())
    )
    verdicts: set[Verdict] = {result.baseline for result in results if result.baseline}
    if scenario.exempt and has_baseline_arm:
        verdicts = {"exempt"}
    verdict: Verdict | None = "undecided" if len(verdicts) > 1 else next(iter(verdicts), None)
    return ScenarioSummary(scenario.id, scenario.category or scenario.id.partition("/")[0], verdict, results)


def _agent(
    agent: str,
    trials: Sequence[TrialResult],
    results: Sequence[ScenarioResult],
    scenarios: Mapping[str, ScenarioInfo],
    suite_skills: Sequence[str],
) -> AgentSummary:
    skilled = [trial for trial in trials if trial.arm == "skilled"]
    return AgentSummary(
        agent=agent,
        skilled=_arm(skilled),
        baseline=_arm([trial for trial in trials if trial.arm == "baseline"]),
        lift=lift((result.with_skills, result.without_skills) for result in results),
        triggers=triggers(skilled, scenarios, suite_skills),
        economics=tuple(economics(trials)),
    )


def _arm(trials: Sequence[TrialResult]) -> ArmSummary | None:
    if not trials:
        return None
    by_scenario = grouped(trials, lambda trial: trial.scenario)
    tallies = [Tally.of(trial.status for trial in own) for id, own in by_scenario.items() if id is not None]
    return ArmSummary(
        Tally.of(trial.status for trial in trials),
        suite_rate(tallies),
        repeats(tallies),
        skill_use(trials),
        reward(trials),
        tool_use(trials),
    )


def _caveats(
    by_agent: Mapping[str, Sequence[TrialResult]], agents: Sequence[AgentSummary], screening: bool
) -> Iterable[Caveat]:
    trials = [trial for own in by_agent.values() for trial in own]
    if scripted := sum(trial.scripted for trial in trials):
        which = "These results come" if scripted == len(trials) else f"{scripted} of {len(trials)} trials come"
        yield Caveat("scripted", f"{which} from a scripted model, and say nothing of how a real one behaves.")
    if screening:
        yield Caveat(
            "provisional",
            "Provisional: a screening judge gave verdicts here. Confirm them with a stronger --judge, or with review.",
        )
    with_skills, without = ([a.agent for a in agents if getattr(a, arm)] for arm in ("skilled", "baseline"))
    if with_skills and without and not set(with_skills) & set(without):
        yield Caveat(
            "arms_differ",
            f"There is no lift, since the skilled trials come from {', '.join(with_skills)} and the baseline from "
            f"{', '.join(without)}. If one agent made them all, say so with grade --agent NAME.",
        )
    for agent in agents:
        own, name = by_agent[agent.agent], f"{agent.agent}: " if len(agents) > 1 else ""
        if agent.triggers and agent.triggers.recall.failed > 1 and not any(trial.skills_loaded for trial in own):
            yield Caveat(
                "no_trigger_seen",
                f"{name}No skill load was seen in any trial, which is suspect. Before changing a description, "
                "make sure that the skills reach the agent: try a query that names one.",
            )
        if agent.lift and agent.lift.scenarios < FEWEST_SCENARIOS:
            yield Caveat(
                "too_small",
                f"{name}The suite is too small to show a difference: that takes at least {FEWEST_SCENARIOS} "
                f"scenarios measured in both arms, and this run has {agent.lift.scenarios}.",
            )
        elif agent.lift and agent.lift.effect == "undecided":
            reach = (agent.lift.interval.high - agent.lift.interval.low) / 2
            yield Caveat(
                "too_small",
                f"{name}These {agent.lift.scenarios} scenarios are too few to show a difference of less than about "
                f"{100 * reach:.0f} points.",
            )
        models = {trial.model for trial in own if trial.model}
        versions = {trial.skills_version for trial in own if trial.arm == "skilled" and trial.skills_version}
        if len(models) > 1 or len(versions) > 1:
            what = f"models ({', '.join(sorted(models))})" if len(models) > 1 else "versions of the skills"
            yield Caveat("mixed", f"{name}These figures pool several {what}. The HTML report ranks them apart.")
