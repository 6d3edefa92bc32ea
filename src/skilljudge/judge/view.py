"""What a judge may see of a trial."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, get_args

from skilljudge.core.events import Event, ToolCall
from skilljudge.core.facts import Facts, WrittenFile
from skilljudge.judge.base import Gap, Passage, Subject, View
from skilljudge.transcripts.extract.shell import join_path, simple_commands
from skilljudge.transcripts.extract.skill_text import skill_text_events

_CUT_ARGUMENT = re.compile(r"(?:\A|\n)\w+:\s\Z")  # the name of an argument whose value is left out
_PATCH_HEADER = re.compile(r"^(?:\*\*\* (Add|Update|Delete) File: |\+\+\+ (?:b/)?)([^\t\n]+).*\n?", re.M)
_REMOVED_LINES = re.compile(r"(?:^-(?!-- ).*\n?)+", re.M)
_WRITES_TEXT = re.compile(r"\b(?:cat|tee)\b[^\n]*<<|\b(?:echo|printf) [^|&]*(?:[^2]> ?[^&\s]|\| *tee )")
_WORD = re.compile(r"\w+")
_REMOVED = "text that the agent removed"
_UNDONE = "text that was never written, or was deleted since"
_MOST_NAMED = 5


class Cut(NamedTuple):
    """A span of a call's text that is no proof. One that is shown, under a label, can still support a quote."""

    start: int
    end: int
    shown_as: str = ""


@dataclass(frozen=True)
class _Write:
    """A span of a call's text that went into a file."""

    event: Event
    path: str
    start: int
    end: int
    overwrites: bool = False
    removed: tuple[Cut, ...] = ()  # what it took out of the file
    inline: bool = False  # it is a word of a command, which would make no sense without it

    @property
    def text(self) -> str:
        return self.event.text[self.start : self.end]

    @property
    def is_removal(self) -> bool:
        """It is the old text of an edit."""
        return self.start < self.end and self.removed == (Cut(self.start, self.end, _REMOVED),)


def build_view(query: str, facts: Facts, skill_names: Iterable[str] = ()) -> View:
    """The agent's messages and calls, each file as it ended, later user turns, and tool output, not yet abridged."""
    hidden = skill_text_events(facts, tuple(skill_names))
    events = [
        event
        for event in facts.events
        if event.number not in hidden and (event.text.strip() or event.call or event.path)
    ]
    writes = _writes_by_file(facts)
    originals = _originals(facts, writes)
    cuts = _cuts(facts, writes, originals, hidden)
    files = {file.event: file for file in facts.files.values()}
    passages: list[Passage] = []
    # Calls made together come back in any order, so each output is put after its own call.
    places = {event.call.result.event: event.number for event in facts.calls if event.call and event.call.result}
    for event in sorted(events, key=lambda event: (places.get(event.number, event.number), event.number in places)):
        if event.kind == "message":
            passages.append(Passage(event.number, "message", event.text, label="subagent" if event.subagent else ""))
        elif event.product and event.product.picture:
            picture = event.product.picture
            passages.append(Passage(event.number, "file", event.text, label=event.path or "", picture=picture))
        elif event.number in files:
            passages += _file(files[event.number], originals.get(files[event.number].path))
        elif event.kind == "tool_call" and event.call:
            passages += _call(event, event.call, cuts.get(event.number, ()))
        elif _is_the_users(event, query):
            passages.append(Passage(event.number, "user", event.text))
        elif _is_worth_showing(event):
            passages.append(Passage(event.number, "output", event.text))
    return View(query, tuple(passages), tuple(_gaps(facts, writes)), facts.transcript.format == "answer")


def _gaps(facts: Facts, writes: Mapping[str, list[_Write]]) -> Iterator[Gap]:
    transcript, spots = facts.transcript, set[str](facts.transcript.blind_spots)
    if "lost_events" in spots:
        yield Gap("events that the transcript has lost", frozenset(get_args(Subject)), firm=True)
    behind_calls: frozenset[Subject] = frozenset({"actions", "output"})
    if transcript.format == "answer":
        yield Gap("the agent's tool calls", behind_calls, firm=True)
    elif spots & {"tool_events", "subagent_calls"}:
        if transcript.metadata is None or transcript.metadata.files is None:
            behind_calls |= {"files"}
        whose = "the agent's" if "tool_events" in spots else "its subagents'"
        yield Gap(f"{whose} tool calls", behind_calls, presumed=True, firm=True)
    if transcript.metadata and "files_left_out" in transcript.metadata.settings:
        yield Gap("some of the agent's files, as there were too many", frozenset({"files"}), presumed=True)
    spelled_out = {path for path, own in writes.items() if any(each.text and _worked(each.event) for each in own)}
    plain = {path: file for path, file in facts.files.items() if not facts.events[file.event].product}
    unknown = [file.relative for path, file in plain.items() if file.content is None and path not in spelled_out]
    if unknown:
        yield Gap(f"what is in {_some(unknown)}", frozenset({"files"}), presumed=True, firm="file_contents" in spots)
    yield from _gaps_in_products(facts)


