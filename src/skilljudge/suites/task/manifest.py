"""The manifest, which says what each task runs in."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from skilljudge.core.files.data import read_document
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.task.model import Resources


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Placement(_Table):
    """One task's entry."""

    image: str | None = None
    snapshot: str | None = None
    rootfs: str | None = None
    cwd: Annotated[str, Field(pattern="^/")] | None = None
    resources: Resources = Resources()


class Manifest(_Table):
    default_image: str | None = None
    tasks: dict[str, Placement] = {}

    def placement(self, task_id: str) -> Placement:
        """By the task's id, or else by its folder's name."""
        return self.tasks.get(task_id) or self.tasks.get(task_id.rpartition("/")[2]) or Placement()


def read_manifest(path: Path | None) -> Manifest:
    """A `rootfs` that is not absolute starts at the manifest's folder."""
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0) if path else Manifest()


@lru_cache(maxsize=1)  # each task asks
def _read(path: Path, _changed: int) -> Manifest:
    document = read_document(path)
    top = Entry(document, {}).below((), document.data)
    default_image, listed = top.text("default_image"), top.table("tasks")
    top.refuse_typos(Manifest.model_fields)
    if default_image is None and not top.has("tasks"):
        raise top.error('a manifest has "tasks", "default_image" or both')
    tasks = {name: _placement(listed.below((name,), entry), path.parent) for name, entry in listed.data.items()}
    return Manifest(default_image=default_image, tasks=tasks)


def _placement(entry: Entry, folder: Path) -> Placement:
    values = {key: entry.text(key) for key in ("image", "snapshot", "rootfs", "cwd")}
    asked = entry.table("resources")
    entry.refuse_typos(Placement.model_fields)
    resources = asked.validate(Resources, asked.data)
    if rootfs := values["rootfs"]:
        values["rootfs"] = os.path.normpath(folder.absolute() / os.path.expanduser(rootfs))  # noqa: PTH111
    return entry.validate(Placement, {**values, "resources": resources})
