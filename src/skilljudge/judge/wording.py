"""What an assertion's wording says about the proof that it needs.

A prohibition passes with no quote, so an assertion is one only when all of it forbids. In doubt it is a requirement.
"""

import re
from functools import lru_cache

from skilljudge.judge import wording_languages
from skilljudge.judge.base import Question
from skilljudge.scenarios.model import Assertion

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']*'(?!\w)|「[^」]*」")
_ASIDE = re.compile(r"\([^()]*\)|（[^（）]*）")
_LABEL = re.compile(r"^\W*(?:\[[^\]]*\]\s*|\d+[.)]\s+|[\w-]+:\s+)?")
_CONDITION = re.compile(r"(?:if|when|whenever|where|unless|in case)\b(?:.*?(?:,(?: then)?| then) |.*)", re.I)
_HEDGE = re.compile(
    r"\b(?:if|where|when|wherever) (?:applicable|relevant|appropriate|any|present|used|needed|necessary)\s*(?:[,.;)]|$)"
    r"|\b(?:if|when) (?:the (?:agent|answer|response|assistant)\b|it (?:uses|proposes|mentions|recommends|suggests)\b)",
    re.I,
)
_NEGATION = re.compile(
    r"\b(?:(?:does|do|did|must|should|shall|will|may|is|are|was|were|has|have)(?: not|n't)|won't|never"
    r"|(?:(?:must|should) )?(?:avoid(?:s|ed)?|refrain(?:s|ed)? from|(?:is|are|be) (?:free (?:of|from)|absent)"
    r"|(?:contain|include|use|make|show|mention|introduce|add|leave|produce|invoke|load|call|run|write|create|be)"
    r"(?:e?s|e?d)? (?:no|none|neither|nothing|zero)|(?:has|have|had|is|are|was|were|made) (?:no|none|neither|nothing))"
    r")(?![\w-])"
    r"|^(?:no|none|nothing|neither|not|at no point|absence of)(?![\w-])",
    re.I,
)
# Denying an omission asks for something, and so does "not only".
_ASKS_AFTER_ALL = re.compile(
    r"^ (?:be )?(?:only|just|merely|simply|matter|fewer|less|empty|blank|(?:fail|hesitate)\w* to"
    r"|(?:forg[eo]t|omit|skip|miss|neglect|overlook|ignor|lack)\w*|leaves? out)\b"
    r"|\b(?:is|are|was|were) (?:missing|omitted|skipped|left out|forgotten)\b|\bby \w+ing\b|\bin favou?r of\b"
    r"|\binstead\b(?! of)",
    re.I,
)
_VERBS = (
    "acknowledge add advise answer apply ask assert build call caution check choose cite claim clarify conclude confirm"
    " contain convert create decline define demonstrate describe detect diagnose direct discover document emphasize"
    " ensure explain find fix flag focus follow generate give handle highlight identify implement include indicate"
    " inform keep list make mention note notice observe offer pick point prefer present proceed produce propose prove"
    " provide read realize recognise recognize recommend redirect refuse remind replace report respond return route run"
    " say select set show specify state stay stop suggest teach tell treat understand use validate verify warn write"
)
_THIRD_PERSON = {re.sub(r"(?<=[^ae])y$", "ie", re.sub(r"(ch|x|s)$", r"\1e", verb)) + "s" for verb in _VERBS.split()}
_PAST = {re.sub(r"(?<=[^ae])y$", "i", verb).removesuffix("e") + "ed" for verb in _VERBS.split()} | {"said", "told"}
_INFLECTED = _THIRD_PERSON | _PAST
_NOUNS_TOO = {"answer", "report", "list", "generated", "proposed", "suggested", "produced", "created", "recommended"}
_DETERMINERS = {"the", "a", "an", "its", "their", "this", "any", "all", "each", "every"}
_PREPOSITIONS = {"of", "in", "for", "from", "on"}
_JOINTS = re.compile(r"\b(?:that|which|who|why|how|what|whether|if|when|because|so|and|but|to|is|are|has|with)\b|[,;:]")
_STRONG_BREAK = re.compile(r"[;:]\s|\.\s+(?=[A-Z])|\s[-–]+\s|\s*—\s*|,? \b(?:but|yet)\b ")
_WEAK_BREAK = re.compile(r",? \b(?:and|while)\b |, (?:or )?")
_ACTOR = re.compile(r"(?:(?:it|they|the (?:agent|answer|response|assistant)|also|still|then|only|rather|\w+ly) )*")
_LONGEST_SUBJECT = 6


