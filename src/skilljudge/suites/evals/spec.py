"""Our own format, as it is written. Every dialect's case is checked against it, and the JSON Schema comes from it."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skilljudge.core.config import Strict
from skilljudge.core.mcp import ServerSpec
from skilljudge.core.rules import CITES, Facet, Rule
from skilljudge.core.user import DEFAULT_USER_TURNS

CHECK_ID = r"^\w[\w.-]{0,63}$"

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Spec(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class AssertionSpec(_Spec):
    """A claim with options."""

    text: str = Field(description="The claim.")
    id: str | None = Field(default=None, pattern=CHECK_ID, description="Its name in results. Default: b1, b2, ...")
    weight: Positive = Field(default=1, description="How much it counts in a score.")
    forbids: bool | None = Field(
        default=None, description="Whether it is a prohibition. Default: told from the wording."
    )
    skilled_only: bool | None = Field(default=None, description="Whether only an agent with the skill could pass it.")
    pass_examples: list[str] = Field(default=[], description="What the judge should pass.")
    fail_examples: list[str] = Field(default=[], description="What the judge should fail.")
    facet: Facet | None = Field(default=None, description="The part of the Skill-Use score that it counts in.")
    cites: str | None = Field(default=None, description=CITES)


class FileSpec(_Spec):
    """A file with a place of its own in the workspace."""

    path: str = Field(description="Where it lies in the workspace.")
    source: str | None = Field(default=None, description="The file or folder to copy. Default: `path`.")
    content: str | None = Field(default=None, description="The file's text, in place of a source.")


class RepositorySpec(Strict):
    """A git repository at one commit."""

    source: str = Field(description="A git URL, or a folder. A relative path counts from the project's top.")
    ref: str = Field(default="HEAD", pattern=r"^[^\s:+*-][^\s:*]*$", description="A branch, a tag or a commit.")


class AnswerSpec(Strict):
    """A scripted answer."""

    when: str = Field(description="A regular expression. The answer is sent only to a question that it matches.")
    say: str = Field(description="The answer.")


class UserSpec(Strict):
    """Who answers the agent's questions."""

    answers: list[AnswerSpec] = Field(default=[], description="Scripted answers.")
    brief: str | None = Field(default=None, description="What the user wants and knows. A model answers the rest.")
    max_turns: int = Field(default=DEFAULT_USER_TURNS, ge=1, description="How often the user answers.")

    @model_validator(mode="after")
    def _has_something_to_say(self) -> Self:
        if not self.answers and not self.brief:
            raise ValueError('"user" needs "answers" or a "brief"')
        return self


class CaseSpec(_Spec):
    """One scenario."""

    query: str = Field(description="The user's message, sent unchanged.")
    id: str | int | None = Field(
        default=None, description="In a file of many cases, the last part of the scenario's id."
    )
    name: str | None = Field(default=None, description="For readers. A case with no `id` gets one from its name.")
    description: str | None = Field(default=None, description="For readers.")
    skills: list[str] = Field(default=[], description="The skills that must load.")
    negative: bool = Field(default=False, description="A negative control: none of the suite's skills may load.")
    expected_behavior: list[str | AssertionSpec] = Field(default=[], description="Claims for the judge, one each.")
    machine_checkable: list[str] = Field(default=[], description="Prose that names a toolchain. It is never executed.")
    checks: list[Rule] = Field(default=[], description="Rules over the answer, the files and the tool calls.")
    repository: RepositorySpec | str | None = Field(default=None, description="What the workspace is a checkout of.")
    files: list[str | FileSpec] = Field(default=[], description="Files and folders that the workspace starts with.")
    setup: list[str] = Field(default=[], description="Shell commands, run in the workspace before the agent starts.")
    follow_ups: list[str] = Field(default=[], description="Further user turns, each sent after the agent has answered.")
    user: UserSpec | None = Field(default=None, description="Who answers the agent's questions.")
    mcp_servers: dict[str, ServerSpec] = Field(default={}, description="MCP servers that every arm gets, by name.")
    packages: list[str] = Field(default=[], description="Packages that a machine check may install. Globs are allowed.")
    tags: list[str] = Field(default=[], description="Labels of your own.")
    timeout: Positive | None = Field(default=None, description="Seconds that a trial may take.")
    max_turns: int | None = Field(
        default=None, ge=1, description="Turns that a trial may take, where the agent has a limit."
    )
