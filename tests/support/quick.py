"""`pytest --quick`: the tests that need no agent CLI, compiler, model, browser, Ray or registry.

A test is left out if it calls `need` for such a program or for bubblewrap, or is marked `slow` or `registry`. One that
starts such a program without saying so fails, and the local judge's model is not to be found. Property tests try fewer
examples, and commands run in forks.
"""

import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.support import environment
from tests.support.forks import modules_to_import_ahead, run_skilljudge, start_afresh


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=__doc__.splitlines()[0])


def pytest_configure(config):
    environment.quick = config.getoption("quick")
    if environment.quick:
        from hypothesis import settings  # not above, as each fork imports this module

        settings.register_profile("quick", settings.get_profile("seeded"), max_examples=15)
        settings.load_profile("quick")


def pytest_collection_modifyitems(config, items):
    if environment.quick:
        slow = {item for item in items if item.get_closest_marker("slow") or item.get_closest_marker("registry")}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session")
def tripwires(tmp_path_factory):
    """A folder of scripts, named as the slow programs are, that note that they were started."""
    folder = tmp_path_factory.mktemp("tripwires")
    started = shlex.quote(str(folder / "started"))
    for program in environment.SLOW_PROGRAMS:
        (folder / program).write_text(f"#!/bin/sh\necho {program} >> {started}\nexit 127\n")
        (folder / program).chmod(0o755)
    return folder


@pytest.fixture(autouse=True)
def nothing_slow(request, home, monkeypatch):
    if not environment.quick:
        yield
        return
    tripwires = request.getfixturevalue("tripwires")
    started = tripwires / "started"
    started.write_text("")
    monkeypatch.setenv("PATH", str(tripwires), prepend=os.pathsep)
    monkeypatch.setenv("SKILLJUDGE_DATA", str(home / "data"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    yield
    if programs := sorted(set(started.read_text().split())):
        pytest.fail(f"This test started {', '.join(programs)}. Have it call need(), or mark it slow.", pytrace=False)


@cache
def _fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "anthropic.resources.messages", *modules_to_import_ahead()])
    return context


def run_in_a_fork(arguments, input, timeout):
    """`python -m skilljudge`, in a fork of a process that has done the imports."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input, encoding="utf-8")
        process = _fork_server().Process(target=_become_the_command, args=(arguments, dict(os.environ), streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        stdout, stderr = (file.read_text(encoding="utf-8") for file in streams[1:])
    return subprocess.CompletedProcess(arguments, process.exitcode, stdout, stderr)


def _become_the_command(arguments, variables, streams):
    start_afresh(variables, streams)
    sys.path.insert(0, str(Path.cwd()))
    run_skilljudge(arguments)
