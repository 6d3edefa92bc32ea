"""Daytona's sandboxes, through the two API clients of its SDK. The SDK's own front hides where a request goes."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import daytona_api_client_async as control
import daytona_toolbox_api_client_async as toolbox
from pydantic import ValidationError

from skilljudge.core.errors import InputError
from skilljudge.service.remote import RemoteSandbox, remote_sandbox
from skilljudge.service.settings import Settings, origin

_ANSWER_SECONDS = 60.0


@asynccontextmanager
async def daytona_sandbox(settings: Settings, instance_id: str, key: str, address: str) -> AsyncIterator[RemoteSandbox]:
    async def only_listed(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Every request passes here: those to the address that Daytona gives for a sandbox, and redirected ones."""
        settings.require_listed(origin(str(request.url), "Daytona's address"))
        return await send(request)

    async def shell(script: bytes, seconds: int) -> str:
        file = f"/tmp/skilljudge-{secrets.token_hex(8)}"  # as a command line could not hold it
        await toolbox.FileSystemApi(tools).upload_file(file, script, _request_timeout=float(seconds))
        request = toolbox.ExecuteRequest(command=f"/bin/sh -c 'exec <{file}; rm {file}; exec /bin/sh'", timeout=seconds)
        answer = await toolbox.ProcessApi(tools).execute_command(request, _request_timeout=seconds + _ANSWER_SECONDS)
        return answer.result

    settings.require_listed(origin(address, "DAYTONA_API_URL"))
    authorization = ("Authorization", f"Bearer {key}")
    try:
        async with aiohttp.ClientSession(middlewares=[only_listed], trust_env=True) as session:
            api = control.ApiClient(control.Configuration(host=address.rstrip("/")), *authorization)
            api.rest_client.pool_manager = session
            found = await control.SandboxApi(api).get_sandbox(instance_id, _request_timeout=_ANSWER_SECONDS)
            host = f"{found.toolbox_proxy_url.rstrip('/')}/{found.id}"
            tools = toolbox.ApiClient(toolbox.Configuration(host=host), *authorization)
            tools.rest_client.pool_manager = session
            async with remote_sandbox(shell) as sandbox:
                yield sandbox
    except (control.ApiException, toolbox.ApiException) as error:
        raise InputError(f"Daytona answered {error.status} {error.reason}: {error.body}") from None
    except ValidationError:  # its text would quote the answer, which holds the sandbox's variables
        raise InputError("Daytona's answer is not in the form that its SDK expects") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise InputError(f"Daytona did not answer: {str(error) or 'it took too long'}") from None
