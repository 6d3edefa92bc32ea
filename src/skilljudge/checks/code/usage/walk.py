"""Following a command word by word through its program's help."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from skilljudge.checks.code.usage.help_text import Help
from skilljudge.checks.code.usage.program import Program, Words


@dataclass(frozen=True)
class Doubt:
    """Why a command was not found right."""

    kind: Literal["wrong", "unknown", "plugin"]  # the help denies it, does not say, or belongs to an absent plugin
    message: str


def doubt_about(argv: Sequence[str], program: Program, installs: str) -> Doubt | None:
    """None if every subcommand and flag is in the help. `installs` is text that may say to install a plugin."""
    words: Words = ()
    here = program.help(words)
    flags, left, seen_operand = dict(here.flags), list(argv[1:]), False
    if here.hides_commands or not (here.flags or here.commands):
        return Doubt("unknown", f"{program.name} --help does not list what it takes")
    unknown = None
    while left and left[0] != "--" and not (seen_operand and here.passes_on):
        word, shown = left[0], " ".join((program.name, *words))
        if re.match(r"--?[A-Za-z]", word):
            doubt, takes_next = _flag(word, flags, program, words)
            if doubt and doubt.kind == "wrong":
                return doubt
            unknown = unknown or doubt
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
            return Doubt("unknown", f"the subcommand of {shown} is only known when it runs")
        elif not words and (word in program.plugins or f"{program.name}-{word}" in installs):
            return Doubt("plugin", f"{program.name}-{word}")
        else:
            depth = 1 + max(_shared(command, left) for command in here.commands)
            wrong = " ".join(left[:depth])
            return Doubt("wrong", f'{shown} has no subcommand "{wrong}"{_nearest(wrong, map(" ".join, here.commands))}')
    return unknown


def _flag(word: str, flags: dict[str, bool], program: Program, words: Words) -> tuple[Doubt | None, bool]:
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
                return Doubt("unknown", f"the help of {shown} does not say whether it takes {name}"), False
            return Doubt("wrong", f"{shown} has no flag {name}{_nearest(name, flags)}"), False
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
