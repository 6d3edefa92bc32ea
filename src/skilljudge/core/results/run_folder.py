"""Results on disk: a run's folder (`run.json`, `results.jsonl` and transcripts), and a recorded baseline."""

import hashlib
import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import Field, ValidationError

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import append_line, write_whole
from skilljudge.core.files.text import read_text
from skilljudge.core.metadata import metadata_path
from skilljudge.core.results.records import FORMAT_VERSION, Record, RunInfo, TrialResult, arm_order

INFO_NAME = "run.json"
RESULTS_NAME = "results.jsonl"
_KEY = re.compile(rb'"key": ?"(?:[^"\\]|\\.)*"')
_LAST_OUT = "last-out"  # in the state folder: the path of the last run that was given an `--out`

RECORD_NAME = "record.json"


def content_digest(transcript: Path) -> str:
    """Of a transcript and the metadata beside it; or of a folder of outputs and the stream beside it."""
    return _files_digest(transcript, _bytes_digest)


def lines_digest(transcript: Path) -> str:
    """Of the same files, but alike whatever line ends a checkout or an editor has given them."""
    return _files_digest(transcript, _lines_digest)


def _files_digest(transcript: Path, digest_of: Callable[[Path], bytes]) -> str:
    content = hashlib.sha256()
    if transcript.is_dir():
        for path in sorted((*transcript.rglob("*"), *transcript.parent.glob("*.*"))):
            if path.is_file() and not path.is_symlink():
                content.update(os.fsencode(path.relative_to(transcript.parent)) + b"\0")
                content.update(digest_of(path))
    for path in (transcript, metadata_path(transcript)):
        if path.is_file():
            content.update(digest_of(path))
    return content.hexdigest()


