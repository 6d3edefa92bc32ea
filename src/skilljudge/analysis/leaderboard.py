"""Every agent, model and version of the skills in a run, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass

from skilljudge.analysis.economics import by_model
from skilljudge.analysis.rates import SuiteRate, Tally, suite_rate
from skilljudge.analysis.summary import AgentSummary, grouped, summarize
from skilljudge.core.results.records import RunInfo, TrialResult


@dataclass(frozen=True, slots=True)
class Entry:
    model: str | None
    skills_version: str | None
    summary: AgentSummary
    score: SuiteRate | None  # the skilled arm, by all its checks
    categories: dict[str, SuiteRate | None]


def leaderboard(info: RunInfo, trials: Sequence[TrialResult]) -> list[Entry]:
    """The best first. Versions of the skills share the baseline of their agent and model."""
    entries = []
    for own in grouped(trials, lambda trial: trial.agent).values():
        for model, group in by_model(own).items():
            baseline = [trial for trial in group if trial.arm == "baseline"]
            skilled = [trial for trial in group if trial.arm == "skilled" and trial.scenario]
            for version, versioned in grouped(skilled, lambda trial: trial.skills_version).items():
                entries.append(_entry(info, model, version, [*versioned, *baseline]))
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
