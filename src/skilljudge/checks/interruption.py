"""Ending a check that runs in a thread, which no cancellation reaches by itself."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import Event

from skilljudge.checks.code.report import broken
from skilljudge.sandbox.process import Argv, Finished, run_process, run_sync

POLL_SECONDS = 0.2

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def interruptible() -> Iterator[None]:
    """Put this around `await asyncio.to_thread(...)`: once the block is left, the thread's programs are ended."""
    token = _abandoned.set(event := Event())
    try:
        yield
    finally:
        event.set()
        _abandoned.reset(token)


def stop_if_abandoned() -> None:
    if (event := _abandoned.get()) and event.is_set():
        raise broken("the check was interrupted")


def run(argv: Argv, *, cwd: Path, env: Mapping[str, str], timeout: float, stdin: bytes = b"") -> Finished:
    """Run a program to its end, or until nobody waits for its check."""
    return finish(run_process(argv, cwd=cwd, env=env, stdin=stdin, timeout=timeout))


def finish(work: Coroutine[None, None, Finished]) -> Finished:
    async def watched() -> Finished:
        task = asyncio.ensure_future(work)
        while not task.done():
            stop_if_abandoned()  # `asyncio.run` then cancels the task, which ends the program
            await asyncio.wait([task], timeout=POLL_SECONDS)
        return task.result()

    return run_sync(watched() if _abandoned.get() else work)
