"""Modal's sandboxes, through its SDK."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import modal
from modal.config import config
from modal.exception import Error

from skilljudge.core.errors import InputError
from skilljudge.service.remote import RemoteSandbox, remote_sandbox
from skilljudge.service.settings import Settings, origin

_ANSWER_SECONDS = 60
_CHUNK_BYTES = 1024 * 1024


@asynccontextmanager
async def modal_sandbox(
    settings: Settings, instance_id: str, token_id: str, secret: str
) -> AsyncIterator[RemoteSandbox]:
    async def shell(script: bytes, seconds: int) -> str:
        async with asyncio.timeout(seconds + _ANSWER_SECONDS):  # the SDK tries some calls again without end
            process = await found.exec.aio("/bin/sh", timeout=seconds, text=False)
            for start in range(0, len(script), _CHUNK_BYTES):
                process.stdin.write(script[start : start + _CHUNK_BYTES])
                await process.stdin.drain.aio()
            process.stdin.write_eof()
            await process.stdin.drain.aio()
            printed: bytes = await process.stdout.read.aio()
        return printed.decode(errors="replace")

    for address in config["server_url"].split(","):
        settings.require_listed(origin(address.strip(), "MODAL_SERVER_URL"))
    try:
        async with await modal.Client.from_credentials.aio(token_id, secret) as client:
            found = modal.Sandbox.from_id(instance_id, client=client)
            try:
                async with remote_sandbox(shell) as sandbox:
                    yield sandbox
            finally:
                await found.detach.aio()  # type: ignore[no-untyped-call]
    except Error as error:
        raise InputError(f"Modal answered with {type(error).__name__}: {error}") from None
    except TimeoutError:
        raise InputError("Modal did not answer: it took too long") from None
