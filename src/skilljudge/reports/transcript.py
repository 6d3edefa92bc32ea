"""One transcript and what was extracted from it, for `show`; and a check beside its transcript, for `review`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from skilljudge.core.events import BlindSpot, Event, ToolCall, ToolResult
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import CheckResult, TrialResult
from skilljudge.judge.base import Passage, View
from skilljudge.reports.calibration import print_indented
from skilljudge.reports.console import one_line, open_console, printable

FORMAT_VERSION = 1

_LINES = 8  # of an event that is not the agent's or the user's words
_LINE_LENGTH = 200
_TITLES = {"message": "agent", "tool_call": "call", "tool_result": "result", "skill": "skill text"}
_STYLES = {"user": "bold cyan", "message": "bold green", "tool_call": "bold yellow", "file": "bold yellow"}
_UNSEEN: dict[BlindSpot, str] = {
    "tool_events": "tool calls",
    "file_contents": "the contents of patched files",
    "forced_loads": "a skill that the prompt forced",
    "subagent_calls": "what subagents did",
    "lost_events": "events that were dropped",
}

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


def show_document(facts: Facts) -> dict[str, Any]:
    """What `show --json` prints. A skill is listed without its plugin's name, which `skill_uses` keeps."""
    transcript = facts.transcript
    failed = (use.name for use in facts.skill_uses if use.outcome != "loaded")
    return {
        "format_version": FORMAT_VERSION,
        "format": transcript.format,
        "agent": transcript.agent,
        "model": transcript.model,
        "scripted": transcript.metadata.scripted if transcript.metadata else None,
        "ending": transcript.ending,
        "ending_reason": transcript.ending_reason,
        "query": transcript.query,
        "final_answer": transcript.final_answer,
        "skills_loaded": list(dict.fromkeys(name.rpartition(":")[2] for name in facts.loaded_names)),
        "skills_failed": list(dict.fromkeys(name.rpartition(":")[2] for name in failed)),
        "skill_uses": [
            {"name": use.name, "outcome": use.outcome, "how": use.how, "event": use.evidence.event}
            for use in facts.skill_uses
        ],
        "skills_offered": transcript.skills_offered,
        "files_read": list(dict.fromkeys(read.path for read in facts.reads)),
        "files": {path: file.content for path, file in facts.files.items()},
        "commands": [asdict(command) for command in facts.commands],
        "tool_calls": [_call_document(event, event.call) for event in facts.calls if event.call],
        "code_blocks": [
            {"language": block.language, "path": block.path, "code": block.code, "event": block.event}
            for block in facts.code_blocks
        ],
        "usage": asdict(transcript.usage),
        "seconds": transcript.seconds,
        "blind_spots": sorted(transcript.blind_spots),
        "unknown_events": sum(event.kind == "unknown" for event in facts.events),
    }


def _call_document(event: Event, call: ToolCall) -> dict[str, Any]:
    return {
        "name": call.name,
        "kind": call.kind,
        "arguments": call.arguments,
        "status": _status(call.result),
        "subagent": event.subagent,
        "event": event.number,
    }


def _status(result: ToolResult | None) -> str:
    return "unanswered" if result is None else "denied" if result.denied else "ok" if result.ok else "failed"


def print_transcript(facts: Facts, full: bool = False) -> None:
    """The events under the numbers that evidence cites, then what was extracted."""
    console = open_console()
    for event in facts.events:
        _print_event(console, facts, event, full)
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, lines in _summary(facts):
        if lines:
            table.add_row(label, Text(printable("\n".join(lines))))
    _print_trimmed(console, table)


def _print_trimmed(console: Console, block: Table | Padding) -> None:
    """Without the spaces that pad each line to the full width."""
    with console.capture() as captured:
        console.print(block)
    print("\n".join(line.rstrip(" ") for line in captured.get().split("\n")), end="", file=console.file)


def _print_event(console: Console, facts: Facts, event: Event, full: bool) -> None:
    title = Text(f"{event.number:>3} ", "dim")
    title = Text.assemble(title, (_TITLES.get(event.kind, event.kind), _STYLES.get(event.kind, "dim")))
    console.print(title.append(f" {one_line(_detail(facts, event), 200)}".rstrip()), soft_wrap=True)
    lines = event.text.strip("\n").split("\n")
    if not full and event.kind not in ("message", "user"):
        rest = [f"... {len(lines) - _LINES} more lines"] if len(lines) > _LINES + 1 else lines[_LINES:]
        lines = [line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}..." for line in lines[:_LINES] + rest]
    if any(lines):
        _print_trimmed(console, Padding(Text(printable("\n".join(lines)), overflow="fold"), (0, 0, 0, 4)))
    console.print()


def _detail(facts: Facts, event: Event) -> str:
    parts = [event.skill or event.path or (event.call.name if event.call else "")]
    if event.call and event.kind == ("tool_result" if event.call.result else "tool_call"):
        result = event.call.result
        parts.append(f"({_status(result)}{f', exit {result.exit_code}' if result and result.exit_code else ''})")
    if event.product and event.product.problem:
        parts.append(f"(not read: {event.product.problem})")
    elif event.kind == "file" and not event.product and facts.files[event.path or ""].content is None:
        parts.append("(content unknown)")
    return " ".join([*parts, "[subagent]" if event.subagent else ""])


def _summary(facts: Facts) -> Iterator[tuple[str, list[str]]]:
    transcript, usage = facts.transcript, facts.transcript.usage
    scripted = transcript.metadata and transcript.metadata.scripted
    yield (
        "Format",
        [", ".join(filter(None, (transcript.format, transcript.model, "scripted model" if scripted else "")))],
    )
    yield "Ending", [": ".join(filter(None, (transcript.ending, one_line(transcript.ending_reason or "", 300))))]
    uses = [f"{use.name}: {use.outcome} ({use.how}, event {use.evidence.event})" for use in facts.skill_uses]
    yield "Skills", uses or ["none seen"]
    yield "Read", list(dict.fromkeys(read.path for read in facts.reads))
    yield "Files", [f"{file.relative} (event {file.event})" for file in facts.files.values()]
    yield (
        "Commands",
        [f"{one_line(c.command, 55)} (exit {'?' if c.exit_code is None else c.exit_code})" for c in facts.commands],
    )
    yield (
        "Denied",
        [f"{e.call.name} (event {e.number})" for e in facts.calls if e.call and _status(e.call.result) == "denied"],
    )
    yield (
        "Code",
        [" ".join(filter(None, (b.language or "text", b.path, f"(event {b.event})"))) for b in facts.code_blocks],
    )
    figures = (
        ("{:,} tokens in", usage.input_tokens),
        ("{:,} of them cached", usage.cached_tokens),
        ("{:,} out", usage.output_tokens),
        ("${:.4f}", usage.cost_usd),
        ("{:.1f} s", transcript.seconds),
    )
    yield "Usage", [", ".join(form.format(value) for form, value in figures if value is not None) or "not stated"]
    yield "Not shown", [_UNSEEN[spot] for spot in sorted(transcript.blind_spots)]
    unknown = sum(event.kind == "unknown" for event in facts.events)
    yield "Unknown", [f"events of a type that skilljudge does not know: {unknown}"] if unknown else []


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
