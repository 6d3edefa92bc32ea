"""What the operator decides. It comes from the environment, so that `serve` and uvicorn are told alike."""

import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError, install_command
from skilljudge.core.files.paths import absolute

ROOT = "SKILLSBENCH_REPO_ROOT"
TOKEN = "SKILLJUDGE_SERVE_TOKEN"
PROVIDERS = "SKILLJUDGE_SERVE_PROVIDERS"

_EXTRAS = {
    "serve": ("starlette", "uvicorn", "websockets"),
    "daytona": ("daytona_api_client_async", "daytona_toolbox_api_client_async"),
    "modal": ("modal",),
}
_USUAL_PORTS = {"http": 80, "https": 443}


class Refusal(InputError):
    """The request is at fault. Any other error is the service's own, or a provider's."""

    def __init__(self, cause: str, status: int = 400) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True)
class Settings:
    root: Path  # holds tasks/ and tasks-extra/
    manifest: Path | None
    default_image: str
    providers: frozenset[str]  # "docker", and origins
    token: str | None = field(repr=False)
    task_env: Mapping[str, str] = field(repr=False)  # fills a verifier's `${NAME}` values

    def require_listed(self, provider: str) -> None:
        if provider not in self.providers:
            raise Refusal(f"this service may not contact {provider}. Its operator can list that in {PROVIDERS}", 403)


def read_settings() -> Settings:
    config = load_config()
    listed = os.environ.get(PROVIDERS, "").replace(",", " ").split()
    return Settings(
        root=_path(ROOT) or config.root,
        manifest=_path("SKILLSBENCH_VALKYRIE_IMAGE_MANIFEST") or config.task_manifest,
        default_image=os.environ.get("SKILLSBENCH_VALKYRIE_DEFAULT_IMAGE") or "python:3.12-slim",
        providers=frozenset(
            name if name == "docker" else origin(name, f"each address in {PROVIDERS}") for name in listed
        ),
        token=os.environ.get(TOKEN, "").strip() or None,
        task_env={name: os.environ[name] for name in config.task_env if name in os.environ},
    )


def _path(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return absolute(Path(value).expanduser()) if value else None


def origin(address: str, what: str) -> str:
    """Its scheme, host and port. `what` names it in an error, as the address itself might hold a password."""
    wrong = Refusal(f"{what} should be a URL such as https://app.daytona.io, with no user or password")
    try:
        parts = urlsplit(address)
        port = parts.port
    except ValueError:
        raise wrong from None
    if parts.scheme not in _USUAL_PORTS or not parts.hostname or "@" in parts.netloc:
        raise wrong
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    if port in (None, _USUAL_PORTS[parts.scheme]):
        return f"{parts.scheme}://{host}"
    return f"{parts.scheme}://{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def require_extra(name: str) -> None:
    if not all(map(find_spec, _EXTRAS[name])):
        raise InputError(f"this needs the {name} extra. Install it with: {install_command(name)}")
