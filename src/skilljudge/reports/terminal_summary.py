"""The end of the output of `run`, `baseline`, `grade` and `report`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from skilljudge.analysis.baseline import Verdict
from skilljudge.analysis.diagnosis import Kind, ScenarioResult
from skilljudge.analysis.economics import Economics
from skilljudge.analysis.gates import Comparison, Gate
from skilljudge.analysis.rates import FEWEST_SCENARIOS
from skilljudge.analysis.summary import AgentSummary, Summary
from skilljudge.reports import wording
from skilljudge.reports.console import one_line, print_hanging, print_rows, printable

_MOST_LISTED = 10
_COLOURS = {
    **dict.fromkeys(("helps", "discriminates", "pass"), "green"),
    **dict.fromkeys(("hurts", "never_loaded", "fail"), "red"),
    "exempt": "dim",
}
_DIAGNOSES: dict[Kind, str] = {
    "hurts": "The agent does worse with the skill.",
    "never_loaded": "The skill never loaded.",
    "both_fail": "The agent fails with the skill and without it.",
    "saturated": "The agent passes without the skill.",
    "undecided": "It is not clear yet whether the skill helps.",
    "helps": "The skill helps.",
}
_VERDICTS: dict[Verdict, str] = {
    "saturated": "The agent passes without the skill, so these show nothing of it.",
    "undecided": "It is not clear yet whether the agent needs the skill.",
    "discriminates": "The agent fails without the skill, so these can show what it adds.",
    "exempt": "These need no baseline.",
}
_ONLY_IN_FULL = ("Checks", "Gain", "Repeats")


def print_summary(console: Console, summary: Summary, verbose: bool = False) -> None:
    """For each agent: how its scenarios stand, then its figures. Last, what to know before trusting them."""
    for agent in summary.agents:
        if len(summary.agents) > 1:
            console.print()
            console.print(Text(printable(agent.agent), "bold underline"))
        results = summary.results_of(agent.agent)
        if agent.skilled:
            _print_diagnoses(console, results, verbose)
        else:
            _print_verdicts(console, [(id, result) for id, result in results if result.baseline])
        console.print()
        print_rows(console, _rows(agent, verbose))
        if agent.lifts:
            console.print()
            print_hanging(console, "", Text(wording.answer(summary, agent), "bold"))
    unlaunched = [scenario.id for scenario in summary.scenarios if scenario.baseline and not scenario.agents]
    print_rows(console, [("Exempt", ", ".join(unlaunched))] if unlaunched else [])
    for label, cost in (("Judging", summary.judging_cost), ("User", summary.user_cost)):
        if cost and (verbose or cost.known_usd):
            print_rows(console, [(label, f"cost {wording.cost(cost)}")])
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


def _print_diagnoses(console: Console, results: Sequence[tuple[str, ScenarioResult]], with_advice: bool) -> None:
    groups: dict[tuple[Kind, str], list[tuple[str, ScenarioResult]]] = {}
    for id, result in results:
        if result.diagnosis:
            advice = result.diagnosis.advice if with_advice else ""
            groups.setdefault((result.diagnosis.kind, advice), []).append((id, result))
    for kind, advice in sorted(groups, key=lambda key: list(wording.DIAGNOSES).index(key[0])):
        group = groups[kind, advice]
        console.print()
        title = Text(_DIAGNOSES[kind], f"bold {_COLOURS.get(kind, 'yellow')}")
        print_hanging(console, "", Text.assemble(title, " ", advice))
        width = min(36, max(len(id) for id, _ in group))
        for id, result in group[:_MOST_LISTED]:
            mark = " (provisional)" if result.diagnosis and result.diagnosis.provisional else ""
            print_hanging(console, "  ", Text(f"{one_line(id, 200):{width}}  {wording.grounds(result)}{mark}"))
        if len(group) > _MOST_LISTED:
            console.print(f"  and {len(group) - _MOST_LISTED} more, which `skilljudge report` lists")


def _print_verdicts(console: Console, results: Sequence[tuple[str, ScenarioResult]]) -> None:
    for verdict, sentence in _VERDICTS.items():
        group = [(id, result) for id, result in results if result.baseline == verdict]
        if group:
            console.print()
            print_hanging(console, "", Text(sentence, f"bold {_COLOURS.get(verdict, 'yellow')}"))
        for id, result in group:
            mark = " (provisional)" if result.baseline_provisional else ""
            print_hanging(console, "  ", Text(one_line(id, 200) + mark))
            if verdict == "undecided":
                print_hanging(console, "    ", Text(printable(result.baseline_reason), "dim"))


def _left_out(agent: AgentSummary) -> set[str]:
    """The figures that add little to the lines above them."""
    labels = set(_ONLY_IN_FULL)
    if all(lift.scenarios < FEWEST_SCENARIOS for lift in agent.lifts.values()):
        labels.add("Lift")
    if agent.triggers and not (agent.triggers.recall.failed or agent.triggers.precision.failed):
        labels.add("Triggers")
    return labels


def _rows(agent: AgentSummary, verbose: bool) -> list[tuple[str, str]]:
    left_out = set() if verbose else _left_out(agent)
    rows = [(label, text) for label, text in wording.figures(agent) if label not in left_out]
    several_models = len({row.model for row in agent.economics}) > 1
    for row in agent.economics:
        if spent := _spent(row) if verbose else _paid(row):
            name = f"{row.arm} on {row.model or 'an unknown model'}" if several_models else row.arm
            rows.append(("Spent", f"{name}: {spent}" if len(agent.economics) > 1 else spent))
    return rows


def _paid(row: Economics) -> str:
    return "" if row.cost.known_usd is None else wording.cost(row.cost) + _reused(row)


def _reused(row: Economics) -> str:
    return f"; {row.reused} of {row.trials} reused, not paid again" if row.reused else ""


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
    return text + _reused(row)
