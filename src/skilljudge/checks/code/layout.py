"""Which of the agent's files and code blocks make up its project, and under what names."""

import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.source import (
    Origin,
    Source,
    apparent_language,
    extension_for,
    fence_language,
    file_language,
)
from skilljudge.core.code_blocks import CodeBlock
from skilljudge.core.facts import Facts

NOT_THE_PROJECT = frozenset({"node_modules", ".git", ".venv", "__pycache__", ".next", "target"})

_ADDS = re.compile(r"\b(add|append|continu\w+|at the (end|bottom)|below)\b", re.I)
_PROSE = ("text", "txt", "plaintext", "console", "diff", "output", "shell-session")


@dataclass
class Project:
    """The agent's code."""

    sources: dict[str, Source] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)  # files whose content the transcript does not show
    left_out: Counter[tuple[str | None, str]] = field(default_factory=Counter)  # by language and kind

    def written_in(self, *languages: str) -> list[Source]:
        return [source for source in self.sources.values() if source.language in languages]


def lay_out(facts: Facts, given: Collection[str] = (), *, heeds_prose: bool = True) -> Project:
    """Files as they ended, then named blocks with the last version winning, then blocks with no name."""
    project = Project()
    _add_files(project, facts)
    on_disk = [*project.sources, *project.unseen]
    unnamed: list[tuple[CodeBlock, str]] = []
    elided: list[tuple[CodeBlock, str]] = []
    blocks = blocks_of(facts, heeds_prose)
    heeds_comments = heeds_prose or has_marked_pair(blocks)
    for block, following in zip_longest(blocks, blocks[1:]):
        path = _safe(block.path or "")
        language = file_language(path, block.code) if path else _language_of(block)
        if not (path or language) or not block.code.strip():
            continue
        if path and _is_about(block, language):
            path, language = "", fence_language(block.language)
        code = textwrap.dedent(block.code) if language == "python" else block.code
        if heeds_comments or excerpts.is_crossed_out(code):
            code = excerpts.without_wrong_parts(code)
        is_wrong = excerpts.is_introduced_as_wrong(block.lead_in) or _only_comments(code) != _only_comments(block.code)
        block = replace(block, code=excerpts.without_output(code) if language == "shell" else code, path=path)
        if is_wrong or (following and not path and excerpts.is_corrected(code, following.code, following.lead_in)):
            project.left_out[language, "wrong"] += 1
        elif any(_same(path, file) for file in on_disk):
            project.left_out[language, "fragments"] += 1
        elif excerpts.is_fragment(code, language, named=bool(path)):
            project.left_out[language, "fragments"] += 1
            if language and excerpts.has_imports(code) and not excerpts.starts_midway(code, language):
                elided.append((block, language))
        elif not (path and _add_named(project, block, language)) and language:
            unnamed.append((block, language))
    written = {file_language(path) for path in on_disk}
    last_event = {language: block.event for block, language in unnamed}
    for block, language in sorted(
        unnamed + _whole_despite_elision(project, elided, unnamed, written, given), key=_position
    ):
        if block.path and excerpts.is_fragment(block.code, language, named=True):
            _add_named(project, block, language)
        elif block.event < last_event.get(language, 0) and language != "shell":
            project.left_out[language, "fragments"] += 1  # a draft
        else:
            _add_unnamed(project, block, language, language in written)
    return project


def blocks_of(facts: Facts, heeds_prose: bool) -> list[CodeBlock]:
    return facts.code_blocks if heeds_prose else [replace(block, lead_in="") for block in facts.code_blocks]


def has_marked_pair(blocks: list[CodeBlock]) -> bool:
    """Beside code that is marked as right, a word such as "wrong" is plain. Alone, it may be any comment."""
    return any(excerpts.marks_right_code(block.code) for block in blocks)


def _whole_despite_elision(
    project: Project,
    elided: list[tuple[CodeBlock, str]],
    unnamed: list[tuple[CodeBlock, str]],
    written: set[str | None],
    given: Collection[str],
) -> list[tuple[CodeBlock, str]]:
    """A `// ...` in the longest code of an answer, or in all that there is of a file, stands only for a detail."""
    kept = []
    for block, language in elided:
        rivals = [source.text for source in project.written_in(language)]
        rivals += [other.code for other, its in (*elided, *unnamed) if its == language and other is not block]
        is_a_change = language in written or any(_same(block.path or "", file) for file in (*project.sources, *given))
        is_new_file = block.path and language != "rust"  # Cargo cannot leave a file's errors aside
        if not is_a_change and (is_new_file or all(len(rival) <= len(block.code) for rival in rivals)):
            project.left_out[language, "fragments"] -= 1
            kept.append((block, language))
    return kept