def _bytes_digest(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _lines_digest(path: Path) -> bytes:
    content = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            content.update(line.removeprefix(BOM_UTF8).rstrip(b"\r\n") + b"\n")
    return content.digest()


def in_order(trials: Iterable[TrialResult]) -> list[TrialResult]:
    """By scenario, agent, arm and number."""
    return sorted(trials, key=lambda t: (t.scenario or "", t.agent, arm_order(t.arm), t.trial, t.key))


@dataclass(frozen=True)
class Results:
    """A run's trials as a report may count them, and what it may not."""

    trials: list[TrialResult]
    outdated: list[TrialResult]  # graded or launched otherwise than their scenario last was
    damaged_lines: list[int]  # that cannot be read, and that no later record replaces


class RunFolder:
    """Results are only ever appended, so a crash can cost no more than the line being written."""

    def __init__(self, path: Path, info: RunInfo) -> None:
        self.path = path
        self.info = info

    @classmethod
    def create(cls, path: Path, info: RunInfo) -> Self:
        write_whole(path / INFO_NAME, info.model_dump_json(indent=1) + "\n")
        return cls(path, info)

    @classmethod
    def open(cls, path: Path) -> Self:
        file = path / INFO_NAME
        if not file.is_file():
            raise InputError(f"not a run folder: it has no {INFO_NAME}", path)
        try:
            stored = orjson.loads(read_text(file))
            version = stored.get("format_version") if isinstance(stored, dict) else None
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise InputError(
                    f"this run has format version {version}, and this skilljudge reads up to {FORMAT_VERSION}. "
                    "Upgrade skilljudge to open it.",
                    path,
                )
            return cls(path, RunInfo.model_validate(stored))
        except (orjson.JSONDecodeError, ValidationError) as error:
            raise InputError(f"damaged: {str(error).splitlines()[0]}", file) from None

    def append(self, trial: TrialResult) -> None:
        """Record a trial. It replaces any earlier record with its key."""
        append_line(self.path / RESULTS_NAME, trial.model_dump_json().encode())

    def drop_cut_line(self) -> None:
        """Before carrying on: a last line that a crash cut short would become a damaged line in the middle."""
        with suppress(FileNotFoundError), (self.path / RESULTS_NAME).open("r+b") as file:
            for line in file:
                if not line.endswith(b"\n") and _row(line) is None:
                    file.truncate(file.tell() - len(line))

    def records(self) -> Iterator[TrialResult]:
        """Every record that can be read, in the order written, replaced ones too."""
        return (trial for _, trial in self._lines() if trial)

    def _lines(self) -> Iterator[tuple[bytes, TrialResult | None]]:
        file = self.path / RESULTS_NAME
        if not file.exists():
            return
        with file.open("rb") as lines:
            for line in lines:
                if (row := _row(line)) is None:
                    yield line, None
                    continue
                try:
                    yield line, TrialResult.model_validate(row)
                except ValidationError as error:
                    raise InputError(f"damaged record {row.get('key')!r}: {error.errors()[0]['msg']}", file) from None

    def results(self) -> Results:
        """A last line that a crash cut short is no damage: the run then says that it stopped early."""
        standing: dict[str, TrialResult] = {}
        last_graded: dict[tuple[str | None, str], TrialResult] = {}
        last_launch: dict[tuple[str | None, str, str], str] = {}
        damaged: dict[int, bytes | None] = {}
        for number, (line, trial) in enumerate(self._lines(), 1):
            if trial is None:
                if line.strip() and line.endswith(b"\n"):
                    damaged[number] = _key_in(line)
                continue
            damaged = {place: key for place, key in damaged.items() if key is None or key != _key_in(line)}
            replaced = standing.get(trial.key)
            # A review writes a trial again with the inputs that it had.
            if trial.inputs_digest and (replaced is None or replaced.inputs_digest != trial.inputs_digest):
                last_graded[trial.scenario, trial.agent] = trial
                if trial.launch_digest:
                    last_launch[trial.scenario, trial.agent, trial.arm] = trial.launch_digest
            standing[trial.key] = trial
        criteria = {scenario.id: scenario.criteria_digest for scenario in self.info.scenarios}
        results = Results([], [], list(damaged))
        for trial in in_order(standing.values()):
            launch = last_launch.get((trial.scenario, trial.agent, trial.arm))
            is_superseded = trial.launch_digest not in (None, launch) and launch is not None
            if not is_superseded and _is_current(
                trial, criteria.get(trial.scenario or ""), last_graded.get((trial.scenario, trial.agent))
            ):
                results.trials.append(trial)
            else:
                results.outdated.append(trial)
        return results

    def trials(self) -> list[TrialResult]:
        """The run's trials as they stand."""
        return in_order({trial.key: trial for trial in self.records()}.values())

    def transcript_of(self, trial: TrialResult) -> Path | None:
        """Where the trial's raw transcript is now. A moved run folder still finds those that it holds."""
        if trial.transcript is None:
            return None
        held = self.path / "transcripts" / trial.key
        return next((path for path in (held, Path(trial.transcript)) if path.exists()), None)


def _row(line: bytes) -> dict[str, Any] | None:
    with suppress(orjson.JSONDecodeError):
        if isinstance(row := orjson.loads(line.removeprefix(BOM_UTF8)), dict):
            return row
    return None


def _key_in(line: bytes) -> bytes | None:
    """Which trial a line was for. Of two records run together, it cannot be told."""
    found = _KEY.search(line)
    return found[0] if found and line.count(b'"format_version"') == 1 else None


def _is_current(trial: TrialResult, criteria: str | None, last_graded: TrialResult | None) -> bool:
    if trial.criteria_digest and criteria:
        return trial.criteria_digest == criteria
    # The first release recorded no criteria, so there only the checks themselves can tell.
    if last_graded is None or trial.inputs_digest is None:
        return True
    return {check.text for check in trial.checks} == {check.text for check in last_graded.checks}


def new_run_path(config: Config, command: str) -> Path:
    """A folder that no other command has, named for the time."""
    runs = config.state_folder() / "runs"
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{command}"
    path, number = runs / name, 1
    while True:
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            number += 1
            path = runs / f"{name}-{number}"
        else:
            return path


def remember_out(config: Config, path: Path) -> None:
    """So that a run outside the state folder can be found as the latest. With no such folder, it has no rival."""
    with suppress(OSError):
        (config.root / STATE_FOLDER / _LAST_OUT).write_bytes(os.fsencode(path.absolute()))


def find_run(config: Config, name: str | Path | None) -> RunFolder:
    """A run by its path or its name; with neither, the latest."""
    runs = config.root / STATE_FOLDER / "runs"
    if name is not None:
        return RunFolder.open(runs / name if not Path(name).exists() and (runs / name).exists() else Path(name))
    found = [*runs.glob(f"*/{INFO_NAME}"), *([config.out / INFO_NAME] if config.out else [])]
    with suppress(OSError):
        found.append(Path(os.fsdecode(runs.with_name(_LAST_OUT).read_bytes()), INFO_NAME))
    if found := [file for file in found if file.is_file()]:
        return RunFolder.open(max(found, key=lambda file: file.stat().st_mtime_ns).parent)
    raise InputError("there is no run here yet. Name a run folder, or make one with `skilljudge run` or `grade`.")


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
