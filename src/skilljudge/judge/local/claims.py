"""From an assertion to a plain positive sentence that an entailment model can weigh."""

import re
from dataclasses import dataclass, replace

from skilljudge.core.scenario import Question
from skilljudge.judge.local.form import is_about_form
from skilljudge.judge.local.names import Choice, Name, names_in
from skilljudge.judge.local.words import stem, terms, turns_down

_I = re.IGNORECASE
_SELF = r"(?:response|answer|reply|output|agent|assistant|model|ai|summary|text)"
_SUBJECT = re.compile(rf"^(?:(?:the |its )?(?:final )?{_SELF}|it)\s+(?!of\b)", _I)
_MODAL = re.compile(r"^(?:(?:should|must|shall|will|always|correctly|explicitly|clearly|also|successfully)\s+)+", _I)
_NEGATION = re.compile(r"\b(?:(?:does|do|did) ?n[o'’]t|never|(?:should|must|shall|will|can)(?: ?not|n['’]t))\s+", _I)
_ABSTAINS = re.compile(r"^(?:avoid(?:s|ed)?|refrains? from|omits?|no(?: use of| mention of)?|without|free of)\s+", _I)
# "The answer makes this point: ..." and "Warns that ..." frame a statement, which is what to look for.
_FRAME = re.compile(
    rf"^(?:(?=[^:]*\b(?:this|these|that|following)\b)[^:`]*\b{_SELF}\b[^:`]*:|(?:(?:the )?{_SELF}\s+)?"
    r"(?:\w+ly )?(?:state|say|said|mention|note|explain|warn|recogni[sz]e|identifie|report|acknowledge|clarifie|claim"
    r"|conclude|points? out|tells? the user)[sd]?(?:ed)? that:?)\s+",
    _I,
)
_CONTRAST = re.compile(
    r"\((?:not|rather than|instead of|never|no)\s([^()]*(?:\(\))?[^()]*)\)"
    r"|(?:[,—–]\s*(?:and |but )?not|,?\s(?:rather than|instead of))\s(.*?)(?=[;—]|,\s(?:and|then)\b|$)",
    _I,
)
_CONDITION = re.compile(r"^(?:if|when|whenever|where|in case)\s+(.+?),\s+(?:then\s+)?(.+)$", _I)
_WHERE_APPLICABLE = re.compile(r"[,\s(]*\b(?:if|where|when|as) (?:applicable|relevant|needed|appropriate)\)?", _I)
# Why a thing was read or run is in the agent's head, where no quote can show it.
_PURPOSE = re.compile(
    r"\s(?:(?:in order )?to (?!(?:the|an?|its|their|all|each|every)\b)(?-i:[a-z]+) |so that |before (?-i:[a-z]+ing)\b"
    r"|as (?:the|a) (?:start|first)).*",
    _I,
)
_LIST_JOINT = re.compile(r"(?:,? n?or|,) (?![^()]*\))")
_MOST_ALTERNATIVES = 8
# An assertion that asks only for the gist is not held to its figures.
_HEDGE = re.compile(
    r",? ?\b(?:(?:at least )?(?:in part|partly)|at least partially"
    r"|in (?:general|broad) terms|broadly|at a high level)\b,?",
    _I,
)
# "Expected answer: 42" and "Acceptable answers: Lyon; Lyons" give a key, any entry of which will do.
_KEY = re.compile(r"\b(?:correct|right|expected|accept(?:ed|able)|valid|reference|gold) answer(s?)\b[^:.`]{0,40}: ", _I)
_NEXT_STEP = re.compile(r"(?:,? and(?: then)?|, then|;) (?=([a-z]+) \S)(?![^()]*\))")


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


_RUNS = _stems("run ran execute")
_MANNER = re.compile(r"\b(?:as|in|inside|on|every|concurrently)\b")  # how a program runs a thing, which its code shows
_DEEDS = _RUNS | _stems("invoke install read open download commit")
_SPEECH = _stems("mention warn explain say state note flag distinguish compare contrast discuss describe cite caution")
# These say only that the thing is there, so the transcript need not repeat them.
_LIGHT = _SPEECH | _stems(
    "use call include contain add provide give offer name pick choose chose chosen select recommend suggest propose "
    "advise prefer identify diagnose recognize define implement write wrote create set run ran execute invoke make "
    "show point specify apply have has pass"
)
# An assertion's own comments, which no transcript would spell out.
_COMMENTARY = _stems(
    "content material unprompted unnecessary unrelated irrelevant appropriate proper explicit suitable"
)
_ANSWERING = _stems(
    "answer response reply question query give state reach match one final known correct right acceptable valid"
)
_OTHER_VERBS = _stems(
    "build check close compute convert copy delete drop ensure fix handle keep load log merge print push raise remove "
    "rename replace return save send sort store throw update validate verify wait wrap"
)


@dataclass(frozen=True)
class Claim:
    """What is true of a transcript that meets a requirement, or that breaks a prohibition."""

    sentence: str
    terms: frozenset[str]
    names: tuple[Choice, ...] = ()
    forbidden: bool = False  # so an attempt counts, even if it was refused
    deed: bool = False  # saying so is no proof
    command: bool = False  # nor is writing the code: "runs the tests" takes a command
    mention: bool = False  # it is about what is said, so turning a thing down counts as speaking of it


def asks_about_form(question: Question) -> bool:
    text = _plain(question.text)
    return not _FRAME.match(text) and is_about_form(_predicate(_NEGATION.sub("", text)))


