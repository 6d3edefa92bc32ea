"""The end of the output of `run`, `baseline`, `grade` and `report`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from skilljudge.analysis.diagnosis import Kind, ScenarioResult
from skilljudge.analysis.economics import Economics
from skilljudge.analysis.gates import Comparison, Gate
from skilljudge.analysis.summary import AgentSummary, Summary
from skilljudge.reports import wording
from skilljudge.reports.console import one_line, print_hanging, print_rows, printable

_MOST_LISTED = 10
_COLOURS = {
    **dict.fromkeys(("helps", "discriminates", "pass"), "green"),
    **dict.fromkeys(("hurts", "never_loaded", "fail"), "red"),
    "exempt": "dim",
}


def print_summary(console: Console, summary: Summary) -> None:
    """For each agent: what to do about its scenarios, then its figures. Last, what to know before trusting them."""
    for agent in summary.agents:
        if len(summary.agents) > 1:
            console.print()
            console.print(Text(printable(agent.agent), "bold underline"))
        results = summary.results_of(agent.agent)
        if agent.skilled:
            _print_diagnoses(console, results)
        else:
            _print_verdicts(console, [(id, result) for id, result in results if result.baseline])
        console.print()
        print_rows(console, _rows(agent, [result for _, result in results]))
        if agent.lifts:
            console.print()
            print_hanging(console, "", Text(wording.answer(summary, agent), "bold"))
    unlaunched = [scenario.id for scenario in summary.scenarios if scenario.baseline and not scenario.agents]
    print_rows(console, [("Exempt", ", ".join(unlaunched))] if unlaunched else [])
    print_rows(console, [("Judging", f"cost {wording.cost(summary.judging_cost)}")] if summary.judging_cost else [])
    if summary.caveats:
        console.print()
    _print_notes(console, [caveat.text for caveat in summary.caveats])


def print_findings(
    console: Console,
    summary: Summary,
    comparisons: Sequence[Comparison],
    gates: Sequence[Gate],
    headlines: Sequence[str] = (),
) -> None:
    """What `report` says of a report that went to a file."""
    for headline in headlines:
        print_hanging(console, "", Text(printable(headline), "bold"))
    for agent in [] if headlines else summary.agents:
        name = f"{agent.agent}: " if len(summary.agents) > 1 else ""
        print_hanging(console, "", Text(printable(name + wording.answer(summary, agent)), "bold"))
    stopped = [f"The run stopped early: {summary.incomplete}"] if summary.incomplete else []
    _print_notes(console, [*stopped, *(caveat.text for caveat in summary.caveats)])
    for comparison in comparisons:
        print_hanging(console, "", Text(printable(wording.comparison(comparison))))
        for id, before, now, change in wording.changed(comparison)[:_MOST_LISTED]:
            print_hanging(console, "  ", Text(printable(f"{id}: {before} before; {now} now; {change}")))
    for gate in gates:
        print_hanging(console, f"{gate.verdict}: ", Text(printable(gate.reason), _COLOURS.get(gate.status, "yellow")))
        if gate.commands:
            console.print("To settle it, add trials and report again:")
        for command in gate.commands:
            console.print(f"  {printable(command)}", soft_wrap=True)


def _print_notes(console: Console, notes: Iterable[str]) -> None:
    for note in notes:
        print_hanging(console, "note: ", Text(printable(note), "yellow"))


def _print_diagnoses(console: Console, results: Sequence[tuple[str, ScenarioResult]]) -> None:
    groups: dict[tuple[Kind, str], list[tuple[str, ScenarioResult]]] = {}
    for id, result in results:
        if result.diagnosis:
            groups.setdefault((result.diagnosis.kind, result.diagnosis.advice), []).append((id, result))
    for kind, advice in sorted(groups, key=lambda key: list(wording.DIAGNOSES).index(key[0])):
        group = groups[kind, advice]
        console.print()
        title = Text(wording.DIAGNOSES[kind].capitalize() + ".", f"bold {_COLOURS.get(kind, 'yellow')}")
        print_hanging(console, "", Text.assemble(title, " ", advice))
        width = min(36, max(len(id) for id, _ in group))
        for id, result in group[:_MOST_LISTED]:
            mark = " (provisional)" if result.diagnosis and result.diagnosis.provisional else ""
            print_hanging(console, "  ", Text(f"{one_line(id, 200):{width}}  {wording.grounds(result)}{mark}"))
        if len(group) > _MOST_LISTED:
            console.print(f"  and {len(group) - _MOST_LISTED} more, which `skilljudge report` lists")


def _print_verdicts(console: Console, results: Sequence[tuple[str, ScenarioResult]]) -> None:
    if results:
        console.print()
    for id, result in results:
        mark = " (provisional)" if result.baseline_provisional else ""
        verdict = Text(f"{result.baseline:13}  ", _COLOURS.get(result.baseline or "", "yellow"))
        print_hanging(console, "", Text.assemble(verdict, one_line(id, 200), mark))
        if result.baseline_reason and result.baseline != "discriminates":
            print_hanging(console, " " * 15, Text(printable(result.baseline_reason), "dim"))


def _rows(agent: AgentSummary, results: Sequence[ScenarioResult]) -> list[tuple[str, str]]:
    rows = wording.figures(agent)
    if verdicts := [wording.verdict(result) for result in results if result.baseline]:
        rows.insert(len(agent.arms), ("Verdicts", wording.tallied(verdicts)))
    several_models = len({row.model for row in agent.economics}) > 1
    for row in agent.economics:
        if spent := _spent(row):
            name = f"{row.arm} on {row.model or 'an unknown model'}" if several_models else row.arm
            rows.append(("Spent", f"{name}: {spent}" if len(agent.economics) > 1 else spent))
    return rows


def _spent(row: Economics) -> str:
    each = []
    if row.mean_input_tokens is not None or row.mean_output_tokens is not None:
        each.append(f"{wording.tokens(row.mean_input_tokens)} tokens in, {wording.tokens(row.mean_output_tokens)} out")
    if row.mean_seconds is not None:
        each.append(wording.seconds(row.mean_seconds))
    if not each and row.cost.known_usd is None:
        return ""
    text = "cost unknown" if row.cost.known_usd is None else wording.cost(row.cost)
    if row.usd_per_pass is not None and row.trials > 1:
        text += f" ({wording.dollars(row.usd_per_pass)} a pass)"
    if each:
        text += f"; {', '.join(each)}{' a trial' if row.trials > 1 else ''}"
    if row.retries:
        text += f"; retries {row.retries}"
    return text + (f"; {row.reused} of {row.trials} reused, not paid again" if row.reused else "")
