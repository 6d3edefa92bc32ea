"""Which files of a workspace are the agent's work."""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from skilljudge.core.files.paths import read_plain_file, real
from skilljudge.core.files.text import MEGABYTE

MAX_FILE_BYTES = 2 * MEGABYTE
MAX_TOTAL_BYTES = 16 * MEGABYTE
MAX_FILES = 2000
_MAX_LOOKED_AT = 100_000
_EMPTY = hashlib.sha256().hexdigest()

_TOOL_FOLDERS = re.compile(
    r"\.git|\.hg|node_modules|bower_components|site-packages|__pycache__|.*\.(egg|dist)-info|\.(\w+_)?cache|\.tox|\.nox"
    r"|\.next|\.nuxt|\.svelte-kit|\.turbo|\.parcel-cache|\.gradle|\.terraform|\.dart_tool|\.npm|\.yarn|\.pnpm-store"
    r"|\.hypothesis|\.bloop|\.bsp|\.ipynb_checkpoints"
)
_TOOL_MARKS = re.compile(r"pyvenv\.cfg|CACHEDIR\.TAG|conda-meta|CMakeCache\.txt|.*\.dist-info")
# These names mean a build only beside a manifest: elsewhere they may hold the very thing that was asked for.
_BUILD_FOLDERS = {"target", "dist", "build", "vendor", "coverage", "htmlcov", "obj", "_build", "deps"}
_MANIFESTS = re.compile(
    r"package\.json|Cargo\.toml|pyproject\.toml|setup\.py|go\.mod|pom\.xml|build\.(gradle(\.kts)?|sbt)|Gemfile"
    r"|composer\.json|mix\.exs|Nargo\.toml|.*\.csproj"
)
_TOOL_FILES = re.compile(
    r".*\.(lock|lockb|pyc|class|o|tsbuildinfo|min\.js|min\.css|js\.map)|(package|pnpm)-lock\.(json|yaml)"
    r"|npm-shrinkwrap\.json|go\.sum|\.DS_Store|\.coverage|\.git"
)


@dataclass(frozen=True)
class Changes:
    files: dict[str, str | None]  # None: no text, too long, or a skill's text
    left_out: int  # files beyond the most that are listed
    skills_changed: list[str]


class Snapshot:
    """A workspace as the agent finds it."""

    def __init__(self, workspace: Path, skills_folder: str) -> None:
        self._workspace, self._skills_folder = workspace, PurePosixPath(skills_folder)
        self._folders: set[str] = set()
        self._files = {path: self._digest(path) for path in self._walk(first=True)}
        self._skills = self._staged_skills()
        self._taken = time.time()

    def changes(self, written: Collection[str] = (), downloaded: Collection[str] = ()) -> Changes:
        """What is new or different now. Paths that the agent is known to have `written` count wherever they are."""
        skills = self._staged_skills()
        staged = {PurePosixPath(path).relative_to(self._skills_folder).parts[0] for path in self._skills}
        staged_folders = [self._skills_folder / name for name in staged]

        def is_staged(path: str) -> bool:
            return any(PurePosixPath(path).is_relative_to(folder) for folder in staged_folders)

        known, skill_texts = set(self._files.values()), set(self._skills.values()) - {_EMPTY}
        found = {path for path in self._walk(first=False) if path not in downloaded} | set(written)
        files: dict[str, str | None] = {}
        room, left_out = MAX_TOTAL_BYTES, 0
        for path in sorted(found, key=lambda path: (path not in written, path.count("/"), path)):
            digest = self._digest(path)
            if digest is None or digest == self._files.get(path) or is_staged(path):
                continue
            if digest not in known and self._is_unpacked(path):
                continue
            if len(files) == MAX_FILES:
                left_out += 1
                continue
            is_copy = digest in skill_texts and path not in written
            text = None if is_copy else _text(read_plain_file(self._workspace, path, min(room, MAX_FILE_BYTES)))
            room -= len(text.encode()) if text else 0
            files[_printable(path)] = text
        changed = [path for path in {*skills, *self._skills} if skills.get(path) != self._skills.get(path)]
        return Changes(dict(sorted(files.items())), left_out, sorted(map(_printable, filter(is_staged, changed))))

    def _is_unpacked(self, path: str) -> bool:
        """What comes out of an archive keeps its old date."""
        return path not in self._files and (self._workspace / path).lstat().st_mtime < self._taken - 60

    def _digest(self, path: str) -> str | None:
        """None for all but a regular file. One too long to read is known by its size and date."""
        if (content := read_plain_file(self._workspace, path, MAX_FILE_BYTES)) is not None:
            return hashlib.sha256(content).hexdigest()
        with suppress(OSError, ValueError):
            if real(file := real(self._workspace) / path) == file and file.is_file():
                return f"{file.stat().st_size} {file.stat().st_mtime_ns}"
        return None

    def _staged_skills(self) -> dict[str, str | None]:
        found = {}
        pending = [self._skills_folder.as_posix()]
        for folder in pending:  # `os.walk` recurses, and an agent can nest folders beyond that
            with suppress(OSError), os.scandir(self._workspace / folder) as entries:
                for entry in entries:
                    path = f"{folder}/{entry.name}".removeprefix("./")
                    if not entry.is_dir():
                        found[path] = self._digest(path)
                    elif not entry.is_symlink() and not _TOOL_FOLDERS.fullmatch(entry.name):
                        pending.append(path)
        return found

    def _walk(self, first: bool) -> Iterator[str]:
        """The regular files, shallow ones first, but for those that tools install or build."""
        pending, looked_at = [""], 0
        for folder in pending:
            try:
                with os.scandir(self._workspace / folder) as listing:
                    entries = list(listing)
            except OSError:
                continue
            if first:
                self._folders.add(folder)
            names = [entry.name for entry in entries]
            is_new = folder not in self._folders
            if folder and (any(map(_TOOL_MARKS.fullmatch, names)) or (is_new and self._is_clone(folder, names))):
                continue
            for entry in entries:
                path = folder + entry.name
                if entry.is_file(follow_symlinks=False) and not _TOOL_FILES.fullmatch(entry.name):
                    yield path
                elif entry.is_dir(follow_symlinks=False) and not _TOOL_FOLDERS.fullmatch(entry.name):
                    built = entry.name in _BUILD_FOLDERS and any(map(_MANIFESTS.fullmatch, names))
                    if not built:
                        pending.append(f"{path}/")
            if (looked_at := looked_at + len(entries)) > _MAX_LOOKED_AT:
                return

    def _is_clone(self, folder: str, names: list[str]) -> bool:
        """A repository that the agent only started, as `cargo new` does, is its own."""
        history = read_plain_file(self._workspace, f"{folder}.git/logs/HEAD", MEGABYTE) if ".git" in names else None
        return b"\tclone: " in (history or b"")


def _text(content: bytes | None) -> str | None:
    with suppress(UnicodeDecodeError):
        return None if content is None or b"\0" in content else content.decode()
    return None


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
