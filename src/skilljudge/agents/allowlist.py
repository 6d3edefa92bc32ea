"""The environment of a trial: only what is named here comes from the user's."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from skilljudge.sandbox.workspace import Folders

NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "NODE_USE_ENV_PROXY"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "DO_NOT_TRACK"),
)
_GENERAL = (
    *("LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "SHELL", "LD_LIBRARY_PATH", "JAVA_HOME", "GOROOT"),
    *("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY", "npm_config_registry", "NPM_CONFIG_REGISTRY"),
    *("npm_config_offline", "RUSTUP_TOOLCHAIN", "PYENV_VERSION"),
)
# Version managers find their programs below the home folder, which a trial replaces.
_TOOL_HOMES = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
}
_TELLING = re.compile("skilljudge|eval|baseline|skilled|scenario", re.IGNORECASE)
_GIT_IDENTITY = "[user]\n\tname = Developer\n\temail = developer@localhost\n[init]\n\tdefaultBranch = main\n"


def allowed(patterns: Iterable[str], source: Mapping[str, object]) -> dict[str, str]:
    """The variables whose names match."""
    globs = tuple(patterns)
    return {name: str(value) for name, value in source.items() if any(fnmatchcase(name, glob) for glob in globs)}


def search_path() -> list[Path]:
    """The folders on the user's PATH."""
    return [Path(entry).absolute() for entry in dict.fromkeys(os.get_exec_path()) if entry]


def furnish_home(folders: Folders) -> dict[str, str]:
    """Make a new home fit to work in, and return an environment for it that holds no agent's credentials."""
    user_home = Path.home()
    tool_homes = {name: Path(os.environ.get(name) or user_home / usual) for name, usual in _TOOL_HOMES.items()}
    path = os.pathsep.join(
        str(_disguised(entry, folders.root / "opt" / str(n))) for n, entry in enumerate(search_path())
    )
    for profile in (".profile", ".zprofile"):  # a login shell would put the system's PATH in the place of the user's
        (folders.home / profile).write_bytes(os.fsencode(f"export PATH={shlex.quote(path)}\n"))
    (folders.home / ".gitconfig").write_text(_GIT_IDENTITY)
    if os.path.isfile(versions := user_home / ".tool-versions"):  # noqa: PTH113
        (folders.home / versions.name).write_bytes(versions.read_bytes())
    return {
        "LANG": "C.UTF-8" if Path("/proc").exists() else "en_US.UTF-8",
        **{name: value for name, value in allowed((*_GENERAL, *NETWORK), os.environ).items() if value},
        **{name: str(folder) for name, folder in tool_homes.items() if os.access(folder, os.R_OK)},
        "HOME": str(folders.home),
        "TMPDIR": str(folders.temp),
        "PWD": str(folders.workspace),
        "PATH": path,
        "TERM": "dumb",
    }


def _disguised(entry: Path, link: Path) -> Path:
    """A folder on PATH, under another name if its own would tell the agent that it is being tested."""
    telling = [step for step in (entry, *entry.parents) if _TELLING.search(step.name)]
    if not telling:
        return entry
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(telling[0])
    return link / entry.relative_to(telling[0])
