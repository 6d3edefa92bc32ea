"""The report for a pull request or a step summary."""

from collections.abc import Iterable, Iterator, Sequence

from skilljudge.analysis.summary import AgentSummary
from skilljudge.core.results.records import PERSON
from skilljudge.reports import wording
from skilljudge.reports.markdown_text import escaped, fenced
from skilljudge.reports.report import Report, explain, publishable

_MOST_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536
_MOST_ROWS = 100
_LONGEST_CELL = 300
_LONGEST_FAILURE = 3_000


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
    for agent in summary.agents:
        name = f"{_text(agent.agent)}: " if len(summary.agents) > 1 else ""
        yield f"**{name}{_text(wording.answer(summary, agent))}**"
    yield from (f"> {_text(caveat.text)}" for caveat in report.caveats)
    yield from (f"**Gate: {gate.status}.** {_text(gate.reason)}" for gate in report.gates)
    if report.earlier:
        yield f"### Against {_text(report.earlier)}"
    for comparison in report.comparisons:
        yield f"Agent {_text(wording.comparison(comparison))}"
        yield from _table(("Scenario", "Before", "Now", "Change"), wording.changed(comparison))
    for agent in summary.agents:
        yield from _agent(report, agent)
    if breakages := report.breakages():
        yield "### What broke"
        yield from _table(("Reason", "Trials"), [(reason, str(trials)) for reason, trials in breakages])
    judges = list(report.judges.items())
    if decided := sum(check.judge == PERSON for trial in report.trials for check in trial.checks):
        judges.append(("a person", f"decided {wording.count(decided, 'check')}"))
    yield from _table(("Judge", "How far to trust it"), judges)
    yield from _failures(report)


def _agent(report: Report, agent: AgentSummary) -> Iterator[str]:
    yield f"### {_text(agent.agent)}"
    yield from _table(("Measure", "Result, with its 95% interval"), report.figures(agent))
    results = [(scenario.id, result) for scenario, result in report.summary.results() if result.agent == agent.agent]
    results.sort(key=lambda pair: wording.urgency(pair[1]))
    rows = [
        (
            id,
            wording.fraction(result.trials),
            wording.fraction(result.without_skills),
            wording.verdict(result),
            wording.diagnosis(result.diagnosis),
        )
        for id, result in results
    ]
    named = ("Case", "Passed") if report.is_golden else ("Scenario", "Skilled")
    yield from _table((*named, "Baseline", "Baseline verdict", "Diagnosis"), rows)
    weak = [
        (id, check, diagnosis)
        for id, result in results
        for check in result.checks
        if (diagnosis := check.diagnosis) and diagnosis.kind in ("hurts", "both_fail", "saturated")
    ]
    rows = [
        (
            id,
            check.text,
            wording.fraction(check.skilled),
            wording.fraction(check.baseline),
            wording.diagnosis(diagnosis),
        )
        for id, check, diagnosis in weak
    ]
    yield from _table(("Scenario", "Check to look at", "Skilled", "Baseline", "Diagnosis"), rows)
    diagnoses = [*(result.diagnosis for _, result in results), *(diagnosis for *_, diagnosis in weak)]
    found = dict.fromkeys((diagnosis.kind, diagnosis.advice) for diagnosis in diagnoses if diagnosis)
    if found:
        yield "\n".join(f"- **{wording.DIAGNOSES[kind].capitalize()}.** {_text(advice)}" for kind, advice in found)
    if report.is_golden:
        return
    costs = [(row.model or wording.UNKNOWN, row.arm, *wording.economics(row)) for row in agent.economics]
    yield from _table(("Model", "Arm", *wording.ECONOMICS_HEADINGS), costs)


def _failures(report: Report) -> Iterator[str]:
    trials = [trial for trial in report.trials if trial.arm == "skilled" and trial.status == "fail"]
    if trials:
        yield "### Failed" if report.is_golden else "### Failed with the skills"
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
    yield "\n".join([line(headings[n] for n in shown), line("---" for _ in shown), *body])
    if len(rows) > _MOST_ROWS:
        yield f"And {len(rows) - _MOST_ROWS} more, in the HTML report."


def _text(text: str, longest: int = 1_000) -> str:
    return escaped(_clipped(text, longest))


def _clipped(text: str, longest: int) -> str:
    clean = publishable(text)
    return clean if len(clean) <= longest else clean[:longest] + "..."
