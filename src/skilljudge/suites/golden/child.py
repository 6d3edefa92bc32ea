"""The process in which one subject is called once. It imports little, so as to start quickly.

It reads a job from standard input. Its standard output is the subject's output, and then one line of report.
"""

import json
import os
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

Job = dict[str, Any]
Report = dict[str, Any]


def _run_command(job: Job, report: Report) -> str:
    """The command writes its own output. It is timed from here, so that our start-up is not counted."""
    import subprocess

    start = time.perf_counter()
    try:
        done = subprocess.run(job["target"], input=json.dumps(job["input"]).encode() + b"\n")
    except OSError as error:
        report["problem"] = f"could not be started: {error.strerror}"
    else:
        report |= {"seconds": time.perf_counter() - start, "exit_code": done.returncode}
    return ""


def _run_python(job: Job, report: Report) -> str:
    from skilljudge.suites.golden.loading import LOADERS, Unusable

    os.dup2(2, 1)  # whatever it prints, by any means, goes to standard error
    sys.stdout = sys.stderr
    if not job["live"]:
        from skilljudge.suites.golden.network import mock_network

        mock_network(job["http"], report["requests"], report["refused"])
    doing = "could not be loaded:"
    try:
        prepare = LOADERS[job["kind"]](*job["target"])
        if "input" not in job:
            return ""
        doing = "raised"
        output = _timed(prepare(job["input"], report["notes"]), report)
        doing = "returned something that is not JSON:"
        return json.dumps(output, allow_nan=False, default=_plain)
    except Unusable as error:
        report["problem"] = str(error)
    except BaseException as error:  # sys.exit too
        import traceback

        traceback.print_exc()
        report["problem"] = f"{doing} {type(error).__name__}: {error}".removesuffix(": ")
    return ""


def _timed(call: Any, report: Report) -> Any:
    async def awaited(work: Coroutine[Any, Any, Any]) -> Any:
        start = time.perf_counter()
        output = await work
        report["seconds"] += time.perf_counter() - start
        return output

    start = time.perf_counter()
    output = call()
    report["seconds"] = time.perf_counter() - start
    if not isinstance(output, Coroutine):
        return output
    import asyncio

    return asyncio.run(awaited(output))


def _plain(value: Any) -> Any:
    """Dataclasses, pydantic models and NumPy values have one evident JSON form. A set or a date has not."""
    import dataclasses

    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def main() -> None:
    job = json.loads(sys.stdin.buffer.read())
    report: Report = {"requests": [], "refused": [], "notes": []}
    with os.fdopen(os.dup(1), "w") as channel:
        output = (_run_command if job["kind"] == "command" else _run_python)(job, report)
        channel.write(f"{output}\n{json.dumps({'report': report})}")
    for stream in (sys.__stdout__, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush() if stream else None
    os._exit(0)  # a thread that the subject left running must not hold up its answer


if __name__ == "__main__":
    main()
