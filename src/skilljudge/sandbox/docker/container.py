"""A container of our own: started within limits, and removed at the end of the block."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from skilljudge.sandbox.docker.engine import CALL_SECONDS, Engine, EngineError, owner_labels
from skilljudge.sandbox.docker.sandbox import DockerSandbox
from skilljudge.sandbox.process import Excerpt, in_thread, started, to_the_end

log = logging.getLogger(__name__)

PULL_SECONDS = 3600
_REMOVAL_SECONDS = 180
_ENTRYPOINT_SECONDS = 120
_READY = "container-is-ready"
# Its input is a client of ours, so it stops when that ends, even if we are killed.
_IDLE = f"echo {_READY}; read _"


@dataclass(frozen=True)
class ContainerSpec:
    image: str
    cpus: float | None = None
    memory_mb: int | None = None
    processes: int | None = None
    network: bool = True  # if not, no program in it can be given one
    entrypoint: bool = False  # the image's own is run, as a task's may start services
    volumes: Sequence[str] = ()  # each as NAME:PLACE[:ro]
    private_network: str | None = None  # shared with services, to which it is known as `main`


async def present_image(engine: Engine, image: str, platform: str | None = None) -> str:
    """Pull it if the engine lacks it. Returns its name."""
    with suppress(EngineError):
        found = await engine.inspect("image", image)
        if platform in (None, f"{found['Os']}/{found['Architecture']}"):
            return image
    log.info("Pulling %s.", image)
    options = [f"--platform={platform}"] if platform else []
    await engine.call("pull", "--quiet", *options, "--", image, seconds=PULL_SECONDS)
    return image


@asynccontextmanager
async def new_container(engine: Engine, spec: ContainerSpec) -> AsyncIterator[DockerSandbox]:
    """The engine must have the image."""
    name = f"skilljudge-{secrets.token_hex(6)}"
    options = await in_thread(lambda: list(_options(engine, spec)))
    idle = ["/bin/sh", "-c", _IDLE] if spec.entrypoint else ["-c", _IDLE]
    try:
        # Were the client stopped halfway, the engine might make the container after we had tried to remove it.
        creating = engine.call("create", f"--name={name}", *options, "--", spec.image, *idle)
        await to_the_end(asyncio.ensure_future(creating))
        if spec.private_network and spec.network:
            await engine.call("network", "connect", "bridge", name)
        async with _kept_running(engine, name, _ENTRYPOINT_SECONDS if spec.entrypoint else CALL_SECONDS):
            sandbox = await DockerSandbox.of(engine, name, spec.private_network)
            sandbox.approximations += _unenforced(engine, spec)
            yield sandbox
    finally:
        await to_the_end(asyncio.ensure_future(_remove(engine, name)))


@asynccontextmanager
async def _kept_running(engine: Engine, name: str, seconds: float) -> AsyncIterator[None]:
    """It is ready once its entry point has run our command. One that never does is given `seconds` to settle."""
    said, deadline = Excerpt(4096), time.monotonic() + seconds
    argv = engine.command_line("start", "--attach", "--interactive", name)
    async with started(argv, cwd=Path("/"), env={}, stdin=None, stdout=said.add, stderr=said.add) as client:
        while _READY not in str(said) and time.monotonic() < deadline:
            if await client.wait(0.05):
                raise EngineError(f"the container stopped as it started: {' '.join(str(said).split())[-400:]}")
        yield


def _options(engine: Engine, spec: ContainerSpec) -> Iterator[str]:
    yield from ("--interactive", "--init", "--pull=never", "--no-healthcheck", "--log-driver=none")
    yield from (f"--label={name}={value}" for name, value in owner_labels().items())
    yield from (f"--volume={volume}" for volume in spec.volumes)
    if not spec.entrypoint:
        yield "--entrypoint=/bin/sh"
    if spec.private_network:
        yield from (f"--network={spec.private_network}", "--network-alias=main")
    elif not spec.network:
        yield "--network=none"
    if spec.cpus and engine.info().get("CpuCfsQuota"):
        yield f"--cpus={min(spec.cpus, engine.info()['NCPU']):g}"
    if spec.memory_mb:
        yield from (f"--memory={spec.memory_mb}m", f"--memory-swap={spec.memory_mb}m")
    if spec.processes:
        yield f"--pids-limit={spec.processes}"


def _unenforced(engine: Engine, spec: ContainerSpec) -> Iterator[str]:
    info = engine.info()
    for what, asked, ability in (
        ("CPU", spec.cpus, "CpuCfsQuota"),
        ("memory", spec.memory_mb, "MemoryLimit"),
        ("process", spec.processes, "PidsLimit"),
    ):
        if asked and not info.get(ability):
            yield f"this engine enforces no {what} limit"


async def _remove(engine: Engine, name: str) -> None:
    try:
        await engine.call("rm", "--force", "--volumes", name, seconds=_REMOVAL_SECONDS)
    except EngineError as error:
        if "No such container" not in str(error):
            log.warning("A container could not be removed. The next command that reaches its engine will remove it.")
