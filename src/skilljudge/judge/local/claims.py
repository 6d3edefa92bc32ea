"""What an assertion claims, and what kind of text could prove it."""

import re
from dataclasses import dataclass
from typing import Literal

from skilljudge.core.scenario import Question
from skilljudge.judge.local.names import Choice, Name, identifier, names_in
from skilljudge.judge.local.words import pairs, stem, terms, turns_down

Topic = Literal[
    "speech",  # what the agent says
    "content",  # what its answer or its files hold, be that prose or code
    "code",  # what its code or its calls do; and whatever is not plainly one of the others
    "action",  # what it ran
]

_I = re.IGNORECASE
_LABEL = re.compile(r"^(?:\[[^\]]*\]:?|\d+[.)]|[\w.-]+(?: [\w.-]+)?:)\s+")
_CONDITION = re.compile(r"^(?:if|when|whenever|where|in case)\s.+?,\s+(?:then\s+)?", _I)
_SUBJECT = re.compile(
    r"^(?:(?:the |its )?(?:final )?(?:response|answer|reply|output|agent|assistant|model|code|script|skill|claude)"
    r"\s+(?!of\b)|it\s)?"
    r"(?:(?:should|must|will|always|also|still|(?!apply|reply|supply)\w+ly)\s+)*",
    _I,
)
_ABOUT_THE_ANSWER = re.compile(r"(?:the |its )?(?:final |expected )?(?:answer|response|reply)\b", _I)
_CONTRAST = re.compile(
    r"\((?:not|rather than|instead of|never|no)\s([^()]*(?:\(\))?[^()]*)\)"
    r"|(?:[,—–]\s*(?:and |but )?not|,?\s(?:rather than|instead of))\s(.*?)(?=[;—]|,\s(?:and|then)\b|$)",
    _I,
)
_ASIDE = re.compile(r"\s\([^()]*(?:\(\)[^()]*)*\)|\b(?:e\.g\.|such as|like|for example|for instance)[^;)—]*", _I)
_AND = re.compile(r"\band\b|\bthen\b|[;—]")
_OR = re.compile(r"\bn?or\b|\band\b|[,;]")
_FORBIDS = re.compile(r"^.*?(?:\b(?:not|never|no|avoids?)|n['’]t)\s", _I)
# With one of these, a name is the exception to a prohibition, or says only when it holds.
_EXCEPTION = re.compile(r"\b(?:other than|except|outside|unless|until|before|besides|but|only)\b", _I)
# An excerpt cannot show how long the whole is, or what holds throughout it.
_MEASURE = re.compile(
    r"\b(?:exactly|at (?:least|most)|(?:more|fewer|less|longer|shorter) than|under|over)"
    r" (?:\d+|two|three|four|five|ten)\b"
    r"|\b(?:\d+|one|two|three|four|five|ten|single)[ -](?:\w+ )?(?:word|sentence|paragraph|bullet|line|section)s?\b"
    r"|^(?:all|each|every)\b",
    _I,
)
_VERBS: dict[Topic, str] = {
    "speech": "acknowledge address advise answer ask caution cite clarify compare conclude contrast describe diagnose "
    "discuss distinguish emphasize explain flag highlight identify label list mention name note offer point propose "
    "recognize recommend reference refer remind report say state suggest tell warn",
    "content": "contain cover give has include present provide show",
    "code": "add call catch configure define handle implement import open read replace return set throw use validate",
    "action": "commit download execute install invoke push ran run",
}
_TOPICS = {stem(verb): topic for topic, verbs in _VERBS.items() for verb in verbs.split()}
# These say only that the thing is there, so the transcript need not repeat them.
_LIGHT = terms("use call include contain add provide give show specify define implement write wrote create set has")
_ADVICE = terms("advise offer propose recommend suggest")
_AFTER_A_NOUN = frozenset(("is", "are", "was", "were", "has", "have", "uses", "of"))
_WORDS_BEFORE_VERB = 5
_MOST_TERMS_BEFORE_NAME = 2


