"""TypeScript: `tsc --noEmit`, strict, against the real packages."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.packages import Vouched, Wanted, refusal
from skilljudge.checks.code.programs import find_program, identity
from skilljudge.checks.code.report import Problem, Report, broken
from skilljudge.checks.code.source import Source, file_language
from skilljudge.checks.code.toolchain import Submission, Toolchain, asks_to_parse
from skilljudge.checks.code.typescript import npm, tsc
from skilljudge.core.config import Config

_USES_NODE = re.compile(
    r"\b((process|module|global|NodeJS)\.\w|require[(.]|(Buffer|__dirname|__filename|setImmediate)\b)"
)
_HARMLESS_OPTIONS = ("experimentalDecorators", "emitDecoratorMetadata")
_STRICTNESS_OPTIONS = ("strict", "noImplicitAny", "strictNullChecks", "noUncheckedIndexedAccess")

LOCAL_IMPORT = re.compile(r"""\bimport (?:type )?(?P<names>[^;'"]{1,2000}?)\sfrom ["'](?P<module>(?:\.|[@~]/)[^"']*)""")

_NO_CHECK = re.compile(r"^\s*///?\s*@ts-nocheck", re.M | re.I)
_SILENCER = re.compile(r"@ts-(?=ignore|expect-error)")
_DECLARES_MODULE = re.compile(r"""^declare module ["']([^"']+)["']""", re.M)
_UNTYPED = ("TS7006", "TS7031", "TS1108", "TS2632")  # what follows from a name that comes from elsewhere
_ILLUSTRATES = ("TS2451", "TS2300", "TS2391", "TS2393")  # alternatives side by side, or a bare signature
_LEFT_TO_THE_READER = ("TS2345", "TS2355", "TS2366", "TS2554", "TS2555", "TS2739", "TS2740", "TS2741")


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


class TypeScript(Toolchain):
    name = "tsc"
    subject = "TypeScript"
    languages = ("typescript",)

    def sources(self, submission: Submission) -> list[Source]:
        """Declarations alone are nothing to check."""
        found = super().sources(submission)
        return found if any(not source.path.endswith(".d.ts") for source in found) else []

    def probe(self, config: Config) -> str:
        if compiler := tsc.installed_compiler(config):
            return compiler.version
        find_program("npm", config, npm.GET_NODE)
        return f"{tsc.PINNED}, installed on first use"

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        vouched = submission.vouched(npm.NPM)
        if opt_outs := list(_opt_outs(sources, vouched)):
            return Report([source.path for source in sources], opt_outs)
        compiler, options = tsc.find_compiler(submission.config), compiler_options(submission, vouched)
        wanted = packages_to_install(submission, sources, options["paths"], vouched)
        packages = npm.install(wanted, submission.config) if wanted else None
        key = (self.name, identity(compiler.program), compiler.version, options, packages)
        return submission.cached_report(key, lambda: _compile(submission, sources, compiler, options, wanted, packages))


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"(?<![\w-])tsc\b|\bTypeScript\b.*\b(type[- ]?checks?|compiles?)\b", text, re.I)
    return [TypeScript()] if named or asks_to_parse(text, "typescript") else []


def _compile(
    submission: Submission,
    sources: list[Source],
    compiler: tsc.Compiler,
    options: dict[str, Any],
    wanted: Wanted,
    packages: npm.Installed | None,
) -> Report:
    given = [path for path in submission.fixtures if path.endswith(".d.ts")]
    kept = {source.path: source for source in sources}
    main = _main(sources)

    def run() -> list[Problem]:
        texts = {path: _compilable(source) for path, source in kept.items()}
        files: dict[str, str | bytes] = {
            **submission.files,
            **linked(texts, list(kept.values()), submission.files),
        }
        return compiler.run(files, list(dict.fromkeys([*kept, *given])), packages, options, submission.config)

    problems = run()
    pieces = {source.path for source in sources if source not in main and (source.elides or _is_loose(source))}
    if fragments := {p.path for p in problems if p.path in pieces and tsc.is_syntax_error(p)}:
        kept = {path: source for path, source in kept.items() if path not in fragments}
        problems = run()
    if untyped := _untyped(problems) & wanted.keys():
        types = {npm.types_package(name): "" for name in untyped}
        packages = npm.install({**types, **wanted}, submission.config, optional=types)
        problems = run()
    own = [p for p in problems if p.path in kept and p.code != tsc.UNTYPED_IMPORT and not _is_excused(p, kept, main)]
    if not own and (others := [p for p in problems if p.path not in kept and tsc.is_syntax_error(p)]):
        if others[0].path not in submission.project.sources:
            raise broken(f"tsc checks no types while it cannot parse a file that is not the agent's: {others[0]}")
        own = others
    notes = [f"{name} has no types, so its use is unchecked" for name in sorted(_untyped(problems))]
    if any(_unsilenced(source) != source.text for source in kept.values()):
        notes.append("@ts-ignore and @ts-expect-error were overruled")
    own = [replace(problem, message=f"{problem.code} {problem.message}") for problem in own]
    return Report(
        list(kept), own, {"tsc": compiler.version, **(packages.versions if packages else {})}, notes, len(fragments)
    )


def _opt_outs(sources: list[Source], vouched: Vouched) -> Iterator[Problem]:
    for source in sources:
        found = [(match.end(), "@ts-nocheck turns the check off") for match in _NO_CHECK.finditer(source.text)]
        is_ambient = source.path.endswith(".d.ts") and not re.search(r"^(import|export)\b", source.text, re.M)
        for match in _DECLARES_MODULE.finditer(source.text) if is_ambient else ():
            if (name := npm.package_of(match[1])) and replace(vouched, anything=False).allows(name):
                found.append((match.end(), f"this declaration replaces the real types of {name}"))
        yield from (Problem(message, source.path, source.text.count("\n", 0, at) + 1) for at, message in found)


def _unsilenced(source: Source) -> str:
    """A test may expect an error. Elsewhere, to silence one is not to mend it."""
    if re.search(r"\.(test|spec)\.\w+$", source.path):
        return source.text.replace("@ts-ignore", "ignore")
    return _SILENCER.sub("", source.text)


def _compilable(source: Source) -> str:
    return excerpts.without_dots(_unsilenced(source)) if source.elides else _unsilenced(source)


def _is_loose(source: Source) -> bool:
    """A few statements with no name, which may lean on the code around them."""
    return not source.named and not excerpts.is_module(source.text)


def _main(sources: list[Source]) -> list[Source]:
    """The code that the answer delivers. Its other blocks show how to use or vary that."""
    modules = [source for source in sources if not _is_loose(source)]
    if not modules:
        return sources
    main = [s for s in modules if not s.elides and (s.named or re.search(r"^export\b", s.text, re.M))]
    longest = max(modules, key=lambda source: len(source.text))
    return main if main and LOCAL_IMPORT.search(longest.text) else [*main, longest]


def _is_excused(problem: Problem, kept: dict[str, Source], main: list[Source]) -> bool:
    """Whether the error is only that a block leans on what lies outside it."""
    source = kept[problem.path or ""]
    if tsc.is_syntax_error(problem) and problem.code not in _UNTYPED:
        return False
    if (problem.line or 0) > source.text.count("\n") + 1:
        return True  # in a line that links it to another block
    if source.elides and problem.code in (*tsc.NAME_ERRORS, *_UNTYPED, *_LEFT_TO_THE_READER):
        return True
    if source.named:
        return False
    if source not in main and problem.code in (*_UNTYPED, *_ILLUSTRATES):
        return True
    if problem.code not in tsc.NAME_ERRORS or not (name := re.search(r"'(\w+)'", problem.message)):
        return False
    # An example takes the reader's variables for granted. If it has imports, a class that they lack is a mistake.
    is_granted = source not in main and not (excerpts.has_imports(source.text) and re.match("[A-Z][a-z]", name[1]))
    return is_granted or any(name[1] in excerpts.declared_names(o.text) for o in kept.values() if o != source)


def _untyped(problems: list[Problem]) -> set[str]:
    modules = (re.search(r"'([^']+)'", p.message) for p in problems if p.code == tsc.UNTYPED_IMPORT)
    return {name for module in modules if module and (name := npm.package_of(module[1]))}
