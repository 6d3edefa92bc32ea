"""Running a command's coroutines: a bounded pool, a synchronous face, and an orderly end on Ctrl-C."""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PATIENCE_SECONDS = 2  # a wrapper such as `timeout` or `uv run` passes on a signal that we have had already


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """All results in order. When one raises, the rest are cancelled once and awaited, and its error is raised bare."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(item) for item in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int) -> None:
    """Work through the items in order, holding no more than `at_once` of them."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)
            await asyncio.sleep(0)  # cached work never waits, and Ctrl-C must still get in

    await together(worker() for _ in range(at_once))


async def until_signalled(work: Coroutine[Any, Any, None]) -> bool:
    """Do the work, and say whether a signal cut it short. The work is cancelled once, so that it can clean up.

    If that hangs, another signal ends the process.
    """
    task = asyncio.ensure_future(work)
    loop, previous = asyncio.get_running_loop(), {}
    first: float | None = None

    def stop(number: int, _frame: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            loop.call_soon_threadsafe(task.cancel)
            loop.call_soon_threadsafe(loop.call_later, _PATIENCE_SECONDS, say_why)
        elif time.monotonic() - first >= _PATIENCE_SECONDS:
            # As safe as `kill -9`: results are on disk, and each program's keeper ends it when we are gone.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def say_why() -> None:
        if not task.done():
            log.info("Still cleaning up. Ctrl-C again stops at once, and loses no result.")

    if threading.current_thread() is threading.main_thread():
        # `nohup` ignores SIGHUP on purpose, while a shell's background jobs ignore SIGINT by mere habit.
        wanted = [n for n in _STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
        previous = {number: signal.signal(number, stop) for number in wanted}
    try:
        with suppress(asyncio.CancelledError):
            await task
        return task.cancelled()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from plain code, also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)
