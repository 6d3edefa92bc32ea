"""Grading one machine check on a small transcript, and an npm registry on loopback."""

import io
import json
import tarfile
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from skilljudge.checks.machine import machine_checks
from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache
from skilljudge.core.scenario import GradingContext
from skilljudge.transcripts.extract.extraction import extract, read_facts
from skilljudge.transcripts.read import answer_transcript
from tests.support.scenarios import make_scenario
from tests.support.streams import CWD, call, claude_stream


def fence(language, code, above=""):
    return f"{above}\n\n```{language}\n{code.strip()}\n```\n\n"


def write(path, content):
    return call("Write", {"file_path": f"{CWD}/{path}", "content": content}, "File created")


def shell(command, output="", error=False):
    return call("Bash", {"command": command}, output, error)


def facts_of(work):
    """From a plain answer, from files by their paths, or from the steps of a stream."""
    if isinstance(work, str):
        return extract(answer_transcript(work))
    steps = [write(*file) for file in work.items()] if isinstance(work, dict) else work
    with tempfile.TemporaryDirectory() as folder:
        return read_facts(claude_stream(Path(folder, "stream.jsonl"), *steps))


def grade(check, work, *, scenario=None, skills=(), cache=None, workspace=None, **settings):
    """`check` is a `machine_checkable` string or a rule. Evidence is held to being the transcript's own text."""
    key = "machine_checkable" if isinstance(check, str) else "checks"
    scenario = make_scenario(**{key: [check], **(scenario or {})})
    config, facts = Config(**settings), facts_of(work)
    (made,) = machine_checks(scenario, config)
    outcome = made.grader.grade(GradingContext(scenario, facts, config, cache or Cache(None), tuple(skills), workspace))
    for evidence in outcome.evidence:
        assert facts.events[evidence.event].text[evidence.start : evidence.end] == evidence.quote
    assert outcome.status != "pass" or outcome.evidence or outcome.by_absence
    return outcome


def quotes(outcome):
    return [evidence.quote for evidence in outcome.evidence]


@contextmanager
def npm_registry(packages):
    """Serves each package, given as its files, at version 1.2.3. Yields its address and the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(path := unquote(self.path)[1:])
            name = path.removesuffix("/-/package.tgz")
            body = (
                b"{}"
                if name not in packages
                else _listing(name, url)
                if name == path
                else _packed(name, packages[name])
            )
            self.send_response(200 if name in packages else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield url, asked
        finally:
            server.shutdown()


def _listing(name, url):
    version = {"name": name, "version": "1.2.3", "dist": {"tarball": f"{url}/{name}/-/package.tgz"}}
    return json.dumps({"name": name, "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": version}}).encode()


def _packed(name, files):
    manifest = {"name": name, "version": "1.2.3", **files.get("package.json", {})}
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in {**files, "package.json": json.dumps(manifest)}.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()
