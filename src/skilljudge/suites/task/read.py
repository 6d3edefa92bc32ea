"""From a task's folder to the task: `task.toml` with `instruction.md`, or `task.md`, and the manifest."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import Document, parse_toml, read_document, read_page
from skilljudge.core.files.text import read_text
from skilljudge.core.results.records import Record
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import Positive
from skilljudge.suites.task.dockerfile import Stage, read_environment
from skilljudge.suites.task.model import Phase, Resources, Task

# These lines mark a benchmark's text so that it stays out of training data. They are not for the agent.
_CANARY = re.compile(r"\A(?:\s*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+", re.IGNORECASE)
_SECTION = re.compile(r"^##[ \t]+(prompt|user-persona|(?:role|scene):[\w.-]+)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([KMGT])I?B?\s*", re.IGNORECASE)

VERIFIER_FOLDERS = ("verifier", "tests")
SOLUTION_FOLDERS = ("oracle", "solution")
HOST_STANDS = "the system folders of the host stand"
ALL_AS_ROOT = "everything runs as root"
NO_GPU = "it asks for a GPU, and has none"
_USUAL_CWD = "/app"
_VERIFIER_SECONDS = 600
_NOT_HONOURED = {
    "mcp_servers": "its MCP servers are not offered",
    "healthcheck": "its health check is not run",
    "gpus": NO_GPU,
}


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


class Placement(Record):
    """One task's entry."""

    image: str | None = None
    snapshot: str | None = None
    rootfs: str | None = None
    cwd: Annotated[str, Field(pattern="^/")] | None = None
    resources: Resources = Field(default_factory=Resources)


class Manifest(Record):
    default_image: str | None = None
    tasks: dict[str, Placement] = Field(default={})

    def placement(self, task_id: str) -> Placement:
        """By the task's id, or else by its folder's name."""
        return self.tasks.get(task_id) or self.tasks.get(task_id.rpartition("/")[2]) or Placement()


def read_manifest(path: Path | None) -> Manifest:
    """A `rootfs` that is not absolute starts at the manifest's folder."""
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0) if path else Manifest()


@lru_cache(maxsize=1)  # each task asks
def _read(path: Path, _changed: int) -> Manifest:
    document = read_document(path)
    top = Entry(document, {}).below((), document.data)
    default_image, listed = top.text("default_image"), top.table("tasks")
    top.refuse_typos(Manifest.model_fields)
    if default_image is None and not top.has("tasks"):
        raise top.error('a manifest has "tasks", "default_image" or both')
    tasks = {name: _placement(listed.below((name,), entry), path.parent) for name, entry in listed.data.items()}
    return Manifest(default_image=default_image, tasks=tasks)


def _placement(entry: Entry, folder: Path) -> Placement:
    values = {key: entry.text(key) for key in ("image", "snapshot", "rootfs", "cwd")}
    resources = _resources(entry.table("resources"))
    entry.refuse_typos(Placement.model_fields)
    if rootfs := values["rootfs"]:
        values["rootfs"] = os.path.normpath(folder.absolute() / os.path.expanduser(rootfs))  # noqa: PTH111
    return entry.validate(Placement, {**values, "resources": resources})


class _ValkyrieResources(Resources):
    """Valkyrie's names, beside ours. Its sizes are in GiB."""

    vcpu: Positive | None = None
    memory: Positive | None = None
    disk: Positive | None = None


def _resources(table: Entry) -> Resources:
    asked = table.validate(_ValkyrieResources, table.data)
    return Resources(
        cpus=asked.cpus or asked.vcpu,
        memory_mb=asked.memory_mb or _from_gigabytes(asked.memory),
        storage_mb=asked.storage_mb or _from_gigabytes(asked.disk),
        gpus=asked.gpus,
    )


def _from_gigabytes(size: float | None) -> int | None:
    return round(size * 1024) if size else None


