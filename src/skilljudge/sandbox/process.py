"""Running a program so that nothing it starts outlives it, or us."""

import asyncio
import marshal
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from skilljudge.core.errors import InputError

OUTPUT_LIMIT = 4 * 1024 * 1024
_KEEPER = str(Path(__file__).with_name("keeper.py"))
_SECONDS_TO_END = 10

T = TypeVar("T")
Argv = Sequence[str | Path]
Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class Finished:
    """How a program ended. As in a shell, 127 means that it was not found; a negative code is a signal."""

    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool


class Excerpt:
    """The start and the end of an output of any length."""

    def __init__(self, limit: int = OUTPUT_LIMIT) -> None:
        self._half = limit // 2
        self._data = bytearray()
        self._left_out = 0

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        if (excess := len(self._data) - 2 * self._half) > 0:
            del self._data[self._half : self._half + excess]
            self._left_out += excess

    def __str__(self) -> str:
        gap = f"\n[{self._left_out} bytes left out]\n".encode() if self._left_out else b""
        return (self._data[: self._half] + gap + self._data[self._half :]).decode(errors="replace")


class Running(asyncio.SubprocessProtocol):
    """A started program."""

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.sink_error: Exception | None = None
        self.exit_code: int = -signal.SIGKILL  # until the program reports otherwise
        self.stdin: asyncio.WriteTransport | None = None

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        try:
            self._sinks[fd](data)
        except Exception as error:  # such as a full disk; the event loop would only log it
            self.sink_error = self.sink_error or error

    def connection_lost(self, exc: Exception | None) -> None:
        self._over.set_result(None)

    async def wait(self, seconds: float | None) -> bool:
        """Whether the program and all that it started are gone, and their output is in, within this time."""
        await asyncio.wait([self._over], timeout=seconds)
        return self._over.done()


@asynccontextmanager
async def started(
    argv: Argv,
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes | None,
    stdout: Sink,
    stderr: Sink,
    leftovers: Path | None = None,
) -> AsyncIterator[Running]:
    """Run a program for the length of the block. `leftovers` is a folder to remove should we be killed meanwhile.

    With `stdin` None, the program's input stays open, and the block writes to it.
    """
    if os.name != "posix":
        raise InputError("programs can be run only on Linux and macOS. On Windows, use WSL.")
    loop = asyncio.get_running_loop()
    running = Running(stdout, stderr)
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours:
        with theirs:
            transport, _ = await loop.subprocess_exec(
                lambda: running,
                *(sys.executable, "-IS" if sys.platform == "linux" else "-I", _KEEPER, str(theirs.fileno())),
                cwd=cwd,
                env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for us to handle
            )
        try:
            job = marshal.dumps(([*map(str, argv)], dict(env), str(leftovers or "")))
            await loop.sock_sendall(ours, job)
            pipe = transport.get_pipe_transport(0)
            if isinstance(pipe, asyncio.WriteTransport):
                running.stdin = pipe
                if stdin is not None:
                    pipe.write(stdin)
                    pipe.close()
            yield running
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_WR)
            try:
                await to_the_end(asyncio.ensure_future(running.wait(_SECONDS_TO_END)))
            finally:
                transport.close()
            with suppress(OSError, ValueError):
                running.exit_code = int(ours.recv(16))
    if running.sink_error:
        raise running.sink_error


async def run_process(
    argv: Argv,
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float | None,
    limit: int = OUTPUT_LIMIT,
) -> Finished:
    """Run a program to its end, with exactly this environment. Of each output, `limit` bytes are kept."""
    stdout, stderr = Excerpt(limit), Excerpt(limit)
    async with started(argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout.add, stderr=stderr.add) as running:
        in_time = await running.wait(timeout)
    return Finished(running.exit_code, str(stdout), str(stderr), not in_time)


def run_process_sync(
    argv: Argv,
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes = b"",
    timeout: float | None,
    limit: int = OUTPUT_LIMIT,
) -> Finished:
    """`run_process` for code that is not async, on any thread."""
    return run_sync(run_process(argv, cwd=cwd, env=env, stdin=stdin, timeout=timeout, limit=limit))


def run_sync(work: Coroutine[None, None, T]) -> T:
    if not _loop_is_running():
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


async def in_thread(work: Callable[[], T]) -> T:
    """Do file work off the event loop. A cancellation waits for it, so that nothing is left half done."""
    return await to_the_end(asyncio.get_running_loop().run_in_executor(None, work))


async def to_the_end(future: asyncio.Future[T]) -> T:
    """A cancellation waits for it."""
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.wait([future])
        raise
