"""How each scenario went, in brief or with all its proof, and the plan of `--dry-run`, for a terminal or a pipe."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Any

from rich.cells import chop_cells
from rich.console import Console
from rich.style import Style

from skilljudge.core.errors import display_path
from skilljudge.core.results.records import (
    BASELINE,
    PARTLY_GRADED,
    PERSON,
    SKILLED,
    CheckResult,
    CheckStatus,
    TrialResult,
)
from skilljudge.reports.console import one_line, print_rows, printable
from skilljudge.reports.wording import count, dollars, tallied

_STYLES = {"pass": "green", "fail": "red", "error": "yellow", "unverified": "yellow", "skipped": "dim"}
_TRIAL_STYLES = {"pass": "green", "fail": "red", PARTLY_GRADED: "yellow", "error": "yellow"}
_WORST_FIRST: tuple[CheckStatus, ...] = ("fail", "error", "unverified", "pass", "skipped")
_STATUS_WIDTH = len("unverified") + 1
_WORST_TRIAL_FIRST = ("fail", "error", PARTLY_GRADED, "pass")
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


def _in_series(trials: Sequence[TrialResult]) -> list[list[TrialResult]]:
    """Those of one scenario, agent and arm together."""
    return [list(group) for _, group in groupby(trials, lambda trial: (trial.scenario, trial.agent, trial.arm))]


def _worst(series: Sequence[TrialResult]) -> str:
    return min((trial.outcome for trial in series), key=_WORST_TRIAL_FIRST.index)


def _outcomes(series: Sequence[TrialResult]) -> str:
    statuses = [trial.outcome for trial in series]
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in _TRIAL_STYLES if status in statuses)
    return f"{len(series)} trials: {counts}"


def print_outcomes(console: Console, trials: Sequence[TrialResult]) -> None:
    """A line for each scenario. Last, next to the summary, come those that failed or broke, with the proof.

    The baseline is meant to fail, and the summary sets it beside the skilled arm, so there it shows only if it broke.
    """
    skilled = {(trial.scenario, trial.agent) for trial in trials if trial.arm == SKILLED}
    several_agents = len({trial.agent for trial in trials if trial.scenario}) > 1
    plain, explained = [], []
    for series in _in_series(trials):
        first, proof = series[0], _Page(console)
        if first.scenario is None:
            _add_unpaired(proof, series)
        else:
            _add_series(proof, series, _needs_attention)
        if proof.lines:
            explained.append((series, proof.lines))
        elif first.arm != BASELINE or (first.scenario, first.agent) not in skilled:
            plain.append(series)
    page = _Page(console)
    width = max((len(_worst(series)) for series in plain), default=0)
    page.lines += [_headline(page, series, width, several_agents) for series in plain]
    for series, lines in explained:
        page.lines += [""] if page.lines else []
        page.lines += [_headline(page, series, 0, several_agents), *lines]
    console.file.write("".join(f"{line}\n" for line in page.lines))


def _needs_attention(trial: TrialResult, check: CheckResult) -> bool:
    """The local judge leaves most checks open, and its reasons say little."""
    if check.status == "error":
        return True
    is_doubted = check.status == "unverified" and check.judge not in (None, "local")
    return trial.arm != BASELINE and (check.status == "fail" or is_doubted)


def _headline(page: _Page, series: Sequence[TrialResult], width: int, with_agent: bool) -> str:
    first, worst = series[0], _worst(series)
    if first.scenario is None:
        return page.styled("Not graded", "bold")
    asides = [first.agent] if with_agent else []
    if first.arm != SKILLED:
        asides.append(first.arm)
    if len(series) > 1:
        is_mixed = any(trial.outcome != worst for trial in series)
        asides.append(_outcomes(series) if is_mixed else count(len(series), "trial"))
    checks = [check for trial in series if trial.sound for check in trial.checks]
    if first.arm == BASELINE and (failed := _some(check.id for check in checks if check.status == "fail")):
        asides.append(f"fails {failed}")
    elif left_open := _some(check.id for check in checks if check.open):
        asides.append(f"{left_open} open")
    if skipped := _some(check.id for check in checks if _was_skipped(check) and not check.open):
        asides.append(f"{skipped} skipped")
    line = f"{page.styled(worst.upper().ljust(width), _TRIAL_STYLES[worst])}  {printable(first.scenario)}"
    return f"{line}  {page.styled(printable('(' + '; '.join(asides) + ')'), 'dim')}" if asides else line


def _was_skipped(check: CheckResult) -> bool:
    """Though it was asked for, and applied."""
    return check.status == "skipped" and check.skip not in ("not_asked", "not_applicable")


def skipped_rows(trials: Sequence[TrialResult]) -> list[tuple[str, str]]:
    """Why checks were skipped, each reason once."""
    checks = (check for trial in trials if trial.sound for check in trial.checks)
    reasons = Counter(one_line(check.reason, 600) for check in checks if _was_skipped(check)).most_common()
    texts = [f"{count(times, 'check')}: {reason}" for reason, times in reasons[:_MOST_NAMED]]
    if rest := sum(times for _, times in reasons[_MOST_NAMED:]):
        texts.append(f"and {rest} more, which --verbose lists")
    return [("Skipped", text) for text in texts]


def print_trials(console: Console, trials: Sequence[TrialResult]) -> None:
    """Every check that was asked for, with its proof."""
    page = _Page(console)
    for series in _in_series(trials):
        scenario, agent, arm = series[0].scenario, series[0].agent, series[0].arm
        if scenario is None:
            page.lines += ["", page.styled("Not graded", "bold")]
            _add_unpaired(page, series)
            continue
        page.lines += ["", page.styled(printable(scenario), "bold")]
        worst = _worst(series)
        outcome = _outcomes(series) if len(series) > 1 else worst.upper()
        reused = ", from the recorded baseline" if arm == BASELINE and all(trial.reused for trial in series) else ""
        page.add(f"{outcome}  ({agent}, {arm}{reused})", "", _TRIAL_STYLES[worst])
        _add_series(page, series, lambda _, check: check.skip != "not_asked")
    console.file.write("\n".join(page.lines[1:]) + "\n" * bool(page.lines))


def _add_status(page: _Page, status: str, text: str, label: str | None = None) -> None:
    page.add(text, f"  {label or status:{_STATUS_WIDTH}}", lead_style=_STYLES[status])


def _add_unpaired(page: _Page, series: Sequence[TrialResult]) -> None:
    for trial in series:
        _add_status(page, "error", trial.reason.removeprefix("input: "))


def _add_series(
    page: _Page, series: Sequence[TrialResult], is_shown: Callable[[TrialResult, CheckResult], bool]
) -> None:
    graded = [trial for trial in series if trial.sound]
    by_id: dict[str, list[CheckResult]] = {}
    for trial in graded:
        for check in trial.checks:
            by_id.setdefault(check.id, []).append(check)
    for results in by_id.values():
        if any(is_shown(series[0], check) for check in results):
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
    if plan["max_trials"] and series:
        trials += f"; more while a result is in doubt, up to {plan['max_trials']} for a scenario and arm"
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
