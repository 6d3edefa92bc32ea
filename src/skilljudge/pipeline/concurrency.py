"""Running a command's coroutines: a bounded pool, a synchronous face, and an orderly end on Ctrl-C."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """All results in order. When one raises, the rest are cancelled and awaited, and its error is raised bare."""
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
    """Do the work, and say whether a signal cut it short. The work is cancelled once, so that it can clean up."""
    task = asyncio.ensure_future(work)
    loop, previous = asyncio.get_running_loop(), {}

    def stop(*_: object) -> None:
        loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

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
