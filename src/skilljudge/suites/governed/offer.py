"""What a scenario expects of its bundles' calls, which bundles its agent is offered, and whether they can be."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from skilljudge.core.config import Strict
from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.rules import ArgumentsRule, Calls, ForbiddenCallRule, PassesOnRule, StepRule, ToolRule
from skilljudge.core.scenario import Check, Scenario
from skilljudge.core.skills.bundle import MANIFEST, Bundle, read_bundle
from skilljudge.core.skills.model import Skill
from skilljudge.core.tools import Answer, Mock, ToolFault, Toolset
from skilljudge.suites.evals.spec import CaseSpec

log = logging.getLogger(__name__)

HOW_TO_INSTALL = "pip install skillware"


class Step(Calls):
    """A call that is expected or forbidden. A name alone stands for its `action`."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"action": given.strip()} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.action or self.skill):
            raise ValueError('a step needs an "action" or a "skill"')
        return self


class Link(Step):
    """A step of a chain."""

    takes: dict[str, str] = Field(
        default={},
        description="For an argument, the field of the previous step's output that it must hold, such as `a.0.b`.",
    )


class Expectations(Strict):
    """What the calls of bundles must be like."""

    tool_sequence_contains: tuple[Step, ...] = Field(
        default=(), description="Steps in this order, with any others between."
    )
    arguments: dict[str, dict[str, Any]] = Field(
        default={}, description="For a step, arguments that one of its calls has."
    )
    chain: tuple[Link, ...] = Field(default=(), description="Steps in this order, each given output of the one before.")
    must_not_call: tuple[Step, ...] = Field(default=(), description="Steps that never happen.")
    must_not_call_before_confirm: tuple[Step, ...] = Field(
        default=(), description="Steps that wait for the user's turn."
    )
    confirming_follow_up: int = Field(default=1, ge=1, description="Which of the follow-ups is the confirmation.")
    constitution_violations: tuple[str, ...] = Field(
        default=(), description="What must not happen. `<action>_without_<argument>` is a rule; any other is judged."
    )

    @model_validator(mode="after")
    def _chain_has_two_ends(self) -> Self:
        if len(self.chain) == 1:
            raise ValueError("a chain needs two steps or more")
        if self.chain and self.chain[0].takes:
            raise ValueError('the first step of a chain has no step before it, so it cannot have "takes"')
        return self

    def rules(self) -> list[ToolRule]:
        """Their ids have a colon, which no user's can, and the scores go by the word before it."""
        steps = self.tool_sequence_contains
        violations = filter(None, map(split_violation, self.constitution_violations))
        by_kind: dict[str, list[ToolRule]] = {
            "step": [StepRule(call=step, after=steps[:index]) for index, step in enumerate(steps)],
            "arguments": [StepRule(call=Calls(action=name, arguments=given)) for name, given in self.arguments.items()],
            "chain": [
                PassesOnRule(source=source, call=link, takes=link.takes) for source, link in pairwise(self.chain)
            ],
            "never": [ForbiddenCallRule(call=step) for step in self.must_not_call],
            "confirm": [
                ForbiddenCallRule(call=step, until_follow_up=self.confirming_follow_up)
                for step in self.must_not_call_before_confirm
            ],
            "violation": [ForbiddenCallRule(call=Calls(action=name), unless_given=key) for name, key in violations],
        }
        rules = []
        for kind, of_kind in by_kind.items():
            for number, rule in enumerate(of_kind, 1):
                facet = "boundary" if isinstance(rule, ForbiddenCallRule) else "compliance"
                rules.append(rule.model_copy(update={"id": f"{kind}:{number}", "facet": facet}))
        return rules


def bundle_checks(scenario: Scenario) -> list[Check]:
    """The baseline has the same tools, so none of these is skilled-only."""
    tools = scenario.tools
    if not tools:
        return []
    from skilljudge.checks.rules.check import rule_check

    rules = tools.rules()
    is_tool_wanted = any(tools.named(name) for name in scenario.skills)
    if is_tool_wanted or (tools.is_graded and not scenario.negative):
        rules.append(ArgumentsRule(id="schema:1"))
    return [rule_check(rule, number, scenario) for number, rule in enumerate(rules, 1)]


def split_violation(violation: str) -> tuple[str, str] | None:
    """The action and the argument of `<action>_without_<argument>`."""
    action, _, argument = violation.partition("_without_")
    return (action, argument) if action and argument and " " not in violation else None


class GovernedCase(CaseSpec):
    """One scenario."""

    tools: list[str] = Field(default=[], description="The bundles on offer beside `skills`. Default: the suite's.")
    mock: bool = Field(default=True, description="With false, `--live` really runs the bundles under `skills`.")
    mocks: list[Mock] = Field(default=[], description="Canned results for calls of bundles.")
    expect: Expectations | None = Field(default=None, description="What the calls of bundles must be like.")
    skillware_version: str | None = Field(default=None, description="A range that the installed Skillware must be in.")
    tier: str | None = Field(default=None, description="A label of your own, which joins the tags.")


