"""The folders of one trial."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import inside, real
from skilljudge.core.scenario import Fixture
from skilljudge.sandbox.process import in_thread


@dataclass(frozen=True)
class Folders:
    """An agent sees these names, so they say nothing of what it is there for."""

    root: Path

    @property
    def workspace(self) -> Path:
        return self.root / "project"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def temp(self) -> Path:
        return self.root / "tmp"

    @property
    def plugins(self) -> Path:
        return self.home / ".agents" / "plugins"

    def make(self) -> None:
        for folder in (self.workspace, self.home, self.temp):
            folder.mkdir()


def temp_folders() -> list[Path]:
    """The machine's folders for temporary files, the preferred one first."""
    return list(dict.fromkeys(real(Path(name)) for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")))


@asynccontextmanager
async def new_folders(outside: Sequence[Path]) -> AsyncIterator[Folders]:
    """Empty folders for the length of the block: if the machine allows it, below none of `outside`."""
    usable = [base for base in temp_folders() if os.access(base, os.W_OK)]
    base = min(usable, key=lambda base: sum(base.is_relative_to(real(folder)) for folder in outside))
    folders = Folders(Path(tempfile.mkdtemp(dir=base)))
    try:
        folders.make()
        yield folders
    finally:
        await in_thread(lambda: remove_tree(folders.root))


def remove_tree(folder: Path) -> None:
    """Remove a folder, however deep, and even where a program has left parts of it read-only, as Go does."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():  # the system's tools follow no link within, and know no depth
        script = 'command -p chmod -R u+rwx "$0"; command -p rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, folder.absolute()], capture_output=True)


def place_fixtures(fixtures: Iterable[Fixture], folder: Path) -> None:
    """Copy a scenario's files and folders into a workspace."""
    for fixture in fixtures:
        target = inside(folder, fixture.target)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if fixture.source is None:
                target.write_bytes((fixture.content or "").encode(errors="replace"))
            else:
                _copy(fixture.source, Path(fixture.target), folder)
        except OSError as error:
            raise InputError(f"cannot be put in the workspace: {error.strerror}", fixture.source or target) from None


def _copy(source: Path, relative: Path, folder: Path) -> None:
    target = inside(folder, relative)
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            if entry.is_symlink():  # kept as one: to follow it might copy anything on the machine
                (target / entry.name).symlink_to(entry.readlink())
            elif entry.is_dir() or entry.is_file():
                _copy(entry, relative / entry.name, folder)
    else:
        shutil.copyfile(source, target)
        target.chmod(0o755 if source.stat().st_mode & stat.S_IXUSR else 0o644)


def start_repository(folder: Path) -> None:
    """What `git init` does, without needing git. The CLIs look for skills and instructions up to a repository's top."""
    git = folder / ".git"
    if not os.path.lexists(git):
        for name in ("objects", "refs/heads", "refs/tags"):
            (git / name).mkdir(parents=True)
        (git / "HEAD").write_text("ref: refs/heads/main\n")
        (git / "config").write_text("[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n")
