"""The public `Sandbox`, in a running container. Of the image it needs a POSIX shell and the usual file commands."""

import asyncio
import posixpath
import re
import secrets
import shlex
import tempfile
from collections.abc import AsyncIterator, Container, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from skilljudge.sandbox.backend import ImageSettings
from skilljudge.sandbox.docker.archive import File, Link, entries_of, pack, unpack
from skilljudge.sandbox.docker.engine import CALL_SECONDS, Engine, EngineError
from skilljudge.sandbox.process import Finished, in_thread, run_process

_OUTPUT_LIMIT = 256 * 1024
_LARGEST_DOWNLOAD_GB = 4
_COPY_SECONDS = 3600
_SPARE_PROCESSES = 32
_DONE = b"done\n"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)

_WHO = 'id -u; id -g; echo "$HOME"; cd /proc; echo [0-9]*'
_MAKE_FOLDER = """folder() {
    [ -z "$1" ] || [ -d "$1" ] || { folder "${1%/*}"; rm -f "$1"; mkdir "$1"; [ $owner = 0:0 ] || chown $owner "$1"; }
}"""
# A process whose parent has died belongs to 1, and one that the engine started has no parent. So this ends each new
# tree from its top, and leaves the children of the container's own services. It starts no process itself.
_END_PROCESSES = """cd /proc; round=0; found=1
while [ "$found" ]; do
    found=; round=$((round + 1)); [ $round -le 500 ]
    for pid in [0-9]*; do
        case " $spared $$ " in *" $pid "*) continue;; esac
        { read -r stat < $pid/stat; } 2>/dev/null || continue
        set -- ${stat##*) }
        case $1$2 in Z*) ;; ?0|?1) found=1; kill -9 $pid 2>/dev/null || :;; esac
    done
done"""


