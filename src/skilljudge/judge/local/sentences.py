"""The agent's own passages, cut into the sentences and lines that can be quoted.

Each line is kept twice: as it reads, and with all that is only words about the work blanked out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from skilljudge.judge.base import Passage, View
from skilljudge.judge.local.actions import introduction

Kind = Literal[
    "prose",
    "code",
    "listing",  # commands or data in a message, which do not make it a program
    "bad_example",  # what a message shows as what not to do
]

_LONGEST = 400  # characters
_CONTEXT = 60
_LINE = re.compile(r"\S[^\n]*")
_FENCE = re.compile(r"(?:`{3,}|~{3,}) *(?P<language>\w*)[^`]*$")
_LISTINGS = ("", "text", "sh", "bash", "zsh", "shell", "console", "http", "json", "yaml")
_LIST_MARK = re.compile(r"(?:[-*+•>]|#{1,6}|\d{1,3}[.)])\s+")
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[MD]r)[.!?]\s+(?=[A-Z`*\"“])|[。！？]")
# An answer may hold code with no fence around it.
_BARE_CODE = re.compile(
    r"(?:from \S+ )?import [\w{*][^.]*(?:\.\w+)*;?$|(?:\w+ ){0,2}[\w.\[\]]+(?:: \S+)? [+:]?= \S|\w+=\S|@\w"
    r"|(?:\w+ ){0,2}[\w.]+\((?:.*[(){:;,])?\s*$|[^`*|]*\{\s*$"
)
_BAD_EXAMPLE = re.compile(r"\W*(?:❌|(?:avoid|never|do\W{0,3}n[o'’]t(?!\W+forget)|bad|wrong)\b[^.,;:]*:\W*$)", re.I)
_PROSE_FILE = re.compile(r"(?:\.(?:md|markdown|txt|rst)|\b(?:README|TODO|NOTES|CHANGELOG))$", re.IGNORECASE)
_REMARK = re.compile(
    r"""
    ^[ \t]*[rR]?(?P<doc>\"{3}|'{3})(?s:.{0,5000}?)(?P=doc)              # a docstring
    | (?<![\w\"'*/.])/\*(?s:.{0,5000}?)\*/ | <!--(?s:.{0,5000}?)-->     # a block comment
    | (?<![^\s;)])(?:\#(?![!\[]|include|define|[0-9a-f]{3,8}\b|[\w-]+\ \{)|//|--[ ]).*  # a line comment
    | ^(?:description|justification):\ .*                               # what a call says of itself
    | (?P<speaks>(?<![\w.-])(?:echo|printf|[ef]?grep|rg|find|ls|cat|head|tail|which|show)(?=\ [^=]))  # prints or looks
      (?:\"[^\"\n]*\"|'[^'\n]*'|[^|;&>\n])*
    | (?P<string>\"[^\"\n]*\"|(?<!\w\w)'[^'\n]*')
    """,
    re.MULTILINE | re.VERBOSE,
)
_PHRASE = re.compile(r"[a-z]:? [A-Za-z]")
_CODE_IN_STRING = re.compile(r"[=*$]|\w\(|\bSELECT\b|\bBearer\b|^.[\w-]+-\w+: ")


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence of prose or a line of code."""

    passage: Passage
    start: int
    end: int
    kind: Kind
    work: str  # of code, what is left without its remarks
    action: str  # on the first line of a call, what the call does

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @property
    def surroundings(self) -> tuple[int, int]:
        """Its span with a few words on each side."""
        text = self.passage.text
        start, end = max(0, self.start - _CONTEXT), min(len(text), self.end + _CONTEXT)
        before = re.search(r"\s\S" if start else r"\S", text[start : self.start + 1])
        after = re.match(r".*\S(?=\s)" if end < len(text) else r".*\S", text[self.end : end], re.DOTALL)
        return start + before.end() - 1 if before else self.start, self.end + (after.end() if after else 0)


def sentences_of(view: View) -> list[Sentence]:
    return [sentence for passage in view.passages if passage.own for sentence in _split(passage)]


def _split(passage: Passage) -> Iterator[Sentence]:
    action = introduction(passage) if passage.role == "call" else ""
    lines = list(_lines(passage))
    work = _without_remarks(passage.text, [line for line, kind in lines if kind in ("code", "listing")])
    for line, kind in lines:
        cuts = [line.start(), line.end()]
        if kind == "prose":
            mark = _LIST_MARK.match(passage.text, *cuts)
            first = mark.end() if mark else line.start()
            cuts = [first, *(end.end() for end in _SENTENCE_END.finditer(passage.text, first, line.end())), line.end()]
        for begin, finish in pairwise(cuts):
            for start, end in _pieces(passage.text, begin, finish):
                yield Sentence(passage, start, end, kind, " ".join(work[start:end].split()), action)
                action = ""


def _lines(passage: Passage) -> Iterator[tuple[re.Match[str], Kind]]:
    if passage.role == "call" or (passage.role == "file" and not _PROSE_FILE.search(passage.label)):
        yield from ((line, "code") for line in _LINE.finditer(passage.text))
        return
    block: Kind | None = None
    warned = False
    for line in _LINE.finditer(passage.text):
        head = line[0][:_LONGEST]
        if fence := _FENCE.match(head):
            if block:
                block, warned = None, False
            else:
                block = "listing" if fence["language"].lower() in _LISTINGS else "code"
            continue
        # A warning holds for the list below it, or for the code up to the next comment.
        goes_on = not head.startswith(("#", "//")) if block else head.startswith(("- ", "* "))
        warned = bool(_BAD_EXAMPLE.match(head)) or (warned and goes_on)
        if warned:
            yield line, "bad_example"
        elif block:
            yield line, block
        else:
            yield line, "code" if _BARE_CODE.match(head) else "prose"


def _without_remarks(text: str, code: list[re.Match[str]]) -> str:
    """The lines of code in their places, with blanks for comments, messages, search patterns and all else."""
    pieces, position = [], 0
    for line in code:
        pieces += [_blank(text[position : line.start()]), line[0]]
        position = line.end()
    return _REMARK.sub(_blank_remark, "".join(pieces))


def _blank_remark(remark: re.Match[str]) -> str:
    string = remark["string"]
    if string and (not _PHRASE.search(string) or _CODE_IN_STRING.search(string)):
        return string
    kept = remark["speaks"] or ""
    return kept + _blank(remark[0][len(kept) :])


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Spans short enough to quote, cut between words where there are any."""
    while start < end:
        stop = end
        if end - start > _LONGEST:
            gap = max(text.rfind(mark, start + _LONGEST // 2, start + _LONGEST) for mark in " ,;")
            stop = gap + 1 if gap >= 0 else start + _LONGEST
        if piece := text[start:stop].rstrip():
            yield start, start + len(piece)
        start = stop
