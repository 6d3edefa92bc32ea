"""The public `Sandbox`, over a provider that can run a shell script. Of the image it needs the usual file commands."""

import base64
import posixpath
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import PurePosixPath
from shlex import quote

from skilljudge.core.errors import InputError
from skilljudge.sandbox.backend import ImageSettings
from skilljudge.sandbox.docker.sandbox import start_script
from skilljudge.sandbox.process import Finished

Shell = Callable[[bytes, int], Awaitable[str]]  # runs a script for at most so many seconds, and gives all its output

_CALL_SECONDS = 600
_LONGEST_RUN_SECONDS = 24 * 3600
_OUTPUT_LIMIT = 256 * 1024
_BATCH_BYTES = 4 * 1024 * 1024
_BEGUN, _DONE = "skilljudge-begun\n", "skilljudge-done"

# Each in a session of its own, so that one signal ends a program with its children.
_RUN = """scratch=$(mktemp -d); command -v setsid >/dev/null || {{ echo "setsid: not found"; exit 1; }}
setsid /bin/sh -c {start} >$scratch/out 2>$scratch/err & program=$!
setsid /bin/sh -c "sleep {seconds:f}; : >$scratch/late; kill -9 -$program" >/dev/null 2>&1 & timer=$!
code=0; wait $program 2>/dev/null || code=$?
for target in $timer -$timer -$program; do kill -9 $target 2>/dev/null || :; done
echo $code; echo ,; [ ! -e $scratch/late ] || echo late
for stream in out err; do echo ,; tail -c {limit} $scratch/$stream | base64; done
rm -rf $scratch"""


@asynccontextmanager
async def remote_sandbox(shell: Shell) -> AsyncIterator["RemoteSandbox"]:
    sandbox = RemoteSandbox(shell)
    path, home = (await sandbox.ask('echo "$PATH"; echo "${HOME:-/root}"')).splitlines()
    sandbox.image = ImageSettings.of({"Env": [f"PATH={path}", f"HOME={home}"]}, "")
    yield sandbox
    await sandbox.flush()


class RemoteSandbox:
    """Changes to files wait for the next question, and travel with it. The network is as the sandbox's maker set it."""

    def __init__(self, shell: Shell) -> None:
        self.image = ImageSettings.of({}, "")
        self._shell = shell
        self._waiting = bytearray()

    async def ask(self, script: str, seconds: int = _CALL_SECONDS) -> str:
        """What it prints. A provider may add words of its own or cut it short, so its start and end are marked."""
        self._add(f"{script}\necho {_DONE}")
        whole = b"{ set -e; echo " + _BEGUN.encode() + self._waiting + b"} </dev/null 2>&1\n"
        self._waiting = bytearray()
        printed = await self._shell(bytes(whole), seconds)
        answer, done, _ = printed.rpartition(_BEGUN)[2].partition(_DONE)
        if not done:
            raise InputError(f"a command failed in the sandbox: {answer.strip()[-500:] or 'it printed nothing'}")
        return answer

    def _add(self, command: str) -> None:
        self._waiting += command.encode(errors="surrogateescape") + b"\n"

    async def flush(self) -> None:
        if self._waiting:
            await self.ask("")

    async def run(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], timeout: float | None, network: bool
    ) -> Finished:
        seconds = timeout or _LONGEST_RUN_SECONDS
        script = _RUN.format(start=quote(start_script(argv, cwd, env)), seconds=seconds, limit=_OUTPUT_LIMIT)
        code, late, *streams = (await self.ask(script, int(seconds) + _CALL_SECONDS)).split(",")
        stdout, stderr = (base64.b64decode(stream).decode(errors="replace") for stream in streams)
        return Finished(int(code), stdout, stderr, timed_out="late" in late)

    async def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        await self._clear(path)
        for start in range(0, len(content) or 1, _BATCH_BYTES):
            encoded = base64.encodebytes(content[start : start + _BATCH_BYTES]).decode()
            self._add(f"base64 -d >>{quote(path)} <<'_END'\n{encoded}_END")
            if len(self._waiting) >= _BATCH_BYTES:
                await self.flush()
        self._add(f"chmod {mode & 0o777:o} {quote(path)}")

    async def link(self, path: str, target: str) -> None:
        await self._clear(path)
        self._add(f"ln -s -- {quote(target)} {quote(path)}")

    async def _clear(self, path: str) -> None:
        await self.make_folder(posixpath.dirname(path))
        await self.remove(path)

    async def make_folder(self, path: str) -> None:
        self._add(f"[ -d {quote(path)} ] || mkdir -p {quote(path)}")

    async def remove(self, path: str) -> None:
        place = quote(posixpath.normpath(path))
        self._add(f"if [ -e {place} ] || [ -L {place} ]; then rm -rf {place}; fi")

    async def is_folder(self, path: str) -> bool:
        return "yes" in await self.ask(f"if [ -d {quote(path)} ]; then echo yes; fi")

    async def read(self, path: str, limit: int) -> bytes | None:
        file = PurePosixPath(path)
        no_links = "".join(f" && [ ! -L {quote(str(step))} ]" for step in (file, *file.parents))
        printed = await self.ask(
            f"if [ -f {quote(path)} ]{no_links}; then echo ,; head -c {limit + 1} {quote(path)} | base64; fi"
        )
        _, found, encoded = printed.partition(",")
        content = base64.b64decode(encoded)
        return content if found and len(content) <= limit else None