class DockerSandbox:
    """Programs run as the container's user, who also owns what is written. One runs at a time."""

    def __init__(self, engine: Engine, container: str, image: ImageSettings, networks: Sequence[str]) -> None:
        self.engine, self.container, self.image = engine, container, image
        self.approximations: list[str] = []
        self._user, self._owner = image.user, (0, 0)
        self._networks, self._connected = networks, True
        self._spared, self._most_processes = "", 0
        self._one_at_a_time = asyncio.Lock()
        self._batches = 0
        self._commands: list[str] = []
        self._entries: dict[str, File | Link] = {}

    @classmethod
    async def attach(cls, container: str, host: str | None = None) -> "DockerSandbox":
        """Work in a container that someone else started, and will remove. What runs in it now is left running."""
        return await cls.of(Engine(host), container)

    @classmethod
    async def of(cls, engine: Engine, container: str, private_network: str | None = None) -> "DockerSandbox":
        """`private_network` leads nowhere else, and so stays when a program is to have no network."""
        found = await engine.inspect("container", container)
        if not found["State"]["Running"]:
            raise EngineError(f"the container {container} is not running")
        networks = [name for name in found["NetworkSettings"]["Networks"] or () if name != private_network]
        mode = found["HostConfig"]["NetworkMode"]
        if mode.startswith("container:"):  # which cannot be left, as the attempt will say
            networks = [mode]
        image = ImageSettings.of(found["Config"], found["Config"]["Image"])
        sandbox = cls(engine, found["Id"], image, [name for name in networks if name != "none"])
        sandbox._most_processes = found["HostConfig"].get("PidsLimit") or 0
        sandbox._spared = await sandbox._identify()
        return sandbox

    async def become(self, user: str | None) -> None:
        """Go on as this user; None is the image's own."""
        if (user := user or self.image.user) != self._user:
            await self._flush()
            self._user = user
            await self._identify()

    async def _identify(self) -> str:
        """Learn who the user is. Returns the ids of the processes that are running."""
        uid, gid, home, processes = (await self.shell(_WHO, self._user)).decode().splitlines()[-4:]
        self._owner = (int(uid), int(gid))
        self.image = replace(self.image, env={**self.image.env, "HOME": home})
        return processes

    async def shell(self, script: str, user: str = "0", seconds: float = CALL_SECONDS) -> bytes:
        """What a script of our own prints. A client that loses its engine may exit with 0, so its end is marked."""
        whole = f"{{ set -e\n{script}\necho done; }} </dev/null\n".encode(errors="surrogateescape")
        printed = await self.engine.call(*self._exec(user, "/bin/sh"), stdin=whole, seconds=seconds)
        if not printed.endswith(_DONE):
            raise EngineError("the connection to the container was lost")
        return printed.removesuffix(_DONE)

    def _exec(self, user: str, *argv: str) -> list[str]:
        return ["exec", "--interactive", "--workdir=/", *([f"--user={user}"] if user else []), self.container, *argv]

    def command_line(self, *argv: str) -> list[str]:
        """What runs `argv` in the container, with our standard streams. Use it within `running`."""
        return self.engine.command_line(*self._exec(self._user, *argv))

    @asynccontextmanager
    async def running(self, network: bool) -> AsyncIterator[None]:
        """When the block ends, so does every process that was started in it."""
        async with self._one_at_a_time:
            await self._flush()
            await self._connect(network)
            try:
                yield
            except asyncio.CancelledError:
                with suppress(EngineError):
                    await self._tidy(seconds=30)
                raise
            await self._tidy()

    async def _tidy(self, seconds: float = CALL_SECONDS) -> None:
        script = f"spared={shlex.quote(self._spared)}\n{_END_PROCESSES}"
        try:
            await self.shell(script, seconds=seconds)
        except EngineError:
            if self._most_processes <= 0:
                raise
            # What was left may have used the limit up, so that nothing can be started to end it.
            await self._limit_processes(self._most_processes + _SPARE_PROCESSES, seconds)
            await self.shell(script, seconds=seconds)
            await self._limit_processes(self._most_processes, seconds)
        await self._connect(True)

    async def _limit_processes(self, most: int, seconds: float) -> None:
        await self.engine.call("update", f"--pids-limit={most}", self.container, seconds=seconds)

    async def _connect(self, wanted: bool) -> None:
        if wanted != self._connected:
            for network in self._networks:
                await self.engine.call("network", "connect" if wanted else "disconnect", network, self.container)
            self._connected = wanted

    async def run(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], timeout: float | None, network: bool
    ) -> Finished:
        # The script goes in on standard input, so no variable shows in a command line or in the engine's records.
        mark = secrets.token_hex(8)
        script = f"(\n{start_script(argv, cwd, env)}\n) </dev/null; code=$?; printf {mark} >&2; exit $code\n"
        async with self.running(network):
            done = await run_process(
                self.command_line("/bin/sh"),
                cwd=Path("/"),
                env={},
                stdin=script.encode(errors="surrogateescape"),
                timeout=timeout,
                limit=_OUTPUT_LIMIT,
            )
        if mark not in done.stderr and not done.timed_out and done.exit_code <= 128:
            raise EngineError(f"the connection to the container was lost. {done.stderr[-300:].strip()}".strip())
        return replace(done, stderr=done.stderr.replace(mark, ""))

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[None]:
        """Changes to files within the block travel together, as each call of the engine takes a while."""
        self._batches += 1
        try:
            yield
        finally:
            self._batches -= 1
        await self._changed()

    async def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        await self._add(path, File(content, mode))

    async def link(self, path: str, target: str) -> None:
        await self._add(path, Link(target))

    async def make_folder(self, path: str) -> None:
        await self._add(path, None)

    async def upload(self, source: Path, place: str) -> None:
        """Copy a file or a folder of the host in, over whatever is there."""
        async with self.batch():
            for path, entry in await in_thread(lambda: list(entries_of(source, place))):
                await self._add(path, entry)

    async def _add(self, path: str, entry: File | Link | None) -> None:
        path = _normal(path)
        folder = path if entry is None else posixpath.dirname(path)
        if any(str(step) in self._entries for step in (PurePosixPath(folder), *PurePosixPath(folder).parents)):
            await self._flush()
        command = f"folder {shlex.quote(folder)}"
        if self._commands[-1:] != [command]:
            self._commands.append(command)
        if entry:
            self._entries[path] = entry
        await self._changed()

    async def remove(self, path: str) -> None:
        if self._entries:
            await self._flush()
        quoted = shlex.quote(_normal(path))
        self._commands.append(f"if [ -e {quoted} ] || [ -L {quoted} ]; then rm -rf {quoted}; fi")
        await self._changed()

    async def _changed(self) -> None:
        if not self._batches:
            await self._flush()

    async def _flush(self) -> None:
        commands, entries = self._commands, self._entries
        self._commands, self._entries = [], {}
        if commands:
            await self.shell("\n".join(["owner={}:{}".format(*self._owner), _MAKE_FOLDER, *commands]))
        if entries:
            with tempfile.TemporaryDirectory() as scratch:
                file = Path(scratch, "files.tar")
                await in_thread(lambda: pack(entries, self._owner, file))
                await self.engine.call("cp", "-", f"{self.container}:/", stdin=file, seconds=_COPY_SECONDS)

    async def is_folder(self, path: str) -> bool:
        await self._flush()
        return bool(await self.shell(f"if [ -d {shlex.quote(_normal(path))} ]; then echo yes; fi"))

    async def read(self, path: str, limit: int) -> bytes | None:
        await self._flush()
        file = PurePosixPath(_normal(path))
        quoted = shlex.quote(str(file))
        plain = "".join(f" && [ ! -L {shlex.quote(str(step))} ]" for step in (file, *file.parents))
        printed = await self.shell(f"if [ -f {quoted} ]{plain}; then printf +; head -c {limit + 1} {quoted}; fi")
        return printed[1:] if 0 < len(printed) <= limit + 1 else None

    async def download(self, place: str, folder: Path, links: bool = True, kept: Container[Path] = ()) -> None:
        """Copy what a folder holds to the host, over all but `kept`."""
        await self._flush()
        with tempfile.NamedTemporaryFile() as file:

            def save(chunk: bytes) -> None:
                if file.tell() > _LARGEST_DOWNLOAD_GB << 30:
                    raise EngineError(f"{place} holds more than {_LARGEST_DOWNLOAD_GB} GB, too much to copy out")
                file.write(chunk)

            await self.engine.stream(
                ["cp", "--follow-link", f"{self.container}:{place}", "-"], save, b"", _COPY_SECONDS
            )
            file.flush()
            await in_thread(lambda: unpack(Path(file.name), folder, links, kept))


def start_script(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> str:
    """Shell code that becomes the program. The image's variables stay, but for those given."""
    exports = [f"export {name}={shlex.quote(value)}" for name, value in env.items() if _NAME.fullmatch(name)]
    unusual = [f"{name}={value}" for name, value in env.items() if not _NAME.fullmatch(name)]
    command = ["/usr/bin/env", *unusual, *argv] if unusual else argv
    return "\n".join([f"cd {shlex.quote(cwd)} || exit 126", *exports, f"exec {shlex.join(command)}"])


def _normal(path: str) -> str:
    return "/" + posixpath.normpath(path).lstrip("/")
