"""How a router's answers compare with what the cases expect, as a document and for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skilljudge.reports.console import one_line, printable
from skilljudge.routing.model import Answer, Broken, Case, Choice

FORMAT_VERSION = 1
METRICS = ("exact_order", "top_one", "negative_rejection", "limit_compliance", "forced")

_HEADINGS = ("exact", "top one", "negative", "limit", "forced")
_MOST_SHOWN = 30
_INDENT = 6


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


def print_routing(console: Console, routing: Routing) -> None:
    """What went wrong, then the metrics by category."""
    tally = routing.tally
    wrong = [result for result in tally.results if result.status != "pass"]
    for result in wrong[:_MOST_SHOWN]:
        _print_case(console, result)
    if len(wrong) > _MOST_SHOWN:
        console.print(f"... and {len(wrong) - _MOST_SHOWN} more, which --json lists.")
    if wrong:
        console.print()
    console.print(_table(tally))
    console.print()
    totals = f"{tally.statuses['pass']} passed, {tally.statuses['fail']} failed"
    if errors := tally.statuses["error"]:
        totals += f", {errors} in error and in no rate"
    console.print(Text(f"Router {one_line(routing.router, 60)}: {totals}.", "bold"))
    console.print(Text(EARLY_WARNING.replace(". ", ".\n"), "dim"))


def _print_case(console: Console, result: RoutedCase) -> None:
    label = Text(result.status.upper().ljust(_INDENT), "red" if result.status == "fail" else "yellow")
    console.print(Text.assemble(label, one_line(result.case.id, 200)))
    lines = [Text(f'"{one_line(result.case.request.query, console.width - _INDENT - 2)}"', "dim")]
    lines.append(Text(printable(result.reason)))
    if isinstance(result.answer, Choice) and result.answer.scores:
        scores = ", ".join(f"{key} {score:.3g}" for key, score in result.answer.scores.items())
        lines.append(Text(f"scores: {printable(scores)}", "dim"))
    for line in lines:
        for part in line.wrap(console, console.width - _INDENT):
            part.rstrip()
            console.print(Text.assemble(" " * _INDENT, part))


def _table(tally: Tally) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("category", overflow="fold")
    for heading in (*_HEADINGS, "errors"):
        table.add_column(heading, justify="right", no_wrap=True)
    categories = tally.by_category()
    if len(categories) > 1:
        for category, part in categories.items():
            table.add_row(one_line(category, 40), *_cells(part))
    table.add_row("all", *_cells(tally), style="bold")
    table.add_row("", *(f"{met / total:.1%}" if total else "-" for met, total in map(tally.counts, METRICS)))
    return table


def _cells(tally: Tally) -> list[str]:
    counts = [f"{met}/{total}" if total else "-" for met, total in map(tally.counts, METRICS)]
    return [*counts, str(tally.statuses["error"])]