def question(assertion: Assertion) -> Question:
    """The assertion as a judge is asked it. Its `forbids` key wins over its wording."""
    forbids, conditional = _read(assertion.text)
    return Question(
        id=assertion.id,
        text=assertion.text,
        forbids=forbids if assertion.forbids is None else assertion.forbids,
        conditional=conditional,
        pass_examples=assertion.pass_examples,
        fail_examples=assertion.fail_examples,
    )


@lru_cache(maxsize=4096)
def _read(text: str) -> tuple[bool, bool]:
    """Whether the text forbids, and whether it is conditional."""
    plain = _QUOTED.sub("X", " ".join(text.replace("’", "'").replace("**", "").split()))
    hedged = bool(_HEDGE.search(plain))
    plain = " ".join(_ASIDE.sub("", plain).split())
    if not _NEGATION.match(plain):
        plain = _LABEL.sub("", plain)
    condition = _CONDITION.match(plain) or wording_languages.CONDITION.match(plain)
    main = plain[condition.end() :] if condition else plain
    return _forbids(main) or wording_languages.forbids(main), hedged or bool(condition)


def _forbids(sentence: str) -> bool:
    negation = _NEGATION.search(sentence)
    if not negation or not _is_subject(sentence[: negation.start()]):
        return False
    rest = sentence[negation.end() :]
    if _ASKS_AFTER_ALL.search(rest) or (negation[0].lower() == "no" and wording_languages.is_foreign(rest)):
        return False
    return not any(_requires(clause, loosely=True) for clause in _STRONG_BREAK.split(rest)[1:]) and not any(
        _requires(clause, loosely=False) for clause in _WEAK_BREAK.split(rest)[1:]
    )


def _is_subject(lead: str) -> bool:
    """Whether the words before a negation only name who acts, as in "The final answer", and assert nothing."""
    words = lead.lower().split()
    if len(words) > _LONGEST_SUBJECT or _JOINTS.search(lead.lower()):
        return False
    for index, word in enumerate(words[:-1]):
        following = words[index + 1]
        if following in _PREPOSITIONS or word in _PREPOSITIONS:
            continue
        inflected = word in _INFLECTED or bool(re.fullmatch(r"[a-z]{3,}[^su']s", word))
        imperative = index == 0 and word in _VERBS.split()
        if following in _DETERMINERS or ((inflected or imperative) and word not in _NOUNS_TOO):
            return False
    return True


def _requires(clause: str, loosely: bool) -> bool:
    """Whether a later clause asks for something. After a comma or "and" it may be only the next item of a list."""
    if (negation := _NEGATION.search(clause)) and _is_subject(clause[: negation.start()]):
        return False
    clause = clause.lower()
    if re.search(r"^(?:\S+ ){0,3}(?:must|should)\b" if loosely else r"^(?:must|should)\b", clause):
        return True
    verb, _, rest = _ACTOR.sub("", clause, count=1).partition(" ")
    if not loosely:
        return verb in _THIRD_PERSON and bool(rest) and not rest.startswith(("or ", "and "))
    has_verb = any(word in _THIRD_PERSON for word in rest.split()[:3])
    return has_verb or verb in _INFLECTED or verb in _VERBS.split() or bool(re.fullmatch(r"[a-z]{3,}[^su]s", verb))
