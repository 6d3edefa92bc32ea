"""What a task's sandbox takes from the machine that it runs on."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import real
from skilljudge.sandbox.bubblewrap import bwrap

# Of /var, only what package managers need: the rest holds the machine's own data.
_SYSTEM = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/var/lib/dpkg", "/var/lib/apt", "/var/lib/ucf", "/var/lib/rpm", "/var/cache/debconf"),
)
_PACKAGE_SETTINGS = ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY", "npm_config_registry")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy")
_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
_TRUST_FOLDER = "/etc/ssl/host"


def host_folders() -> list[Path]:
    return [Path(name) for name in _SYSTEM if os.path.isdir(name)]  # noqa: PTH112 (never raises)


def kept_from_tasks(hidden: Iterable[Path]) -> list[Path]:
    """Those of these paths that lie within a system folder, and the files of /etc that are not for every user."""
    tops = [folder for folder in host_folders() if not folder.is_symlink()]
    paths = {path for path in map(real, hidden) if os.path.lexists(path) and set(tops) & set(path.parents)}
    paths |= set(_private_settings())
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


@cache
def _private_settings() -> tuple[Path, ...]:
    def below(folder: str) -> Iterator[Path]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.stat(follow_symlinks=False).st_mode & stat.S_IROTH:
                    yield Path(entry.path)
                elif entry.is_dir(follow_symlinks=False):
                    yield from below(entry.path)

    return tuple(below("/etc"))


def network_files() -> dict[str, bytes]:
    """What lets a sandbox use the host's network: its name servers, and the certificates that the user trusts."""
    sources = {name: name for name in ("/etc/resolv.conf", "/etc/hosts")}
    sources |= {f"{_TRUST_FOLDER}/{name}.pem": os.environ[name] for name in _TRUST if os.environ.get(name)}
    # Within a user's namespace there is no other user for apt to become.
    files = {"/etc/apt/apt.conf.d/99root": b'APT::Sandbox::User "root";\n'}
    for place, source in sources.items():
        with suppress(OSError):
            files[place] = Path(source).read_bytes()
    return files


def host_environment() -> dict[str, str]:
    """The user's way to package registries. No agent's credentials are among it."""
    return {name: os.environ[name] for name in (*_PACKAGE_SETTINGS, *_PROXIES) if os.environ.get(name)}


def trust_environment(copied: bool) -> dict[str, str]:
    """The variables that name certificates, where `network_files` were `copied` or else as they are."""
    given = {name: os.environ[name] for name in _TRUST if os.path.isfile(os.environ.get(name, ""))}  # noqa: PTH113
    return {name: f"{_TRUST_FOLDER}/{name}.pem" if copied else value for name, value in given.items()}


def overlay_works() -> bool:
    return _overlay_works(shutil.which("bwrap") or "bwrap")


@cache
def _overlay_works(program: str) -> bool:
    """Older bubblewraps lack the option, and a kernel may refuse it, as it often does within a container."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = ["--ro-bind", "/", "/"]
        for name in ("usr", "etc"):
            upper, work = (tempfile.mkdtemp(dir=scratch) for _ in range(2))
            options += ["--overlay-src", f"/{name}", "--overlay", upper, work, f"/{name}"]
        try:
            os.mknod(Path(scratch, "removed"), stat.S_IFCHR, 0)
            probe = bwrap(options, [program, "--version"])
            return subprocess.run(probe, capture_output=True, timeout=30).returncode == 0
        except (OSError, subprocess.TimeoutExpired):
            return False


def unpacked_image(rootfs: str) -> Path:
    folder = real(Path(rootfs))
    if not any(os.path.lexists(folder / name) for name in ("bin", "usr/bin")):
        raise InputError("no rootfs is here. A rootfs is a folder that holds an unpacked image, with its /bin", rootfs)
    return folder


def own_devices(folder: Path) -> list[Path]:
    """Copies of the usual devices. Root owns the host's, and could change their mode from within a sandbox."""
    if os.getuid() or os.statvfs(folder).f_flag & os.ST_NODEV:
        return []
    copies = []
    for name in ("null", "zero", "full", "random", "urandom", "tty"):
        with suppress(OSError):
            os.mknod(folder / name, stat.S_IFCHR, Path("/dev", name).stat().st_rdev)
            (folder / name).chmod(0o666)
            copies.append(folder / name)
    return copies