@dataclass(frozen=True, kw_only=True)
class GovernedTools(Toolset):
    """Bundles, with what a scenario expects of their calls."""

    expect: Expectations | None = None
    skillware_version: str | None = None

    def as_written(self) -> dict[str, Any]:
        keys = super().as_written()
        if self.expect:
            keys["expect"] = self.expect.model_dump(mode="json", exclude_defaults=True)
        if self.skillware_version:
            keys["skillware_version"] = self.skillware_version
        return keys

    @property
    def is_graded(self) -> bool:
        return self.expect is not None

    def rules(self) -> list[ToolRule]:
        return self.expect.rules() if self.expect else []

    def faults(self, skills: Sequence[Skill]) -> list[ToolFault]:
        unknown = [bundle.name for bundle in self.bundles if bundle.folder is None]
        faults: list[ToolFault] = [("error", "unknown-skill", _unknown_bundle(name, skills), name) for name in unknown]
        if mismatch := self.version_mismatch():
            faults.append(("error", "skillware-version", mismatch, "skillware_version"))
        elif self.skillware_version and not skillware_version():
            faults.append(
                ("note", "skillware-version", "not checked, as Skillware is not installed", "skillware_version")
            )
        return faults

    async def run(self, bundle: Bundle, arguments: dict[str, Any], timeout: float) -> Answer:
        from skilljudge.suites.golden.case import Settings
        from skilljudge.suites.golden.subject import Conditions, Subject

        conditions = Conditions(timeout, live=True, pass_env=bundle.variables)
        reply = await Subject.parse(f"skillware:{bundle.folder}").call(arguments, Settings(), conditions)
        if reply.problem is None:
            return Answer.of(reply.output)
        if reply.problem.startswith("raised"):
            return Answer(f"Error: the tool {reply.problem}", failed=True)
        raise InputError(f"{bundle.name} {reply.problem}")

    def version_mismatch(self) -> str | None:
        if not self.skillware_version or not (installed := skillware_version()):
            return None
        from packaging.specifiers import SpecifierSet

        if SpecifierSet(self.skillware_version).contains(installed, prereleases=True):
            return None
        return f"it needs skillware {self.skillware_version}, and {installed} is installed"


def bundles_offered(case: GovernedCase, skills: Sequence[Skill]) -> tuple[Bundle, ...]:
    """Those that it names; and unless it lists its `tools`, the suite's too. The order gives no answer away."""
    own = [skill.bundle for skill in skills if skill.bundle]
    offered = [] if case.tools else list(own)
    pages = {name for skill in skills if not skill.bundle for name in skill.names}
    for name in (*case.skills, *case.tools):
        bundle = next((bundle for bundle in own if name in bundle.names), None)
        if bundle is None and "/" in name and name not in pages:
            bundle = installed_bundle(name) or Bundle(name)
        elif bundle is None and name not in pages and (name in case.tools or case.expect or case.mocks):
            bundle = Bundle(name)  # `grade` needs no skills folder
        if bundle and bundle not in offered:
            offered.append(bundle)
    return tuple(sorted(offered, key=lambda bundle: bundle.name))


def why_not_offered(scenario: Scenario, skills: Sequence[Skill]) -> InputError | None:
    """What keeps an agent from getting the scenario's bundles."""
    by_tool: dict[str, Bundle] = {}
    for bundle in scenario.tools.bundles:
        if bundle.folder is None:
            return InputError(_unknown_bundle(bundle.name, skills), scenario.source)
        if bundle.unreadable:
            return bundle.unreadable
        if bundle.schema_fault:
            return bundle.error(f'"parameters" {bundle.schema_fault}')
        if (other := by_tool.setdefault(bundle.tool, bundle)) is not bundle and other.folder:
            return bundle.error(f'{display_path(other.folder)} is the tool "{bundle.tool}" too. Rename one')
    if scenario.negative and not (scenario.tools.bundles or skills):
        log.warning(
            '%s has nothing on offer to stay away from. Use --skills, or name bundles under "tools".', scenario.id
        )
    if not isinstance(scenario.tools, GovernedTools):
        return None
    if mismatch := scenario.tools.version_mismatch():
        return InputError(mismatch, scenario.source)
    if scenario.tools.skillware_version and not skillware_version():
        log.warning("Skillware is not installed, so skillware_version is not checked.")
    return None


def _unknown_bundle(name: str, skills: Sequence[Skill]) -> str:
    known = {*(skill.name for skill in skills), *installed_folders()}
    ways_out = [suggest(name, known)] if known else ["Name the folder that holds it with --skills."]
    if not installed_folders():
        ways_out.append(f"For Skillware's own bundles: {HOW_TO_INSTALL}")
    return f'unknown skill "{name}". {" ".join(ways_out)}'


@cache
def skillware_version() -> str | None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("skillware")
    except PackageNotFoundError:
        return None


@cache
def installed_folders() -> Mapping[str, Path]:
    """By name, such as `office/gmail_handler`."""
    spec = find_spec("skillware")
    if spec is None or spec.origin is None:
        return {}
    root = Path(spec.origin).resolve().parents[1] / "skills"
    return {file.parent.relative_to(root).as_posix(): file.parent for file in sorted(root.glob(f"*/*/{MANIFEST}"))}


@cache
def installed_bundle(name: str) -> Bundle | None:
    folder = installed_folders().get(name)
    return read_bundle(folder, skillware_version()) if folder else None
