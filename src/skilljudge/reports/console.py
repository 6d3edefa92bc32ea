"""A terminal on which users' text stays text."""

import re
import shutil
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

LABEL_WIDTH = 11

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


def print_rows(console: Console, rows: Iterable[tuple[str, str]]) -> None:
    """Labelled lines. A label that repeats the one above it is left out."""
    above = None
    for label, text in rows:
        lead = f"{printable(label)} ".ljust(LABEL_WIDTH)
        print_hanging(console, " " * len(lead) if label == above else lead, Text(printable(text)))
        above = label


def print_hanging(console: Console, lead: str, text: Text) -> None:
    """The text after `lead`, wrapped so that later lines hang below it."""
    for number, line in enumerate(text.wrap(console, max(20, console.width - len(lead)))):
        line.rstrip()
        console.print(Text.assemble(" " * len(lead) if number else lead, line), soft_wrap=True)
