"""The syntax of shell scripts: `bash -n`."""

import re
from pathlib import Path

from skilljudge.checks.code.programs import find_program, last_words, run_parser, version_of
from skilljudge.checks.code.report import Problem, broken
from skilljudge.checks.code.toolchain import Parser, Toolchain, asks_to_parse
from skilljudge.core.config import Config

_GET_BASH = "sudo apt install bash"
_PLACEHOLDER = re.compile(r"(?<!<)<[A-Za-z][\w .:/|@-]*(?<! )>")


def without_placeholders(script: str) -> str:
    """`<CONTRACT_ID>` stands for a word, and is no redirection. The text keeps its length."""
    return _PLACEHOLDER.sub(lambda found: "$" + "_" * (len(found[0]) - 1), script)


class Shell(Parser):
    name = "bash"
    subject = "shell script"
    languages = ("shell",)

    def probe(self, config: Config) -> str:
        return version_of(find_program("bash", config, _GET_BASH))

    def parse(self, path: str, text: str, config: Config) -> Problem | None:
        bash = find_program("bash", config, _GET_BASH)
        script = text if text.startswith("#!") else without_placeholders(text)
        done = run_parser([bash, "--norc", "-O", "extglob", "-n"], Path("/"), config, script)
        # An unclosed here-document is only a warning to bash, and swallows the rest of the script.
        if error := re.search(r": line (\d+): (?:warning: )?(.*)", done.stderr):
            return Problem(error[2], path, int(error[1]))
        if done.exit_code:
            raise broken(f"bash: {last_words(done)}")
        return None


def bind(text: str, config: Config) -> list[Toolchain]:
    return [Shell()] if re.search(r"\b(ba)?sh -n\b", text) or asks_to_parse(text, "shell|bash") else []
