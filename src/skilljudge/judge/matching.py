"""Finds one unbroken quote in one passage, forgiving its form and nothing of its content.

Texts are compared as words and symbols, with Markdown's marks told apart from the operators that look like them.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

from skilljudge.judge.base import FILLER, Passage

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
Span = tuple[int, int]

_NUMERAL = "[〇零一二三四五六七八九十百千万亿]"
# Places where a quote may neither start nor end, since the cut would make another word, number or operator.
_INSIDE = regex.compile(
    rf"(?<={LETTER})(?:{LETTER}|[-‐‑]{LETTER}|['’](?!s\b){LETTER}|\+\+|\#(?!\w))|(?<={LETTER}[-‐‑'’]){LETTER}"
    rf"|(?<=\d)(?:\.\d|,\d{{3}}(?!\d)|\p{{No}})|(?<=[.−]|\d,(?=\d{{3}}(?!\d)))\d|(?<={_NUMERAL}){_NUMERAL}"
    rf"|(?<=-|(?<!{LETTER})!|~(?!\d))(?:{LETTER}|\()",
    regex.V1,
)
_OPERATOR = regex.compile(OPERATOR)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_NAME_LIKE = regex.compile(r"\w[_./:(=\[]|[-.#@$/]\w|\p{Ll}\p{Lu}|\d")
_INLINE_MARKS = ("`", "*", "_", "~")
_MARKDOWN_FILES = (".md", ".markdown", ".mdx")
_HEADING = regex.compile(r"^(?:\#{1,6} .+|\*\*[^*\n]+\*\*:?|.+(?=\n(?:===+|---+)$))", regex.M)
_ARGUMENT = regex.compile(r"^\w+: (.+)", regex.M)
_LEAST_SIZE = 6
_PHRASE_SIZE = 12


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


class Needle:
    """A quote, or one of its parts between ellipses."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()

    def exactly_in(self, passage: Passage, position: int = 0) -> Span | None:
        text = passage.text
        start = text.find(self.text, position)
        while start >= 0:
            if not (_cuts(text, start) or _cuts(text, start + len(self.text))):
                return start, start + len(self.text)
            start = text.find(self.text, start + 1)
        return None

    def loosely_in(self, passage: Passage, position: int = 0) -> Span | None:
        folded = _folded(passage.text)
        if not self._words or not all(word in folded for word in self._words):
            return None
        tokens = _tokens(passage.text, _is_markdown(passage))
        return next((span for own in self._readings if (span := _search(own, tokens, passage.text, position))), None)

    def shows_something(self, passage: Passage) -> bool:
        """A scrap is no proof, unless it is the whole of a message, a heading or a command."""
        return self.is_substantial or self.as_a_whole_in(passage) is not None

    def as_a_whole_in(self, passage: Passage) -> Span | None:
        """The message ("42"), heading ("## Summary") or call's argument ("pytest") that says this and no more."""
        if not passage.own or not self._words:
            return None
        spans = [(0, len(passage.text))]
        if passage.role == "call":
            spans += (found.span(1) for found in _ARGUMENT.finditer(passage.text))
        elif _is_markdown(passage):
            spans += (found.span() for found in _HEADING.finditer(passage.text))
        for start, end in spans:
            is_short = end - start <= 2 * _PHRASE_SIZE + len(self.text)
            if is_short and self._words == Needle(passage.text[start:end])._words:
                return start, end
        return None

    @cached_property
    def is_substantial(self) -> bool:
        pieces = set(self.text.lower().split()) - FILLER
        if len(self.text) > 40 and sum(self.text[0].isalnum() or piece.isalpha() for piece in pieces) > 4:
            return True  # spares most quotes the tokenizer
        telling = {word for word in self._words if word not in FILLER}
        size = sum(1.5 if _UNSPACED.match(token.key) else len(token.key) for token in self._content)
        if not telling or size < _LEAST_SIZE:
            return False
        is_phrase = len(set(self._words)) > 1 and size >= _PHRASE_SIZE
        return len(telling) > 1 or is_phrase or bool(_NAME_LIKE.search(self.text.strip("*_`.:")))

    @cached_property
    def _readings(self) -> list[list[Token]]:
        """A quote does not say whether it is of prose or of code, so it is read both ways."""
        as_prose = markdown_tokens(self.text, quoted=True)
        return [as_prose, code_tokens(self.text)] if any(token.mark for token in as_prose) else [as_prose]

    @cached_property
    def _content(self) -> list[Token]:
        tokens = self._readings[0]
        marks = {at for index, token in enumerate(tokens) for at in range(index, index + token.mark)}
        return [token for index, token in enumerate(tokens) if index not in marks]

    @cached_property
    def _words(self) -> list[str]:
        return [token.key for token in self._content if any(map(str.isalnum, token.key))]


def _is_markdown(passage: Passage) -> bool:
    return passage.role != "call" and (passage.role != "file" or passage.label.endswith(_MARKDOWN_FILES))


def _cuts(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    return bool(_INSIDE.match(text, at)) or (text[at] != "*" and bool(_OPERATOR.fullmatch(text, at - 1, at + 1)))


@lru_cache(maxsize=64)
def _folded(text: str) -> str:
    return fold(text)


@lru_cache(maxsize=4)
def _tokens(text: str, is_markdown: bool) -> list[Token]:
    return markdown_tokens(text) if is_markdown else code_tokens(text)


def _search(quote: Sequence[Token], tokens: Sequence[Token], text: str, position: int) -> Span | None:
    lead = 0
    while lead < len(quote) - 1 and quote[lead].mark:
        lead += quote[lead].mark
    if lead >= len(quote):
        return None
    for first, token in enumerate(tokens):
        if token.key != quote[lead].key or token.start < position:
            continue
        if token.code and not all(_may_skip(mark, token) for mark in quote[:lead] if mark.mark):
            continue
        if (after := _match(quote[lead:], tokens, first)) is None:
            continue
        start, end = token.start, tokens[after - 1].end
        starts_well = (first > 0 and tokens[first - 1].mark) or not _cuts(text, start)
        ends_well = (after < len(tokens) and tokens[after].mark) or not _cuts(text, end)
        if starts_well and ends_well:
            return start, end
    return None


def _match(quote: Sequence[Token], tokens: Sequence[Token], at: int) -> int | None:
    """The index after the tokens from `at` on that equal the quote's. Either side may have marks of its own."""
    index, after = 0, at
    while index < len(quote):
        wanted, here = quote[index], tokens[min(at, len(tokens) - 1)]
        if at < len(tokens) and wanted.key == here.key and wanted.mark <= 1:
            index, at, after = index + 1, at + 1, at + 1
        elif wanted.mark and _may_skip(wanted, here):
            index += wanted.mark
        elif at < len(tokens) and here.mark:
            at += here.mark
        else:
            return None
    return after


def _may_skip(mark: Token, beside: Token) -> bool:
    """A judge may put backticks or stress around code. A `-`, `>` or `|` that the code lacks is an operator."""
    return not beside.code or (mark.key.startswith(_INLINE_MARKS) and mark.key != "*")
