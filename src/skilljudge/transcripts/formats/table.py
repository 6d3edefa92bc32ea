"""The formats that we read, and how each is told from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skilljudge.core.events import Transcript
from skilljudge.transcripts.formats import atif, chat, claude, codex, codex_log, copilot, cursor, gemini, opencode
from skilljudge.transcripts.formats.fields import Row

_FIRST_LOOK = 20  # rows


@dataclass(frozen=True)
class Format:
    """A format's reader. Its rows are a file's top-level objects, or those of its top-level list."""

    claims: Callable[[Row], bool]  # true of a row that no later format in the table writes
    read: Callable[[list[Row]], Transcript]
    other_files: Callable[[Path, list[Row]], list[Path]] | None = None  # their rows join these, with `subagent_log` set
    has_parent: Callable[[Path], bool] | None = None  # the file is one of another's `other_files`


FORMATS = (
    Format(atif.is_trajectory, atif.read_trajectory, atif.other_files, atif.has_parent),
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
