"""What one call of a subject came to."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.lenient_json import check_depth
from skilljudge.core.files.text import MEGABYTE
from skilljudge.sandbox.process import Finished

OUTPUT_LIMIT = 16 * MEGABYTE

_EXCERPT = 200
_MOST_LOG_LINES = 1000
_OPENS_JSON = re.compile(r'\s*(?:[\[{]\s*$|\{\s*["}]|\[\s*["{\[\]]|\[[\d\s.-]+,)')


@dataclass(frozen=True)
class Reply:
    output: Any = None
    problem: str | None = None  # why there is no output; it follows the subject's name
    timed_out: bool = False
    seconds: float | None = None  # of the call itself
    printed: str = ""
    requests: tuple[str, ...] = ()  # those that mocks answered
    notes: tuple[str, ...] = ()


def read_reply(done: Finished, timeout: float, wants_output: bool) -> Reply:
    """From what the child process wrote: the subject's output, and then a line of report."""
    if done.timed_out:
        return Reply(problem=f"gave no answer in {timeout:g} s", timed_out=True, printed=done.stdout + done.stderr)
    text, _, last = done.stdout.rpartition("\n")
    try:
        report = json.loads(last)["report"]
        reply = Reply(
            None, None, False, report.get("seconds"), done.stderr, (*report["requests"],), (*report["notes"],)
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return Reply(problem=_ended(done.exit_code, done.stderr), printed=done.stdout + done.stderr)
    if problem := _problem(report, done) or (len(done.stdout.encode()) > OUTPUT_LIMIT and _too_long()):
        return replace(reply, problem=problem, printed=text + done.stderr)
    return _with_output(reply, text.removeprefix("\ufeff")) if wants_output else reply


def _too_long() -> str:
    return f"put out more than the limit of {OUTPUT_LIMIT // MEGABYTE} MB"


def _problem(report: dict[str, Any], done: Finished) -> str | None:
    # A refusal comes first, and counts even where the subject caught it: its fallback is not what was to be measured.
    if report["refused"]:
        return f'tried {report["refused"][0]}, which no mock answers. Mock it under "http", or pass --live'
    return _ended(report["exit_code"], done.stderr) if report.get("exit_code") else report.get("problem")


def _ended(exit_code: int, stderr: str) -> str:
    how = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
    lines = stderr.strip().split("\n")
    said = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1]).strip()[:_EXCERPT]
    return how + (" before it answered" if exit_code == 0 else "") + (f": {said}" if said else "")


def _with_output(reply: Reply, text: str) -> Reply:
    """The one JSON value that ends the text. Lines of log may come first, if none could be JSON or a part of it."""
    start = 0
    for _ in range(_MOST_LOG_LINES):
        try:
            output = _strict(text[start:])
        except ValueError:
            end = text.find("\n", start) + 1
            if not end or _OPENS_JSON.match(text[start:end]) or _is_json(text[start:end]):
                break
            start = end
        else:
            notes = ("Lines printed before the JSON were passed over.",) if start else ()
            return replace(reply, output=output, printed=text[:start] + reply.printed, notes=reply.notes + notes)
    shown = text.strip()[:_EXCERPT]
    problem = (
        f"printed no single JSON value: {shown!r}. Print only that; logs go to stderr" if shown else "printed nothing"
    )
    return replace(reply, problem=problem, printed=text + reply.printed)


def _is_json(text: str) -> bool:
    try:
        _strict(text)
    except ValueError:
        return False
    return True


def _strict(text: str) -> Any:
    """Python's parser keeps long integers whole, but also takes NaN and half a surrogate pair."""
    try:
        value = json.loads(text)
        check_depth(value, Path())
    except (RecursionError, InputError):
        raise ValueError("nested too deep") from None
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value
