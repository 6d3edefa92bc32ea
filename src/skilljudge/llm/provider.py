"""What the providers' SDKs have in common: keys, clients, and errors in our terms."""

import importlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar
from urllib.parse import urlsplit

import orjson

from skilljudge.core.errors import FatalError, Readiness
from skilljudge.llm.base import Json, Reply, Request, Stop
from skilljudge.llm.retries import Failure, TimedOut, Transient, classify

BatchResults = dict[str, Json | Failure | FatalError]
EVERY_ITEM = "*"  # among the results of a batch: why all of it failed

_KEY_LIKE = re.compile(r"\bsk-[\w*.-]{6,}")
_SHORTEST_KEY = 6  # a shorter one is a placeholder, and hiding it would garble messages


class Provider(ABC):
    """One model at one provider. The SDK is imported by the first request."""

    sdk: ClassVar[str]
    client_class: ClassVar[str]
    default_url: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[Mapping[str, str]]  # each to the client's parameter that takes it
    path: ClassVar[str]
    batch_items: ClassVar[int]
    batch_bytes: ClassVar[int]

    def __init__(self, model: str, timeout: float) -> None:
        self.model, self._timeout = model, timeout
        self.name = f"{self.sdk}:{model}"
        self.url = os.environ.get(self.url_variable, "").strip().rstrip("/")
        self._keys = {name: key for name in self.key_variables if (key := os.environ.get(name, "").strip())}
        self._client: Any = None

    @abstractmethod
    def body(self, request: Request, plain: bool) -> Json:
        """The request as the API takes it. A plain one has no schema, and only what every compatible server knows."""

    @abstractmethod
    def _reply(self, payload: Json) -> Reply: ...

    @abstractmethod
    async def submit(self, bodies: Mapping[str, Json]) -> str:
        """Starts a batch of these requests, each under its id, and returns the batch's id."""

    @abstractmethod
    async def collect(self, batch: str) -> BatchResults | None:
        """What a batch came to for each id, or None while it runs."""

    def readiness(self, name: str) -> Readiness:
        variable = next(iter(self._keys or self.key_variables))
        if self.url and not _host(self.url):
            return Readiness(name, False, f"{self.url_variable} is not an http(s) URL")
        if not all(key.isascii() and key.isprintable() for key in self._keys.values()):
            return Readiness(name, False, f"{variable} holds characters that no key has", f"export {variable}=...")
        if self.url:
            return Readiness(name, True, f"served at {_host(self.url)}")
        if self._keys:
            return Readiness(name, True, f"{variable} is set")
        return Readiness(name, False, f"{variable} is not set", f"export {variable}=...")

    async def post(self, body: Json) -> Json:
        """One attempt at a request. Raises `Failure` or `FatalError`."""
        with self.session() as client:
            return read_json(await client.post(self.path, body=body, cast_to=bytes))

    def reply(self, payload: Json) -> Reply:
        self._raise_error_in(payload)
        try:
            return self._reply(payload)
        except (KeyError, IndexError, TypeError, AttributeError):
            raise Transient("the server's reply is garbled") from None

    def _raise_error_in(self, holder: Json) -> None:
        """Gateways send errors under status 200, even beside the part of a reply that was written by then."""
        if error := holder.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise self.failure(code if isinstance(code, int) else 500, error)

    def failure(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> Failure | FatalError:
        """Like `classify`, with no key in the message: servers echo the ones that they refuse."""
        return classify(status, self._without_keys(body), headers)

    @contextmanager
    def session(self) -> Iterator[Any]:
        """The SDK's client, with its errors turned into ours."""
        client = self._connect()
        sdk = importlib.import_module(self.sdk)
        try:
            yield client
        except sdk.APIStatusError as error:
            raise self.failure(error.status_code, error.body, error.response.headers) from None
        except sdk.APITimeoutError:
            raise TimedOut(f"no reply within {self._timeout:g} s") from None
        except sdk.APIConnectionError:
            raise Transient(f"the connection to {client.base_url.host} failed") from None
        except (sdk.APIError, ValueError, KeyError, TypeError, AttributeError):
            raise Transient("the server's reply is garbled") from None

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> Any:
        if self._client is None:
            if not (readiness := self.readiness(self.name)).ready:
                raise FatalError(readiness.detail)
            # A server of the user's own may need no key, but the SDKs insist on one.
            variable, key = next(iter(self._keys.items()), (next(iter(self.key_variables)), "none"))
            options = {self.key_variables[variable]: key, "base_url": self.url or self.default_url}
            client_class = getattr(importlib.import_module(self.sdk), self.client_class)
            self._client = client_class(**options, timeout=self._timeout, max_retries=0)
        return self._client

    def _without_keys(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._without_keys(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._without_keys(inner) for inner in value]
        text = str(value or "")
        for key in self._keys.values():
            text = text.replace(key, "[key]") if len(key) >= _SHORTEST_KEY else text
        return _KEY_LIKE.sub("[key]", text)


def read_json(data: bytes) -> Json:
    """Raises `Transient` for anything but a JSON object."""
    try:
        if isinstance(document := orjson.loads(data), dict):
            return document
    except orjson.JSONDecodeError:
        pass
    raise Transient("the server's reply is garbled")


def stop_of(holder: Json, key: str, known: Mapping[str, Stop]) -> tuple[Stop, str]:
    """How a reply ended, and the provider's word for that."""
    if key not in holder:
        return "unstated", ""
    reason = str(holder[key] or "null")
    return known.get(reason.lower(), "broken"), reason


def count(usage: Any, key: str) -> int | None:
    """A number of tokens, if the server states it."""
    value = usage.get(key) if isinstance(usage, dict) else None
    return value if isinstance(value, int) else None


def _host(url: str) -> str | None:
    """The URL's host and port, without a password that it may hold."""
    try:
        parts = urlsplit(url)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        return None
    return f"{parts.hostname}{port}" if parts.hostname and parts.scheme in ("http", "https") else None
