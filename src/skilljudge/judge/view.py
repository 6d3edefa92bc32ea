"""What a judge may see of a trial."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from skilljudge.core.events import Event, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.judge.base import Passage, View
from skilljudge.transcripts.extract.shell import join_path, simple_commands
from skilljudge.transcripts.extract.skill_text import skill_text_events

# Characters of tool output: what a trial's outputs share, and the least and the most that one of them gets.
_OUTPUT_BUDGET = 2400
_LEAST_OUTPUT = 160
_MOST_OUTPUT = 1500
_CUT_ARGUMENT = re.compile(r"(?:\A|\n)\w+:\s\Z")  # the name of an argument whose value is left out
_PATCH_HEADER = re.compile(r"^(?:\*\*\* (Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+).*\n?", re.M)
_REMOVED_LINES = re.compile(r"(?:^-(?!-- ).*\n?)+", re.M)
_WRITES_DOCUMENT = re.compile(r"\b(?:cat|tee)\b[^\n]*<<")


class Cut(NamedTuple):
    """A span of a call's text that is no proof. One that is `shown` can still support a quote."""

    start: int
    end: int
    shown: bool = False


@dataclass(frozen=True)
class _Write:
    """A span of a call's text that went into a file."""

    event: Event
    path: str
    start: int
    end: int
    overwrites: bool = False
    removed: tuple[Cut, ...] = ()  # what it took out of the file


def build_view(query: str, facts: Facts, skill_names: Iterable[str] = ()) -> View:
    """The agent's messages and calls, each file as it ended, later user turns, and tool output abridged."""
    hidden = skill_text_events(facts, tuple(skill_names))
    events = [
        event
        for event in facts.events
        if event.number not in hidden and (event.text.strip() or event.call or event.path)
    ]
    outputs = {event.number: len(event.text) for event in events if _is_worth_showing(event)}
    allowance = _allowance(list(outputs.values()))
    call_cuts = _cuts(facts, hidden)
    unknown = {file.event for file in facts.files.values() if file.content is None}
    passages: list[Passage] = []
    # Calls made together come back in any order, so each output is put after its own call.
    places = {event.call.result.event: event.number for event in facts.calls if event.call and event.call.result}
    for event in sorted(events, key=lambda event: (places.get(event.number, event.number), event.number in places)):
        if event.kind == "message":
            passages.append(Passage(event.number, "message", event.text, label="subagent" if event.subagent else ""))
        elif event.kind == "file":
            note = " (content not shown)" if event.number in unknown else ""
            passages.append(Passage(event.number, "file", event.text, label=f"{event.path}{note}"))
        elif event.kind == "tool_call" and event.call:
            passages += _call(event, event.call, call_cuts.get(event.number, ()))
        elif event.kind == "user" and not event.subagent and event.text.strip() != query.strip():
            passages.append(Passage(event.number, "user", event.text))
        elif event.number in outputs:
            passages += _abridged(event, allowance)
    return View(query, tuple(passages))


def _is_worth_showing(event: Event) -> bool:
    """A successful write only echoes its input, which may since have been replaced."""
    call = event.call
    wrote = call and call.kind in ("write", "edit") and call.result and call.result.ok
    return event.kind == "tool_result" and not wrote and bool(event.text.strip())


def _call(event: Event, call: ToolCall, spans: Sequence[Cut]) -> list[Passage]:
    notes = ["by a subagent"] if event.subagent else []
    if call.result is None or not call.result.ok:
        notes.append("no result" if call.result is None else "denied" if call.result.denied else "failed")
    label, text = ", ".join([call.name, *notes]), event.text
    if not spans:
        return [Passage(event.number, "call", text, 0, label)]
    passages, position = [], 0
    for start, end, shown in [*sorted(spans), Cut(len(text), len(text))]:
        kept = _CUT_ARGUMENT.sub("", text[position:start]) if start < end else text[position:start]
        passages.append(Passage(event.number, "call", kept, position, label))
        if shown:
            start = max(start, position)
            passages.append(Passage(event.number, "output", text[start:end], start, "text that the agent removed"))
        position = max(position, end)
    return [passage for passage in passages if passage.text.strip()]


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


