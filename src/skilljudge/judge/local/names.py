"""Identifiers, numbers and versions: what an assertion names exactly, so that something near it will not do."""

import math
import re
from dataclasses import dataclass, replace

from skilljudge.judge.local.words import NUMBER_WORDS

_TOKEN = re.compile(
    r"""[`"“]([^`"“”\n]+)[`"”]|"""
    r"(?<![\w.])(?:--?(?=[a-zA-Z])|[@#]|\.(?=[a-z]))?\w(?:[\w/@-]|\.(?=\w)|::|,(?=\d{3}\b))*(?:\(\))?"
)
_NUMBER = re.compile(r"(\d[\d,]*(?:\.\d+)*)(?:-?[a-z]+|-[a-z-]+)?")
_CODE_LIKE = re.compile(
    r"_|::|\(\)|^--?[a-zA-Z]|^[@.]|[a-z][A-Z]|\w\w\.[a-zA-Z]|[a-zA-Z]-?\d|^#\w{3}|\d[a-z]+\d|^[A-Z][a-z]+-[A-Z]"
)
# Languages, formats and products, which code can use without spelling them out.
_WELL_KNOWN = re.compile(r"[A-Za-z][a-z]+(?:JSON|SQL|QL|OS|ML|DB|Script|Hub|Lab|Socket|Assembly|Shell)s?|iOS|Node\.js")
_ANY_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_ABOUT = re.compile(r"(?:\b(?:about|around|roughly|approximately|nearly|almost)\s|[~≈]\s?)[$€£]?$", re.IGNORECASE)
_ROUGHLY = 0.15
_PIECE = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)*")
_ALTERNATIVES = re.compile(r"\b(?:or|either|any of|one of)\b|\s/\s")
_EXAMPLES = re.compile(r"\b(?:e\.g\.|such as|like|for example|for instance)[^;)]*", re.IGNORECASE)


@dataclass(frozen=True)
class Name:
    text: str
    pattern: re.Pattern[str]
    number: bool = False
    roughly: float | None = None  # a number near this one will do too

    def found_in(self, text: str) -> bool:
        if self.roughly is not None:
            numbers = (float(found.replace(",", "")) for found in _ANY_NUMBER.findall(text))
            if any(math.isclose(number, self.roughly, rel_tol=_ROUGHLY) for number in numbers):
                return True
        return bool(self.pattern.search(text))


Choice = tuple[Name, ...]  # any one of them will do


def names_in(text: str) -> tuple[Choice, ...]:
    """What the text names. Examples are not asked for, and of the names around an "or" one is enough."""
    choices: list[Choice] = []
    for clause in re.split(r";|\b(?:and(?!/)|plus|then)\b", _EXAMPLES.sub(" ", text)):
        found = [choice for token in _TOKEN.finditer(clause) if (choice := _choice(token))]
        if found and _ALTERNATIVES.search(clause):
            found = [tuple(name for choice in found for name in choice)] if len(found) > 1 else []
        choices += found
    return tuple(dict.fromkeys(choices))


def _is_code(word: str) -> bool:
    return bool(_CODE_LIKE.search(word)) and not _WELL_KNOWN.fullmatch(word)


def _choice(token: re.Match[str]) -> Choice:
    if token[1]:
        return (_identifier(token[1]),) if _PIECE.search(token[1]) else ()
    word = token[0].rstrip("-/")
    if number := _NUMBER.fullmatch(word):
        rough = _ABOUT.search(token.string[: token.start()]) and _ANY_NUMBER.fullmatch(number[1])
        return (replace(_number(number[1]), roughly=float(number[1].replace(",", "")) if rough else None),)
    if "/" in word and "@" not in word:
        parts = word.split("/")
        word = parts[-1]
        if "." not in word:  # "a/b" offers two things; a path is known by its file's name
            return tuple(_identifier(part) for part in parts) if all(map(_is_code, parts)) else ()
    names_a_skill = "-" in word and token.string.startswith(" skill", token.end())
    return (_identifier(word),) if names_a_skill or _is_code(word) else ()


def _number(text: str) -> Name:
    digits = text.replace(",", "")
    whole, _, fraction = digits.partition(".")
    spelled = "".join(rf"|\b{word}\b" for word, value in NUMBER_WORDS.items() if value == digits)
    body = "[,_]?".join(whole) + (re.escape(f".{fraction}") if fraction else r"(?:\.0+)?")
    return Name(text, re.compile(rf"(?<!\d)(?<!\d\.)(?:{body}(?!\.?\d|[,_]\d{{3}}){spelled})", re.IGNORECASE), True)


def _identifier(text: str) -> Name:
    """Spelling may differ in case and in what joins the pieces, but a longer name is another name."""
    pieces = [
        f"0*{re.escape(piece.lstrip('0') or '0')}" if piece.isdigit() else re.escape(piece)
        for piece in _PIECE.findall(text)
    ]
    lead = re.escape(found[0]) if (found := re.match(r"--?|_+", text)) else ""
    longer = r"|-\w" if text.startswith("-") or " -" in text else ""
    call = r"(?=\s*[(`]|!\()" if text.endswith("()") else ""
    body = r"[\W_]{0,4}".join(pieces)
    return Name(text, re.compile(rf"(?<![^\W]){lead}{body}(?!\w|\.\d{longer}){call}", re.IGNORECASE))
