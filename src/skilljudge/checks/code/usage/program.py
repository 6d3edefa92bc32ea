"""Asking an installed program for its help. It is given only words that its own help has listed."""

import os
import re
import site
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from skilljudge.checks.code import programs
from skilljudge.checks.code.report import broken
from skilljudge.checks.code.usage.help_text import Help, flags_in, plain, read_help
from skilljudge.core.config import Config
from skilljudge.sandbox.confine import Confinement, confined
from skilljudge.sandbox.process import Argv, run_process_sync

Words = tuple[str, ...]

_SECONDS = 60


@dataclass
class Program:
    name: str
    path: Path
    config: Config
    _said: dict[Words, str] = field(default_factory=dict)

    inherits_flags = True  # a subcommand takes the flags of the commands above it
    plugins: ClassVar[Words] = ()  # real subcommands that are installed apart

    def help(self, words: Words) -> Help:
        text = self.ask(*words, "--help")
        return read_help(self.ask(*words, "--help", "all") if "--help all" in text else text, (self.name, *words))

    def knows(self, words: Words, flag: str) -> bool | None:
        """About a flag that the help does not list. None: it cannot be told."""
        lists_flags = re.search(r"^[ \t│]*\[?-|^usage:.*\[-h\]", self.ask(*words, "--help"), re.M)
        return False if lists_flags else None

    def ask(self, *arguments: str) -> str:
        if arguments not in self._said:
            self._said[arguments] = plain(self._run([self.path, *arguments]))
        return self._said[arguments]

    def _run(self, argv: Argv) -> str:
        """In an empty home and, where we can, confined: a subcommand might ignore `--help` and get to work."""
        with programs.scratch_project({}) as folder:
            env = programs.plain_environment(folder) | {"COLUMNS": "200", "MANWIDTH": "2000", "PAGER": "cat"}
            env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
            env["PYTHONUSERBASE"] = site.getuserbase()
            if programs.can_confine(self.config):
                argv = confined(argv, Confinement([folder], programs.installation(self.path)), folder)
            done = run_process_sync(argv, cwd=folder, env=env, timeout=_SECONDS)
        if done.timed_out:
            raise broken(f"{self.name} did not print its help within {_SECONDS} s")
        return f"{done.stdout}\n{done.stderr}"


class Cargo(Program):
    inherits_flags = False
    plugins = (
        "audit",
        "clippy",
        "deny",
        "expand",
        "fmt",
        "fuzz",
        "llvm-cov",
        "mutants",
        "nextest",
        "tarpaulin",
        "watch",
    )

    def help(self, words: Words) -> Help:
        own = super().help(words)
        if not words:
            return replace(own, commands=read_help(self.ask("--list"), (self.name,)).commands)
        return replace(own, flags=super().help(("check",)).flags | own.flags) if words == ("clippy",) else own


class Npm(Program):
    """Each of its settings is a flag of every subcommand."""

    def knows(self, words: Words, flag: str) -> bool | None:
        name = re.escape(flag.removeprefix("--").removeprefix("no-"))
        return bool(re.search(rf"^(; )?{name} = ", self.ask("config", "ls", "-l"), re.M)) if flag[1] == "-" else None

    def help(self, words: Words) -> Help:
        own = super().help(words)
        return own if words else replace(own, commands=own.commands | {("i",), ("t",), ("x",), ("add",), ("create",)})


class Git(Program):
    """`--help` opens a manual page, which may not be installed, and `-h` leaves flags out."""

    inherits_flags = False
    plugins = ("filter-repo", "flow", "gui", "lfs", "send-email", "subtree", "svn")

    def help(self, words: Words) -> Help:
        if not words:
            listing = re.sub(r"(?m)^(User|Developer)-facing.*(\n .*)*", "", self.ask("help", "--all"))
            commands = frozenset((name,) for name in re.findall(r"^   ([a-z][\w-]*)", listing, re.M))
            return replace(super().help(()), commands=commands, takes_operands=False, passes_on=False)
        own = read_help(self.ask(words[0], "-h"), (self.name, *words))
        return own if len(words) == 1 else replace(own, commands=frozenset())

    def knows(self, words: Words, flag: str) -> bool | None:
        spellings = {flag, flag.replace("--no-", "--", 1)}
        manual = self.ask("help", "--man", words[0] if words else "git")
        if "SYNOPSIS" in manual:
            # A few pages, such as those of `stash` and `show`, refer to log's for the rest.
            manual += self.ask("help", "--man", "log") if words[:1] in (("stash",), ("show",), ("reflog",)) else ""
            return bool(spellings & (flags_in(manual).keys() | self.help(words).flags.keys()))
        if not flag.startswith("--"):
            return None
        # With no manual, the program's own strings at least tell a flag of git's from an invented one.
        program = self.path.read_bytes()
        return any(re.search(rb"[\0-]" + re.escape(name[2:].encode()) + rb"[\0=]", program) for name in spellings)


def program_for(name: str, path: Path, config: Config) -> Program:
    return {"cargo": Cargo, "git": Git, "npm": Npm}.get(name, Program)(name, path, config)
