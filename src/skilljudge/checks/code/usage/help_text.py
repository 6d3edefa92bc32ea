"""Reading a help text: its subcommands, its flags, and whether it takes other words."""

import re
from dataclasses import dataclass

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
