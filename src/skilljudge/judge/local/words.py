"""The words of a text as the local judge compares them: stems, exact names, and what is only mentioned."""

import re
from functools import lru_cache

from skilljudge.core import words as english

FUNCTION_WORDS = english.FUNCTION_WORDS | {"e", "g", "like", "one", "same"}
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_SPELLED.split())}

_WORD = re.compile(r"[A-Z]+(?=s\b)|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+(?:\.\d+)*")
_THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3}(?!\d))")

# From a word that turns something down, or puts it off, to the end of its clause.
_TURNED_DOWN = re.compile(
    r"(?<!why )\b(?!(?:do ?n[o'’]t|not|never) (?:forget|hesitate)|(?:there is |there['’]s )?no (?:better|problem))"
    r"(?:(?:do|does|did|should|must|would|will|can|could|need) ?not|(?:do|does|did|should|must|would|wo|ca)n['’]t"
    r"|never|avoid(?:s|ed|ing)?|instead of|rather than|no need (?:to|for)|no longer|stop using|without|unlike"
    r"|(?-i:TODO|FIXME)\W+\w+|would you like|do you want|shall i|let me know if"
    r"|(?:left|leave|turn(?:ed)?|kept) (?=\w+ (?:off|out)\b)\w+"
    r"|not(?! only| just| in\b)(?= \w|\s*[`'\"])|there(?: is|['’]s| are) no|no(?= [`\w]))\b"
    r".*?(?=[;:!?](?:\s|$)|\.(?:\s|$)|,\s+(?!(?:\S+,?\s+){0,2}n?or\b)|\s[-–—]+\s|—|\b(?:but|because|since|so)\b|$)",
    re.IGNORECASE,
)
# A clause that condemns its own subject.
_CONDEMNED = re.compile(
    r"(?:^|(?<=[;:,]\s))(?:(?![;:,]\s).)*?\b(?:(?:is|are|was|were|been) (?:now |\w+ly )?"
    r"(?:deprecated|obsolete|unsafe|insecure|dangerous|discouraged|unnecessary|a bad idea|a mistake|risky|tempting)"
    r"|(?:is|are|was|were) ?n[o'’]t (?:needed|necessary|required|recommended|used|safe)"
    r"|(?:wo|would|does|will) ?n[o'’]t (?:help|work|fix)|should (?:not|never) be|should be avoided)\b",
    re.IGNORECASE,
)
_NEGATED = re.compile(
    r"(?:\b(?:not|cannot|never|no|against|avoid|without)|n['’]t) (?:(?:be|to|an?|the) )*`?(\w+)", re.I
)
_EMPHASIS = re.compile(r"(?<!\w)\*{1,3}(?=[\w`])|(?<=[\w`.:])\*{1,3}(?!\w)")

# Assertions are written in prose, and code has other words for the same things.
_SYNONYMS = (
    "remove delete del rm unlink", "wait poll sleep", "catch except rescue", "throw raise", "error exception err",
    "submit submission", "parallel parallelize concurrent concurrently", "directory folder dir", "database db",
    "configuration config", "environment env", "authentication auth", "argument arg parameter param", "maximum max",
    "minimum min", "calculate compute", "request req", "response resp", "message msg", "expire expiry expiration ttl",
    "function def fn func", "repository repo", "documentation docs", "initialize init", "verify verification",
)  # fmt: skip

_USUAL = {english.stem(word): english.stem(group.split()[0]) for group in _SYNONYMS for word in group.split()}


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    root = english.stem(word) if word.isalpha() else word
    return NUMBER_WORDS.get(word) or str(_USUAL.get(root, root))


def terms(text: str) -> frozenset[str]:
    """The stems that carry the text's meaning. Identifiers count as the words that they are made of."""
    return frozenset(_stems(text))


def pairs(text: str, reach: int = 1) -> frozenset[frozenset[str]]:
    """The terms that stand at most so far apart, two by two."""
    stems = _stems(text)
    return frozenset(
        frozenset((term, other)) for place, term in enumerate(stems, 1) for other in stems[place : place + reach]
    )


def _stems(text: str) -> list[str]:
    words = map(str.lower, _WORD.findall(_THOUSANDS.sub("", text)))
    return [stem(word) for word in words if word not in FUNCTION_WORDS]


def turns_down(text: str) -> bool:
    return bool(_TURNED_DOWN.search(text) or _CONDEMNED.search(text))


def contradicts(text: str, claim: str) -> bool:
    """Whether one says "not X" where the other says "X". They then share nearly every word, and mean the opposite."""
    negated = [terms(" ".join(_NEGATED.findall(_unstyled(each)))) for each in (text, claim)]
    return bool(negated[0]) != bool(negated[1]) and bool((negated[0] | negated[1]) & terms(text) & terms(claim))


def affirmed(text: str) -> str:
    """The text less what it only mentions in order to turn it down: "do not use X" is no use of X."""
    return _TURNED_DOWN.sub(" ", _CONDEMNED.sub(" ", _unstyled(text)))


def _unstyled(text: str) -> str:
    return _EMPHASIS.sub("", text).replace("\xa0", " ")
