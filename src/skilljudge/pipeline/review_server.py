"""`review --web`: the report on loopback, with a way to save decisions.

Other users of the machine and pages of other sites can reach loopback too. So every path starts with a token, which a
cookie would give away to other ports; a request must name this machine as its host; and only our own page may write.
"""

import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlencode

import orjson
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from skilljudge.core.errors import InputError
from skilljudge.core.events import Evidence
from skilljudge.core.results.decisions import Verdict
from skilljudge.core.results.records import TrialResult
from skilljudge.pipeline.calibrate import current_calibrations
from skilljudge.pipeline.review import Item, Review
from skilljudge.reports.formats import load_report
from skilljudge.reports.html.links import check_id, trial_id
from skilljudge.reports.html.page import render
from skilljudge.reports.html.proof import proof
from skilljudge.reports.html.transcript import selected
from skilljudge.reports.report import Report, publishable

_LARGEST_REQUEST = 1_000_000  # bytes
_HOSTS = ("127.0.0.1", "localhost")  # on any port, as one may be forwarded
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Selection(BaseModel):
    """A span of an event as the page shows it."""

    event: NonNegativeInt
    start: NonNegativeInt
    end: NonNegativeInt


class _Overruling(BaseModel):
    trial: str
    check: str
    verdict: Verdict
    reason: Annotated[str, Field(max_length=2_000)] = ""
    quote: _Selection | str = ""


class _Reply(NamedTuple):
    status: HTTPStatus
    body: str
    media_type: str = "text/plain"


class ReviewServer(ThreadingHTTPServer):
    """A browser keeps idle connections open, so each has a thread. They take turns at the run."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.token = secrets.token_urlsafe(24)
        self.turn = threading.Lock()
        self.decided: set[Item] = set()
        self._load()
        super().__init__((_HOSTS[0], 0), _Handler)

    def address_of(self, scenario: str | None = None, check: str | None = None) -> str:
        place = {name: publishable(id) for name, id in (("scenario", scenario), ("check", check)) if id}
        fragment = "#" + urlencode(place, safe="/") if place else ""
        return f"http://{_HOSTS[0]}:{self.server_port}/{self.token}/{fragment}"

    def server_close(self) -> None:
        with self.turn:  # a decision that is being saved is saved whole
            super().server_close()

    def page(self) -> str:
        self._load()
        return render(self._report, served=True)

    def proof_of(self, id: str) -> str:
        return orjson.dumps(proof(self._report, self._trial(id))).decode()

    def decide(self, overruling: _Overruling) -> None:
        trial = self._trial(overruling.trial)
        check = next((one for one in trial.checks if check_id(one.id, one.text) == overruling.check), None)
        if check is None:
            raise InputError("this trial no longer has that check. Reload the page.")
        item = Item(trial.key, check.id, check.text)
        self.review.refresh()
        self.review.check(item)
        if self.review.trials[trial.key].transcript_digest != trial.transcript_digest:
            raise InputError("this trial has been run again since the page was loaded. Reload the page.")
        self.review.decide(item, overruling.verdict, self._quote(item, overruling.quote), overruling.reason)
        self.decided.add(item)

    def _quote(self, item: Item, quote: _Selection | str) -> Evidence | str:
        if isinstance(quote, str):
            return quote.strip()
        events = self.review.facts(item).events
        evidence = selected(events[quote.event], quote.start, quote.end) if quote.event < len(events) else None
        if evidence is None or not evidence.quote.strip():
            raise InputError("that selection is not in the transcript")
        return evidence

    def _load(self) -> None:
        config = self.review.config
        path = str(self.review.run.path)
        self._report: Report = load_report(config, path, None, lambda judge: current_calibrations(config, judge))
        self._trials = {trial_id(trial): trial for trial in self._report.trials}

    def _trial(self, id: str) -> TrialResult:
        if id not in self._trials:
            raise InputError("the run no longer has this trial. Reload the page.")
        return self._trials[id]


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        try:
            reply = self._refusal() or self._answer()
        except InputError as error:
            reply = _Reply(HTTPStatus.BAD_REQUEST, publishable(str(error)))
        except OSError as error:
            reply = _Reply(HTTPStatus.INTERNAL_SERVER_ERROR, publishable(str(error)))
        body = reply.body.encode()
        self.send_response(reply.status)
        headers = {**_HEADERS, "Content-Type": f"{reply.media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the reader has gone on to another page
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def _refusal(self) -> _Reply | None:
        host = self.headers.get("Host", "")
        token = self.path.removeprefix("/").partition("/")[0]
        if host.partition(":")[0] not in _HOSTS or not secrets.compare_digest(
            token.encode(), self.server.token.encode()
        ):
            return _Reply(HTTPStatus.FORBIDDEN, "Open the whole address that `skilljudge review --web` printed.")
        origin = self.headers.get("Origin")
        if origin != f"http://{host}" and (origin or self.command == "POST"):
            return _Reply(HTTPStatus.FORBIDDEN, "Only the review's own page may ask for that.")
        return None

    def _answer(self) -> _Reply:
        route = self.path.partition("?")[0].split("/")[2:]
        match self.command, route:
            case "GET", [""]:
                with self.server.turn:
                    return _Reply(HTTPStatus.OK, self.server.page(), "text/html")
            case "GET", ["proof", id]:
                with self.server.turn:
                    return _Reply(HTTPStatus.OK, self.server.proof_of(id), "application/json")
            case "POST", ["decide"]:
                overruling = self._overruling()
                with self.server.turn:
                    self.server.decide(overruling)
                return _Reply(HTTPStatus.OK, "Saved.")
        return _Reply(HTTPStatus.NOT_FOUND, "There is no such page. The report's address ends in a slash.")

    def _overruling(self) -> _Overruling:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            raise InputError(f"a decision may have up to {_LARGEST_REQUEST:,} bytes")
        try:
            return _Overruling.model_validate_json(self.rfile.read(int(length)))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(": ".join([*map(str, first["loc"][:1]), first["msg"]])) from None

    def log_message(self, format: str, *args: Any) -> None:
        """A log of requests would spell out the token again and again."""
