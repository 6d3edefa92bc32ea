"""What a failure means for the trials that come after it."""

import re

from skilljudge.agents.base import Stop

REFUSED = (401, 403)
_BUSY = (429, 503, 529)
_STATUS = re.compile(r"(?:status|error|HTTP|code)\W{0,4}(?:code\W{1,3})?([45]\d\d)\b", re.IGNORECASE)
_NO_CREDIT = re.compile(r"credit balance is too low|insufficient_quota|quota exceeded\. check your plan", re.IGNORECASE)
_RATE_LIMIT = re.compile(
    r"rate.?limit|too many requests|overloaded|high demand|RESOURCE_EXHAUSTED|usage limit|hit your \w* ?limit"
    r"|exhausted your .{0,20}(quota|capacity)",
    re.IGNORECASE,
)
_HOPELESS = re.compile(
    r"not logged in|please run /login|(failed|unable) to authenticate|authentication[ _](failed|error)|unauthori[sz]ed"
    r"|no authentication|(set an|invalid) auth method|(invalid|incorrect|missing) (x-)?api.key"
    r"|api.key (is )?(not valid|missing)|missing environment variable|ProviderAuthError|sign in again"
    r"|model.?not.?found|(unknown|invalid) model|issue with the selected model"
    r"|model\b.{0,80}(does not exist|is not (available|supported|found))",
    re.IGNORECASE,
)


def status_in(message: str) -> int | None:
    stated = _STATUS.search(message)
    return int(stated[1]) if stated else None


def failure(reason: str, status: int | None = None) -> Stop:
    """The stop for an error that an agent reported, with the HTTP status behind it where that is known."""
    status = status or status_in(reason)
    if _NO_CREDIT.search(reason):
        return Stop("error", reason, fatal=True)
    if status in _BUSY or _RATE_LIMIT.search(reason):
        return Stop("error", reason, rate_limited=True)
    return Stop("error", reason, fatal=status in (*REFUSED, 402, 404) or bool(_HOPELESS.search(reason)))