def read_task(folder: Path, task_id: str, settings: Settings, manifest: Manifest, rootfs: Path | None = None) -> Task:
    """`rootfs` is for a task that the manifest gives none."""
    environment, placed = settings.environment(), manifest.placement(task_id)
    if str(settings.table("environment", "sandbox").peek("os")).lower() == "windows":
        raise InputError("a task for Windows is not supported", folder)
    if not (tests := _folder_with(folder, VERIFIER_FOLDERS, "test.sh")):
        raise InputError("the task has no verifier: tests/test.sh or verifier/test.sh", folder)
    stage = read_environment(folder / "environment")
    wanted = posixpath.normpath("/" + (placed.cwd or environment.workdir or stage.workdir).lstrip("/"))
    agent, solution, verifier = (
        settings.phase("agent"),
        settings.phase("solution", "oracle"),
        settings.phase("verifier"),
    )
    asked = Resources(
        cpus=environment.cpus,
        memory_mb=environment.memory_mb or environment.memory,
        storage_mb=environment.storage_mb or environment.storage,
        gpus=environment.gpus,
    )
    named = placed.image or placed.snapshot or placed.rootfs
    unbuilt = tuple(_unbuilt(stage, environment, placed.rootfs, rootfs))
    uncontained = tuple(_uncontained(folder, (environment, agent, verifier)))
    return Task(
        id=task_id,
        folder=folder,
        instruction=settings.instruction,
        image=placed.image if named else manifest.default_image or environment.docker_image,
        snapshot=placed.snapshot,
        rootfs=placed.rootfs or (str(rootfs) if rootfs else None),
        cwd=_USUAL_CWD if wanted == "/" else wanted,
        env=stage.env | _text(environment),
        resources=asked.model_copy(update=placed.resources.model_dump(exclude_none=True)),
        timeout=agent.timeout_sec,
        approximations=(*unbuilt, *_unhonoured(settings, environment), *uncontained),
        mended_by_image=unbuilt if named or not manifest.default_image else (),
        mended_by_container=uncontained,
        agent=Phase(network=_has_network(agent, environment), user=agent.user or environment.user),
        solution=Phase(
            network=_has_network(agent, environment),
            env=_text(solution),
            user=agent.user or environment.user,
            folder=_folder_with(folder, SOLUTION_FOLDERS, "solve.sh"),
        ),
        verifier=Phase(
            timeout=verifier.timeout_sec or _VERIFIER_SECONDS,
            network=_has_network(verifier, environment),
            env=_text(verifier),
            user=verifier.user or environment.user,
            folder=tests,
        ),
        skills_dir=environment.skills_dir,
    )


def _folder_with(folder: Path, names: tuple[str, ...], script: str) -> str | None:
    return next((name for name in names if os.path.isfile(folder / name / script)), None)  # noqa: PTH113


def _text(table: PhaseTable) -> dict[str, str]:
    return {name: str(value).lower() if isinstance(value, bool) else value for name, value in table.env.items()}


def _has_network(phase: PhaseTable, environment: EnvironmentTable) -> bool:
    mode = phase.network_mode or environment.network_mode
    return mode != "no-network" if mode else environment.allow_internet is not False


def _unbuilt(stage: Stage, environment: EnvironmentTable, own: str | None, shared: Path | None) -> Iterator[str]:
    """A rootfs that the manifest names for this very task is taken to be its built image."""
    if own:
        return
    if image := environment.docker_image or stage.base:
        yield f"{'a shared rootfs stands' if shared else HOST_STANDS} in for {image}"
    for name, count in Counter(stage.unapplied).items():
        yield f"{count} {name} step{'s were' if count > 1 else ' was'} not applied"


def _uncontained(folder: Path, phases: Sequence[PhaseTable]) -> Iterator[str]:
    if any(phase.user not in (None, "root", "0") for phase in phases):
        yield ALL_AS_ROOT
    if any((folder / "environment").glob("*compose.y*ml")):
        yield "its Compose services are not started"


def _unhonoured(settings: Settings, environment: EnvironmentTable) -> Iterator[str]:
    table, verifier = settings.table("environment", "sandbox"), settings.table("verifier")
    yield from (words for key, words in _NOT_HONOURED.items() if table.peek(key))
    phases = [environment, settings.phase("agent"), settings.phase("verifier")]
    if any(phase.network_mode == "allowlist" for phase in phases):
        yield "its list of allowed hosts is not enforced"
    if verifier.peek("environment") or verifier.peek("environment_mode") == "separate":
        yield "the verifier shares the agent's sandbox"
    if any(settings.top.peek(key) for key in ("scenes", "user")):
        yield "its scenes and its simulated user are left out"
