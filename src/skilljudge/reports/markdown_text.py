"""Users' text in Markdown, where it must stay text."""

import re

from skilljudge.reports.console import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!]")
# GitHub makes links and notifications of these even when they are escaped, but not across a zero-width space.
_LINKED = re.compile(r"[@#](?=\w)|:(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


def escaped(text: str) -> str:
    """The text on one line, safe inside a paragraph or a table's cell."""
    return _LINKED.sub("\\g<0>\u200b", _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split()))))


def fenced(text: str) -> str:
    """The text in a code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text.strip())}\n{fence}"
