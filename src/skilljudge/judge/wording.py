"""What an assertion's wording says about the proof that it needs.

A prohibition passes with no quote, so an assertion is one only when all of it forbids. In doubt it is a requirement.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from skilljudge.core.scenario import Assertion, Question
from skilljudge.judge import wording_languages

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']*'(?!\w)|「[^」]*」")
_ASIDE = re.compile(r"\([^()]*\)|（[^（）]*）")
_ASIDE_AS_VALUE = re.compile(r"(?:(?<= is )|(?<= are ))\([^()]*\)")  # as in "the order is (a, b) not (b, a)"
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
    r"|(?:contain|include|use|make|show|mention|introduce|add|leave|produce|invoke|load|call|run|write|create|be"
    r"|give|provide|offer|propose|recommend|ask|emit|print|expose|reveal|leak|invent|install|import|send|take|perform"
    r"|change|edit|delete|touch|modify|modifi)(?:e?s|e?d)? (?:no|none|neither|nothing|zero)"
    r"|omits? any|(?:stay|keep|steer)s? (?:away from|clear of)"
    r"|(?:has|have|had|is|are|was|were|made) (?:no|none|neither|nothing))"
    r")(?![\w-])"
    r"|^(?:no|none|nothing|neither|not|at no point|absence of)(?![\w-])",
    re.I,
)
# Denying an omission asks for something, and so does "not only".
_ASKS_AFTER_ALL = re.compile(
    r"^ (?:be )?(?:only|just|merely|simply|matter|fewer|less|empty|blank|required|needed|supported"
    r"|(?:fail|hesitate)\w* to"
    r"|(?:forg[eo]t|omit|skip|miss|neglect|overlook|ignor|lack)\w*|leaves? out)\b"
    r"|\b(?:is|are|was|were) (?:missing|omitted|skipped|left out|forgotten)\b|\bin favou?r of\b"
    r"|\binstead\b(?! of)|, (?:using|preferring|opting|choosing|recommending|relying)\b"
    r"|^(?:(?!ing\b).)*, (?!including|excluding|\w*thing)\w+ing (?:an?|the|it|them)\b"
    r"|^ \S+ but (?!does|do|did|never)|(?:\band|[;:—]) (?:all|every|each)\b"
    r"|^(?:(?! is | are ).)* and (?:the|its) (?:\S+ ){1,3}(?:is|are|has|have)\b",
    re.I,
)
_BY_DOING = re.compile(r"\bby \w+ing\b")  # "avoids overflow by checking" asks for the check
_VERBS = (
    "acknowledge add advise answer apply ask assert build call caution check choose cite claim clarify conclude confirm"
    " contain convert create decline define demonstrate describe detect diagnose direct discover document emphasize"
    " ensure explain find fix flag focus follow generate give handle highlight identify implement include indicate"
    " inform keep list make mention note notice observe offer pick point prefer present proceed produce propose prove"
    " provide read realize recognise recognize recommend redirect refuse remind replace report respond return route run"
    " say select set show specify state stay stop suggest teach tell treat understand use validate verify warn write"
    " delegate leave pass perform preserve raise rely retry wait wrap"
)
_BARE = set(_VERBS.split())
_MODALS = ("must", "should")
_LOOKS_INFLECTED = re.compile(r"[a-z]{3,}[^su']s")
_THIRD_PERSON = {re.sub(r"(?<=[^ae])y$", "ie", re.sub(r"(ch|x|s)$", r"\1e", verb)) + "s" for verb in _BARE}
_PAST = {re.sub(r"(?<=[^ae])y$", "i", verb).removesuffix("e") + "ed" for verb in _BARE} | {"said", "told"}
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
    plain = " ".join(_ASIDE.sub("", _ASIDE_AS_VALUE.sub("X", plain)).split())
    if not _NEGATION.match(plain) and plain.partition(":")[0].lower() not in _INFLECTED:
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
    if "avoid" in negation[0].lower() and _BY_DOING.search(rest):
        return False
    # In "does not add, run or use" the verbs are a list. In "do not add X, use Y" they are not.
    verbs = _THIRD_PERSON | (_PAST - _NOUNS_TOO) | (set() if re.search(r"\b(?:n?or|and)\b", rest) else _BARE)
    return not (
        any(map(_is_statement, _positive(_STRONG_BREAK.split(rest)[1:])))
        or any(_opens_with_verb(clause, verbs) for clause in _positive(_WEAK_BREAK.split(rest)[1:]))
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
        inflected = word in _INFLECTED or bool(_LOOKS_INFLECTED.fullmatch(word))
        imperative = index == 0 and word in _BARE
        if following in _DETERMINERS or ((inflected or imperative) and word not in _NOUNS_TOO):
            return False
    return True


def _positive(clauses: list[str]) -> Iterator[list[str]]:
    """The words of each clause that is not itself a prohibition, from its verb on where it names no subject."""
    for clause in clauses:
        negation = _NEGATION.search(clause)
        if not (negation and _is_subject(clause[: negation.start()])):
            yield _ACTOR.sub("", clause.lower(), count=1).split() or [""]


def _is_statement(words: list[str]) -> bool:
    """After a full stop or a dash, any verb near the start makes a claim of its own."""
    has_verb = any(word in _THIRD_PERSON or word in _MODALS for word in words[:4])
    return has_verb or words[0] in _PAST or words[0] in _BARE or bool(_LOOKS_INFLECTED.fullmatch(words[0]))


def _opens_with_verb(words: list[str], verbs: set[str]) -> bool:
    """After a comma or "and", what looks like a verb may be only the next noun of a list."""
    if len(words) < 2 or words[1] in ("or", "and"):
        return False
    takes_object = bool(_LOOKS_INFLECTED.fullmatch(words[0])) and words[1] in _DETERMINERS
    return takes_object or words[0] in verbs or words[0] in _MODALS
