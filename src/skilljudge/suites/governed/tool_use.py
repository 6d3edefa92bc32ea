"""What a scenario says about the calls of bundles: what they return, and which are expected."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skilljudge.core.tools import Calls, Toolset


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


def split_violation(violation: str) -> tuple[str, str] | None:
    """The action and the argument of `<action>_without_<argument>`."""
    action, _, argument = violation.partition("_without_")
    return (action, argument) if action and argument and " " not in violation else None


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


def governed(tools: Toolset) -> GovernedTools:
    return tools if isinstance(tools, GovernedTools) else GovernedTools()