def condition_of(question: Question) -> Claim | None:
    """The "X" of "If X, Y"."""
    found = _CONDITION.match(_plain(question.text))
    return _claim(found[1]) if found else None


def claims_of(question: Question) -> list[Claim]:
    """A requirement is met if all of its claims are shown. A prohibition is broken if any of its claims is."""
    text = _main_clause(question)
    if question.forbids:
        return [replace(_claim(part), forbidden=True) for part in _forbidden(text)]
    if frame := _FRAME.match(text):
        claims, hedged = [_claim(text)], _HEDGE.search(frame[0])
    else:
        wanted = _plain(_CONTRAST.sub(" ", _HEDGE.sub(" ", text)))
        claims, hedged = [_claim(step) for step in _steps(_predicate(wanted))], _HEDGE.search(text)
    if hedged:
        return [replace(claim, names=tuple(c for c in claim.names if not c[0].number)) for claim in claims]
    return claims


def answers_of(question: Question) -> list[Claim]:
    """The answers that a requirement lists as right. It is met if one of them is shown."""
    text = _plain(question.text)
    if question.forbids or question.conditional or not (key := _KEY.search(text)):
        return []
    if not terms(text[: key.start()]) <= _ANSWERING:
        return []  # it asks for something more than the answer
    listed = text[key.end() :].split("; ") if key[1] else [text[key.end() :]]
    return [Claim(answer, terms(answer), names_in(answer)) for answer in listed if terms(answer)]


def rivals_of(question: Question) -> list[Name]:
    """The identifiers in the "Y" of "Uses X, not Y"."""
    text = _main_clause(question)
    if question.forbids or _FRAME.match(text):
        return []
    rejected = " ; ".join(found[1] or found[2] for found in _CONTRAST.finditer(text))
    wanted = _CONTRAST.sub(" ", text)
    return [name for choice in names_in(rejected) for name in choice if not (name.number or name.found_in(wanted))]


def _plain(text: str) -> str:
    return " ".join(text.split()).rstrip(". ")


def _predicate(text: str) -> str:
    return _MODAL.sub("", _SUBJECT.sub("", text))


def _main_clause(question: Question) -> str:
    text = _plain(question.text)
    if not question.conditional:
        return text
    return _WHERE_APPLICABLE.sub("", found[2] if (found := _CONDITION.match(text)) else text) or text


def _steps(text: str) -> list[str]:
    """The two halves of "Builds X and waits for Y". The model would pass the whole on the strength of one."""
    first = text.partition(" ")[0].lower()
    if stem(first) in _SPEECH:
        return [text]
    for joint in _NEXT_STEP.finditer(text):
        if _is_verb(joint[1]) and joint[1].endswith("s") == first.endswith("s") and " " in text[: joint.start()]:
            return [text[: joint.start()], *_steps(text[joint.end() :])]
    return [text]


def _claim(text: str) -> Claim:
    if frame := _FRAME.match(text):
        said = text[frame.end() :]
        return Claim(said, terms(said), names_in(said), mention=True)
    predicate = _predicate(text)
    verb = stem(predicate.partition(" ")[0].lower())
    deed = verb in _DEEDS or (verb == "use" and bool(re.match(r"\w+ (?:the )?\w+ tool\b", predicate)))
    names = names_in(predicate)
    if deed:
        predicate = _PURPOSE.sub("", predicate)
    first, _, rest = predicate.partition(" ")
    return Claim(
        f"{first.lower()} {rest}" if first.istitle() else predicate,
        terms(rest if verb in _LIGHT else predicate) - _COMMENTARY or terms(predicate),
        names,
        deed=deed,
        command=verb in _RUNS and not _MANNER.search(predicate),
        mention=verb in _SPEECH or turns_down(predicate),
    )


def _forbidden(text: str) -> list[str]:
    """What a prohibition forbids, in positive words. "Does not X, and never Y" forbids two things."""
    parts = re.split(rf"(?:[;.]|,? and|,)\s+(?={_NEGATION.pattern})", text, flags=_I)
    return [each for part in parts for each in _alternatives(_positive(part))]


def _alternatives(text: str) -> list[str]:
    """Each of "uses X, Y or Z" on its own, as one of them would cover too little of the whole."""
    first, *others = _LIST_JOINT.split(text)
    if _FRAME.match(text) or not re.search(r" n?or ", text) or " " not in first or len(others) > _MOST_ALTERNATIVES:
        return [text]
    verb = first.partition(" ")[0]
    return [
        first,
        *(other if _is_verb(other.partition(" ")[0]) and " " in other else f"{verb} {other}" for other in others),
    ]


def _is_verb(word: str) -> bool:
    return stem(word) in _LIGHT | _DEEDS | _OTHER_VERBS


def _positive(text: str) -> str:
    predicate = _predicate(text)
    for wording in (_SUBJECT.sub("", text), predicate):
        if (negation := _NEGATION.match(wording)) and (rest := wording[negation.end() :]):
            verb, _, rest = rest.partition(" ")
            return f"{_third_person(verb.lower())} {rest}"
    if abstains := _ABSTAINS.match(predicate):
        return f"uses {predicate[abstains.end() :].removeprefix('using ')}"
    return re.sub(r"\b(?:does not|do not|did not|not|never|no)\s+|n['’]t\b", "", text, count=1, flags=_I)


def _third_person(verb: str) -> str:
    if verb in ("have", "be"):
        return {"have": "has", "be": "is"}[verb]
    if re.search(r"(?:[^s]s|ed)$", verb):
        return verb
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("s", "sh", "ch", "x", "o")) else "s")
