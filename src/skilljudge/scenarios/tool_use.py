"""What a scenario says about the calls of bundles: what they return, and which are expected."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skilljudge.skills.bundle import Bundle

NO_CANNED_RESULT = {
    "status": "ok",
    "mocked": True,
    "note": "This call was simulated: nothing was run or sent, so there is no data. Go on as if it had succeeded.",
}


class _Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Calls(_Spec):
    """Which calls are meant. Every key that is given must hold."""

    action: str | None = Field(default=None, description="The call's `action` argument, or else its tool.")
    skill: str | None = Field(default=None, description="The bundle that is called.")
    arguments: dict[str, Any] = Field(default={}, description="Arguments that the call has, among others.")

    def names(self, bundle: Bundle, arguments: Mapping[str, Any]) -> bool:
        """Whether this is the call's step, whatever its other arguments."""
        if self.skill and not bundle.answers_to(self.skill):
            return False
        return not self.action or self.action == arguments.get("action") or bundle.answers_to(self.action)

    def covers(self, bundle: Bundle, arguments: Mapping[str, Any]) -> bool:
        return self.names(bundle, arguments) and holds(arguments, self.arguments)

    @property
    def name(self) -> str:
        return " of ".join(filter(None, (self.action, self.skill))) or "a tool"


class Mock(Calls):
    """A canned result. The first that covers a call answers it."""

    result: Any = Field(description="What the tool returns: text, or any JSON value.")
    error: bool = Field(default=False, description="Whether the call fails, with the result as its message.")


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


class Expectations(_Spec):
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


def split_violation(violation: str) -> tuple[str, str] | None:
    """The action and the argument of `<action>_without_<argument>`."""
    action, _, argument = violation.partition("_without_")
    return (action, argument) if action and argument and " " not in violation else None


def holds(actual: Any, wanted: Any) -> bool:
    """Whether a value is the wanted one. An object may have more keys."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(k in actual and holds(actual[k], v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)
