"""Which of a task's files go where in its sandbox."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.core.files.text import read_text
from skilljudge.core.skills.model import Skill
from skilljudge.core.skills.read import find_skills
from skilljudge.suites.task.dockerfile import Copy, Stage, read_dockerfile

_GLOB_PARTS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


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
