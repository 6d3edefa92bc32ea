"""Finding transcripts, and reading one whatever wrote it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from skilljudge.core.errors import InputError
from skilljudge.core.events import Ending, Event, ToolCall
from skilljudge.core.facts import Transcript
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES, decode, read_bytes
from skilljudge.transcripts.formats import acp, atif, chat, claude, codex, codex_log, copilot, cursor, gemini, opencode
from skilljudge.transcripts.formats.builder import Builder
from skilljudge.transcripts.formats.vendors import Row, forced_skills, objs
from skilljudge.transcripts.rows import TOO_DEEP, Rows, parse_rows, salvage
from skilljudge.transcripts.workspace import is_beside_runs, is_outputs, place_of, read_outputs

if TYPE_CHECKING:
    from skilljudge.core.metadata import Metadata

BASELINE_PAGE = "<!-- skilljudge baseline"

_FIRST_LOOK = 20  # rows
_ANSWER_SUFFIXES = (".md", ".markdown", ".txt")
_STREAM_SUFFIXES = (".jsonl", ".ndjson")
_SUFFIXES = (*_ANSWER_SUFFIXES, *_STREAM_SUFFIXES, ".json", ".log", ".out", "")
_OTHER_FILES = re.compile(
    r"\..*|(readme|license|licence|changelog|notice|contributing)(\..*)?|(skill|claude|agents|gemini)\.md|makefile"
    r"|.*\.meta\.json|(run|record|manifest|grading|timing|benchmark|feedback|eval_metadata|metrics)\.json"
    r"|results\.jsonl|(.*\.)?stderr(\.\w+)?"
)
_OTHER_FOLDERS = re.compile(r"\..*|node_modules|__pycache__|__MACOSX|tool-results")
_DEBRIS = re.compile(r'\A\{[^\s}]|"(?:type|role|id|text|content|command)": ?["\[]')
# Logs quote JSON too.
_LOGGED = re.compile(r'\A[^{"]*\b(?:error|warn\w*|info|debug)\b|\A"\w+": |"error": ?\{', re.IGNORECASE)
_EVENT_LIKE = re.compile(r'"(?:type|role|schema_version|sessionI[dD]|session_id|messages|steps)"\s*:')


@dataclass(frozen=True)
class Format:
    """A format's reader. Its rows are a file's top-level objects, or those of its top-level list."""

    claims: Callable[[Row], bool]  # true of a row that no later format in the table writes
    read: Callable[[list[Row]], Transcript]
    other_files: Callable[[Path, list[Row]], list[Path]] | None = None  # their rows join these, with `subagent_log` set
    has_parent: Callable[[Path], bool] | None = None  # the file is one of another's `other_files`


FORMATS = (
    Format(atif.is_trajectory, atif.read_trajectory, atif.other_files, atif.has_parent),
    Format(acp.is_message, acp.read_messages),
    Format(claude.is_session, claude.read_session, claude.subagent_logs, claude.has_parent),
    Format(cursor.is_stream, cursor.read_stream),
    Format(claude.is_stream, claude.read_stream),
    Format(codex.is_stream, codex.read_stream),
    Format(codex.is_old_stream, codex.read_old_stream),
    Format(codex_log.is_log, codex_log.read_log, codex_log.subagent_logs, codex_log.has_parent),
    Format(copilot.is_event, copilot.read_events),
    Format(gemini.is_chat, gemini.read_chat, gemini.subagent_logs, gemini.has_parent),
    Format(gemini.is_stream, gemini.read_stream),
    Format(gemini.is_summary, gemini.read_summary),
    Format(opencode.is_stream, opencode.read_stream),
    Format(opencode.is_export, opencode.read_export),
    Format(cursor.is_log, cursor.read_log),
    Format(chat.is_chat, chat.read_chat),
)


def detect(rows: list[Row]) -> Format | None:
    """The first format that claims a row. A file's opening and its last row nearly always tell."""
    for sample in (rows[:_FIRST_LOOK] + rows[-1:], rows[_FIRST_LOOK:]):
        if found := next((format for format in FORMATS if any(map(format.claims, sample))), None):
            return found
    return None


