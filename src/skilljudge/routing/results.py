"""How a router's answers compare with what the cases expect."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from skilljudge.routing.model import Answer, Broken, Case, Choice

FORMAT_VERSION = 1
METRICS = ("exact_order", "top_one", "negative_rejection", "limit_compliance", "forced")


@dataclass(frozen=True)
class RoutedCase:
    """A case with its answer."""

    case: Case
    answer: Answer

    @cached_property
    def marks(self) -> Mapping[str, bool]:
        """Whether it meets each metric that applies to it. A broken answer counts in none."""
        return _marks(self.case, self.answer) if isinstance(self.answer, Choice) else {}

    @property
    def status(self) -> Literal["pass", "fail", "error"]:
        if isinstance(self.answer, Broken):
            return "error"
        return "pass" if all(self.marks.values()) else "fail"

    @property
    def reason(self) -> str:
        case, answer = self.case, self.answer
        if isinstance(answer, Broken):
            return answer.reason
        faults = []
        if not self.marks["exact_order"]:
            faults.append(f"expected {_listed(case.expected)}; got {_listed(answer.selected)}")
        if not self.marks["limit_compliance"]:
            faults.append(f"{len(answer.selected)} results, over the limit of {case.request.limit}")
        if not self.marks.get("forced", True):
            faults.append(f"expected rules to force {_listed(case.expected_forced)}; got {_listed(answer.forced)}")
        return "; ".join(faults)

    def as_json(self) -> dict[str, Any]:
        choice = self.answer if isinstance(self.answer, Choice) else None
        return {
            "id": self.case.id,
            "category": self.case.category,
            "query": self.case.request.query,
            "status": self.status,
            "reason": self.reason,
            "expected": self.case.expected,
            "expected_forced": self.case.expected_forced,
            "selected": choice and choice.selected,
            "forced": choice and choice.forced,
            "scores": choice and choice.scores,
        }


def _marks(case: Case, choice: Choice) -> dict[str, bool]:
    selected, expected = choice.selected, case.expected
    marks = {"limit_compliance": len(selected) <= case.request.limit}
    if expected:
        marks["exact_order"] = selected == expected if case.ordered else sorted(selected) == sorted(expected)
        marks["top_one"] = bool(selected) and selected[0] in (expected[:1] if case.ordered else expected)
    else:
        marks["exact_order"] = marks["negative_rejection"] = not selected
    if choice.forced is not None and (case.request.routes or case.expected_forced or choice.forced):
        marks["forced"] = choice.forced == case.expected_forced
    return marks


def _listed(keys: Sequence[str] | None) -> str:
    return ", ".join(keys) if keys else "nothing"


@dataclass(frozen=True)
class Tally:
    """The metrics of some cases."""

    results: Sequence[RoutedCase]

    @cached_property
    def statuses(self) -> Counter[str]:
        return Counter(result.status for result in self.results)

    def counts(self, metric: str) -> tuple[int, int]:
        """How many cases meet the metric, and how many it applies to."""
        marks = [result.marks[metric] for result in self.results if metric in result.marks]
        return sum(marks), len(marks)

    def by_category(self) -> dict[str, "Tally"]:
        groups = defaultdict(list)
        for result in self.results:
            groups[result.case.category].append(result)
        return {category: Tally(results) for category, results in groups.items()}

    def as_json(self) -> dict[str, Any]:
        counts = {metric: self.counts(metric) for metric in METRICS}
        return {
            "cases": len(self.results),
            "passed": self.statuses["pass"],
            "failed": self.statuses["fail"],
            "errors": self.statuses["error"],
            **{metric: met / total if total else None for metric, (met, total) in counts.items()},
            "counts": {metric: {"met": met, "of": total} for metric, (met, total) in counts.items()},
        }


EARLY_WARNING = "An offline router is an early warning. Only `skilljudge run` shows what an agent loads."


@dataclass(frozen=True)
class Routing:
    """The outcome of `route`."""

    router: str
    tally: Tally

    @property
    def exit_code(self) -> int:
        return 1 if self.tally.statuses["fail"] else 3 if self.tally.statuses["error"] else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "router": self.router,
            **self.tally.as_json(),
            "categories": {category: tally.as_json() for category, tally in self.tally.by_category().items()},
            "results": [result.as_json() for result in self.tally.results],
            "note": EARLY_WARNING,
        }
