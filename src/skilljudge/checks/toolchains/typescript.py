"""TypeScript: `tsc --noEmit`, strict, against the real packages."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from skilljudge.checks.packages import npm
from skilljudge.checks.packages.vouching import Vouched, Wanted, refusal
from skilljudge.checks.programs import find_program, identity
from skilljudge.checks.project import excerpts
from skilljudge.checks.project.source import Source, file_language
from skilljudge.checks.report import Problem, Report
from skilljudge.checks.toolchains import tsc
from skilljudge.checks.toolchains.base import Job, Toolchain
from skilljudge.checks.toolchains.syntax import asks_to_parse
from skilljudge.config import Config

_NO_CHECK = re.compile(r"^\s*///?\s*@ts-nocheck", re.M | re.I)
_SILENCER = re.compile(r"@ts-(?=ignore|expect-error)")
_DECLARES_MODULE = re.compile(r"""^declare module ["']([^"']+)["']""", re.M)
_USES_NODE = re.compile(r"\b(process|Buffer|require|module|global|NodeJS|__dirname|__filename|setImmediate)\b")
_HARMLESS_OPTIONS = ("experimentalDecorators", "emitDecoratorMetadata")
_STRICTNESS_OPTIONS = ("strict", "noImplicitAny", "strictNullChecks", "noUncheckedIndexedAccess")
_FOLLOW_FROM_NAMES = (*tsc.NAME_ERRORS, "TS7006", "TS7031", "TS1108")


class TypeScript(Toolchain):
    name = "tsc"
    subject = "TypeScript"
    languages = ("typescript",)

    def sources(self, job: Job) -> list[Source]:
        """Declarations alone are nothing to check."""
        found = super().sources(job)
        return found if any(not source.path.endswith(".d.ts") for source in found) else []

    def probe(self, config: Config) -> str:
        if compiler := tsc.installed_compiler(config):
            return compiler.version
        find_program("npm", config, npm.GET_NODE)
        return f"{tsc.PINNED}, installed on first use"

    def examine(self, job: Job, sources: list[Source]) -> Report:
        vouched = job.vouched(npm.NPM)
        if opt_outs := list(_opt_outs(sources, vouched)):
            return Report([source.path for source in sources], opt_outs)
        compiler, options = tsc.find_compiler(job.config), _options(job, vouched)
        wanted = _wanted(job, sources, options["paths"], vouched)
        packages = npm.install(wanted, job.config) if wanted else None
        key = (self.name, identity(compiler.program), compiler.version, options, packages)
        return job.remembered(key, lambda: _compile(job, sources, compiler, options, wanted, packages))


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"(?<![\w-])tsc\b|\bTypeScript\b.*\b(type[- ]?checks?|compiles?)\b", text, re.I)
    return [TypeScript()] if named or asks_to_parse(text, "typescript") else []


def _compile(
    job: Job,
    sources: list[Source],
    compiler: tsc.Compiler,
    options: dict[str, Any],
    wanted: Wanted,
    packages: npm.Installed | None,
) -> Report:
    files: dict[str, str | bytes] = {**job.files, **{source.path: _unsilenced(source) for source in sources}}
    files |= _bridges(job, sources)
    given = [path for path in job.fixtures if path.endswith(".d.ts")]
    kept = {source.path: source for source in sources}
    loose = {source.path for source in sources if _is_loose(source)}
    loose = loose if len(loose) < len(sources) else set()

    def run() -> list[Problem]:
        return compiler.run(files, list(dict.fromkeys([*kept, *given])), packages, options, job.config)

    problems = run()
    if fragments := {p.path for p in problems if p.path in loose and tsc.is_syntax_error(p)}:
        kept = {path: source for path, source in kept.items() if path not in fragments}
        problems = run()
    if untyped := _untyped(problems) & wanted.keys():
        types = {npm.types_package(name): "" for name in untyped}
        packages = npm.install({**types, **wanted}, job.config, optional=types)
        problems = run()
    own = [p for p in problems if p.path in kept and p.code != tsc.UNTYPED_IMPORT and not _borrows(p, kept, loose)]
    if not own and (others := [p for p in problems if p.path not in kept and tsc.is_syntax_error(p)]):
        own = others  # they hide every type error
    notes = [f"{name} has no types, so its use is unchecked" for name in sorted(_untyped(problems))]
    notes += ["@ts-ignore and @ts-expect-error were overruled"] * any(files[p] != s.text for p, s in kept.items())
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


def _options(job: Job, vouched: Vouched) -> dict[str, Any]:
    """Of a tsconfig.json, what says how to read the code. Only the scenario's own may say how strictly."""
    folders = sorted({"", *(path.partition("/")[0] for path in job.project.sources if "/" in path)})
    folders += [posixpath.dirname(path) for path in job.files if path.endswith("/package.json")]
    homes = [posixpath.join(".", folder, below, "*") for folder in folders for below in ("", "src")]
    options: dict[str, Any] = {"paths": {"@/*": homes, "~/*": homes}}
    for path in (path for path in job.files if posixpath.basename(path) == "tsconfig.json"):
        stated = _compiler_options(job.files[path])
        options |= {key: True for key in _HARMLESS_OPTIONS if stated.get(key) is True}
        base = posixpath.join(posixpath.dirname(path), str(stated.get("baseUrl", ".")))
        for alias, targets in stated["paths"].items() if isinstance(stated.get("paths"), dict) else ():
            places = (
                [posixpath.normpath(posixpath.join(base, str(t))) for t in targets] if isinstance(targets, list) else []
            )
            places = [f"./{place}" for place in places if not place.startswith(("/", "..")) and place.count("*") < 2]
            hides = any(
                fnmatchcase(name, alias) or alias.startswith(f"{name}/") for name in (*vouched.named, *vouched.used)
            )
            if places and not hides and alias.count("*") < 2:
                options["paths"][alias] = places
    given = _compiler_options(job.fixtures.get("tsconfig.json", b"{}"))
    return options | {key: given[key] for key in _STRICTNESS_OPTIONS if isinstance(given.get(key), bool)}


