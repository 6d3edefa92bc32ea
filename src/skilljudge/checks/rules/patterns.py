"""Users' regular expressions and globs. An expression is given a time to finish in."""

import math
import re
from fnmatch import fnmatchcase
from itertools import islice

SECONDS = 2.0
_MOST_MATCHES = 100_000
_MOST_UNROLLED = 200_000

Span = tuple[int, int]


class PatternError(Exception):
    """A regular expression is not valid, or is too slow."""


def find(pattern: str, text: str, *, ignore_case: bool = False, lines: bool = True) -> list[Span]:
    """Where the expression matches. With `lines`, `^` and `$` match at every line."""
    import regex

    if _unrolled_size(pattern) > _MOST_UNROLLED:
        raise PatternError(f"the pattern /{pattern}/ repeats too much; use smaller counts")
    flags = (regex.MULTILINE if lines else 0) | (regex.IGNORECASE if ignore_case else 0)
    try:
        matches = regex.finditer(pattern, text, flags=flags, timeout=SECONDS, concurrent=True)
        return [match.span() for match in islice(matches, _MOST_MATCHES)]
    except TimeoutError:
        raise PatternError(f"the pattern /{pattern}/ took more than {SECONDS:g} s; simplify it") from None
    except (regex.error, RecursionError, ValueError) as error:
        raise PatternError(f"/{pattern}/ is not a valid regular expression: {error}") from None


def _unrolled_size(pattern: str) -> int:
    """The library unrolls counted repeats as it compiles, before its time limit applies."""
    counts = [int(count) for count in re.findall(r"(?<!\))\{(\d{1,12})", pattern)]
    of_groups = [max(1, int(count)) for count in re.findall(r"\)\{(\d{1,12})", pattern)]
    return max([1, *counts]) * math.prod(of_groups)


def path_matches(glob: str, path: str) -> bool:
    """Whether the path ends as the glob says. `*` stays within a folder, and `**` spans any number.

    wcmatch finds neither a folder that is named `[id]` nor `src/*.py` below an unknown workspace.
    """
    wanted = [part for part in glob.split("/") if part not in ("", ".")]
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    reached = set(range(len(parts) + 1))
    for word in wanted:
        if word == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else set()
        else:
            reached = {n + 1 for n in reached if n < len(parts) and (parts[n] == word or fnmatchcase(parts[n], word))}
    return bool(wanted) and len(parts) in reached
