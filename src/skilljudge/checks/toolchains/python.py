"""Python's syntax, as the interpreter that runs skilljudge has it."""

import ast
import platform
import re
import warnings

from skilljudge.checks.report import Problem
from skilljudge.checks.toolchains.base import Toolchain
from skilljudge.checks.toolchains.syntax import Parser, asks_to_parse
from skilljudge.config import Config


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
            return Problem(error.msg, path, error.lineno)
        except (ValueError, RecursionError, MemoryError) as error:
            return Problem(str(error) or "nested too deeply", path)
        return None


def bind(text: str, config: Config) -> list[Toolchain]:
    named = re.search(r"\b(py_compile|compileall|ast\.parse)\b", text)
    return [Python()] if named or asks_to_parse(text, "python3?") else []
