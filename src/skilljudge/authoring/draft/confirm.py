"""Trying drafts in both arms, to keep those that measure something."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.analysis.diagnosis import ScenarioResult
from skilljudge.analysis.summary import ScenarioSummary
from skilljudge.core.config import Config
from skilljudge.core.results.records import BASELINE
from skilljudge.core.scenario import AgentSpec, Scenario
from skilljudge.pipeline.baselines import reusable_record
from skilljudge.pipeline.budget import Budget
from skilljudge.pipeline.finished import BROKEN, FAILED, PASSED, Finished
from skilljudge.pipeline.plan import plan_run
from skilljudge.pipeline.runner import run_plan
from skilljudge.suites.project import select_to_launch
from skilljudge.suites.source import SET_ASIDE

Verdict = Literal[
    "kept", "skill_fails", "never_loaded", "hurts", "saturated", "undecided", "holds", "misfires", "unmeasured"
]


@dataclass(frozen=True)
class Tried:
    scenario: Scenario
    verdict: Verdict
    results: Sequence[ScenarioResult]  # one for each agent
    moved_to: Path | None = None


@dataclass(frozen=True)
class Confirmed:
    tried: Sequence[Tried]
    run: Finished

    @property
    def exit_code(self) -> int:
        verdicts = {one.verdict for one in self.tried}
        if self.run.info.incomplete or "unmeasured" in verdicts:
            return BROKEN
        compared = [one for one in self.tried if not one.scenario.exempt]
        is_kept = any(result.baseline == "discriminates" for one in compared for result in one.results)
        return FAILED if compared and not is_kept else PASSED


def unconfirmed(config: Config, drafts: Sequence[Scenario]) -> list[Scenario]:
    """Those that no recorded baseline fails. One that has no baseline, as a control, is tried with the first batch."""
    compared = [one for one in drafts if not one.negative and (one.expected_behavior or one.rules)]
    waiting = [one for one in compared if not _fails_without_skill(config, one)]
    if waiting and waiting == compared:
        return list(drafts)
    return waiting


def _fails_without_skill(config: Config, scenario: Scenario) -> bool:
    records = (reusable_record(config, scenario, AgentSpec.parse(agent)) for agent in config.agent)
    return any(one and baseline_verdict(one.trials, one.asked).verdict == "discriminates" for one in records)


async def confirm(config: Config, files: Sequence[Path], budget: Budget, retry_errors: bool) -> Confirmed:
    """Runs the files' scenarios, records their baselines, and sets the saturated ones aside."""
    selection = select_to_launch(config, [str(file) for file in files])
    run = await run_plan(plan_run(selection, baseline=True), retry_errors, budget)
    summaries = {summary.id: summary for summary in run.summary.scenarios}
    sources = [scenario.source for scenario in selection.scenarios]
    tried = []
    for scenario in selection.scenarios:
        summary = summaries.get(scenario.id)
        verdict = _verdict(scenario, summary)
        moved_to = None
        if verdict == "saturated" and scenario.source and sources.count(scenario.source) == 1:
            moved_to = _set_aside(scenario.source)
        tried.append(Tried(scenario, verdict, summary.agents if summary else (), moved_to))
    return Confirmed(tried, run)


def _verdict(scenario: Scenario, summary: ScenarioSummary | None) -> Verdict:
    """With several agents, a scenario is worth keeping if it measures something for any of them."""
    if summary is None or not summary.agents or not all(result.trials.measured for result in summary.agents):
        return "unmeasured"
    results = summary.agents
    kinds = {result.diagnosis.kind for result in results if result.diagnosis}
    if scenario.exempt:
        if not any(result.trials.failed for result in results):
            return "holds"
        return "misfires" if scenario.negative else "never_loaded"
    if "hurts" in kinds:  # the baseline passes it, and still it shows something
        return "hurts"
    if summary.baseline == "saturated":
        return "saturated"
    if not any(result.baseline == "discriminates" for result in results):
        is_broken = any(result.baseline_broken or not result.pair(BASELINE).other.total for result in results)
        return "unmeasured" if is_broken else "undecided"
    if "never_loaded" in kinds:
        return "never_loaded"
    return "skill_fails" if any(result.trials.failed > result.trials.passed for result in results) else "kept"


def _set_aside(file: Path) -> Path | None:
    place = file.parent / SET_ASIDE / file.name
    if place.exists():
        return None
    place.parent.mkdir(exist_ok=True)
    return file.rename(place)
