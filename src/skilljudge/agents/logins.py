"""A trial's home: the user's variables, stored logins and settings that are brought into it, and no others."""

import asyncio
import io
import json
import logging
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import parse_json
from skilljudge.core.files.paths import read_plain_file, real, write_whole
from skilljudge.core.files.text import MEGABYTE, decode, read_text
from skilljudge.sandbox.redact import Secrets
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

log = logging.getLogger(__name__)

_SYNC_SECONDS = 0.2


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
    entries = [_disguised(entry, folders.root / "opt" / str(n)) for n, entry in enumerate(search_path())]
    path = os.pathsep.join(map(str, [*entries, *sorted(folders.plugins.glob("*/bin"))]))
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


class Login(Protocol):
    """A credential that may change while a trial runs."""

    file: Path  # in the trial's home
    renewed: bool

    async def keep_current(self) -> None: ...

    def settle(self) -> None: ...


@dataclass
class Home:
    """A trial's home and environment, as they are filled for one CLI."""

    folders: Folders
    env: dict[str, str]
    secrets: Secrets
    logins: list[Login] = field(default_factory=list)
    linked: list[Path] = field(default_factory=list)  # the user's own places that the CLI must be able to read

    @property
    def path(self) -> Path:
        return self.folders.home

    def settle(self) -> None:
        for login in self.logins:
            login.settle()

    def write(self, relative: str, content: str | bytes) -> Path:
        file = self.path / relative
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, content.encode() if isinstance(content, str) else content)
        return file

    def write_json(self, relative: str, settings: Mapping[str, Any]) -> Path:
        self.secrets.learn(settings)
        return self.write(relative, json.dumps(settings, indent=1))

    def add_settings(self, relative: str, settings: Mapping[str, Any]) -> None:
        self.write(relative, json.dumps({**read_settings(self.path / relative), **settings}, indent=1))

    def write_guidance(self, guidance: str) -> str:
        """For a program that can be pointed at a file of instructions. Returns its path."""
        return str(self.write(".agents/tools.md", guidance))

    def borrow(self, original: Path, relative: str) -> None:
        """Copy a stored login, if there is one, and keep the two alike."""
        if (content := _content(original)) is not None:
            self.write(relative, content)
            self.logins.append(StoredLogin(original, self, relative, content))

    def link(self, original: Path, relative: str) -> None:
        """Show one of the user's folders in this home."""
        if os.access(original, os.R_OK) and not os.path.lexists(link := self.path / relative):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(original)
            self.linked.append(original)

    def link_keychain(self) -> None:
        """macOS finds the login keychain through the home folder."""
        if sys.platform == "darwin":
            for place in ("Library/Keychains", "Library/Preferences/com.apple.security.plist"):
                self.link(Path.home() / place, place)

    def link_aws(self) -> None:
        self.link(Path.home() / ".aws", ".aws")
        self.secrets.learn(read_variables(Path.home() / ".aws" / "credentials"))

    def link_gcloud(self) -> None:
        folder = user_folder("CLOUDSDK_CONFIG", ".config/gcloud")
        self.link(folder, ".config/gcloud")
        file = self.env.get("GOOGLE_APPLICATION_CREDENTIALS") or folder / "application_default_credentials.json"
        self.secrets.learn(_parsed(_content(Path(file))))


class StoredLogin:
    """A login file and its copy in a trial's home.

    A refresh token works once. So when the CLI renews it, the new one must reach the user's file, and through that
    the other trials. A link would not do: the CLIs replace the file, and a confined one cannot write to the user's.
    """

    def __init__(self, original: Path, home: Home, relative: str, content: bytes) -> None:
        self._original, self._home, self._relative, self._agreed = real(original), home, relative, content
        self.file = real(home.path) / relative
        self.renewed = False  # by another process than this trial's
        home.secrets.learn(_parsed(content))

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(_SYNC_SECONDS)
            self.settle()

    def settle(self) -> None:
        theirs, ours = _content(self._original), read_plain_file(self._home.path, self._relative, MEGABYTE)
        copy = real(self._home.path) / self._relative
        try:
            if theirs is not None and theirs != self._agreed and _parsed(theirs):
                self._agree(theirs)
                self.renewed = True
                if real(copy.parent) == copy.parent:
                    replace_file(copy, theirs)
            elif theirs == self._agreed and ours is not None and ours != theirs and _is_renewal(theirs, ours):
                self._home.secrets.learn(_parsed(ours))
                replace_file(self._original, ours)
                self._agreed = ours
        except OSError as error:
            log.warning("a renewed login could not be shared through %s: %s", self._original, error.strerror)

    def _agree(self, content: bytes) -> None:
        self._agreed = content
        self._home.secrets.learn(_parsed(content))


def _is_renewal(old: bytes, new: bytes) -> bool:
    """Every token is still there. A CLI that logs itself out in a trial must not log the user out."""
    before, after = set(_filled(_parsed(old))), set(_filled(_parsed(new)))
    tokens = {path for path in before if re.search("token|key|access|refresh", path[-1], re.IGNORECASE)}
    return bool(tokens) and tokens <= after


def _filled(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _filled(inner, (*path, key))
    elif isinstance(value, str) and value and path:
        yield path


def _content(file: Path) -> bytes | None:
    return read_plain_file(real(file).parent, real(file).name, MEGABYTE)


def _parsed(content: bytes | None) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(content or b"")
    return None


def replace_file(file: Path, content: bytes) -> None:
    """Write a file that only the user can read, whole or not at all."""
    write_whole(file, content, mode=0o600)


def user_folder(variable: str, usual: str) -> Path:
    """One of the user's folders, which a variable may have moved."""
    return Path(os.environ.get(variable) or Path.home() / usual).expanduser().absolute()


def read_settings(file: Path) -> dict[str, Any]:
    """A CLI's JSON settings. A damaged file is passed over, with a warning."""
    if not os.access(file, os.R_OK):
        return {}
    try:
        text = read_text(file)
        settings = parse_json(text, file) if text.strip() else {}
    except InputError as error:
        log.warning("%s. Its settings are not used.", str(error).rstrip("."))
        return {}
    return settings if isinstance(settings, dict) else {}


def read_variables(file: Path) -> dict[str, str]:
    """The assignments in a `.env` file."""
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(decode(_content(file) or b"")), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def table_at(settings: object, *keys: str) -> dict[str, Any]:
    """The table below these keys; an empty one where there is none."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def only(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}
