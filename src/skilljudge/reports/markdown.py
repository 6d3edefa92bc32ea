"""The report for a pull request or a step summary. Users' text stays text in it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from skilljudge.analysis.diagnosis import ScenarioResult
from skilljudge.analysis.rates import NO_TRIALS
from skilljudge.analysis.summary import AgentSummary
from skilljudge.core.results.records import PERSON, SKILLED
from skilljudge.reports import wording
from skilljudge.reports.console import printable
from skilljudge.reports.outline import Block
from skilljudge.reports.report import Report, explain, publishable

_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
_MOST_ROWS = 100
_LONGEST_CELL = 300
_LONGEST_FAILURE = 3_000
_LONGEST_DIFF = 8_000
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!]")
# GitHub makes links and notifications of these even when they are escaped, but not across a zero-width space.
_LINKED = re.compile(r"[@#](?=\w)|:(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def render(report: Report) -> str:
    blocks = list(_blocks(report))
    room = _MOST_CHARACTERS
    for number, block in enumerate(blocks):
        room -= len(block) + 2
        if room < 0:
            blocks[number:] = ["The rest does not fit in a comment. The HTML report has all of it."]
            break
    return "\n\n".join(blocks) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    summary = report.summary
    yield f"## skilljudge: {_text(report.name)}"
    yield from (f"**{_text(headline)}**" for headline in report.headlines)
    for agent in [] if report.headlines else summary.agents:
        name = f"{_text(agent.agent)}: " if len(summary.agents) > 1 else ""
        yield f"**{name}{_text(wording.answer(summary, agent))}**"
    yield from (f"> {_text(caveat.text)}" for caveat in report.caveats)
    for gate in report.gates:
        yield f"**Gate: {gate.verdict}.** {_text(gate.reason)}"
        if gate.commands:
            yield fenced(publishable("\n".join(gate.commands)))
    for block in report.outline:
        yield from _laid_out(block)
    if report.earlier:
        yield f"### Against {_text(report.earlier)}"
    for comparison in report.comparisons:
        yield f"Agent {_text(wording.comparison(comparison))}"
        yield from _table(("Scenario", "Before", "Now", "Change"), wording.changed(comparison))
    for agent in summary.agents if report.run.info.baseline_trials or not report.headlines else ():
        yield from _agent(report, agent)
    if breakages := report.breakages():
        yield "### What broke"
        yield from _table(("Reason", "Trials"), [(reason, str(trials)) for reason, trials in breakages])
    if left_open := report.open_checks():
        yield "### Open checks"
        yield from _table(("Scenario", "Check", "Trials"), [(*check, str(trials)) for check, trials in left_open])
    judges = list(report.judges.items())
    if decided := sum(check.judge == PERSON for trial in report.trials for check in trial.checks):
        judges.append(("a person", f"decided {wording.count(decided, 'check')}"))
    yield from _table(("Judge", "How far to trust it"), judges)
    if not report.headlines:
        yield from _failures(report)


def _laid_out(block: Block) -> Iterator[str]:
    if block.kind == "table":
        yield from _table(block.rows[0], block.rows[1:])
    elif block.kind == "code":
        yield fenced(_clipped(block.text, _LONGEST_DIFF), "diff")
    else:
        yield {"heading": "### {}", "finding": "**{}**", "text": "{}", "quote": "> {}"}[block.kind].format(
            _text(block.text)
        )


def _agent(report: Report, agent: AgentSummary) -> Iterator[str]:
    yield f"### {_text(agent.agent)}"
    yield from _table(("Measure", "Result, with its 95% interval"), report.figures(agent))
    results = sorted(report.summary.results_of(agent.agent), key=lambda pair: wording.urgency(pair[1]))
    arms = list(agent.arms)
    headings = [wording.arm_heading(arm) if report.run.info.tests_skills else "Passed" for arm in arms]
    rows = [
        (id, *_counts(result, arms), wording.verdict(result), wording.diagnosis(result.diagnosis))
        for id, result in results
    ]
    yield from _table((report.run.info.row_name.capitalize(), *headings, "Baseline verdict", "Diagnosis"), rows)

    diagnoses = [result.diagnosis for _, result in results if result.diagnosis]
    rows = []
    for id, result in results:
        for check in result.checks:
            if check.diagnosis and check.diagnosis.kind in ("hurts", "both_fail", "saturated"):
                counts = [wording.fraction(check.arms.get(arm, NO_TRIALS)) for arm in arms]
                rows.append((id, check.text, *counts, wording.diagnosis(check.diagnosis)))
                diagnoses.append(check.diagnosis)
    yield from _table(("Scenario", "Check to look at", *headings, "Diagnosis"), rows)
    if found := dict.fromkeys((diagnosis.kind, diagnosis.advice) for diagnosis in diagnoses):
        yield "\n".join(f"- **{wording.DIAGNOSES[kind].capitalize()}.** {_text(advice)}" for kind, advice in found)
    if not report.run.info.tests_skills:
        return
    costs = [(row.model or wording.UNKNOWN, row.arm, *wording.economics(row)) for row in agent.economics]
    yield from _table(("Model", "Arm", *wording.ECONOMICS_HEADINGS), costs)


def _counts(result: ScenarioResult, arms: Sequence[str]) -> list[str]:
    return [wording.fraction(result.trials if arm == SKILLED else result.pair(arm).other) for arm in arms]


def _failures(report: Report) -> Iterator[str]:
    trials = [trial for trial in report.trials if trial.arm == SKILLED and trial.status == "fail"]
    if trials:
        yield f"### Failed{report.with_the_skills}"
    for trial in trials:
        text = "\n".join(explain(check) for check in trial.checks if check.status == "fail")
        title = _text(f"{trial.scenario}, {trial.agent}, trial {trial.trial}")
        yield f"**{title}**\n\n{fenced(_clipped(text, _LONGEST_FAILURE))}"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A column that has nothing to say is left out, as is a table with no rows."""
    shown = [n for n in range(len(headings)) if any(row[n] not in (wording.NOTHING, wording.UNKNOWN) for row in rows)]
    if not shown:
        return

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    body = [line(_text(row[n], _LONGEST_CELL) for n in shown) for row in rows[:_MOST_ROWS]]
    yield "\n".join([line(_text(headings[n]) for n in shown), line("---" for _ in shown), *body])
    if len(rows) > _MOST_ROWS:
        yield f"And {len(rows) - _MOST_ROWS} more, in the HTML report."


def _text(text: str, longest: int = 1_000) -> str:
    return escaped(_clipped(text, longest))


def _clipped(text: str, longest: int) -> str:
    clean = publishable(text)
    return clean if len(clean) <= longest else clean[:longest] + "..."


def escaped(text: str) -> str:
    """The text on one line, safe inside a paragraph or a table's cell."""
    return _LINKED.sub("\\g<0>\u200b", _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split()))))


def fenced(text: str, language: str = "text") -> str:
    """The text in a code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text.strip())}\n{fence}"
