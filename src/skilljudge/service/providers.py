"""Attaching to a sandbox that the client made, and will remove."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from skilljudge.sandbox.docker.engine import Engine
from skilljudge.sandbox.docker.sandbox import DockerSandbox
from skilljudge.service.remote import RemoteSandbox
from skilljudge.service.settings import Refusal, Settings, require_extra

Attached = DockerSandbox | RemoteSandbox
Provider = Mapping[str, Any]  # a request's `sandbox_provider`

_MANAGED = "io.vals.cbs.managed"
_CREDENTIALS = ("DAYTONA_API_KEY", "MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")


def provider_in_headers(headers: Mapping[str, str]) -> Provider:
    """Where a request names no provider."""
    if "x-api-key" not in headers:
        raise Refusal("the request has no sandbox_provider, and no x-api-key header for Daytona")
    return {"type": "daytona", "DAYTONA_API_KEY": headers["x-api-key"], "DAYTONA_API_URL": headers.get("x-api-url")}


def credentials(provider: Provider) -> list[str]:
    return [value.strip() for name in _CREDENTIALS if isinstance(value := provider.get(name), str)]


def attach(settings: Settings, provider: Provider, instance_id: str) -> AbstractAsyncContextManager[Attached]:
    kind = provider.get("type") or "daytona"
    if kind == "docker":
        settings.require_listed("docker")
        return _docker_sandbox(instance_id)
    if kind == "daytona":
        key, address = _values(provider, "DAYTONA_API_KEY", "DAYTONA_API_URL")
        require_extra("daytona")
        from skilljudge.service.daytona import daytona_sandbox

        return daytona_sandbox(settings, instance_id, key, address)
    if kind == "modal":
        token_id, secret = _values(provider, "MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")
        require_extra("modal")
        from skilljudge.service.modal import modal_sandbox

        return modal_sandbox(settings, instance_id, token_id, secret)
    raise Refusal(f"the sandbox_provider {str(kind)[:40]!r} is not supported. Choose from: daytona, docker, modal")


def _values(provider: Provider, *names: str) -> list[str]:
    """None is ever taken from the operator's own environment."""
    values = []
    for name in names:
        value = provider.get(name)
        if not (isinstance(value, str) and value.strip() and value.strip().isprintable()):
            raise Refusal(f"the sandbox_provider needs {name}, as one line of text")
        values.append(value.strip())
    return values


@asynccontextmanager
async def _docker_sandbox(instance_id: str) -> AsyncIterator[DockerSandbox]:
    engine = Engine()
    found = await engine.inspect("container", instance_id)
    if (found["Config"]["Labels"] or {}).get(_MANAGED) != "true":
        raise Refusal(f"the container {instance_id} lacks the label {_MANAGED}=true", 403)
    sandbox = await DockerSandbox.of(engine, found["Id"])
    async with sandbox.batch():
        yield sandbox
