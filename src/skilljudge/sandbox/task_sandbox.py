"""A task's sandbox on bubblewrap: its own paths, root's rights over them, and nothing that lasts."""

import logging
import os
import subprocess
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Protocol

from skilljudge.core.errors import InputError, Readiness
from skilljudge.core.files.paths import read_plain_file, real
from skilljudge.sandbox.backend import ImageSettings
from skilljudge.sandbox.bubblewrap import ISOLATION, Bubblewrap, bwrap
from skilljudge.sandbox.host_system import (
    host_environment,
    host_folders,
    kept_from_tasks,
    network_files,
    overlay_works,
    own_devices,
    trust_environment,
    unpacked_image,
)
from skilljudge.sandbox.layer import ROOT, Layer, Originals, Place
from skilljudge.sandbox.process import Finished, in_thread, run_process
from skilljudge.sandbox.workspace import Folders, new_folders

log = logging.getLogger(__name__)

# Enough for a package manager, and nothing that reaches beyond files and users.
_RIGHTS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "SETUID", "SETGID", "KILL")
_USUAL_FOLDERS = ("/root", "/home", "/opt", "/run", "/var/log/apt", "/var/cache/apt/archives/partial")
_SHARED_FOLDERS = ("/tmp", "/var/tmp")
_STARTERS = ("/bin/sh", "/bin/bash", "/bin/dash", "/usr/bin/env", "/etc/ld.so.preload", "/bin", "/lib", "/lib64")
_READ_ONLY = "the system folders are read-only, as overlays need bubblewrap 0.11 and a kernel that allows them"
_OUTPUT_LIMIT = 256 * 1024


class Task(Protocol):
    """What a sandbox needs to know of its task."""

    folder: Path
    image: str | None
    snapshot: str | None
    rootfs: str | None
    cwd: str


@dataclass(frozen=True)
class Loan:
    """A file or folder of the host that one program may use."""

    source: Path
    place: Path
    writable: bool = False


def task_sandbox_readiness() -> Readiness:
    found = Bubblewrap().readiness()
    if found.ready:
        return found
    way_out = "start a Docker engine"
    mend = f"{found.mend}, or {way_out}" if found.mend else way_out
    return Readiness("tasks", False, f"a task needs its own sandbox, and {found.detail}", mend)


@asynccontextmanager
async def task_sandbox(task: Task, hidden: Iterable[Path] = ()) -> AsyncIterator["TaskSandbox"]:
    """A new sandbox for the length of the block. `hidden` stay out of it even where they lie in a system folder."""
    async with new_folders([Path.home(), task.folder]) as folders:
        yield await task_sandbox_in(folders, task, hidden)


async def task_sandbox_in(folders: Folders, task: Task, hidden: Iterable[Path]) -> "TaskSandbox":
    if not (readiness := task_sandbox_readiness()).ready:
        raise InputError(f"{readiness.detail}. To mend it: {readiness.mend}")
    if not task.rootfs and (named := task.snapshot or task.image):
        log.warning("%s is not used: with no rootfs, the task runs on the host's system folders.", named)
    try:
        return await in_thread(lambda: TaskSandbox(task, folders, [task.folder, Path.home(), *hidden]))
    except OSError as error:
        raise InputError(f"the sandbox cannot be set up: {error.strerror}", error.filename) from None


