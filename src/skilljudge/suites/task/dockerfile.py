"""What a Dockerfile says that can be honoured without building it."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.text import read_text

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_HEREDOC = re.compile(r"""(?<!<)<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
_VARIABLE = re.compile(r"\\\$|\$(\w+)|\$\{(\w+)(?:(:?[-+])([^}]*))?\}")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+""")
_PIECE = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|((?:\\.|[^"'\\])+|.)""")
_ONLY_MKDIR = re.compile(r"mkdir(?: -p)?((?: [\w/.][\w/.-]*)+)")
_FETCHED = re.compile(r"\w+://.*|git@.*|.*\.(tar|tgz|tar\.(gz|bz2|xz))")


@dataclass(frozen=True)
class Copy:
    """A `COPY`. With `content`, it is a file written in the Dockerfile itself."""

    source: str
    target: str  # absolute; it ends in "/" where it is said to be a folder
    line: int
    mode: int | None = None
    content: str | None = None


@dataclass
class Stage:
    """The image as the Dockerfile leaves it."""

    base: str | None = None
    workdir: str = "/"
    env: dict[str, str] = field(default_factory=dict)
    copies: list[Copy] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    unapplied: list[str] = field(default_factory=list)  # the instructions that only a build can carry out


def read_dockerfile(path: Path) -> Stage:
    """Its last stage, with what that inherits from earlier ones."""
    stage, stages = Stage(), dict[str, Stage]()
    arguments: dict[str, str] = {}
    for line, name, rest, documents in _instructions(read_text(path)):
        known = {"PATH": USUAL_PATH, **arguments, **stage.env}
        try:
            if name == "FROM":
                base, *alias = (word for word in _words(rest, arguments) if not word.startswith("--"))
                stage = deepcopy(stages.get(base.lower())) or Stage(base)
                stages |= {word.lower(): stage for word in alias[1:]}
            elif name == "ARG":
                arguments |= dict(word.split("=", 1) for word in _words(rest, known) if "=" in word)
            elif name == "ENV":
                stage.env |= _assignments(rest, known)
            elif name == "WORKDIR":
                stage.workdir = _place(stage, _expanded(rest, known))
                stage.folders.append(stage.workdir)
            elif name in ("COPY", "ADD"):
                _add_copies(stage, name, rest, known, documents, line)
            elif name == "RUN":
                _add_run(stage, rest)
        except ValueError:
            raise InputError(f"this {name} cannot be read: {rest[:80]!r}", path, line) from None
    return stage


def _instructions(text: str) -> Iterator[tuple[int, str, str, dict[str, str]]]:
    """Each instruction's line, name, arguments and here-documents."""
    lines = enumerate(text.split("\n"), 1)
    pending, first = "", 0
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        first = first if pending else number
        if line.rstrip().endswith("\\"):
            pending += line.rstrip()[:-1]
            continue
        name, *rest = (pending + line).split(None, 1)
        pending, documents = "", {}
        for dash, _, marker in _HEREDOC.findall("".join(rest)) if name.upper() in ("RUN", "COPY", "ADD") else ():
            if re.search(rf"^\s*{re.escape(marker)}\s*$", text, re.MULTILINE):  # else it is a shift, as in 1<<n
                documents[marker] = _document(lines, marker, "\t" if dash else "")
        yield first, name.upper(), "".join(rest).strip(), documents


def _document(lines: Iterator[tuple[int, str]], marker: str, indent: str) -> str:
    body = ""
    for _, line in lines:
        if line.strip() == marker:
            break
        body += line.lstrip(indent) + "\n"
    return body


def _words(text: str, known: Mapping[str, str]) -> list[str]:
    return [_expanded(word, known) for word in _WORD.findall(text)]


def _expanded(text: str, known: Mapping[str, str]) -> str:
    """The text without its quotes, and with variables put in but for those in single quotes."""

    def value(use: re.Match[str]) -> str:
        if use[0] == "\\$":
            return "$"
        found = known.get(use[1] or use[2], "")
        return found if not use[3] else (found or use[4]) if use[3].endswith("-") else (found and use[4])

    def piece(part: re.Match[str]) -> str:
        if part[1] is not None:
            return part[1]
        return _VARIABLE.sub(value, re.sub(r"""\\(["' \\])""", r"\1", part[2] or part[3] or ""))

    return _PIECE.sub(piece, text)


def _assignments(rest: str, known: Mapping[str, str]) -> dict[str, str]:
    if "=" in "".join(rest.split()[:1]):
        return dict(word.split("=", 1) for word in _words(rest, known))
    name, value = rest.split(None, 1)
    return {name: _expanded(value, known)}


def _place(stage: Stage, path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join(stage.workdir, path)).lstrip("/")


def _add_copies(
    stage: Stage, name: str, rest: str, known: Mapping[str, str], documents: Mapping[str, str], line: int
) -> None:
    flags = {}
    while flag := re.match(r"--([\w-]+)(?:=(\S*))?\s+", rest):
        flags[flag[1]], rest = flag[2] or "", rest[flag.end() :]
    words = _words(rest, known)
    with suppress(ValueError):
        words = [_expanded(str(word), known) for word in json.loads(rest)] if rest.startswith("[") else words
    first, *others, target = words
    is_folder = bool(others) or posixpath.basename(target) in ("", ".")
    target = _place(stage, target).rstrip("/") + "/" * is_folder or "/"
    mode = int(flags["chmod"], 8) if re.fullmatch("[0-7]{3,4}", flags.get("chmod", "")) else None
    for source in (first, *others):
        if flags.keys() & {"from", "parents", "exclude"} or (name == "ADD" and _FETCHED.fullmatch(source)):
            stage.unapplied.append(name)
        elif (marker := source.lstrip("<-")) in documents:
            stage.copies.append(Copy(marker, target, line, mode, documents[marker]))
        else:
            stage.copies.append(Copy(source, target, line, mode))


def _add_run(stage: Stage, rest: str) -> None:
    """Tasks count on the folders that they make, and those need no build."""
    made = [_ONLY_MKDIR.fullmatch(" ".join(command.split())) for command in rest.split("&&")]
    if not all(made):
        stage.unapplied.append("RUN")
    for found in filter(None, made):
        stage.folders += [_place(stage, path) for path in shlex.split(found[1]) if all(made) or path.startswith("/")]
