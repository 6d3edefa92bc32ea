"""Mocked HTTP, and no other network, for the child process.

The seam is the socket, so every client library runs unchanged: each connection is led to a server in this process,
which answers from the mocks.
"""

import json
import re
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

Mock = dict[str, Any]

_LOOPBACK = "127.0.0.1"
_PORTS = {"http": 80, "https": 443}
_TLS_HELLO = b"\x16"


def mock_network(mocks: list[Mock], requests: list[str], refused: list[str]) -> None:
    """From now on, answer from the mocks. What was answered goes in `requests`, and all else in `refused`."""
    server = _Server(mocks, requests, refused)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    ports = {*_PORTS.values(), *(_port(urlsplit(mock["url"])) for mock in mocks)}
    names: dict[Any, str] = {}  # the host last looked up for each port, to name it in a refusal
    resolve = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        found = resolve(_LOOPBACK, port, socket.AF_INET, type, proto)
        names[found[0][4][1]] = host.decode() if isinstance(host, bytes) else host
        return found

    def redirected(connect: Callable[[socket.socket, Any], Any]) -> Callable[[socket.socket, Any], Any]:
        def call(self: socket.socket, address: Any) -> Any:
            is_web = self.family == socket.AF_INET and self.type == socket.SOCK_STREAM and address[1] in ports
            return connect(self, server.server_address if is_web else address)

        return call

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            if (address := arguments[1]) not in (None, server.server_address):
                place = f"{names.get(address[1]) or address[0]}:{address[1]}" if type(address) is tuple else address
                refused.append(f"a connection to {place}")
                raise ConnectionRefusedError(f"skilljudge refused {refused[-1]}")
        elif event == "socket.gethostbyname":
            refused.append(f"a look-up of {arguments[0]}")
            raise socket.gaierror(f"skilljudge refused {refused[-1]}")

    client, wrap_socket, wrap_bio = _anonymous(False), ssl.SSLContext.wrap_socket, ssl.SSLContext.wrap_bio

    def unverified(wrap: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, *given, **named: wrap(self if named.get("server_side") else client, *given, **named)

    patches: list[tuple[Any, str, Any]] = [
        (socket, "getaddrinfo", getaddrinfo),
        (socket, "gethostbyname", lambda _host: _LOOPBACK),
        (socket.socket, "connect", redirected(socket.socket.connect)),
        (socket.socket, "connect_ex", redirected(socket.socket.connect_ex)),
        (ssl.SSLContext, "wrap_socket", unverified(wrap_socket)),
        (ssl.SSLContext, "wrap_bio", unverified(wrap_bio)),
    ]
    for owner, name, patch in patches:
        setattr(owner, name, patch)
    sys.addaudithook(guard)


def _anonymous(server: bool) -> ssl.SSLContext:
    """TLS with no certificate, so that none need be made or trusted. Both its ends are in this process."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("aNULL:ALL:@SECLEVEL=0")
    return context


def _port(url: SplitResult) -> int:
    return url.port or _PORTS[url.scheme]


def _fits(mock: Mock, method: str, url: SplitResult) -> bool:
    wanted = urlsplit(mock["url"])
    query = parse_qsl(url.query, keep_blank_values=True)
    return (
        (mock.get("method") or method).upper() == method
        and (wanted.scheme, _port(wanted)) == (url.scheme, _port(url))
        and _like(wanted.hostname or "", url.hostname or "")
        and _like(unquote(wanted.path or "/"), unquote(url.path))
        and all(
            any(name == other and _like(pattern, value) for other, value in query)
            for name, pattern in parse_qsl(wanted.query, keep_blank_values=True)
        )
    )


def _like(pattern: str, text: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL) is not None


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, mocks: list[Mock], requests: list[str], refused: list[str]) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.mocks, self.requests, self.refused, self.tls = mocks, requests, refused, _anonymous(True)

    def finish_request(self, request: Any, client_address: Any) -> None:
        if request.recv(1, socket.MSG_PEEK) != _TLS_HELLO:
            return super().finish_request(request, client_address)
        with self.tls.wrap_socket(request, server_side=True) as secured:
            return super().finish_request(secured, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """The subject may hide the failure, and must not be graded on it."""
        if not isinstance(error := sys.exception(), ConnectionError | ssl.SSLEOFError):
            self.refused.append(f"a request that could not be answered ({error})")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def _answer(self) -> None:
        self._read_body()
        scheme = "https" if isinstance(self.connection, ssl.SSLSocket) else "http"
        url = f"{scheme}://{self.headers['Host']}{self.path}" if self.path.startswith("/") else self.path
        fitting = (mock for mock in self.server.mocks if "://" in url and _fits(mock, self.command, urlsplit(url)))
        if (mock := next(fitting, None)) is None:
            self.server.refused.append(f"{self.command} {url}")
            return
        status = mock.get("status", 200)
        self.server.requests.append(f"{self.command} {url}: {'dropped' if mock.get('drop') else status}")
        if mock.get("drop"):
            return
        body = (json.dumps(mock["json"]) if "json" in mock else mock.get("body", "")).encode()
        own = {name.title(): value for name, value in mock.get("headers", {}).items()}
        kind = "application/json" if "json" in mock else "text/plain; charset=utf-8"
        self.send_response_only(status)
        for name, value in {"Content-Type": kind, **own, "Content-Length": len(body), "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" or status in (204, 304) else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = _answer

    def _read_body(self) -> None:
        """To close with a body unread would reset the connection."""
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            self.rfile.read(size + 2)
        self.rfile.readline()

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.server.refused.append(f"a request that could not be answered ({message})")
