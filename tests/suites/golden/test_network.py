"""Mocked hosts are under `.test`, which names nothing. What must be refused is aimed at a server of the test's own."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skilljudge.sandbox.confine import BACKENDS
from tests.support.environment import need
from tests.support.golden import call, function

CLIENTS = """
    import asyncio, json, urllib.request
    import httpx2, requests

    async def later(url):
        async with httpx2.AsyncClient() as client:
            return (await client.get(url)).json()

    def f(url):
        return [
            requests.get(url).json(),
            requests.post(url, data=iter([b"x" * 200_000])).json(),
            json.load(urllib.request.urlopen(url)),
            httpx2.post(url, json={}).json(),
            asyncio.run(later(url)),
        ]
"""
FETCH = """
    import http.client, urllib.parse

    def f(requests):
        answers = []
        for method, url in requests:
            parts = urllib.parse.urlsplit(url)
            connection = http.client.HTTPConnection(parts.netloc)
            try:
                connection.request(method, f"{parts.path}?{parts.query}")
                response = connection.getresponse()
                answers.append([response.status, response.read().decode(), response.getheader("Retry-After")])
            except OSError:
                answers.append("unreachable")
        return answers
"""


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.hits += 1
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nreal")

    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        own.hits, own.url = 0, f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


@pytest.mark.parametrize("url", ["http://api.test/rates", "https://api.test:8443/rates"])
def test_every_client_is_answered_by_a_mock(url, server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", server.url)
    reply = call(function(CLIENTS), url, {"http": [{"url": url, "json": {"eur": 2}}]})
    assert (reply.problem, reply.output) == (None, [{"eur": 2}] * 5)
    assert reply.requests[0] == f"GET {url}: 200"


def test_the_first_mock_that_fits_answers():
    mocks = [
        {"url": "http://api.test/a?page=2", "body": "second"},
        {"url": "http://api.test/a", "method": "post", "status": 429, "headers": {"retry-after": 3}},
        {"url": "http://api.test/down", "drop": True},
        {"url": "http://*.test/*", "json": None},
    ]
    asked = [("GET", "/a?key=1&page=2"), ("POST", "/a"), ("GET", "/down"), ("GET", "/a?page=22")]
    reply = call(function(FETCH), [(method, f"http://api.test{path}") for method, path in asked], {"http": mocks})
    assert reply.output == [[200, "second", None], [429, "", "3"], "unreachable", [200, "null", None]]


@pytest.mark.parametrize("other_path_is_mocked", [False, True])
def test_an_unmocked_request_is_not_sent_and_is_a_problem_even_when_caught(server, other_path_is_mocked):
    mocks = [{"url": f"{server.url}/other"}] * other_path_is_mocked
    reply = call(function(FETCH), [("GET", f"{server.url}/a")], {"http": mocks})
    assert f"127.0.0.1:{server.server_port}" in reply.problem
    assert "no mock answers" in reply.problem
    assert server.hits == 0


def test_a_datagram_is_refused(server):
    source = "import socket\ndef f(port): socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', port))"
    assert "no mock answers" in call(function(source), server.server_port).problem


def test_live_sends_the_request(server):
    reply = call(function(FETCH), [("GET", f"{server.url}/a")], {"http": [{"url": f"{server.url}/a"}]}, live=True)
    assert (reply.output, server.hits) == ([[200, "real", None]], 1)


def test_with_bubblewrap_a_program_that_the_subject_starts_has_no_network(server):
    need("bwrap")
    source = """
        import subprocess, sys
        def f(url):
            return subprocess.run([sys.executable, "-c", f"import urllib.request as r; r.urlopen({url!r})"]).returncode
    """
    assert (call(function(source), server.url, backend=BACKENDS["bubblewrap"]).output, server.hits) == (1, 0)
    assert (call(function(source), server.url).output, server.hits) == (0, 1)
