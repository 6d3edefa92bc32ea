"""Everything that a run's trials come to. Every command ends with it, and every report is written from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import orjson

from skilljudge.analysis.baseline import Verdict
from skilljudge.analysis.changes import Change, changes_in
from skilljudge.analysis.diagnosis import ScenarioResult, summarize_scenario
from skilljudge.analysis.economics import Cost, Economics, by_model, economics, judging_cost, user_cost
from skilljudge.analysis.rates import (
    FEWEST_SCENARIOS,
    NO_TRIALS,
    Lift,
    Repeats,
    SuiteRate,
    Tally,
    lift,
    repeats,
    suite_rate,
)
from skilljudge.analysis.scores import Reward, SkillUse, ToolUse, Triggers, reward, skill_use, tool_use, triggers
from skilljudge.core.results.records import (
    BASELINE,
    SKILLED,
    Ablation,
    Preference,
    RunInfo,
    ScenarioInfo,
    TrialResult,
    arm_order,
)

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class ArmSummary:
    trials: Tally
    checks: Tally  # every check of every trial
    by_scenario: SuiteRate | None
    repeats: Repeats | None
    skill_use: SkillUse | None
    reward: Reward | None
    tool_use: ToolUse | None


@dataclass(frozen=True, slots=True)
class AgentSummary:
    agent: str
    arms: dict[str, ArmSummary]  # those that have trials
    lifts: dict[str, Lift]  # of the arm under test over each other arm
    triggers: Triggers | None
    economics: tuple[Economics, ...]

    @property
    def skilled(self) -> ArmSummary | None:
        return self.arms.get(SKILLED)

    @property
    def lift(self) -> Lift | None:
        """What the skills add to having none."""
        return self.lifts.get(BASELINE)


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
    totals: dict[str, Tally]  # every trial of each arm, whichever agent made it
    agents: tuple[AgentSummary, ...]
    scenarios: tuple[ScenarioSummary, ...]
    judging_cost: Cost | None
    scripted: bool
    provisional: bool  # a screening judge decided some checks
    incomplete: str | None  # why the run stopped early
    caveats: tuple[Caveat, ...]
    changes: tuple[Change, ...] = ()  # against other versions of the skills
    ablation: Ablation | None = None
    preferences: tuple[Preference, ...] = ()
    user_cost: Cost | None = None  # of the model that played the user

    def results(self) -> list[tuple[ScenarioSummary, ScenarioResult]]:
        """Each scenario with each agent's result."""
        return [(scenario, result) for scenario in self.scenarios for result in scenario.agents]

    def results_of(self, agent: str) -> list[tuple[str, ScenarioResult]]:
        """One agent's result for each scenario's id."""
        return [(scenario.id, result) for scenario, result in self.results() if result.agent == agent]

    def as_json(self) -> dict[str, Any]:
        """The skilled arm and the baseline have keys of their own too, which are there even with no trials."""
        document: dict[str, Any] = as_json(replace(self, ablation=None, preferences=()))
        document["preferences"] = [preference.model_dump(mode="json") for preference in self.preferences]
        if self.ablation:
            document["ablation"] = self.ablation.model_dump(mode="json")
            document["sections"] = document["ablation"].pop("sections")
        no_trials = as_json(NO_TRIALS)

        def named(arms: Mapping[str, Any], missing: Any) -> dict[str, Any]:
            return {arm: arms.get(arm, missing) for arm in (SKILLED, BASELINE)}

        document["totals"] |= named(document["totals"], no_trials)
        for agent in document["agents"]:
            agent |= named(agent["arms"], None)
            agent["lift"] = agent["lifts"].get(BASELINE)
        for result in (result for scenario in document["scenarios"] for result in scenario["agents"]):
            result["trials"] = result["arms"].get(SKILLED, no_trials)
            result["with_skills"], result["without_skills"] = result.pop("pairs")[BASELINE].values()
            for check in result["checks"]:
                check |= named(check["arms"], no_trials)
        return document


def as_json(figures: object) -> Any:
    """Dataclasses of this package as JSON values."""
    return orjson.loads(orjson.dumps(figures, default=lambda named_tuple: named_tuple._asdict()))


