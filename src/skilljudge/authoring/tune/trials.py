"""Trigger trials of a skill under one description or another, beside the other skills.

Every step is a run in the same folder, so that a trial is bought once however many steps and commands need it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from statistics import fmean

from skilljudge.analysis.baseline import LEAD
from skilljudge.analysis.changes import FIRST_PAIRS, MOST_PAIRS, compare
from skilljudge.authoring.target import closeness
from skilljudge.authoring.tune.description import SkillFile
from skilljudge.authoring.tune.search import Rates
from skilljudge.core.errors import FatalError
from skilljudge.core.events import Usage
from skilljudge.core.facts import same_skill
from skilljudge.core.files.paths import write_whole
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import SKILLED, TrialResult
from skilljudge.core.results.run_folder import new_run_path
from skilljudge.core.scenario import Arm, Scenario
from skilljudge.core.skills.model import Skill, skills_version
from skilljudge.core.skills.sections import without
from skilljudge.pipeline.budget import Budget
from skilljudge.pipeline.plan import Plan, check_readiness, plan_run
from skilljudge.pipeline.runner import run_plan
from skilljudge.suites.project import Project
from skilljudge.suites.repository import Repositories

MOST_NEIGHBOURS = 30  # queries of other skills that a candidate is tried on


class TriggerTrials:
    def __init__(self, project: Project, skill: Skill, file: SkillFile, neighbours: Sequence[Scenario]) -> None:
        self._project, self._skill, self._file, self._neighbours = project, skill, file, neighbours
        self._config = project.config
        self._budget = Budget(self._config.max_cost)
        self.folder: Path | None = None
        self.seen: dict[str, TrialResult] = {}  # by key

    @cached_property
    def _repositories(self) -> Repositories:
        return self._project.repositories()

    def check(self, queries: Sequence[Scenario]) -> None:
        """Raises `InputError` for what would stop a later step, before the first is paid for."""
        plan = self._plan([*queries, *self._neighbours], (), FIRST_PAIRS, FIRST_PAIRS)
        if plan.problems:
            raise plan.problems[0][1]
        check_readiness(plan)

    def charge(self, usage: Usage) -> None:
        self._budget.charge(usage)

    def require_money(self) -> None:
        if not self._budget.has_money():
            raise FatalError(str(self._budget.refusal))

    async def current(self, queries: Sequence[Scenario]) -> Rates:
        trials = await self._run(queries, (), self._config.trials or FIRST_PAIRS)
        return _rates(trials, SKILLED, queries)

    def loaded_instead(self, query: Scenario) -> list[str]:
        """What the agent loaded for this query, with today's description, where the skill did not do as it should."""
        trials = (
            one for one in self.seen.values() if (one.scenario, one.arm, one.status) == (query.id, SKILLED, "fail")
        )
        return list(dict.fromkeys(name for trial in trials for name in trial.skills_loaded))

    async def rates(self, descriptions: Sequence[str], queries: Sequence[Scenario]) -> list[Rates]:
        arms = list(map(self._arm, descriptions))
        trials = await self._run(queries, arms, self._config.trials or FIRST_PAIRS)
        return [_rates(trials, arm.name, queries) for arm in arms]

    async def losses(self, description: str, controls: Sequence[Scenario], neighbours: bool) -> list[str]:
        """As `run --against` decides, with trials added while a check is in doubt. Doubt counts as a loss."""
        guards = [*controls, *(self._nearest_neighbours(description) if neighbours else ())]
        if not guards:
            return []
        arm = self._arm(description)
        most = self._config.max_trials if "max_trials" in self._config.model_fields_set else MOST_PAIRS
        trials = await self._run(guards, [arm], max(self._config.trials or 0, LEAD), most)
        losses = (self._loss(guard, arm.name, trials, len(guards)) for guard in guards)
        return list(filter(None, losses))

    def _loss(self, guard: Scenario, arm: str, trials: Sequence[TrialResult], comparisons: int) -> str | None:
        # A comparison is of the skilled arm beside another, and here the candidate is the new version.
        swapped = {SKILLED: arm, arm: SKILLED}
        own = [one.model_copy(update={"arm": swapped[one.arm]}) for one in trials if one.scenario == guard.id]
        for change in compare(own, arm, comparisons):
            if change.verdict == "worse" or change.may_be_worse:
                counts = f"{change.passed} of {change.trials} trials, and {change.arm_passed} before"
                return f'{guard.id}: "{change.text}" held in {counts}'
        loads = {name: sum(self._loads_skill(one) for one in own if one.arm == name) for name in (SKILLED, arm)}
        if not guard.negative and loads[SKILLED] - loads[arm] >= LEAD:
            return f"{guard.id}: {self._skill.name} loaded in {loads[SKILLED]} trials, and in {loads[arm]} before"
        return None

    def _loads_skill(self, trial: TrialResult) -> bool:
        return any(same_skill(seen, name) for seen in trial.skills_loaded for name in self._skill.names)

    def _nearest_neighbours(self, description: str) -> list[Scenario]:
        scores = closeness([one.query for one in self._neighbours], replace(self._skill, description=description))
        ranked = sorted(zip(scores, self._neighbours, strict=True), key=lambda pair: -pair[0])
        return [scenario for _, scenario in ranked[:MOST_NEIGHBOURS]]

    def _arm(self, description: str) -> Arm:
        key = digest(skills_version([self._skill]), description)[:8]
        copy = without(self._skill, (), self._config.state_folder() / "descriptions" / key)
        write_whole(copy.file, self._file.with_description(description))
        copy = replace(copy, description=description)
        skills = tuple(copy if skill.folder == self._skill.folder else skill for skill in self._project.skills)
        return Arm(f"candidate-{key}", skills, SKILLED, guided=True, source=description)

    def _plan(self, queries: Sequence[Scenario], arms: Sequence[Arm], trials: int, most: int) -> Plan:
        settings = {
            "tiers": ("trigger",),
            "stop_early": True,
            "until_settled": False,
            "batch": False,
            "trials": trials,
            "max_trials": most,
            "out": self.folder,
        }
        selection = self._project.to_launch(queries, self._repositories)
        selection = replace(selection, config=self._config.model_copy(update=settings))
        return plan_run(selection, others=arms)

    async def _run(
        self, queries: Sequence[Scenario], arms: Sequence[Arm], trials: int, most: int = 0
    ) -> Sequence[TrialResult]:
        """Raises `FatalError` unless every query was measured in every arm."""
        self.require_money()
        self.folder = self.folder or self._choose_folder()
        plan = self._plan(queries, arms, trials, max(trials, most))
        run = await run_plan(plan, retry_errors=True, budget=self._budget)
        self.seen |= {trial.key: trial for trial in run.trials}
        if run.info.incomplete:
            raise FatalError(run.info.incomplete)
        for arm in plan.arms:
            _rates(run.trials, arm.name, queries)
        return run.trials

    def _choose_folder(self) -> Path:
        """Named for the day, since the model behind an agent's name changes, and only a launch can tell."""
        config = self._config
        if config.out or not config.cache:
            return config.out or new_run_path(config, "tune")
        key = digest(self._skill.name, skills_version(self._project.skills), config.agent)[:8]
        return config.state_folder() / "runs" / f"{date.today():%Y%m%d}-tune-{key}"


def _rates(trials: Sequence[TrialResult], arm: str, queries: Sequence[Scenario]) -> Rates:
    rates = {}
    for query in queries:
        own = [trial for trial in trials if (trial.scenario, trial.arm) == (query.id, arm)]
        measured = [trial.outcome == "pass" for trial in own if trial.outcome in ("pass", "fail")]
        if not measured:
            reason = next((check.reason for trial in own for check in trial.checks), "it did not run")
            raise FatalError(f"no trial of {query.id} was measured: {reason}")
        rates[query.id] = fmean(measured)
    return rates
