"""What of the host an agent's program is lent in a task's sandbox: its installation and its home, and no more."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.base import Underway
from skilljudge.agents.boundary import answers, installation, named_places
from skilljudge.inputs.paths import real
from skilljudge.sandbox.task_sandbox import TaskSandbox

# To lend one of these whole would put the host's programs and libraries in the place of the image's.
_SHARED = {
    Path(prefix, name)
    for prefix in ("/", "/usr", "/usr/local")
    for name in ("", "bin", "sbin", "lib", "lib64", "libexec", "share")
}
# A task may not say where the user's key is sent.
_THE_USERS = re.compile(r"HOME|.*_(BASE_URL|PROXY|ENDPOINT)", re.IGNORECASE)


@dataclass(frozen=True)
class TaskBoundary:
    """`env` is the task's. The program keeps a home of its own, so its login is never among the sandbox's files."""

    underway: Underway
    sandbox: TaskSandbox
    env: Mapping[str, str]

    def __call__(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path]) -> list[str]:
        folders, cwd = self.underway.folders, str(self.sandbox.cwd)
        programs = _with_interpreter(Path(argv[0]))
        files = [path for path in named_places(argv[1:], env) if path.is_file()]
        places = [*(place for one in programs for place in (real(one), *installation(one))), *needs, *files]
        lent = dict.fromkeys(self._lendable(places), False) | {folders.home: True, folders.temp: True}

        given = self.sandbox.environment({**self.env, "PWD": cwd, "TMPDIR": "/tmp"})
        own = {name: value for name, value in given.items() if not _THE_USERS.fullmatch(name)}
        for profile in (".profile", ".zprofile"):
            (folders.home / profile).unlink(missing_ok=True)
            (folders.home / profile).write_text(f"export PATH={shlex.quote(given['PATH'])}\n", encoding="utf-8")
        absent = {name: None for name, value in env.items() if self._is_absent(Path(value), lent)}
        return self.sandbox.command_line([*map(str, programs), *argv[1:]], cwd, True, absent | own, lent)

    def _lendable(self, places: Iterable[Path]) -> list[Path]:
        config, root = self.underway.config, self.underway.folders.root
        project, home = real(config.root), real(Path.home())
        secret = {real(path) for path in answers(self.underway)}
        closed = secret - {project, *project.parents, home}  # a script that the config names may lie in these

        def is_lendable(path: Path) -> bool:
            target = real(path)
            holds_secret = any(place.is_relative_to(target) for place in (*secret, project, home, root))
            is_secret = not closed.isdisjoint((target, *target.parents)) or target.is_relative_to(root)
            return path.exists() and path not in _SHARED and not (holds_secret or is_secret)

        found = {path for path in places if path.is_absolute() and is_lendable(path)}
        return [path for path in found if found.isdisjoint(path.parents) and not self.sandbox.shows(path)]

    def _is_absent(self, path: Path, lent: Mapping[Path, bool]) -> bool:
        """A variable that names a folder of the host, such as a version manager's, would only mislead."""
        is_there = any(path.is_relative_to(place) for place in (*lent, self.underway.folders.root))
        return path.is_absolute() and os.path.isdir(path) and not (is_there or self.sandbox.shows(path))  # noqa: PTH112


def _with_interpreter(program: Path) -> list[Path]:
    """A Node.js program is started with the user's Node.js: the task's PATH may have another, or none."""
    with program.open("rb") as file:
        wants_node = re.match(rb"#!\S*env (-S )?node\b", file.read(64))
    node = shutil.which("node") if wants_node else None
    return [real(Path(node)), real(program)] if node else [program]
