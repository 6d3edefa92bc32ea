import os
import re
import shutil
import subprocess

import pytest

from skilljudge.sandbox.host_system import overlay_works
from tests.support.agents import put
from tests.support.environment import missing
from tests.support.tasks import need_sandbox


@pytest.fixture
def sandbox():
    need_sandbox()


@pytest.fixture(params=["overlay", "no overlay"])
def any_bubblewrap(request, sandbox, monkeypatch, tmp_path):
    """The real bubblewrap, and the same behind a script that knows no overlays, as those before 0.11 do not."""
    if request.param == "no overlay":
        refusal = 'case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option" >&2; exit 1;; esac'
        put(tmp_path / "old" / "bwrap", f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n').chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'old'}:{os.environ['PATH']}")
    elif not overlay_works():
        missing("bubblewrap with overlays")
    return request.param


@pytest.fixture
def rootfs(tmp_path):
    """A tiny image: some of this machine's programs, with the libraries that they need."""
    folder = tmp_path / "image"
    for program in ("sh", "bash", "env", "cat", "ls", "diff", "tee", "find"):
        source = shutil.which(program, path="/usr/bin:/bin")
        libraries = re.findall(r"/\S+", subprocess.run(["ldd", source], capture_output=True, text=True).stdout)
        for file, place in [(source, f"/usr/bin/{program}"), *((library, library) for library in libraries)]:
            (folder / place[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / place[1:])
    (folder / "bin").symlink_to("usr/bin")
    return folder
