"""What of the host an agent's program is lent in a task's sandbox: its installation and its home, and no more."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from skilljudge.core.files.paths import real
from skilljudge.sandbox.policy import Hidden, installation, may_be_lent, named_places
from skilljudge.sandbox.task_sandbox import Loan, TaskSandbox

# To lend one of these whole would put the host's programs and libraries in the place of the image's.
_SHARED = {
    Path(prefix, name)
    for prefix in ("/", "/usr", "/usr/local")
    for name in ("", "bin", "sbin", "lib", "lib64", "libexec", "share")
}
_OWN_NODE = Path("/run/host/node")
# A task may not say where the user's key is sent.
THE_USERS = re.compile(r"HOME|.*_(BASE_URL|PROXY|ENDPOINT)", re.IGNORECASE)


def agent_command_line(
    sandbox: TaskSandbox,
    hidden: Hidden,
    task_env: Mapping[str, str],
    argv: Sequence[str],
    env: Mapping[str, str],
    needs: Iterable[Path],
) -> list[str]:
    """The program keeps a home of its own, so its login is never among the sandbox's files."""
    folders, cwd = sandbox.folders, str(sandbox.cwd)
    program = Path(argv[0])
    node = _node_for(program)
    if node or program.parent in _SHARED:
        program = real(program)

    places = [*_installed(program), *needs]
    places += [path for path in named_places(argv[1:], env) if path.is_file()]
    if node:
        places += _installed(node)
    loans = [Loan(path, path) for path in _lendable(places, hidden, sandbox)]
    if node and node.parent in _SHARED and Loan(node, node) in loans:
        # The image may have a Node.js of its own in the same place, which is the one to work with.
        loans[loans.index(Loan(node, node))] = Loan(node, _OWN_NODE)
        node = _OWN_NODE
    loans += [Loan(folder, folder, writable=True) for folder in (folders.home, folders.temp)]

    given = sandbox.environment({**task_env, "PWD": cwd, "TMPDIR": "/tmp"})
    for profile in (".profile", ".zprofile"):
        (folders.home / profile).unlink(missing_ok=True)
        (folders.home / profile).write_text(f"export PATH={shlex.quote(given['PATH'])}\n", encoding="utf-8")
    own = {name: value for name, value in given.items() if not THE_USERS.fullmatch(name)}
    absent = {name: None for name, value in env.items() if _is_absent(Path(value), loans, sandbox)}
    starter = [str(node)] if node else []
    return sandbox.command_line([*starter, str(program), *argv[1:]], cwd, True, absent | own, loans)


def _lendable(places: Iterable[Path], hidden: Hidden, sandbox: TaskSandbox) -> list[Path]:
    there = {path for path in places if path.is_absolute() and path.exists()} - _SHARED
    found = {path for path in there if may_be_lent(path, hidden, sandbox.folders)}
    return [path for path in found if found.isdisjoint(path.parents) and not sandbox.shows(path)]


def _is_absent(path: Path, loans: Iterable[Loan], sandbox: TaskSandbox) -> bool:
    """A variable that names a folder of the host, such as a version manager's, would only mislead."""
    if not path.is_absolute() or not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return False
    places = [sandbox.folders.workspace, *(loan.place for loan in loans)]  # the first is there as a link
    return not any(map(path.is_relative_to, places)) and not sandbox.shows(path)


def _node_for(program: Path) -> Path | None:
    """A Node.js program is started with the user's Node.js: the task's PATH may have another, or none."""
    with program.open("rb") as file:
        node = shutil.which("node") if re.match(rb"#!\S*env (-S )?node\b", file.read(64)) else None
    return real(Path(node)) if node else None


def _installed(program: Path) -> Iterator[Path]:
    """Of the system's own `node_modules`, only the program's package: the image keeps its npm there."""
    yield (target := real(program))
    for place in installation(program, whole=True):
        if place.name == "node_modules" and place.parent in _SHARED and place in target.parents:
            place = place / target.relative_to(place).parts[0]
        yield place
