"""Runs commands, and keeps what they gave with only times and temporary paths made constant.

Each command is `python -m skilljudge` in a fork of this process, which has done the imports: it costs a tenth of a new
interpreter, and no state passes from one command to the next.
"""

import gc
import importlib
import json
import multiprocessing
import os
import re
import shlex
import shutil
import sys
import zlib
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.support.forks import modules_to_import_ahead, run_skilljudge, start_afresh
from tests.support.judges import JudgeHandler, LoopbackJudge, fails, passes

JUDGE_PORT = 18421
COMMAND_SECONDS = 300
FORK = multiprocessing.get_context("fork")

# No agent CLI or compiler of the machine's is on the path.
PROGRAMS = "sh bash cat env git bwrap mkdir cp rm chmod sleep true".split()  # noqa: SIM905

TIMED_KEY = re.compile(r"seconds|latency|_ms$|^duration")
ALWAYS_VARIES = [
    (r"\d\d? [A-Z][a-z]{2} \d{4}, \d\d:\d\d UTC", "<now>"),
    (r"<scratch>/tmp/[\w.-]+(/tmp\w{8})?", "<temporary>"),
]
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?")
STARTED = f"{datetime.now(UTC):%Y-%m-%dT%H:%M}"
DURATION = re.compile(r"\b\d+(\.\d+)? ?(ms|s)\b")


@cache
def import_ahead():
    for name in modules_to_import_ahead():
        with suppress(Exception):  # the command that needs it will say so
            importlib.import_module(name)
    gc.freeze()


@contextmanager
def scripted_judge(scratch):
    """A judge whose verdicts are arbitrary but always the same. It has a process of its own, as threads do not fork."""

    def answer(asked):
        with (scratch / "asked.jsonl").open("ab", buffering=0) as log:
            log.write(json.dumps(asked.body).encode() + b"\n")
        verdicts = []
        for id, text in asked.assertions.items():
            decide = passes if zlib.crc32(f"{text}{asked.quote}".encode()) % 4 else fails
            verdicts.append(decide(asked, id))
        return verdicts

    with ThreadingHTTPServer(("127.0.0.1", JUDGE_PORT), JudgeHandler) as server:
        server.judge = LoopbackJudge(answer)
        process = FORK.Process(target=server.serve_forever, daemon=True)
        process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def unless_earlier(timestamp):
    """A time from before the guard started came from an input, and is compared."""
    return timestamp[0] if timestamp[0].replace(" ", "T") < STARTED else "<now>"


def without_times(value, timed=False):
    """The value, with the durations and the digests of a launch's metadata, which holds them, made constant."""
    if isinstance(value, dict):
        return {
            key: "<digest>" if key == "transcript_digest" else without_times(item, timed or bool(TIMED_KEY.search(key)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [without_times(item, timed) for item in value]
    if isinstance(value, str):
        return DURATION.sub("<time>", value).replace(f"{datetime.now(UTC):%Y-%m-%d}", "<today>")
    return "<time>" if timed and isinstance(value, float) else value


class Recorder:
    def __init__(self, inputs, scratch, part):
        self.inputs, self.scratch = inputs, scratch
        self.folder = scratch / part
        self.project = self.folder
        self.cases = {}
        self.timed = False
        for folder in (self.folder, scratch / "bin", scratch / "home", scratch / "tmp"):
            folder.mkdir(exist_ok=True)
        for name in PROGRAMS:
            if (found := shutil.which(name)) and not (scratch / "bin" / name).exists():
                (scratch / "bin" / name).symlink_to(found)

    def enter(self, name, *, timed=False):
        """Work in a fresh copy of an input folder. `timed` says that its commands measure how long things take."""
        self.project = self.folder / name
        self.timed = timed
        shutil.copytree(self.inputs / name, self.project)

    def files(self, pattern):
        return sorted(str(path.relative_to(self.project)) for path in self.project.glob(pattern) if path.is_file())

    def run(self, line, input=""):
        """Record one command: its exit code, its two streams, and what it asked the judge."""
        return self._keep(line, self._in_a_fork(lambda: run_skilljudge(shlex.split(line)), input))

    def call_on_each(self, function, arguments):
        """Record what a function of the public API gives for each argument. They share one fork, to save time."""

        def calls():
            import skilljudge

            for argument in arguments:
                try:
                    given = getattr(skilljudge, function)(argument)
                except skilljudge.InputError as error:
                    given = {"InputError": str(error)}
                print(json.dumps(given))

        case = self._in_a_fork(calls, "")
        for argument, given in zip(arguments, case.pop("stdout"), strict=False):
            self._keep(f"{function}({argument})", given)
        self._keep(f"calls of {function}", case)

    def _in_a_fork(self, work, input):
        streams = [self.scratch / name for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input)
        asked = self.scratch / "asked.jsonl"
        asked.write_text("")
        import_ahead()
        process = FORK.Process(target=self._work_in_the_project, args=(work, streams))
        process.start()
        process.join(COMMAND_SECONDS)
        process.kill()
        process.join()
        return {
            "exit": process.exitcode,
            "stdout": self._read(streams[1]),
            "stderr": self._read(streams[2]),
            "judge": [json.loads(body) for body in sorted(self._constant(asked.read_text()).splitlines())],
        }

    def both(self, line):
        """Record a command's JSON and its text. A `{}` in the line tells their folders apart."""
        self.run(line.replace("{}", "json") + " --json")
        self.run(line.replace("{}", "text"))

    def keep_files(self, pattern):
        """Record which files there are, and what each holds."""
        names = self.files(pattern)
        self._keep(f"names of {pattern}", "\n".join(names))
        for name in names:
            self._keep(f"file {name}", self._read(self.project / name))

    def _keep(self, name, value):
        name = f"{self.project.name}: {name}"
        while name in self.cases:
            name += " (again)"
        self.cases[name] = without_times(value) if self.timed else value
        return self.cases[name]

    def _read(self, file):
        text = self._constant(file.read_text(encoding="utf-8", errors="backslashreplace"))
        with suppress(ValueError):
            return json.loads(text)
        with suppress(ValueError):
            return [json.loads(line) for line in text.split("\n") if line] or text
        return text

    def _constant(self, text):
        text = text.replace(str(self.scratch), "<scratch>").replace(sys.prefix, "<venv>")
        for pattern, name in ALWAYS_VARIES:
            text = re.sub(pattern, name, text)
        return TIMESTAMP.sub(unless_earlier, text)

    def _work_in_the_project(self, work, streams):
        os.chdir(self.project)
        variables = {
            "HOME": str(self.scratch / "home"),
            "TMPDIR": str(self.scratch / "tmp"),
            "PATH": f"{self.scratch / 'bin'}{os.pathsep}{Path(sys.executable).parent}",
            "LANG": "C.UTF-8",
            "COLUMNS": "120",
            "DO_NOT_TRACK": "1",
            "HF_HUB_OFFLINE": "1",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{JUDGE_PORT}/v1",
        }
        start_afresh(variables, streams)
        work()
