"""Text as words and symbols, with Markdown's marks told apart from the operators that look like them."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import regex

# Scripts that put no spaces between words: each character is a token.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}_]--[{UNSPACED}]]"
OPERATOR = r"===|!==|[=!<>+\-*/%&|^:]=|=>|->|&&|\|\||\+\+|--|<<|>>|\*\*|//|::|\?\?"

_INVISIBLE = r"\p{Cf}\ufe0e\ufe0f"
_TOKEN = regex.compile(
    rf"[{LETTER}--\p{{M}}](?:{LETTER}|\\_|(?<=\d)\.(?=\d)|[{_INVISIBLE}]+(?={LETTER}))*"
    rf"|\.\.\.|{OPERATOR}|[^\s{_INVISIBLE}][\p{{M}}--[{_INVISIBLE}]]*",
    regex.V1,
)
_STRIPPED = regex.compile(rf"[{_INVISIBLE}]|\\(?=_)")
# Compatibility folding would make 10² into 102.
_FOLDABLE = regex.compile(r"\P{No}+")
_TYPOGRAPHY = str.maketrans(dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟«»", '"') | dict.fromkeys("‐‒–—−", "-"))

_FENCE = regex.compile(r"^[ \t>]*(`{3,}|~{3,})([^`\n]*)$", regex.M)
_CODE_SPAN = regex.compile(r"(?<!`)(`+)(?!`)([^\n]{1,2000}?)(?<!`)(\1)(?!`)")
_LINE_MARKS = regex.compile(
    r"^[ \t]*(?:(?P<mark>[-*_=|:][-*_=|: \t]{2,})$"
    r"|(?:(?:(?P<mark>>|\#{1,6}|[-*+•]|\[[ xX]\])|(?P<number>\d{1,3}[.)]))(?:[ \t]+|$))+)",
    regex.M,
)
_TABLE_ROW = regex.compile(r"^[ \t]*\|.*", regex.M)
_EMPHASIS = regex.compile(
    rf"(?<![^\s(\[\"'“‘|>:—–\-/，。：；、（{UNSPACED}])(\*{{1,3}}|_{{1,3}}|~~)(?![\s*/])(?<=\1)(?!_)"
    rf"((?:(?!\n\n|\s\1[^\s*_])[\s\S]){{1,1000}}?)(?<![\s*_])(\1)(?!{LETTER}|\*)",
    regex.V1,
)
_LINK = regex.compile(r"(?<![\w\]])(!?\[)[^\[\]\n]{1,500}(\]\([^()\s]*\))")
_AUTOLINK = regex.compile(r"(<)https?://[^\s<>]+(>)")
_ESCAPE = regex.compile(r"\\(?=[*`#|\[\]<>$~])")


class Token(NamedTuple):
    key: str  # what is compared
    start: int
    end: int
    mark: int = 0  # how many tokens the Markdown mark that starts here has
    code: bool = False


class _Mark(NamedTuple):
    start: int
    end: int


def fold(text: str) -> str:
    """The text without differences of case, Unicode form and typography."""
    if text.isascii():
        return text.lower().replace("\\_", "_")
    normal = _FOLDABLE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), _STRIPPED.sub("", text))
    return normal.casefold().translate(_TYPOGRAPHY)


def code_tokens(text: str, start: int = 0, end: int | None = None, code: bool = True) -> list[Token]:
    """Tokens of text in which nothing is a mark."""
    return [Token(fold(found[0]), *found.span(), 0, code) for found in _TOKEN.finditer(text, start, end)]


def markdown_tokens(text: str, quoted: bool = False) -> list[Token]:
    """Tokens of Markdown. In a quote, a list's numbers and a link's target are content: they must be there."""
    tokens: list[Token] = []
    position, opening = 0, None
    for fence in _FENCE.finditer(text):
        if opening is None:
            tokens += _prose_tokens(text, position, fence.start(), quoted)
            opening = fence[1]
        elif fence[1].startswith(opening) and not fence[2].strip():
            tokens += code_tokens(text, position, fence.start())
            opening = None
        else:
            continue
        tokens += _mark_tokens(text, _Mark(*fence.span()))
        position = fence.end()
    return tokens + (code_tokens(text, position) if opening else _prose_tokens(text, position, len(text), quoted))


def _prose_tokens(text: str, start: int, end: int, quoted: bool) -> list[Token]:
    tokens: list[Token] = []
    position = start
    for found in sorted(_marks(text[start:end], quoted), key=lambda mark: (mark.start, -mark.end)):
        mark = _Mark(start + found.start, start + found.end)
        if mark.start >= position:
            tokens += code_tokens(text, position, mark.start, code=False) + _mark_tokens(text, mark)
            position = mark.end
    return tokens + code_tokens(text, position, end, code=False)


def _mark_tokens(text: str, mark: _Mark) -> list[Token]:
    tokens = code_tokens(text, mark.start, mark.end, code=False)
    return [tokens[0]._replace(mark=len(tokens)), *tokens[1:]] if tokens else []


def _marks(prose: str, quoted: bool) -> Iterator[_Mark]:
    for span in _CODE_SPAN.finditer(prose):
        yield from (_Mark(*span.span(1)), _Mark(*span.span(3)))
    prose = _CODE_SPAN.sub(lambda span: "\0" * len(span[0]), prose)
    for line in _LINE_MARKS.finditer(prose):
        yield from (_Mark(*span) for span in line.spans("mark") + ([] if quoted else line.spans("number")))
    for row in _TABLE_ROW.finditer(prose):
        yield from (_Mark(at, at + 1) for at in range(*row.span()) if prose[at] == "|" and prose[at - 1 : at] != "\\")
    for emphasis in _EMPHASIS.finditer(prose, overlapped=True):
        if not (emphasis[1] == "__" and emphasis[2].isidentifier()):  # __init__ is a name
            yield from (_Mark(*emphasis.span(1)), _Mark(*emphasis.span(3)))
    if not quoted:
        for link in (*_LINK.finditer(prose), *_AUTOLINK.finditer(prose)):
            yield from (_Mark(*link.span(1)), _Mark(*link.span(2)))
        yield from (_Mark(*escape.span()) for escape in _ESCAPE.finditer(prose))
