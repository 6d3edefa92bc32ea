"""What `review` shows of a check and of its transcript."""

from rich.console import Console
from rich.text import Text

from skilljudge.core.results.records import CheckResult, TrialResult
from skilljudge.judge.base import Passage, View
from skilljudge.reports.calibration import print_indented
from skilljudge.reports.console import one_line, printable

KEYS = """\
  p [QUOTE]  pass, with the agent's words that show it if you like
  f [QUOTE]  fail
  n          it does not apply
  a          agree with the verdict
  s          skip it for now (so does Enter)
  b          go back to the last check
  t          show the transcript, as a judge sees it
  q          quit; every decision is already saved"""

_ANSWER_LINES = 20
_COLOURS = {"pass": "green", "fail": "red"}


def print_trial(console: Console, trial: TrialResult, view: View) -> None:
    """The query and the start of the answer. The arm is left out, as it is for a judge."""
    console.print()
    console.rule(Text(one_line(trial.scenario or "", 70), "bold"), characters="=", style="dim")
    console.print("Query", style="bold")
    print_indented(console, one_line(view.query, 600))
    if answer := next((passage for passage in reversed(view.passages) if passage.role == "message"), None):
        lines = [line if len(line) <= 600 else f"{line[:600]}..." for line in answer.text.splitlines()]
        console.print("Last message", style="bold")
        print_indented(console, "\n".join(lines[:_ANSWER_LINES]))
        if len(lines) > _ANSWER_LINES or len(view.passages) > 1 or "\n".join(lines) != answer.text:
            print_indented(console, "(t shows the whole transcript)", "dim")
    if trial.ending == "limit":
        console.print("The run stopped at its limit, so it may not show all that it would have.", style="yellow")


def print_check(console: Console, check: CheckResult, place: str, doubt: str) -> None:
    console.print()
    console.print(Text.assemble((f"[{place}] {printable(check.id)}", "bold"), (f"  {doubt}" if doubt else "", "dim")))
    print_indented(console, check.text, "bold")
    if check.skip == "not_asked":
        return
    verdict = f"{check.judge}: {check.status}" if check.judge else check.status
    print_indented(
        console,
        verdict + (f", {one_line(check.reason, 600)}" if check.reason else ""),
        _COLOURS.get(check.status, "yellow"),
    )
    for evidence in check.evidence:
        print_indented(
            console, f'> "{one_line(evidence.quote, 400)}" ({evidence.source}, event {evidence.event})', "cyan"
        )


def print_view(console: Console, view: View) -> None:
    for passage in view.passages:
        console.print(_heading(passage), style="bold" if passage.own else "dim")
        console.file.write("".join(f"    {line}\n" for line in printable(passage.text).split("\n")))


def _heading(passage: Passage) -> str:
    return one_line(f"event {passage.event}: {passage.role} {passage.label}", 200)
