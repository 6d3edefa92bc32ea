"""What grading one check comes to."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from skilljudge.core.errors import Fault
from skilljudge.core.events import Evidence

CheckStatus = Literal["pass", "fail", "unverified", "error", "skipped"]
SkipCause = Literal[
    "not_applicable",  # a conditional check whose condition did not arise
    "not_asked",  # its tier or arm was left out
    "missing_tool",  # `--strict` makes this an error
    "unreadable",  # the transcript does not show it, or the judge cannot read the text
    "unsupported",  # nothing here can grade it
]


@dataclass(frozen=True)
class Outcome:
    """A status with its reason and its proof. A crashed check is a value too."""

    status: CheckStatus
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    by_absence: bool = False  # it rests on something not being in the transcript
    fault: Fault | None = None
    skip: SkipCause | None = None
    judge: str | None = None  # who decided a judged check
    screening: bool = False  # a screening judge decided it
    details: dict[str, Any] = field(default_factory=dict)  # JSON values: versions, votes, scores

    @classmethod
    def passed(cls, *evidence: Evidence, reason: str = "") -> Self:
        return cls("pass", reason, evidence)

    @classmethod
    def passed_by_absence(cls, reason: str) -> Self:
        return cls("pass", reason, by_absence=True)

    @classmethod
    def failed(cls, reason: str, *evidence: Evidence) -> Self:
        return cls("fail", reason, evidence, by_absence=not evidence)

    @classmethod
    def unverified(cls, reason: str) -> Self:
        return cls("unverified", reason)

    @classmethod
    def broke(cls, fault: Fault, reason: str) -> Self:
        return cls("error", f"{fault}: {reason}", fault=fault)

    @classmethod
    def refused(cls, what: str, evidence: Evidence) -> Self:
        """The agent tried what was required of it, and was not let."""
        return cls(
            "error", f"agent: the model asked for {what}, and the harness refused it", (evidence,), fault="agent"
        )

    @classmethod
    def skipped(cls, cause: SkipCause, reason: str) -> Self:
        return cls("skipped", reason, skip=cause)

    def with_details(self, **details: Any) -> Self:
        return replace(self, details={**self.details, **details})
