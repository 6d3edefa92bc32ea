"""A task's image: built from its Dockerfile without its skills, and named by a digest of what went in."""

import asyncio
import hashlib
import json
import logging
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from skilljudge.core.config import SandboxMode
from skilljudge.core.errors import InputError, display_path
from skilljudge.core.files.data import read_document
from skilljudge.core.files.paths import write_whole
from skilljudge.sandbox.bubblewrap import Bubblewrap
from skilljudge.sandbox.builders import CHOICE, Builder, allowed_builders, find_builder, one_at_a_time
from skilljudge.sandbox.docker.engine import Engine
from skilljudge.sandbox.process import Excerpt, in_thread
from skilljudge.sandbox.redact import redact
from skilljudge.suites.task.dockerfile import Item, read_environment, without_skills
from skilljudge.suites.task.model import Task, digest_in, file_digest

log = logging.getLogger(__name__)

Placement = Literal["container", "unpacked", "stand-in"]

_LOCAL = "localhost/skilljudge"
_LOG_LINES = 12
_NO_RUNTIME = re.compile(r"\b(crun|runc)\b")
# So that the other trials of a run do not wait for the same failure again.
_failures: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, InputError]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Recipe:
    """All that goes into an image. No skill is among it, so both arms share one, and editing a skill builds nothing."""

    name: str
    dockerfile: str
    files: tuple[Item, ...]
    platform: str | None = None

    @classmethod
    def of(cls, task: Task, platform: str | None = None) -> "Recipe":
        return cls(task.id, *without_skills(task.environment / "Dockerfile", task.environment), platform)

    def digest(self) -> str:
        digest = hashlib.sha256(self.dockerfile.encode())
        for item in self.files:
            source = Path(item.source)
            if source.is_symlink():
                content = b"link " + bytes(source.readlink())
            elif source.is_dir():
                content = b"folder"
            else:
                content = b"%d " % bool(source.stat().st_mode & 0o100) + file_digest(source)
            digest.update(item.target.encode(errors="surrogateescape") + b"\0" + content + b"\0")
        return digest.hexdigest()[:16]

    def image(self, registry: str = _LOCAL) -> str:
        name = "-".join(re.findall("[a-z0-9]+", self.name.rpartition("/")[2].lower()))[:100].strip("-") or "task"
        platform = f"-{self.platform.removeprefix('linux/').replace('/', '-')}" if self.platform else ""
        try:
            return f"{registry.rstrip('/')}/{name}:env-{self.digest()}{platform}"
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", error.filename) from None

    def stage(self, context: Path) -> None:
        for item in self.files:
            source, target = Path(item.source), context / item.target.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                target.symlink_to(source.readlink())
            elif source.is_dir():
                target.mkdir(exist_ok=True)
            else:
                shutil.copyfile(source, target)
                target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def has_dockerfile(task: Task) -> bool:
    return (task.environment / "Dockerfile").is_file()


def is_buildable(task: Task) -> bool:
    """A Dockerfile that only copies files onto nothing gives no shell, and is taken as a list of files."""
    if not has_dockerfile(task):
        return False
    stage = read_environment(task.environment)
    return stage.base != "scratch" or bool(stage.unapplied)


def placement(task: Task, mode: SandboxMode) -> Placement:
    """Whether it runs in a container, in its unpacked image, or on a rootfs or the host's folders."""
    if mode == "docker":
        return "container"
    if task.rootfs or mode == "none":
        return "stand-in"
    has_image = bool(task.image) or is_buildable(task)
    may_use_engine = mode == "auto" and "docker" in allowed_builders()
    if may_use_engine and (has_image or not Bubblewrap().readiness().ready) and Engine().readiness().ready:
        return "container"
    if not has_image or (builder := find_builder()) is None:
        return "stand-in"
    # A task with no steps to apply runs well enough on the host's folders, so nothing is downloaded for it.
    stage = read_environment(task.environment)
    is_needed = stage.unapplied or digest_in(task.image) or _had_at_first(builder, task.image or str(stage.base))
    return "unpacked" if is_needed else "stand-in"


