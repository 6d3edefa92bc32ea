"""The scripted model on loopback, as a context manager."""

import copy
import json
import threading
from http.server import ThreadingHTTPServer

from tests.support.mock_model import Handler, Script


class _Recording(Script):
    def __init__(self, threads):
        super().__init__(copy.deepcopy(threads))
        self.requests = []

    def log(self, **record):
        if "body" in record:
            self.requests.append(record)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class ScriptedModel:
    """Serves a script of `mock_model`, and keeps the requests that it got."""

    def __init__(self, threads=(), handler=Handler):
        self.server = _Server(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.play(threads)

    def play(self, threads):
        """Start over with a new script."""
        self.server.script = _Recording(list(threads))

    @property
    def requests(self):
        return self.server.script.requests

    @property
    def sent(self):
        """Everything that was sent to it, as one text to search."""
        return json.dumps([request["body"] for request in self.requests], ensure_ascii=False)

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
