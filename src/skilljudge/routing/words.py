"""Text as the words that the lexical router compares."""

import unicodedata
from functools import lru_cache

import regex

from skilljudge.core.words import FUNCTION_WORDS, stem

# Scripts with no spaces between words, or (Hangul) with endings joined on. They are read as pairs of characters.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
_RUN = regex.compile(rf"[{_UNSPACED}]+|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+(?:\+\+|#(?!\w))?", regex.VERSION1)
_SILENT = regex.compile(r"[\u0300-\u036f\p{Cf}]")  # accents, soft hyphens, zero-width marks
_EXCLUSION = regex.compile(
    r"(?:\b(?:(?:do not|don['’]t|never) (?:use|trigger|invoke|load)|not (?:intended |meant )?for)\b"
    r"|不适用|不要用于|不用于|请勿用于).*?(?:[.;!](?=\s|$)|[。；！]|\n\n|$)",
    regex.IGNORECASE | regex.DOTALL,
)

_MORE_FUNCTION_WORDS = """
    again am anything cannot d didn doesn don else even every everything hello hi isn just let ll m most much now off
    onto out please re shall someone something thank thanks too ve very whenever whom within without yes
    一个 一下 一些 一份 一张 一直 什么 怎么 怎样 如何 为什 可以 能否 是否 有没 没有
    以及 或者 并且 然后 但是 因为 所以 如果 已经 现在 哪些 谢谢 帮忙 这个 那个 这些 那些
"""
_PARTICLES = frozenset("的了吗呢吧啊我你您他她它们这那把是和")
# Words of nearly any request or description. A small catalog cannot show how little they tell.
_EVERYDAY_WORDS = """
    add agent app application ask assistant best build change check code create data file find fix generate get give
    good handle help helper include keep know like look make manage mention need new one project provide put request
    run see set show skill start support take task tell thing time tool try turn two use user utility want way work
    write
    使用 需要 进行 帮助 生成 创建 处理 检查 文件 数据 工具 问题 工作 内容 用户 用于 支持 提供 根据 相关 任务 技能
"""
EVERYDAY_WEIGHT = 0.3

_IGNORED = FUNCTION_WORDS.union(_MORE_FUNCTION_WORDS.split())
_EVERYDAY = frozenset(map(stem, _EVERYDAY_WORDS.split()))


def fold(text: str) -> str:
    """The text without differences of case, width or accents."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _SILENT.sub("", apart))


def terms(text: str) -> dict[str, float]:
    """The stems and character pairs that carry the text's meaning, in order, each with its weight."""
    return {term: weight for run in _RUN.findall(fold(text)) for term, weight in _terms_of(run)}


def spelled_out(text: str) -> str:
    """Every stem and unspaced character between spaces, so that `in` finds a phrase only at word boundaries."""
    units = (" ".join(run) if UNSPACED.match(run) else stem(run) for run in _RUN.findall(fold(text)))
    return f" {' '.join(units)} "


def without_exclusions(description: str) -> str:
    """The description without clauses such as "Not for spreadsheets", whose words must not attract a query."""
    return _EXCLUSION.sub(" ", description)


@lru_cache(maxsize=65536)
def _terms_of(run: str) -> tuple[tuple[str, float], ...]:
    if UNSPACED.match(run):
        pairs = [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        # A pair goes when both its characters belong to function words, be it one word or the seam of two.
        idle = {start + step for start, pair in enumerate(pairs) if pair in _IGNORED for step in (0, 1)}
        found = [
            pair for start, pair in enumerate(pairs) if not {start, start + 1} <= idle and _PARTICLES.isdisjoint(pair)
        ]
    else:
        found = [] if run in _IGNORED else [stem(run)]
    return tuple((term, EVERYDAY_WEIGHT if term in _EVERYDAY else 1.0) for term in found)
