"""The sandbox back ends by name, and the one that `--sandbox` chooses."""

import logging

from skilljudge.core.config import SandboxMode
from skilljudge.core.errors import InputError, Readiness
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.bubblewrap import Bubblewrap
from skilljudge.sandbox.docker.backend import Docker

log = logging.getLogger(__name__)

BACKENDS = {backend.name: backend for backend in (Backend(), Bubblewrap(), Docker())}


def named_backend(mode: SandboxMode) -> Backend:
    """The back end that a mode asks for, whether or not it works here."""
    return BACKENDS["bubblewrap" if mode == "auto" else mode]


def sandbox_readiness(mode: SandboxMode) -> Readiness:
    """Whether trials can run in this mode. `auto` always can: its detail says whether they are confined."""
    found = named_backend(mode).readiness()
    if mode == "auto" and not found.ready:
        return Readiness("auto", True, f"{found.detail}, so agents run with your rights", way_to_confine())
    return found


def way_to_confine() -> str | None:
    """What to do where bubblewrap does not work."""
    return "pass --sandbox docker" if Docker().readiness().ready else Bubblewrap().readiness().mend


def choose_backend(mode: SandboxMode, warn: bool = True) -> Backend:
    """The back end for a trial. Where `auto` cannot confine, it is the host."""
    backend = named_backend(mode)
    found = backend.readiness()
    if found.ready:
        return backend
    if mode != "auto":
        raise InputError(f"--sandbox {mode}: {found.detail}. Try: {found.mend or '--sandbox none'}")
    if warn:
        offer = " A Docker engine answers: --sandbox docker would confine it." if Docker().readiness().ready else ""
        log.warning("%s, so the agent runs with your rights: it can read and change your files.%s", found.detail, offer)
    return BACKENDS["none"]
