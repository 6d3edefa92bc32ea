"""Fenced code blocks in Markdown, with the file that each stands for."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_PATH = r"(?:[\w.@~\[\]-]*/)*(?:[\w@\[\]-][\w.@\[\]-]*\.[A-Za-z]\w{0,9}|\.env[\w.]*|Dockerfile|Makefile)"
_COMMENT = re.compile(
    rf"\s*(?://|#|--|;|/\*|<!--)\s*(?:(?i:file(?:name)?|path): *)?({_PATH})(?:\s*(?:\*/|-->)|\s+[-—–(].*)?\s*"
)
_INFO = re.compile(rf"""(?::|\s(?:(?:title|file(?:name)?|path)=)?["']?)({_PATH})(?:["'\s]|$)""")
_MARKED = re.compile(rf"(?:`|\*\*)({_PATH})(?:`|:?\*\*)")
_BARE = re.compile(rf"(?<!\S)\(?({_PATH})\)?:?(?!\S)")
_FILE_TYPES = re.compile(
    r".*(?:/.*|\.env.*|file|\.(?:[cm]?[jt]sx?|py|rs|go|rb|java|kt|swift|scala|[ch](?:pp)?|cs|php|sh|sql|sol|vue|svelte"
    r"|html?|s?css|jsonc?|ya?ml|toml|ini|cfg|xml|md|txt|csv|tf|proto|mod))"
)
_PRODUCT = re.compile(r"(?:Node|Next|Nuxt|Vue|React|Express|Three|D3|Chart|Ethers|Web3)\.js")
_LONGEST_LABEL = 300


@dataclass(frozen=True, slots=True)
class CodeBlock:
    """A fenced block, most often in one of the agent's messages."""

    language: str | None
    path: str | None  # from its first-line comment, else from the heading above it
    code: str
    event: int
    line: int  # the line of the event's text, from 0, on which the code starts
    lead_in: str = ""  # the heading and the paragraph just above it


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "html_block"])


def code_blocks(markdown: str, event: int = 0) -> list[CodeBlock]:
    """The fenced blocks, those in lists and quotations too."""
    if "```" not in markdown and "~~~" not in markdown:
        return []
    blocks = []
    heading = paragraph = ""
    heading_is_taken = False
    tokens = _parser().parse(markdown)
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            heading, paragraph, heading_is_taken = tokens[at + 1].content, "", False
        elif token.type == "paragraph_open":
            paragraph = tokens[at + 1].content
        elif token.type == "fence" and token.map:
            language = re.split(r"[\s:,{}]+", token.info.strip(" {.").lower())[0] or None
            path = _own_path(token.info, token.content)
            if language not in ("bash", "sh", "shell", "console", "zsh", "text") or ".sh" in heading + paragraph:
                path = path or _label(paragraph) or (None if heading_is_taken else _named(heading))
                heading_is_taken = True
            lead_in = "\n".join(filter(None, (heading, paragraph)))
            blocks.append(CodeBlock(language, path, token.content, event, token.map[0] + 1, lead_in))
            paragraph = ""
    return blocks


def _own_path(info: str, code: str) -> str | None:
    first_line = code[:_LONGEST_LABEL].partition("\n")[0]
    found = _COMMENT.fullmatch(first_line) or _INFO.search(info[:_LONGEST_LABEL])
    return found[1] if found and _is_file(found[1]) else None


def _is_file(name: str) -> bool:
    return bool(_FILE_TYPES.fullmatch(name)) and not _PRODUCT.fullmatch(name)


def _named(text: str) -> str | None:
    """The one file that the text names."""
    text = text[:_LONGEST_LABEL]
    names = {name for name in _MARKED.findall(text) or _BARE.findall(text) if _is_file(name)}
    return names.pop() if len(names) == 1 else None


def _label(paragraph: str) -> str | None:
    """The file named by a paragraph that does no more than announce it."""
    name = _named(paragraph)
    return name if name and len(paragraph) - len(name) <= 24 else None
