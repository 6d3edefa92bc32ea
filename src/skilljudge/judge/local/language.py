"""Whether an assertion is in English, the one language that the local judge reads."""

import re
from functools import cache
from typing import Any

import regex

from skilljudge.judge.local.words import FUNCTION_WORDS

# A lone Greek letter is mathematics, and letters shared by all scripts (µ, ℓ) are symbols.
_OTHER_SCRIPT = regex.compile(r"\p{Greek}{3,}|[\p{L}--\p{Latin}--\p{Greek}--\p{Common}]", regex.V1)
_QUOTED = re.compile(r"`[^`]*`|[\"“][^\"”]*[\"”]|\([^()]*\)|(?<!\S)\S*?[\w)][_./\\(=:@][\w/]\S*")
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
# Short words such as "a", "in" and "no" are other languages' too.
_ONLY_ENGLISH = {word for word in FUNCTION_WORDS if len(word) > 2} - {"also", "are", "for", "has", "via", "was", "will"}
_LEAST_WORDS = 2
_SURE = 100  # how many times likelier than English another language must be


def foreign_language(assertion: str) -> str | None:
    """What an assertion is written in, if not in English. What it quotes or adds in brackets may be in any language."""
    text = _QUOTED.sub(" ", assertion)
    plain = _PLAIN_WORD.findall(text)
    if _ONLY_ENGLISH.intersection(map(str.lower, plain)):
        return None
    if _OTHER_SCRIPT.search(text):
        return "Chinese or Japanese" if regex.search(r"\p{Han}", text) else "a script other than Latin"
    if sum(word.islower() for word in plain) < _LEAST_WORDS:
        return None
    ranking = _identifier().rank(" ".join(plain))
    language, likelihood = ranking[0]
    return f'another language ("{language}")' if likelihood > _SURE * dict(ranking)["en"] else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
