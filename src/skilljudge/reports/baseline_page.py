"""The page that a reviewer reads in a pull request: what agents make of a scenario without the skills."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote

from skilljudge.analysis.baseline import baseline_verdict
from skilljudge.core.results.records import CheckResult
from skilljudge.core.results.run_folder import BaselineRecord
from skilljudge.reports.markdown import escaped, fenced

MARKER = "<!-- skilljudge baseline"

_ADVICE = {
    "discriminates": "The scenario measures something.",
    "saturated": "The agent does this without help. Retire or sharpen the scenario.",
    "undecided": "Run more trials, or sharpen the scenario.",
}
_SETTLE = "`baseline --reuse` with a stronger `--judge` settles the open checks, and launches nothing."


def baseline_page(records: Mapping[str, BaselineRecord]) -> str:
    """One scenario's records, each under its folder's path as seen from the page."""
    newest = max(records.values(), key=lambda record: record.date)
    blocks = [
        f"{MARKER}: written by `skilljudge baseline`, which replaces edits -->",
        f"# Baseline of {escaped(newest.scenario)}",
        "The query, sent with none of the suite's skills installed:",
        fenced(newest.query),
    ]
    for folder, record in records.items():
        blocks += _section(folder, record, record.query != newest.query)
    return "\n\n".join(blocks) + "\n"


def _section(folder: str, record: BaselineRecord, other_query: bool) -> Iterator[str]:
    verdict = baseline_verdict(record.trials, record.asked)
    yield f"## {escaped(record.agent)}: {verdict.verdict}{' (provisional)' * verdict.provisional}"
    advice = _SETTLE if verdict.open and verdict.broken else _ADVICE[verdict.verdict]
    yield f"{verdict.reason[0].upper()}{verdict.reason[1:]}. {advice}"
    if any(trial.scripted for trial in record.trials):
        yield "**The model was scripted.** This says nothing of how a real model behaves."
    if other_query:
        yield "**Stale:** this was recorded for an earlier query."
    facts = (record.agent, record.model or "unknown", ", ".join(record.judges) or "none", f"{record.date:%Y-%m-%d}")
    yield f"| Agent | Model | Judge | Date |\n|---|---|---|---|\n| {' | '.join(map(escaped, facts))} |"

    yield "### Checks"
    for check in record.trials[0].checks:
        results = [(trial.trial, own) for trial in record.trials for own in trial.checks if own.id == check.id]
        yield f"**{escaped(check.id)}.** {escaped(check.text)}"
        yield "- Needs the skill, so it does not count here." if check.skilled_only else _results(results)

    yield "### Answers without the skill"
    shown: dict[str, int] = {}
    for trial in record.trials:
        answer = record.answers.get(trial.trial, "")
        title = f"Trial {trial.trial} ({trial.outcome}, [transcript]({quote(f'{folder}/{trial.transcript}')}))"
        notes = "".join(f" {escaped(note)}" for note in trial.notes)
        if shown.setdefault(answer, trial.trial) != trial.trial:
            yield f"{title}: the same as trial {shown[answer]}.{notes}"
        else:
            yield f"{title}:{notes}\n\n{fenced(answer)}" if answer else f"{title}: no answer.{notes}"


def _results(results: list[tuple[int, CheckResult]]) -> str:
    """A bullet for each distinct result, naming the trials that had it."""
    alike: dict[str, list[int]] = {}
    for number, check in results:
        text = f"**{check.status}**{f': {escaped(check.reason)}' if check.reason else ''}"
        text += "".join(f"\n  > {escaped(item.quote)} ({item.source}, event {item.event})\n" for item in check.evidence)
        alike.setdefault(text.rstrip(), []).append(number)
    return "\n".join(f"- Trial{'s' * (len(ns) > 1)} {', '.join(map(str, ns))}: {text}" for text, ns in alike.items())
