"""The user's own router: a program that is run once for each case, with JSON in and JSON out."""

import asyncio
import json
import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.routing.model import Answer, Broken, Choice, Request
from skilljudge.sandbox.process import run_process
from skilljudge.sandbox.redact import redact

FORMAT_VERSION = 1
_USUAL_JOBS = 4
_EXCERPT = 200


class _Unreadable(Exception):
    """The reply is not an answer."""


def route_by_command(requests: Sequence[Request], command: str, config: Config) -> list[Answer]:
    """Ask the program about each request. It is the user's own, so it runs unconfined and in their environment."""
    argv = _argv(command, config.root)
    timeout = config.routing.timeout

    async def ask(request: Request, turn: asyncio.Semaphore) -> Answer:
        async with turn:
            question = json.dumps(_question(request)).encode() + b"\n"
            done = await run_process(argv, cwd=config.root, env=os.environ, stdin=question, timeout=timeout)
        if done.timed_out:
            return Broken(f"router: no answer in {timeout:g} s")
        if done.exit_code:
            how = f"exited with {done.exit_code}" if done.exit_code > 0 else f"was ended by signal {-done.exit_code}"
            said = redact(done.stderr).strip().rpartition("\n")[2][:_EXCERPT]
            return Broken(f"router: {how}: {said}" if said else f"router: {how}")
        try:
            return _choice(done.stdout, request)
        except _Unreadable as error:
            return Broken(f"router: {error}: {redact(done.stdout).strip()[:_EXCERPT]!r}")

    async def ask_all() -> list[Answer]:
        turn = asyncio.Semaphore(config.jobs or _USUAL_JOBS)
        return await asyncio.gather(*(ask(request, turn) for request in requests))

    return asyncio.run(ask_all())


def _argv(command: str, folder: Path) -> list[str]:
    try:
        argv = shlex.split(command)
    except ValueError as error:
        raise InputError(f"the router's command cannot be read: {str(error).lower()}") from None
    if not argv:
        raise InputError('the command router needs a command, as in --router "command:python router.py"')
    if not shutil.which(folder / argv[0] if "/" in argv[0] else argv[0]):
        raise InputError(f'the router\'s program "{argv[0]}" was not found, or is not executable')
    return argv


def _question(request: Request) -> dict[str, Any]:
    """The request in the corpus's own spelling. It has no id or category, which could give the answer away."""
    return {
        "version": FORMAT_VERSION,
        "query": request.query,
        "queryVector": request.vector,
        "limit": request.limit,
        "minScore": request.min_score,
        "minSimilarity": request.min_similarity,
        "routes": [
            {"matchAll": route.match_all, "matchAny": route.match_any, "skills": route.skills}
            for route in request.routes
        ],
        "boosts": request.boosts,
        "candidates": [
            {
                "key": candidate.key,
                "name": candidate.name,
                "description": candidate.description,
                "whenToUse": candidate.when_to_use,
                "origin": candidate.origin,
                "source": candidate.source,
                "installs": candidate.installs,
                "vector": candidate.vector,
            }
            for candidate in request.pool
        ],
    }


def _choice(output: str, request: Request) -> Choice:
    try:
        reply = json.loads(output.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        raise _Unreadable("the reply is not JSON" if output.strip() else "the reply is empty") from None
    if not isinstance(reply, dict):
        return Choice(_keys(reply, request))
    if reply.get("error"):
        raise _Unreadable("the reply reports an error")
    forced = reply.get("forced")
    return Choice(_keys(reply.get("selected"), request), None if forced is None else _keys(forced, request))


def _keys(named: Any, request: Request) -> tuple[str, ...]:
    if not isinstance(named, list) or not all(isinstance(key, str) for key in named):
        raise _Unreadable('the reply is neither a list of keys nor {"selected": [keys]}')
    if not {candidate.key for candidate in request.pool}.issuperset(named):
        raise _Unreadable("the reply names something that is no candidate's key")
    return tuple(named)
