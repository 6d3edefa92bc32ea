"""Python's syntax, as the interpreter that runs skilljudge has it."""

import ast
import platform
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator

from skilljudge.checks.code.project.excerpts import has_imports
from skilljudge.checks.code.report import Problem, Unmeasured
from skilljudge.checks.code.toolchains.base import Toolchain
from skilljudge.checks.code.toolchains.syntax import Parser, asks_to_parse
from skilljudge.core.config import Config
from skilljudge.core.results.outcome import Outcome

# Type parameters, `type` statements, and an f-string with its own quotes or a backslash in a field.
_SINCE_3_12 = re.compile(
    r"""^\s*(?:type \w+(?:\[.*\])? ?=|(?:async def|def|class) \w+\[)"""
    r"""|\b[rR]?[fF][rR]?(["'])(?:(?!\1).)*\{(?:(?!\1)[^{}])*(?:\1[^{}]*\1|\\)[^{}]*\}"""
)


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
        if not has_imports(text):
            yield "async def f():\n for _ in ():\n" + textwrap.indent(text, "  ")


def _require_known_syntax(path: str, text: str, line: int) -> None:
    if sys.version_info < (3, 12) and any(map(_SINCE_3_12.search, text.split("\n")[line - 1 : line])):
        reason = f"{path}:{line} needs Python 3.12. To check it, install skilljudge with that Python or a newer one"
        raise Unmeasured(Outcome.skipped("missing_tool", reason))


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"\b(py_compile|compileall|ast\.parse)\b", text)
    return [Python()] if named or asks_to_parse(text, "python3?") else []
