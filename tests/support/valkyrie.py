"""A running service, and a client written from Valkyrie's contract. It shares no code with the service."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from websockets.sync.client import connect

LARGEST = 10 * 1024 * 1024
SERVE = ("skilljudge", "serve", "--port", "0")


class Failed(Exception):
    """A status other than 200, or an `error` on a stream."""


class Client:
    def __init__(self, url, log, headers):
        self.url, self._log, self.headers = url, log, headers

    def with_headers(self, headers):
        return Client(self.url, self._log, headers)

    @property
    def log(self):
        """All that the service has printed."""
        return self._log.read_text()

    def call(self, path, body=None, **query):
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query, doseq=True)}", content, self.headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                assert (answer.status, answer.url) == (200, request.full_url)
                return json.load(answer)
        except urllib.error.HTTPError as error:
            raise Failed(f"{error.code} {json.load(error)['detail']}") from None

    def socket(self, name):
        address = f"{self.url.replace('http', 'ws', 1)}/ws/{name}"
        return connect(address, additional_headers=self.headers, max_size=LARGEST, open_timeout=300, ping_timeout=None)

    def stream(self, name, request):
        with self.socket(name) as socket:
            socket.send(json.dumps(request) if isinstance(request, dict) else request)
            *lines, last = map(json.loads, socket)
        assert all(line["type"] == "message" and isinstance(line["data"], str) for line in lines)
        if last["type"] == "error":
            raise Failed(last["data"])
        assert last["type"] == "result"
        return last["data"]

    def set_up(self, task_id, instance_id, provider, dataset=None):
        return self.stream("setup-task", sandbox_request(task_id, instance_id, provider, dataset))

    def evaluate(self, task_id, instance_id, provider, dataset=None):
        return self.stream("evaluate-instance", sandbox_request(task_id, instance_id, provider, dataset))

    def score(self, results, dataset=None):
        return self.call("/final-score/", {"evaluation_results": results, "dataset": dataset})


def sandbox_request(task_id, instance_id, provider, dataset=None):
    return {"task_id": task_id, "instance_id": instance_id, "sandbox_provider": provider, "dataset": dataset, "new": 1}


@contextmanager
def serving(command=SERVE, environment=os.environ, **variables):
    """Yields a client that has the service's token."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("ab") as output:
        log = Path(output.name)
        process = subprocess.Popen(
            [sys.executable, "-m", *command],
            env={**environment, **{name: str(value) for name, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        try:
            deadline = time.monotonic() + 120
            while not (address := re.search(r"http://127\.0\.0\.1:\d+(?=\s)", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            token = variables.get("SKILLJUDGE_SERVE_TOKEN")
            yield Client(address[0], log, {"Authorization": f"Bearer {token}"} if token else {})
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in log.read_text(), log.read_text()
