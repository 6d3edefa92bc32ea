"""Which parts of a call are a file's content that is shown elsewhere, or that the agent later took back."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from skilljudge.core.events import Event, ToolCall
from skilljudge.core.facts import Facts
from skilljudge.transcripts.extract.shell import join_path, simple_commands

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


def cuts(facts: Facts, hidden: Collection[int]) -> dict[int, list[Cut]]:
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
