"""The programs that build images: Docker, Podman and buildah."""

import asyncio
import json
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilljudge.core.config import data_folder
from skilljudge.core.errors import InputError, Readiness, suggest
from skilljudge.core.results.cache import digest
from skilljudge.sandbox.backend import ImageSettings
from skilljudge.sandbox.docker.engine import Engine, owner_labels
from skilljudge.sandbox.process import Finished, Sink, in_thread, run_process, run_process_sync, started
from skilljudge.sandbox.workspace import remove_tree

BUILDERS = ("docker", "podman", "buildah")
CHOICE = "SKILLJUDGE_BUILDER"
LONGEST_SECONDS = 2 * 3600
_ANSWER_SECONDS = 300


@dataclass(frozen=True)
class Builder:
    """It runs with the user's environment, and so with their settings and registry logins."""

    name: str

    def has(self, image: str) -> bool:
        done = run_process_sync(self._inspecting(image), cwd=Path("/"), env=os.environ, timeout=_ANSWER_SECONDS)
        return done.exit_code == 0

    def _inspecting(self, image: str) -> list[str]:
        verb = ["inspect", "--type=image"] if self.name == "buildah" else ["image", "inspect"]
        return [self.name, *verb, "--", image]

    async def build(self, dockerfile: Path, context: Path, image: str, options: Sequence[str], log: Sink) -> bool:
        """Whether it worked. All that the builder prints goes to `log`."""
        verb = ["bud", "--layers"] if self.name == "buildah" else ["build"]
        argv = [self.name, *verb, "--force-rm", f"--file={dockerfile}", f"--tag={image}", *options, str(context)]
        async with started(argv, cwd=context, env=os.environ, stdin=b"", stdout=log, stderr=log) as running:
            if not await running.wait(LONGEST_SECONDS):
                log(f"\nThe build was stopped after {LONGEST_SECONDS} s.\n".encode())
        return running.exit_code == 0

    async def tag(self, image: str, name: str) -> None:
        if name != image:
            await self._call("tag", image, name)

    async def push(self, image: str) -> None:
        await self._call("push", image)

    async def unpacked(self, image: str) -> tuple[Path, ImageSettings]:
        """The image's files, in a folder that is made once and never changed."""
        if not await in_thread(lambda: self.has(image)):
            await self._call("pull", "--quiet", "--", image)
        found: Any = json.loads((await self._call(*self._inspecting(image)[1:])).stdout)
        if self.name == "buildah":
            identity, config = found["FromImageID"], found["OCIv1"].get("config")
        else:
            identity, config = found[0]["Id"], found[0].get("Config")
        folder = data_folder() / "images" / identity.rpartition(":")[2][:16]
        async with one_at_a_time(str(folder)):
            if not folder.is_dir():
                await self._unpack(image, folder)
        return folder, ImageSettings.of(config or {}, image)

    async def _unpack(self, image: str, folder: Path) -> None:
        scratch = folder.with_suffix(".unfinished")
        await in_thread(lambda: remove_tree(scratch))
        (root := scratch / "root").mkdir(parents=True)
        try:
            await self._export(image, scratch / "image.tar")
            options = ["--no-same-owner", "--no-same-permissions", "--anchored", "--exclude=dev/*", "--exclude=./dev/*"]
            await _succeed(["tar", "-x", *options, "-f", str(scratch / "image.tar"), "-C", str(root)])
            root.rename(folder)
        finally:
            await in_thread(lambda: remove_tree(scratch))

    async def _export(self, image: str, file: Path) -> None:
        if self.name == "buildah":
            with tempfile.TemporaryDirectory() as context:
                Path(context, "Dockerfile").write_text(f"FROM {image}\n", encoding="utf-8")
                await self._call("bud", "--pull-never", f"--output=type=tar,dest={file}", context)
            return
        labels = [f"--label={name}={value}" for name, value in owner_labels().items()]
        container = (await self._call("create", *labels, "--", image, "/bin/sh")).stdout.strip()
        try:
            await self._call("export", f"--output={file}", container)
        finally:
            await self._call("rm", "--volumes", container)

    async def _call(self, *arguments: str) -> Finished:
        return await _succeed([self.name, *arguments])


async def _succeed(argv: Sequence[str]) -> Finished:
    done = await run_process(argv, cwd=Path("/"), env=os.environ, timeout=LONGEST_SECONDS)
    if done.exit_code != 0:
        said = " ".join((done.stderr or done.stdout).split())[-500:]
        raise InputError(f"`{' '.join(argv[:2])}` failed: {said or 'it gave no answer'}")
    return done


def allowed_builders() -> tuple[str, ...]:
    chosen = os.environ.get(CHOICE)
    if chosen and chosen not in (*BUILDERS, "none"):
        raise InputError(f'{CHOICE} names "{chosen}". {suggest(chosen, (*BUILDERS, "none"))}')
    return tuple(name for name in BUILDERS if chosen in (name, None, ""))


def find_builder() -> Builder | None:
    """The first that is there. Docker counts only if its engine answers."""
    for name in allowed_builders():
        if Engine().readiness().ready if name == "docker" else shutil.which(name):
            return Builder(name)
    return None


def no_builder() -> Readiness:
    if chosen := os.environ.get(CHOICE):
        return Readiness("images", False, f"{CHOICE} is {chosen}, and no such builder works here", f"unset {CHOICE}")
    detail = "no Docker engine answers, and neither Podman nor buildah is installed"
    return Readiness("images", False, detail, "start Docker, or sudo apt install buildah")


@asynccontextmanager
async def one_at_a_time(what: str) -> AsyncIterator[None]:
    """Among all trials and commands of this user, so that what many need is made once."""
    from filelock import FileLock, Timeout

    (folder := data_folder() / "locks").mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / digest(what)[:32])
    while True:
        try:
            lock.acquire(blocking=False)
            break
        except Timeout:
            await asyncio.sleep(0.2)
    try:
        yield
    finally:
        lock.release()