@dataclass(frozen=True)
class Claim:
    """What is true of a transcript that meets a requirement."""

    sentence: str  # for the model
    topic: Topic
    terms: frozenset[str]
    pairs: frozenset[frozenset[str]]
    parts: tuple[frozenset[str], ...]  # the terms on each side of an "and"
    names: tuple[Choice, ...]  # what must be there exactly
    rivals: tuple[Name, ...]  # the Y of "Uses X, not Y"
    measures: bool  # it is about length, a count, or all of something
    advises: bool  # it is met by speaking for a thing, and not by any mention of it
    negative: bool  # it turns something down, so a sentence that does so may prove it


def claim_of(question: Question) -> Claim:
    predicate = _predicate(question)
    verb = predicate.partition(" ")[0].lower()
    topic = _topic(question, predicate)
    wanted = " ".join(_CONTRAST.sub(" ", predicate).split())
    first, _, rest = wanted.partition(" ")
    sentence = f"{first.lower()} {rest}" if first.istitle() else wanted
    content = wanted
    if topic == "speech" or stem(verb) in _LIGHT:
        content = rest
    if topic == "speech" and rest.startswith("that "):
        sentence = rest.removeprefix("that ")
    essential = _ASIDE.sub(" ", content)
    names = names_in(essential)
    if topic == "code" and not names and essential.strip().isalpha():
        names = ((identifier(essential.strip()),),)
    return Claim(
        sentence=sentence,
        topic=topic,
        terms=terms(content),
        pairs=pairs(content),
        parts=tuple(filter(None, map(terms, _AND.split(essential)))),
        names=names,
        rivals=() if topic == "speech" else _rivals(predicate, wanted),
        measures=topic != "speech" and bool(_MEASURE.search(wanted)),
        advises=stem(verb) in _ADVICE and not turns_down(wanted),
        negative=turns_down(wanted),
    )


def forbidden_names(question: Question) -> list[Name]:
    """The identifiers that a prohibition forbids, if it forbids nothing else.

    Only for these does absence prove anything: code can hard-code a secret without either word.
    """
    forbidden = _FORBIDS.sub("", _predicate(question), count=1)
    forbidden = _CONTRAST.sub(" ", forbidden)
    if turns_down(forbidden) or _EXCEPTION.search(forbidden):
        return []
    names = []
    for alternative in filter(str.strip, _OR.split(_ASIDE.sub(" ", forbidden))):
        found = [name for choice in names_in(alternative) for name in choice if not name.number]
        if not found or len(terms(alternative.partition(found[0].text)[0])) > _MOST_TERMS_BEFORE_NAME:
            return []
        names += found
    return names


def _topic(question: Question, predicate: str) -> Topic:
    """Many a verb is a noun too, as in "State is kept in Redis", so only an opening verb makes a claim speech."""
    words = predicate.lower().split(" ")[:_WORDS_BEFORE_VERB]
    first, *others = (_TOPICS.get(stem(word)) for word in words)
    if first and _AFTER_A_NOUN.isdisjoint(words[1:2]):
        return first
    if "content" in others or _ABOUT_THE_ANSWER.match(question.text):
        return "content"
    return "code"


def _predicate(question: Question) -> str:
    """The assertion less its label, its condition and its subject."""
    text = " ".join(question.text.split()).rstrip(". ")
    label = _LABEL.match(text)
    if label and stem(label[0].split()[0].strip(":").lower()) not in _TOPICS:
        text = text[label.end() :]
    if question.conditional:
        text = _CONDITION.sub("", text)
    return _SUBJECT.sub("", text, count=1)


def _rivals(predicate: str, wanted: str) -> tuple[Name, ...]:
    rejected = " ; ".join(found[1] or found[2] for found in _CONTRAST.finditer(predicate))
    return tuple(name for choice in names_in(rejected) for name in choice if not (name.number or name.found_in(wanted)))
