"""The process in which one subject is called once. It imports little, so as to start quickly.

It reads a job from standard input. Its standard output is the subject's output, and then one line of report.
"""

import inspect
import json
import os
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skilljudge.core.errors import suggest

# Given an input and a list for notes, it returns the call alone, which is then timed.
Prepare = Callable[[Any, list[str]], Callable[[], Any]]

Job = dict[str, Any]
Report = dict[str, Any]


class Unusable(Exception):
    """The subject is not there, or cannot take this input. The text follows the subject's name."""


def _load_function(module_name: str, name: str) -> Prepare:
    sys.path.insert(0, str(Path.cwd()))
    if module_name.endswith(".py"):
        if not (file := Path(module_name)).is_file():
            raise Unusable(f"was not found: there is no file {file}")
        sys.path.insert(0, str(file.parent.absolute()))
        module_name = file.stem
    try:
        found: Any = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise Unusable(f'needs the module "{error.name}". Install it for {sys.executable}') from None
        raise Unusable(f'was not found: no module "{error.name}" is in the current folder or installed') from None
    for part in name.split("."):
        if not hasattr(found, part):
            names = [key for key, value in inspect.getmembers(found, callable) if not key.startswith("_")]
            place = getattr(found, "__file__", None) or getattr(found, "__name__", module_name)
            raise Unusable(f'was not found: {place} has no "{part}". {suggest(part, names)}')
        found = getattr(found, part)
    if not callable(found):
        raise Unusable("is not a function")
    return lambda given, _notes: _bound(found, given)


def _bound(function: Callable[..., Any], given: Any) -> Callable[[], Any]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins do not tell
        return partial(function, given)
    parameters = list(signature.parameters.values())
    only = parameters[0] if len(parameters) == 1 else None
    if only and only.kind in (only.POSITIONAL_ONLY, only.POSITIONAL_OR_KEYWORD):
        return partial(function, given[only.name] if isinstance(given, dict) and [*given] == [only.name] else given)
    positional, named = ([], given) if isinstance(given, dict) else (given if isinstance(given, list) else [given], {})
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        raise Unusable(f"cannot take this input: {error}. It takes ({', '.join(signature.parameters)})") from None
    return partial(function, *positional, **named)


def _load_skill(id: str) -> Prepare:
    if not find_spec("skillware"):
        raise Unusable("needs Skillware. Install it with: pip install skillware")
    from skillware.core.base_skill import SkillwareParamValidationError
    from skillware.core.discovery import get_skill_roots
    from skillware.core.loader import SkillLoader

    try:
        skill = SkillLoader.get_skill_class(SkillLoader.load_skill(id))()
    except FileNotFoundError:
        roots = [root.path for root in get_skill_roots()]
        files = ((root, file) for root in roots for depth in ("*", "*/*") for file in root.glob(f"{depth}/skill.py"))
        ids = {file.parent.relative_to(root).as_posix() for root, file in files}
        if id in ids or Path(id, "skill.py").is_file():
            raise  # it is there, and lacks a file of its own
        raise Unusable(f"was not found. {suggest(id, ids)}") from None

    def prepare(given: Any, notes: list[str]) -> Callable[[], Any]:
        if not isinstance(given, dict):
            raise Unusable("cannot take this input: a skill takes an object of parameters")
        try:
            skill.validate_params(given)
        except SkillwareParamValidationError as error:  # called all the same: a case may test how it takes bad input
            notes.append(f"A host that validates would refuse this input. {error}")
        return partial(skill.execute, given)

    return prepare


LOADERS: dict[str, Callable[..., Prepare]] = {"python": _load_function, "skillware": _load_skill}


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
    from skilljudge.suites.golden.child import LOADERS, Unusable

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
