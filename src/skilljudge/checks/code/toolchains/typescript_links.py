"""Linking an answer's blocks as a reader would. Each line keeps its number, and additions go below the last."""

import posixpath
import re
from collections.abc import Collection, Sequence

from skilljudge.checks.code.project import excerpts
from skilljudge.checks.code.project.source import Source

LOCAL_IMPORT = re.compile(r"""\bimport (?:type )?(?P<names>[^;'"]{1,2000}?)\sfrom ["'](?P<module>(?:\.|[@~]/)[^"']*)""")


def linked(texts: dict[str, str], sources: Sequence[Source], paths: Collection[str]) -> dict[str, str]:
    """The `texts` of the sources, and the files that they need, so that a block has the types of those it leans on."""
    files: dict[str, str] = {}
    stems = {_stem(path) for path in paths}
    for source in sources:
        text = texts[source.path]
        for found in reversed(list(LOCAL_IMPORT.finditer(text))):
            if not _resolves(found["module"], source, stems) and (targets := _meant(found, source, sources)):
                bridge = f"bridge~{len(files)}.ts"
                files[bridge] = "".join(f'export * from "./{target.path}";\n' for target in targets)
                files[bridge] += f'export {{ default }} from "./{targets[0].path}";\n'
                text = text[: found.start("module")] + _route(source.path, bridge) + text[found.end("module") :]
        files[source.path] = text
    for place, source in enumerate(sources):
        wanted = set() if source.named else set(re.findall(r"\w+", source.text)) - excerpts.declared_names(source.text)
        for lender in reversed(sources[:place]):
            if names := sorted(wanted & excerpts.declared_names(lender.text)):
                lent = ", ".join(f"{name} as {name}${place}" for name in names)
                taken = ", ".join(f"{name}${place} as {name}" for name in names)
                files[lender.path] += f"\n;export {{ {lent} }};"
                files[source.path] += f'\n;import {{ {taken} }} from "{_route(source.path, lender.path)}";'
                wanted -= set(names)
    return files


def _meant(found: re.Match[str], source: Source, sources: Sequence[Source]) -> list[Source]:
    """What an import leads to, where the answer does not say in which folder one of its two ends lies."""
    others = [other for other in sources if other != source and not (source.is_placed and other.is_placed)]
    name = posixpath.basename(_stem(found["module"]))
    if same_name := [other for other in others if other.named and posixpath.basename(_stem(other.path)) == name]:
        return same_name[-1:]
    nameless = [other for other in reversed(others) if not other.named]
    names = set(re.findall(r"\w+", found["names"]))
    defining = [other for other in nameless if names & excerpts.defined_names(other.text)]
    by_default = [other for other in nameless if "export default" in other.text and found["names"][0] != "{"]
    return defining or by_default[-1:]


def _resolves(module: str, source: Source, stems: Collection[str]) -> bool:
    if module.startswith("."):
        return _stem(posixpath.normpath(posixpath.join(posixpath.dirname(source.path), module))) in stems
    return any(f"/{stem}".endswith(_stem(module)[1:]) for stem in stems)


def _stem(path: str) -> str:
    return re.sub(r"\.[cm]?[jt]sx?$", "", path).removesuffix("/index")


def _route(start: str, end: str) -> str:
    return "./" + posixpath.relpath(f"/{end}", posixpath.dirname(f"/{start}"))
