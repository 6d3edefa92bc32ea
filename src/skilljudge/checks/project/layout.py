"""Which of the agent's files and code blocks make up its project, and under what names."""

import posixpath
import re
import textwrap
from collections import Counter
from dataclasses import dataclass, field, replace

from skilljudge.checks.project import excerpts
from skilljudge.checks.project.source import Origin, Source, extension_for, fence_language, file_language
from skilljudge.extract.facts import CodeBlock, Facts

NOT_THE_PROJECT = frozenset({"node_modules", ".git", ".venv", "__pycache__", ".next", "target"})

_ADDS = re.compile(r"\b(add|append|continu\w+|at the (end|bottom)|below)\b", re.I)
_PROSE = ("text", "txt", "plaintext", "console", "diff", "output", "shell-session")
_GO_ON = ("typescript", "javascript")  # an answer in these often builds one module in several blocks


@dataclass
class Project:
    """The agent's code."""

    sources: dict[str, Source] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)  # files whose content the transcript does not show
    left_out: Counter[tuple[str | None, str]] = field(default_factory=Counter)  # by language and kind

    def written_in(self, *languages: str) -> list[Source]:
        return [source for source in self.sources.values() if source.language in languages]


def lay_out(facts: Facts) -> Project:
    """Files as they ended, then named blocks with the last version winning, then blocks with no name."""
    project = Project()
    _add_files(project, facts)
    on_disk = [*project.sources, *project.unseen]
    unnamed: list[tuple[CodeBlock, str]] = []
    elided: list[tuple[CodeBlock, str]] = []
    for block in facts.code_blocks:
        path = _safe(block.path or "")
        language = file_language(path, block.code) if path else _language_of(block)
        if facts.events[block.event].subagent or not (path or language) or not block.code.strip():
            continue
        if path and _is_about(block, language):
            path, language = "", fence_language(block.language)
        code = excerpts.without_wrong_parts(textwrap.dedent(block.code) if language == "python" else block.code)
        if excerpts.is_introduced_as_wrong(block.lead_in) or _only_comments(code) != _only_comments(block.code):
            project.left_out[language, "wrong"] += 1
        elif excerpts.is_fragment(code, language, named=bool(path)) or any(_same(path, file) for file in on_disk):
            project.left_out[language, "fragments"] += 1
            if not path and language and not excerpts.is_fragment(code, language, named=True):
                elided.append((replace(block, code=code), language))
        elif path and _add_named(project, replace(block, code=code, path=path), language):
            continue
        elif language:
            unnamed.append((replace(block, code=code), language))
    _add_unnamed(project, unnamed, {file_language(path) for path in on_disk})
    # A `// ...` in the only module that there is stands for a detail, not for the module.
    whole = [
        (block, lang) for block, lang in elided if excerpts.has_imports(block.code) and not project.written_in(lang)
    ]
    project.left_out.subtract((language, "fragments") for _, language in whole)
    _add_unnamed(project, whole, set())
    return project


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
        if file.content is None:
            project.unseen.append(path)
        elif path:
            project.sources[path] = Source(path, file.content, (Origin(0, file.event, 0),))


def _add_named(project: Project, block: CodeBlock, language: str | None) -> bool:
    """False for a block that merely stands under the same heading as a file."""
    path = block.path or ""
    earlier = project.sources.get(path) or next((s for p, s in project.sources.items() if p.endswith(f"/{path}")), None)
    source = Source(earlier.path if earlier else path, block.code, (Origin(0, block.event, block.line),))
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


def _add_unnamed(project: Project, blocks: list[tuple[CodeBlock, str]], on_disk: set[str | None]) -> None:
    last_event = {language: block.event for block, language in blocks}
    previous: dict[str, Source] = {}
    for block, language in blocks:
        others = project.written_in(language)
        illustrates = language in on_disk and not excerpts.has_imports(block.code)
        is_draft = block.event != last_event[language] and language != "shell"
        if illustrates or is_draft or any(excerpts.is_excerpt(block.code, other.text) for other in others):
            project.left_out[language, "fragments"] += 1
            continue
        number = 1 + sum(not source.named for source in project.sources.values())
        extension = "tsx" if block.language == "tsx" else extension_for(language, block.code)
        source = Source(f"block-{number}.{extension}", block.code, (Origin(0, block.event, block.line),), named=False)
        if (earlier := previous.get(language)) and language in _GO_ON and _continues(earlier, source):
            source = earlier.followed_by(source)
        project.sources[source.path] = previous[language] = source


def _continues(earlier: Source, source: Source) -> bool:
    uses = excerpts.declared_names(earlier.text) & set(re.findall(r"\w+", source.text))
    same_kind = posixpath.splitext(earlier.path)[1] == posixpath.splitext(source.path)[1]
    return same_kind and bool(uses) and _fits_after(earlier, source.text)


def _fits_after(earlier: Source, code: str) -> bool:
    if earlier.language not in _GO_ON:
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
    is_code = re.fullmatch(r"[a-z]{1,12}", block.language or "") and block.language not in _PROSE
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