def _gaps_in_products(facts: Facts) -> Iterator[Gap]:
    events = {file.relative: facts.events[file.event] for file in facts.files.values()}
    products = {path: event.product for path, event in events.items() if event.product}
    if documents := [path for path, product in products.items() if product.text is not None]:
        results = any(product.uncalculated for product in products.values())
        what = f"the {'formulas’ results, ' * results}layout, formatting, charts and pictures in {_some(documents)}"
        yield Gap(what, frozenset())
    unread: dict[str, list[str]] = defaultdict(list)
    for path, product in products.items():
        if product.problem:
            unread[product.problem].append(path)
    for problem, paths in unread.items():
        names = tuple(map(posixpath.basename, paths))
        yield Gap(f"what is in {_some(paths)}, as {problem}", frozenset({"files"}), presumed=True, names=names)


def _some(paths: Sequence[str]) -> str:
    return ", ".join(paths[:_MOST_NAMED]) + (" and more files" if len(paths) > _MOST_NAMED else "")


def _originals(facts: Facts, writes: Mapping[str, list[_Write]]) -> dict[str, str]:
    """How the agent's files read before it changed them, where the launch or the first edit's result says so."""
    metadata = facts.transcript.metadata
    originals = {}
    for path, file in facts.files.items():
        first = writes[path][0].event.call if path in writes else None
        if metadata and file.relative in metadata.originals:
            originals[path] = metadata.originals[file.relative]
        elif first and first.original and not (metadata and metadata.originals):
            originals[path] = first.original
    return originals


def _file(file: WrittenFile, original: str | None) -> list[Passage]:
    """Lines that fixtures or `setup` put there are shown, and are no proof."""
    if file.content is None:
        return [Passage(file.event, "file", "", label=f"{file.path} (content not shown)")]
    if not original:
        return [Passage(file.event, "file", file.content, label=file.path)]
    lines = file.content.splitlines(keepends=True)
    # A line is old if it still has a neighbour that it had. Unlike a diff, this takes linear time.
    old_pairs = set(_neighbours(original.splitlines()))
    is_old = [before in old_pairs or after in old_pairs for before, after in pairwise(_neighbours(lines))]
    passages, start = [], 0
    for old, run in groupby(zip(is_old, lines, strict=True), key=lambda pair: pair[0]):
        text = "".join(line for _, line in run)
        if old:
            passages.append(Passage(file.event, "output", text, start, f"lines already in {file.relative}"))
        else:
            passages.append(Passage(file.event, "file", text, start, file.path))
        start += len(text)
    if all(is_old):
        passages.append(Passage(file.event, "file", "", start, f"{file.path} (no line added)"))
    return passages


def _neighbours(lines: Sequence[str]) -> Iterator[tuple[str | None, str | None]]:
    return pairwise([None, *(line.rstrip("\r\n") for line in lines), None])


def _is_the_users(event: Event, query: str) -> bool:
    """A later message, or the answer that a question tool brought back."""
    if event.kind == "tool_result":
        return event.call is not None and event.call.kind == "question"
    return event.kind == "user" and not event.subagent and event.text.strip() != query.strip()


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
        return [Passage(event.number, "call", text, 0, label, call.kind)]
    passages, position = [], 0
    for start, end, shown_as in [*sorted(spans), Cut(len(text), len(text))]:
        kept = _CUT_ARGUMENT.sub("", text[position:start]) if start < end else text[position:start]
        passages.append(Passage(event.number, "call", kept, position, label, call.kind))
        if shown_as:
            start = max(start, position)
            passages.append(Passage(event.number, "output", text[start:end], start, shown_as))
        position = max(position, end)
    return [passage for passage in passages if passage.text.strip()]


def _writes_by_file(facts: Facts) -> dict[str, list[_Write]]:
    by_file: dict[str, list[_Write]] = defaultdict(list)
    for event in facts.calls:
        for write in _writes(event, event.call) if event.call else ():
            by_file[_resolve(write.path, facts)].append(write)
    return by_file


