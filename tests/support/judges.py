"""A scripted judge on loopback that speaks both providers' protocols.

    with LoopbackJudge() as judge:            # passes everything, with real quotes
        judge.point_at(monkeypatch)           # or: env = judge.environment
        ... --judge anthropic:any, or openai:any ...
        judge.requests                        # an `Asked` for each request

`LoopbackJudge(answer)` calls `answer(asked)` for each request. It returns a list of verdicts (see `passes`, `fails`),
a string to send as the reply's text, `Stopped(...)`, `Http(...)`, or `DROP`. `judge.answer` can be replaced.
"""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler

from tests.support import mock_model
from tests.support.server import ScriptedModel

DROP = object()  # hang up without a reply


@dataclass
class Http:
    """A raw response. A body of bytes is sent as it is."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Stopped:
    """A reply that ended for another reason than being complete: "cut_off" or "refused"."""

    why: str
    text: str = ""


@dataclass
class Asked:
    """One request, as the judge model reads it."""

    protocol: str
    body: dict
    headers: dict = field(default_factory=dict)

    @cached_property
    def prompt(self):
        return mock_model.user_text(self.body)

    @property
    def characters(self):
        """All the text that was sent, the system prompt included."""
        system = self.body.get("system") or self.body["messages"][0]["content"]
        return len(system) + len(self.prompt)

    @property
    def assertions(self):
        """Each assertion's text, by id."""
        return dict(re.findall(r'<assertion id="([^"]*)">(.*?)</assertion>', self.prompt, re.S))

    @property
    def statements(self):
        """The texts, by id, that it is asked how to read."""
        return dict(re.findall(r'<statement id="([^"]*)">(.*?)</statement>', self.prompt, re.S))

    @property
    def is_second_ask(self):
        return "was not accepted" in self.prompt.rpartition("</transcript>")[2]

    def forbids(self, id):
        return f"\n{id} is a prohibition." in self.prompt.rpartition("</transcript>")[2]

    @cached_property
    def quote(self):
        """Something that the agent really wrote: the longest line of its last message, else of a call or file."""
        for tag in ("agent_said", "agent_call", "agent_file"):
            if texts := list(filter(None, re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", self.prompt, re.S))):
                line = max(texts[-1].splitlines(), key=len).strip()
                return line if len(line) <= 160 else line[:160].rpartition(" ")[0] or line
        return ""


def verdict(id, verdict, *quotes, basis=None, reason="scripted"):
    basis = basis or ("quote" if quotes else "absence")
    return {"id": id, "reason": reason, "basis": basis, "quotes": list(quotes), "verdict": verdict}


def passes(asked, id):
    """A pass with the proof that it needs."""
    return verdict(id, "pass") if asked.forbids(id) else verdict(id, "pass", asked.quote)


def fails(asked, id):
    """A fail with the proof that it needs."""
    return verdict(id, "fail", asked.quote) if asked.forbids(id) else verdict(id, "fail")


def pass_all(asked):
    return [passes(asked, id) for id in asked.assertions]


def fail_all(asked):
    return [fails(asked, id) for id in asked.assertions]


def error(status, message="scripted error", code=None, **headers):
    kind = mock_model.ERRORS.get(status, mock_model.ERRORS[500])[0]
    body = {"type": "error", "error": {"type": kind, "message": message, "code": code}}
    return Http(status, body, {name.replace("_", "-"): str(value) for name, value in headers.items()})


def response_to(asked, answer):
    """An answer as the protocol's response. Each reply used 1,100 input tokens, 1,000 of them cached, and 20 more."""
    if isinstance(answer, Http):
        return answer
    text = answer.text if isinstance(answer, Stopped) else answer
    step = {"text": text if isinstance(text, str) else json.dumps({"verdicts": text})}
    body = (mock_model.anthropic if asked.protocol == "anthropic" else mock_model.chat)(step, 0, asked.body)
    if isinstance(answer, Stopped) and asked.protocol == "anthropic":
        body["stop_reason"] = {"cut_off": "max_tokens", "refused": "refusal"}[answer.why]
    elif isinstance(answer, Stopped):
        body["choices"][0]["finish_reason"] = {"cut_off": "length", "refused": "content_filter"}[answer.why]
    return Http(200, body)


class JudgeHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_POST(self):
        raw = self.read_body()
        if len(raw) < int(self.headers.get("Content-Length", 0)):  # the client was killed
            self.close_connection = True
        elif not self.path.endswith(("/messages", "/chat/completions")):
            self.send(error(404))
        else:
            asked = Asked("anthropic" if self.path.endswith("/messages") else "openai", json.loads(raw), self.headers)
            answer = self.server.judge.respond(asked)
            self.close_connection = answer is DROP
            if answer is not DROP:
                self.send(response_to(asked, answer))

    def send(self, response):
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


class LoopbackJudge(ScriptedModel):
    def __init__(self, answer=pass_all, delay=0.0, handler=JudgeHandler):
        super().__init__(handler=handler)
        self.server.judge = self
        self.answer, self.delay = answer, delay
        self.in_flight = self.most_in_flight = 0
        self._asked = []
        self._lock = threading.Lock()

    @property
    def requests(self):
        return self._asked

    @property
    def sent(self):
        return "\n".join(asked.prompt for asked in self.requests)

    @property
    def environment(self):
        return {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def point_at(self, monkeypatch):
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        return self

    def respond(self, asked):
        with self._lock:
            self._asked.append(asked)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self.delay)
            return self.answer(asked)
        finally:
            with self._lock:
                self.in_flight -= 1
