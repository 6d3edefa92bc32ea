"""One judge's verdicts on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from skilljudge.analysis.agreement import Agreement
from skilljudge.core.events import Usage
from skilljudge.core.results.labels import Label
from skilljudge.core.results.records import Outcome


@dataclass(frozen=True)
class Graded:
    row: Label
    outcome: Outcome

    @property
    def verdict(self) -> bool | None:
        return {"pass": True, "fail": False}.get(self.outcome.status)


@dataclass(frozen=True)
class Measurement:
    judge: str
    prompts: Path | None  # None: the built-in templates, or a judge that takes none
    graded: Sequence[Graded]
    usage: Usage = field(default_factory=Usage)

    @cached_property
    def agreement(self) -> Agreement:
        return Agreement.of((graded.row.label, graded.verdict) for graded in self.graded)

    @property
    def unjudged(self) -> list[Graded]:
        return [graded for graded in self.graded if graded.verdict is None]

    @property
    def broke(self) -> bool:
        """The judge gave no verdict at all, or was out of order on some row, so the figures do not describe it."""
        return len(self.unjudged) == len(self.graded) or any(each.outcome.fault == "judge" for each in self.graded)

    @property
    def disagreements(self) -> list[Graded]:
        """Worst first: false passes before false fails, and those that the judge was surest of before others."""
        wrong = (graded for graded in self.graded if graded.verdict is (not graded.row.label))
        return sorted(wrong, key=lambda graded: (graded.row.label, -graded.outcome.details.get("confidence", 1)))
