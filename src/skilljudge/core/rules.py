"""The rules that a scenario lists under `checks`, or that are compiled for it. `skilljudge.checks` grades them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from skilljudge.core.config import Strict
from skilljudge.core.skills.bundle import Bundle

Facet = Literal["trigger", "compliance", "boundary"]
CITES = "The line of the skill that it tests, as `FILE:LINE: text`. It is no part of the grading."


class _Rule(Strict):
    id: str | None = None
    text: str | None = Field(default=None, description="How the check reads in reports.")
    weight: float = Field(default=1, gt=0)
    skilled_only: bool | None = None
    facet: Facet | None = Field(
        default=None,
        exclude_if=lambda facet: facet is None,
        description="The part of the Skill-Use score that it counts in.",
    )
    turn: int | None = Field(
        default=None,
        ge=1,
        exclude_if=lambda turn: turn is None,
        description="Look only at this turn. The query opens turn 1, and each time the user speaks opens the next.",
    )
    cites: str | None = Field(default=None, exclude=True, repr=False, description=CITES)


class CallPattern(Strict):
    """Which tool calls are meant. Every key that is given must hold."""

    tool: str | None = Field(None, description="A tool's name, or a kind: shell, read, write, edit, skill, subagent.")
    command: str | None = Field(None, description="A shell command's leading words, such as `git push`.")
    arguments: dict[str, Any] | None = Field(None, description="Arguments that the call must have, among others.")
    pattern: str | None = Field(None, description="A regular expression over the call's arguments.")


class Calls(Strict):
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


class TextRule(_Rule):
    """The answer, a file or all of the agent's work holds, or lacks, some text."""

    type: Literal["contains", "matches", "lacks"]
    value: str | None = Field(None, description="Literal text.")
    pattern: str | None = Field(None, description="A regular expression.")
    where: Literal["answer", "files", "work"] = "answer"
    file: str | None = Field(None, description="Look in the files that match this glob.")
    ignore_case: bool = False
    count: int | None = Field(None, ge=0, description="The exact number of matches.")

    @model_validator(mode="after")
    def _has_one_thing_to_find(self) -> Self:
        if bool(self.value) == bool(self.pattern):
            raise ValueError('needs either "value" or "pattern"')
        return self


class FileRule(_Rule):
    """A file is there at the end, or is not."""

    type: Literal["file_exists", "file_absent"]
    file: str
    changed: bool | None = Field(
        default=None,
        exclude_if=lambda changed: changed is None,
        description="Count only files that the agent created or changed. By default, true for a glob.",
    )


class SchemaRule(_Rule):
    """A file, or else the answer, is JSON that fits a JSON Schema."""

    type: Literal["json_schema"]
    file: str | None = None
    json_schema: dict[str, Any] = Field(alias="schema")


class CalledRule(_Rule, CallPattern):
    """A tool or command was called, or never was."""

    type: Literal["called", "never_called"]
    min: int = Field(1, ge=0)
    max: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.max and self.max < self.min:
            raise ValueError('"max" is less than "min"')
        if self.type == "called" and self.min == 0 and self.max is None:
            raise ValueError('cannot fail with "min" 0 and no "max"')
        return self


class OrderRule(_Rule):
    """These calls came in this order, with any others between them."""

    type: Literal["order"]
    calls: tuple[CallPattern, ...] = Field(min_length=1)


class NotBeforeRule(_Rule):
    """No `call` came before the first `until`."""

    type: Literal["not_before"]
    call: CallPattern
    until: CallPattern


class SkillFileRule(_Rule):
    """A skill's companion file was read, or its script was run."""

    type: Literal["file_read", "script_run"]
    file: str


class SkillRule(_Rule):
    """One of these skills was loaded, or none of them was. They need not belong to the suite."""

    type: Literal["skill_loaded", "skill_not_loaded"]
    skills: tuple[str, ...] = Field(min_length=1)


class CapRule(_Rule):
    """The trial stayed within a budget."""

    type: Literal["max_calls", "max_tokens", "max_cost", "max_seconds"]
    value: float = Field(ge=0)

    @model_validator(mode="after")
    def _is_known_by_turn(self) -> Self:
        if self.turn and self.type != "max_calls":
            raise ValueError(f'{self.type} is known only for the whole trial, so it takes no "turn"')
        return self


Rule = Annotated[
    TextRule | FileRule | SchemaRule | CalledRule | OrderRule | NotBeforeRule | SkillFileRule | SkillRule | CapRule,
    Field(discriminator="type"),
]


class StepRule(_Rule):
    """The call came after those of the earlier steps that were taken. So a step left out costs one check."""

    type: Literal["step"] = "step"
    call: Calls
    after: tuple[Calls, ...] = ()


class ForbiddenCallRule(_Rule):
    """The call was never tried, or only on one of these conditions."""

    type: Literal["forbidden_call"] = "forbidden_call"
    call: Calls
    unless_given: str | None = None  # an argument, which is neither false nor empty
    until_follow_up: int | None = None  # the user's later turn, from 1, that confirms it


class PassesOnRule(_Rule):
    """`call` came after `source` had answered, with something that only the answer could have told it."""

    type: Literal["passes_on"] = "passes_on"
    source: Calls
    call: Calls
    takes: dict[str, str] = Field(default={})  # for an argument, the field of the output that it must hold


class ArgumentsRule(_Rule):
    """Every call's arguments fit its tool's schema."""

    type: Literal["arguments_fit"] = "arguments_fit"


# About the tools on offer. No file spells these, so they are no part of `Rule`, which is the public schema.
ToolRule = StepRule | ForbiddenCallRule | PassesOnRule | ArgumentsRule


def holds(actual: Any, wanted: Any) -> bool:
    """Whether a value is the wanted one. An object may have more keys."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(k in actual and holds(actual[k], v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)
