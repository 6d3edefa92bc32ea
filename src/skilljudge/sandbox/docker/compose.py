"""The services of a Compose file, beside a container of ours. They get nothing of the host: no port, path or right."""

import asyncio
import json
import logging
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.sandbox.docker.archive import entries_of, pack
from skilljudge.sandbox.docker.container import PULL_SECONDS
from skilljudge.sandbox.docker.engine import Engine, EngineError, owner_labels
from skilljudge.sandbox.process import in_thread, run_process, to_the_end

log = logging.getLogger(__name__)

_START_SECONDS = 900


@dataclass(frozen=True)
class Service:
    settings: Mapping[str, Any]  # as in a Compose file, with an image and with only named volumes
    files: Mapping[str, Path]  # copied in, by their places, as an engine on another machine could mount none of ours


@dataclass(frozen=True)
class Project:
    name: str

    @property
    def network(self) -> str:
        """It leads only to the other containers."""
        return f"{self.name}_inner"

    def volume(self, name: str) -> str:
        return f"{self.name}_{name}"


@asynccontextmanager
async def started_services(
    engine: Engine, services: Mapping[str, Service], variables: Mapping[str, str], network: bool, processes: int
) -> AsyncIterator[Project]:
    """Each is running, and healthy if it has a check. `variables` are all that a `${NAME}` in them can take."""
    project = Project(f"skilljudge-{secrets.token_hex(6)}")
    program = await in_thread(lambda: _program(engine))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compose.json").write_text(json.dumps(_document(services, network, processes)), encoding="utf-8")

        async def compose(*arguments: str, seconds: float = _START_SECONDS) -> str:
            argv = [*program, f"--project-name={project.name}", "--file=compose.json", *arguments]
            done = await run_process(argv, cwd=Path(folder), env={**variables, **engine.variables()}, timeout=seconds)
            if done.exit_code != 0:
                said = f"no answer within {seconds:g} s" if done.timed_out else " ".join(done.stderr.split())[-400:]
                raise EngineError(f"the task's Compose services did not start: {said}")
            return done.stdout

        try:
            await to_the_end(asyncio.ensure_future(compose("create", seconds=PULL_SECONDS)))
            for name, service in services.items():
                await _copy_in(engine, f"{project.name}-{name}-1", service.files)
            await compose("up", "--detach", "--no-recreate", "--wait")
            yield project
        finally:
            try:
                await to_the_end(asyncio.ensure_future(compose("down", "--volumes", "--timeout=0")))
            except EngineError:
                log.warning("Services could not be removed. The next command that reaches their engine will do it.")


def _program(engine: Engine) -> list[str]:
    if engine.ask("compose", "version").exit_code == 0:
        return ["docker", "compose"]
    if shutil.which("docker-compose"):
        return ["docker-compose"]
    raise InputError("the task has Compose services, and Docker Compose is not installed")


def _document(services: Mapping[str, Service], network: bool, processes: int) -> dict[str, Any]:
    labelled = {"labels": owner_labels()}
    networks = {"inner": {**labelled, "internal": True}} | ({"outer": labelled} if network else {})
    ours = {**labelled, "networks": list(networks), "pids_limit": processes}
    mounts = [mount for service in services.values() for mount in service.settings.get("volumes", ())]
    return {
        "services": {name: {**service.settings, **ours} for name, service in services.items()},
        "networks": networks,
        "volumes": {mount["source"]: labelled for mount in mounts if mount.get("source")},
    }


async def _copy_in(engine: Engine, container: str, files: Mapping[str, Path]) -> None:
    entries = {path: entry for place, source in files.items() for path, entry in entries_of(source, place) if entry}
    if entries:
        with tempfile.NamedTemporaryFile() as file:
            await in_thread(lambda: pack(entries, (0, 0), Path(file.name)))
            await engine.call("cp", "-", f"{container}:/", stdin=Path(file.name))