def has_parent(path: Path) -> bool:
    """Whether the file is read as a part of another one, as a subagent's log is."""
    return any(format.has_parent and format.has_parent(path) for format in FORMATS)


class NotATranscript(InputError):
    """A file that is plainly something else. A batch passes over it."""


def read_transcript(path: Path, launch_ending: Ending | None = None) -> Transcript:
    """The transcript in a file, with what the metadata beside it adds. `launch_ending` serves until there is any."""
    metadata = None
    if is_harbor_trial(path):
        from skilljudge.transcripts.harbor import read_trial

        transcript, metadata = read_trial(path, read_transcript)
        _apply_metadata(transcript, metadata)
        transcript.stands_alone = False
        return transcript
    if is_outputs(path):
        transcript, metadata = read_outputs(path, _transcript_if_any, answer_transcript)
        transcript.metadata, transcript.stands_alone = metadata, False
        transcript.seconds = transcript.seconds or metadata.seconds
        return transcript
    if path.name and path.with_name(_stem(path) + ".meta.json").is_file():
        from skilljudge.core.metadata import read_metadata  # pydantic is slow to import

        metadata = read_metadata(path)
    try:
        transcript = _read(path, metadata.ending if metadata else launch_ending)
    except (RecursionError, orjson.JSONEncodeError):
        raise InputError(TOO_DEEP, path) from None
    except InputError as error:
        if error.path is None:  # readers do not know the file's name
            raise InputError(error.cause, path) from None
        raise
    if transcript.ending == "interrupted" and not transcript.ending_reason:
        transcript.ending_reason = "the transcript stops before its end marker"
    if metadata:
        _apply_metadata(transcript, metadata)
    _settle_forced_loads(transcript)
    return transcript


def _transcript_if_any(path: Path) -> Transcript | None:
    try:
        return read_transcript(path)
    except NotATranscript:
        return None


def _apply_metadata(transcript: Transcript, metadata: "Metadata") -> None:
    transcript.metadata = metadata
    # A launcher knows of a time-out or a crash. Its word for a success gives way: the file may have been cut since.
    if metadata.ending and (metadata.ending != "completed" or transcript.ending in ("completed", "unknown")):
        same = metadata.ending == transcript.ending
        transcript.ending_reason = metadata.ending_reason or (transcript.ending_reason if same else None)
        transcript.ending = metadata.ending
    transcript.query = metadata.query or transcript.query
    transcript.model = transcript.model or metadata.model
    transcript.cwd = transcript.cwd or metadata.workspace
    transcript.seconds = metadata.seconds or transcript.seconds
    transcript.blind_spots -= set(metadata.recovered_spots)
    if metadata.files is not None:
        transcript.blind_spots.discard("file_contents")
    later = zip(transcript.turn_starts, metadata.later_messages, strict=False)
    turns = [Event(at, "user", text) for at, text in later]
    if turns or metadata.recovered:
        _merge(transcript, [*turns, *metadata.recovered])
    if metadata.verification:
        transcript.events.append(Event(len(transcript.events), "verifier", metadata.verification.text))


def _merge(transcript: Transcript, added: list[Event]) -> None:
    """Put each event before the one whose number it bears. A call with the id of one in the stream replaces it."""
    in_stream = {event.call.id: event for event in transcript.events if event.call and event.kind == "tool_call"}
    fuller: dict[int, ToolCall] = {}
    calls: dict[tuple[str | None, str], ToolCall] = {}
    placed = []
    for event in added:
        call = event.call
        if call and not event.subagent and (own := in_stream.get(call.id)) and own.call:
            fuller[id(own.call)] = replace(call, result=own.call.result and call.result)
            own.text = event.text
        else:
            # Stored, a call and its result each hold a copy of the call.
            shared = call and calls.setdefault((event.subagent, call.id), replace(call))
            placed.append(replace(event, call=shared))
    events = sorted([*placed, *transcript.events], key=lambda event: event.number)
    stamps = dict(zip(map(id, transcript.events), transcript.stamps, strict=False))
    transcript.stamps = [stamps.get(id(event)) for event in events]
    for number, event in enumerate(events):
        event.number = number
        event.call = fuller.get(id(event.call), event.call)
        if event.kind == "tool_result" and event.call and event.call.result:
            event.call.result = replace(event.call.result, event=number)
    transcript.events = events


