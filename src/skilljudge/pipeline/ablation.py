"""The flow of `run --ablate`: the runner is given one arm after another, each without some parts of a skill."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from skilljudge.analysis.ablation import Findings, differs, missable_drops, search
from skilljudge.analysis.changes import FIRST_PAIRS, Change, compare
from skilljudge.core.concurrency import for_each
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import SKILLED, Ablation, ArmInfo, Section
from skilljudge.core.scenario import Arm, Selection
from skilljudge.core.skills.model import Skill, skills_version
from skilljudge.core.skills.sections import Part, parts_of, without
from skilljudge.pipeline.plan import Plan, Series, plan_run
from skilljudge.pipeline.runner import Runner
from skilljudge.pipeline.store import kept_trials

log = logging.getLogger(__name__)


def plan_ablation(selection: Selection, name: str) -> Plan:
    """Its series are the whole skill's first trials. What else is launched depends on how they go."""
    config = selection.config
    skill = next((skill for skill in selection.skills if name in skill.names), None)
    if skill is None:
        known = [skill.name for skill in selection.skills]
        way_out = suggest(name, known) if known else "No skills were found: name their folder with --skills."
        raise InputError(f'--ablate: unknown skill "{name}". {way_out}')
    if skill.bundle:
        raise InputError("--ablate takes a skill with a SKILL.md, and this is a bundle", skill.folder)
    if not (parts := parts_of(skill)):
        raise InputError("--ablate: there is nothing below the frontmatter to remove", skill.file)
    if len(set(config.agent)) > 1 or config.dataset in ("default", "extra"):
        raise InputError("--ablate takes one agent, with the skills. Name it with --agent.")
    scenarios = tuple(
        scenario
        for scenario in selection.scenarios
        if not (scenario.negative or scenario.environment.skills)
        and (not scenario.skills or any(one.rpartition(":")[2] in skill.names for one in scenario.skills))
    )
    if not scenarios:
        raise InputError(f"--ablate: none of these scenarios uses {skill.name}, so none could miss a part of it")
    config = config.model_copy(update={"trials": config.trials or FIRST_PAIRS, "until_settled": False})
    plan = plan_run(replace(selection, config=config, scenarios=scenarios))
    return replace(plan, schedule=_Ablation(plan, skill, parts))


class _Ablation:
    def __init__(self, plan: Plan, skill: Skill, parts: Sequence[Part]) -> None:
        self._plan, self._skill, self._parts = plan, skill, parts
        self._series = list(plan.series)
        self._arms: dict[str, Arm] = {}

    async def __call__(self, runner: Runner) -> None:
        self._runner, found = runner, Findings()
        tiers = self._plan.config.tiers
        checks = sum(check.tier in tiers for series in self._series for check in series.scenario.checks)
        try:
            await search(len(self._parts), checks, self._look, found)
        finally:
            arms = [ArmInfo.model_validate(arm, from_attributes=True) for arm in self._arms.values()]
            runner.run.describe(arms=(ArmInfo(name=SKILLED), *arms), ablation=self._record(found))

    async def _look(self, removed: Sequence[int], comparisons: float, focus: Change | None = None) -> list[Change]:
        arm, config = self._arm(removed), self._plan.config
        seen: dict[str, list[Change]] = {}

        def changes_of(series: Series) -> list[Change]:
            changes = compare(self._runner.trials_of(series), arm.name, comparisons)
            return [change for change in changes if focus is None or change.check == focus.check]

        async def settle(skilled: Series) -> None:
            def is_in_doubt(_: Series) -> bool:
                return any(change.wants_trials for change in changes_of(skilled)) and not has_differed()

            def has_differed() -> bool:
                return any(differs(one) for changes in (*seen.values(), changes_of(skilled)) for one in changes)

            if not has_differed() or not seen:
                cut = replace(skilled, arm=arm, kept=kept_trials(config, skilled.scenario, skilled.agent, arm))
                await self._runner.settle(skilled, [cut], is_in_doubt)
                seen[skilled.scenario.id] = changes_of(skilled)

        if focus:  # the scenario that told last time is tried first next time
            self._series.sort(key=lambda series: series.scenario.id != focus.scenario)
        await settle(self._series[0])
        if focus is None:
            await for_each(self._series[1:], settle, self._runner.jobs)
        return [change for changes in seen.values() for change in changes]

    def _arm(self, removed: Sequence[int]) -> Arm:
        key = digest(skills_version([self._skill]), list(removed))[:8]
        if (name := f"without-{key}") not in self._arms:
            parts = [self._parts[number] for number in removed]
            cut = without(self._skill, parts, self._plan.config.state_folder() / "ablations" / key)
            skills = tuple(cut if skill is self._skill else skill for skill in self._plan.selection.skills)
            source = "without " + "; ".join(part.heading for part in parts)
            self._arms[name] = Arm(name, skills, SKILLED, guided=True, source=source)
        return self._arms[name]

    def _record(self, found: Findings) -> Ablation:
        sections = []
        for number, part in enumerate(self._parts):
            proof = found.proof.get(number)
            where = {"arm": proof.arm, "scenario": proof.scenario, "check": proof.check} if proof else {}
            verdict = found.verdicts.get(number, "undecided")
            sections.append(
                Section(skill=self._skill.name, heading=part.heading, tokens=part.tokens, verdict=verdict, **where)
            )
        overall, in_one = missable_drops(found.together) or (None, None)
        return Ablation(sections=tuple(sections), missable_drop=overall, missable_drop_in_one_check=in_one)
