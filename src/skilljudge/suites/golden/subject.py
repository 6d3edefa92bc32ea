"""Subjects, alone or in a row, and what each call of one in a process of its own comes to."""

import json
import os
import re
import shlex
import shutil
import site
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from skilljudge.agents.logins import NETWORK, allowed
from skilljudge.core.errors import InputError, suggest
from skilljudge.core.files.data import parse_yaml
from skilljudge.core.files.lenient_json import check_depth
from skilljudge.core.files.text import MEGABYTE
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.confine import BACKENDS
from skilljudge.sandbox.policy import OFFLINE
from skilljudge.sandbox.process import Finished, run_process
from skilljudge.sandbox.redact import redact
from skilljudge.sandbox.workspace import new_folders
from skilljudge.suites.golden.case import GoldenCase, Settings

OUTPUT_LIMIT = 16 * MEGABYTE

_EXCERPT = 200
_MOST_LOG_LINES = 1000
_OPENS_JSON = re.compile(r'\s*(?:[\[{]\s*$|\{\s*["}]|\[\s*["{\[\]]|\[[\d\s.-]+,)')

_CHILD = (sys.executable, "-P", "-m", "skilljudge.suites.golden.child")
_FOR_SKILLS = ("PATH", "LANG", "LC_*", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "SKILLWARE_SKILL_PATH")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(ba|z|da)?sh")
_LEAST_SECONDS_TO_LOAD = 60

_REFERENCE = re.compile(r"\$(input|output)(\.[^.]+)*")
_EXAMPLE = "'{text: $output.answer, mode: $input.mode}'"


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


@dataclass(frozen=True)
class Conditions:
    """What holds for every call of a run."""

    timeout: float
    live: bool = False
    pass_env: Sequence[str] = ()
    backend: Backend = BACKENDS["none"]


@dataclass(frozen=True)
class Subject:
    name: str
    kind: str
    target: tuple[str, ...]

    @classmethod
    def parse(cls, name: str) -> Self:
        kind, _, rest = name.partition(":")
        module, _, function = rest.rpartition(":")
        if kind == "command" and rest.strip():
            return cls(name, kind, _argv(rest))
        if kind == "python" and module and function:
            return cls(name, kind, (module, function))
        if kind == "skillware" and rest.strip():
            return cls(name, kind, (rest.strip(),))
        raise InputError(f'--subject "{name}" should be skillware:ID, python:module:function or command:CMD')

    async def require(self, settings: Settings, conditions: Conditions) -> None:
        """Load it without calling it, so that one that is not there is wrong usage, and not an error in each case."""
        if self.kind != "command":
            reply = await self._run({}, settings, conditions, max(conditions.timeout, _LEAST_SECONDS_TO_LOAD))
            if reply.problem:
                raise InputError(redact(f"{self.name} {reply.problem}"))

    async def call(self, given: Any, settings: Settings, conditions: Conditions) -> Reply:
        return await self._run({"input": given}, settings, conditions, conditions.timeout)

    async def _run(self, job: dict[str, Any], settings: Settings, conditions: Conditions, timeout: float) -> Reply:
        mocks = [mock.model_dump(by_alias=True, exclude_unset=True) for mock in settings.http]
        job = {**job, "kind": self.kind, "target": self.target, "live": conditions.live, "http": mocks}
        offline = self.kind != "command" and not conditions.live
        # The mocks hold only for Python's own sockets. This also stops a C library, or a program that is started.
        backend = conditions.backend if offline else BACKENDS["none"]
        argv = backend.command_line(_CHILD, OFFLINE, Path.cwd())
        async with self._environment(conditions) as own:
            # A real key that was asked for wins over a case's stand-in.
            env = own | settings.env | allowed(conditions.pass_env, os.environ)
            if offline:
                env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")}
                env["no_proxy"] = "*"  # macOS would otherwise use the system's proxy
            stdin = json.dumps(job).encode()
            done = await run_process(argv, cwd=Path.cwd(), env=env, stdin=stdin, timeout=timeout, limit=OUTPUT_LIMIT)
        return read_reply(done, timeout, wants_output="input" in job)

    @asynccontextmanager
    async def _environment(self, conditions: Conditions) -> AsyncIterator[dict[str, str]]:
        """A function or command is the user's own. A skill may be anyone's, so it gets no keys and an empty home."""
        if self.kind != "skillware":
            yield dict(os.environ)
            return
        async with new_folders(()) as folders:
            yield allowed((*_FOR_SKILLS, *(NETWORK if conditions.live else ())), os.environ) | {
                "HOME": str(folders.home),
                "TMPDIR": str(folders.temp),
                "PYTHONUSERBASE": site.getuserbase(),  # packages installed with --user lie below the real home
                "PYTHON_DOTENV_DISABLED": "1",
            }


