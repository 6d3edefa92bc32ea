"""From an assertion to a plain positive sentence that an entailment model can weigh."""

import re
from dataclasses import dataclass

from skilljudge.judge.base import Question
from skilljudge.judge.local.names import Choice, Name, names_in
from skilljudge.judge.local.words import FUNCTION_WORDS, stem, terms, turns_down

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
_COUNT = r"(?:\d+|one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred|single)"
_FORM = re.compile(
    rf"\b{_COUNT}[\s-]+(?:\w+\s+)?(?:words?|sentences?|paragraphs?|bullets?|lines?|headings?|sections?|code blocks?)\b(?! ?\d)"
    rf"|^(?:is|be|stays?|keeps? it|has|lists|gives|offers|provides|includes|contains)\s+(?:exactly|at (?:least|most)|(?:no )?(?:more|fewer|less) than|under) {_COUNT}\b(?! of)"
    r"|^(?:is|be|stays?|remains?)\s+(?:\w+\s+){0,3}(?:concise|brief|short|long|valid (?:json|yaml|xml)|formatted|lowercase|uppercase|markdown)\b"
    r"|^(?:is |be )?(?:written|answers?|responds?|replies) in [A-Z]"
    r"|^(?:ends?|begins?|starts?) with (?:an? |the )?(?:\w+ )?(?:question|heading|word|phrase|sentence|summary|greeting|[\"'“])"
    r"|\b(?:bullet(?:ed)? (?:points?|list)|numbered list|markdown table|as a table|all[- ]caps|capital letters|emojis?"
    r"|em[- ]dash(?:es)?|exclamation (?:marks?|points?)|alphabetical order|word count)\b",
    _I,
)


def _verbs(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


_DEEDS = _verbs("run ran execute invoke install read open download commit")
_SPEECH = _verbs("mention warn explain say state note flag distinguish compare contrast discuss describe cite caution")
# These say only that the thing is there, so the transcript need not repeat them.
_LIGHT = _SPEECH | _verbs(
    "use call include contain add provide give offer name pick choose chose chosen select recommend suggest propose "
    "advise prefer identify diagnose recognize define implement write wrote create set run ran execute invoke make "
    "show point specify apply have has pass"
)
_PLAIN_VERB = re.compile(r"[a-z]+(?:[^su]s|ed)|[a-z]+ing")


@dataclass(frozen=True)
class Claim:
    """What is true of a transcript that meets a requirement, or that breaks a prohibition."""

    sentence: str
    terms: frozenset[str]
    names: tuple[Choice, ...] = ()
    rivals: tuple[Name, ...] = ()  # the Y of "uses X, not Y"
    deed: bool = False  # saying so is no proof
    mention: bool = False  # it is about what is said, so turning a thing down counts as speaking of it
    statement: bool = False  # it gives the very thing that was to be said


def asks_about_form(question: Question) -> bool:
    """Length, counts and layout, which the model cannot see: its tokenizer drops line ends and most marks."""
    text = question.text.strip()
    return not _FRAME.match(text) and bool(_FORM.search(_NEGATION.sub("", _MODAL.sub("", _SUBJECT.sub("", text)))))


def condition_of(question: Question) -> Claim | None:
    found = _CONDITION.match(" ".join(question.text.split())) if question.conditional else None
    return _claim(found[1], forbids=False) if found else None


def claim_of(question: Question) -> Claim:
    text = " ".join(question.text.split())
    if question.conditional:
        text = _WHERE_APPLICABLE.sub("", found[2] if (found := _CONDITION.match(text)) else text)
    return _claim(text, question.forbids)


def _claim(text: str, forbids: bool) -> Claim:
    text = text.rstrip(". ")
    if forbids:
        text = _positive(text)
    if frame := _FRAME.match(text):
        said = text[frame.end() :]
        return Claim(said, terms(said), names_in(said), mention=True, statement=True)
    rejected = " ; ".join(found[1] or found[2] for found in _CONTRAST.finditer(text))
    text = " ".join(_CONTRAST.sub(" ", text).split())
    predicate = _MODAL.sub("", _SUBJECT.sub("", text))
    first, _, rest = predicate.partition(" ")
    verb = stem(first.lower())
    known = verb in _LIGHT or verb in _DEEDS
    has_verb = known or (
        first.lower() not in FUNCTION_WORDS and (predicate != text or _PLAIN_VERB.fullmatch(first.lower()))
    )
    rivals = [name for choice in names_in(rejected) for name in choice if not (name.number or name.found_in(text))]
    return Claim(
        f"The assistant {first.lower()} {rest}" if has_verb else text,
        terms(rest if known and rest else predicate),
        names_in(predicate),
        () if forbids else tuple(rivals),
        deed=verb in _DEEDS,
        mention=verb in _SPEECH or turns_down(predicate),
    )


def _positive(text: str) -> str:
    """The thing that a prohibition forbids."""
    predicate = _MODAL.sub("", _SUBJECT.sub("", text))
    for wording in (_SUBJECT.sub("", text), predicate):
        if (negation := _NEGATION.match(wording)) and (rest := wording[negation.end() :]):
            verb, _, rest = rest.partition(" ")
            return f"The assistant {_third_person(verb.lower())} {rest}"
    if abstains := _ABSTAINS.match(predicate):
        return f"The assistant uses {predicate[abstains.end() :].removeprefix('using ')}"
    return re.sub(r"\b(?:does not|do not|did not|not|never|no)\s+|n['’]t\b", "", text, count=1, flags=_I)


def _third_person(verb: str) -> str:
    if verb in ("have", "be"):
        return {"have": "has", "be": "is"}[verb]
    if re.search(r"(?:[^s]s|ed)$", verb):
        return verb
    return re.sub(r"(?<=[^aeiou])y$", "ie", verb) + ("es" if verb.endswith(("s", "sh", "ch", "x", "o")) else "s")
