"""Which files of a workspace are the agent's work, and what else it holds at the end."""

import hashlib
import os
import re
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath

from skilljudge.core.events import Product
from skilljudge.core.files.paths import read_plain_file, real
from skilljudge.core.files.products import (
    MAX_PRODUCT_BYTES,
    is_document,
    read_product,
    read_products,
    suffix_of,
)
from skilljudge.core.files.text import MEGABYTE
from skilljudge.core.metadata import OtherFiles

MAX_FILE_BYTES = 2 * MEGABYTE
MAX_TOTAL_BYTES = 16 * MEGABYTE
MAX_FILES = 2000
MAX_OTHER_BYTES = 2 * MEGABYTE
_MAX_GIVEN_DOCUMENT_BYTES = 64 * MEGABYTE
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
_BUILD_INNARDS = {"build", "deps", "incremental", ".fingerprint"}  # Cargo keeps thousands of files in these
_MANIFESTS = re.compile(
    r"package\.json|Cargo\.toml|pyproject\.toml|setup\.py|go\.mod|pom\.xml|build\.(gradle(\.kts)?|sbt)|Gemfile"
    r"|composer\.json|mix\.exs|Nargo\.toml|.*\.csproj"
)
_TOOL_FILES = re.compile(
    r".*\.(lock|lockb|pyc|class|o|tsbuildinfo|min\.js|min\.css|js\.map)|(package|pnpm)-lock\.(json|yaml)"
    r"|npm-shrinkwrap\.json|go\.sum|\.DS_Store|\.coverage|\.git"
)
_COPY_OF_A_SKILLS = Product(problem="it is an unchanged copy of a skill's own file")


@dataclass(frozen=True)
class Changes:
    files: dict[str, str | None]  # None: no text, too long, or a skill's text
    left_out: int  # files beyond the most that are listed
    skills_changed: list[str]
    originals: dict[str, str]  # how changed files read before
    others: OtherFiles
    products: dict[str, Product]  # the documents and pictures among `files`, and those of `others` that were asked for


@dataclass
class _Listing:
    own: list[str] = field(default_factory=list)  # regular files that a person or an agent may have written
    stamps: dict[str, tuple[int, int]] = field(default_factory=dict)  # the size and date of every file and link
    closed_folders: list[str] = field(default_factory=list)
    is_whole: bool = True


def is_made_by_tools(path: str) -> bool:
    """Whether such a file is left out of the agent's work, unless one of its own calls writes it."""
    *folders, name = path.split("/")
    in_tools_folder = any(folder in _BUILD_FOLDERS or _TOOL_FOLDERS.fullmatch(folder) for folder in folders)
    return in_tools_folder or bool(_TOOL_FILES.fullmatch(name))


