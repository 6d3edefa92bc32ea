"""What a toolchain makes of some code, before it is tied to a transcript."""

from collections.abc import Callable
from dataclasses import dataclass, field

from skilljudge.core.results.cache import Cache, digest
from skilljudge.core.results.records import Outcome

_VERSION = 2  # of what is cached: raise it when the same code would get another report


class Unmeasured(Exception):
    """The check cannot go on, through no fault in the agent's code."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


class Missing(Unmeasured):
    """A tool is not installed."""

    def __init__(self, what: str, mend: str) -> None:
        super().__init__(Outcome.skipped("missing_tool", f"{what} is not installed. Install it: {mend}"))
        self.what, self.mend = what, mend


def broken(reason: str) -> Unmeasured:
    return Unmeasured(Outcome.broke("toolchain", reason))


@dataclass(frozen=True)
class Problem:
    """An error in the code."""

    message: str
    path: str | None = None
    line: int | None = None  # from 1
    code: str = ""  # the compiler's name for the error

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.message}" if place else self.message


@dataclass(frozen=True)
class Report:
    """With no problems, the files in `checked` passed."""

    checked: list[str]
    problems: list[Problem] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    fragments: int = 0  # blocks that only the compiler showed to be fragments
    lines: dict[str, int] = field(default_factory=dict)  # of a file in `checked`, the line that best shows the pass
    summary: str = ""  # what a pass shows, where that is more than "no errors"


def cached_report(cache: Cache, key: object, examine: Callable[[], Report]) -> Report:
    """The report that was stored under this key, or else a new one. What breaks is never stored."""
    name = digest("machine", _VERSION, key)
    if stored := cache.get(name):
        return Report(**{**stored, "problems": [Problem(**problem) for problem in stored["problems"]]})
    report = examine()
    cache.put(name, report)
    return report


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
