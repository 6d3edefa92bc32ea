"""From a scenario to the checks that each of its trials gets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from skilljudge.checks.machine import machine_checks
from skilljudge.checks.skilled import companion_named, is_skilled_only, says_no_skill_loads
from skilljudge.checks.trigger import CompanionRead, NoSkillTried, SkillLoaded
from skilljudge.core.config import Config
from skilljudge.core.results.outcome import Outcome
from skilljudge.core.results.records import ScenarioInfo
from skilljudge.core.rules import SkillRule
from skilljudge.core.scenario import Assertion, Check, Grader, GradingContext, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.judge.base import Question
from skilljudge.judge.wording import question
from skilljudge.suites.governed.expect import bundle_checks
from skilljudge.suites.task.verifier import with_verifier


@dataclass(frozen=True)
class _Settled:
    """An outcome that does not depend on the trial."""

    outcome: Outcome

    def grade(self, context: GradingContext) -> Outcome:
        return self.outcome


@dataclass(frozen=True)
class Checklist:
    scenario: Scenario
    checks: tuple[Check, ...]
    questions: Mapping[str, Question]  # by check id: those that the judge decides, in place of their grader

    @property
    def exempt(self) -> bool:
        """No run without the skill could tell us anything."""
        return self.scenario.negative or all(check.skilled_only for check in self.checks)

    def info(self) -> ScenarioInfo:
        shared = {key: getattr(self.scenario, key) for key in ("id", "query", "skills", "negative", "tags")}
        return ScenarioInfo(**shared, category=self.scenario.category, exempt=self.exempt)


def build_checklist(scenario: Scenario, config: Config, skills: Sequence[Skill], names: Sequence[str]) -> Checklist:
    """`names` are those of the suite's skills, which are known from the scenarios even where `skills` are not."""
    names = tuple(dict.fromkeys((*names, *(bundle.name for bundle in scenario.tools.bundles))))
    triggers = with_verifier(scenario, _trigger_checks(scenario, skills, names))
    checks = [*triggers, *bundle_checks(scenario), *_machine_checks(scenario, config)]
    questions = {}
    for assertion in scenario.expected_behavior:
        asked = question(assertion)
        from_events = _from_events(assertion, scenario, skills, names)
        if from_events is None:
            questions[assertion.id] = asked
        by_wording = from_events is not None or is_skilled_only(assertion, (*names, *scenario.skills))
        by_wording = by_wording and not _all_bundles(scenario.skills, scenario)
        checks.append(
            Check(
                assertion.id,
                "trigger" if from_events else "behavior",
                assertion.text,
                from_events or _Settled(Outcome.broke("judge", "it gave no verdict on this assertion")),
                weight=assertion.weight,
                skilled_only=by_wording if assertion.skilled_only is None else assertion.skilled_only,
                forbids=asked.forbids,
                facet=assertion.facet,
            )
        )
    checks += (
        Check(f"u{number}", item.tier, item.text, _Settled(Outcome.skipped("unsupported", item.reason)))
        for number, item in enumerate(scenario.unsupported, 1)
    )
    return Checklist(scenario, tuple(checks), questions)


def _all_bundles(names: Sequence[str], scenario: Scenario) -> bool:
    """To use a bundle is to call its tool, and a baseline has that too."""
    return bool(names) and all(map(scenario.tools.named, names))


def _machine_checks(scenario: Scenario, config: Config) -> Iterator[Check]:
    rules = {rule.id or f"r{number}": rule for number, rule in enumerate(scenario.rules, 1)}
    for check in machine_checks(scenario, config):
        rule = rules.get(check.id)
        is_fair = isinstance(rule, SkillRule) and rule.skilled_only is None and _all_bundles(rule.skills, scenario)
        yield replace(check, skilled_only=False) if is_fair else check


def _trigger_checks(scenario: Scenario, skills: Sequence[Skill], names: Sequence[str]) -> Iterator[Check]:
    if scenario.negative:
        banned = " or ".join(scenario.must_not_load)
        text = f"Does not load the {banned} skill" if banned else "Loads none of the suite's skills"
        grader = NoSkillTried(scenario.must_not_load or tuple(names), whole_suite=not banned)
        check = Check("t1", "trigger", text, grader, skilled_only=True, forbids=True)
        yield (
            replace(check, text="Uses none of the skills on offer", facet="trigger")
            if scenario.tools.bundles and not banned
            else check
        )
        return
    for number, name in enumerate(scenario.skills, 1):
        if bundle := scenario.tools.named(name):
            yield Check(f"t{number}", "trigger", f"Calls the {name} tool", SkillLoaded(bundle.names), facet="trigger")
            continue
        aliases = (alias for skill in skills if name in skill.names for alias in skill.names)
        yield Check(
            f"t{number}", "trigger", f"Loads the {name} skill", SkillLoaded((name, *aliases)), skilled_only=True
        )


def _from_events(
    assertion: Assertion, scenario: Scenario, skills: Sequence[Skill], names: Sequence[str]
) -> Grader | None:
    if scenario.negative and says_no_skill_loads(assertion):
        return NoSkillTried(tuple(names))
    companion = companion_named(assertion, scenario.skills, skills)
    return CompanionRead(companion) if companion else None
