"""What of the host an agent's program is lent in a task's sandbox: its installation and its home, and no more."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilljudge.agents.base import Environment
from skilljudge.agents.boundary import answers, installation, named_places
from skilljudge.core.files.paths import real
from skilljudge.sandbox.task_sandbox import Loan, TaskSandbox

# To lend one of these whole would put the host's programs and libraries in the place of the image's.
_SHARED = {
    Path(prefix, name)
    for prefix in ("/", "/usr", "/usr/local")
    for name in ("", "bin", "sbin", "lib", "lib64", "libexec", "share")
}
_OWN_NODE = Path("/run/host/node")
# A task may not say where the user's key is sent.
_THE_USERS = re.compile(r"HOME|.*_(BASE_URL|PROXY|ENDPOINT)", re.IGNORECASE)


@dataclass(frozen=True)
class TaskBoundary:
    """`env` is the task's. The program keeps a home of its own, so its login is never among the sandbox's files."""

    environment: Environment
    sandbox: TaskSandbox
    env: Mapping[str, str]

    def __call__(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path]) -> list[str]:
        folders, cwd = self.environment.folders, str(self.sandbox.cwd)
        node, program = _node_for(Path(argv[0])), Path(argv[0])
        program = real(program) if node or program.parent in _SHARED else program
        files = [path for path in named_places(argv[1:], env) if path.is_file()]
        places = [*_installed(program), *(_installed(node) if node else ()), *needs, *files]
        # The image may have a Node.js of its own in the same place, which is the one to work with.
        loans = [
            Loan(path, _OWN_NODE if path == node and path.parent in _SHARED else path)
            for path in self._lendable(places)
        ]
        loans += [Loan(folder, folder, writable=True) for folder in (folders.home, folders.temp)]
        starter = [next((loan.place for loan in loans if loan.source == node), node)] if node else []

        given = self.sandbox.environment({**self.env, "PWD": cwd, "TMPDIR": "/tmp"})
        own = {name: value for name, value in given.items() if not _THE_USERS.fullmatch(name)}
        for profile in (".profile", ".zprofile"):
            (folders.home / profile).unlink(missing_ok=True)
            (folders.home / profile).write_text(f"export PATH={shlex.quote(given['PATH'])}\n", encoding="utf-8")
        absent = {name: None for name, value in env.items() if self._is_absent(Path(value), loans)}
        return self.sandbox.command_line([*map(str, (*starter, program)), *argv[1:]], cwd, True, absent | own, loans)

    def _lendable(self, places: Iterable[Path]) -> list[Path]:
        config, root = self.environment.config, self.environment.folders.root
        project, home = real(config.root), real(Path.home())
        secret = {real(path) for path in answers(self.environment)}
        closed = secret - {project, *project.parents, home}  # a script that the config names may lie in these

        def is_lendable(path: Path) -> bool:
            target = real(path)
            holds_secret = any(place.is_relative_to(target) for place in (*secret, project, home, root))
            is_secret = not closed.isdisjoint((target, *target.parents)) or target.is_relative_to(root)
            return path.exists() and path not in _SHARED and not (holds_secret or is_secret)

        found = {path for path in places if path.is_absolute() and is_lendable(path)}
        return [path for path in found if found.isdisjoint(path.parents) and not self.sandbox.shows(path)]

    def _is_absent(self, path: Path, loans: Iterable[Loan]) -> bool:
        """A variable that names a folder of the host, such as a version manager's, would only mislead."""
        places = [self.environment.folders.workspace, *(loan.place for loan in loans)]  # the first is there as a link
        is_there = any(path.is_relative_to(place) for place in places)
        return path.is_absolute() and os.path.isdir(path) and not (is_there or self.sandbox.shows(path))  # noqa: PTH112


def _node_for(program: Path) -> Path | None:
    """A Node.js program is started with the user's Node.js: the task's PATH may have another, or none."""
    with program.open("rb") as file:
        node = shutil.which("node") if re.match(rb"#!\S*env (-S )?node\b", file.read(64)) else None
    return real(Path(node)) if node else None


def _installed(program: Path) -> Iterator[Path]:
    """Of the system's own `node_modules`, only the program's package: the image keeps its npm there."""
    yield (target := real(program))
    for place in installation(program):
        if place.name == "node_modules" and place.parent in _SHARED and place in target.parents:
            place = place / target.relative_to(place).parts[0]
        yield place
