"""What a Dockerfile says that can be honoured without building it: which of a task's files go where in its sandbox."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import read_text
from skilljudge.core.skills.model import Skill, find_skills

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_HEREDOC = re.compile(r"""(?<!<)<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
_VARIABLE = re.compile(r"\\\$|\$(\w+)|\$\{(\w+)(?:(:?[-+])([^}]*))?\}")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+""")
_PIECE = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|((?:\\.|[^"'\\])+|.)""")
_ONLY_MKDIR = re.compile(r"mkdir(?: -p)?((?: [\w/.][\w/.-]*)+)")
_FETCHED = re.compile(r"\w+://.*|git@.*|.*\.(tar|tgz|tar\.(gz|bz2|xz))")

_GLOB_PARTS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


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
    return _stages(path)[-1]


def _stages(path: Path) -> list[Stage]:
    stage, stages = Stage(), dict[str, Stage]()
    found = [stage]
    arguments: dict[str, str] = {}
    for line, name, rest, documents in _instructions(read_text(path)):
        known = {"PATH": USUAL_PATH, **arguments, **stage.env}
        try:
            if name == "FROM":
                base, *alias = (word for word in _words(rest, arguments) if not word.startswith("--"))
                stage = deepcopy(stages.get(base.lower())) or Stage(base)
                stages |= {word.lower(): stage for word in alias[1:]}
                found.append(stage)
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
    return found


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


@dataclass(frozen=True)
class Item:
    """A file, a link or a folder, without what is in it."""

    source: Path | str  # text is the file's content
    target: str
    mode: int | None = None
    of_skill: bool = False
    into: str | None = None  # its name, should the target turn out to be a folder


def task_skills(environment: Path) -> tuple[Skill, ...]:
    """Those in `skills/`, or else anywhere in the environment. No link in one may lead to the tests or solution."""
    folder = environment / "skills" if (environment / "skills").is_dir() else environment
    found = find_skills(folder) if folder.is_dir() else ()
    return tuple(replace(skill, project=environment) for skill in found)


def read_environment(environment: Path, cwd: str | None = None) -> Stage:
    """Without a Dockerfile, the environment's files lie in the working directory."""
    if os.path.lexists(dockerfile := environment / "Dockerfile"):
        return read_dockerfile(dockerfile)
    return Stage(copies=[Copy(".", f"{cwd}/", 0)] if cwd and environment.is_dir() else [])


def items_of(stage: Stage, environment: Path) -> Iterator[Item]:
    """What the `COPY` steps copy, in order. A source that is missing, or lies outside the context, is refused."""
    context = _Context(real(environment))
    for copy in stage.copies:
        if copy.content is not None:
            yield Item(copy.content, copy.target, copy.mode, into=copy.source)
            continue
        sources = context.sources(copy)
        for name, source in sources:
            if source.is_dir():
                yield from context.below(source, copy.target, copy.mode)
            else:
                target = posixpath.join(copy.target, "") if sources[1:] else copy.target
                yield Item(source, target, copy.mode, context.is_of_skill(source), into=name)


def without_skills(dockerfile: Path, folder: Path) -> tuple[str, tuple[Item, ...]]:
    """A Dockerfile's text and its build context, with nothing of a skill in either.

    A folder of a skill that a `COPY` names stays in the context, empty, so that the step works and makes its target.
    A `COPY` that names nothing but skills' files is left out.
    """
    context, text = _Context(real(folder)), read_text(dockerfile)
    items = {item.target: item for item in context.below(real(folder), "/", None) if not item.of_skill}
    copies: dict[int, list[Copy]] = {}
    for stage in _stages(dockerfile):
        for copy in stage.copies:
            copies.setdefault(copy.line, []).append(copy)
    lines = text.split("\n")
    for line, named in copies.items():
        sources = {source for copy in named if copy.content is None for _, source in context.sources(copy)}
        of_skills = set(filter(context.is_of_skill, sources))
        if any(source.is_file() for source in of_skills):
            if of_skills != sources:
                raise InputError(
                    "this COPY names a skill's file among others. Give it a line of its own", dockerfile, line
                )
            _blank_instruction(lines, line)
            continue
        for source in of_skills:
            place = f"/{source.relative_to(real(folder)).as_posix()}"
            items[place] = Item(source, place)
    return "\n".join(lines), tuple(item for place, item in sorted(items.items()) if place != "/.dockerignore")


def _blank_instruction(lines: list[str], first: int) -> None:
    """The other lines keep their numbers, for the builder's messages."""
    for index in range(first - 1, len(lines)):
        line, lines[index] = lines[index].strip(), ""
        if line and not line.startswith("#") and not line.endswith("\\"):
            return


class _Context:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        ignore = folder / ".dockerignore"
        lines = [line.strip() for line in read_text(ignore).split("\n")] if ignore.is_file() else []
        self._rules = [(line.startswith("!"), _pattern(line)) for line in lines if line and not line.startswith("#")]

    def sources(self, copy: Copy) -> list[tuple[str, Path]]:
        def refuse(cause: str) -> InputError:
            return InputError(f'COPY names "{copy.source}", which {cause}', self._folder / "Dockerfile", copy.line)

        name = posixpath.normpath(copy.source.lstrip("/") or ".")
        is_glob = bool(re.search(r"[*?\[]", name)) and not os.path.lexists(self._folder / name)
        found = sorted(self._folder.glob(re.sub(r"\*+", "*", name))) if is_glob else [self._folder / name]
        if name.split("/")[0] == ".." or not all(real(path).is_relative_to(self._folder) for path in found):
            raise refuse("lies outside environment/")
        if not is_glob and not found[0].exists():
            raise refuse("does not exist")
        return [(path.name, real(path)) for path in found if path.is_dir() or self._is_copied(real(path))]

    def below(self, folder: Path, target: str, mode: int | None) -> Iterator[Item]:
        """Links stay links: to follow one might copy anything on the machine."""
        if self._is_copied(folder):
            yield Item(folder, target, of_skill=self.is_of_skill(folder))
        for path in sorted(folder.iterdir()):
            place = posixpath.join(target, path.name)
            if path.is_dir() and not path.is_symlink():
                yield from self.below(path, place, mode)
            elif (path.is_symlink() or path.is_file()) and self._is_copied(path):
                yield Item(path, place, mode, self.is_of_skill(path))

    def is_of_skill(self, path: Path) -> bool:
        inside = [step for step in (path, *path.parents) if self._folder in step.parents]
        marks = (step / name for step in inside for name in ("SKILL.md", "skill.md"))
        return self._folder / "skills" in inside or any(map(os.path.isfile, marks))

    def _is_copied(self, path: Path) -> bool:
        name = path.relative_to(self._folder).as_posix()
        return name == "." or next((keeps for keeps, rule in reversed(self._rules) if rule.fullmatch(name)), True)


def _pattern(line: str) -> re.Pattern[str]:
    """A line of `.dockerignore`, which covers all below what it names."""
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", posixpath.normpath(line.removeprefix("!").strip().lstrip("/")))
    return re.compile("".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts) + "(/.*)?")
