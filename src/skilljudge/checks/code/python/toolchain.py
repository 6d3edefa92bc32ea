"""Python: its syntax, as the interpreter that runs skilljudge has it, and its tests, with `pytest`."""

import ast
import platform
import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import orjson

from skilljudge.checks.code import excerpts, programs
from skilljudge.checks.code.packages import Registry, Wanted, cached_folder, refusal
from skilljudge.checks.code.programs import last_words
from skilljudge.checks.code.report import Missing, Problem, Report, Unmeasured, broken, counted
from skilljudge.checks.code.source import Source
from skilljudge.checks.code.toolchain import Parser, Submission, Toolchain, asks_to_parse
from skilljudge.core.config import Config
from skilljudge.core.files.paths import read_plain_file
from skilljudge.core.files.text import MAX_DOCUMENT_BYTES
from skilljudge.core.results.records import Outcome
from skilljudge.sandbox.redact import redact

# The common packages that go by another name than their module.
_DISTRIBUTIONS = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "jwt": "pyjwt",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_IMPORT = re.compile(
    r"^[ \t]*(?:from ([A-Za-z_]\w*)[\w.]* import\b"
    r"|import ((?:[\w.]+(?: as \w+)?, ?)*[\w.]+(?: as \w+)?)[ \t]*(?:$|[#;]))",
    re.M,
)
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)(?:\[[\w,-]*\])?((?:[=<>~!]=?[\d.*]+,?)*)")

# Type parameters, `type` statements, and an f-string with its own quotes or a backslash in a field.
_SINCE_3_12 = re.compile(
    r"""^\s*(?:type \w+(?:\[.*\])? ?=|(?:async def|def|class) \w+\[)"""
    r"""|\b[rR]?[fF][rR]?(["'])(?:(?!\1).)*\{(?:(?!\1)[^{}])*(?:\1[^{}]*\1|\\)[^{}]*\}"""
)

# pytest is imported before the project is on the path, so that no `pytest.py` can stand in for it.
_START = "import sys; sys.path[:0] = sys.argv[1].split(':')[:-1]; import pytest; sys.exit(pytest.main(sys.argv[2:]))"
_DESCRIBE = """\
import json, platform, sys
from importlib.metadata import distributions
sys.path[:0] = sys.argv[1:]
modules = {}
for package in reversed(list(distributions())):
    for top in {file.parts[0].partition(".")[0] for file in package.files or ()}:
        modules[top] = [package.name, package.version]
print(json.dumps({"version": platform.python_version(), "homes": [sys.prefix, sys.base_prefix], "modules": modules}))
"""
_described: dict[object, dict[str, Any]] = {}
_PLUGINS = {"pytest_asyncio": ("mark.asyncio", "pytest_asyncio.plugin"), "pytest_mock": ("mocker", "pytest_mock")}
# With these, a conftest.py could drop a failing test or report it as passed.
_STEERING_HOOK = re.compile(
    rb"\bdef pytest_(?=runtest_(makereport|call|protocol|logreport)|runtestloop|pyfunc_call|report_|sessionfinish"
    rb"|collection_modifyitems|ignore_collect|cmdline_main|unconfigure)"
)
_HAS_TESTS = re.compile(r"^(?:(?:async )?def test|class \w*Test)", re.M)


def modules_of(code: str) -> set[str]:
    """The top-level modules that the code imports, but for the standard ones."""
    listed = [part for first, several in _IMPORT.findall(code) for part in (first or several).split(",")]
    return {part.split()[0].partition(".")[0] for part in listed} - sys.stdlib_module_names


def distribution_of(module: str) -> str:
    return _DISTRIBUTIONS.get(module, module)


def used_in(path: str, language: str | None, text: str) -> Wanted:
    if language == "python":
        return dict.fromkeys(map(distribution_of, modules_of(text)), "")
    words = text.split("\n") if re.search(r"requirements[^/]*\.txt$", path) else []
    if language == "shell":
        lines = re.findall(r"\b(?:pip3? install|uv add) ([^\n#;&|]*)", text)
        words = [word for line in lines for word in re.sub(r"-[re] \S+", "", line).split()]
    requirements = (_REQUIREMENT.fullmatch(word.strip(" \"'")) for word in words)
    return {found[1]: found[2] for found in requirements if found}


PYPI = Registry(("pytest", "pytest-asyncio", "pytest-mock"), used_in)


def install(wanted: Wanted, python: Path, version: str, config: Config) -> Path:
    """A folder to put on the interpreter's path."""
    image = programs.image_for_code(config)

    def fill(folder: Path) -> None:
        specs = [name + (f"=={pin}" if pin[:1].isdigit() else pin) for name, pin in wanted.items()]
        argv: list[str | Path] = [python, "-m", "pip", "install"] if image else _installer(python)
        argv += ["--quiet", "--only-binary", ":all:", "--target", folder / "lib"]
        done = programs.run_where_code_runs([*argv, *specs], folder, config)
        if done.exit_code:
            raise broken(f"pip could not install {', '.join(wanted)}: {redact(last_words(done, 2))}")

    return cached_folder("pypi", (wanted, version, image) if image else (wanted, version), fill) / "lib"


