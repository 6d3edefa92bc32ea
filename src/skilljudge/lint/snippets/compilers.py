"""The code blocks in a skill that are meant to compile, and the errors that their compilers find."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilljudge.checks.code import excerpts
from skilljudge.checks.code.check import CodePasses
from skilljudge.checks.code.excerpts import declared_names, has_imports
from skilljudge.checks.code.packages import vouched_by_suite
from skilljudge.checks.code.programs import identity
from skilljudge.checks.code.report import Problem, Report, Unmeasured, cached_report
from skilljudge.checks.code.rust.crates import crate_roots
from skilljudge.checks.code.rust.layout import is_whole
from skilljudge.checks.code.rust.toolchain import Cargo
from skilljudge.checks.code.source import extension_for, fence_language, file_language
from skilljudge.checks.code.typescript import npm, tsc
from skilljudge.core.code_blocks import code_blocks
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.files.text import read_text
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import GradingContext, Scenario
from skilljudge.core.skills.model import Skill, staged_files
from skilljudge.transcripts.extract.extraction import extract
from skilljudge.transcripts.read import answer_transcript

_SKIP_COMMENT = re.compile(r"<!--\s*skilljudge:\s*skip\b.*-->\s*$")
_SKIP_WORD = re.compile(r"[\s,](skip|ignore|no-?check|compile_fail)\b")

# Strict otherwise, since unions do not narrow without it.
_OPTIONS = {"useUnknownInCatchVariables": False}
_STRICTNESS = re.compile(r"TS(70\d\d|1804[6-9]|253[1-3]|2454|2564|2571|2722)")
_SAID_TWICE = ("TS2300", "TS2323", "TS2393", "TS2440", "TS2451", "TS2528")  # as in a before-and-after pair
_OUT_OF_CONTEXT = ("TS1108", "TS1308", "TS2391", "TS2683", "TS2580", "TS2591", "TS2686", "TS2695", "TS2792")
_MAYBE_UNDEFINED = re.compile(r"\| (undefined|null)' is not assignable")

_LEANS_ON_OTHERS = re.compile(r"E0(40[5-7]|412|42[2-58]|43[23]|252|255|531|583)\b|cannot find ")


@dataclass(frozen=True)
class Snippet:
    path: Path
    line: int  # of the Markdown file, from 1, on which the code starts
    language: str
    fence: str
    code: str

    @property
    def is_fragment(self) -> bool:
        return excerpts.is_fragment(self.code, self.language, named=False)


@dataclass(frozen=True)
class Fault:
    """An error in a snippet."""

    snippet: Snippet
    line: int  # of the snippet, from 1
    message: str
    code: str = ""

    @property
    def text(self) -> str:
        return "".join(self.snippet.code.split("\n")[self.line - 1 : self.line]).strip()


def snippets_of(skill: Skill) -> Iterator[Snippet]:
    """Without those that are marked as wrong or to be skipped."""
    for path in (path for path in staged_files(skill) if path.suffix == ".md"):
        text = read_text(path)
        lines = text.split("\n")
        for block in code_blocks(text):
            language = fence_language(block.language)
            skipped = _SKIP_COMMENT.search(block.lead_in) or _SKIP_WORD.search(lines[block.line - 1])
            code = textwrap.dedent(excerpts.without_wrong_parts(block.code))
            if language and code.strip() and not skipped and not excerpts.is_introduced_as_wrong(block.lead_in):
                yield Snippet(path, block.line + 1, language, block.language or "", code)


def preamble_of(skill: Skill, language: str, config: Config) -> Path | None:
    """The skill's own preamble in this language, or else the one for all skills."""
    paths = (config.snippets.preambles.get(name) for name in (*skill.names, "*"))
    return next((path for path in paths if path and file_language(path.name) == language), None)


