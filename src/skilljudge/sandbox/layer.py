"""A sandbox's files as the host sees them: a writable layer over folders that never change.

All of this is done while no program runs in the sandbox. One may have left links anywhere in the layer, so no path is
handed to the host's kernel before each of its steps is known to be a real folder.
"""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from skilljudge.core.errors import InputError
from skilljudge.sandbox.workspace import remove_tree

Place = PurePosixPath
ROOT = Place("/")
_MOST_LINKS = 40


def _kind(path: Path | None) -> int:
    try:
        return stat.S_IFMT(path.lstat().st_mode) if path else 0
    except OSError:
        return 0


class Layer:
    """`uppers` take what is written below their places, and `lowers` show through at theirs."""

    def __init__(self, uppers: Mapping[Place, Path], lowers: Mapping[Place, Path]) -> None:
        self.uppers, self.lowers = dict(uppers), dict(lowers)

    def upper(self, place: Place) -> Path:
        top = next(step for step in (place, *place.parents) if step in self.uppers)
        return self.uppers[top] / place.relative_to(top)

    def lower(self, place: Place) -> Path | None:
        """What lies beneath, unless the way to it leads through a link."""
        if (top := next((step for step in (place, *place.parents) if step in self.lowers), None)) is None:
            return None
        path = self.lowers[top] / place.relative_to(top)
        return path if os.path.lexists(path) and Path(os.path.realpath(path.parent)) == path.parent else None

    def found(self, place: Place) -> Path | None:
        """The host's path of what the sandbox has at a resolved place. A device in the layer marks a removal."""
        if kind := _kind(upper := self.upper(place)):
            return None if kind == stat.S_IFCHR else upper
        covered = any(_kind(self.upper(above)) not in (0, stat.S_IFDIR) for above in place.parents)
        return None if covered else self.lower(place)

    def resolve(self, path: str | Place) -> Place:
        """Where a path leads, with links followed as the sandbox would follow them."""
        place, pending, links = ROOT, list(Place(path).parts)[::-1], 0
        while pending:
            name = pending.pop()
            step = ROOT if name.startswith("/") else place.parent if name == ".." else place / name
            if (found := self.found(step)) and _kind(found) == stat.S_IFLNK:
                if (links := links + 1) > _MOST_LINKS:
                    raise InputError(f"{path} is a loop of links in the sandbox")
                pending += Place(found.readlink()).parts[::-1]
            else:
                place = step
        return place

    def entry(self, path: str | Place) -> Place:
        """The place of a path's last step, which is not followed."""
        return self.resolve(Place(path).parent) / Place(path).name

    def make_folder(self, place: Place) -> Path:
        """Make each step a real folder of the layer, in place of anything else that stands there."""
        for step in (*reversed(place.parents), place):
            upper, lower = self.upper(step), self.lower(step)
            if (kind := _kind(upper)) == stat.S_IFDIR:
                if not os.access(upper, os.R_OK | os.W_OK | os.X_OK):
                    upper.chmod(0o755)
                continue
            upper.unlink(missing_ok=True)
            upper.mkdir()
            beneath = lower if _kind(lower) == stat.S_IFDIR else None
            upper.chmod(stat.S_IMODE(beneath.stat().st_mode) | stat.S_IRWXU if beneath else 0o755)
            with suppress(PermissionError):
                for child in beneath.iterdir() if kind and beneath else ():  # what was removed stays removed
                    _white_out(upper / child.name)
        return self.upper(place)

    def clear(self, place: Place) -> Path:
        """Drop the layer's own entry, and return its path on the host."""
        upper = self.make_folder(place.parent) / place.name
        if _kind(upper) == stat.S_IFDIR:
            upper.chmod(stat.S_IRWXU)
            remove_tree(upper)
            if os.path.lexists(upper):
                raise InputError(f"{place} cannot be removed from the sandbox")
        else:
            upper.unlink(missing_ok=True)
        return upper

    def remove(self, place: Place) -> None:
        if self.found(place) is None:
            return
        if any(mount.is_relative_to(place) for mount in self.uppers):
            raise InputError(f"the task cannot work in {place}, which is kept from the agent. Give it another WORKDIR")
        upper = self.clear(place)
        if self.lower(place):
            _white_out(upper)


class Originals:
    """Files and links as they were at one moment, or their absence."""

    def __init__(self, layer: Layer, store: Path) -> None:
        self._layer, self._store = layer, store
        self._kept: dict[Place, Path | None] = {}

    def keep(self, place: Place) -> None:
        found, copy = self._layer.found(place), self._store / f"original-{len(self._kept)}"
        if place not in self._kept and _kind(found) != stat.S_IFDIR:
            if found == self._layer.upper(place):
                found = Path(shutil.copy2(found, copy, follow_symlinks=False))
            self._kept[place] = found

    def restore(self) -> None:
        for place, copy in sorted(self._kept.items()):
            if copy is None:
                self._layer.remove(place)
            elif copy.parent == self._store:
                copy.rename(self._layer.clear(place))
            else:
                self._layer.clear(place)  # and the original shows through again
        self._kept.clear()


def _white_out(path: Path) -> None:
    os.mknod(path, stat.S_IFCHR, 0)
