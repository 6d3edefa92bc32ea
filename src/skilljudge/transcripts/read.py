"""Finding transcripts, and reading one whatever wrote it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson

from skilljudge.core.errors import InputError
from skilljudge.core.events import Ending, Event, Transcript
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES, decode, read_bytes
from skilljudge.transcripts.amend import apply_metadata, settle_forced_loads
from skilljudge.transcripts.formats.fields import Row, objs
from skilljudge.transcripts.formats.table import Format, detect, has_parent
from skilljudge.transcripts.rows import TOO_DEEP, Rows, parse_rows, salvage

BASELINE_PAGE = "<!-- skilljudge baseline"

_ANSWER_SUFFIXES = (".md", ".markdown", ".txt")
_STREAM_SUFFIXES = (".jsonl", ".ndjson")
_SUFFIXES = (*_ANSWER_SUFFIXES, *_STREAM_SUFFIXES, ".json", ".log", ".out", "")
_OTHER_FILES = re.compile(
    r"\..*|(readme|license|licence|changelog|notice|contributing)(\..*)?|(skill|claude|agents|gemini)\.md|makefile"
    r"|.*\.meta\.json|(run|record|manifest|grading|timing|benchmark|feedback|eval_metadata|metrics)\.json"
    r"|results\.jsonl|(.*\.)?stderr(\.\w+)?"
)
_OTHER_FOLDERS = re.compile(r"\..*|node_modules|__pycache__|__MACOSX|tool-results")
_EVENT_LIKE = re.compile(r'"(?:type|role|schema_version|sessionI[dD]|session_id|messages|steps)"\s*:')


class NotATranscript(InputError):
    """A file that is plainly something else. A batch passes over it."""


def read_transcript(path: Path) -> Transcript:
    """The transcript in a file, with what the metadata beside it adds."""
    metadata = None
    if is_harbor_trial(path):
        from skilljudge.transcripts.harbor import read_trial

        transcript, metadata = read_trial(path, read_transcript)
        apply_metadata(transcript, metadata)
        transcript.stands_alone = False
        return transcript
    if path.name and path.with_name(_stem(path) + ".meta.json").is_file():
        from skilljudge.core.metadata import read_metadata  # pydantic is slow to import

        metadata = read_metadata(path)
    try:
        transcript = _read(path, metadata.ending if metadata else None)
    except (RecursionError, orjson.JSONEncodeError):
        raise InputError(TOO_DEEP, path) from None
    except InputError as error:
        if error.path is None:  # readers do not know the file's name
            raise InputError(error.cause, path) from None
        raise
    if transcript.ending == "interrupted" and not transcript.ending_reason:
        transcript.ending_reason = "the transcript stops before its end marker"
    if metadata:
        apply_metadata(transcript, metadata)
    settle_forced_loads(transcript)
    return transcript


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
    said = text.strip("\n")
    events = [Event(0, "message", said)] if said.strip() else []
    return Transcript("answer", events, "unknown", final_answer=said if events else None, blind_spots={"tool_events"})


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
    if parsed.cut_off:
        transcript.ending, transcript.ending_reason = "interrupted", f"cut off at line {parsed.cut_off.line}"
    return transcript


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
        raise InputError("its events are in no format that skilljudge reads (see docs/transcripts.md)", path, 1)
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
        for file in _files_below(path):
            if _suffix(file) not in _SUFFIXES or _OTHER_FILES.fullmatch(file.name.lower()) or has_parent(file):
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
        if trial := _harbor_trial_in(Path(parent)):
            folders.clear()
            yield trial
            continue
        if "job.log" in names and "config.json" in names:  # a Harbor job, whose trials are its folders
            names = []
        folders[:] = sorted(name for name in folders if not _OTHER_FOLDERS.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names))
