"""Assertions about length, counts and layout. The model is at chance on them: it sees no line ends and few marks."""

import re

_COUNT = r"(?:\d+|one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|hundred|single)"
_UNIT = r"(?:words?|sentences?|paragraphs?|bullets?|lines?|headings?|sections?|code blocks?)"
_BOUND = r"(?:exactly|at (?:least|most)|(?:no )?(?:more|fewer|less) than|under)"
_HOLDS = r"(?:is|be|stays?|ha(?:s|ve)|(?:list|give|offer|provide|include|contain|name)s?)"
_IS = r"^(?:is|be|stays?|remains?)\s+"
_FORM = re.compile(
    "|".join(
        (
            rf"\b{_COUNT}[\s-]+(?:[a-z]+\s+)?{_UNIT}\b(?! ?\d)",
            rf"^{_HOLDS}\s+{_BOUND} {_COUNT}\b(?! of)",
            rf"^\D*\b(?:{_BOUND}|greater than|over|above|below|exceeds?)(?<!exactly) \$?\d(?! of)",
            rf"{_IS}(?:\w+\s+){{0,3}}(?:concise|brief|short|long|formatted|(?:lower|upper)case|markdown|json|yaml|xml)\b",
            r"^(?:is |be )?(?:written|answers?|responds?|replies) in (?-i:[A-Z])",
            r"^(?:end|begin|start)s? with (?:an? |the )?(?:\w+ )?(?:question|heading|word|phrase|summary|[\"'“])",
            r"\b(?:bullet(?:ed)? (?:points?|list)|numbered list|markdown table|as a table|all[- ]caps)\b",
            r"\b(?:emojis?|em[- ]dash(?:es)?|exclamation (?:marks?|points?)|alphabetical order|capital letters)\b",
        )
    ),
    re.IGNORECASE,
)


def is_about_form(predicate: str) -> bool:
    """`predicate` is an assertion without its subject, such as "is under 100 words"."""
    return bool(_FORM.search(predicate))
