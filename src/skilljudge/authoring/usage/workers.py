"""Reading many logs on several cores, in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from skilljudge.authoring.usage.session import Log, Session, read_session
from skilljudge.core.errors import FatalError, InputError
from skilljudge.core.files.text import MEGABYTE

Reading = tuple[Log, Session | InputError | None]

_MOST_WORKERS = 4
_WORTH_WORKERS = 16 * MEGABYTE  # less is read before they have started
_BATCH = 2 * MEGABYTE
_AT_ONCE = 48 * MEGABYTE  # reading takes about three times as much memory


def read_sessions(logs: Sequence[Log]) -> Iterator[Reading]:
    """Each log with what it holds, in no order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS, len(logs))
    if workers < 2 or sum(log.size for log in logs) < _WORTH_WORKERS:
        yield from ((log, read_session(log)) for log in logs)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield from _read_in(pool, logs, 2 * workers)
    except BrokenProcessPool:
        raise FatalError("a process that was reading logs was ended, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _read_in(pool: ProcessPoolExecutor, logs: Sequence[Log], most_batches: int) -> Iterator[Reading]:
    """A batch waits until there is room for it. One that is larger than all the room is read alone."""
    sizes: dict[Future[list[Reading]], int] = {}

    def finish_some() -> Iterator[Reading]:
        for future in wait(sizes, return_when=FIRST_COMPLETED).done:
            del sizes[future]
            yield from future.result()

    for batch, size in _batches(logs):
        while sizes and (len(sizes) >= most_batches or sum(sizes.values()) + size > _AT_ONCE):
            yield from finish_some()
        sizes[pool.submit(_read_batch, batch)] = size
    while sizes:
        yield from finish_some()


def _batches(logs: Sequence[Log]) -> Iterator[tuple[list[Log], int]]:
    """The largest first, so that no worker is left with a long one at the end."""
    batch: list[Log] = []
    size = 0
    for log in sorted(logs, key=lambda log: log.size, reverse=True):
        batch.append(log)
        size += log.size
        if size >= _BATCH:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size


def _read_batch(batch: list[Log]) -> list[Reading]:
    return [(log, read_session(log)) for log in batch]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