def _settle_forced_loads(transcript: Transcript) -> None:
    """Where the user's words are known and force no skill, no forced load can be hidden."""
    if "forced_loads" not in transcript.blind_spots or transcript.query is None:
        return
    said = [transcript.query, *(event.text for event in transcript.events if event.kind == "user")]
    named = {name for text in said for name in forced_skills(transcript.agent, text)}
    if named <= {event.skill for event in transcript.events if event.kind == "skill"}:
        transcript.blind_spots.discard("forced_loads")


def is_harbor_trial(path: Path) -> bool:
    """Whether the file stands for a trial of a Harbor job: its result, or the config of one that never got a result."""
    return path.name in ("result.json", "config.json") and path == _harbor_trial_in(path.parent)


def _harbor_trial_in(folder: Path) -> Path | None:
    def has(*names: str) -> bool:
        return any(os.path.exists(folder / name) for name in names)  # noqa: PTH110 (never raises)

    if has("result.json") and (has("trial.log") or (has("agent", "verifier") and _names_a_trial(folder))):
        return folder / "result.json"
    return folder / "config.json" if has("config.json") and has("trial.log") else None


def _names_a_trial(folder: Path) -> bool:
    try:
        return b'"trial_name"' in read_bytes(folder / "result.json", MAX_TRANSCRIPT_BYTES)
    except InputError:
        return False


def answer_transcript(text: str) -> Transcript:
    """A plain answer, which shows nothing of the tools behind it."""
    out = Builder("answer", ending="unknown")
    out.text("message", text.strip("\n"))
    out.transcript.blind_spots.add("tool_events")
    return out.finish()


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read(path: Path, launch_ending: Ending | None) -> Transcript:
    data = read_bytes(path, MAX_TRANSCRIPT_BYTES)
    if _suffix(path) in _ANSWER_SUFFIXES:
        text = decode(data)
        if text.lstrip().startswith(BASELINE_PAGE):
            raise NotATranscript("a baseline page, not a transcript", path)
        if not _holds_stream(text, path):
            return _answer(text, path)
    parsed = parse_rows(data, path)
    rows = _rows(parsed)
    if parsed.cut_off and not rows:
        rows = _rows(salvage(parsed))
    format = detect(rows)
    if format is None:
        return _without_format(path, parsed, data, launch_ending)
    if parsed.damage:
        raise parsed.damage
    transcript = format.read(_with_subagents(format, path, rows))
    transcript.stands_alone = format.other_files is None
    if _has_debris(parsed, data):
        transcript.blind_spots.add("lost_events")
    if parsed.cut_off:
        transcript.ending, transcript.ending_reason = "interrupted", f"cut off at line {parsed.cut_off.line}"
    return transcript


def _has_debris(parsed: Rows, data: bytes) -> bool:
    """Whether what stands between the events is the remains of one, or the zeros that a crash leaves in its place."""
    if b"\0" in data and b"\0" * 16 in data.rstrip(b"\0\r\n"):
        return True
    return any(_DEBRIS.search(line) and not _LOGGED.search(line) for line in parsed.noise)


def _rows(parsed: Rows) -> list[Row]:
    return [row for value in parsed.values for row in ([value] if type(value) is dict else objs(value))]


