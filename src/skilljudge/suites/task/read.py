"""From a task's folder, and the manifest, to the task."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.suites.task.contents import read_environment
from skilljudge.suites.task.dockerfile import Stage
from skilljudge.suites.task.manifest import Manifest
from skilljudge.suites.task.model import Phase, Resources, Task
from skilljudge.suites.task.settings import EnvironmentTable, PhaseTable, Settings

VERIFIER_FOLDERS = ("verifier", "tests")
SOLUTION_FOLDERS = ("oracle", "solution")
_USUAL_CWD = "/app"
_VERIFIER_SECONDS = 600
_NOT_HONOURED = {
    "mcp_servers": "its MCP servers are not offered",
    "healthcheck": "its health check is not run",
    "gpus": "it asks for a GPU, and has none",
}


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
    doubts = [*_unbuilt(stage, environment, placed.rootfs, rootfs), *_unhonoured(folder, settings, environment)]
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
        approximations=tuple(doubts),
        agent=Phase(network=_has_network(agent, environment)),
        solution=Phase(
            network=_has_network(agent, environment),
            env=_text(solution),
            folder=_folder_with(folder, SOLUTION_FOLDERS, "solve.sh"),
        ),
        verifier=Phase(
            timeout=verifier.timeout_sec or _VERIFIER_SECONDS,
            network=_has_network(verifier, environment),
            env=_text(verifier),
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
        yield f"{'a shared rootfs stands' if shared else 'the system folders of the host stand'} in for {image}"
    for name, count in Counter(stage.unapplied).items():
        yield f"{count} {name} step{'s were' if count > 1 else ' was'} not applied"


def _unhonoured(folder: Path, settings: Settings, environment: EnvironmentTable) -> Iterator[str]:
    table, verifier = settings.table("environment", "sandbox"), settings.table("verifier")
    yield from (words for key, words in _NOT_HONOURED.items() if table.peek(key))
    phases = [environment, settings.phase("agent"), settings.phase("verifier")]
    if any(phase.network_mode == "allowlist" for phase in phases):
        yield "its list of allowed hosts is not enforced"
    if any(phase.user not in (None, "root", "0") for phase in phases):
        yield "everything runs as root"
    if verifier.peek("environment") or verifier.peek("environment_mode") == "separate":
        yield "the verifier shares the agent's sandbox"
    if any((folder / "environment").glob("*compose.y*ml")):
        yield "its Compose services are not started"
    if any(settings.top.peek(key) for key in ("scenes", "user")):
        yield "its scenes and its simulated user are left out"
