"""What an answer in TypeScript assumes is there: compiler options, packages, and the links between its blocks."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.packages import Vouched, Wanted, refusal
from skilljudge.checks.code.source import Source, file_language
from skilljudge.checks.code.toolchain import Submission
from skilljudge.checks.code.typescript import npm, tsc

_USES_NODE = re.compile(
    r"\b((process|module|global|NodeJS)\.\w|require[(.]|(Buffer|__dirname|__filename|setImmediate)\b)"
)
_HARMLESS_OPTIONS = ("experimentalDecorators", "emitDecoratorMetadata")
_STRICTNESS_OPTIONS = ("strict", "noImplicitAny", "strictNullChecks", "noUncheckedIndexedAccess")

LOCAL_IMPORT = re.compile(r"""\bimport (?:type )?(?P<names>[^;'"]{1,2000}?)\sfrom ["'](?P<module>(?:\.|[@~]/)[^"']*)""")


def compiler_options(submission: Submission, vouched: Vouched) -> dict[str, Any]:
    """Of a tsconfig.json, what says how to read the code. Only the scenario's own may say how strictly."""
    folders = sorted({"", *(path.partition("/")[0] for path in submission.project.sources if "/" in path)})
    folders += [posixpath.dirname(path) for path in submission.files if path.endswith("/package.json")]
    homes = [posixpath.join(".", folder, below, "*") for folder in folders for below in ("", "src")]
    options: dict[str, Any] = {"paths": {"@/*": homes, "~/*": homes}}
    packages = (*vouched.named, *vouched.used)
    for path in (path for path in submission.files if posixpath.basename(path) == "tsconfig.json"):
        stated = _stated_options(submission.files[path])
        options |= {key: True for key in _HARMLESS_OPTIONS if stated.get(key) is True}
        for alias, places in _aliases(stated, posixpath.dirname(path), submission):
            if not any(fnmatchcase(name, alias) or fnmatchcase(npm.package_of(alias) or "", name) for name in packages):
                options["paths"][alias] = places
    given = _stated_options(submission.fixtures.get("tsconfig.json", b"{}"))
    return options | {key: given[key] for key in _STRICTNESS_OPTIONS if isinstance(given.get(key), bool)}


def packages_to_install(
    submission: Submission, sources: list[Source], aliases: dict[str, Any], vouched: Vouched
) -> Wanted:
    """Raises Unmeasured if nobody vouches for one."""

    def imported(code: str) -> set[str]:
        modules = [m for m in npm.imports(code) if not any(fnmatchcase(m, alias) for alias in aliases)]
        return {npm.package_of(module) or "" for module in modules if not module.startswith(".")}

    texts = {source.path: source.text for source in sources}
    names = tsc.implied_packages(texts).union(*map(imported, texts.values()))  # "" stands for Node's own modules
    if unvouched := [name for name in names if name and not vouched.allows(name)]:
        raise refusal(unvouched)
    for path, data in submission.fixtures.items():  # the agent's code may lean on their types
        if file_language(path) == "typescript":
            names |= imported(data.decode(errors="replace"))
    if not names and not any(_USES_NODE.search(text) for text in texts.values()):
        return {}
    asked: Wanted = {}
    for source in submission.project.written_in("shell") + submission.project.written_in("json"):
        asked |= {name: pin for name, pin in npm.used_in(source.path, source.language, source.text).items() if pin}
    return tsc.with_types({name: vouched.version(name, asked.get(name, "")) for name in sorted(names) if name})


def _stated_options(tsconfig: bytes) -> dict[str, Any]:
    options = npm.lenient_json(tsconfig.decode(errors="replace")).get("compilerOptions")
    return options if isinstance(options, dict) else {}


def _aliases(stated: dict[str, Any], folder: str, submission: Submission) -> Iterator[tuple[str, list[str]]]:
    """`paths` and `baseUrl`, which TypeScript 7 no longer takes, as `paths` from the project's root."""
    base = posixpath.normpath(posixpath.join(folder, str(stated.get("baseUrl", "."))))
    paths = dict(stated["paths"]) if isinstance(stated.get("paths"), dict) else {}
    if "baseUrl" in stated:
        below = [posixpath.relpath(f"/{path}", f"/{base}").split("/") for path in submission.files]
        paths = {f"{parts[0]}/*": [f"{parts[0]}/*"] for parts in below if parts[1:] and parts[0] != ".."} | paths
    for alias, targets in paths.items():
        listed = targets if isinstance(targets, list) else []
        places = [posixpath.normpath(posixpath.join(base, str(target))) for target in listed]
        places = [f"./{place}" for place in places if not place.startswith(("/", "..")) and place.count("*") < 2]
        if places and alias.count("*") < 2:
            yield alias, places


def linked(texts: dict[str, str], sources: Sequence[Source], paths: Collection[str]) -> dict[str, str]:
    """The `texts` of the sources, and the files that they need, so that a block has the types of those it leans on.

    Each line keeps its number, and additions go below the last.
    """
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
