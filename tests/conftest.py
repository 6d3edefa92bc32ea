import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import environment
from tests.support.engine import engine, pytest_itemcollected, running_engine  # noqa: F401
from tests.support.environment import scrubbed
from tests.support.quick import (  # noqa: F401
    nothing_slow,
    pytest_addoption,
    pytest_collection_modifyitems,
    pytest_configure,
    run_in_a_fork,
    tripwires,
)
from tests.support.server import ScriptedModel

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Under `nohup` or `&` these are ignored, and the programs that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a scrubbed environment and a home of its own."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in scrubbed(folder).items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test starts in an empty folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def model():
    """A scripted model on loopback. Give it its script with `play`."""
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def cli():
    """Runs the real program, and holds it to showing no traceback."""

    def run(*arguments, input="", timeout=300):
        arguments = list(map(str, arguments))
        if environment.quick:
            done = run_in_a_fork(arguments, input, timeout)
        else:
            command = [sys.executable, "-m", "skilljudge", *arguments]
            done = subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=timeout)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return done

    return run