def _holds_stream(text: str, path: Path) -> bool:
    """A stream may be saved as `.txt`, and an answer may quote one, in a fence or among more lines of prose."""
    before, opening, _ = f"\n{text.lstrip()}".partition("\n{" if not text.lstrip().startswith("[") else "\n[")
    if not opening or "```" in before or "~~~" in before:
        return False
    parsed = parse_rows(text.encode(), path)
    rows = _rows(parsed)
    return (not before or len(rows) > min(2, len(parsed.noise))) and detect(rows) is not None


def _answer(text: str, path: Path) -> Transcript:
    if "\x00" in text:
        raise NotATranscript("a binary file, not a transcript", path)
    return answer_transcript(text)


def _with_subagents(format: Format, path: Path, rows: list[Row]) -> list[Row]:
    """The rows, with those of each subagent's file at the time when it started."""
    for log in format.other_files(path, rows) if format.other_files else ():
        parsed = parse_rows(read_bytes(log, MAX_TRANSCRIPT_BYTES), log)
        if parsed.damage:
            raise parsed.damage
        theirs = [{**row, "subagent_log": _stem(log)} for row in _rows(parsed)]
        started = next((str(row["timestamp"]) for row in theirs if "timestamp" in row), "~")
        later = (
            n for n, row in enumerate(rows) if str(row.get("timestamp", "")) > started and "subagent_log" not in row
        )
        at = next(later, len(rows))
        rows = [*rows[:at], *theirs, *rows[at:]]
    return rows


def _without_format(path: Path, parsed: Rows, data: bytes, launch_ending: Ending | None) -> Transcript:
    """A file in which no row is of a known format: an empty launch, a broken transcript, or something else."""
    is_stream = _suffix(path) in _STREAM_SUFFIXES
    if launch_ending == "completed" and data.strip():
        return answer_transcript(decode(data))  # a `command` agent may print a plain answer
    if launch_ending or (parsed.cut_off and (is_stream or _EVENT_LIKE.search(parsed.rest))):
        return Transcript("empty", [], "interrupted", "it stops before its first whole event")
    if parsed.damage and (is_stream or _EVENT_LIKE.search(parsed.rest)):
        raise parsed.damage
    if not parsed.values and (is_stream or _suffix(path) == ".json"):
        if parsed.noise:
            raise InputError(f"holds no JSON; it starts with {parsed.noise[0][:60]!r}", path, 1)
        if not parsed.rest:
            return Transcript("empty", [], "interrupted", "the file is empty")
    if is_stream and any("type" in row for row in _rows(parsed)):
        raise InputError(
            "its events are in no format that skilljudge reads (see docs/reference/transcripts.md)", path, 1
        )
    raise NotATranscript("not a transcript in a format that skilljudge reads; a plain answer needs .md or .txt", path)


def find_transcripts(paths: Iterable[Path]) -> tuple[list[Path], int]:
    """The files that may be transcripts, and how many others were passed over. A file that is named is always taken."""
    found: dict[Path, None] = {}
    passed_over = 0
    for path in paths:
        if not path.exists():
            raise InputError("no such file or folder", path)
        if not path.is_dir():
            found[path] = None
            continue
        files = list(_files_below(path))
        outputs = set(filter(is_outputs, files))
        workspaces = {place.workspace for place in (place_of(run.parent) for run in outputs) if place}
        for file in files:
            is_other = _suffix(file) not in _SUFFIXES or _OTHER_FILES.fullmatch(file.name.lower())
            if is_other or has_parent(file) or (outputs and is_beside_runs(file, outputs, workspaces)):
                passed_over += 1
            else:
                found[file] = None
    return list(found), passed_over


def _files_below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot be read: {error.strerror}", error.filename)

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        if is_outputs(Path(parent)):
            folders.clear()
            yield Path(parent)
            continue
        if trial := _harbor_trial_in(Path(parent)):
            folders.clear()
            yield trial
            continue
        if "job.log" in names and "config.json" in names:  # a Harbor job, whose trials are its folders
            names = []
        folders[:] = sorted(name for name in folders if not _OTHER_FOLDERS.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names))