def _installer(python: Path) -> list[str | Path]:
    options = ["--python", str(python), "--disable-pip-version-check", "install"]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", *options]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", python]
    if pip := shutil.which("pip3"):
        return [pip, *options]
    raise Missing("pip", f"{sys.executable} -m ensurepip")


class Python(Parser):
    name = "python"
    subject = "Python"
    languages = ("python",)

    def probe(self, config: Config) -> str:
        return platform.python_version()

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(text.removeprefix("\ufeff"), path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError as error:
            _require_known_syntax(path, text, error.lineno or 1)
            return Problem(error.msg, path, error.lineno)
        except (ValueError, RecursionError, MemoryError) as error:
            return Problem(str(error) or "nested too deeply", path)
        return None

    def completions(self, text: str) -> Iterator[str]:
        text = re.sub(r"(?m)^[!%].*", "", text)  # a notebook's commands
        text = re.sub(r"<[A-Za-z][\w -]*>", "placeholder", text)
        text = re.sub(r"(?m)(:\n[ \t]+)#.*", r"\1...", text)  # a comment for a body
        text = re.sub(r"(?m)^((?:async )?def .*\) -> [^:\n]+)$(?!\n[ \t]+\S)", r"\1: ...", text)  # a bare signature
        yield text
        if not excerpts.has_imports(text):
            yield "async def f():\n for _ in ():\n" + textwrap.indent(text, "  ")


def _require_known_syntax(path: str, text: str, line: int) -> None:
    if sys.version_info < (3, 12) and any(map(_SINCE_3_12.search, text.split("\n")[line - 1 : line])):
        reason = f"{path}:{line} needs Python 3.12. To check it, install skilljudge with that Python or a newer one"
        raise Unmeasured(Outcome.skipped("missing_tool", reason))


class Pytest(Toolchain):
    name = "pytest"
    subject = "Python"
    languages = ("python",)
    executes = True

    def probe(self, config: Config) -> str:
        modules = _describe(config)["modules"]
        return str(modules["pytest"][1]) if "pytest" in modules else "installed on first use"

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        python, files = _python(submission.config), _files(submission, sources)
        code = "\n".join(data.decode(errors="replace") for path, data in files.items() if path.endswith(".py"))
        plugins = {module: plugin for module, (sign, plugin) in _PLUGINS.items() if sign in code}
        own = {part.removesuffix(".py") for path in files for part in path.split("/")}
        modules = (modules_of(code) - own) | {"pytest", *plugins}
        found = _describe(submission.config)
        wanted = _wanted(submission, modules, found["modules"])
        extra = install(wanted, python, found["version"], submission.config) if wanted else None
        present = _describe(submission.config, extra)["modules"] if extra else found["modules"]
        versions = {"python": found["version"], **dict(present[name] for name in sorted(modules) if name in present)}
        arguments = [f"{extra}:" if extra else "", *(word for plugin in plugins.values() for word in ("-p", plugin))]
        readable = [*(Path(home, "lib") for home in found["homes"]), *filter(None, [extra])]

        def run() -> Report:
            problems, passed = _run([python, "-I", "-B", "-c", _START, *arguments], files, readable, submission.config)
            return Report(
                [source.path for source in sources], problems, versions, summary=f"{counted(passed, 'test')} passed"
            )

        interpreter = programs.image_for_code(submission.config) or str(python)
        return submission.cached_report((self.name, interpreter, versions, extra), run)


def bind(text: str, config: Config) -> list[Toolchain]:
    found: list[Toolchain] = []
    if re.search(r"(?<![\w/-])pytest(?![\w-])|\bPython\b.*\btests? pass", text, re.I):
        found.append(Pytest())
    if re.search(r"\b(py_compile|compileall|ast\.parse)\b", text) or asks_to_parse(text, "python3?"):
        found.append(Python())
    return found


def _python(config: Config) -> Path:
    if programs.image_for_code(config):
        return Path("python3")
    if "python" in config.machine.tools:
        return programs.find_program("python", config, "sudo apt install python3")
    return Path(sys.executable)


def _describe(config: Config, *extra: Path) -> dict[str, Any]:
    python = _python(config)
    key = (programs.image_for_code(config), python, extra)
    if key not in _described:
        with programs.scratch_project({}) as folder:
            done = programs.run_where_code_runs([python, "-I", "-c", _DESCRIBE, *extra], folder, config, extra)
        if done.exit_code:
            raise broken(f"{python} does not run: {programs.last_words(done)}")
        _described[key] = orjson.loads(done.stdout)
    return _described[key]


def _files(submission: Submission, sources: list[Source]) -> dict[str, bytes]:
    files = dict(submission.files)
    for source in sources:
        if source.path.endswith("conftest.py"):
            files[source.path] = _STEERING_HOOK.sub(b"def unused_", files[source.path])
    unnamed = [source for source in sources if not source.named]
    stems = {PurePosixPath(path).stem for path in files}
    for source in sources:
        # The tests' import says what the block that defines those names is called.
        for module, name in re.findall(r"^from (\w+) import \(?\s*(\w+)", source.text, re.M):
            defining = [s for s in unnamed if re.search(rf"^(def|class) {name}\b", s.text, re.M)]
            if defining and module not in stems and module not in sys.stdlib_module_names:
                files[f"{module}.py"] = files[defining[-1].path]
    for earlier, tests in combinations(unnamed, 2):
        # Tests that go on from an earlier block import nothing of it.
        names = excerpts.defined_names(earlier.text) & set(re.findall(r"\w+", tests.text))
        if _HAS_TESTS.search(tests.text) and (names := names - excerpts.defined_names(tests.text)):
            module = earlier.path.removesuffix(".py").replace("-", "_")
            files[f"{module}.py"] = files[earlier.path]
            files[tests.path] += "".join(
                f"\nif {name!r} not in globals(): from {module} import {name}" for name in sorted(names)
            ).encode()
    return files


def _wanted(submission: Submission, modules: set[str], present: dict[str, Any]) -> Wanted:
    vouched = submission.vouched(PYPI)
    names = {module: distribution_of(module) for module in sorted(modules)}
    known = {module: vouched.spelling(name) for module, name in names.items()}
    if unvouched := [name for module, name in names.items() if not known[module] and module not in present]:
        raise refusal(unvouched)
    asked = {
        n: v for s in submission.project.sources.values() for n, v in used_in(s.path, s.language, s.text).items() if v
    }
    return {
        name: vouched.version(name, asked.get(name, ""))
        for module, name in known.items()
        if name and (module not in present or vouched.named.get(name))
    }


def _run(
    argv: list[str | Path], files: dict[str, bytes], readable: list[Path], config: Config
) -> tuple[list[Problem], int]:
    folders = sorted(
        {".", "src", *(str(PurePosixPath(path).parent) for path in files if path.endswith("/pyproject.toml"))}
    )
    unnamed = [
        path for path in files if path.startswith("block-") and _HAS_TESTS.search(files[path].decode(errors="replace"))
    ]
    # Our own settings, since the agent's could deselect tests.
    settings = f"[pytest]\npythonpath = {' '.join(f'project/{folder}' for folder in folders)}\njunit_family = xunit1\n"
    settings += f"python_files = test_*.py *_test.py tests.py {' '.join(unnamed)}\n"
    options = ["-c", "../pytest.ini", "--rootdir=.", "-p", "no:cacheprovider"]
    options += ["--junitxml=../results.xml", "--tb=short", "."]
    with programs.scratch_project(files) as folder:
        programs.write_files(folder.parent, {"pytest.ini": settings})
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = programs.run_untrusted([*argv, *options], folder, config, readable=readable, env=env)
        programs.require_ending(done, "the tests", config.machine.timeout)
        results = (read_plain_file(folder.parent, "results.xml", MAX_DOCUMENT_BYTES) or b"").replace(
            f"{folder}/".encode(), b""
        )
    try:
        cases = list(ElementTree.fromstring(results).iter("testcase"))
    except ElementTree.ParseError:
        said = f"{done.stdout}\n{done.stderr}".replace(f"{folder}/", "")
        if "No module named 'pytest'" in said or "Fatal Python error: init" in said:
            raise broken(f"pytest did not start: {programs.last_words(done)}") from None
        return [_problem("pytest ended with no results", said, files)], 0
    faults = [(case, fault) for case in cases for fault in case if fault.tag in ("failure", "error")]
    if faults and all(fault.get("message", "").startswith("MemoryError") for _, fault in faults):
        raise Unmeasured(
            Outcome.broke("agent", f"the tests reached the limit of {config.machine.memory_mb} MB of memory")
        )
    problems = [_problem(f"{case.get('name')} failed", fault.text or "", files) for case, fault in faults]
    passed = sum(not any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases)
    if not problems and (not passed or done.exit_code):
        problems.append(Problem(f"pytest exited with {done.exit_code}" if passed else "no test ran"))
    return problems, passed


def _problem(what: str, traceback: str, files: dict[str, bytes]) -> Problem:
    """At the last of the project's lines that the traceback goes through."""
    frames = re.findall(r'^(?:E +File ")?(\S+?\.py)(?::|", line )(\d+)', traceback, re.M)
    path, line = next(((path, int(line)) for path, line in reversed(frames) if path in files), (None, None))
    said = re.findall(r"^E +(\w*(?:Error|Exception|Failed)\b.*|assert .*)", traceback, re.M)
    return Problem(f"{what}: {said[-1][:200]}" if said else what, path, line)
