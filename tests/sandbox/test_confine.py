import os
import sys
from pathlib import Path

import pytest

from skilljudge.sandbox.confine import BACKENDS, sandbox_readiness
from skilljudge.sandbox.policy import Policy
from skilljudge.sandbox.process import run_process_sync
from tests.support.agents import put
from tests.support.environment import missing


@pytest.fixture
def run(project):
    if not sandbox_readiness("bubblewrap").ready:
        missing("bubblewrap")

    def run(script, readable=(), **rules):
        policy = Policy(writable=[project], readable=[*readable, Path(sys.prefix), Path(sys.base_prefix)], **rules)
        return run_process_sync(
            BACKENDS["bubblewrap"].command_line(["sh", "-c", script], policy, project),
            cwd=project,
            env=os.environ,
            timeout=60,
        )

    return run


def test_the_longest_path_decides_what_can_be_read(run, tmp_path):
    top = tmp_path / "top"
    files = [put(top / name, f"{name} ") for name in ("open", "file", "shut/in", "shut/ajar/in")]
    done = run(
        f"cat {' '.join(map(str, files))}", [top, top / "shut/ajar"], hidden=[top / "shut", top / "file", top / "no"]
    )
    assert done.stdout.split() == ["open", "shut/ajar/in"]


def test_only_writable_places_can_be_written(run, tmp_path, project):
    top = put(tmp_path / "top" / "shut" / "in").parents[1]
    script = f"for place in {top} {top}/shut .; do touch $place/new && echo $place; done"
    assert run(script, [top], hidden=[top / "shut"]).stdout == ".\n"
    assert list(tmp_path.rglob("new")) == [project / "new"]


def test_a_place_opened_through_symlinks_can_be_reached_by_them(run, tmp_path):
    put(tmp_path / "real" / "in", "found")
    (tmp_path / "second").symlink_to("real")
    (tmp_path / "first").symlink_to(tmp_path / "second")
    assert run(f"cat {tmp_path}/first/in", [tmp_path / "first"]).stdout == "found"


@pytest.mark.parametrize("network", [True, False])
def test_the_network_is_there_only_when_asked_for(network, run, model):
    connect = f"import socket; socket.create_connection(('127.0.0.1', {model.server.server_port}))"
    assert (run(f'{sys.executable} -c "{connect}"', network=network).exit_code == 0) == network


def test_root_has_no_capabilities_left(run):
    assert run("grep CapEff /proc/self/status").stdout.split() == ["CapEff:", "0" * 16]


def test_a_bubblewrap_that_cannot_work_is_not_ready(project, monkeypatch):
    put(project / "bwrap", "#!/bin/sh\necho No permissions to create a new namespace >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(project))
    assert not sandbox_readiness("bubblewrap").ready
    assert sandbox_readiness("auto").ready and "your rights" in sandbox_readiness("auto").detail
