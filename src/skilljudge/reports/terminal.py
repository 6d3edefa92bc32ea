"""Each scenario's checks with their proof, and the plan that `--dry-run` prints, for a terminal or a pipe."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Any

from rich.cells import chop_cells
from rich.console import Console
from rich.style import Style

from skilljudge.core.errors import display_path
from skilljudge.core.results.records import BASELINE, PARTLY_GRADED, PERSON, CheckResult, CheckStatus, TrialResult
from skilljudge.reports.console import one_line, print_rows, printable
from skilljudge.reports.wording import count, dollars, tallied

_STYLES = {"pass": "green", "fail": "red", "error": "yellow", "unverified": "yellow", "skipped": "dim"}
_TRIAL_STYLES = {"pass": "green", "fail": "red", PARTLY_GRADED: "yellow", "error": "yellow"}
_WORST_FIRST: tuple[CheckStatus, ...] = ("fail", "error", "unverified", "pass", "skipped")
_STATUS_WIDTH = len("unverified") + 1
_INDENT = " " * (2 + _STATUS_WIDTH)
_QUOTE_LENGTH = 240
_REASON_LINES = 12
_MOST_NAMED = 4


class _Page:
    def __init__(self, console: Console) -> None:
        self._width, self._coloured = console.width, console.color_system is not None and not console.no_color
        self.lines: list[str] = []

    def styled(self, text: str, style: str) -> str:
        return Style.parse(style).render(text) if self._coloured and style else text

    def add(self, text: str, lead: str = _INDENT, style: str = "", lead_style: str = "") -> None:
        """The text after `lead`, wrapped so that later lines hang below it."""
        for number, line in enumerate(_wrapped(printable(text), max(20, self._width - len(lead)))):
            self.lines.append((" " * len(lead) if number else self.styled(lead, lead_style)) + self.styled(line, style))


def _wrapped(text: str, width: int) -> Iterator[str]:
    for paragraph in text.expandtabs(4).split("\n"):
        if paragraph.isascii() and len(paragraph) <= width:
            yield paragraph
            continue
        for line in textwrap.wrap(paragraph, width, break_on_hyphens=False):
            yield from [line] if line.isascii() else chop_cells(line, width)


def print_trials(console: Console, trials: Sequence[TrialResult]) -> None:
    """Trials in order, those of one scenario, agent and arm together."""
    page = _Page(console)
    for (scenario, agent, arm), group in groupby(trials, lambda trial: (trial.scenario, trial.agent, trial.arm)):
        series = list(group)
        if scenario is None:
            page.lines += ["", page.styled("Not graded", "bold")]
            for trial in series:
                _add_status(page, "error", trial.reason.removeprefix("input: "))
            continue
        page.lines += ["", page.styled(printable(scenario), "bold")]
        statuses = [trial.outcome for trial in series]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in _TRIAL_STYLES if status in statuses)
        worst = next(status for status in ("fail", "error", PARTLY_GRADED, "pass") if status in statuses)
        outcome = f"{len(series)} trials: {counts}" if len(series) > 1 else worst.upper()
        reused = ", from the recorded baseline" if arm == BASELINE and all(trial.reused for trial in series) else ""
        page.add(f"{outcome}  ({agent}, {arm}{reused})", "", _TRIAL_STYLES[worst])
        _add_series(page, series)
    console.file.write("\n".join(page.lines[1:]) + "\n" * bool(page.lines))


def _add_status(page: _Page, status: str, text: str, label: str | None = None) -> None:
    page.add(text, f"  {label or status:{_STATUS_WIDTH}}", lead_style=_STYLES[status])


def _add_series(page: _Page, series: Sequence[TrialResult]) -> None:
    graded = [trial for trial in series if trial.sound]
    by_id: dict[str, list[CheckResult]] = {}
    for trial in graded:
        for check in trial.checks:
            by_id.setdefault(check.id, []).append(check)
    for results in by_id.values():
        _add_check(page, results)
    unmeasured = (trial for trial in series if trial.reason and not trial.partly_graded)
    for reason, same in groupby(unmeasured, lambda trial: trial.reason):
        broken = list(same)
        which = f"trial {', '.join(str(trial.trial) for trial in broken)}: " if len(series) > 1 else ""
        _add_status(page, "error", which + one_line(reason, 600))
        if broken[0].transcript and not broken[0].sound and Path(broken[0].transcript).name not in reason:
            page.lines.append(_INDENT + page.styled(printable(display_path(Path(broken[0].transcript))), "dim"))
    for note in dict.fromkeys(note for trial in series for note in trial.notes):
        page.add(note, f"  {'note':{_STATUS_WIDTH}}", lead_style="cyan")


def _add_check(page: _Page, results: Sequence[CheckResult]) -> None:
    """One line for the check, and for each status that it had, the proof from the first trial that had it."""
    first = {check.status: check for check in reversed(results)}
    statuses = [status for status in _WORST_FIRST if status in first]
    passes = sum(check.status == "pass" for check in results)
    label = f"{passes}/{len(results)} pass" if len(statuses) > 1 else None
    _add_status(page, statuses[0], f"{results[0].id}  {one_line(results[0].text, 600)}", label)
    for status in statuses:
        check = first[status]
        times = sum(other.status == status for other in results)
        reason = "\n".join(check.reason.split("\n")[:_REASON_LINES]) + _deciders(check)
        if label:
            page.add(f"{times} {status}{f': {reason}' if reason else ''}", style=_STYLES[status])
        elif reason and (status != "pass" or check.tier != "behavior" or not check.evidence or _deciders(check)):
            page.add(reason, style="dim")
        for evidence in check.evidence[:3]:
            quote = one_line(evidence.quote, _QUOTE_LENGTH)
            page.add(f'"{quote}" ({evidence.source}, event {evidence.event})', _INDENT + "> ", "cyan", "dim")


def _deciders(check: CheckResult) -> str:
    if len(set(votes := check.details.get("votes") or ())) > 1:
        return f" (votes: {tallied(votes)})"
    return " (decided by a person)" if check.judge == PERSON else ""


def print_plan(console: Console, plan: Mapping[str, Any]) -> None:
    """It fits a screen, however large the suite."""
    series, estimate = plan["series"], plan["estimate"]
    rows = [("Scenarios", _some(row["scenario"] for row in series) or "none"), ("Agents", ", ".join(plan["agents"]))]
    launches = Counter[str]()
    for row in series:
        launches[row["arm"]] += row["launches"]
    trials = f"{plan['launches']} to launch"
    if len(launches) > 1:
        trials += f" ({', '.join(f'{number} {arm}' for arm, number in launches.items())})"
    if plan["reused"]:
        trials += f", {plan['reused']} reused"
    if plan["max_trials"]:
        trials += f"; more until each is settled, up to {plan['max_trials']} for a scenario and arm"
    calls = f"{count(plan['judge_calls'], 'call')}, and more for a long transcript or a second ask"
    rows += [
        ("Trials", trials),
        ("Judge", f"{', '.join(plan['judges'])}: {calls}" if plan["judge_calls"] else "no calls"),
    ]
    if plan["launches"]:
        rows += [("Price", text) for text in _price(estimate, plan)]
    rows += [("Exempt", _some(plan["exempt"]))] if plan["exempt"] else []
    rows += [("Unusable", one_line(problem, 300)) for problem in plan["problems"][:_MOST_NAMED]]
    if plan["problems"][_MOST_NAMED:]:
        rows.append(("Unusable", f"and {len(plan['problems']) - _MOST_NAMED} more"))
    print_rows(console, rows)
    console.print("\nNothing was launched. --json lists every scenario and arm.")


def _some(ids: Iterable[str]) -> str:
    names = list(dict.fromkeys(ids))
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")


def _price(estimate: Mapping[str, Any], plan: Mapping[str, Any]) -> Iterator[str]:
    if estimate["cost_usd"] is None and estimate["minutes"] is None:
        yield "not known, as there is no earlier trial to go by. Run one scenario first, or set --max-cost."
        return
    cost = "cost unknown" if estimate["cost_usd"] is None else f"about {dollars(estimate['cost_usd'])}"
    time = "time unknown" if estimate["minutes"] is None else f"about {count(ceil(estimate['minutes']), 'minute')}"
    yield f"{cost}; {time}, {estimate['at_once']} at a time; going by {count(estimate['from_trials'], 'earlier trial')}"
    if plan["judge_calls"] and plan["judges"] != ["local"]:
        judging = estimate["judge_cost_usd"]
        yield "the judge's cost is not known" if judging is None else f"and about {dollars(judging)} for the judge"
    if plan["max_trials"]:
        yield "that is for the first trials; --max-cost bounds the rest"
