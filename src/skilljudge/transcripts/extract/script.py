"""A shell call's commands beside its output. An exit code is the whole script's, so the output must tell the rest."""

import re
from collections.abc import Iterator
from functools import cached_property

from skilljudge.core.events import ToolResult
from skilljudge.transcripts.extract.reads import READERS, folder_name, frontmatter_names, is_skill_file, printed_files
from skilljudge.transcripts.extract.shell import SimpleCommand, simple_commands

_TROUBLE = (
    "No such file",
    "Permission denied",
    " a directory",
    "cannot open",
    "can't read",
    "Read-only file system",
    "Operation not permitted",
    "Cannot find path",
)
_SILENT = {"cd", "mkdir", "touch", "chmod", "rm", "cp", "mv", "test", "true", "false", "exit", "set", "echo", "printf"}
# These fail only with one of the complaints above.
_RARELY_FAIL = _SILENT - {"test", "false", "exit"} | {"cat", "tee", "pwd", "sed", "head", "ls", "wc", "nl"}
_NO_TEXT = re.compile(r"\W*|(?:Error: )?Exit code:? -?\d+|[(<].*(?:no output|exit code \d+)[)>]|(?:cat|sed|head): .*")
_HEADING = re.compile(r"(?:\d+\s+)?#{1,6} \w")


class Script:
    def __init__(self, text: str, output: str, result: ToolResult) -> None:
        self.text, self.output, self.result = text, output, result
        self.commands = simple_commands(text)
        phrases = [phrase for phrase in _TROUBLE if phrase in output]
        lines = output.split("\n") if phrases else []
        self._complaints = [
            line for line in lines if ": " in line and len(line) < 1000 and any(p in line for p in phrases)
        ]

    def blames(self, word: str) -> bool:
        """Whether an error message names this very path."""
        return any(
            word in line and re.search(rf"""(?:^|[\s'"‘`]){re.escape(word)}(?:$|[:'"’\s])""", line)
            for line in self._complaints
        )

    def broke(self, command: SimpleCommand) -> bool:
        return bool(self._complaints) and any(map(self.blames, [*command.operands, *dict(command.outputs)]))

    def runs(self) -> Iterator[tuple[SimpleCommand, bool, bool]]:
        """Each command, whether it is likely to have run, and whether that is sure."""
        result, commands = self.result, self.commands
        last_chain = max((n for n, command in enumerate(commands) if command.guard != "&&"), default=0)
        steady = True  # nothing so far is likely to have failed
        for position, command in enumerate(commands):
            reached = command.guard is None or (command.guard == "&&" and steady)
            if result.ok:
                likely = reached or (command.guard == "&&" and not self._complaints)
                yield command, likely, reached or (likely and position > last_chain)
            else:
                began = (result.exit_code is not None or position == 0) and not result.denied
                sure = reached and began and command is not commands[-1]
                yield command, sure, sure
            steady = steady and command.program in _RARELY_FAIL and not self.broke(command)

    def shows(self, command: SimpleCommand, path: str, sure: bool) -> bool:
        """Whether the output has the text of a file that the command would print, and that nothing complained of."""
        if is_skill_file(path):
            if self.names_of(path):
                return True
            if command.silenced or not self._unexplained:
                return False
            return sure or (self._ran_its_course and self._printers == [command])
        if sure and not command.silenced:
            return True
        if not (self._ran_its_course and self._unexplained):
            return False
        if command.guard == "||" and not self._complaints and self._printers != [command]:
            return False  # what it stands in for may have printed all this
        if all(printer.program in READERS for printer in self._printers):
            return True
        if path.lower().endswith(".md"):
            return any(map(_HEADING.match, self._unexplained))
        return self.result.ok and len(self._unexplained) > 2

    def names_of(self, path: str) -> list[str]:
        """The name that this SKILL.md was seen to give itself."""
        if (folder := folder_name(path)) in self.skills_seen:
            return [folder or ""]
        others = {folder_name(word) for word in self._skill_files}
        unclaimed = [name for name in self.skills_seen if name not in others]
        return unclaimed if len(unclaimed) == 1 == len(self._skill_files) else []

    @cached_property
    def skills_seen(self) -> list[str]:
        return frontmatter_names(self.output)

    @cached_property
    def _skill_files(self) -> list[str]:
        named = (word for command in self.commands for word in printed_files(command))
        return [word for word in dict.fromkeys(named) if is_skill_file(word) and not self.blames(word)]

    @property
    def _ran_its_course(self) -> bool:
        """Otherwise the output is the harness's: a refusal or a time-out."""
        return self.result.ok or (self.result.exit_code is not None and not self.result.denied)

    @cached_property
    def _printers(self) -> list[SimpleCommand]:
        """The commands that the unexplained lines may come from, a pipeline by its first."""
        fed = {id(command.pipes_to) for command in self.commands}
        return [c for c in self.commands if c.program not in _SILENT and not c.captured and id(c) not in fed]

    @cached_property
    def _unexplained(self) -> list[str]:
        """The output's first lines, without complaints, the harness's words and what the script itself spells out."""
        echoed = {" ".join(command.operands).strip() for command in self.commands if command.program == "echo"}
        known = echoed.union(self._complaints)
        lines = map(str.strip, self.output.split("\n", 2000)[:2000])
        return [line for line in lines if line not in known and line not in self.text and not _NO_TEXT.fullmatch(line)]