def _cuts(facts: Facts, hidden: Collection[int]) -> dict[int, list[Cut]]:
    """For each call that wrote to a file, by its event's number."""
    shown = {path: file.content for path, file in facts.files.items() if file.event not in hidden}
    by_file: dict[str, list[_Write]] = defaultdict(list)
    for event in facts.calls:
        for write in _writes(event, event.call) if event.call else ():
            by_file[_resolve(write.path, facts)].append(write)
    contents = {content.strip() for content in shown.values() if content}
    found: dict[int, list[Cut]] = defaultdict(list)
    for path, writes in by_file.items():
        for index, write in enumerate(writes):
            later = [] if shown.get(path) is not None else [each for each in writes[index + 1 :] if _worked(each.event)]
            was_moved = write.overwrites and write.event.text[write.start : write.end].strip() in contents
            if shown.get(path) is not None or was_moved or any(each.overwrites for each in later):
                found[write.event.number].append(Cut(write.start, write.end))
            else:
                found[write.event.number] += [*write.removed, *_taken_back(write, later)]
    return found


def _worked(event: Event) -> bool:
    return bool(event.call and event.call.result and event.call.result.ok)


def _resolve(path: str, facts: Facts) -> str:
    """The path as the facts have it. A shell may have stood in another folder than the working one."""
    joined = join_path(facts.transcript.cwd, path)
    if joined in facts.files:
        return joined
    matches = [known for known in facts.files if known.endswith(f"/{join_path(None, path)}")]
    return matches[0] if len(matches) == 1 else joined


def _writes(event: Event, call: ToolCall) -> Iterator[_Write]:
    text = event.text
    if call.patch or (call.kind == "shell" and "*** Begin Patch" in text):
        yield from _patched(event)
    elif call.kind == "shell" and _WRITES_DOCUMENT.search(call.command or ""):
        yield from _here_documents(event, call)
    elif call.path and call.content and (start := text.rfind(call.content)) >= 0:
        yield _Write(event, call.path, start, start + len(call.content), overwrites=True)
    elif call.path:
        yield from _edited(event, call)


def _edited(event: Event, call: ToolCall) -> Iterator[_Write]:
    taken: set[int] = set()

    def place(value: str) -> tuple[int, int]:
        """An argument follows its name and runs to the end of a line, which tells it from its text inside another."""
        text = event.text
        start = text.find(value)
        while value and start >= 0:
            end = start + len(value)
            if start not in taken and text.endswith((": ", ":\n"), 0, start) and text[end : end + 1] in ("", "\n"):
                taken.add(start)
                return start, end
            start = text.find(value, start + 1)
        return 0, 0

    for edit in call.edits:
        old, new = place(edit.old), place(edit.new)
        yield _Write(event, call.path or "", *old, removed=(Cut(*old, shown=True),))
        yield _Write(event, call.path or "", *new)


def _patched(event: Event) -> Iterator[_Write]:
    text = event.text
    last = text.rfind("*** End Patch")
    for header, following in pairwise([*_PATCH_HEADER.finditer(text), None]):
        if header:
            start, end = header.end(), following.start() if following else last if last > header.start() else len(text)
            removed = tuple(Cut(*lines.span(), shown=True) for lines in _REMOVED_LINES.finditer(text, start, end))
            yield _Write(event, header[2].strip(), start, end, header[1] == "Add", removed)


def _here_documents(event: Event, call: ToolCall) -> Iterator[_Write]:
    position = 0
    for command in simple_commands(call.command or ""):
        writer = command.pipes_to or command
        outputs = writer.outputs
        if writer.program == "tee":
            outputs = [(path, "-a" in writer.argv) for path in writer.operands]
        if not (command.stdin and outputs and {command.program, writer.program} <= {"cat", "tee"}):
            continue
        if (start := event.text.find("\n" + command.stdin, position) + 1) > 0:
            position = start + len(command.stdin)
            path, appends = outputs[0]
            yield _Write(event, join_path(command.cwd, path), start, position, overwrites=not appends)


def _taken_back(write: _Write, later: list[_Write]) -> Iterator[Cut]:
    """The spans of this write that later edits replaced, in a file whose end state is unknown."""
    for each in later:
        for cut in each.removed:
            old = each.event.text[cut.start : cut.end]
            old = re.sub(r"(?m)^-", "+", old) if each.event.call and not each.event.call.edits else old
            if old and (start := write.event.text.find(old, write.start, write.end)) >= 0:
                yield Cut(start, start + len(old), shown=True)
