"""Identifiers, numbers and versions: what an assertion names exactly, so that something near it will not do."""

import re
from dataclasses import dataclass

from skilljudge.judge.local.words import NUMBER_WORDS

_TOKEN = re.compile(
    r"""[`"“]([^`"“”\n]+)[`"”]|"""
    r"(?<![\w.])(?:--?(?=[a-zA-Z])|[@#]|\.(?=[a-z]))?\w(?:[\w/@-]|\.(?=\w)|::|,(?=\d{3}\b))*(?:\(\))?"
)
_NUMBER = re.compile(r"(\d[\d,]*(?:\.\d+)*)(?:-?[a-z]+|-[a-z-]+)?")
_CODE_LIKE = re.compile(
    r"_|::|\(\)|^--?[a-zA-Z]|^[@.]|[a-z][A-Z]|\w\w\.[a-zA-Z]|[a-zA-Z]-?\d|^#\w{3}|\d[a-z]+\d|^[A-Z]{5,}$"
)
_PIECE = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)*")
_ALTERNATIVES = re.compile(r"\b(?:or|either|any of|one of)\b|\s/\s")


@dataclass(frozen=True)
class Name:
    text: str
    pattern: re.Pattern[str]
    number: bool = False

    def found_in(self, text: str) -> bool:
        return bool(self.pattern.search(text))


Choice = tuple[Name, ...]  # any one of them will do


def names_in(text: str) -> tuple[Choice, ...]:
    """What the text names. Of the names around an "or" one is enough."""
    choices: list[Choice] = []
    for clause in re.split(r";|\b(?:and(?!/)|plus|then)\b", text):
        found = [choice for token in _TOKEN.finditer(clause) if (choice := _choice(token))]
        if found and _ALTERNATIVES.search(clause):
            found = [tuple(name for choice in found for name in choice)] if len(found) > 1 else []
        choices += found
    return tuple(dict.fromkeys(choices))


def _choice(token: re.Match[str]) -> Choice:
    if token[1]:
        return (identifier(token[1]),) if _PIECE.search(token[1]) else ()
    word = token[0].rstrip("-/")
    if number := _NUMBER.fullmatch(word):
        return (_number(number[1]),)
    if word in NUMBER_WORDS and word != "one":  # which is as often a pronoun
        return (_number(NUMBER_WORDS[word]),)
    if "/" in word and "@" not in word:
        parts = word.split("/")
        word = parts[-1]
        if "." not in word:  # "a/b" offers two things; a path is known by its file's name
            return tuple(identifier(part) for part in parts) if all(map(_CODE_LIKE.search, parts)) else ()
    names_a_skill = "-" in word and token.string.startswith(" skill", token.end())
    return (identifier(word),) if names_a_skill or _CODE_LIKE.search(word) else ()


def _number(text: str) -> Name:
    digits = text.replace(",", "")
    whole, _, fraction = digits.partition(".")
    spelled = "".join(rf"|\b{word}\b" for word, value in NUMBER_WORDS.items() if value == digits)
    body = "[,_]?".join(whole) + (re.escape(f".{fraction}") if fraction else r"(?:\.0+)?")
    return Name(text, re.compile(rf"(?<!\d)(?<!\d\.)(?:{body}(?!\.?\d|[,_]\d{{3}}){spelled})", re.IGNORECASE), True)


def identifier(text: str) -> Name:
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