@cache
def _had_at_first(builder: Builder, image: str) -> bool:
    """Another task's build may pull it later, and both arms must still run alike."""
    return builder.has(image)


async def image_of(task: Task, builder: Builder, logs: Path) -> str | None:
    """The image that is named for it, or else its own, which is built if need be. None if it has neither."""
    if not is_buildable(task) or (task.image and not task.image.startswith(f"{_LOCAL}/")):
        return task.image
    return await built_image(await in_thread(lambda: Recipe.of(task)), builder, logs)


async def built_image(recipe: Recipe, builder: Builder, logs: Path) -> str:
    def say(line: str) -> None:
        log.info("Building the image of %s: %s", recipe.name, line)

    return (await build(recipe, builder, logs, say)).image


@dataclass(frozen=True)
class Build:
    image: str
    log: Path | None = None  # None: it was there already
    seconds: float = 0


async def build(recipe: Recipe, builder: Builder, logs: Path, progress: Callable[[str], None]) -> Build:
    """`progress` is told of each step."""
    image = await in_thread(recipe.image)
    failures = _failures.setdefault(asyncio.get_running_loop(), {})
    async with one_at_a_time(image):
        if image in failures:
            raise failures[image]
        if await in_thread(lambda: builder.has(image)):
            return Build(image)
        logs.mkdir(parents=True, exist_ok=True)
        file = logs / f"{image.rpartition('/')[2].replace(':', '-')}.log"
        began = time.monotonic()
        try:
            await _build(recipe, builder, image, file, progress)
        except InputError as error:
            failures[image] = error
            raise
        return Build(image, file, time.monotonic() - began)


async def _build(recipe: Recipe, builder: Builder, image: str, file: Path, progress: Callable[[str], None]) -> None:
    ending, steps = Excerpt(16 * 1024), [""]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, file.open("wb", buffering=0) as saved:

        def record(chunk: bytes) -> None:
            saved.write(chunk)
            ending.add(chunk)
            for step in re.findall(rb"(?mi)^(?:\[\d+/\d+\] )?step \d+/\d+ ?:.*|^#\d+ \[[^\]]*\d+/\d+\].*", chunk):
                steps.append(" ".join(step.decode(errors="replace").split()))
                progress(steps[-1][:100])

        dockerfile, context = Path(scratch, "Dockerfile"), Path(scratch, "context")
        dockerfile.write_text(recipe.dockerfile, encoding="utf-8")
        context.mkdir()
        await in_thread(lambda: recipe.stage(context))
        options = [f"--platform={recipe.platform}"] if recipe.platform else []
        if await builder.build(dockerfile, context, image, options, record):
            return
    lines = [line[:300] for line in redact(str(ending)).splitlines() if line.strip()][-_LOG_LINES:]
    heading = f"{builder.name} could not build the image of {recipe.name}. The end of {display_path(file)}:"
    raise InputError("\n".join([heading, *(f"  {line}" for line in lines), *_advice(builder, steps[-1], lines)]))


def _advice(builder: Builder, last_step: str, ending: Sequence[str]) -> Iterator[str]:
    if builder.name != "docker" and any(map(_NO_RUNTIME.search, ending)):
        yield f"If {builder.name} can start no container here, set BUILDAH_ISOLATION=chroot."
    if "/skills" in last_step:
        yield "The image is built without the task's skills, so no step can use them."
    yield f"With {CHOICE}=none, `run` builds nothing and leaves the RUN steps out."


def update_manifest(path: Path, images: Mapping[str, str]) -> None:
    """Name each task's image. All else that the manifest holds stays."""
    manifest = dict(read_document(path).data) if path.exists() else {}
    tasks = manifest["tasks"] = dict(manifest.get("tasks") or {})
    for task_id, image in images.items():
        folder_name = task_id.rpartition("/")[2]
        key = folder_name if folder_name in tasks and task_id not in tasks else task_id
        tasks[key] = {**(tasks.get(key) or {}), "image": image}
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")
