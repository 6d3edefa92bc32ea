"""What a confined agent may see of the machine."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from skilljudge.agents.allowlist import search_path
from skilljudge.agents.base import Environment
from skilljudge.core.config import CONFIG_NAME, STATE_FOLDER, data_folder
from skilljudge.core.files.paths import real
from skilljudge.sandbox.confine import Confinement, confined
from skilljudge.sandbox.paths import read_plain_file

# Below the user's home: the agents' own folders, where the skill under test may be installed, and common credentials.
_PRIVATE = (
    *(".claude", ".claude.json", ".codex", ".agents", ".gemini", ".copilot", ".cursor", ".opencode"),
    *(".config/opencode", ".local/share/opencode", ".config/gh", ".config/gcloud", ".config/github-copilot"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", ".git-credentials", ".npmrc", ".pypirc"),
    *(".env", ".bash_history", ".zsh_history", ".bashrc", ".zshrc", ".local/share/keyrings"),
)
_MOVED_HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME")


def command_line(
    environment: Environment, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()
) -> list[str]:
    """`argv`, confined. `needs` are places that it must be able to read."""
    folders, home = environment.folders, real(Path.home())
    secret = {real(path) for path in answers(environment)} - {home, *home.parents}
    named = [*needs, *named_places(argv[1:], env), home]
    readable = [
        *(place for path in (Path(argv[0]), *search_path()) if path.is_absolute() for place in installation(path)),
        *(path for path in named if not _is_within(path, secret, real(environment.config.root))),
    ]
    private = {real(path) for path in private_places(environment) if os.access(path, os.F_OK)} - {
        home,
        *home.parents,
        *map(real, set(readable)),
    }
    confinement = Confinement(
        writable=[folders.workspace, folders.home, folders.temp],
        readable=[*readable, folders.root / "opt"],
        hidden=[*secret, *private],
        network=True,
        temp=folders.temp,
    )
    return confined(argv, confinement, folders.workspace)


def _is_within(path: Path, secret: set[Path], root: Path) -> bool:
    """A project that is one skill is secret as a whole, but a script in it that the config names must still run."""
    covering = secret & {real(path), *real(path).parents}
    return bool(covering - {root} if os.path.isfile(path) and path.name != "SKILL.md" else covering)  # noqa: PTH113


def answers(environment: Environment) -> Iterator[Path]:
    """Every place that says what is expected of the agent, or holds a skill or another trial's work."""
    config, trial = environment.config, environment.trial
    suite = [
        *filter(None, (config.scenarios, config.skills, config.baselines, trial.scenario.source)),
        *(skill.folder for skill in trial.skills),
    ]
    yield from suite
    yield from (
        bundle.folder for bundle in trial.scenario.tools.bundles if bundle.folder
    )  # it may be installed elsewhere
    yield from filter(None, (config.out, config.root / STATE_FOLDER, config.root / CONFIG_NAME))
    yield environment.out.path.absolute().parent
    for top in _repositories([config.root, *suite]):
        yield from _history(top)


def private_places(environment: Environment) -> Iterator[Path]:
    """Places that are hidden unless the agent's program is known to need them."""
    root = environment.config.root
    yield from (root, *_repositories([root]), data_folder())
    yield from (root / name for name in ("evals", "transcripts", ".claude", ".agents", ".env"))
    yield from (Path.home() / name for name in _PRIVATE)
    yield from (Path(os.environ[name]) for name in _MOVED_HOMES if os.environ.get(name))


def _repositories(places: Iterable[Path]) -> set[Path]:
    folders = {folder for place in map(real, places) for folder in (place, *place.parents)}
    return {folder for folder in folders if os.access(folder / ".git", os.F_OK)}


def _history(top: Path) -> Iterator[Path]:
    """In a linked work tree or a submodule, `.git` is a file that says where the history is."""
    yield top / ".git"
    if pointer := read_plain_file(top, ".git", 4096):
        yield (folder := top / os.fsdecode(pointer.removeprefix(b"gitdir:").strip()))
        if common := read_plain_file(folder, "commondir", 4096):
            yield folder / os.fsdecode(common.strip())


def installation(path: Path) -> Iterator[Path]:
    """A program, or a folder of programs, and the rest of what was installed with it."""
    yield path
    for place in {path, real(path)}:
        folder = place if os.path.isdir(place) else place.parent  # noqa: PTH112
        packages = [step for step in (folder, *folder.parents) if step.name == "node_modules"]
        if packages:
            yield packages[-1]
        elif folder.name in ("bin", "shims") and _is_prefix(folder.parent):
            yield folder.parent
        elif folder.name == "bin":
            yield from (folder, folder.with_name("lib"), folder.with_name("libexec"))
        else:
            yield folder


def _is_prefix(folder: Path) -> bool:
    """Whether it holds one installation and nothing of the user's, unlike a project or a home with a `bin` in it."""
    marks = ("pyvenv.cfg", "conda-meta", "lib/node_modules", "versions", "codex-package.json")
    return folder == Path(sys.base_prefix) or any(os.access(folder / mark, os.F_OK) for mark in marks)


def named_places(arguments: Sequence[str], env: Mapping[str, str]) -> Iterator[Path]:
    """The files that the config or the environment points the program at, such as certificates."""
    values = [part for name, value in env.items() if name != "PATH" for part in value.split(os.pathsep)]
    words = (word.rpartition("=")[2] for word in (*arguments, *values))
    return (Path(word) for word in words if word.startswith("/") and "\0" not in word and os.access(word, os.F_OK))
