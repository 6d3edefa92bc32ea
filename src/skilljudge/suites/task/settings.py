"""`task.toml` with `instruction.md`, or the `task.md` that holds both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, parse_toml, read_page
from skilljudge.core.files.text import read_text
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import Positive

# These lines mark a benchmark's text so that it stays out of training data. They are not for the agent.
_CANARY = re.compile(r"\A(?:\s*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+", re.IGNORECASE)
_SECTION = re.compile(r"^##[ \t]+(prompt|user-persona|(?:role|scene):[\w.-]+)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([KMGT])I?B?\s*", re.IGNORECASE)


def _megabytes(value: Any) -> Any:
    size = _SIZE.fullmatch(value) if isinstance(value, str) else None
    return round(float(size[1]) * 1024 ** ("KMGT".index(size[2].upper()) - 1)) if size else value


Megabytes = Annotated[int | None, BeforeValidator(_megabytes)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)


class PhaseTable(_Table):
    timeout_sec: Positive | None = None
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str | bool] = {}
    user: str | None = None


class EnvironmentTable(PhaseTable):
    docker_image: str | None = None
    workdir: str | None = None
    skills_dir: str | None = None
    allow_internet: bool | None = None
    cpus: Positive | None = None
    gpus: int | None = None
    memory_mb: Megabytes = None
    memory: Megabytes = None
    storage_mb: Megabytes = None
    storage: Megabytes = None


class _TomlDocument(Document):
    def line(self, keys: Sequence[str | int]) -> int | None:
        at = None
        for key in (key for key in keys if isinstance(key, str)):
            pattern = re.compile(rf"(?:^[ \t]*\[*|(?<=\.)){re.escape(key)}(?=[ \t]*[].=])", re.MULTILINE)
            at = found.end() if (found := pattern.search(self.text, at or 0)) else at
        return None if at is None else self.text.count("\n", 0, at) + 1


@dataclass(frozen=True)
class Settings:
    top: Entry
    instruction: str

    def table(self, *names: str) -> Entry:
        """The table under any of the names that the two layouts give it."""
        return self.top.table(next((name for name in names if self.top.has(name)), names[0]))

    def phase(self, *names: str) -> PhaseTable:
        table = self.table(*names)
        table.refuse_typos(["timeout_sec", "network_mode"])
        return table.validate(PhaseTable, table.data)

    def environment(self) -> EnvironmentTable:
        table = self.table("environment", "sandbox")
        table.refuse_typos(["allow_internet", "network_mode", "workdir"])
        return table.validate(EnvironmentTable, table.data)


def read_settings(folder: Path) -> Settings:
    """`task.md` wins where a task has both layouts."""
    if (page_file := folder / "task.md").is_file() and ((page := read_page(page_file)).header.data or _is_new(folder)):
        _, *parts = _SECTION.split(page.body)
        sections = {name.lower(): text for name, text in zip(parts[::2], parts[1::2], strict=True)}
        text = sections.get("prompt") or _SECTION.split(page.body)[0]
        return _settings(page.header, re.sub(r"(?m)^\\(?=##\s)", "", text), page_file)
    file, instruction = folder / "task.toml", folder / "instruction.md"
    text = read_text(file) if file.exists() else ""
    document = _TomlDocument(file, parse_toml(text, file), text)
    if document.data.get("steps"):
        raise InputError("a task of several steps is not supported. Run it with Harbor, and grade the job", file)
    return _settings(document, read_text(instruction), instruction)


def _is_new(folder: Path) -> bool:
    return not (folder / "instruction.md").exists()


def _settings(document: Document, text: str, file: Path) -> Settings:
    if not (instruction := _CANARY.sub("", text).strip()):
        raise InputError("the task has no instruction", file)
    return Settings(Entry(document, document.data), instruction)
