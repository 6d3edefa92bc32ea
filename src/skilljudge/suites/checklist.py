"""From a scenario to the checks that each of its trials gets."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from skilljudge.checks.machine import machine_checks
from skilljudge.checks.skilled import companion_named, is_skilled_only, says_no_skill_loads
from skilljudge.checks.trigger import CompanionRead, NoSkillTried, SkillLoaded
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.mcp import plugin_server_names, server_and_tool
from skilljudge.core.results.records import Outcome
from skilljudge.core.rules import Rule, SkillRule
from skilljudge.core.scenario import Assertion, Check, Grader, GradingContext, Scenario
from skilljudge.core.skills.model import Skill
from skilljudge.judge.wording import question
from skilljudge.suites.governed.offer import bundle_checks
from skilljudge.suites.task.spec import with_verifier
from skilljudge.transcripts.formats.vendors import is_built_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Settled:
    """An outcome that does not depend on the trial."""

    outcome: Outcome

    def grade(self, context: GradingContext) -> Outcome:
        return self.outcome


def with_checks(scenario: Scenario, config: Config, skills: Sequence[Skill], names: Sequence[str]) -> Scenario:
    """`names` are those of the suite's skills, which are known from the scenarios even where `skills` are not."""
    names = tuple(dict.fromkeys((*names, *(bundle.name for bundle in scenario.tools.bundles))))
    checks = [
        *with_verifier(scenario, _trigger_checks(scenario, skills, names)),
        *bundle_checks(scenario),
        *_machine_checks(scenario, config, skills),
        *(_assertion_check(assertion, scenario, skills, names) for assertion in scenario.expected_behavior),
    ]
    for number, item in enumerate(scenario.unsupported, 1):
        checks.append(Check(f"u{number}", item.tier, item.text, _Settled(Outcome.skipped("unsupported", item.reason))))
    return replace(scenario, checks=tuple(checks))


def _assertion_check(assertion: Assertion, scenario: Scenario, skills: Sequence[Skill], names: Sequence[str]) -> Check:
    """For the judge, unless it is about the skill itself and the events can settle it."""
    asked = question(assertion)
    from_events = _from_events(assertion, scenario, skills, names)
    skilled_only, settled_by = assertion.skilled_only, "key"
    if skilled_only is None:
        is_about_skill = from_events is not None or is_skilled_only(assertion, (*names, *scenario.skills))
        skilled_only, settled_by = not _all_bundles(scenario.skills, scenario) and is_about_skill, "wording"
    check = Check(
        assertion.id,
        "behavior",
        assertion.text,
        _Settled(Outcome.broke("judge", "it gave no verdict on this assertion")),
        weight=assertion.weight,
        skilled_only=bool(skilled_only),
        skilled_only_by=None if skilled_only is None else settled_by,
        forbids=asked.forbids,
        facet=assertion.facet,
        question=asked,
    )
    return replace(check, tier="trigger", grader=from_events, question=None) if from_events else check


def _all_bundles(names: Sequence[str], scenario: Scenario) -> bool:
    """To use a bundle is to call its tool, and a baseline has that too."""
    return bool(names) and all(map(scenario.tools.named, names))


def _machine_checks(scenario: Scenario, config: Config, skills: Sequence[Skill]) -> Iterator[Check]:
    rules = {rule.id or f"r{number}": rule for number, rule in enumerate(scenario.rules, 1)}
    for check in machine_checks(scenario, config):
        rule = rules.get(check.id)
        if rule is None or rule.skilled_only is not None:
            yield check
        elif isinstance(rule, SkillRule) and _all_bundles(rule.skills, scenario):
            yield replace(check, skilled_only=False)
        elif _needs_a_plugin(rule, scenario, skills):
            yield replace(check, skilled_only=True)
        else:
            yield check


def _needs_a_plugin(rule: Rule, scenario: Scenario, skills: Sequence[Skill]) -> bool:
    """Whether it wants a tool of a server that only a plugin brings.

    A server's tools are not known until it runs, so the rule must name the server, and one that does not is warned of.
    """
    from skilljudge.checks.rules.check import tools_needed

    wanted = [tool for tool in tools_needed(rule) if not is_built_in(tool)]
    shared = [server.name for server in scenario.tools.servers]
    servers = [name for name in plugin_server_names(skills) if name not in shared] if wanted else []
    if any(server_and_tool(tool, servers) for tool in wanted):
        return True
    mocked = {tool.lower() for server in scenario.tools.servers for tool in server.spec.tools}
    for tool in wanted if servers else ():
        if not (tool in mocked or server_and_tool(tool, shared) or scenario.tools.named(tool)):
            cause = (
                f'a check wants the tool "{tool}". If the plugin brings it, no baseline can call it: '
                f'write "{servers[0]}__{tool}". If not, set "skilled_only" to false'
            )
            log.warning("%s", InputError(cause, scenario.source))
    return False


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
