"""A recorded baseline: what one agent made of one scenario without the skills."""

from datetime import datetime
from pathlib import Path

from pydantic import Field, ValidationError

from skilljudge.core.errors import InputError
from skilljudge.core.files.text import read_text
from skilljudge.core.results.records import FORMAT_VERSION, Record, TrialResult

RECORD_NAME = "record.json"


class _Versioned(Record):
    format_version: int = FORMAT_VERSION


class BaselineRecord(_Versioned):
    scenario: str
    query: str
    agent: str
    model: str | None = None
    judges: tuple[str, ...] = ()
    date: datetime
    asked: int
    launch_inputs: dict[str, str]  # while these match, the transcripts hold
    assertions_digest: str  # while this matches, the page shows what the scenario expects
    criteria_digest: str  # while this matches, the results hold too
    trials: tuple[TrialResult, ...]  # each `transcript` is the name of a file beside the record
    answers: dict[int, str] = Field(default_factory=dict)  # by trial number


def read_record(folder: Path) -> BaselineRecord | None:
    path = folder / RECORD_NAME
    if not path.is_file():
        return None
    text = read_text(path)
    try:
        if (version := _Versioned.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise InputError(f"has format version {version}; upgrade skilljudge to read it", path)
        return BaselineRecord.model_validate_json(text)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise InputError(f"damaged baseline record ({cause}). Restore it from git, or delete it.", path) from None