class TaskSandbox:
    """Each program runs in namespaces of its own, which end with it. Only the files last."""

    def __init__(self, task: Task, folders: Folders, hidden: Sequence[Path]) -> None:
        self.folders = folders
        self.approximations: list[str] = []
        self.image: ImageSettings | None = None  # where the rootfs is known to be this image, unpacked
        self._image = unpacked_image(task.rootfs) if task.rootfs else None
        self._read_only: dict[Place, Path] = {}
        self._masked: list[Path] = []
        self._devices = own_devices(folders.root)
        (top := folders.root / "layer").mkdir()
        self._layer = layer = Layer({ROOT: top}, {})
        self._originals = Originals(layer, folders.root)
        if self._image:
            self._lay_image(self._image)
        else:
            self._lay_host()
            self.hide([*hidden, folders.root.parent])
        for name in _USUAL_FOLDERS:
            layer.make_folder(layer.resolve(name))
        for name in _SHARED_FOLDERS:
            layer.make_folder(layer.resolve(name)).chmod(0o1777)
        self.cwd = layer.resolve(task.cwd)
        self._mount_workspace()

    def _lay_image(self, image: Path) -> None:
        layer = self._layer
        if overlay_works():
            layer.lowers[ROOT] = image
        else:
            copying = ["cp", "-a", "--no-preserve=ownership", "--reflink=auto", f"{image}/.", str(layer.upper(ROOT))]
            subprocess.run(copying, capture_output=True)  # it fails on devices, which the sandbox has of its own
        self._add_network_files()

    def _lay_host(self) -> None:
        layer = self._layer
        for folder in host_folders():
            if folder.is_symlink():
                layer.clear(Place(folder)).symlink_to(folder.readlink())
            else:
                (layer.lowers if overlay_works() else self._read_only)[Place(folder)] = folder
        if self._read_only:
            self.approximations.append(_READ_ONLY)
            return
        # A user may write only in folders that the layer has, as the host's own belong to the real root.
        for pattern in ("*/", "lib/python*/*-packages/", "share/*/") if os.getuid() else ():
            for folder in Path("/usr/local").glob(pattern):
                layer.make_folder(layer.resolve(Place(folder)))
        self._add_network_files()

    def _add_network_files(self) -> None:
        for name, content in network_files().items():
            self._layer.clear(self._layer.entry(name)).write_bytes(content)

    def _mount_workspace(self) -> None:
        """What is written in the working directory lands in the trial's workspace, where its changes are found."""
        layer, workspace = self._layer, self.folders.workspace
        self._refuse_read_only(self.cwd)
        if self.cwd == ROOT or self.cwd.parts[1] in ("proc", "dev"):
            raise InputError(f"a task cannot work in {self.cwd}")
        for entry in layer.make_folder(self.cwd).iterdir():
            entry.rename(workspace / entry.name)
        layer.uppers[self.cwd] = workspace

    def hide(self, paths: Iterable[Path]) -> None:
        """Keep these paths of the host out, where they lie within its system folders."""
        for path in kept_from_tasks(paths) if not self._image else ():
            if not self._read_only:
                self._layer.remove(Place(path))
            elif not any(map(path.is_relative_to, self._masked)):
                self._masked.append(path)

    def shows(self, path: Path) -> bool:
        """Whether this path of the host is at the same place in the sandbox."""
        seen = Place(path)
        in_system = any(seen.is_relative_to(folder) for folder in (*self._layer.lowers, *self._read_only))
        if self._image or not in_system or any(path.is_relative_to(mask) for mask in self._masked):
            return False
        return bool(self._read_only) or self._layer.found(self._layer.entry(seen)) is not None

    def command_line(
        self,
        argv: Sequence[str],
        cwd: str,
        network: bool,
        env: Mapping[str, str | None],
        loans: Iterable[Loan] = (),
    ) -> list[str]:
        """`env` overrides what the program inherits. None removes a variable."""
        options: list[str | PurePath] = [*ISOLATION, "--unshare-uts"]
        for right in _RIGHTS:
            options += ["--cap-add", f"CAP_{right}"]
        if os.getuid():
            options += ["--unshare-user", "--uid", "0", "--gid", "0"]
        options += [*self._mounts(loans), "--chdir", cwd]
        for name, value in env.items():
            options += ["--unsetenv", name] if value is None else ["--setenv", name, value]
        return bwrap(options, argv, network)

    def _mounts(self, loans: Iterable[Loan]) -> list[str | PurePath]:
        layer, mounts = self._layer, list[str | PurePath]()
        for number, place in enumerate(sorted({*layer.uppers, *layer.lowers, *self._read_only})):
            if place != ROOT:
                Layer({ROOT: layer.upper(ROOT)}, {}).make_folder(place)  # a program may have put a link in its way
            upper, lower = layer.make_folder(place), layer.lower(place)
            if place in self._read_only:
                mounts += ["--ro-bind", self._read_only[place], place]
            elif lower and lower.is_dir():
                (work := self.folders.root / "work" / str(number)).mkdir(parents=True, exist_ok=True)
                mounts += ["--overlay-src", lower, "--overlay", upper, work, place]
            else:
                mounts += ["--bind", upper, place]
        for path in self._masked:
            mounts += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        if self._read_only and (resolver := real(Path("/etc/resolv.conf"))).parts[1] == "run" and resolver.exists():
            loans = [*loans, Loan(resolver, resolver)]
        for loan in loans:
            mounts += ["--bind" if loan.writable else "--ro-bind", loan.source, self._mount_point(loan)]
        for place in (Place("/proc"), Place("/dev")):
            layer.make_folder(place)
        mounts += ["--proc", "/proc", "--dev", "/dev"]
        for device in self._devices:
            mounts += ["--dev-bind", device, f"/dev/{device.name}"]
        return mounts

    def _mount_point(self, loan: Loan) -> Place:
        layer = self._layer
        place = layer.resolve(Place(loan.place))
        if loan.source.is_dir():
            layer.make_folder(place)
        elif layer.found(place) is None:
            self._originals.keep(place)
            (empty := layer.clear(place)).touch()
            os.utime(empty, (0, 0))  # so that it is not taken for the agent's work
        return place

    def before_agent(self) -> None:
        """Remember the programs that a verifier is started with."""
        for name in _STARTERS:
            self._originals.keep(self._layer.entry(name))

    def after_agent(self) -> None:
        """Put those back as they were, and take away what was there only for the agent's program."""
        self._originals.restore()

    async def run(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str], timeout: float | None, network: bool
    ) -> Finished:
        # The task's variables are set within, where one such as LD_PRELOAD cannot reach bubblewrap itself. The user's
        # own are inherited, so that no key shows in a command line.
        given = host_environment() | self.environment(env)
        users = {name: value for name, value in given.items() if os.environ.get(name) == value}
        line = self.command_line(argv, cwd, network, {name: given[name] for name in given if name not in users})
        return await run_process(line, cwd=self.folders.root, env=users, timeout=timeout, limit=_OUTPUT_LIMIT)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """These variables, with what this sandbox adds. Where /usr is read-only, pip installs below the home."""
        added = {"PATH": f"{env.get('PATH', os.defpath)}:/root/.local/bin"} if self._read_only else {}
        return {**trust_environment(copied=not self._read_only), **env, **added}

    async def write(self, path: str, content: bytes, mode: int = 0o644) -> None:
        file = self._new_entry(path)
        file.write_bytes(content)
        file.chmod(mode & 0o777)

    async def link(self, path: str, target: str) -> None:
        self._new_entry(path).symlink_to(target)

    async def make_folder(self, path: str) -> None:
        self._layer.make_folder(self._layer.resolve(path))

    async def is_folder(self, path: str) -> bool:
        place = self._layer.resolve(path)
        found = self._layer.found(place)
        return place in self._read_only or (found is not None and found.is_dir())

    async def remove(self, path: str) -> None:
        await in_thread(lambda: self._layer.remove(self._layer.entry(path)))

    async def read(self, path: str, limit: int) -> bytes | None:
        place = Place(os.path.normpath(path))
        found = self._layer.found(place) if self._layer.resolve(place) == place else None
        return read_plain_file(found.parent, found.name, limit) if found else None

    def _new_entry(self, path: str) -> Path:
        self._refuse_read_only(place := self._layer.entry(path))
        if any(mount.is_relative_to(place) for mount in self._layer.uppers):
            raise InputError(f"{place} is a folder of the sandbox, and cannot become a file")
        return self._layer.clear(place)

    def _refuse_read_only(self, place: Place) -> None:
        if any(place.is_relative_to(folder) for folder in self._read_only):
            raise InputError(f"the task needs to write in {place}, but {_READ_ONLY}. Name a --rootfs, which is copied")
