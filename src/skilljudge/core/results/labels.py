"""Labelled rows, which `review` writes and `calibrate` reads, and what was measured of each judge on them."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.data import read_document
from skilljudge.core.files.paths import append_line, write_whole
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import FORMAT_VERSION, Calibration
from skilljudge.core.scenario import Assertion

log = logging.getLogger(__name__)

LABELS_NAME = "labels.jsonl"  # in a run folder
NOT_APPLICABLE = "not_applicable"

_TRUTH = dict.fromkeys(("true", "pass", "yes", "1", "1.0"), True) | dict.fromkeys(
    ("false", "fail", "no", "0", "0.0"), False
)

_FOLDER = "calibrations"


@dataclass(frozen=True)
class Label:
    """Whether a response, or a transcript, meets an assertion. What else its row holds never reaches a judge."""

    id: str
    query: str
    response: str | Path  # the answer itself, or where the transcript is
    assertion: Assertion
    label: bool
    skills: tuple[str, ...] = ()  # whose text the judge must not see


def labels_file(path: Path) -> Path:
    """A run folder stands for the labels that `review` left in it."""
    if not path.is_dir():
        return path
    if not (path / LABELS_NAME).is_file():
        raise InputError(f"this folder has no {LABELS_NAME}. Name a file, or make one with `skilljudge review`.", path)
    return path / LABELS_NAME


def read_labels(path: Path) -> list[Label]:
    """Of rows with the same id, response and assertion the last counts, so a label can be changed by appending."""
    document = read_document(path)
    latest: dict[tuple[object, ...], Label | None] = {}
    for index, row in enumerate(document.rows):
        try:
            if not isinstance(row, dict):
                raise ValueError("should be an object with the keys query, response, assertion and label")
            given = {str(key).strip().lower(): value for key, value in row.items() if value is not None}
            label = _label(given, index + 1, path.parent)
        except ValueError as error:
            raise InputError(f"row {index + 1}: {error}", path, document.line([index])) from None
        applies = _word(given["label"]) != NOT_APPLICABLE
        latest[label.id, label.response, label.assertion.text] = label if applies else None
    labels = [label for label in latest.values() if label]
    if not labels:
        raise InputError("it has no row that is labelled pass or fail", path)
    if left_out := len(latest) - len(labels):
        log.info("Rows labelled %s are left out: %d.", NOT_APPLICABLE, left_out)
    return labels


def append_label(path: Path, row: dict[str, Any]) -> None:
    """Add a row to a JSON Lines file. It is on disk when this returns."""
    append_line(path, orjson.dumps({"format_version": FORMAT_VERSION, **row}))


def _word(value: Any) -> str:
    return str(value).strip().lower()


def _truth(key: str, value: Any) -> bool:
    if _word(value) not in _TRUTH:
        raise ValueError(f'"{key}" should be true or false (or pass or fail), not {str(value)[:40]!r}')
    return _TRUTH[_word(value)]


def _text(row: dict[str, Any], key: str) -> str:
    value = row.get(key, "")
    if isinstance(value, list | dict):
        raise ValueError(f'"{key}" should be text')
    return str(value)


def _label(row: dict[str, Any], number: int, folder: Path) -> Label:
    if isinstance(version := row.get("format_version"), int) and version > FORMAT_VERSION:
        raise ValueError(f"it has format version {version}. Upgrade skilljudge to read it.")
    for key in ("assertion", "label"):
        if not _word(row.get(key, "")):
            raise ValueError(f'it has no "{key}". Its keys are: {", ".join(row) or "none"}.')
    response, transcript = _text(row, "response"), _text(row, "transcript").strip()
    if (response and transcript) or not ("response" in row or transcript):
        raise ValueError('it needs either "response" (the answer\'s text) or "transcript" (the path of a file)')
    if transcript and not os.path.exists(folder / transcript):  # noqa: PTH110  (Path.exists raises on a long text)
        raise ValueError(f'"transcript" names {transcript[:200]!r}, and there is no such file beside the labels')
    skills = row.get("skills", [])
    return Label(
        _text(row, "id").strip() or f"row {number}",
        _text(row, "query"),
        folder / transcript if transcript else response,
        _assertion(row),
        _word(row["label"]) != NOT_APPLICABLE and _truth("label", row["label"]),
        tuple(map(str, skills)) if isinstance(skills, list) else tuple(str(skills).replace(",", " ").split()),
    )


def _assertion(row: dict[str, Any]) -> Assertion:
    fields = row["assertion"] if isinstance(row["assertion"], dict) else {"text": _text(row, "assertion").strip()}
    if _word(row.get("forbids", "")):
        fields = {**fields, "forbids": _truth("forbids", row["forbids"])}
    try:
        return Assertion.model_validate({**fields, "id": "b1"})
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f'"assertion": {first["loc"][0]}: {first["msg"].lower()}') from None


class SavedCalibration(Calibration):
    fingerprint: str  # of the judge as it was measured: model, templates, thresholds and votes


def save_calibration(config: Config, calibration: SavedCalibration, labels_identity: str) -> None:
    """It replaces what was saved for the same judge and labels."""
    name = digest(calibration.judge, calibration.fingerprint, labels_identity)[:16]
    write_whole(config.state_folder() / _FOLDER / f"{name}.json", calibration.model_dump_json(indent=1) + "\n")


def saved_calibrations(config: Config, judge_name: str) -> list[SavedCalibration]:
    """Those of every version of this judge, oldest first. `pipeline.calibrate` tells which still hold."""
    found = []
    for file in (config.root / STATE_FOLDER / _FOLDER).glob("*.json"):
        with suppress(ValidationError, OSError):  # a damaged one is as good as none, and `calibrate` makes another
            found.append(SavedCalibration.model_validate_json(file.read_bytes()))
    readable = (saved for saved in found if saved.judge == judge_name and saved.format_version <= FORMAT_VERSION)
    return sorted(readable, key=lambda saved: saved.date)
