"""Who may use the service: whoever has the token; with none set, programs on this machine."""

from hmac import compare_digest

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from skilljudge.service.settings import TOKEN, is_loopback

_OPEN_PATHS = ("/health", "/version")


class Access:
    """ASGI middleware, so that no route can be added without it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] in _OPEN_PATHS
        objection = None if is_open else self._objection(HTTPConnection(scope))
        if objection is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            socket = WebSocket(scope, receive, send)
            await socket.accept()
            await socket.close(WS_1008_POLICY_VIOLATION, objection)
        else:
            await JSONResponse({"detail": objection}, 401)(scope, receive, send)

    def _objection(self, connection: HTTPConnection) -> str | None:
        if self._token is None:
            if _is_local_program(connection):
                return None
            return f"with no {TOKEN} set, only programs on the service's own machine are answered"
        for header in ("authorization", "x-descope-api-key"):
            given = connection.headers.get(header, "").encode("latin-1")
            if given[:7].lower() == b"bearer ":
                given = given[7:]
            if compare_digest(given.strip(), self._token.encode()):
                return None
        return "the token is missing or wrong. Send it as `Authorization: Bearer TOKEN`"


def _is_local_program(connection: HTTPConnection) -> bool:
    """A web page reaches loopback too, through its visitor's browser. It names an origin, or a host of its own."""
    is_near = connection.client is not None and is_loopback(connection.client.host)
    return is_near and is_loopback(connection.url.hostname or "") and "origin" not in connection.headers
