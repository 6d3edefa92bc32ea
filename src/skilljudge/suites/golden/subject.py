"""A subject, and one call of it in a process of its own."""

import json
import os
import re
import shlex
import shutil
import site
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from skilljudge.agents.allowlist import NETWORK, allowed
from skilljudge.core.errors import InputError
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.confine import BACKENDS
from skilljudge.sandbox.policy import OFFLINE
from skilljudge.sandbox.process import run_process
from skilljudge.sandbox.redact import redact
from skilljudge.sandbox.workspace import new_folders
from skilljudge.suites.golden.case import Settings
from skilljudge.suites.golden.reply import OUTPUT_LIMIT, Reply, read_reply

_CHILD = (sys.executable, "-P", "-m", "skilljudge.suites.golden.child")
_FOR_SKILLS = ("PATH", "LANG", "LC_*", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "SKILLWARE_SKILL_PATH")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(ba|z|da)?sh")
_LEAST_SECONDS_TO_LOAD = 60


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
