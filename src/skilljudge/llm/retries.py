"""The retry loop that every request to one model goes through."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from skilljudge.core.errors import FatalError
from skilljudge.llm.failures import Failure, TimedOut, Transient
from skilljudge.llm.limits import Limiter

log = logging.getLogger(__name__)

T = TypeVar("T")

ATTEMPTS = 12  # with three requests in ten going wrong, one in two million is given up
FIRST_WAIT = 0.1
_LONGEST_WAIT = 4.0
_LONGEST_THROTTLED_WAIT = 20.0  # with no Retry-After, the attempts must outlast a limit per minute
_LONGEST_RETRY_AFTER = 600
_TIMEOUT_COUNTS_AS = 4
_WARN_AFTER = 5
# When a request is given up, the run stops if this many were in a row, or several and nothing worked for this long.
_GIVEN_UP_IN_A_ROW = 10
_DOWN_SECONDS = 60


class Retrier:
    """Retries what is transient, within a limit that adapts. After a fatal error it sends nothing more."""

    def __init__(self, name: str, concurrency: int) -> None:
        self._name = name
        self._limiter = Limiter(concurrency)
        self._fatal: str | None = None
        self._successes = 0
        self._given_up = 0
        self._last_success = time.monotonic()

    async def call(self, send: Callable[[], Awaitable[T]]) -> T:
        """What `send` returns. Raises `Failure` if this request is lost, and `FatalError` if all are."""
        spent, successes = 0, self._successes
        while True:
            async with self._limiter.slot(urgent=spent > 0) as ticket:
                try:
                    return await self._attempt(send)
                except Transient as failure:
                    if failure.throttled:
                        self._limiter.throttled(ticket)
                    # Being throttled while others get through is only waiting in line.
                    if not (spent and failure.throttled and self._successes > successes):
                        spent += _TIMEOUT_COUNTS_AS if isinstance(failure, TimedOut) else 1
                    successes = self._successes
                    # The slot is kept meanwhile, or a new request would take the place of each one turned away.
                    await asyncio.sleep(self._wait(failure, spent))

    async def _attempt(self, send: Callable[[], Awaitable[T]]) -> T:
        if self._fatal:
            raise FatalError(self._fatal)
        try:
            result = await send()
        except FatalError as error:
            raise self.stop(str(error)) from None
        self._successes, self._given_up = self._successes + 1, 0
        self._last_success = time.monotonic()
        self._limiter.succeeded()
        return result

    def stop(self, cause: str) -> FatalError:
        """The error that this and every later call raises."""
        self._fatal = self._fatal or f"{self._name}: {cause}"
        return FatalError(self._fatal)

    def _wait(self, failure: Transient, spent: int) -> float:
        if (failure.wait or 0) > _LONGEST_RETRY_AFTER:
            raise self.stop(f"the server asks for a pause of {failure.wait:.0f} s ({failure})")
        if spent >= ATTEMPTS:
            self._given_up += 1
            long_down = self._given_up > 2 and time.monotonic() - self._last_success > _DOWN_SECONDS
            if long_down or self._given_up >= _GIVEN_UP_IN_A_ROW:
                raise self.stop(f"no request gets through ({failure})")
            raise Failure(f"no reply, even after retries ({failure})")
        if spent == _WARN_AFTER:
            log.warning("%s: %s. Still trying.", self._name, failure)
        longest = _LONGEST_THROTTLED_WAIT if failure.throttled and failure.wait is None else _LONGEST_WAIT
        backoff = min(FIRST_WAIT * 2.0 ** (spent - 1), longest) * random.uniform(0.5, 1)
        return max(failure.wait or 0, backoff)