class Snapshot:
    """A workspace as the agent finds it. `given` has the first content of files that are too many to hold here."""

    def __init__(self, workspace: Path, skills_folder: str, given: Callable[[str], bytes | None] | None = None) -> None:
        self._given = given
        self._workspace, self._skills_folder = workspace, PurePosixPath(skills_folder)
        self._folders: set[str] = set()
        self._before = self._list(first=True)
        self._files = {path: self._digest(path) for path in self._before.own}
        self._texts = self._first_texts()
        self._documents = self._first_documents()
        self._skills = self._staged_skills()
        self._taken = time.time()

    def changes(
        self, written: Collection[str] = (), downloaded: Collection[str] = (), named: Iterable[str] = ()
    ) -> Changes:
        """What is new or different now. Paths that the agent is known to have `written` count wherever they are.

        Documents that are not the agent's own work are read only if they are of a kind that a `named` file is.
        """
        skills = self._staged_skills()
        staged = {PurePosixPath(path).relative_to(self._skills_folder).parts[0] for path in self._skills}
        staged_folders = [self._skills_folder / name for name in staged]

        def is_staged(path: str) -> bool:
            return any(PurePosixPath(path).is_relative_to(folder) for folder in staged_folders)

        known, skill_texts = set(self._files.values()), set(self._skills.values()) - {_EMPTY}
        listing = self._list(first=False)
        found = {path for path in listing.own if path not in downloaded} | set(written)
        unchanged, own, copies = set(), [], []
        files: dict[str, str | None] = {}
        room, left_out = MAX_TOTAL_BYTES, 0
        for path in sorted(found, key=lambda path: (path not in written, path.count("/"), path)):
            digest = self._digest(path)
            if digest is None or is_staged(path):
                continue
            if digest == self._files.get(path):
                unchanged.add(path)
                continue
            if digest not in known and self._is_unpacked(path):
                continue
            if len(files) == MAX_FILES:
                left_out += 1
                continue
            is_copy = digest in skill_texts and path not in written
            if is_copy:
                copies.append(path)
            else:
                own.append(path)
            text = None if is_copy else self._text(path, min(room, MAX_FILE_BYTES))
            room -= len(text.encode()) if text else 0
            files[_printable(path)] = text
        changed = [path for path in {*skills, *self._skills} if skills.get(path) != self._skills.get(path)]
        rest = [path for path in listing.stamps if _printable(path) not in files and not is_staged(path)]
        others = self._others(rest, unchanged, listing, skill_texts)
        kinds = {suffix_of(path) for path in named if is_document(path)}
        asked_for = [path for path in rest if suffix_of(path) in kinds]
        products = read_products(self._workspace, asked_for) | read_products(self._workspace, own)
        products |= dict.fromkeys(filter(is_document, copies), _COPY_OF_A_SKILLS)
        for path in products.keys() & self._files.keys() & set(own):
            products[path] = replace(products[path], kept=None)  # read later, its given text would pass for the agent's
        readable = [path for path in own if files[_printable(path)] or (path in products and products[path].text)]
        originals = {_printable(path): text for path in readable if (text := self._original(path))}
        skills_changed = sorted(map(_printable, filter(is_staged, changed)))
        products = {_printable(path): product for path, product in sorted(products.items())}
        return Changes(dict(sorted(files.items())), left_out, skills_changed, originals, others, products)

    def _text(self, path: str, limit: int) -> str | None:
        """A PDF may be all ASCII, and is still not the text that it shows."""
        return None if is_document(path) else _text(read_plain_file(self._workspace, path, limit))

    def _original(self, path: str) -> str | None:
        if path in self._texts or path not in self._files:
            return self._texts.get(path)
        content = self._documents.get(path) or (self._given(path) if self._given else None)
        return read_product(path, content).text if content and is_document(path) else _text(content)

    def _first_documents(self) -> dict[str, bytes]:
        documents, room = {}, _MAX_GIVEN_DOCUMENT_BYTES
        for path in filter(is_document, self._files):
            if content := read_plain_file(self._workspace, path, min(room, MAX_PRODUCT_BYTES)):
                documents[path] = content
                room -= len(content)
        return documents

    def _first_texts(self) -> dict[str, str]:
        texts, room = {}, MAX_TOTAL_BYTES
        for path in islice(self._files, MAX_FILES):
            if text := self._text(path, min(room, MAX_FILE_BYTES)):
                texts[path] = text
                room -= len(text.encode())
        return texts

    def _others(
        self, paths: list[str], unchanged: set[str], listing: _Listing, skill_texts: Collection[str | None]
    ) -> OtherFiles:
        same = unchanged | {path for path in paths if listing.stamps[path] == self._before.stamps.get(path)}
        untouched = [path for path in paths if path in same]
        made = [path for path in paths if path not in same]
        contents: dict[str, str | None] = {}
        room = MAX_OTHER_BYTES
        for path in sorted(made[:MAX_FILES] + untouched[:MAX_FILES], key=lambda path: listing.stamps[path][0]):
            content = read_plain_file(self._workspace, path, room)
            is_copy = content is not None and hashlib.sha256(content).hexdigest() in skill_texts
            contents[path] = text = None if is_copy or is_document(path) else _text(content)
            room -= len(text.encode()) if text else 0
        unlisted = (path for path in self._before.stamps if path not in listing.stamps)
        deleted = [path for path in unlisted if not os.path.lexists(self._workspace / path)]
        is_whole = listing.is_whole and self._before.is_whole
        return OtherFiles(
            made={_printable(path): contents[path] for path in sorted(made[:MAX_FILES])},
            untouched={_printable(path): contents[path] for path in sorted(untouched[:MAX_FILES])},
            deleted=sorted(map(_printable, deleted[:MAX_FILES])),
            closed_folders=sorted(map(_printable, listing.closed_folders)),
            lists_all_made=is_whole and len(made) <= MAX_FILES,
            lists_all_untouched=is_whole and len(untouched) <= MAX_FILES,
        )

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

    def _list(self, first: bool) -> _Listing:
        """Shallow files come first, and builds last."""
        listing, looked_at = _Listing(), 0
        sources, builds = deque([""]), deque[str]()
        while sources or builds:
            is_build = not sources
            folder = (sources or builds).popleft()
            try:
                with os.scandir(self._workspace / folder) as scan:
                    entries = sorted(scan, key=lambda entry: entry.name)
            except OSError:
                listing.closed_folders.append(folder.rstrip("/"))
                continue
            if first:
                self._folders.add(folder)
            names = [entry.name for entry in entries]
            is_marked = bool(folder) and any(map(_TOOL_MARKS.fullmatch, names))
            is_new_clone = folder not in self._folders and self._is_clone(folder, names)
            if not is_build and (is_marked or is_new_clone):
                listing.closed_folders.append(folder.rstrip("/"))
                continue
            has_manifest = any(map(_MANIFESTS.fullmatch, names))
            for entry in entries:
                path = folder + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        listing.stamps[path] = status.st_size, status.st_mtime_ns
                    if entry.is_file(follow_symlinks=False) and not is_build and not _TOOL_FILES.fullmatch(entry.name):
                        listing.own.append(path)
                elif _TOOL_FOLDERS.fullmatch(entry.name) or (is_build and entry.name in _BUILD_INNARDS):
                    listing.closed_folders.append(path)
                elif is_build or (has_manifest and entry.name in _BUILD_FOLDERS):
                    builds.append(f"{path}/")
                else:
                    sources.append(f"{path}/")
            looked_at += len(entries)
            if looked_at > _MAX_LOOKED_AT:
                listing.is_whole = False
                break
        return listing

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
