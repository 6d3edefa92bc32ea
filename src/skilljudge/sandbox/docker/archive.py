"""Tar archives, in which files travel to an engine and back."""

import io
import os
import shutil
import tarfile
import time
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from skilljudge.core.files.paths import real


@dataclass(frozen=True)
class File:
    content: bytes | Path
    mode: int


@dataclass(frozen=True)
class Link:
    target: str


def entries_of(source: Path, place: str) -> Iterator[tuple[str, File | Link | None]]:
    """A file or folder of the host, as it would lie at `place`. None is a folder. Links within it stay links."""
    if not source.is_dir():
        yield place, File(source, source.stat().st_mode & 0o777)
        return
    yield place, None
    for path in sorted(source.iterdir()):
        if path.is_symlink():
            yield f"{place}/{path.name}", Link(str(path.readlink()))
        elif path.is_dir() or path.is_file():
            yield from entries_of(path, f"{place}/{path.name}")


def pack(entries: Mapping[str, File | Link], owner: tuple[int, int], file: Path) -> None:
    with tarfile.open(file, "w") as archive:
        for place, entry in entries.items():
            member = tarfile.TarInfo(place.lstrip("/"))
            member.uid, member.gid = owner
            member.mtime = int(time.time())
            if isinstance(entry, Link):
                member.type, member.linkname = tarfile.SYMTYPE, entry.target
                archive.addfile(member)
                continue
            member.mode = entry.mode & 0o777
            if isinstance(entry.content, bytes):
                member.size = len(entry.content)
                archive.addfile(member, io.BytesIO(entry.content))
                continue
            status = entry.content.stat()
            member.size, member.mtime = status.st_size, int(status.st_mtime)
            with entry.content.open("rb") as content:
                archive.addfile(member, content)


def unpack(file: Path, folder: Path, links: bool = True, kept: Container[Path] = ()) -> None:
    """Put what an untrusted archive's one folder holds into `folder`. Nothing is written through a link."""
    folder = real(folder)
    with tarfile.open(file) as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts[1:]
            target = folder.joinpath(*parts)
            if not parts or ".." in parts or target in kept or real(target.parent) != target.parent:
                continue
            if target.is_symlink() or not target.parent.is_dir():
                continue
            if member.isdir():
                if not target.exists():
                    target.mkdir()
            elif member.issym():
                if links and not target.exists():
                    target.symlink_to(member.linkname)
                    os.utime(target, (member.mtime, member.mtime), follow_symlinks=False)
            elif (member.isfile() or member.islnk()) and not target.is_dir():
                _write(archive, member, target)


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    if content := archive.extractfile(member):
        with content, target.open("wb") as copy:
            shutil.copyfileobj(content, copy)
        target.chmod(member.mode & 0o777 | 0o600)
        os.utime(target, (member.mtime, member.mtime))
