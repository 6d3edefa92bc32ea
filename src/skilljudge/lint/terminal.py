"""What `check` found, for a terminal or a pipe."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from skilljudge.core.errors import display_path
from skilljudge.lint.check import Checked
from skilljudge.lint.findings import Finding, Level
from skilljudge.reports.console import one_line, open_console, print_hanging, printable
from skilljudge.reports.wording import count

_STYLES: dict[Level, str] = {"error": "bold red", "warning": "yellow", "note": "dim"}
_MOST_OF_A_KIND = 3
_MOST_ERRORS_OF_A_KIND = 20


def print_checked(checked: Checked, verbose: bool) -> None:
    """The worst come last, next to the count."""
    console = open_console()
    if verbose:
        _print_readings(console, checked)
    for level in reversed(_STYLES):
        by_code: dict[str, list[Finding]] = {}
        for finding in checked.findings:
            if finding.level == level:
                by_code.setdefault(finding.code, []).append(finding)
        for same in by_code.values():
            if verbose or len(same) == 1:
                _print_each(console, same)
            else:
                _print_group(console, same)
    found = [count(number, level) for level in _STYLES if (number := checked.count(level))]
    looked_at = f"{count(checked.skills, 'skill')}, {count(checked.scenarios, 'scenario')}"
    ignored = f"; {checked.ignored} ignored" if checked.ignored else ""
    console.print("\n" * bool(found) + f"{looked_at}: {', '.join(found) or 'nothing found'}{ignored}")


def _print_readings(console: Console, checked: Checked) -> None:
    unusual = [(id, each) for id, own in checked.readings.items() for each in own if not each.is_ordinary]
    if unusual:
        console.print("Assertions are read as requirements, but for these:")
        for id, reading in unusual:
            shown = one_line(f"{id} {reading.id} ({reading.summary}) {reading.text}", 200)
            console.print(Text(f"  {shown}"), soft_wrap=True)
        console.print()


def _place(finding: Finding) -> str:
    parts = (finding.path and display_path(finding.path), finding.line)
    return printable(":".join(str(part) for part in parts if part))


def _kind(finding: Finding) -> Text:
    return Text.assemble((finding.level, _STYLES[finding.level]), f" {finding.code}")


def _print_each(console: Console, findings: Sequence[Finding]) -> None:
    for finding in findings:
        place = f"{_place(finding)}: " if finding.path else ""
        console.print(Text.assemble(place, _kind(finding)), soft_wrap=True)
        print_hanging(console, "  ", Text(printable(finding.message)))


def _print_group(console: Console, same: Sequence[Finding]) -> None:
    """Findings of one code. Those with the same words share them."""
    console.print(Text.assemble(_kind(same[0]), f", {len(same):,} times"))
    most = _MOST_ERRORS_OF_A_KIND if same[0].level == "error" else _MOST_OF_A_KIND
    shown = same[:most] if len(same) > most + 1 else same
    for message in dict.fromkeys(finding.message for finding in shown):
        for finding in shown:
            if finding.message == message and finding.path:
                console.print(f"  {_place(finding)}", soft_wrap=True)
        print_hanging(console, "    ", Text(printable(message)))
    if len(shown) < len(same):
        console.print(f"  and {len(same) - len(shown):,} more, which --verbose lists")
