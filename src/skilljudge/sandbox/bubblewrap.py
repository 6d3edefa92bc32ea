"""The bubblewrap back end."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import Literal

from skilljudge.core.errors import Readiness
from skilljudge.core.files.paths import real
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.policy import Policy
from skilljudge.sandbox.workspace import temp_folders

Words = Iterable[str | PurePath]
_Access = Literal["read", "write", "hide", "scratch"]

ISOLATION = ("--unshare-pid", "--unshare-ipc", "--new-session", "--cap-drop", "ALL")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# A read-only mount does not stop a connection to a socket, and those in /run (Docker, D-Bus) lead out of any sandbox.
_SOCKETS = Path("/run")
_NEEDED_FROM_RUN = ("/etc/resolv.conf", "/run/systemd/resolve", "/run/current-system", "/run/wrappers")
_MOST_LINKS = 40


class Bubblewrap(Backend):
    name = "bubblewrap"
    confines = True

    def readiness(self) -> Readiness:
        return _readiness(shutil.which("bwrap"))

    def command_line(self, argv: Sequence[str | Path], policy: Policy, cwd: Path) -> list[str]:
        if not policy.confines_files:
            return bwrap(["--dev-bind", "/", "/"], argv, policy.network)
        return bwrap([*ISOLATION, *_SYSTEM, *_mounts(policy), "--chdir", cwd], argv, policy.network)

    def refused(self, stderr: str) -> bool:
        return stderr.startswith("bwrap: ")


def bwrap(options: Words, argv: Words, network: bool = True) -> list[str]:
    """The command line of every use of bubblewrap."""
    offline = [] if network else ["--unshare-net"]
    return [*map(str, [shutil.which("bwrap") or "bwrap", "--die-with-parent", *offline, *options, "--", *argv])]


def _mounts(policy: Policy) -> Words:
    opened = [*map(Path, _NEEDED_FROM_RUN), *policy.readable]
    places: dict[Path, _Access] = {}
    groups: list[tuple[_Access, Sequence[Path]]] = [
        ("read", opened),
        ("hide", [_SOCKETS, *policy.hidden]),
        ("scratch", temp_folders()),
        ("write", policy.writable),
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
            lasting = policy.temp if path == real(Path("/tmp")) else None
            mounts += ["--bind", lasting, path] if lasting else ["--tmpfs", path]
        elif masked(path):
            continue  # a mount would only show its name
        elif path.is_dir():
            mounts += ["--tmpfs", path]
            sealed += ["--remount-ro", path]
        else:
            mounts += ["--ro-bind", os.devnull, path]
    links = {link for path in {*opened, *policy.writable} for link in _links_to(path) if masked(link)}
    for link in sorted(links):
        mounts += ["--symlink", link.readlink(), link]
    return [*mounts, *sealed]


def _links_to(path: Path) -> Iterator[Path]:
    """Each symlink that is followed on the way to a path."""
    for _ in range(_MOST_LINKS):
        link = next((step for step in (*reversed(path.parents), path) if os.path.islink(step)), None)  # noqa: PTH114
        if link is None:
            return
        yield real(link.parent) / link.name
        path = link.parent / link.readlink() / path.relative_to(link)


@cache
def _readiness(program: str | None) -> Readiness:
    if sys.platform != "linux":
        return Readiness("bubblewrap", False, "bubblewrap exists only on Linux")
    if program is None:
        return Readiness("bubblewrap", False, "bubblewrap is not installed", "sudo apt install bubblewrap")
    try:
        probe = bwrap([*ISOLATION, *_SYSTEM], [program, "--version"])
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Readiness("bubblewrap", False, f"bubblewrap does not start ({error})")
    if done.returncode == 0:
        return Readiness("bubblewrap", True, done.stdout.strip())
    restricted = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").exists()
    mend = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" if restricted else None
    return Readiness("bubblewrap", False, f"bubblewrap does not work here ({done.stderr.strip()})", mend)