def _cuts(
    facts: Facts, by_file: Mapping[str, list[_Write]], originals: Mapping[str, str], hidden: Collection[int]
) -> dict[int, list[Cut]]:
    """For each call that wrote to a file, by its event's number."""
    shown = {path: file.content for path, file in facts.files.items() if file.event not in hidden}
    contents = {content.strip() for content in shown.values() if content}
    metadata = facts.transcript.metadata
    among_tools_files = metadata.other_files.made if metadata and metadata.other_files else ()
    names = {posixpath.basename(path) for path in (*facts.files, *among_tools_files)}
    cuts: dict[int, list[Cut]] = defaultdict(list)
    for path, writes in by_file.items():
        # A path with a variable in it, or one from a shell in an unknown folder, may be a file that is still there.
        is_gone = path not in facts.files and "$" not in path
        may_be_elsewhere = posixpath.basename(path) in names and not _is_sure(path, writes)
        last_whole = max((at for at, each in enumerate(writes) if each.overwrites and _worked(each.event)), default=0)
        standing = []
        for at, write in enumerate(writes):
            was_moved = write.overwrites and write.text.strip() in contents
            is_superseded = shown.get(path) is not None or was_moved or at < last_whole
            came_back = bool(write.event.call and write.event.call.result)
            if write.is_removal and write.text in originals.get(path, "") and _worked(write.event):
                cuts[write.event.number] += write.removed  # the file as it ended cannot show this
            elif is_superseded and not write.inline:
                cuts[write.event.number].append(Cut(write.start, write.end))
            elif write.inline and at >= last_whole and not is_gone:
                continue
            elif is_superseded or _was_refused(write.event) or (is_gone and came_back and not may_be_elsewhere):
                cuts[write.event.number].append(Cut(write.start, write.end, _UNDONE))
            else:
                cuts[write.event.number] += write.removed
                standing.append(write)
        for write, cut in _taken_back(standing):
            cuts[write.event.number].append(cut)
    return cuts


def _is_sure(path: str, writes: Sequence[_Write]) -> bool:
    return path.startswith("/") and not any(each.event.call and each.event.call.kind == "shell" for each in writes)


def _worked(event: Event) -> bool:
    return bool(event.call and event.call.result and event.call.result.ok)


def _was_refused(event: Event) -> bool:
    """A script that fails may still have written its files."""
    call = event.call
    return bool(call and call.result and not call.result.ok and (call.kind != "shell" or call.result.denied))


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
    elif call.kind == "shell" and _WRITES_TEXT.search(call.command or ""):
        yield from _redirected(event, call)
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
        yield _Write(event, call.path or "", *old, removed=(Cut(*old, _REMOVED),))
        yield _Write(event, call.path or "", *new)


def _patched(event: Event) -> Iterator[_Write]:
    text = event.text
    last = text.rfind("*** End Patch")
    for header, following in pairwise([*_PATCH_HEADER.finditer(text), None]):
        if header:
            start, end = header.end(), following.start() if following else last if last > header.start() else len(text)
            removed = tuple(Cut(*lines.span(), _REMOVED) for lines in _REMOVED_LINES.finditer(text, start, end))
            yield _Write(event, header[2].strip(), start, end, header[1] == "Add", removed)


def _redirected(event: Event, call: ToolCall) -> Iterator[_Write]:
    """Here-documents, and the text of `echo` and `printf`, that go to a file."""
    position = 0
    for command in simple_commands(call.command or ""):
        writer = command.pipes_to or command
        outputs = writer.outputs
        if writer.program == "tee":
            outputs = [(path, "-a" in writer.argv) for path in writer.operands]
        if not outputs or outputs[0][0].startswith("/dev/"):
            continue
        path, overwrites = join_path(command.cwd, outputs[0][0]), not outputs[0][1]
        if command.stdin and {command.program, writer.program} <= {"cat", "tee"}:
            if (start := event.text.find("\n" + command.stdin, position) + 1) > 0:
                position = start + len(command.stdin)
                yield _Write(event, path, start, position, overwrites)
        elif command.program in ("echo", "printf") and command.operands:
            text = max(command.operands, key=len)
            if (start := event.text.find(text, position)) >= 0:
                position = start + len(text)
                yield _Write(event, path, start, position, overwrites, inline=True)


def _taken_back(writes: Sequence[_Write]) -> Iterator[tuple[_Write, Cut]]:
    """The spans of writes that later edits replaced, in a file whose end state is unknown."""
    by_word: dict[str, list[_Write]] = defaultdict(list)  # or thousands of edits would each search all before them
    for write in writes:
        edits = write.event.call.edits if write.event.call else ()
        for cut in write.removed if _worked(write.event) else ():
            old = write.event.text[cut.start : cut.end]
            if not edits:
                old = re.sub(r"(?m)^-", "+", old)
            candidates = min((by_word[word] for word in _WORD.findall(old)), key=len, default=[])
            for earlier in reversed(candidates):
                if (start := earlier.event.text.find(old, earlier.start, earlier.end)) >= 0:
                    yield earlier, Cut(start, start + len(old), _REMOVED)
                    if not any(edit.replace_all for edit in edits):
                        break
        if not write.is_removal:
            for word in set(_WORD.findall(write.text)):
                by_word[word].append(write)
