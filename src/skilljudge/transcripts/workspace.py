"""skill-creator's workspaces: `iteration-N/CASE/ARM/[run-N/]outputs/`. A run's `outputs/` stands for one trial."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from skilljudge.core.errors import InputError
from skilljudge.core.facts import Transcript
from skilljudge.core.files.data import read_data
from skilljudge.core.files.products import is_document, read_products
from skilljudge.core.files.text import MEGABYTE, read_text

if TYPE_CHECKING:
    from skilljudge.core.metadata import Metadata

CASE_FILE = "eval_metadata.json"
MAX_OUTPUT_FILES = 2000
MAX_OUTPUT_BYTES = 2 * MEGABYTE  # a larger file is known by its name alone

_ARM_SPELLINGS = {
    "skilled": r"skilled|with[-_ ]?skills?|new[-_ ]?skill",
    "baseline": r"baselines?|(without|no)[-_ ]?skills?|unskilled",
    "previous": r"previous([-_ ]?skill)?|old[-_ ]?skill",
}
_ITERATION = re.compile(r"iteration([-_ ].+|\d+)", re.IGNORECASE)
_CASE = re.compile(r"eval[-_ ]?\d.*|eval-.+", re.IGNORECASE)
_REPEAT = re.compile(r"(^|[-_])(run|trial)[-_]?\d+$|^\d+$", re.IGNORECASE)
_RECORDS = (CASE_FILE, "grading.json", "timing.json", "metrics.json")  # about the work, and no part of it
_ASIDES = ("transcript.md", "user_notes.md")  # the agent wrote them, for the grader
_ANSWER = re.compile(r"(final[-_])?(answer|response|reply|output|result)\.(md|markdown|txt)", re.IGNORECASE)
_STREAM = re.compile(r"(transcript|trajectory|stream|session|events)\.(jsonl|json)(\.gz)?", re.IGNORECASE)
_NOT_WORK = ("node_modules", "__pycache__", ".git", ".venv", ".DS_Store")


@lru_cache(maxsize=1024)
def arm_named(name: str) -> str | None:
    """The arm that a folder's name means, in any spelling."""
    return next((arm for arm, spelled in _ARM_SPELLINGS.items() if re.fullmatch(spelled, name, re.IGNORECASE)), None)


@dataclass(frozen=True)
class Place:
    """What a run's folder says of it."""

    case: Path
    case_name: str  # without an arm at its end
    arm: str
    iteration: Path | None

    @property
    def workspace(self) -> Path:
        return (self.iteration or self.case).parent


def place_of(run: Path) -> Place | None:
    """The place of a run's folder, if that lies in a workspace."""
    folders = [run, *run.parents[:3]]
    iteration = next((folder for folder in folders if _ITERATION.fullmatch(folder.name)), None)
    case = _case_among(folders[: folders.index(iteration)], True) if iteration else _case_among(folders, False)
    if case is None:
        return None
    others = [_name(folder) for folder in folders[: folders.index(iteration or case)] if folder != case]
    if arm := next(filter(None, map(arm_named, others)), None):
        return Place(case, case.name, arm, iteration)
    for arm, spelled in _ARM_SPELLINGS.items():
        if ending := re.search(rf"[-_]+({spelled})$", _name(case), re.IGNORECASE):
            return Place(case, case.name[: ending.start()], arm, iteration)
    return Place(case, case.name, next(filter(None, others), "skilled"), iteration)


def _case_among(folders: list[Path], in_an_iteration: bool) -> Path | None:
    """The folders are a run's and those above it. A name such as `eval-runs` alone makes no workspace."""
    others = [folder for folder in folders if _name(folder) and not arm_named(_name(folder))]
    named = [folder for folder in others if _CASE.fullmatch(folder.name)]
    described = [folder for folder in reversed(others) if os.path.isfile(folder / CASE_FILE)]  # noqa: PTH113 (never raises)
    if in_an_iteration:
        return next(iter([*named, *described, *reversed(others)]), None)
    arms = [folder for folder in folders[:2] if arm_named(_name(folder))]
    if described or not arms or arms[0].parent not in others:
        return next(iter(described), None)
    is_skill_creators = _name(arms[0]).lower().endswith("skill")
    has_records = any(os.path.isfile(folders[0] / name) for name in _RECORDS)  # noqa: PTH113
    is_a_case = has_records or (arms[0].parent in named and (is_skill_creators or arms[0].parent.name[-1].isdigit()))
    return arms[0].parent if is_a_case else None


