"""Identifiers, numbers and versions: what an assertion names exactly, so that something near it will not do."""

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"`([^`\n]+)`|(?<![\w.])(?:--?(?=[a-zA-Z])|[@#]|\.(?=[a-z]))?\w(?:[\w/@-]|\.(?=\w)|::|,(?=\d{3}\b))*(?:\(\))?"
)
_NUMBER = re.compile(r"(\d[\d,]*(?:\.\d+)*)(?:-?[a-z]+|-[a-z-]+)?")
_CODE_LIKE = re.compile(r"_|::|\(\)|^--?[a-zA-Z]|^[@.]|[a-z][A-Z]|\w\w\.[a-zA-Z]|[a-zA-Z]-?\d|^#\w{3}|\d[a-z]+\d")
_PIECE = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)*")
_ALTERNATIVES = re.compile(r"\b(?:or|either|any of|one of)\b|\s/\s")
_EXAMPLES = re.compile(r"\b(?:e\.g\.|such as|like|for example|for instance)[^;)]*", re.IGNORECASE)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


@dataclass(frozen=True)
class Name:
    text: str
    pattern: re.Pattern[str]
    number: bool = False

    def found_in(self, text: str) -> bool:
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


def _choice(token: re.Match[str]) -> Choice:
    if token[1]:
        return (_identifier(token[1]),) if _PIECE.search(token[1]) else ()
    word = token[0].rstrip("-/")
    if number := _NUMBER.fullmatch(word):
        return (_number(number[1]),)
    if "/" in word and not word.startswith("@"):
        parts = word.split("/")
        word = parts[-1]
        if "." not in word:  # "a/b" offers two things; a path is known by its file's name
            return tuple(_identifier(part) for part in parts) if all(map(_CODE_LIKE.search, parts)) else ()
    return (_identifier(word),) if _CODE_LIKE.search(word) else ()


def _number(text: str) -> Name:
    digits = text.replace(",", "")
    whole, _, fraction = digits.partition(".")
    spelled = (
        f"|{_NUMBER_WORDS[int(digits)]}\\b"
        if digits.isdigit() and int(digits[:3]) < len(_NUMBER_WORDS) > len(digits)
        else ""
    )
    body = "[,_]?".join(whole) + (re.escape(f".{fraction}") if fraction else r"(?:\.0+)?")
    return Name(text, re.compile(rf"(?<!\d)(?<!\d\.)(?:{body}(?!\.?\d|[,_]\d{{3}}){spelled})", re.IGNORECASE), True)


def _identifier(text: str) -> Name:
    """Spelling may differ in case and in what joins the pieces, but a longer name is another name."""
    pieces = [
        f"0*{re.escape(piece.lstrip('0') or '0')}" if piece.isdigit() else re.escape(piece)
        for piece in _PIECE.findall(text)
    ]
    lead = re.escape(found[0]) if (found := re.match(r"--?|_+", text)) else ""
    call = r"(?=\s*[(`]|!\()" if text.endswith("()") else ""
    body = r"[\W_]{0,4}".join(pieces)
    return Name(text, re.compile(rf"(?<![^\W]){lead}{body}(?!\w|\.\d){call}", re.IGNORECASE))
