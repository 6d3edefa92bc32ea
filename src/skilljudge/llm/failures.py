"""What can go wrong with a request, sorted by what to do about it."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from skilljudge.core.errors import FatalError, SkilljudgeError

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_(?:error|hard_limit|not_active)|credit balance|(?:usage|spend(?:ing)?) limit"
    r"|exceeded your current quota(?!.*retry)",
    re.I | re.S,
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


class Failure(SkilljudgeError):
    """This request got no usable reply. Others may."""


class Rejected(Failure):
    """The server will not take the request in this form."""


class TooLong(Failure):
    """The request does not fit the model's context."""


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
    message, codes = _read(body)
    said, whole = f"HTTP {status}: {message}".removesuffix(": "), f"{codes} {message}"
    if status == 402 or (status < 500 and _NO_CREDIT.search(whole)):
        return FatalError(f"the account is out of credit or quota ({said})")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(whole)):
        return FatalError(f"the key was refused ({said})")
    if status == 413 or ("too large" in whole if status == 429 else _TOO_LONG.search(whole)):
        return TooLong(said)
    if status == 404 or (status in (400, 422) and _NO_MODEL.search(whole)):
        return NotFound(f"the server knows no such model or address ({said})")
    if status in (408, 409, 429, 499) or (status >= 500 and status != 501 and "response_format" not in whole):
        return Transient(said, throttled=status in (429, 503, 529), wait=_retry_after(headers or {}))
    return Rejected(said)


def _read(body: Any) -> tuple[str, str]:
    """An error's message and its codes. The rest may echo the request, whose words say nothing of the error."""
    codes = []
    while body and isinstance(body, dict | list):
        if isinstance(body, list):
            body = body[0]
        else:
            codes += [str(body[key]) for key in ("type", "code") if body.get(key)]
            body = next(filter(None, map(body.get, ("error", "message", "detail", "msg"))), "")
    return " ".join(str(body or "").split())[:_SHOWN], " ".join(codes)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
