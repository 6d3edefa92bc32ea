"""What can go wrong with a request, the retry loop that each goes through, and how many are in flight."""

import asyncio
import logging
import random
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from skilljudge.core.errors import FatalError, SkilljudgeError

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_(?:error|hard_limit|not_active)|credit balance|(?:usage|spend(?:ing)?) limit",
    re.I,
)
_OVER_QUOTA = "exceeded your current quota"  # Gemini says so of a limit per minute too, and then gives a wait
_RETRY_IN = re.compile(r"retry in (\d+(?:\.\d+)?)(m?s)", re.I)
_BLOCKED = re.compile(
    r"flagged|moderation|request blocked|content[ _](?:filter|policy)|invalid_prompt|_policy\b|policy_violation", re.I
)
_NO_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|no such) model|not a valid model|model\b.{0,80}(?:not found|does not exist)",
    re.I,
)
_BAD_KEY = re.compile(r"invalid[ _](?:x-)?api[ _-]key|api key not valid|authentication_error", re.I)
_TOO_LONG = re.compile(
    r"context[ _-]?(?:length|window|size|limit)|(?:prompt|input|request)(?: is)?[ _]too[ _](?:long|large)"
    r"|too many (?:input )?tokens|maximum (?:number of tokens|prompt length|model length)|reduce the length",
    re.I,
)
_SHOWN = 300
_READ = 4000

_REGAINED_BY_SUCCESS = 0.25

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


class Failure(SkilljudgeError):
    """This request got no usable reply. Others may."""


class Rejected(Failure):
    """The server will not take the request in this form."""


class QueueFull(Failure):
    """The account may not have this much waiting in batches."""


class TooLong(Failure):
    """The request does not fit the model's context."""


class CutOff(TooLong):
    """The reply stops short, whatever room it is given. A shorter request helps if a full context is the cause."""


class Transient(Failure):
    """The same request may work later."""

    def __init__(self, cause: str, *, throttled: bool = False, wait: float | None = None) -> None:
        super().__init__(cause)
        self.throttled, self.wait = throttled, wait


class TimedOut(Transient):
    """No reply came in time."""


class NotFound(FatalError):
    """The server knows no such model, route or batch."""


def classify(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Failure | FatalError:
    """The error that an HTTP status and its body amount to."""
    message, codes, details = _read(body)
    said, whole = f"HTTP {status}: {message[:_SHOWN]}".removesuffix(": "), f"{codes} {message}"
    wait = _retry_after(headers or {})
    if wait is None:
        wait = _stated_wait(message, details)
    if "enqueued" in whole.lower():
        return QueueFull(message[:_SHOWN])
    if status == 402 and wait is not None:  # OpenRouter: the credit is only held by the requests in flight
        return Transient(said, throttled=True, wait=wait)
    lasts = wait is None or "PerDay" in str(details)  # a day's quota comes with a wait of seconds all the same
    if status == 402 or (status < 500 and (_NO_CREDIT.search(whole) or (_OVER_QUOTA in whole and lasts))):
        return FatalError(f"the account is out of credit or quota ({said})")
    if status not in (401, 429) and _BLOCKED.search(whole):
        return Failure(f"the provider's filter blocked this request ({said})")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(whole)):
        return FatalError(f"the key was refused ({said})")
    if status == 413 or ("too large" in whole if status == 429 else _TOO_LONG.search(whole)):
        return TooLong(said)
    if "image input" in whole and status not in (408, 429):  # OpenRouter says so with 404, and llama.cpp with 500
        return Rejected(said)
    if status == 404 or (status in (400, 422) and _NO_MODEL.search(whole)):
        return NotFound(f"the server knows no such model or address ({said})")
    if status in (408, 409, 429, 499) or (status >= 500 and status != 501 and "response_format" not in whole):
        return Transient(said, throttled=status in (429, 503, 529), wait=wait)
    return Rejected(said)


def _read(body: Any) -> tuple[str, str, list[Any]]:
    """An error's message, codes and details. The rest may echo the request, whose words say nothing of the error."""
    codes: list[str] = []
    details: list[Any] = []
    while body and isinstance(body, dict | list):
        if isinstance(body, list):
            body = body[0]
            continue
        codes += [str(body[key]) for key in ("type", "code") if body.get(key)]
        if isinstance(metadata := body.get("metadata"), dict):  # OpenRouter's, whose keys tell the kind of error
            codes += [*metadata, str(metadata.get("error_type", ""))]
        if isinstance(body.get("details"), list):  # Google's
            details += body["details"]
        body = next(filter(None, map(body.get, ("error", "message", "detail", "msg"))), "")
    return " ".join(str(body or "").split())[:_READ], " ".join(codes), details


def _stated_wait(message: str, details: list[Any]) -> float | None:
    """Google gives it in the body, and sends no header."""
    delays = [f"retry in {one['retryDelay']}" for one in details if isinstance(one, dict) and "retryDelay" in one]
    if not (found := _RETRY_IN.search(" ".join([message, *delays]))):
        return None
    return float(found[1]) / (1000 if found[2] == "ms" else 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


class Limiter:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._cuts = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self, urgent: bool = False) -> AsyncIterator[int]:
        """Waits for a turn, and yields the ticket that `throttled` takes. An urgent caller goes first."""
        turn = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if urgent else self._waiting.append)(turn)
        self._admit()
        try:
            await turn
            yield self._cuts
        finally:
            if turn.done() and not turn.cancelled():
                self._taken -= 1
                self._admit()

    def succeeded(self) -> None:
        self._limit = min(self._most, self._limit + _REGAINED_BY_SUCCESS)

    def throttled(self, ticket: int) -> None:
        """Halves the limit, once for all the requests that were in flight together."""
        if ticket == self._cuts:
            self._cuts += 1
            self._limit = max(1.0, self._limit / 2)

    def _admit(self) -> None:
        while self._waiting and self._taken < int(self._limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._taken += 1
                turn.set_result(None)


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
