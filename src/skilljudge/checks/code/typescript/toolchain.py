"""TypeScript: `tsc --noEmit`, strict, against the real packages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.packages import Vouched, Wanted
from skilljudge.checks.code.programs import find_program, identity
from skilljudge.checks.code.report import Problem, Report, broken
from skilljudge.checks.code.source import Source
from skilljudge.checks.code.toolchain import Submission, Toolchain, asks_to_parse
from skilljudge.checks.code.typescript import npm, scaffold, tsc
from skilljudge.core.config import Config

_NO_CHECK = re.compile(r"^\s*///?\s*@ts-nocheck", re.M | re.I)
_SILENCER = re.compile(r"@ts-(?=ignore|expect-error)")
_DECLARES_MODULE = re.compile(r"""^declare module ["']([^"']+)["']""", re.M)
_UNTYPED = ("TS7006", "TS7031", "TS1108", "TS2632")  # what follows from a name that comes from elsewhere
_ILLUSTRATES = ("TS2451", "TS2300", "TS2391", "TS2393")  # alternatives side by side, or a bare signature
_LEFT_TO_THE_READER = ("TS2345", "TS2355", "TS2366", "TS2554", "TS2555", "TS2739", "TS2740", "TS2741")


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
        compiler, options = tsc.find_compiler(submission.config), scaffold.compiler_options(submission, vouched)
        wanted = scaffold.packages_to_install(submission, sources, options["paths"], vouched)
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
            **scaffold.linked(texts, list(kept.values()), submission.files),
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
    return main if main and scaffold.LOCAL_IMPORT.search(longest.text) else [*main, longest]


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
