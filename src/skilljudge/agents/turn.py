"""One run of an agent's program: its output recorded, its limits held."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from skilljudge.agents.base import REFUSED, Recording, Stop, Trial, failure
from skilljudge.agents.logins import Home
from skilljudge.core.files.text import MAX_TRANSCRIPT_BYTES, MEGABYTE
from skilljudge.sandbox.process import Excerpt, Running, started

GRACE_SECONDS = 5  # for a CLI to exit after its result
_TICK_SECONDS = 0.2
_QUICK_TICK_SECONDS = 0.01  # for a trial that may be decided at any line, while the next request is on its way
_REFUSALS_BORNE = 2  # a CLI may answer the first by renewing its token
_STDERR_NOISE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^\s+at .*$", re.MULTILINE)

Json = dict[str, Any]


class Progress:
    """What a CLI's events have said of the turn so far."""

    def __init__(self) -> None:
        self.result: Stop | None = None
        self.waiting = False  # on work in the background, so a result is not yet the last
        self.retrying: Stop | None = None
        self.trouble: Stop | None = None  # reported, with no work since: a success that follows it is none
        self.hopeless: Stop | None = None  # the CLI would go on, but nothing sound can come of it
        self.unfinished_replies = 0  # in a row
        self._refusals = 0

    def working(self) -> None:
        self.result = self.retrying = self.trouble = None
        self._refusals = 0

    def retry(self, reason: str, status: int | None = None) -> None:
        self.retrying = failure(reason, status)
        self._refusals = self._refusals + 1 if status in REFUSED else 0
        if self._refusals > _REFUSALS_BORNE:
            self.hopeless = self.retrying


class Pipe:
    """Messages to and from a program that keeps its input open, as JSON, one on each line."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.stdin: asyncio.WriteTransport | None = None
        self.received: asyncio.Queue[Json | None] = asyncio.Queue()

    async def send(self, message: Json) -> None:
        if self.stdin and not self.stdin.is_closing():
            self.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        return await self.received.get()

    async def close(self) -> None:
        if self.stdin:
            self.stdin.close()


Dialog = Callable[[Pipe], Awaitable[None]]


class Turn:
    def __init__(self, trial: Trial, out: Recording, home: Home, follow: Callable[[Json, Progress], None]) -> None:
        self._trial, self._out, self._home, self._follow = trial, out, home, follow
        self._progress = Progress()
        self._stderr = Excerpt(64 * 1024)
        self._unfinished = bytearray()
        self._size_before = self._size_examined = out.size
        self._heard = self._result_at = out.elapsed
        self._pipe: Pipe | None = None

    async def take(self, argv: Sequence[str], given: str | Dialog) -> Stop:
        """The program is given a text to read to its end, or is talked with for as long as it runs."""
        folders = self._home.folders
        if not isinstance(given, str):
            self._pipe = Pipe(self._progress)
        try:
            async with started(
                argv,
                cwd=folders.workspace,
                env=self._home.env,
                stdin=given.encode(errors="replace") if isinstance(given, str) else None,
                stdout=self._on_stdout,
                stderr=self._on_stderr,
                leftovers=folders.root,
            ) as running:
                cut = await (self._watch(running) if isinstance(given, str) else self._talk(running, given))
        finally:
            if self._unfinished:
                self._record(b"\n")
        return cut or self._progress.hopeless or self._result() or self._unannounced(running.exit_code)

    async def _watch(self, running: Running) -> Stop | None:
        """Wait until the program is gone, or there is a reason to end it."""
        tick = _QUICK_TICK_SECONDS if self._trial.stops_at else _TICK_SECONDS
        cut = None
        while cut is None and not running.sink_error and not await running.wait(tick):
            cut = self._reason_to_cut()
        return cut

    async def _talk(self, running: Running, dialog: Dialog) -> Stop | None:
        assert self._pipe
        self._pipe.stdin = running.stdin
        talking = asyncio.ensure_future(dialog(self._pipe))
        watching = asyncio.ensure_future(self._watch(running))
        try:
            await asyncio.wait([talking, watching], return_when=asyncio.FIRST_COMPLETED)
            if talking.done():
                talking.result()
                self._result_at = self._out.elapsed
            return await watching
        finally:
            talking.cancel()
            watching.cancel()
            await asyncio.wait([talking, watching])

    def _on_stdout(self, chunk: bytes) -> None:
        if self._out.size + len(self._unfinished) > MAX_TRANSCRIPT_BYTES // 2:
            self._progress.hopeless = Stop(
                "interrupted", f"printed more than {MAX_TRANSCRIPT_BYTES // 2 // MEGABYTE} MB"
            )
            return
        end, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._record(end + newline)
        self._unfinished += rest
        self._hear()

    def _hear(self) -> None:
        """News of yet another retry is no sign of life: some CLIs try an unreachable server for ever."""
        if not self._progress.retrying:
            self._heard = self._out.elapsed

    def _record(self, ending: bytes) -> None:
        lines = bytes(self._unfinished) + ending
        self._unfinished.clear()
        self._home.settle()  # these lines may show a token that was renewed a moment ago
        self._out.write(lines)
        for line in lines.split(b"\n"):
            self._read(line)

    def _on_stderr(self, chunk: bytes) -> None:
        self._hear()
        self._stderr.add(chunk)

    def _read(self, line: bytes) -> None:
        before = self._progress.result
        with suppress(ValueError, TypeError, AttributeError, LookupError):  # a line of any shape is still recorded
            event = orjson.loads(line)
            if self._pipe and isinstance(event, dict):
                self._pipe.received.put_nowait(event)
            self._follow(event, self._progress)
        if self._progress.result is not before:
            self._result_at = self._out.elapsed

    def _result(self) -> Stop | None:
        return None if self._progress.waiting else self._progress.result

    def _reason_to_cut(self) -> Stop | None:
        progress, now = self._progress, self._out.elapsed
        timeout, idle_timeout = self._trial.timeout, self._trial.agent.config.idle_timeout
        if progress.hopeless:
            return progress.hopeless
        if self._out.size > self._size_examined and not progress.result:
            self._size_examined = self._out.size
            if decided := self._trial.stop_if_decided(self._out):
                return decided
        if self._result() and now - self._result_at > GRACE_SECONDS:
            return self._result()
        if now > timeout:
            reason = f"timed out after {timeout:g} s"
        elif now - self._heard > idle_timeout:
            reason = f"no output for {idle_timeout:g} s"
        else:
            return None
        if progress.retrying:
            return replace(progress.retrying, ending="interrupted", reason=f"{reason}: {progress.retrying.reason}")
        return self._result() or Stop("interrupted", reason, left_state=True)

    def _unannounced(self, exit_code: int) -> Stop:
        """The program is gone, and no event said why."""
        self._home.settle()
        said = last_words(self._out.secrets.scrub(str(self._stderr)))
        if exit_code == 0:
            if self._out.size > self._size_before:
                return Stop()
            return Stop("error", "exited without printing anything" + (f": {said}" if said else ""), left_state=True)
        # Bubblewrap and shells report a signal as 128 and its number.
        number = -exit_code if exit_code < 0 else exit_code - 128
        if number in (1, 2, 9, 15):
            return Stop("interrupted", f"killed by signal {number}")
        return replace(failure(said), reason=f"exited with code {exit_code}" + (f": {said}" if said else ""))


def last_words(output: str, length: int = 500) -> str:
    """The end of a program's complaints, on one line."""
    words = " ".join(_STDERR_NOISE.sub("", output).split())
    return words if len(words) <= length else "..." + words[-length:]
