"""Asking an installed program for its help, and reading it. It is given only words that its own help has listed."""

import os
import re
import site
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from skilljudge.checks.code import programs
from skilljudge.checks.code.report import broken
from skilljudge.core.config import Config
from skilljudge.sandbox.confine import named_backend
from skilljudge.sandbox.policy import Policy, installation
from skilljudge.sandbox.process import Argv, run_process_sync

_FLAG = re.compile(r"(?<![\w/-])(--(?:\[no-\])?[A-Za-z\d][\w-]*|-[A-Za-z?][\w-]*)")
_VALUE = re.compile(r"(?:, ?-[\w-]+)*(?:[ =]\[?<|=\w|\[=| [A-Z][A-Z_]+\b| \{| (?:string|int|uint|duration|list)\w*\b)")
_NAME = r"[a-z][\w.:-]*\w|[a-z]"
_LISTING = re.compile(r".*commands?\b[^.\n]*$", re.I)
_ENTRY = re.compile(rf"^ {{1,6}}((?:{_NAME})(?:(?:, ?|\|)(?:{_NAME}))*)[:*,]?(?: [\[<].*?)?(?:\s{{2,}}.*|\t.*)?$")
_ALIASES = re.compile(r"\[alias(?:es)?: ([^\]]+)\]")
_OPERAND = re.compile(r"<([^<>]+)>|\b([A-Z][A-Z_]+)\b|\[([a-z_]+)(?: ?\.\.\.)?\]")
_NO_OPERAND = re.compile(r".*(options?|flags?|args?|arguments?|command|shortcut)", re.I)
_FLAG_WITH_VALUE = re.compile(r"(?<![\w<-])--?[\w-]+(?:[ =]|\[=)(?:<[^<>]+>(?:=<[^<>]+>)?|[A-Z_]+\b)")
_WANTS_COMMAND = re.compile(r"[\[<]?(sub)?command\b", re.I)
_PASSES_ON = re.compile(r"(?<!-- )(?<!-- \[)[\[<](?:args?|arguments|command|cmd)\b", re.I)

Words = tuple[str, ...]

_SECONDS = 60


@dataclass(frozen=True)
class Help:
    """What may follow the words that led to this text."""

    flags: dict[str, bool]  # whether each takes a value
    commands: frozenset[tuple[str, ...]]  # some are several words long
    takes_operands: bool  # so a word that is no subcommand may still be right
    passes_on: bool  # what follows its first operand is for another program
    hides_commands: bool  # it wants a subcommand, and lists none in a way that we can read


def read_help(text: str, path: tuple[str, ...]) -> Help:
    """`path` is the program and the subcommands that were asked."""
    text = plain(text)
    forms = _usage_forms(text, path)
    commands = {(name,) for name in _listed(text, path)} | _tabled(text)
    bare = []
    for form in forms:
        rest = _without_options(form)
        if word := re.match(rf"({_NAME})(?: |$)", rest):
            commands.add((word[1],))
        else:
            bare += [] if re.match(r"\[[a-z][\w-]* \[", rest) else [form.removeprefix("[EXE]")]
            if choice := re.match(r"[\[({]([a-z][\w-]*(?: ?[|,] ?[a-z][\w-]*)+)[\])}]|\[([a-z][\w-]*) \[", rest):
                commands |= {(name,) for name in re.findall(r"[\w-]+", choice[1] or choice[2])}
    if not re.search(r"^positional arguments|commands?\b", text, re.M | re.I) and len(forms) < 2 and len(commands) < 2:
        commands = set()  # a lone word in a usage line is an operand's name
    operands = ["".join(found) for form in bare for found in _OPERAND.findall(_FLAG_WITH_VALUE.sub("", form))]
    takes_operands = any(not _NO_OPERAND.fullmatch(name) for name in operands) or _has_named_operands(text)
    passes_on = any(map(_PASSES_ON.search, forms))
    hides_commands = len(path) == 1 and not commands and any(_WANTS_COMMAND.match(_without_options(f)) for f in forms)
    return Help(flags_in(text), frozenset(commands), takes_operands, passes_on, hides_commands)


def flags_in(text: str) -> dict[str, bool]:
    flags: dict[str, bool] = {}
    for found in _FLAG.finditer(text):
        for name in {found[1].replace("[no-]", ""), found[1].replace("[no-]", "no-")}:
            flags[name] = flags.get(name, False) or bool(_VALUE.match(text, found.end()))
    return flags


def plain(text: str) -> str:
    """Without colours, and without the overstriking of a manual page."""
    return re.sub(r"\x1b\[[\d;]*m|.\x08", "", text)


def _usage_forms(text: str, path: tuple[str, ...]) -> list[str]:
    """What follows the command's own words in each usage line, with its continuation lines."""
    words = r"[ -]".join(map(re.escape, path))
    starts = rf"^(?:[ \t]*usage:\s*| +or:? +| {{2,}})(?:\S*/)?{words}(?![\w-])"
    return [" ".join(form.split()) for form in re.findall(rf"{starts}(.*(?:\n {{8,}}[\[({{].*)*)", text, re.M | re.I)]


def _without_options(form: str) -> str:
    """The form from its first word or operand on."""
    while found := re.match(r"\[(?:[-+]|EXE|<?(?i:options|flags))(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\] ?", form):
        form = form[found.end() :]
    return form


def _listed(text: str, path: tuple[str, ...]) -> set[str]:
    """The names under a heading such as "Commands:", or under argparse's `{a,b}`."""
    names: set[str] = set()
    listing = False
    for line in text.split("\n"):
        if line[:1].strip():
            listing = bool(_LISTING.match(line)) and not line.lower().startswith("usage")
        elif choice := re.match(r" {2}\{([\w,-]+)\}", line):
            names.update(choice[1].split(","))
        elif listing and (entry := _ENTRY.match(line.replace(f" {' '.join(path)} ", " ", 1).replace("\t", "  ", 1))):
            names.update(re.split(r", ?|\|", ",".join([entry[1], *_ALIASES.findall(line)])))
    return names


def _tabled(text: str) -> set[tuple[str, ...]]:
    """The first column of a table that is headed "Command", as snarkjs prints it."""
    head = re.search(r"^([\w ]*Command +)Description\n[=-]+.*\n", text, re.M)
    rows = text[head.end() :].split("\n") if head else []
    return {tuple(row[: len(head[1])].split()) for row in rows if head and row[:1].islower()}


def _has_named_operands(text: str) -> bool:
    section = re.search(r"^positional arguments:\n((?: .*\n)*)", text, re.M)
    return bool(section and re.search(r"^ {2}(?!(sub)?command)[a-z]", section[1], re.M))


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
            backend = named_backend(self.config.sandbox)
            if backend.readiness().ready:
                argv = backend.command_line(argv, Policy([folder], installation(self.path)), folder)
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
