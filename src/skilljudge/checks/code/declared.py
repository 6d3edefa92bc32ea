"""A command that the config declares under `[toolchains.NAME]`. Exit code 0 is a pass."""

import re
import shlex
import shutil
from pathlib import Path

from skilljudge.checks.code import programs
from skilljudge.checks.code.report import Missing, Problem, Report, broken
from skilljudge.checks.code.source import Source
from skilljudge.checks.code.toolchain import Submission, Toolchain
from skilljudge.checks.rules.matching import path_matches
from skilljudge.core.config import Config, ToolchainConfig
from skilljudge.core.errors import InputError

_FILES = "{files}"


class Declared(Toolchain):
    executes = True

    def __init__(self, name: str, table: ToolchainConfig) -> None:
        self.name, self.table = name, table
        self.subject = " or ".join(table.files) or "code"

    def takes(self, path: str, text: str | None = None) -> bool:
        return not self.table.files or any(path_matches(glob, path) for glob in self.table.files)

    def probe(self, config: Config) -> str:
        return self._command(config)[0]

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        command = self._command(submission.config)
        scripts = [Path(word) for word in command[1:] if Path(word).is_absolute() and Path(word).is_file()]
        digests = self.versions(submission.config)
        program = programs.image_for_code(submission.config) or programs.identity(Path(command[0]))
        key = (self.name, self.table.model_dump(), program, digests)
        return submission.cached_report(key, lambda: self._run(submission, sources, command, scripts))

    def suite_files(self, config: Config) -> dict[str, Path]:
        try:
            program, *arguments = self._words()
        except InputError:
            return {}  # grading reports it
        words = [word for word in arguments if word.startswith(("./", "/"))]
        # A program elsewhere is this machine's, like one on the PATH.
        if "/" in program and (config.root / Path(program).expanduser()).is_relative_to(config.root):
            words.append(program)
        return {word: config.root / word for word in words if (config.root / word).is_file()}

    def _words(self) -> list[str]:
        try:
            words = shlex.split(self.table.command[0]) if len(self.table.command) == 1 else list(self.table.command)
        except ValueError as error:
            raise InputError(f"toolchains.{self.name}.command: {error}") from None
        if not words:
            raise InputError(f"toolchains.{self.name}.command is empty")
        return words

    def _command(self, config: Config) -> list[str]:
        """A word that starts with `./` is a file of the suite, which the agent cannot replace."""
        words = self._words()
        words = [str(config.root / w) if w.startswith("./") and (config.root / w).is_file() else w for w in words]
        mend = f"see toolchains.{self.name}.command in the config"
        if programs.image_for_code(config) and not Path(words[0]).is_relative_to(config.root):
            return words  # the image's own program
        if "/" not in words[0]:
            return [str(programs.find_program(words[0], config, mend)), *words[1:]]
        if not (found := shutil.which(config.root / Path(words[0]).expanduser())):
            raise Missing(words[0], mend)
        return [found, *words[1:]]

    def _run(self, submission: Submission, sources: list[Source], command: list[str], scripts: list[Path]) -> Report:
        paths = [source.path for source in sources]
        argv = [part for word in command for part in ([f"./{path}" for path in paths] if word == _FILES else [word])]
        readable = [*scripts, *programs.interpreters()]
        with programs.scratch_project(submission.files) as folder:
            done = programs.run_untrusted(
                argv, folder, submission.config, readable=readable, timeout=self.table.timeout
            )
        programs.require_ending(done, self.name, self.table.timeout)
        if done.exit_code == 0:
            return Report(paths, summary=f"{self.name} exited with 0")
        if done.exit_code in (126, 127):
            raise broken(f"{self.name} could not start a program: {programs.last_words(done)}")
        output = f"{done.stdout}\n{done.stderr}".replace(f"{folder}/", "")
        places = re.findall(r"^\s*(?:\./)?([^\s:]+):(\d{1,9})(?::\d+)?:? *(.*)", output, re.M)
        problems = [Problem(message[:300], path, int(line)) for path, line, message in places if path in paths]
        words = programs.last_words(done).replace(f"{folder}/", "")
        return Report(paths, problems or [Problem(f"{self.name} exited with {done.exit_code}: {words}")])


def bind(text: str, config: Config) -> list[Toolchain]:
    return [
        Declared(name, table)
        for name, table in config.toolchains.items()
        if any(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.I) for words in table.match or (name,))
    ]
