"""The formats that we read, and how each is told from the others."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skilljudge.transcripts.events import Transcript
from skilljudge.transcripts.formats import claude
from skilljudge.transcripts.formats.fields import Row


@dataclass(frozen=True)
class Format:
    """A format's reader. Its rows are a file's top-level objects, or those of its top-level list."""

    claims: Callable[[Row], bool]  # true of a row that no later format in the table writes
    read: Callable[[list[Row]], Transcript]
    subagent_logs: Callable[[Path, list[Row]], list[Path]] | None = None  # files whose rows belong with these


FORMATS = (
    Format(claude.is_session, claude.read_session, claude.subagent_logs),
    Format(claude.is_stream, claude.read_stream),
)


def detect(rows: list[Row]) -> Format | None:
    """The format of the first row that gives it away."""
    return next((format for row in rows for format in FORMATS if format.claims(row)), None)
