"""A terminal on which users' text stays text."""

import re
import shutil
import sys

from rich.console import Console

# C0 and C1 controls but for tab and newline, and the marks that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with every control character spelled out, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, width: int) -> str:
    """The text on one printable line of at most `width` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def open_console() -> Console:
    """Standard output. Markup is off: style text with `rich.text.Text`, and pass users' text through `printable`."""
    width = min(shutil.get_terminal_size().columns, 120) if sys.stdout.isatty() else 80
    return Console(width=width, markup=False, emoji=False, highlight=False)
