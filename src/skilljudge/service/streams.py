"""The WebSockets: one request comes in, and messages go out until a result or an error."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from starlette.websockets import WebSocket, WebSocketDisconnect

from skilljudge.core.errors import InputError
from skilljudge.sandbox.process import in_thread
from skilljudge.sandbox.redact import Secrets
from skilljudge.service.datasets import Dataset, ServedTask
from skilljudge.service.messages import SandboxRequest, parse
from skilljudge.service.providers import Attached, attach, credentials, provider_in_headers
from skilljudge.service.settings import TOKEN, Refusal, Settings

log = logging.getLogger("uvicorn.error")  # the server's own log, whatever its level

Operation = Callable[[ServedTask, Attached, Settings], Awaitable[dict[str, Any]]]

_REQUEST_SECONDS = 60
_QUIET_SECONDS = 60
_ERROR_LENGTH = 2000
# A client that lost its socket may ask again while the first verifier is still at work.
_in_use: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Stream:
    def __init__(self, socket: WebSocket, settings: Settings) -> None:
        self._socket, self._settings = socket, settings
        self._subject = socket.url.path
        self._is_connected = True
        self._secrets = Secrets()
        self._secrets.learn_given({TOKEN: settings.token or "", **settings.task_env})

    async def serve(self, operation: Operation) -> None:
        await self._socket.accept()
        try:
            result = await self._work(await self._request(), operation)
        except WebSocketDisconnect:
            return
        except InputError as error:
            await self._fail(str(error))
        except Exception as error:  # a traceback would go to the log as it is, with any key in it
            await self._fail(f"{type(error).__name__}: {error}")
        else:
            outcome = result.get("status") or result["verifier_error"] or f"reward {result['reward']:g}"
            log.info("%s: %s", self._subject, self._secrets.scrub(outcome))
            await self._send("result", result)
        if self._is_connected:
            with suppress(WebSocketDisconnect):
                await self._socket.close()

    async def _request(self) -> SandboxRequest:
        try:
            message = await asyncio.wait_for(self._socket.receive(), _REQUEST_SECONDS)
        except TimeoutError:
            raise Refusal(f"no request came within {_REQUEST_SECONDS} s") from None
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return parse(SandboxRequest, message.get("bytes") or (message.get("text") or "").encode())

    async def _work(self, request: SandboxRequest, operation: Operation) -> dict[str, Any]:
        provider = request.sandbox_provider or provider_in_headers(self._socket.headers)
        self._secrets.learn({"secret": credentials(provider)})
        dataset = Dataset(self._settings, request.dataset or self._socket.query_params.get("dataset"))
        served = await in_thread(lambda: dataset.task(request.task_id))
        self._subject += f" {served.task.id} in {request.instance_id}"
        attached = attach(self._settings, provider, request.instance_id)
        reporting = asyncio.create_task(self._report(f"Working on {served.task.id} in {request.instance_id}"))
        try:
            async with _in_use.setdefault(request.instance_id, asyncio.Lock()), attached as sandbox:
                sandbox.image = replace(sandbox.image, is_built=served.is_built)
                return await operation(served, sandbox, self._settings)
        finally:
            reporting.cancel()

    async def _report(self, line: str) -> None:
        """The client gives up on a stream that stays silent."""
        while True:
            await self._send("message", line)
            await asyncio.sleep(_QUIET_SECONDS)

    async def _fail(self, cause: str) -> None:
        cause = " ".join(self._secrets.scrub(cause).split())[:_ERROR_LENGTH]
        log.warning("%s: %s", self._subject, cause)
        await self._send("error", cause)

    async def _send(self, kind: str, data: object) -> None:
        """Work goes on to its end without its client, so that nothing is left running in a sandbox."""
        try:
            if self._is_connected:
                await self._socket.send_text(json.dumps({"type": kind, "data": self._scrubbed(data)}))
        except WebSocketDisconnect:
            self._is_connected = False

    def _scrubbed(self, data: object) -> object:
        if isinstance(data, dict):
            return {key: self._scrubbed(value) for key, value in data.items()}
        return self._secrets.scrub(data) if isinstance(data, str) else data