def grouped(trials: Iterable[TrialResult], key: Callable[[TrialResult], Key]) -> dict[Key, list[TrialResult]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def by_arm(trials: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    groups = grouped(trials, lambda trial: trial.arm)
    return {arm: groups[arm] for arm in sorted(groups, key=arm_order)}


def summarize(info: RunInfo, trials: Iterable[TrialResult]) -> Summary:
    """Agents are never pooled: each has its own rates, verdicts and diagnoses."""
    every = list(trials)
    by_agent = dict(sorted(grouped(every, lambda trial: trial.agent).items()))
    by_scenario = grouped(every, lambda trial: trial.scenario)
    known = {scenario.id: scenario for scenario in info.scenarios}
    known |= {id: ScenarioInfo(id=id, query="") for id in by_scenario if id is not None and id not in known}
    arms: dict[str, list[TrialResult]] = {arm.name: [] for arm in info.arms} | by_arm(every)
    has_baseline_arm = BASELINE in arms or info.command == "baseline" or info.baseline_trials is not None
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
        totals={arm: Tally.of(trial.outcome for trial in own) for arm, own in arms.items()},
        agents=agents,
        scenarios=scenarios,
        judging_cost=judging_cost(every, [preference.usage for preference in info.preferences]),
        scripted=any(trial.scripted for trial in every),
        provisional=screening,
        incomplete=info.incomplete,
        caveats=tuple(_caveats(by_agent, agents, screening)),
        changes=tuple(changes_in(info, every)),
        ablation=info.ablation,
        preferences=info.preferences,
        user_cost=user_cost(every),
    )


def _scenario(
    scenario: ScenarioInfo, trials: Sequence[TrialResult], asked: int | None, has_baseline_arm: bool
) -> ScenarioSummary:
    results = tuple(
        summarize_scenario(scenario, agent, by_arm(own), asked, has_baseline_arm)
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
    arms = by_arm(trials)
    lifts = {arm: _lift(results, arm) for arm in arms if arm != SKILLED}
    return AgentSummary(
        agent=agent,
        arms={arm: _arm(own) for arm, own in arms.items()},
        lifts={arm: found for arm, found in lifts.items() if found},
        triggers=triggers(arms.get(SKILLED, ()), scenarios, suite_skills),
        economics=tuple(economics(trials)),
    )


def _lift(results: Sequence[ScenarioResult], arm: str) -> Lift | None:
    if arm != BASELINE:  # to stay out of the way can be what one version does better than another
        return lift(result.pair(arm) for result in results)
    loaded = [result.pair(arm) for result in results if not result.no_skill_loaded]
    return lift(loaded, [result.pair(arm) for result in results if result.no_skill_loaded])


def _arm(trials: Sequence[TrialResult]) -> ArmSummary:
    by_scenario = grouped(trials, lambda trial: trial.scenario)
    tallies = [Tally.of(trial.outcome for trial in own) for id, own in by_scenario.items() if id is not None]
    return ArmSummary(
        Tally.of(trial.outcome for trial in trials),
        Tally.of(check.outcome for trial in trials for check in trial.checks),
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
    if partly := sum(trial.partly_graded for trial in trials):
        yield Caveat(
            "partly_graded",
            f"Partly graded: {partly} of {len(trials)} trials failed no check, but have one that is still open. "
            "Each rate runs from all open checks failing to all passing.",
        )
    with_skills, without = ([agent.agent for agent in agents if arm in agent.arms] for arm in (SKILLED, BASELINE))
    if with_skills and without and not set(with_skills) & set(without):
        yield Caveat(
            "arms_differ",
            f"There is no lift, since the skilled trials come from {', '.join(with_skills)} and the baseline from "
            f"{', '.join(without)}. If one agent made them all, say so with grade --agent NAME.",
        )
    for agent in agents:
        name = f"{agent.agent}: " if len(agents) > 1 else ""
        for caveat in _caveats_of_agent(agent, by_agent[agent.agent]):
            yield Caveat(caveat.code, name + caveat.text)


def _caveats_of_agent(agent: AgentSummary, trials: Sequence[TrialResult]) -> Iterable[Caveat]:
    skilled = [trial for trial in trials if trial.arm == SKILLED]
    if agent.triggers and agent.triggers.recall.failed > 1 and not any(trial.skills_loaded for trial in trials):
        yield Caveat(
            "no_trigger_seen",
            "No skill load was seen in any trial, which is suspect. Before changing a description, "
            "make sure that the skills reach the agent: try a query that names one.",
        )
    if agent.lift and agent.lift.scenarios < FEWEST_SCENARIOS:
        yield Caveat(
            "too_small",
            f"The suite is too small to show a difference: that takes at least {FEWEST_SCENARIOS} "
            f"scenarios measured in both arms, and this run has {agent.lift.scenarios}.",
        )
    elif agent.lift and agent.lift.effect == "undecided" and not (agent.lift.open or agent.lift.uncredited):
        reach = (agent.lift.interval.high - agent.lift.interval.low) / 2
        yield Caveat(
            "too_small",
            f"These {agent.lift.scenarios} scenarios are too few to show a difference of less than about "
            f"{100 * reach:.0f} points.",
        )
    models = {trial.model for trial in trials if trial.model}
    versions = {trial.skills_version for trial in skilled if trial.skills_version}
    if len(models) > 1 or len(versions) > 1:
        what = f"models ({', '.join(sorted(models))})" if len(models) > 1 else "versions of the skills"
        yield Caveat("mixed", f"These figures pool several {what}. The HTML report ranks them apart.")


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of the leaderboard: one agent, model and version of the skills."""

    model: str | None
    skills_version: str | None
    summary: AgentSummary
    score: SuiteRate | None  # the skilled arm, by all its checks
    categories: dict[str, SuiteRate | None]


def leaderboard(info: RunInfo, trials: Sequence[TrialResult]) -> list[Entry]:
    """The best first. Versions of the skills share the other arms of their agent and model."""
    entries = []
    for own in grouped(trials, lambda trial: trial.agent).values():
        for model, group in by_model(own).items():
            others = [trial for trial in group if trial.arm != SKILLED]
            skilled = [trial for trial in group if trial.arm == SKILLED and trial.scenario]
            for version, versioned in grouped(skilled, lambda trial: trial.skills_version).items():
                entries.append(_entry(info, model, version, [*versioned, *others]))
    return sorted(entries, key=lambda entry: (-entry.score.rate if entry.score else 1, entry.summary.agent))


def _entry(info: RunInfo, model: str | None, version: str | None, trials: Sequence[TrialResult]) -> Entry:
    summary = summarize(info, trials)
    (agent,) = summary.agents
    tallies: dict[str, list[Tally]] = {}
    if any(scenario.category != scenario.id for scenario in summary.scenarios):  # a flat suite has no categories
        for scenario in summary.scenarios:
            tallies.setdefault(scenario.category, []).extend(result.trials for result in scenario.agents)
    categories = {category: suite_rate(own) for category, own in sorted(tallies.items())}
    return Entry(model, version, agent, agent.skilled.by_scenario if agent.skilled else None, categories)
