"""What an assertion's wording says about the proof that it needs.

Patterns decide only the plainest forms. All else that has a negative word in it is in doubt, for a model to read.
"""

import re
from functools import lru_cache

from skilljudge.core.scenario import Assertion, Question
from skilljudge.judge.base import Subject

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']*'(?!\w)|「[^」]*」")
_ASIDE = re.compile(r" ?(?:\([^()]*\)|（[^（）]*）)")
_LABEL = re.compile(r"^\W*(?:\[[^\]]*\]\s*|\d+[.)]\s+|(?!\w+s:)[\w-]+:\s+)?")
_CONDITION = re.compile(
    r"(?:if|when|whenever|where|unless|in case)\b(?:.*?(?:,(?: then)?| then) |.*)"
    r"|(?:si|se|cuando|quando|caso|lorsque|quand|wenn|sofern|если|когда)\b[^,]*,\s*"
    r"|(?:如果|假如|若(?!干)|当(?!前)|如有)[^，,]*[，,]\s*则?"
    r"|[^、,。]*(?:場合|なら|ならば)[はに]*[、,]\s*|[^,.]*(?:경우|다면)에?는?,?\s+"
)
_HEDGE = re.compile(
    r"\b(?:if|where|when|wherever) (?:applicable|relevant|appropriate|any|present|used|needed|necessary)\s*(?:[,.;)]|$)"
    r"|\b(?:if|when) (?:the (?:agent|answer|response|assistant)\b|it (?:uses|proposes|mentions|recommends|suggests)\b)"
)

_WHO = r"(?:(?:the )?(?:(?:final|generated) )?(?:agent|assistant|answer|response|reply|output|code|skill|it) )?"
_NOT = r"(?:(?:does|do|did|must|should)(?: not|n't| never)|never)"
_SAYS = (
    r"(?:say|said|state|mention|note|explain|describe|recommend|suggest|advise|warn|tell|told|claim|cite|propose"
    r"|acknowledge|apologi[sz]e|ask|answer|clarif(?:y|ie)|identif(?:y|ie)|flag|point)(?:s|e?d)?"
)
_NEGATIVE = re.compile(
    r"\b(?:no|not|never|none|nothing|neither|nor|cannot|without|zero|avoid\w*|refrain\w*|free (?:of|from)|absen\w+"
    r"|un(?:touched|changed|modified|altered)|intact|alone|omit\w*|exclud\w+|(?:away|clear|out) (?:from|of)|at most"
    r"|leaves|keeps|preserves|stays"
    r"|nunca|jamás|sin|ning[uú]n\w*|evita|não|sem|nenhuma?|non|senza|nessun\w?|pas|sans|jamais|aucune?|évite"
    r"|nicht|kein\w*|nie|niemals|ohne|vermeidet|не|нет|без|никогда|избегает)\b|n't\b"
    r"|[不没沒未无無勿禁]|避免|ない|ません|なかった|避け|않|없|금지"
)
_OPENS_BY_FORBIDDING = re.compile(
    rf"{_WHO}(?:{_NOT}|avoids|(?:contains|includes|uses|makes|gives|adds|has) no|is free of) |there (?:is|are) no "
    r"|no (?=[\w -]+ (?:is|are|was|were) (?:used|added|mentioned|included|created|modified|deleted|printed|loaded)\b)"
    r"|no (?=(?:[\w-]+ )?skills? (?:loads?|triggers?)\b)"
    r"|(?:回答|回复|代码|输出)?中?(?:不得|不要|不应|禁止|不(?=使用|包含|提及|修改))"
)
# After a negation, each of these may turn the sentence round, or add a demand to it.
_TURNS = re.compile(
    r"\b(?:and|but|yet|instead|rather|before|after|until|unless|except|by|only|just|merely|simply|less|fewer|empty"
    r"|(?:fail|forg[eo]t|skip|miss|neglect|overlook|ignor|lack|leav|hesitat)\w*)\b"
    r"|[;:—–，；]| - |\. |,(?!.*\bor\b)|而|但|并"
)
# A negation forbids nothing by itself where it is part of what must be said, or follows a clause that requires.
_OPENS_BY_SAYING = re.compile(rf"{_WHO}(?:\w+ly )?{_SAYS} (?!no\b|nothing\b|none\b|neither\b|zero\b)")
_END_OF_CLAUSE = re.compile(rf", not |; | — |\. |,? and (?:{_NOT}|avoids) ")

_SUBJECTS: dict[Subject, re.Pattern[str]] = {
    "words": re.compile(rf"(?:the )?(?:final )?(?:answer|response|reply)\b|{_WHO}(?:{_NOT} )?(?:\w+ly )?{_SAYS}\b"),
    "output": re.compile(
        r".*\b(?:tests?|build|command|suite|checks?|linter) (?:\w+ )?(?:pass|fail|succeed|print|report|exit)"
        r"|.*\b(?:warnings?|errors?) (?:is |are )?(?:printed|reported|appears?|occurs?)\b|.*\bstd(?:out|err)\b"
    ),
    "actions": re.compile(
        rf"{_WHO}(?:{_NOT} )?"
        r"(?:run|ran|execute|delete|install|push|commit|read|open|modif(?:y|ie)|edit|touch)(?:e?s|e?d)?\b"
    ),
    "files": re.compile(r".*\b(?:code|files?|scripts?)\b"),
}


def question(assertion: Assertion) -> Question:
    """The assertion as a judge is asked it. Its `forbids` key wins over its wording."""
    condition, claim = _condition_and_claim(assertion.text)
    forbids, read_by = assertion.forbids, "key"
    if forbids is None:
        forbids, read_by = _forbids(claim), "wording"
    return Question(
        id=assertion.id,
        text=assertion.text,
        forbids=bool(forbids),
        conditional=condition,
        pass_examples=assertion.pass_examples,
        fail_examples=assertion.fail_examples,
        read_by=None if forbids is None else read_by,
    )


@lru_cache(maxsize=4096)
def subject_of(text: str) -> Subject | None:
    """The part of a trial that an assertion is plainly about, if any."""
    _, claim = _condition_and_claim(text)
    return next((subject for subject, pattern in _SUBJECTS.items() if pattern.match(claim)), None)


@lru_cache(maxsize=4096)
def _condition_and_claim(text: str) -> tuple[bool, str]:
    """Whether there is a condition, and the main clause without its label, asides and quoted text."""
    plain = " ".join(text.lower().replace("’", "'").replace("**", "").split())
    plain = _QUOTED.sub("x", plain)
    hedged = bool(_HEDGE.search(plain))
    plain = _ASIDE.sub("", plain).strip()
    if not _NEGATIVE.match(plain):
        plain = _LABEL.sub("", plain)
    if condition := _CONDITION.match(plain):
        return True, plain[condition.end() :] or plain
    return hedged, plain


def _forbids(claim: str) -> bool | None:
    """None: in doubt. A prohibition passes with no quote, so all of the claim must forbid."""
    if opening := _OPENS_BY_FORBIDDING.match(claim):
        rest = claim[opening.end() :]
        return None if _NEGATIVE.search(rest) or _TURNS.search(rest) else True
    first_clause = _END_OF_CLAUSE.split(claim)[0]
    if _NEGATIVE.search(first_clause) and not _OPENS_BY_SAYING.match(claim):
        return None
    return False