def is_outputs(path: Path) -> bool:
    return path.name == "outputs" and path.is_dir() and place_of(path.absolute().parent) is not None


def is_beside_runs(file: Path, outputs: set[Path], workspaces: set[Path]) -> bool:
    """Whether a file is a part of a run, or a report, an input or a snapshot that lies in a workspace."""
    if file in outputs:
        return False
    if file.parent / "outputs" in outputs:
        return file.suffix != ".jsonl" or file == _stream_of(file.parent / "outputs")
    if workspaces.isdisjoint(file.parents) or ".jsonl" in file.suffixes:
        return False
    return not any(arm_named(_name(folder)) for folder in file.parents[:2])


def read_outputs(
    outputs: Path, read_stream: Callable[[Path], Transcript | None], of_answer: Callable[[str], Transcript]
) -> tuple[Transcript, "Metadata"]:
    """The run's stream, if one was kept, or else its answer. The files are the agent's work."""
    from skilljudge.core.metadata import Metadata

    stream = _stream_of(outputs)
    files = {path.relative_to(outputs).as_posix(): _text_of(path) for path in work_in(outputs) if path != stream}
    transcript = read_stream(stream) if stream else None
    if transcript is None:
        beside = {path.name: _text_of(path) for path in outputs.parent.iterdir() if _ANSWER.fullmatch(path.name)}
        transcript = of_answer(_answer_among(beside | files))
        if not (files or beside):
            transcript.ending, transcript.ending_reason = "interrupted", "the run left nothing in outputs/"
    metadata = transcript.metadata or Metadata()
    known = {
        "files": files,
        "products": read_products(outputs, files),
        "seconds": _seconds(outputs.parent),
        "agent": _iteration_among_several(outputs),
    }
    return transcript, metadata.model_copy(update={key: value for key, value in known.items() if value})


def work_in(outputs: Path) -> Iterator[Path]:
    """The files that the agent left. Links are not followed."""
    count = 0
    for parent, folders, names in os.walk(outputs):
        folders[:] = sorted(name for name in folders if name not in _NOT_WORK)
        for path in (Path(parent, name) for name in sorted(names) if name not in _NOT_WORK):
            count += 1
            if count > MAX_OUTPUT_FILES:
                raise InputError(f"holds more than the limit of {MAX_OUTPUT_FILES:,} files", outputs)
            if not (path.parent == outputs and path.name in _RECORDS):
                yield path


def _answer_among(files: dict[str, str | None]) -> str:
    """The file that is named as one. Else the user was handed all the prose, or with no prose all the text."""
    texts = {name: text for name, text in files.items() if text and text.strip()}
    work = [name for name in texts if name not in _ASIDES]
    named = [name for name in work if _ANSWER.fullmatch(name)]
    prose = [name for name in work if name.lower().endswith((".md", ".markdown", ".txt"))]
    return "\n\n".join(texts[name].strip("\n") for name in named or prose or work or texts)


def _stream_of(outputs: Path) -> Path | None:
    named = [path for folder in (outputs.parent, outputs) for path in folder.iterdir() if _STREAM.fullmatch(path.name)]
    streams = named[:1] or list(outputs.parent.glob("*.jsonl"))
    return streams[0] if len(streams) == 1 else None


def _text_of(path: Path) -> str | None:
    try:
        text = None if path.is_symlink() or is_document(path.name) else read_text(path, MAX_OUTPUT_BYTES)
    except InputError:
        return None
    return None if text is None or "\0" in text else text


def _seconds(run: Path) -> float | None:
    with suppress(InputError, TypeError, KeyError, ValueError):
        return float(read_data(run / "timing.json")["total_duration_seconds"])
    return None


def _iteration_among_several(outputs: Path) -> str | None:
    """Each iteration tried another version of the skill. As agents they share no rate, and each has its own lift."""
    place = place_of(outputs.absolute().parent)
    if place is None or place.iteration is None:
        return None
    iterations = [folder for folder in place.workspace.iterdir() if _ITERATION.fullmatch(folder.name)]
    return place.iteration.name if iterations[1:] else None


def _name(folder: Path) -> str:
    """Without the number of a repeat."""
    return _REPEAT.sub("", folder.name)