def _argv(command: str) -> tuple[str, ...]:
    try:
        program, *arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"the subject's command cannot be read: {str(error).lower()}") from None
    if not shutil.which(program):
        raise InputError(f'the subject\'s program "{program}" was not found, or is not executable')
    if arguments and _INTERPRETER.fullmatch(Path(program).name):
        script = Path(arguments[0])
        if script.suffix and not arguments[0].startswith("-") and not script.exists():
            raise InputError(f'the subject\'s script "{script}" was not found from the current folder')
    return program, *arguments


@dataclass(frozen=True)
class Call:
    subject: Subject
    input: Any
    reply: Reply


class _Missing(Exception):
    """A map refers to something that is not there."""


@dataclass(frozen=True)
class Chain:
    subjects: tuple[Subject, ...]
    maps: tuple[Any, ...]  # for each subject, its input with references in it

    @classmethod
    def parse(cls, names: Sequence[str], maps: Sequence[str] = ()) -> Self:
        if maps and len(names) - len(maps) not in (0, 1):
            raise InputError("--map: give one for each subject after the first, or one for every subject")
        unmapped = ("$output",) * (len(names) - len(maps))
        return cls(tuple(map(Subject.parse, names)), (*unmapped, *map(_read_map, maps)))

    @property
    def name(self) -> str:
        return " | ".join(subject.name for subject in self.subjects)

    async def run(self, case: GoldenCase, conditions: Conditions) -> list[Call]:
        """The calls, up to the first that has a problem."""
        calls: list[Call] = []
        for subject, template in zip(self.subjects, self.maps, strict=True):
            values = {"input": case.input, "output": calls[-1].reply.output if calls else case.input}
            try:
                given = _filled(template, lambda reference: _look_up(reference, values))  # noqa: B023
            except _Missing as missing:
                return [*calls, Call(subject, template, Reply(problem=f"was not called: {missing}"))]
            calls.append(Call(subject, given, await subject.call(given, case.settings, conditions)))
            if calls[-1].reply.problem:
                break
        return calls


def _read_map(text: str) -> Any:
    try:
        template = parse_yaml(text, Path("--map"))
    except InputError as error:
        raise InputError(f"--map: {error.cause}. An example: {_EXAMPLE}") from None
    references: list[str] = []
    _filled(template, references.append)
    if wrong := [reference for reference in references if not _REFERENCE.fullmatch(reference)]:
        raise InputError(f'--map: "{wrong[0]}" should be $output or $input, with any .keys. For a plain $, write $$')
    if not references:
        raise InputError(f"--map uses neither $output nor $input. Put it in single quotes, as in {_EXAMPLE}")
    return template


def _filled(template: Any, value_of: Callable[[str], Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(item, value_of) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, value_of) for item in template]
    if isinstance(template, str) and template.startswith("$"):
        return template[1:] if template.startswith("$$") else value_of(template)
    return template


def _look_up(reference: str, value: Any) -> Any:
    for step in reference[1:].split("."):
        members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(members, dict):
            raise _Missing(f'--map wants {reference}, but {json.dumps(value)[:60]} has no "{step}"')
        if step not in members:
            raise _Missing(f'--map wants {reference}, but there is no "{step}". {suggest(step, members)}')
        value = members[step]
    return value
