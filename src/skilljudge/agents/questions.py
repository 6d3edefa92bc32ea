"""The questions in an agent's words or in its call of a question tool.

Only the plainest forms count, as a scripted answer must never be sent to a sentence that merely has its words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skilljudge.transcripts.formats.vendors import obj, objs, string, strings

_FENCED = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_MARKS = "?？؟"
_CLOSERS = r"[*_)）\]]*"
# A sentence ends at its mark. Within inline code and double quotes, a mark is not the agent's own.
_TOKEN = re.compile(
    rf"""`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|\b(?:e\.g|i\.e|vs)\.|(?P<end>[.!?؟]+{_CLOSERS}(?=\s|\Z)|[。！？]+{_CLOSERS})"""
)
_ASKS = re.compile(rf"[{_MARKS}]!*{_CLOSERS}\Z")
_REQUEST = re.compile(
    r"(?:\A\W*|[,:;—–] *|\b(?:just|and|but|so) )(?:please )?(?:tell me|let me know)\b(?! if| when| how it)"
    r"|\bplease (?:confirm|specify|provide|choose|pick|select|clarify)\b|\bI(?:'ll|’ll| will)? need to know\b",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\(?\w{1,2}[.)])\s+")


@dataclass(frozen=True)
class Asked:
    """A question, and the choices that it offers."""

    text: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"- {option}" for option in self.options)])


def questions_in(message: str) -> list[Asked]:
    """Each sentence that ends in a question mark or plainly asks to be told, with the list that follows it."""
    found: list[Asked] = []
    list_may_follow = False
    for line in filter(str.strip, _FENCED.sub("", message).split("\n")):
        marker = _LIST_ITEM.match(line)
        body = line[marker.end() :] if marker else line
        asked = [Asked(sentence) for sentence in _sentences(body) if _is_question(sentence)]
        if asked:
            found += asked
            list_may_follow = True
        elif marker and list_may_follow:
            found[-1] = Asked(found[-1].text, (*found[-1].options, body.strip()))
        else:
            list_may_follow = False
    return found


def _sentences(line: str) -> Iterator[str]:
    start = 0
    for token in _TOKEN.finditer(line):
        if token["end"]:
            yield line[start : token.end()].strip()
            start = token.end()
    yield line[start:].strip()


def _is_question(sentence: str) -> bool:
    return bool(_ASKS.search(sentence[-20:]) or _REQUEST.search(sentence))


def questions_of_call(arguments: Any) -> list[Asked]:
    """Question tools take one `question`, or a list of `questions`."""
    given = obj(arguments)
    found = []
    for one in objs(given.get("questions")) or [given]:
        labels = [string(option.get("label")) for option in objs(one.get("options"))]
        if text := string(one.get("question")):
            found.append(Asked(text, (*labels, *strings(one.get("options")))))
    return found
