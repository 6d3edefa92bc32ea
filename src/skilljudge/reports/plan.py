"""What `--dry-run` prints."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from skilljudge.reports.console import print_rows, printable
from skilljudge.reports.wording import count


def print_plan(console: Console, plan: Mapping[str, Any]) -> None:
    texts = (Column(title, overflow="fold") for title in ("Scenario", "Agent", "Arm"))
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("Trials", "Reused", "Judge"))
    table = Table(*texts, *numbers, box=None, pad_edge=False)
    for row in plan["series"]:
        table.add_row(*(printable(str(cell)) for cell in row.values()))
    console.print(table)
    console.print()
    trials = f"{plan['launches']} to launch" + (f", {plan['reused']} reused" if plan["reused"] else "")
    if plan["max_trials"]:
        trials += f"; more until each is settled, up to {plan['max_trials']} each"
    calls = f"{count(plan['judge_calls'], 'call')}, and more for a long transcript or a second ask"
    rows = [("Agents", ", ".join(plan["agents"])), ("Trials", trials)]
    rows += [("Judge", f"{', '.join(plan['judges'])}: {calls}" if plan["judge_calls"] else "no calls")]
    rows += [("Exempt", ", ".join(plan["exempt"]))] if plan["exempt"] else []
    print_rows(console, rows + [("Unusable", problem) for problem in plan["problems"]])
    console.print("\nNothing was launched.")
