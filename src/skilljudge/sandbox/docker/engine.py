"""A Docker engine, reached through its own client, and the removal of what a killed command left on it."""

import hashlib
import json
import logging
import os
import shutil
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError, Readiness
from skilljudge.sandbox.process import Excerpt, Finished, Sink, run_process_sync, started

log = logging.getLogger(__name__)

CALL_SECONDS = 600
_ANSWER_SECONDS = 90
_MACHINE, _PROCESS = "skilljudge.machine", "skilljudge.process"
# What the client needs to find its engine, its certificates and its registry logins. No agent's key is among it.
_CLIENT_VARIABLES = ("HOME", "PATH", "SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class EngineError(InputError):
    """The engine refused a call, or did not answer it."""


@dataclass(frozen=True)
class Engine:
    """With no `host`, it is the one that the user's own `docker` would reach."""

    host: str | None = None

    def command_line(self, *arguments: str) -> list[str]:
        """It brings its own environment, so it can be started with any."""
        settings = [f"{name}={value}" for name, value in self.variables().items()]
        return ["/usr/bin/env", "-i", *settings, shutil.which("docker") or "docker", *arguments]

    def variables(self) -> dict[str, str]:
        found = {name: value for name, value in os.environ.items() if name in _CLIENT_VARIABLES}
        if self.host:
            return found | {"DOCKER_HOST": self.host}
        names = ("HOST", "CONTEXT", "CONFIG", "CERT_PATH", "TLS", "TLS_VERIFY", "API_VERSION", "DEFAULT_PLATFORM")
        return found | {name: os.environ[name] for name in map("DOCKER_{}".format, names) if name in os.environ}

    async def call(self, *arguments: str, stdin: bytes | Path = b"", seconds: float = CALL_SECONDS) -> bytes:
        """What the client prints. `stdin` may be a file of any size."""
        printed = bytearray()
        await self.stream(arguments, printed.extend, stdin, seconds)
        return bytes(printed)

    async def stream(self, arguments: Sequence[str], sink: Sink, stdin: bytes | Path, seconds: float) -> None:
        line, said = self.command_line(*arguments), Excerpt(4096)
        if isinstance(stdin, Path):
            line, stdin = ["/bin/sh", "-c", 'exec "$@" < "$0"', str(stdin), *line], b""
        async with started(line, cwd=Path("/"), env={}, stdin=stdin, stdout=sink, stderr=said.add) as client:
            in_time = await client.wait(seconds)
        if not in_time:
            raise EngineError(f"the Docker engine did not answer `docker {arguments[0]}` within {seconds:g} s")
        if client.exit_code != 0:
            raise EngineError(f"docker {arguments[0]} failed: {_one_line(str(said)) or client.exit_code}")

    async def inspect(self, kind: str, name: str) -> dict[str, Any]:
        return dict(json.loads(await self.call(kind, "inspect", "--", name))[0])

    def readiness(self) -> Readiness:
        """The first time that it answers, what killed commands left on it is removed."""
        if shutil.which("docker") is None:
            return Readiness("docker", False, "docker is not installed", "install Docker, and start its engine")
        try:
            info = self.info()
        except EngineError as error:
            return Readiness("docker", False, f"no Docker engine answers ({error})", "start it, or set DOCKER_HOST")
        if info.get("OSType") != "linux":
            return Readiness("docker", False, "the Docker engine does not run Linux containers")
        return Readiness("docker", True, f"Docker {info['ServerVersion']} on {self.architecture()}")

    def info(self) -> Mapping[str, Any]:
        found = _first_contact(self, tuple(self.variables().items()))
        if isinstance(found, str):
            raise EngineError(found)
        return found

    def architecture(self) -> str:
        return architecture(self.info()["Architecture"])

    def ask(self, *arguments: str) -> Finished:
        """For code that is not async."""
        return run_process_sync(self.command_line(*arguments), cwd=Path("/"), env={}, timeout=_ANSWER_SECONDS)

    def remove_leftovers(self) -> None:
        """Only what a process of this machine made, and only if that process is gone."""
        for kind, name, force in (
            ("container", "ID", ["--force", "--volumes"]),
            ("network", "ID", []),
            ("volume", "Name", []),
        ):
            every = ["--all"] if kind == "container" else []
            row = f'{{{{.{name}}}}} {{{{.Label "{_PROCESS}"}}}}'
            listed = self.ask(kind, "ls", *every, f"--filter=label={_MACHINE}={_machine()}", f"--format={row}")
            owners = dict(line.partition(" ")[::2] for line in listed.stdout.splitlines())
            left = [name for name, owner in owners.items() if owner != _identity(owner.partition("-")[0])]
            if left and self.ask(kind, "rm", *force, *left).exit_code == 0:
                log.info("Removed what a killed command left in Docker: %s %s.", kind, ", ".join(left))


@cache
def _first_contact(engine: Engine, _settings: object) -> Mapping[str, Any] | str:
    """What the engine says of itself, or why it says nothing."""
    done = engine.ask("info", "--format={{json .}}")
    info: dict[str, Any] = {}
    with suppress(ValueError):
        info = json.loads(done.stdout)
    if not info.get("ServerVersion"):
        said = _one_line(" ".join(info.get("ServerErrors") or [done.stderr]))
        return said or f"no answer within {_ANSWER_SECONDS} s"
    engine.remove_leftovers()
    return info


def architecture(machine: str) -> str:
    """Docker's name for what `uname -m` says."""
    return _ARCHITECTURES.get(machine, machine)


def owner_labels() -> dict[str, str]:
    """They let a later command tell whether this process is still there."""
    return {_MACHINE: _machine(), _PROCESS: _identity(str(os.getpid())) or ""}


def _identity(pid: str) -> str | None:
    """A process's id with its start, as ids are used again. None if it has ended."""
    import psutil

    try:
        process = psutil.Process(int(pid))
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from its boot, whose time of day moves when the clock is set.
        since = psutil.boot_time() if psutil.LINUX else 0
        return f"{pid}-{process.create_time() - since:.2f}"
    except (psutil.NoSuchProcess, ValueError):
        return None


def _machine() -> str:
    """Two processes with the same one see each other's ids."""
    namespace = Path("/proc/self/ns/pid")
    parts = (socket.gethostname(), os.getuid(), namespace.readlink() if namespace.is_symlink() else "")
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _one_line(text: str) -> str:
    return " ".join(text.split())[-500:]
