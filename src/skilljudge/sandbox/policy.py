"""What a confined program may read and write, and what is hidden from it. A back end enforces it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER, Config, data_folder
from skilljudge.core.files.paths import read_plain_file, real
from skilljudge.sandbox.workspace import Folders

# Below the user's home: common credentials, and folders where the skill under test may be installed.
_PRIVATE_IN_HOME = (
    *(".agents", ".cursor", ".config/gh", ".config/gcloud", ".local/share/keyrings"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc"),
    *(".env", ".bash_history", ".zsh_history", ".bashrc", ".zshrc"),
)
_PRIVATE_IN_PROJECT = ("evals", "transcripts", ".claude", ".agents", ".env")
_PRIVATE_IN_ETC = ("shadow", "gshadow", "ssh", "ssl/private", "environment", "npmrc", "pip.conf")
_SYSTEM_FOLDER = re.compile(r"usr|s?bin|lib\w*|etc|opt|nix|snap|dev|proc|sys|tmp|run")


@dataclass(frozen=True)
class Policy:
    """The whole machine is read-only, and the temporary folders are private, but for what is said here.

    The longest path decides, so `readable` opens places within hidden or temporary folders.
    """

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    temp: Path | None = None  # serves as /tmp, where that must last from one program to the next
    confines_files: bool = True  # if not, only `network` holds


OFFLINE = Policy(confines_files=False)


@dataclass(frozen=True)
class Hidden:
    """What is kept from the agent of a trial, in whichever sandbox it runs."""

    project: Path
    answers: frozenset[Path]  # they say what is expected, or hold a skill or another trial's work
    private: frozenset[Path]  # hidden unless the agent's program is known to need them


def hidden_from_agent(config: Config, suite: Iterable[Path], answers: Iterable[Path], homes: Iterable[Path]) -> Hidden:
    """`suite` is hidden with the history of its repositories. `homes` are the agent CLIs' own folders."""
    root = config.root
    suite = [*filter(None, (config.scenarios, config.skills, config.baselines)), *suite]
    history = [place for top in _repositories([root, *suite]) for place in _history(top)]
    results = filter(None, (config.out, root / STATE_FOLDER))
    private = [root, *_repositories([root]), data_folder(), *homes]
    private += [root / name for name in _PRIVATE_IN_PROJECT]
    private += [Path.home() / name for name in _PRIVATE_IN_HOME]
    return Hidden(
        project=real(root),
        answers=frozenset(map(real, (*suite, *answers, *history, *results, root / CONFIG_NAME))),
        private=frozenset(real(path) for path in private if os.access(path, os.F_OK)),
    )


def agent_policy(hidden: Hidden, folders: Folders, programs: Iterable[Path], needs: Iterable[Path]) -> Policy:
    """An agent has the network, and can read the machine but for what is hidden."""
    home = real(Path.home())
    never_hidden = {home, *home.parents}
    answers = hidden.answers - never_hidden
    readable = [place for program in programs for place in installation(program, whole=True)]
    readable += [path for path in (*needs, home) if not _is_an_answer(path, answers, hidden.project)]
    private = hidden.private - never_hidden - set(map(real, set(readable)))
    return Policy(
        writable=[folders.workspace, folders.home, folders.temp],
        readable=[*readable, folders.root / "opt"],
        hidden=[*answers, *private],
        network=True,
        temp=folders.temp,
    )


def code_policy(scratch: Path, project: Path, needs: Iterable[Path]) -> Policy:
    """Code that an agent wrote has no network, and sees only the system's folders and what it needs."""
    private = (real(Path.home()), real(project))
    readable = [path for path in needs if not any(place.is_relative_to(real(path)) for place in private)]
    hidden = [entry for entry in Path("/").iterdir() if not _SYSTEM_FOLDER.fullmatch(entry.name)]
    hidden += [*private, *(Path("/etc", name) for name in _PRIVATE_IN_ETC)]
    return Policy([scratch], readable, hidden, temp=scratch / "tmp")


def may_be_lent(path: Path, hidden: Hidden, folders: Folders) -> bool:
    """Whether a place of the host may be shown in a sandbox that otherwise has none of the user's files."""
    target, project, home = real(path), hidden.project, real(Path.home())
    if any(place.is_relative_to(target) for place in (*hidden.answers, project, home, folders.root)):
        return False
    closed = hidden.answers - {project, *project.parents, home}  # a script that the config names may lie in these
    return closed.isdisjoint(target.parents) and not target.is_relative_to(folders.root)


def _is_an_answer(path: Path, answers: frozenset[Path], project: Path) -> bool:
    covering = answers & {real(path), *real(path).parents}
    # A project that is one skill is hidden as a whole, but a script in it that the config names must still run.
    if os.path.isfile(path) and path.name != "SKILL.md":  # noqa: PTH113 (never raises)
        covering -= {project}
    return bool(covering)


def _repositories(places: Iterable[Path]) -> set[Path]:
    folders = {folder for place in map(real, places) for folder in (place, *place.parents)}
    return {folder for folder in folders if os.access(folder / ".git", os.F_OK)}


def _history(top: Path) -> Iterator[Path]:
    """In a linked work tree or a submodule, `.git` is a file that says where the history is."""
    yield top / ".git"
    if pointer := read_plain_file(top, ".git", 4096):
        folder = top / os.fsdecode(pointer.removeprefix(b"gitdir:").strip())
        yield folder
        if common := read_plain_file(folder, "commondir", 4096):
            yield folder / os.fsdecode(common.strip())


def installation(path: Path, whole: bool = False) -> list[Path]:
    """A program, or a folder of programs, and what it needs of the place where it is installed.

    Only `whole` takes in all that was installed with it: `~/.cargo`, for one, holds credentials.
    """
    if not path.is_absolute():
        return []
    places = [path]
    for place in {path, real(path)}:
        folder = place if os.path.isdir(place) else place.parent  # noqa: PTH112 (never raises)
        packages = [step for step in (folder, *folder.parents) if step.name == "node_modules"]
        if packages:
            places.append(packages[-1])
        elif whole and folder.name in ("bin", "shims") and _is_prefix(folder.parent):
            places.append(folder.parent)
        elif folder.name == "bin":
            places += [folder.with_name(name) for name in ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")]
        else:
            places.append(folder if whole else place)
    return places


def _is_prefix(folder: Path) -> bool:
    """Whether it holds one installation and nothing of the user's, unlike a project or a home with a `bin` in it."""
    marks = ("pyvenv.cfg", "conda-meta", "lib/node_modules", "versions", "codex-package.json")
    return folder == Path(sys.base_prefix) or any(os.access(folder / mark, os.F_OK) for mark in marks)


def named_places(arguments: Sequence[str], env: Mapping[str, str]) -> Iterator[Path]:
    """The files that the config or the environment points the program at, such as certificates."""
    values = [part for name, value in env.items() if name != "PATH" for part in value.split(os.pathsep)]
    words = (word.rpartition("=")[2] for word in (*arguments, *values))
    return (Path(word) for word in words if word.startswith("/") and "\0" not in word and os.access(word, os.F_OK))
