"""The terminal report of `route`."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skilljudge.reports.console import one_line, printable
from skilljudge.routing.model import Choice
from skilljudge.routing.results import EARLY_WARNING, METRICS, RoutedCase, Routing, Tally

_HEADINGS = ("exact", "top one", "negative", "limit", "forced")
_MOST_SHOWN = 30
_INDENT = 6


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