def check_typescript(
    skill: Skill, snippets: list[Snippet], config: Config, cache: Cache
) -> tuple[list[Fault], list[str]]:
    """The errors, and the packages that the registry lacks."""
    by_path = {f"block-{number}.{_extension(snippet)}": snippet for number, snippet in enumerate(snippets)}
    files = {path: snippet.code for path, snippet in by_path.items()}
    if preamble := preamble_of(skill, "typescript", config):
        files = _with_preamble(files, preamble)
    vouched = vouched_by_suite(npm.NPM, config, [skill])
    modules = [module for code in files.values() for module in npm.imports(code)]
    names = {name for module in modules if (name := npm.package_of(module))} | tsc.implied_packages(files)
    wanted = tsc.with_types({name: vouched.version(name) for name in sorted(names)}) if names else {}
    compiler = tsc.find_compiler(config)
    packages = npm.install(wanted, config, optional=wanted) if wanted else None

    def compile_all() -> Report:
        problems = compiler.run(files, list(files), packages, _OPTIONS, config)
        # One syntax error hides every type error, so such blocks are set apart.
        broken = {p.path: p for p in reversed(problems) if tsc.is_syntax_error(p) and p.code not in _OUT_OF_CONTEXT}
        if broken and (rest := [path for path in files if path not in broken]):
            problems = compiler.run(files, rest, packages, _OPTIONS, config)
        return Report(list(files), [*broken.values(), *(p for p in problems if p.path not in broken)])

    report = cached_report(
        cache, ("snippets", identity(compiler.program), compiler.version, files, packages), compile_all
    )
    if own := next((p for p in report.problems if p.path and p.path.startswith("preamble")), None):
        raise InputError(f"the preamble does not compile: {own.message}", preamble, own.line)
    faults = [
        Fault(snippet, problem.line or 1, f"{problem.code} {problem.message}", problem.code)
        for problem in report.problems
        if (snippet := by_path.get(problem.path or "")) and _is_real(problem, snippet)
    ]
    return faults, sorted(names - packages.versions.keys()) if packages else []


def _extension(snippet: Snippet) -> str:
    return "tsx" if snippet.fence == "tsx" else extension_for("typescript", snippet.code)


def _with_preamble(files: dict[str, str], preamble: Path) -> dict[str, str]:
    """Each block imports the names that it does not declare itself, on a last line, so that its lines stay put."""
    text = read_text(preamble)
    if preamble.name.endswith(".d.ts") and not re.search(r"^(import|export)\b", text, re.M):
        return {**files, "preamble.d.ts": text}
    names = excerpts.declared_names(text)
    exported = excerpts.defined_names("\n".join(line for line in text.split("\n") if line.startswith("export ")))
    blocks = {
        path: f'{code}\nimport {{ {", ".join(sorted(names - excerpts.declared_names(code)))} }} from "./preamble";\n'
        for path, code in files.items()
    }
    return {**blocks, "preamble.ts": f"{text}\nexport {{ {', '.join(sorted(names - exported))} }};\n"}


def _is_real(problem: Problem, snippet: Snippet) -> bool:
    if problem.code in (*tsc.NAME_ERRORS, *tsc.IMPORT_ERRORS, *_SAID_TWICE, *_OUT_OF_CONTEXT):
        return False
    if tsc.is_syntax_error(problem):
        return excerpts.is_module(snippet.code) and not snippet.is_fragment
    return not _STRICTNESS.fullmatch(problem.code) and not _MAYBE_UNDEFINED.search(problem.message)


def check_rust(skill: Skill, snippets: list[Snippet], config: Config, cache: Cache) -> tuple[list[Fault], int]:
    """The errors, and how many blocks were left because they need crates. A preamble asks for those to be built."""
    path = preamble_of(skill, "rust", config)
    preamble = read_text(path) if path else ""
    whole = [s for s in snippets if is_whole(s.code) and not s.is_fragment and not re.search(r"#!?\[.*test\b", s.code)]
    whole = [s for s in whole if preamble or has_imports(s.code) or "fn main(" in s.code]
    chosen = [snippet for snippet in whole if preamble or not crate_roots(snippet.code)]
    scenario = Scenario(id="snippets", query="", skills=(skill.name,), packages=tuple(crate_roots(preamble)))
    faults = []
    for snippet in chosen:
        # After the block, so that its lines stay put and its inner attributes stay first.
        code = snippet.code + ("" if declared_names(preamble) & declared_names(snippet.code) else preamble)
        facts = extract(answer_transcript(f"## src/lib.rs\n\n``````rust\n\n{code}\n``````\n"))
        outcome = CodePasses("", (Cargo(tests=False),)).grade(GradingContext(scenario, facts, config, cache, (skill,)))
        if outcome.status not in ("pass", "fail"):
            raise Unmeasured(outcome)
        errors = outcome.details.get("errors", [])
        if not any(_LEANS_ON_OTHERS.match(error["message"]) for error in errors):
            faults += [Fault(snippet, error["line"] - 1, error["message"]) for error in errors if error["line"]]
    return faults, len(whole) - len(chosen)