def _compiler_options(tsconfig: bytes) -> dict[str, Any]:
    options = npm.lenient_json(tsconfig.decode(errors="replace")).get("compilerOptions")
    return options if isinstance(options, dict) else {}


def _wanted(job: Job, sources: list[Source], aliases: dict[str, Any], vouched: Vouched) -> Wanted:
    texts = {source.path: source.text for source in sources}
    modules = [module for text in texts.values() for module in npm.imports(text)]
    outside = [module for module in modules if not any(fnmatchcase(module, alias) for alias in aliases)]
    names = {name for module in outside if (name := npm.package_of(module))} | tsc.implied_packages(texts)
    if unvouched := [name for name in names if not vouched.allows(name)]:
        raise refusal(unvouched)
    for path, data in job.fixtures.items():  # the agent's code may lean on their types
        if file_language(path) == "typescript":
            used = npm.imports(data.decode(errors="replace"))
            names |= {n for m in used if (n := npm.package_of(m)) and not any(fnmatchcase(m, a) for a in aliases)}
    asked: Wanted = {}
    for source in job.project.written_in("shell") + job.project.written_in("json"):
        asked |= {
            name: version for name, version in npm.used_in(source.path, source.language, source.text).items() if version
        }
    uses_node = any(not m.startswith(".") for m in outside) or any(_USES_NODE.search(text) for text in texts.values())
    wanted = {name: vouched.version(name, asked.get(name, "")) for name in sorted(names)}
    return tsc.with_types(wanted) if names or uses_node else {}


def _bridges(job: Job, sources: list[Source]) -> dict[str, str]:
    """A block with no name cannot be where an import says, so a file is put there that leads to it."""
    bridges = {}
    stems = {posixpath.splitext(path)[0].removesuffix("/index") for path in job.files}
    for source in sources:
        for names, module in re.findall(r"""import (?:type )?\{([^}]*)\} from ["']((?:\.|@/)[^"']*)""", source.text):
            start = "" if module.startswith("@/") else posixpath.dirname(source.path)
            stem = posixpath.normpath(posixpath.join(start, re.sub(r"^@/|\.[jt]sx?$", "", module)))
            if (
                stem in stems
                or stem.startswith(("..", "/"))
                or (source.named and any(s.endswith(f"/{stem}") for s in stems))
            ):
                continue
            first = re.sub(r"^\s*type ", "", names).replace(",", " ").split()[:1]
            for other in sources:
                if (
                    other != source
                    and not (source.named and other.named)
                    and set(first) & excerpts.defined_names(other.text)
                ):
                    target = posixpath.relpath(f"/{other.path}", posixpath.dirname(f"/{stem}"))
                    bridges[f"{stem}.ts"] = f'export * from "./{target}";\n'
    return bridges


def _is_loose(source: Source) -> bool:
    """A few statements with no name, which may lean on the code around them."""
    return not source.named and not excerpts.is_module(source.text)


def _borrows(problem: Problem, kept: dict[str, Source], loose: set[str]) -> bool:
    """Whether the error is only that a block uses a name from outside itself."""
    if problem.path in loose:
        return problem.code in _FOLLOW_FROM_NAMES
    name = re.search(r"'(\w+)'", problem.message)
    if not name or problem.code not in tsc.NAME_ERRORS or kept[problem.path or ""].named:
        return False
    return any(name[1] in excerpts.declared_names(other.text) for path, other in kept.items() if path != problem.path)


def _untyped(problems: list[Problem]) -> set[str]:
    modules = (re.search(r"'([^']+)'", p.message) for p in problems if p.code == tsc.UNTYPED_IMPORT)
    return {name for module in modules if module and (name := npm.package_of(module[1]))}
