"""A scenario's `files`: where each comes from and where it goes. Neither may lie outside its bounds."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from skilljudge.core.environment import Fixture
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import absolute, real
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import FileSpec
from skilljudge.suites.source import Source

MAX_FIXTURE_FILES = 100_000

_TARGET_KEYS = ("path", "target", "dest", "destination", "to")


def read_files(entry: Entry, *names: str) -> list[FileSpec]:
    """Paths, objects with a `path`, or one object from paths to their content."""
    specs = []
    for keys, item in entry.items(*names):
        if not isinstance(item, dict | list):
            specs.append(FileSpec(path=str(item)))
            continue
        file = entry.below(keys, item)
        if file.has(*_TARGET_KEYS, "source", "src", "content"):
            source = file.text("source", "src", "from")
            content = file.data.get(file.key("content", "contents"))  # may be empty, and is still a file
            file.take("content", "contents")
            path = file.text(*_TARGET_KEYS) or file.text("name", "filename") or source
            file.refuse_typos(FileSpec.model_fields)
            specs.append(file.validate(FileSpec, {"path": path, "source": source, "content": content}))
        else:
            specs += [file.validate(FileSpec, {"path": path, "content": text}) for path, text in file.data.items()]
    return specs


def find_fixture(spec: FileSpec, source: Source, *, strict: bool) -> Fixture:
    """The fixture, whose source need not exist. It is sought beside the scenario, then in each folder above.

    Without `strict`, a path outside the project at which nothing lies is a missing file and no error.
    """
    target = _target(spec, source)
    if spec.content is not None:
        return Fixture(target=target, content=spec.content)
    written = _portable(spec.source or spec.path)
    bases = [folder for folder in (source.folder, *source.folder.parents) if folder.is_relative_to(source.project)]
    bases += [source.folder / "files", source.folder / "fixtures"]
    # Some tools count `..` from a folder that we do not know, and come back down from the project's top.
    spellings = dict.fromkeys((written, re.sub(r"^(\.\./)+", "", written)))
    places = [absolute(base / spelling) for spelling in spellings for base in bases]
    bounds = [real(source.project), *([real(source.owner.folder)] if source.owner else [])]
    sought = [places[0], *(place for place in places if place.is_relative_to(source.project))]
    place = next(filter(os.path.lexists, sought), places[0])
    if written.startswith("~") or re.match(r"[A-Za-z]:/", written) or not _is_within(place, bounds):
        if not strict and not os.path.lexists(place):
            return Fixture(target=target, source=source.folder / target)
        raise InputError(f'the file "{written}" lies outside the project. Copy it in')
    if link := next(_links_out(place, bounds), None):
        shown = PurePosixPath(written, os.path.relpath(link, place))
        raise InputError(f'the link "{shown}" leads outside the project. Copy in what it leads to')
    return Fixture(target=target, source=place)


def _portable(path: str) -> str:
    if "\0" in path:
        raise InputError("a file's path holds a null character")
    return path.strip().replace("\\", "/")


def _target(spec: FileSpec, source: Source) -> str:
    path = PurePosixPath(os.path.normpath(_portable(spec.path)))
    if spec.source is None and spec.content is None:
        # The path says where the file is now. In the workspace it keeps as much of that as can lie there.
        inside = path.relative_to(source.project) if path.is_relative_to(source.project) else path
        return str(PurePosixPath(*(part for part in inside.parts if part not in ("..", inside.anchor))))
    if path.is_absolute() or ".." in path.parts or (spec.content is not None and not path.parts):
        raise InputError(f'the path "{spec.path}" should lie inside the workspace')
    return str(path)


def _links_out(place: Path, bounds: Sequence[Path]) -> Iterator[Path]:
    """Links in a folder, and in the folders that its links lead to, that leave the bounds."""
    seen, count = {real(place)}, 0
    for folder, folders, files in os.walk(place, followlinks=True):
        if (count := count + len(folders) + len(files)) > MAX_FIXTURE_FILES:
            raise InputError(f'the folder "{place.name}" holds more than the limit of {MAX_FIXTURE_FILES:,} files')
        for link in filter(Path.is_symlink, [Path(folder, name) for name in folders + files]):
            if not _is_within(link, bounds):
                yield link
            if link.name in folders and real(link) in seen:
                folders.remove(link.name)
            seen.add(real(link))


def _is_within(path: Path, bounds: Sequence[Path]) -> bool:
    resolved = real(path)
    return any(resolved.is_relative_to(bound) for bound in bounds)
