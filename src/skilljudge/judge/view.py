"""What a judge may see of a trial."""

import re
from collections.abc import Iterable, Iterator, Sequence

from skilljudge.extract.facts import Facts, WrittenFile
from skilljudge.extract.skill_text import skill_text_events
from skilljudge.judge.base import Passage, Role, View
from skilljudge.transcripts.events import Event, ToolCall

# Characters of tool output: what a trial's outputs share, and the least and the most that one of them gets.
_OUTPUT_BUDGET = 3000
_LEAST_OUTPUT = 160
_MOST_OUTPUT = 1500


def build_view(query: str, facts: Facts, skill_names: Iterable[str] = ()) -> View:
    """The agent's messages and calls, each file as it ended, later user turns, and tool output abridged."""
    hidden = skill_text_events(facts, tuple(skill_names))
    events = [event for event in facts.events if event.number not in hidden and event.text.strip()]
    outputs = {event.number: len(event.text) for event in events if _is_worth_showing(event)}
    allowance = _allowance(list(outputs.values()))
    files = _Files(facts)
    passages: list[Passage] = []
    for event in events:
        if event.kind == "message":
            passages.append(Passage(event.number, "message", event.text, label="subagent" if event.subagent else ""))
        elif event.kind == "file":
            passages.append(Passage(event.number, "file", event.text, label=event.path or ""))
        elif event.kind == "tool_call" and event.call:
            passages += _call(event, event.call, files)
        elif event.kind == "user" and not event.subagent and event.text.strip() != query.strip():
            passages.append(Passage(event.number, "user", event.text))
        elif event.number in outputs:
            passages += _abridged(event, allowance)
    return View(query, tuple(passages))


class _Files:
    """Tells which calls wrote content that is shown elsewhere, or that a later call replaced."""

    def __init__(self, facts: Facts) -> None:
        self._files = facts.files
        self._last_write = {
            event.call.path: event.number
            for event in facts.calls
            if event.call and event.call.kind == "write" and event.call.content is not None and _worked(event.call)
        }

    def named(self, path: str) -> WrittenFile | None:
        return self._files.get(path) or next((file for file in self._files.values() if file.relative == path), None)

    def supersede(self, path: str | None, event: int) -> bool:
        file = self.named(path) if path else None
        return (file is not None and file.content is not None) or self._last_write.get(path, -1) > event


def _worked(call: ToolCall) -> bool:
    return call.result is not None and call.result.ok


def _is_worth_showing(event: Event) -> bool:
    """A successful write only echoes its input, which may since have been replaced."""
    if event.kind != "tool_result":
        return False
    return not (event.call and event.call.kind in ("write", "edit") and _worked(event.call))


def _call(event: Event, call: ToolCall, files: _Files) -> Iterator[Passage]:
    label = _label(event, call)
    for role, start, end in _call_spans(event, call, files):
        if event.text[start:end].strip():
            shown = label if role == "call" else "text that this edit removed"
            yield Passage(event.number, role, event.text[start:end], start, shown)


def _label(event: Event, call: ToolCall) -> str:
    notes = ["by a subagent"] if event.subagent else []
    if call.result and not call.result.ok:
        notes.append("denied" if call.result.denied else "failed")
    return ", ".join([call.name, *notes])


def _call_spans(event: Event, call: ToolCall, files: _Files) -> Iterable[tuple[Role, int, int]]:
    text = event.text
    if call.kind in ("write", "edit") and call.path and files.supersede(call.path, event.number):
        start = text.find(call.path)
        return [("call", start, start + len(call.path))] if start >= 0 else []
    if call.edits:
        return _around(text, _removed_by_edits(text, call), "output")
    return [("call", 0, len(text))]


def _removed_by_edits(text: str, call: ToolCall) -> Iterator[tuple[int, int]]:
    position = 0
    for edit in call.edits:
        if edit.old and (start := text.find(edit.old, position)) >= 0:
            position = start + len(edit.old)
            yield start, position


def _around(text: str, spans: Iterable[tuple[int, int]], role: Role | None) -> Iterator[tuple[Role, int, int]]:
    """The text as the agent's own, but for the spans, which get this role or are left out."""
    position = 0
    for start, end in spans:
        yield "call", position, start
        if role:
            yield role, start, end
        position = end
    yield "call", position, len(text)


def _allowance(lengths: Sequence[int]) -> int:
    """The length that outputs are cut to. What short ones leave of the budget goes to the long ones."""
    left = _OUTPUT_BUDGET
    for index, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - index)
        if length > share:
            return min(max(share, _LEAST_OUTPUT), _MOST_OUTPUT)
        left -= length
    return _MOST_OUTPUT


def _abridged(event: Event, allowance: int) -> list[Passage]:
    """The start and the end of an output, cut between words."""
    text, half = event.text, allowance // 2
    if len(text) <= allowance:
        return [Passage(event.number, "output", text)]
    head = re.match(r".*\S(?=\s)", text[: half + 1], re.S)
    gap = re.search(r"\s+(?=\S)", text[-half - 1 :])
    tail = len(text) - half - 1 + gap.end() if gap else len(text) - half
    return [
        Passage(event.number, "output", head[0] if head else text[:half]),
        Passage(event.number, "output", text[tail:], tail),
    ]
