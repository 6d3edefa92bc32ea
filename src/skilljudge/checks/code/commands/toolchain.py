"""The agent's commands, followed word by word through their programs' own help. None of them is run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from skilljudge.checks.code import excerpts, programs
from skilljudge.checks.code.commands.help import Help, Program, Words, program_for
from skilljudge.checks.code.layout import blocks_of, has_marked_pair
from skilljudge.checks.code.report import Missing, Problem, Report, Unmeasured, counted
from skilljudge.checks.code.shell import without_placeholders
from skilljudge.checks.code.source import Origin, Source, fence_language
from skilljudge.checks.code.toolchain import Submission, Toolchain
from skilljudge.core.config import Config
from skilljudge.core.facts import Facts
from skilljudge.core.results.records import Outcome
from skilljudge.transcripts.extract.shell import simple_commands

_ASKS = re.compile(r"\bCLI syntax\b|\bcommands?\b.*\b(match\w*|valid|real|correct)\b.*(\bsyntax\b|--help)", re.I)
_FILLER = re.compile(
    r"\b(all|any|the|each|every|its|referenced|generated|suggested|given|shown|shell|cli|agent['’]s|in|answer)\b", re.I
)
_PROGRAMS_AT = (r"^(.*?)\b(?:sub)?commands?\b", r"\bsyntax(?: for| of|:) (.*)", r"\breal (.+?) syntax")
_SHELL_FENCES = (None, "console", "zsh", "shell-session", "terminal", "powershell", "pwsh", "cmd")
_TEXT_FENCES = ("text", "txt", "plaintext")  # as often a program's output as a command
_RUNNERS = ("npx", "bunx", "pnpx", "uvx")
_HOW_TO_GET = {
    "cargo": "rustup toolchain install stable",
    "snarkjs": "npm install --global snarkjs",
    "stellar": "cargo install --locked stellar-cli",
}


class CliSyntax(Toolchain):
    languages = ("shell",)
    per_file = True

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.name = f"{', '.join(names)} --help"
        self.subject = f"command of {' or '.join(names)}"

    def parts(self) -> list[Toolchain]:
        return [CliSyntax((name,)) for name in self.names]

    def probe(self, config: Config) -> str:
        return ", ".join(str(_find(name, config)) for name in self.names)

    def sources(self, submission: Submission) -> list[Source]:
        """What the agent handed over. Failing that, what it ran, where it may have tried things out."""
        facts = submission.context.facts
        scripts = [s for s in submission.project.written_in("shell") if facts.events[s.origins[0].event].kind == "file"]
        for group in (
            [*scripts, *_blocks(submission, _SHELL_FENCES)],
            _ran(facts),
            [*_blocks(submission, _TEXT_FENCES), *_inline(facts)],
        ):
            if found := [source for source in group if any(self._commands(source))]:
                return found
        return []

    def examine(self, submission: Submission, sources: list[Source]) -> Report:
        used = sorted({argv[0] for source in sources for argv, _ in self._commands(source)})
        present, absent = {}, []
        for name in used:
            try:
                present[name] = program_for(name, _find(name, submission.config), submission.config)
            except Missing as missing:
                absent.append(missing)
        versions = {name: programs.version_of(program.path) for name, program in present.items()}
        identities = [programs.identity(program.path) for program in present.values()]
        key = (
            self.name,
            versions,
            identities,
            [(source.path, source.text) for source in sources],
            _installs(submission),
        )
        return submission.cached_report(key, lambda: self._compare(submission, sources, present, absent, versions))

    def _compare(
        self,
        submission: Submission,
        sources: list[Source],
        present: dict[str, Program],
        absent: list[Missing],
        versions: dict[str, str],
    ) -> Report:
        """One wrong command is a fail. A pass needs every command to have been checked."""
        installs = _installs(submission)
        problems, unknown, right = [], [], []
        for source in sources:
            for argv, line in self._commands(source):
                if argv[0] not in present:
                    continue
                if not (problem := usage_problem(argv, present[argv[0]], installs)):
                    right.append((source.path, line))
                elif problem.kind == "wrong":
                    problems.append(Problem(problem.message, source.path, line))
                elif problem.kind == "plugin":
                    absent.append(Missing(problem.message, _mend(problem.message)))
                else:
                    unknown.append(problem.message)
        summary = f"{counted(len(right), 'command')} found in the help"
        if not problems and (absent or unknown):
            why = "; ".join(dict.fromkeys([*map(str, absent), *unknown[:3]]))
            skipped = Outcome.skipped(
                "missing_tool" if absent else "unreadable", f"{summary}, but {why}" if right else why
            )
            raise Unmeasured(skipped.with_details(versions=versions))
        lines = dict(reversed(right))
        return Report([source.path for source in sources], problems, versions, summary=summary, lines=lines)

    def _commands(self, source: Source) -> Iterator[tuple[list[str], int]]:
        """Each command of the named programs, with its line."""
        script = without_placeholders(excerpts.without_output(source.text))
        for command in simple_commands(script):
            argv = [command.program, *command.argv[1:]]
            if command.program in _RUNNERS and command.program not in self.names and command.operands:
                start = command.argv.index(command.operands[0])
                argv = [command.operands[0].partition("@")[0], *command.argv[start + 1 :]]
            if argv[0] in self.names and len(argv) > 1:
                yield argv, script.count("\n", 0, command.start) + 1


def bind(text: str, config: Config) -> list[Toolchain]:
    if not _ASKS.search(text):
        return []
    lists = [found[1] for place in _PROGRAMS_AT if (found := re.search(place, text, re.I))]
    phrases = re.split(r"[/,]|\b(?:and|or)\b", ",".join(lists))
    firsts = (re.match(r"\W*([A-Za-z][\w.+-]*\w)", _FILLER.sub("", phrase)) for phrase in phrases)
    names = tuple(dict.fromkeys([*(first[1].lower() for first in firsts if first), *config.machine.programs]))
    return [CliSyntax(names)] if names else []


def _installs(submission: Submission) -> str:
    """Where the answer may say to install a plugin."""
    return "\n".join(block.code for block in submission.context.facts.code_blocks if " install " in block.code)


def _find(name: str, config: Config) -> Path:
    own = config.root / "node_modules" / ".bin" / name
    if own.is_file() and name not in config.machine.tools:
        return own
    return programs.find_program(name, config, _mend(name))


def _mend(name: str) -> str:
    if name.startswith("cargo-"):
        return f"cargo install {name}"
    return _HOW_TO_GET.get(name, f"put {name} on the PATH, or give its path as machine.tools.{name}")


def _blocks(submission: Submission, fences: tuple[str | None, ...]) -> Iterator[Source]:
    blocks = blocks_of(submission.context.facts, submission.heeds_prose)
    heeds_comments = submission.heeds_prose or has_marked_pair(blocks)
    for number, block in enumerate(blocks, 1):
        is_wanted = block.language in fences or fence_language(block.language) == "shell"
        if is_wanted and not excerpts.is_introduced_as_wrong(block.lead_in):
            code = block.code
            if heeds_comments or excerpts.is_crossed_out(code):
                code = excerpts.without_wrong_parts(code)
            code = excerpts.without_output(code)
            yield Source(f"commands-{number}", code, (Origin(0, block.event, block.line),), named=False)


def _ran(facts: Facts) -> Iterator[Source]:
    for command in facts.commands:
        text = facts.events[command.event].text
        line = text.count("\n", 0, max(text.find(command.command), 0))
        yield Source(f"call-{command.event}", command.command, (Origin(0, command.event, line),), named=False)


def _inline(facts: Facts) -> Iterator[Source]:
    if answer := facts.answer:
        lines = ["; ".join(re.findall(r"(?<!`)`([^`]+)`", line)) for line in answer.text.split("\n")]
        yield Source("answer", "\n".join(lines), (Origin(0, answer.number, 0),), named=False)


@dataclass(frozen=True)
class UsageProblem:
    """Why a command was not found right."""

    kind: Literal["wrong", "unknown", "plugin"]  # the help denies it, does not say, or belongs to an absent plugin
    message: str


def usage_problem(argv: Sequence[str], program: Program, installs: str) -> UsageProblem | None:
    """None if every subcommand and flag is in the help. `installs` is text that may say to install a plugin."""
    words: Words = ()
    here = program.help(words)
    flags, left, seen_operand = dict(here.flags), list(argv[1:]), False
    if here.hides_commands or not (here.flags or here.commands):
        return UsageProblem("unknown", f"{program.name} --help does not list what it takes")
    unknown = None
    while left and left[0] != "--" and not (seen_operand and here.passes_on):
        word, shown = left[0], " ".join((program.name, *words))
        if re.match(r"--?[A-Za-z]", word):
            problem, takes_next = _flag(word, flags, program, words)
            if problem and problem.kind == "wrong":
                return problem
            unknown = unknown or problem
            del left[: 2 if takes_next and left[1:2] != ["--"] else 1]
        elif not seen_operand and (command := _longest(here, left)):
            words += command
            del left[: len(command)]
            here = program.help(words)
            flags = (flags if program.inherits_flags else {}) | here.flags
        elif seen_operand or here.takes_operands or not here.commands or word.startswith(("+", "-")):
            seen_operand = seen_operand or not word.startswith(("+", "-"))
            del left[0]
        elif not re.fullmatch(r"[\w.:-]*\w", word):
            return UsageProblem("unknown", f"the subcommand of {shown} is only known when it runs")
        elif not words and (word in program.plugins or f"{program.name}-{word}" in installs):
            return UsageProblem("plugin", f"{program.name}-{word}")
        else:
            depth = 1 + max(_shared(command, left) for command in here.commands)
            wrong = " ".join(left[:depth])
            return UsageProblem(
                "wrong", f'{shown} has no subcommand "{wrong}"{_nearest(wrong, map(" ".join, here.commands))}'
            )
    return unknown


def _flag(word: str, flags: dict[str, bool], program: Program, words: Words) -> tuple[UsageProblem | None, bool]:
    """What is amiss with a flag or a cluster of short ones, and whether the next word is its value."""
    name, equals, _ = word.partition("=")
    if name in flags or name in ("--help", "-h"):
        return None, flags.get(name, False) and not equals
    shown = " ".join((program.name, *words))
    singles = [name] if name.startswith("--") else [f"-{letter}" for letter in re.split(r"[^A-Za-z]", name[1:])[0]]
    for number, single in enumerate(singles, 2):
        if flags.get(single):
            return None, number == len(word)
        if single not in flags and not (known := program.knows(words, single)):
            if known is None:
                return UsageProblem("unknown", f"the help of {shown} does not say whether it takes {name}"), False
            return UsageProblem("wrong", f"{shown} has no flag {name}{_nearest(name, flags)}"), False
        if single not in flags and single[1:].isupper():
            break  # only a manual has it, and the rest may be its value, as in `git log -Sword`
    return None, False


def _longest(here: Help, left: list[str]) -> Words:
    return max((command for command in here.commands if _shared(command, left) == len(command)), key=len, default=())


def _shared(command: Words, left: list[str]) -> int:
    return next((n for n, word in enumerate(command) if left[n : n + 1] != [word]), len(command))


def _nearest(word: str, valid: Iterable[str]) -> str:
    close = get_close_matches(word, sorted(valid), n=1, cutoff=0.75)
    return f" (nearest: {close[0]})" if close else ""
