"""What a scenario expects of the calls of bundles, and the rules that this compiles to."""

from itertools import pairwise
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skilljudge.core.rules import ArgumentsRule, Calls, ForbiddenCallRule, PassesOnRule, StepRule, ToolRule
from skilljudge.core.scenario import Check, Scenario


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


class Expectations(BaseModel):
    """What the calls of bundles must be like."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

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