def _position(found: tuple[CodeBlock, str]) -> tuple[int, int]:
    return found[0].event, found[0].line


def _add_files(project: Project, facts: Facts) -> None:
    def outside(path: str) -> bool:
        return path.startswith(("/", "../", "~")) or path[1:2] == ":"

    files = [file for file in facts.files.values() if not NOT_THE_PROJECT & set(file.relative.split("/"))]
    # What lies outside the working folder is scratch, unless it is all the code there is.
    within = {file_language(file.relative) for file in files if not outside(file.relative)}
    files = [file for file in files if not outside(file.relative) or file_language(file.relative) not in within]
    folders = [posixpath.dirname(_safe(file.relative)) for file in files if outside(file.relative)]
    root = posixpath.commonpath(folders).removesuffix("src").rstrip("/") if folders else ""
    for file in files:
        path = _safe(file.relative)
        path = path.removeprefix(f"{root}/") if outside(file.relative) else path
        if file.content is None or facts.events[file.event].product:
            project.unseen.append(path)
        elif path:
            project.sources[path] = Source(path, file.content, (Origin(0, file.event, 0),))


def _add_named(project: Project, block: CodeBlock, language: str | None) -> bool:
    """False for a block that merely stands under the same heading as a file."""
    path = block.path or ""
    earlier = project.sources.get(path) or next((s for p, s in project.sources.items() if p.endswith(f"/{path}")), None)
    source = _source(earlier.path if earlier else path, block, language, named=True)
    if earlier:
        before, now = excerpts.defined_names(earlier.text), excerpts.defined_names(block.code)
        headless = excerpts.has_imports(earlier.text) and not excerpts.has_imports(block.code)
        adds = bool(_ADDS.search(block.lead_in))
        if now and not now & before and (adds or headless) and _fits_after(earlier, block.code):
            source = earlier.followed_by(source)
        elif (adds and not now) or (headless and (now < before or not now)) or _quotes(block.code, earlier):
            project.left_out[language, "fragments"] += 1
            return True
        elif _shares_heading(block, earlier) and not now & before:
            return False
    project.sources[source.path] = source
    return True


def _add_unnamed(project: Project, block: CodeBlock, language: str, is_on_disk: bool) -> None:
    illustrates = is_on_disk and not excerpts.has_imports(block.code)
    if illustrates or any(excerpts.is_excerpt(block.code, other.text) for other in project.written_in(language)):
        project.left_out[language, "fragments"] += 1
        return
    number = 1 + sum(not source.named for source in project.sources.values())
    path = f"block-{number}.{'tsx' if block.language == 'tsx' else extension_for(language, block.code)}"
    project.sources[path] = _source(path, block, language, named=False)


def _source(path: str, block: CodeBlock, language: str | None, *, named: bool) -> Source:
    origin = Origin(0, block.event, block.line)
    return Source(path, block.code, (origin,), named, excerpts.elides(block.code, language))


def _fits_after(earlier: Source, code: str) -> bool:
    if earlier.language not in ("typescript", "javascript"):
        return True
    twice_default = "export default" in earlier.text and "export default" in code
    return not twice_default and not excerpts.declared_names(earlier.text) & excerpts.declared_names(code)


def _quotes(code: str, source: Source) -> bool:
    """A short repeat of some of a file's lines. A long one is the file with a line taken out."""
    return (
        len(code) * 2 < len(source.text) and excerpts.is_excerpt(code, source.text) and not excerpts.has_imports(code)
    )


def _shares_heading(block: CodeBlock, earlier: Source) -> bool:
    names_itself = posixpath.basename(earlier.path) in block.code.partition("\n")[0]
    return not names_itself and earlier.origins[-1].event == block.event


def _language_of(block: CodeBlock) -> str | None:
    """A fence that we do not know, such as `sql`, serves as it is: a declared command may want the block."""
    if not block.language:
        return apparent_language(block.code)
    is_code = re.fullmatch(r"[a-z]{1,12}", block.language) and block.language not in _PROSE
    return fence_language(block.language) or (block.language if is_code else None)


def _is_about(block: CodeBlock, language: str | None) -> bool:
    """Commands or data under a file's heading tell how to use that file, and are not it."""
    fence = fence_language(block.language)
    return block.language in _PROSE or (language is not None and fence in ("shell", "json") and fence != language)


def _only_comments(code: str) -> bool:
    return all(re.match(r"\s*(//|#(?![\[!])|$)", line) for line in code.split("\n"))


def _same(named: str, file: str) -> bool:
    return bool(named) and (f"/{file}".endswith(f"/{named}") or named.endswith(f"/{file}"))


def _safe(path: str) -> str:
    """The path with nothing in it that could lead out of a folder."""
    parts = re.sub(r"[\x00-\x1f]", "", path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..", "~") and not part.endswith(":"))
