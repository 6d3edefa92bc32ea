"""What a launch knows and the raw transcript cannot say. It is saved beside that file."""

import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skilljudge.core.errors import Fault, InputError
from skilljudge.core.events import BlindSpot, Ending, Event, Product, Usage
from skilljudge.core.files.paths import write_whole
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES, read_text
from skilljudge.core.user import UserTurn

Arm = Literal["skilled", "baseline"]

FORMAT_VERSION = 1
SUFFIX = ".meta.json"


class Evaluation(BaseModel):
    """What a task's verifier made of the state that an agent left: a reward from 0 to 1, or else an error."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    reward: float | None = None
    error: str | None = None
    output: str = ""  # what the verifier printed
    rewards: dict[str, float] = {}  # every number that it gave, by name


class Verification(Evaluation):
    """An evaluation as it is saved with a transcript."""

    fault: Fault = "toolchain"
    version: str | None = None  # of the verifier, where we ran it

    @property
    def text(self) -> str:
        """As an event has it."""
        last = f"no reward: {self.error}" if self.reward is None else f"reward: {self.reward:g}"
        return f"{self.output.rstrip()}\n{last}".lstrip("\n")


def evaluation_of(given: object, output: str) -> Evaluation:
    """From a number, or from numbers by name. Of several, the one named `reward` counts, or else their mean."""
    named = given if isinstance(given, Mapping) else {"reward": given}
    numbers = {str(name): number for name, value in named.items() if (number := _number(value)) is not None}
    counted = {"reward": named["reward"]} if "reward" in named else named
    if not counted:
        return Evaluation(error="the reward holds no number", output=output)
    for name, value in counted.items():
        if not 0 <= numbers.get(str(name), -1) <= 1:
            what = "the reward" if name == "reward" else f'the reward "{name}"'
            return Evaluation(error=f"{what} should be a number from 0 to 1, not {repr(value)[:60]}", output=output)
    reward = math.fsum(numbers[str(name)] for name in counted) / len(counted)
    return Evaluation(reward=reward, output=output, rewards=numbers)


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None


class OtherFiles(BaseModel):
    """What a workspace held at the end, beside the agent's own work. A content of None was not kept."""

    model_config = ConfigDict(defer_build=True)

    made: dict[str, str | None] = {}  # by the agent's commands: lock files, builds, downloads
    untouched: dict[str, str | None] = {}
    deleted: list[str] = []  # there when the agent started, and gone at the end
    closed_folders: list[str] = []  # not looked into: dependencies, caches, repositories
    lists_all_made: bool = True
    lists_all_untouched: bool = True


class Metadata(BaseModel):
    """Written last, when the launch is over: a transcript that `run` left without it is unfinished."""

    model_config = ConfigDict(defer_build=True)

    format_version: int = FORMAT_VERSION
    scenario: str | None = None
    arm: str | None = None
    agent: str | None = None
    agent_version: str | None = None
    model: str | None = None  # from the CLI's own log, where its stream names none
    trial: int = 1
    query: str | None = None
    follow_ups: list[str] = []  # as the scenario has them
    user_turns: list[UserTurn] = Field(default=[], exclude_if=lambda turns: not turns)  # as they were sent
    user_usage: Usage | None = None  # of the model that played the user
    scripted: bool = False  # the model was a script
    suite_skills: list[str] = []  # the names of the suite's skills, in both arms
    skills_version: str | None = None  # a digest of the staged skills
    launch_digest: str | None = None  # of what the launch depended on; set only once it has run its course
    settings: dict[str, str] = {}  # choices that bear on the result, such as the sandbox
    notes: list[str] = Field(default=[], exclude_if=lambda notes: not notes)  # for the reader of the result
    ending: Ending | None = None  # wins over the stream's: only the launcher knows of a time-out
    ending_reason: str | None = None
    stopped_early: bool = Field(default=False, exclude_if=lambda stopped: not stopped)  # its triggers were decided
    usage: Usage | None = None  # from the CLI's own log, where it was stopped before its stream gave any
    seconds: float | None = None
    retries: int = 0  # launches that were given up and tried again
    workspace: str | None = None
    files: dict[str, str | None] | None = None  # created or changed, below the workspace; None for one that is no text
    originals: dict[str, str] = {}  # of those files, the text that fixtures or `setup` had given them
    products: dict[str, Product] = Field(default={}, exclude_if=lambda products: not products)  # documents, pictures
    other_files: OtherFiles | None = None  # only rules that name a file see these
    recovered: list[Event] = []  # taken from the CLI's own log, where its stream hides them
    recovered_spots: list[BlindSpot] = []  # the blind spots that this closed
    verification: Verification | None = None  # for a task

    @property
    def later_messages(self) -> list[str]:
        """The user's messages after the query. The first release recorded no turns, and sent only follow-ups."""
        return [turn.text for turn in self.user_turns if not turn.by_tool] or self.follow_ups


@lru_cache(maxsize=64)  # asked several times for each transcript
def metadata_path(transcript: Path) -> Path:
    """`a/1.jsonl` and `a/1.jsonl.gz` have their metadata in `a/1.meta.json`."""
    return transcript.with_name(Path(transcript.name.removesuffix(".gz")).stem + SUFFIX)


def read_metadata(transcript: Path) -> Metadata | None:
    """The metadata beside a transcript, if there is any."""
    path = metadata_path(transcript)
    if not path.is_file():
        return None
    try:
        metadata = Metadata.model_validate_json(read_text(path, MAX_TRANSCRIPT_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"damaged metadata: {' '.join([*map(str, first['loc']), first['msg']])}", path) from None
    if metadata.format_version > FORMAT_VERSION:
        raise InputError(f"has format version {metadata.format_version}; upgrade skilljudge to read it", path)
    return metadata


def write_metadata(transcript: Path, metadata: Metadata) -> None:
    """Save the metadata whole or not at all."""
    write_whole(metadata_path(transcript), metadata.model_dump_json(indent=1, exclude_none=True) + "\n")
