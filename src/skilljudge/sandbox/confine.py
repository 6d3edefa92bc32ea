"""Confinement with bubblewrap."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from skilljudge.core.config import SandboxMode
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.core.readiness import Readiness

log = logging.getLogger(__name__)

_Access = Literal["read", "write", "hide", "scratch"]
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# A read-only mount does not stop a connection to a socket, and those in /run (Docker, D-Bus) lead out of any sandbox.
_SOCKETS = Path("/run")
_NEEDED_FROM_RUN = ("/etc/resolv.conf", "/run/systemd/resolve", "/run/current-system", "/run/wrappers")
_MOST_LINKS = 40


@dataclass(frozen=True)
class Confinement:
    """The whole machine is read-only, and the temporary folders are private, but for what is said here.

    The longest path decides, so `readable` opens places within hidden or temporary folders.
    """

    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    network: bool = False
    temp: Path | None = None  # serves as /tmp, where that must last from one program to the next


def confined(argv: Sequence[str | Path], confinement: Confinement, cwd: Path) -> list[str]:
    """The command line that runs `argv` in bubblewrap."""
    opened = [*map(Path, _NEEDED_FROM_RUN), *confinement.readable]
    places: dict[Path, _Access] = {}
    groups: list[tuple[_Access, Sequence[Path]]] = [
        ("read", opened),
        ("hide", [_SOCKETS, *confinement.hidden]),
        ("scratch", temp_folders()),
        ("write", confinement.writable),
    ]
    for access, paths in groups:
        places |= {real(path): access for path in set(paths) if os.access(path, os.F_OK)}
    places.pop(Path("/"), None)

    def masked(path: Path) -> bool:
        return next((places[above] for above in path.parents if above in places), "read") in ("hide", "scratch")

    mounts: list[str | Path] = []
    sealed: list[str | Path] = []
    for path, access in sorted(places.items()):
        if access == "write":
            mounts += ["--bind", path, path]
        elif access == "read":
            mounts += ["--ro-bind", path, path] if masked(path) else []
        elif access == "scratch":
            lasting = confinement.temp if path == real(Path("/tmp")) else None
            mounts += ["--bind", lasting, path] if lasting else ["--tmpfs", path]
        elif masked(path):
            continue  # a mount would only show its name
        elif path.is_dir():
            mounts += ["--tmpfs", path]
            sealed += ["--remount-ro", path]
        else:
            mounts += ["--ro-bind", os.devnull, path]
    links = {link for path in {*opened, *confinement.writable} for link in _links_to(path) if masked(link)}
    for link in sorted(links):
        mounts += ["--symlink", link.readlink(), link]
    network = [] if confinement.network else ["--unshare-net"]
    program = shutil.which("bwrap") or "bwrap"
    return [*map(str, [program, *_ISOLATION, *network, *_SYSTEM, *mounts, *sealed, "--chdir", cwd, "--", *argv])]


def temp_folders() -> list[Path]:
    """The machine's folders for temporary files, the preferred one first."""
    return list(dict.fromkeys(real(Path(name)) for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")))


def _links_to(path: Path) -> Iterator[Path]:
    """Each symlink that is followed on the way to a path."""
    for _ in range(_MOST_LINKS):
        link = next((step for step in (*reversed(path.parents), path) if os.path.islink(step)), None)  # noqa: PTH114
        if link is None:
            return
        yield real(link.parent) / link.name
        path = link.parent / link.readlink() / path.relative_to(link)


def sandbox_readiness(mode: SandboxMode) -> Readiness:
    """Whether trials can run in this mode. `auto` always can: its detail says whether they are confined."""
    if mode == "none":
        return Readiness("none", True, "agents run with your rights")
    bubblewrap = _bubblewrap(shutil.which("bwrap"))
    if mode == "bubblewrap" or bubblewrap.ready:
        return bubblewrap
    return Readiness("auto", True, f"{bubblewrap.detail}, so agents run with your rights", bubblewrap.mend)


def uses_bubblewrap(mode: SandboxMode) -> bool:
    """Whether to confine. Where `auto` cannot, it says so."""
    if mode == "none":
        return False
    bubblewrap = _bubblewrap(shutil.which("bwrap"))
    if not bubblewrap.ready:
        if mode == "bubblewrap":
            raise InputError(f"--sandbox bubblewrap: {bubblewrap.detail}. Try: {bubblewrap.mend or '--sandbox none'}")
        log.warning("%s, so the agent runs with your rights: it can read and change your files.", bubblewrap.detail)
    return bubblewrap.ready


@cache
def _bubblewrap(program: str | None) -> Readiness:
    if sys.platform != "linux":
        return Readiness("bubblewrap", False, "bubblewrap exists only on Linux")
    if program is None:
        return Readiness("bubblewrap", False, "bubblewrap is not installed", "sudo apt install bubblewrap")
    try:
        probe = [program, *_ISOLATION, *_SYSTEM, "--", program, "--version"]
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Readiness("bubblewrap", False, f"bubblewrap does not start ({error})")
    if done.returncode == 0:
        return Readiness("bubblewrap", True, done.stdout.strip())
    restricted = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").exists()
    mend = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" if restricted else None
    return Readiness("bubblewrap", False, f"bubblewrap does not work here ({done.stderr.strip()})", mend)
