"""The syntax of JSON, YAML and TOML."""

import platform
import re
import tomllib

import orjson

from skilljudge.checks.code.report import Problem
from skilljudge.checks.code.source import Origin, Source
from skilljudge.checks.code.toolchain import Parser, Submission, Toolchain, asks_to_parse
from skilljudge.checks.code.typescript.npm import lenient_json
from skilljudge.core.config import Config

_TAKES_COMMENTS = re.compile(r"(^|/)([tj]sconfig[^/]*|\.vscode/[^/]*|devcontainer|\.eslintrc)\.json$")


class Json(Parser):
    name = "orjson"
    subject = "JSON"
    languages = ("json",)

    def probe(self, config: Config) -> str:
        return orjson.__version__

    def sources(self, submission: Submission) -> list[Source]:
        """An answer may be nothing but JSON, with no fence."""
        found, answer = super().sources(submission), submission.context.facts.answer
        if not found and answer and answer.text.lstrip().startswith(("{", "[")):
            return [Source("answer.json", answer.text, (Origin(0, answer.number, 0),))]
        return found

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        try:
            orjson.loads(text.removeprefix("\ufeff"))
        except orjson.JSONDecodeError as error:
            if not (_TAKES_COMMENTS.search(path) and lenient_json(text)):
                return Problem(error.msg, path, error.lineno)
        return None


class Yaml(Parser):
    name = "PyYAML"
    subject = "YAML"
    languages = ("yaml",)

    def probe(self, config: Config) -> str:
        import yaml

        return yaml.__version__

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        import yaml

        try:
            # Composing builds no values, so a tag such as `!Ref` is fine and an alias is never expanded.
            list(yaml.compose_all(text, yaml.SafeLoader))
        except yaml.MarkedYAMLError as error:
            return Problem(
                error.problem or "not valid", path, error.problem_mark.line + 1 if error.problem_mark else None
            )
        except (yaml.YAMLError, RecursionError) as error:
            return Problem(str(error).partition("\n")[0], path)
        return None


class Toml(Parser):
    name = "tomllib"
    subject = "TOML"
    languages = ("toml",)

    def probe(self, config: Config) -> str:
        return platform.python_version()

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        try:
            tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            return toml_problem(error, path)
        return None


def toml_problem(error: Exception, path: str) -> Problem:
    line = re.search(r"\(at line (\d+)", str(error))
    return Problem(str(error).partition(" (at ")[0], path, int(line[1]) if line else None)


def bind(text: str, config: Config) -> list[Toolchain]:
    parsers = {"json": Json(), "ya?ml": Yaml(), "toml": Toml()}
    return [parser for language, parser in parsers.items() if asks_to_parse(text, language)]
